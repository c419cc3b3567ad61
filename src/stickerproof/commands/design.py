"""`design`."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from stickerproof.compute import Dice, pick_device
from stickerproof.data.images import encode_png
from stickerproof.errors import UsageError
from stickerproof.evaluation.rates import Rate, rate
from stickerproof.evaluation.results import as_json
from stickerproof.files import PathLike, file_name, output_folder, write, write_json
from stickerproof.jobs.runner import open_jobs
from stickerproof.models.guarantee import Guarantee
from stickerproof.redesign import assessment
from stickerproof.redesign import cards as pictures
from stickerproof.redesign.assessment import AttackResults, ViewResult
from stickerproof.redesign.learning import Brief, Design, train_design
from stickerproof.redesign.pattern import signs_of
from stickerproof.redesign.printing import sign_sheets, sign_svg
from stickerproof.redesign.reader import DesignReader
from stickerproof.redesign.regions import read_artworks
from stickerproof.report.pages import page
from stickerproof.report.sheets import paper_size
from stickerproof.scene.artwork import US_SIGNS
from stickerproof.store.formats import save
from stickerproof.training.loop import Budget


@dataclass(frozen=True)
class DesignResult:
    """`read_by_standard` is the accuracy, on the new signs, of a classifier that knows only the old ones."""

    artwork: str
    seed: int
    brief: Brief
    guarantee: Guarantee
    box_shares: dict[str, float]
    views: list[ViewResult]
    attacks: AttackResults | None
    read_by_standard: Rate
    model: DesignReader = field(repr=False)


def design(
    artwork: PathLike | None = None,
    output: PathLike | None = None,
    *,
    patch: float = 0.2,
    patches: int = 1,
    rule: str | None = None,
    size: int | None = None,
    grid: int | None = None,
    freedom: float = 30,
    ablation: str = "windows",
    attack_views: int = 256,
    width_mm: float = 750,
    paper: str | None = None,
    effort: float = 1.0,
    minutes: float | None = None,
    seed: int = 0,
    device: str = "cpu",
) -> DesignResult:
    """Redesign the US signs, or a folder of artwork, against `patches` squares on `patch` of the mean face."""
    size = size or (32 if patches == 1 else 96)
    brief = Brief(
        patch,
        patches,
        rule or ("double-masking" if patches == 1 else "majority"),
        size,
        grid or max(min(16, size), 3 * size // 8),
        freedom,
        ablation,
    )
    dice = Dice(seed, pick_device(device))
    paper_size(paper)
    if not 10 <= width_mm <= 5000 or attack_views < 0:
        raise UsageError("the sign's width must be 10 to 5000 mm, and the views to attack 0 or more")
    artworks = read_artworks(Path(artwork or US_SIGNS))
    if output and artwork and Path(output, "signs").resolve() == Path(artwork).resolve():
        raise UsageError(f"{artwork}: the new signs would replace this artwork; choose another output folder")
    folder = output_folder(output) if output else None
    if folder:
        write(folder / "found.png", pictures.found_sheet(artworks))

    with open_jobs(folder) as jobs:
        made = train_design(artworks, brief, Budget(effort, minutes, jobs.folder), dice)
        if folder:
            _write_signs(folder, made, width_mm, paper)
        signs, count = made.signs(assessment.ARTWORK_SIDE), max(1, round(assessment.VIEWS * min(1, effort)))
        views = {
            camera: assessment.take_views(signs, size, count, camera == "monochrome", dice)
            for camera in ("colour", "monochrome")
        }
        scored = [
            row for camera, taken in views.items() for row in assessment.score_views(made.model, taken, camera, jobs)
        ]
        photos = views["colour"].photos
        attacked = photos.spread(attack_views, dice.fork("attacked"))
        attacks = (
            assessment.score_attacks(made.model, signs, attacked, effort, jobs, dice.fork("attacks"))
            if attack_views
            else None
        )
        standard = signs_of(artworks, [art.picture for art in artworks], 64).to(dice.device)
        old_reader = assessment.plain_classifier(standard, Budget(min(1, effort), checkpoints=jobs.folder), dice)
    legible = rate(old_reader.predict(photos.images) == photos.labels, photos.tracks)
    name = str(artwork or "the built-in US signs")
    result = DesignResult(
        name, seed, brief, made.model.guarantee, dict(made.model.box_shares), scored, attacks, legible, made.model
    )
    if folder:
        write_json(folder / "results.json", as_json("design", result))
        cards = [pictures.card(art, picture) for art, picture in zip(artworks, made.pictures, strict=True)]
        write(folder / "report.html", page("design", design=result, cards=cards))
    return result


def _write_signs(folder: Path, made: Design, width_mm: float, paper: str | None) -> None:
    for art, colours, picture in zip(made.artworks, made.colours, made.pictures, strict=True):
        name, face = file_name(art.name), picture.crop(art.box)
        write(folder / "signs" / f"{name}.png", encode_png(np.asarray(face)))
        write(folder / "print" / f"{name}.svg", sign_svg(art, colours, width_mm))
        write(folder / "print" / f"{name}.pdf", sign_sheets(art.name, face, width_mm, paper))
    save(made.model, folder / "model.safetensors")
