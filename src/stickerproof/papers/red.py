"""RED's ablation: what the redesign gains, apart from what the voting gains."""

from dataclasses import dataclass, field

import torch
from torch import Tensor

from stickerproof.compute import Dice
from stickerproof.data.photos import Photos
from stickerproof.defenses.certificates import box_for
from stickerproof.defenses.patchcleanser import PatchCleanser
from stickerproof.evaluation.rates import Rate, rate
from stickerproof.evaluation.results import Strip
from stickerproof.jobs.runner import Jobs
from stickerproof.models.classifier import Classifier
from stickerproof.models.guarantee import Guarantee
from stickerproof.redesign import assessment
from stickerproof.redesign.attacker import DesignAttacker
from stickerproof.redesign.learning import Design, train_design
from stickerproof.redesign.paint_attacks import shape_method
from stickerproof.redesign.regions import Artwork
from stickerproof.redesign.views import ARTWORK_SIDE, take_views
from stickerproof.scene.artwork import Signs
from stickerproof.settings.design import Specification
from stickerproof.training.loop import Budget

AREAS = (0.1, 0.2, 0.3)
FREEDOMS = (15, 45)  # beside none and the default
TRAINING_EFFORT = 0.3  # of a real design's: the ablation trains five
VIEWS, SLOW_VIEWS, REAL_PHOTOS = 512, 128, 600


@dataclass(frozen=True)
class AblationRow:
    """One set of signs with one classifier. The lists follow `Ablation.areas`; `certified` is keyed by rule."""

    signs: str
    classifier: str
    clean: Rate
    attacked: list[Rate]
    certified: dict[str, list[Rate]]


@dataclass(frozen=True)
class RepaintedRow:
    """The voting classifier on real photos whose face was repainted with the sign of its own class, or of another."""

    signs: str
    clean: Rate
    certified: Rate
    swapped_follows_paint: Rate
    swapped_follows_photo: Rate


@dataclass(frozen=True)
class Ablation:
    artwork: str
    seed: int
    areas: tuple[float, ...]
    rows: list[AblationRow]
    freedom: dict[str, list[tuple[float, Rate]]]  # certified accuracy at 20%, by camera
    repainted: list[RepaintedRow]
    pictures: list[Strip] = field(repr=False)


def ablate(artworks: list[Artwork], name: str, real: Photos | None, budget: Budget, jobs: Jobs, dice: Dice) -> Ablation:
    def design(freedom: float, pattern: str = "learned") -> Design:
        return train_design(artworks, Specification(freedom=freedom), budget.part(1, TRAINING_EFFORT), dice, pattern)

    def views(made: Design, count: int, monochrome: bool = False) -> Photos:
        return take_views(
            made.signs(ARTWORK_SIDE), 32, round(count * min(1, budget.effort)) or 1, monochrome, dice
        ).photos

    usual = Specification.freedom
    made = {"standard": design(0), "random": design(usual, "random"), "learned": design(usual)}
    rows, repainted, pictures = [], [], []
    for kind, one in made.items():
        signs, many, few = one.signs(ARTWORK_SIDE), views(one, VIEWS), views(one, SLOW_VIEWS)
        boxes = [box_for(area, sum(one.model.face_shares) / len(artworks), one.model.size) for area in AREAS]
        plain = assessment.plain_classifier(signs, budget, dice)
        certified = {"PatchCleanser": [_certified(PatchCleanser(plain, box), few, jobs) for box in boxes]}
        rows.append(
            AblationRow(
                kind, "plain", _accuracy(plain, many), _attacked(plain, signs, few, budget, jobs, dice), certified
            )
        )
        certified = {
            rule: [_certified(one.model.under(Guarantee(rule, box)), many, jobs) for box in boxes]
            for rule in ("double-masking", "majority")
        }
        rows.append(
            AblationRow(
                kind,
                "voting",
                _accuracy(one.model, many),
                _attacked(one.model, signs, few, budget, jobs, dice),
                certified,
            )
        )

        shown = [("renders", many.images[:: len(many) // 6 + 1], list[str]())]
        if real:
            photos = real.spread(REAL_PHOTOS, dice.fork("real"))
            own, swapped = (
                assessment.repaint(photos, signs, labels, dice.fork("repaint"))
                for labels in (photos.labels, _lookalikes(signs)[photos.labels])
            )
            other = swapped.labels != photos.labels
            answers = one.model.predict(swapped.images)[other]
            follows = (
                rate(answers == labels[other], photos.tracks[other]) for labels in (swapped.labels, photos.labels)
            )
            repainted.append(RepaintedRow(kind, _accuracy(one.model, own), _certified(one.model, own, jobs), *follows))
            shown += [("real", photos.images[:6], []), ("repainted", own.images[:6], [])]
        pictures.append(Strip(f"{kind.title()} signs", shown))

    by_freedom = {0.0: made["standard"], usual: made["learned"]} | {freedom: design(freedom) for freedom in FREEDOMS}
    trade = {
        camera: [
            (freedom, _certified(one.model, views(one, VIEWS, camera == "monochrome"), jobs))
            for freedom, one in sorted(by_freedom.items())
        ]
        for camera in ("colour", "monochrome")
    }
    return Ablation(name, dice.seed, AREAS, rows, trade, repainted, pictures)


def _accuracy(model: Classifier, photos: Photos) -> Rate:
    return rate(model.predict(photos.images) == photos.labels, photos.tracks)


def _certified(model: Classifier, photos: Photos, jobs: Jobs) -> Rate:
    return rate(assessment.judge_views(model, photos, jobs)["certified"], photos.tracks)


def _attacked(model: Classifier, signs: Signs, photos: Photos, budget: Budget, jobs: Jobs, dice: Dice) -> list[Rate]:
    attacker = DesignAttacker.on(signs, model, budget.effort)
    outcomes = (attacker.outcomes(shape_method("square", area), photos, jobs, dice) for area in AREAS)
    return [rate(outcome["right"], photos.tracks) for outcome in outcomes]


def _lookalikes(signs: Signs) -> Tensor:
    """For each class, the next one with the same outline; itself if there is none."""
    faces = signs.rgba[:, 3].flatten(1)
    count = len(faces)
    same = torch.cdist(faces, faces, p=1) < 0.03 * faces.shape[1]
    later = (torch.arange(count) - torch.arange(count)[:, None] - 1) % count
    return later.to(faces.device).masked_fill(~same, count).argmin(1)
