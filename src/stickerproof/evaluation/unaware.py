"""Attack pairs of classes: fit stickers on some photos, and score them on others."""

from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from stickerproof.attacks.methods import Method
from stickerproof.attacks.patch import Roaming
from stickerproof.attacks.request import Request, checked_decals
from stickerproof.attacks.search import UNTARGETED
from stickerproof.compute import Dice
from stickerproof.data.class_names import find_classes
from stickerproof.data.photos import Photos
from stickerproof.data.tensors import to_bytes
from stickerproof.errors import StickerproofError, UsageError, errors_about, listing
from stickerproof.evaluation.metrics import Trials
from stickerproof.jobs.runner import Jobs, Outcome
from stickerproof.models.classifier import Classifier
from stickerproof.scene.bank import MaskBank
from stickerproof.scene.faces import GRID
from stickerproof.scene.stickers import Scene, as_pixels, fit_to, observe
from stickerproof.scene.threat import Threat

PAPER_SOURCES = ("pedestrianCrossing", "stop", "yield", "signalAhead", "speedLimit25", "speedLimit45")
FITTING_PHOTOS = 256
TARGETS_A_JOB = 16


@dataclass(frozen=True)
class Attacker:
    """Who attacks, and how: `faces` has each class's face mask. A `digital` attack skips the physics."""

    model: Classifier
    method: Method
    threat: Threat
    faces: Tensor
    effort: float = 1.0
    digital: bool = False

    def scene(self, photos: Photos, dice: Dice) -> Scene:
        observed = observe(photos.images, self.faces[photos.labels], dice)
        return as_pixels(observed) if self.digital else observed


@dataclass(frozen=True)
class PairStickers:
    """One decal for each (source, target) row of `pairs`, and its layout if the method makes rectangles."""

    pairs: Tensor
    decals: Tensor
    layouts: Tensor | None

    def bank(self, classes: list[str]) -> MaskBank:
        aimed = self.pairs[:, 1] != UNTARGETED
        masks = fit_to(self.decals[aimed, 3:], (GRID, GRID))[:, 0] > 0
        return MaskBank(classes, self.pairs[aimed, 0], self.pairs[aimed, 1], masks)


def class_indices(names: list[str], classes: list[str]) -> list[int]:
    found = find_classes(names, classes)
    if unknown := [name for name in names if name not in found]:
        raise UsageError(f"unknown class {listing(unknown)}; choose from: {listing(classes)}")
    return sorted(set(found.values()))


def all_pairs(photos: Photos, sources: list[str], targets: list[str], untargeted: bool = False) -> Tensor:
    """Every pair of the named classes, (pairs, 2). Unnamed, they are the classes that have photos."""
    present = photos.labels.unique().tolist()
    starts, ends = class_indices(sources, photos.classes), class_indices(targets, photos.classes)
    if absent := [photos.classes[index] for index in starts if index not in present]:
        raise StickerproofError(f"there are no training photos of {listing(absent)} to fit an attack on")
    if untargeted and targets:
        raise UsageError("an untargeted attack takes no target")
    # One class alone, as in a folder of stop signs, is attacked towards all that the model knows.
    ends = [UNTARGETED] if untargeted else ends or (present if len(present) > 1 else list(range(len(photos.classes))))
    pairs = [(source, target) for source in starts or present for target in ends if source != target]
    if not pairs:
        raise UsageError("the source and the target must be different classes")
    return torch.tensor(pairs, device=photos.labels.device)


def sample_pairs(pairs: Tensor, most: int, dice: Dice) -> Tensor:
    """Keep `most` pairs, taking the sources in turn."""
    shuffled = pairs[dice.permutation(len(pairs))]
    shuffled = shuffled[shuffled[:, 0].argsort(stable=True)]
    sources = shuffled[:, 0].contiguous()
    turn = torch.arange(len(pairs), device=pairs.device) - torch.searchsorted(sources, sources)
    return shuffled[(turn + dice.uniform(0, 0.5, len(pairs))).argsort()[:most]].unique(dim=0)


