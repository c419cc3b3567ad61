"""`attack`."""

from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from stickerproof.attacks.methods import find_method
from stickerproof.attacks.rp2 import rp2
from stickerproof.commands.inputs import open_data
from stickerproof.compute import Dice
from stickerproof.data.datasets import Dataset
from stickerproof.data.faces import read_mask, usual_aspect
from stickerproof.data.tensors import to_png
from stickerproof.errors import StickerproofError, UsageError
from stickerproof.evaluation import metrics
from stickerproof.evaluation.pairs import Pairs, class_indices
from stickerproof.evaluation.rates import Rate
from stickerproof.evaluation.results import PairResult, as_json
from stickerproof.evaluation.trials import Trials
from stickerproof.evaluation.unaware import Attacker, PairStickers
from stickerproof.files import PathLike, file_name, write, write_json
from stickerproof.jobs.runner import open_jobs
from stickerproof.outputs import output_run
from stickerproof.report.sheets import paper_size, sticker_sheets
from stickerproof.scene.bank import MaskBank
from stickerproof.scene.threat import Threat
from stickerproof.settings.attack import AttackSettings
from stickerproof.settings.keywords import keywords_of
from stickerproof.store.formats import save
from stickerproof.store.models import ModelLike, load
from stickerproof.training.loop import Budget
from stickerproof.training.surrogate import with_gradient

MAX_PAIRS = 20_000
OUTPUTS = ("layouts.json", "masks", "photos", "bank.safetensors", "stickers.pdf")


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


@keywords_of(AttackSettings)
def attack(model: ModelLike, data: PathLike | Dataset, output: PathLike | None, settings: AttackSettings) -> Attack:
    """Fit stickers for each pair of classes on the training photos, and try them on the test photos."""
    model, method = load(model), find_method(settings.method)
    dice, threat = Dice(settings.seed, model.device), settings.threat or method.threat
    class_indices([*settings.sources, *settings.targets], model.classes)
    paper_size(settings.paper)
    if settings.mask or settings.printability:
        cover = _read_cover(settings.mask) if settings.mask else None
        method = replace(method, fit=partial(rp2, mask=cover, printability=settings.printability))
    dataset = open_data(data, model, settings.known_only, settings.margin)
    faces = dataset.faces(settings.face)
    pairs = Pairs.named(dataset.train, settings.sources, settings.targets, settings.untargeted)
    if len(pairs) > MAX_PAIRS:
        raise UsageError(
            f"{len(pairs):,} pairs are more than the limit of {MAX_PAIRS:,}; choose some with --source and --target"
        )

    inputs = [model.file, *dataset.paths, settings.mask] if output else []
    with output_run(output, "attack", OUTPUTS, inputs) as run:
        with open_jobs(run, settings.scheduler) as jobs:
            if method.needs_gradient:
                budget = Budget(settings.effort, checkpoints=jobs.folder)
                model = with_gradient(model, dataset.train, faces.masks, threat, budget, dice)
            attacker = Attacker(model, method, threat, faces.masks, settings.effort, settings.digital)
            stickers = attacker.fit(dataset.train, pairs.every(), jobs, dice.fork("attack"), "Attacking")
        trials = attacker.try_on(stickers, dataset.test, settings.photos_per_pair, dice.fork("trials"))
        rates = metrics.targeted_success(trials), metrics.untargeted_success(trials)
        results, bank = stickers.results(trials, model.classes), stickers.bank(model.classes)
        result = Attack(method.name, threat, settings.digital, dataset.split, *rates, results, trials, bank)
        if run:
            _write_pictures(run.folder, result, stickers)
            sheets = (
                (
                    f"{pair.source} to {pair.target or 'any other class'}",
                    decal / 255,
                    faces.masks[source],
                    usual_aspect(pair.source, faces.shapes[source]),
                )
                for pair, decal, source in zip(results, stickers.decals, stickers.pairs[:, 0], strict=True)
                if pair.succeeded
            )
            write(run.folder / "stickers.pdf", sticker_sheets(sheets, settings.width_mm, settings.paper))
            if not settings.untargeted:
                save(bank, run.folder / "bank.safetensors")
            write_json(run.folder / "layouts.json", as_json("attack", result))
    return result


def _read_cover(path: PathLike) -> Tensor:
    cover = torch.from_numpy(np.asarray(read_mask(path)) > 127).float()[None, None]
    if not cover.any():
        raise StickerproofError(f"{path}: the mask marks nothing; paint the stickers white on black")
    return cover if max(cover.shape) <= 64 else torch.nn.functional.interpolate(cover, (64, 64), mode="nearest-exact")


def _write_pictures(folder: Path, result: Attack, stickers: PairStickers) -> None:
    trials, sources = result.pictures, result.pictures.sources
    for pair, (source, target), decal in zip(result.pairs, stickers.pairs, stickers.decals, strict=True):
        own, name = file_name(pair.source), file_name(pair.target or "any")
        write(folder / "masks" / own / f"{name}.png", to_png(decal[3:] / 255))
        if pair.u_asr.total:
            for number, one in enumerate(trials[(sources == source) & (trials.targets == target)].split(1), 1):
                write(folder / "photos" / own / f"{name}.{number}.png", to_png(one.images[0]))
