"""Commands that print an answer for each image."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import stickerproof as sp
from stickerproof.cli import options as o
from stickerproof.cli.output import complain, printable

if TYPE_CHECKING:
    from stickerproof.commands.classify import Answer


def _print(answers: Iterable["Answer"], as_json: bool) -> bool:
    """Return whether every file could be read."""
    all_read = True
    for answer in answers:
        if answer.error:
            complain(answer.error)
            all_read = False
        elif as_json:
            print(json.dumps({name: value for name, value in vars(answer).items() if value is not None}))  # noqa: T201
        else:
            cells = [answer.path, str(answer.label), f"{answer.confidence:.3f}"]
            cells += [] if answer.tamper is None else [f"tamper {answer.tamper:.2f}"]
            if answer.patch_pixels:
                cells.append(
                    "certified for {}x{} px".format(*answer.patch_pixels) if answer.certified else "not certified"
                )
            print(*map(printable, cells), sep="\t")  # noqa: T201
    return all_read


@o.grouped
def classify(
    *,
    model: o.ModelOptions,
    paths: Annotated[
        list[Path], typer.Argument(metavar="PATH...", help="Images, folders of them, or a CSV file.", readable=False)
    ],
    defense: o.Defense = None,
    bank: o.Bank = None,
    as_json: o.Json = False,
    seed: o.Seed = 0,
) -> None:
    """Print each image's label and confidence.

    Example: stickerproof classify model.onnx photos/ --defense restorer.safetensors --json
    """
    from stickerproof.commands.classify import classify_each

    if not _print(classify_each(sp.defend(model.load(), defense, bank=bank, seed=seed), paths), as_json):
        raise typer.Exit(1)


@o.grouped
def certify(*, model: o.ModelOptions, data: o.Data, defense: o.Defense = None, as_json: o.Json = False) -> None:
    """Prove, image by image, that no patch within a box changes the answer.

    Example: stickerproof certify design/model.safetensors photos/ --json
    """
    from stickerproof.report.text import certification_summary

    result = sp.certify(model.load(), data, defense=defense)
    all_read = _print(result.answers, as_json)
    for line in certification_summary(result.guarantee, result.accuracy, result.certified_accuracy, result.face_shares):
        typer.echo(printable(line), err=as_json)
    if not all_read:
        raise typer.Exit(1)