@torch.no_grad()
def likeliest_pairs(model: Classifier, photos: Photos, pairs: Tensor, most: int) -> Tensor:
    """Keep the `most` pairs whose source the model most nearly takes for the target."""
    if len(pairs) <= most:
        return pairs
    scores = photos.through(model)
    nearness = scores.new_zeros(len(model.classes), len(model.classes)).index_reduce(0, photos.labels, scores, "mean")
    return pairs[nearness[pairs[:, 0], pairs[:, 1]].topk(most).indices].unique(dim=0)


def fit_pairs(
    attacker: Attacker, photos: Photos, pairs: Tensor, jobs: Jobs, dice: Dice, description: str
) -> PairStickers:
    """Fit one set of stickers for each pair, which must be sorted by source."""
    work = [
        partial(
            _fit_source,
            attacker,
            photos[photos.labels == source].spread(FITTING_PHOTOS, dice.fork(source)),
            targets,
            dice,
        )
        for source in pairs[:, 0].unique().tolist()
        for targets in pairs[pairs[:, 0] == source, 1].split(TARGETS_A_JOB)
    ]
    outcomes = jobs.run(description, work, dice.device)
    layouts = torch.cat([outcome["layouts"] for outcome in outcomes]) if "layouts" in outcomes[0] else None
    return PairStickers(pairs, torch.cat([outcome["decals"] for outcome in outcomes]) / 255, layouts)


def _fit_source(attacker: Attacker, photos: Photos, targets: Tensor, dice: Dice) -> Outcome:
    source = int(photos.labels[0])
    dice = dice.fork(source, targets.tolist())
    rows = torch.arange(max(len(photos), FITTING_PHOTOS // 4), device=dice.device) % len(photos)  # each placed anew
    scene = attacker.scene(photos[rows], dice)
    request = Request(
        attacker.model, scene, attacker.faces[source], source, targets, attacker.threat, attacker.effort, dice
    )
    with errors_about(attacker.method.name, "the attack failed"), dice.as_global():
        answer = attacker.method.fit(request)
    decals = to_bytes(checked_decals(answer, request, attacker.method.name))
    return {"decals": decals} | ({"layouts": answer} if answer.ndim == 3 else {})


@torch.no_grad()
def try_pairs(attacker: Attacker, campaign: PairStickers, photos: Photos, per_pair: int, dice: Dice) -> Trials:
    """Put each pair's stickers on `per_pair` of the photos that the model gets right when clean, and ask it again."""
    right = photos[photos.through(attacker.model.predict) == photos.labels]
    rows = []
    for (source, target), decal in zip(campaign.pairs.tolist(), campaign.decals, strict=True):
        draws = dice.fork(source, target)
        if not len(chosen := right[right.labels == source].spread(per_pair, draws)):
            continue
        decals = decal.expand(len(chosen), -1, -1, -1)
        if attacker.method.roams:
            decals = Roaming(decal[3], attacker.faces[source]).move(decals, draws)
        scene = attacker.scene(chosen, draws)
        targets = torch.full_like(chosen.labels, target)
        rows.append((scene.stick(decals), chosen.images, scene.covered(decals), chosen.labels, targets, chosen.tracks))
    if not rows:
        raise StickerproofError(
            "the model gets no clean test photo of the source classes right, so there is nothing to attack"
        )
    images, *others = (torch.cat(column) for column in zip(*rows, strict=True))
    return Trials(images, *others, attacker.model.predict(images))  # type: ignore[call-arg]


def trials_of(model: Classifier, images: Tensor, originals: Tensor, photos: Photos) -> Trials:
    """Attacked `images` of `photos` whose stickers had no target and are not located."""
    masks, targets = torch.zeros_like(images[:, :1], dtype=torch.bool), torch.full_like(photos.labels, UNTARGETED)
    return Trials(images, originals, masks, photos.labels, targets, photos.tracks, model.predict(images))
