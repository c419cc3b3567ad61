"""`attack`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from stickerproof.attacks.methods import Method, find_method
from stickerproof.attacks.request import Request
from stickerproof.attacks.rp2 import camouflage
from stickerproof.commands.inputs import open_data
from stickerproof.compute import Dice
from stickerproof.data.datasets import Dataset
from stickerproof.data.tensors import to_png
from stickerproof.errors import StickerproofError, UsageError
from stickerproof.evaluation import metrics
from stickerproof.evaluation.metrics import Trials
from stickerproof.evaluation.rates import Rate
from stickerproof.evaluation.results import PairResult, as_json
from stickerproof.evaluation.scoring import pair_results
from stickerproof.evaluation.unaware import Attacker, PairStickers, all_pairs, class_indices, fit_pairs, try_pairs
from stickerproof.files import PathLike, file_name, output_folder, write, write_json
from stickerproof.jobs.runner import open_jobs
from stickerproof.report.sheets import sticker_sheets
from stickerproof.scene.bank import MaskBank
from stickerproof.scene.faces import faces_of, read_mask, usual_aspect
from stickerproof.scene.threat import Threat
from stickerproof.store.formats import save
from stickerproof.store.models import ModelLike, load
from stickerproof.training.loop import Budget
from stickerproof.training.surrogate import with_gradient

MAX_PAIRS = 20_000


@dataclass(frozen=True)
class Attack:
    """Success rates on test photos, overall and by pair. `pictures` holds the attacked photos and their masks."""

    method: str
    threat: Threat
    digital: bool
    split: str
    t_asr: Rate
    u_asr: Rate
    pairs: list[PairResult]
    pictures: Trials = field(repr=False)
    bank: MaskBank = field(repr=False)


def attack(
    model: ModelLike,
    data: PathLike | Dataset,
    output: PathLike | None = None,
    *,
    method: str | Method | Callable[[Request], Tensor] = "rectangles",
    threat: Threat | None = None,
    sources: Sequence[str] = (),
    targets: Sequence[str] = (),
    untargeted: bool = False,
    digital: bool = False,
    mask: PathLike | None = None,
    printability: float = 0,
    face: PathLike | None = None,
    known_only: bool = False,
    photos_per_pair: int = 6,
    effort: float = 1.0,
    width_mm: float = 750,
    scheduler: str | None = None,
    seed: int = 0,
) -> Attack:
    """Fit stickers for each pair of classes on the training photos, and try them on the test photos.

    `mask` and `printability` are for `rp2`. `width_mm` is the width of the sign in the print sheet.
    """
    model, chosen = load(model), find_method(method)
    dice, budget = Dice(seed, model.device), Budget(effort)
    threat = threat or chosen.threat
    class_indices([*sources, *targets], model.classes)
    if photos_per_pair < 1 or not width_mm > 0:
        raise UsageError("the photos a pair and the sign's width must be above 0")
    if mask or printability:
        if chosen.fit is not camouflage:
            raise UsageError("a mask and printability go with the method rp2")
        chosen = replace(
            chosen, fit=partial(camouflage, mask=_read_cover(mask) if mask else None, printability=printability)
        )
    faces = faces_of(model.classes, face, model.device)
    dataset = open_data(data, model, known_only)
    pairs = all_pairs(dataset.train, list(sources), list(targets), untargeted)
    if len(pairs) > MAX_PAIRS:
        raise UsageError(
            f"{len(pairs):,} pairs are more than the limit of {MAX_PAIRS:,}; choose some with --source and --target"
        )
    if output and Path(output, "photos").resolve() in (origin := Path(dataset.origin).resolve(), *origin.parents):
        raise UsageError(
            f"{dataset.origin}: attacked photos would be written among these; choose another output folder"
        )
    folder = output_folder(output) if output else None

    with open_jobs(folder, scheduler) as jobs:
        if chosen.needs_gradient:
            model = with_gradient(
                model, dataset.train, faces.masks, threat, replace(budget, checkpoints=jobs.folder), dice
            )
        attacker = Attacker(model, chosen, threat, faces.masks, effort, digital)
        campaign = fit_pairs(attacker, dataset.train, pairs, jobs, dice.fork("attack"), "Attacking")
    trials = try_pairs(attacker, campaign, dataset.test, photos_per_pair, dice.fork("trials"))
    rates = metrics.targeted_success(trials), metrics.untargeted_success(trials)
    results = pair_results(campaign, trials, model.classes)
    result = Attack(chosen.name, threat, digital, dataset.split, *rates, results, trials, campaign.bank(model.classes))
    if folder:
        _write_pictures(folder, result, campaign)
        sheets = [
            (
                f"{pair.source} to {pair.target or 'any other class'}",
                decal,
                faces.masks[source],
                usual_aspect(pair.source),
            )
            for pair, decal, source in zip(results, campaign.decals, pairs[:, 0], strict=True)
            if pair.succeeded
        ]
        write(folder / "stickers.pdf", sticker_sheets(sheets, width_mm))
        if not untargeted:
            save(result.bank, folder / "bank.safetensors")
        write_json(folder / "layouts.json", as_json("attack", result))
    return result


def _read_cover(path: PathLike) -> Tensor:
    cover = torch.from_numpy(np.asarray(read_mask(path)) > 127).float()[None, None]
    if not cover.any():
        raise StickerproofError(f"{path}: the mask marks nothing; paint the stickers white on black")
    return cover if max(cover.shape) <= 64 else torch.nn.functional.interpolate(cover, (64, 64), mode="nearest-exact")


def _write_pictures(folder: Path, result: Attack, campaign: PairStickers) -> None:
    trials = result.pictures
    for pair, (source, target), decal in zip(result.pairs, campaign.pairs, campaign.decals, strict=True):
        own, name = file_name(pair.source), file_name(pair.target or "any")
        write(folder / "masks" / own / f"{name}.png", to_png(decal[3:]))
        for number, image in enumerate(trials.images[(trials.sources == source) & (trials.targets == target)]):
            write(folder / "photos" / own / f"{name}.{number + 1}.png", to_png(image))
