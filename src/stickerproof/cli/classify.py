"""`stickerproof classify`."""

import json
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

import stickerproof as sp
from stickerproof.cli.output import complain, printable
from stickerproof.cli.shared import (
    FOLDER,
    Defense,
    Json,
    Model,
    ModelOptions,
)
from stickerproof.settings.shared import Bank, Margin, Seed

if TYPE_CHECKING:
    from stickerproof.commands.classify import Answer

Paths = Annotated[
    list[Path], Parameter(metavar="PATH...", help="Images, folders of them, or a file of labelled boxes.")
]


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class ClassifyOptions:
    defense: Defense = None
    bank: Bank = None
    by_track: bool = False
    """Answer once for each sign, from all its frames."""
    margin: Margin = None
    output: Annotated[Path | None, FOLDER] = None
    """Write a page of the most suspect signs here, with where their marks are."""
    as_json: Json = False
    seed: Seed = 0


def classify(
    model: Model,
    paths: Paths,
    /,
    *,
    options: ClassifyOptions = ClassifyOptions(),
    loading: ModelOptions = ModelOptions(),
) -> None:
    """Print each image's label and confidence, and whether it is trusted.

    Example: stickerproof classify model.onnx photos/ --defense restorer.safetensors --json
    """
    from stickerproof.commands.classify import classify_each
    from stickerproof.commands.predictors import open_bare, with_defense

    read = partial(classify_each, paths=paths, by_track=options.by_track, margin=options.margin)
    if options.output:
        from stickerproof.commands.suspects import with_page

        defended = sp.defend(loading.load(model), options.defense, bank=options.bank, seed=options.seed)
        answers = with_page(read(defended), defended, options.output, paths)
    else:
        bare = open_bare(loading.load_unless_plain(model, options.defense), options.defense)
        answers = read(with_defense(bare, options.defense, options.bank, options.seed))
    if not print_answers(answers, options.as_json):
        sys.exit(1)


def print_answers(answers: Iterable[Answer], as_json: bool) -> bool:
    """Return whether every file could be read."""
    all_read = True
    for answer in answers:
        if answer.error:
            complain(answer.error)
            all_read = False
        elif as_json:
            print(json.dumps({name: value for name, value in vars(answer).items() if value is not None}))
        else:
            print(*map(printable, _cells(answer)), sep="\t")
    return all_read


def _cells(answer: Answer) -> list[str]:
    cells = [answer.path, str(answer.label), f"{answer.confidence:.3f}"]
    if answer.tamper is not None:
        cells.append(f"tamper {answer.tamper:.2f}")
    if answer.patch_pixels:
        cells.append("certified for {}x{} px".format(*answer.patch_pixels) if answer.certified else "not certified")
    if answer.trusted is not None:
        cells.append("trusted" if answer.trusted else "NOT TRUSTED")
    if answer.box:
        cells.append("box {},{},{},{}".format(*answer.box))
    if answer.frames:
        cells.append(f"{answer.frames} frame{'s' * (answer.frames > 1)}")
    return cells
