"""`design`."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from stickerproof.compute import Dice, pick_device
from stickerproof.data.images import encode_png
from stickerproof.errors import listing
from stickerproof.evaluation.rates import Rate, rate
from stickerproof.evaluation.results import Strip, as_json
from stickerproof.files import PathLike, file_name, write, write_json
from stickerproof.jobs.runner import Jobs, open_jobs
from stickerproof.models.guarantee import Guarantee
from stickerproof.outputs import output_run
from stickerproof.progress import tell
from stickerproof.redesign import assessment, cards
from stickerproof.redesign.assessment import ViewResult
from stickerproof.redesign.attacker import AttackResults, DesignAttacker
from stickerproof.redesign.learning import Design, train_design
from stickerproof.redesign.printing import sign_sheets, sign_svg
from stickerproof.redesign.reader import DesignReader
from stickerproof.redesign.regions import read_artworks
from stickerproof.redesign.views import ARTWORK_SIDE, take_views
from stickerproof.report.pages import page
from stickerproof.report.sheets import paper_size
from stickerproof.scene.artwork import US_SIGNS
from stickerproof.scene.strangers import strangers
from stickerproof.settings.design import DesignSettings, Specification
from stickerproof.settings.keywords import keywords_of
from stickerproof.store.formats import save
from stickerproof.training.loop import Budget

OUTPUTS = ("found.png", "signs", "print", "model.safetensors", "results.json", "report.html")
CAMERAS = ("colour", "monochrome")


@dataclass(frozen=True)
class DesignResult:
    """`attacks` are on colour views. `standard_trusted` is of the signs without their patterns.

    `faint` names the classes whose pattern is so faint that their standard sign is often trusted too.

    `read_by_standard` is the accuracy, on the new signs, of a classifier that knows only the old ones.
    """

    artwork: str
    seed: int
    brief: Specification  # under the name that results.json has for it
    guarantee: Guarantee
    box_shares: dict[str, float]
    views: list[ViewResult]
    attacks: AttackResults | None
    read_by_standard: Rate
    model: DesignReader = field(repr=False)
    monochrome_attacks: AttackResults | None
    standard_trusted: Rate
    faint: list[str]
    strangers_trusted: Rate
    pictures: list[Strip] = field(repr=False)


@keywords_of(DesignSettings)
def design(artwork: PathLike | None, output: PathLike | None, settings: DesignSettings) -> DesignResult:
    """Redesign the US signs, or a folder of artwork, against `patches` squares on `patch` of the mean face."""
    dice = Dice(settings.seed, pick_device(settings.device))
    paper_size(settings.paper)
    artworks = read_artworks(Path(artwork or US_SIGNS))
    names = listing((art.name for art in artworks), 6)
    tell(f"{artwork or 'The built-in artwork'}: {len(artworks):,} classes ({names}).")
    with output_run(output, "design", OUTPUTS, [artwork]) as run, open_jobs(run) as jobs:
        if run:
            write(run.folder / "found.png", cards.found_sheet(artworks))
            tell(f"Check how each sign was taken apart: {run.preview('found.png')}")
        budget = Budget(settings.effort, settings.minutes, jobs.folder)
        made = train_design(artworks, settings.specification, budget, dice)
        result = _assess(made, str(artwork or "the built-in US signs"), settings, jobs, dice)
        if run:
            _write_signs(run.folder, made, settings.width_mm, settings.paper)
            write_json(run.folder / "results.json", as_json("design", result))
            shown = [cards.card(art, picture) for art, picture in zip(artworks, made.pictures, strict=True)]
            write(run.folder / "report.html", page("design", design=result, cards=shown))
    return result


def _assess(made: Design, name: str, settings: DesignSettings, jobs: Jobs, dice: Dice) -> DesignResult:
    model, signs, share = made.model, made.signs(ARTWORK_SIDE), min(1, settings.effort)
    assert model.comparison
    count = max(1, round(assessment.VIEWS * share), settings.attack_views)
    views = {camera: take_views(signs, settings.size, count, camera == "monochrome", dice) for camera in CAMERAS}
    scored = [row for camera, taken in views.items() for row in assessment.score_views(model, taken, camera, jobs)]
    attacker, attacks, pictures = DesignAttacker.on(signs, model, settings.effort), {}, []
    for camera in CAMERAS if settings.attack_views else ():
        some = views[camera].photos.spread(settings.attack_views, dice.fork("attacked"))
        attacks[camera], shown = attacker.score(model.comparison, some, jobs, dice.fork("attacks", camera))
        pictures.append(replace(shown, title=f"{camera.title()} camera"))

    standard, photos, few = made.standard_signs(ARTWORK_SIDE), views["colour"].photos, count // 4 + 4
    old_reader = assessment.plain_classifier(standard, Budget(share, checkpoints=jobs.folder), dice)
    old_views = take_views(standard, settings.size, few, False, dice).photos
    old_trusted = model.decide_all(old_views.pixels).vouched
    return DesignResult(
        name,
        settings.seed,
        settings.specification,
        model.guarantee,
        dict(model.box_shares),
        scored,
        attacks.get("colour"),
        rate(old_reader.predict(photos.images) == photos.labels, photos.tracks),
        model,
        attacks.get("monochrome"),
        rate(old_trusted, old_views.tracks),
        assessment.often_trusted(old_trusted, old_views),
        assessment.trusted_share(model, strangers(few, settings.size, dice.fork("strangers"))),
        pictures,
    )


def _write_signs(folder: Path, made: Design, width_mm: float, paper: str | None) -> None:
    for art, colours, picture in zip(made.artworks, made.colours, made.pictures, strict=True):
        name, face = file_name(art.name), picture.crop(art.box)
        write(folder / "signs" / f"{name}.png", encode_png(np.asarray(face)))
        write(folder / "print" / f"{name}.svg", sign_svg(art, colours, width_mm))
        write(folder / "print" / f"{name}.pdf", sign_sheets(art.name, face, width_mm, paper))
    save(made.model, folder / "model.safetensors")
