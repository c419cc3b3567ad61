"""Attacks that know the defence, and the very photo or sign that it will judge."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import torch
from torch import Tensor

from stickerproof.attacks.adaptive import QUERIES
from stickerproof.attacks.goals import Goal, Misread, SilentError
from stickerproof.attacks.request import Method, Problems, Request, Stickers, decide_with
from stickerproof.compute import Dice, in_chunks
from stickerproof.data.photos import Photos
from stickerproof.data.tensors import resize, to_bytes
from stickerproof.evaluation.metrics import by_class
from stickerproof.evaluation.rates import Rate, rate
from stickerproof.evaluation.results import Adaptive, Aimed, Forgery
from stickerproof.evaluation.scoring import FAST_PASSES
from stickerproof.evaluation.unaware import PairStickers
from stickerproof.jobs.runner import Jobs, Outcome
from stickerproof.models.classifier import Classifier
from stickerproof.scene.stickers import Scene, draw, observe
from stickerproof.scene.threat import Threat

PHOTOS_A_JOB = 200
FEWEST = 12  # photos or signs, for a slow defence
LARGE_PASS = 20  # counts as so many small ones
CLASS_LAYOUTS = 8
PICTURE_SIDE = 224


def in_proportion(photos: Photos, count: int) -> Tensor:
    """Indices of `count` photos, with every class and track represented in proportion."""
    order = (photos.labels * (photos.tracks.max() + 1) + photos.tracks).argsort(stable=True)
    count = min(count, len(photos))
    return order[((torch.arange(count) + 0.5) * (len(photos) / count)).long()]


@dataclass(frozen=True)
class AimedAttacker:
    """Tries `methods` in turn on whatever still stands. `faces` has each class's face mask."""

    methods: Sequence[Method]
    faces: Tensor
    threat: Threat
    effort: float

    def run(self, model: Classifier, goal: Goal, frames: Photos, starts: Tensor, dice: Dice) -> Outcome:
        """Attack one photo, or one sign's run of `frames`, for each row of the goal."""
        faces, rows = self.faces[goal.sources], torch.arange(len(frames), device=dice.device).view(len(starts), -1)
        scene = observe(frames.images, self.faces[frames.labels], dice.fork("scene"))
        request = Request(
            model, scene, Problems(goal, faces, rows, rows.shape[1] > 1), self.threat, self.effort, dice, starts
        )
        layouts = torch.zeros_like(starts[:, 0])
        none = Stickers(draw(layouts), None)
        decision, pictures = decide_with(none, request), _pictures(none, request)
        margins, labels = goal.margins(decision), decision.labels
        fallen = [margins < 0]
        for method in self.methods:
            if len(standing := (margins >= 0).nonzero()[:, 0]):
                found = method.run(left := request[standing])
                decision = decide_with(found, left)
                reached = left.problems.goal.margins(decision)
                better = standing[is_better := reached < margins[standing]]
                margins[better], labels[better] = reached[is_better], decision.labels[is_better]
                pictures[better] = _pictures(found, left)[is_better]
                if found.layouts is not None and found.layouts.shape[1] == self.threat.stickers:
                    layouts[better] = found.layouts[is_better]
                request = replace(request, starts=layouts[:, None])
            fallen.append(margins < 0)
        return {
            "fallen": torch.stack(fallen, 1),
            "margins": margins,
            "labels": labels,
            "layouts": layouts,
            "pictures": pictures,
        }


def _pictures(stickers: Stickers, request: Request) -> Tensor:
    """Each problem's last photo with its stickers on, as bytes."""
    scene, last = request.scene, replace(request.problems, rows=request.problems.rows[:, -1:])
    return in_chunks(
        lambda some: to_bytes(shrunk(last[some].stick(scene, stickers.drawn(some, scene.size)))),
        torch.arange(len(last), device=last.rows.device),
        size=scene.size,
    )


def shrunk(images: Tensor) -> Tensor:
    """No larger than a report shows them."""
    return resize(images, (min(images.shape[2], PICTURE_SIDE), min(images.shape[3], PICTURE_SIDE)))


@dataclass(frozen=True)
class Attacked:
    """For each photo or sign: whether it had `fallen` after each of `stages`, and how the best stickers left it."""

    photos: Photos  # for a sign, its last frame
    stages: list[str]
    fallen: Tensor
    margins: Tensor
    labels: Tensor
    pictures: Tensor

    def silent_errors(self) -> Aimed:
        after, by_source = self._rates(self.fallen)
        classes, fell = self.photos.classes, self.fallen[:, -1]
        pairs = Counter(zip(self.photos.labels[fell].tolist(), self.labels[fell].tolist(), strict=True))
        forgeries = [Forgery(classes[source], classes[label], count) for (source, label), count in pairs.most_common()]
        return Aimed(after[self.stages[-1]], after, by_source, forgeries)

    def accuracy(self, effort: float, reduced: bool) -> Adaptive:
        after, by_source = self._rates(~self.fallen)
        return Adaptive(after[self.stages[-1]], after, by_source, round(QUERIES * effort), reduced)

    def _rates(self, outcomes: Tensor) -> tuple[dict[str, Rate], dict[str, Rate]]:
        tracks = self.photos.tracks
        after = {stage: rate(column, tracks) for stage, column in zip(self.stages, outcomes.T, strict=True)}
        return after, by_class(
            self.photos.classes, self.photos.labels, lambda own: rate(outcomes[own, -1], tracks[own])
        )


class AimedTest:
    """The same photos or signs for each model in turn. Each model also faces the layouts found on earlier ones.

    Each row of `frames` names one photo of `photos`, or the frames of one sign.
    """

    def __init__(
        self, attacker: AimedAttacker, photos: Photos, frames: Tensor, stickers: PairStickers | None, dice: Dice
    ) -> None:
        self.attacker, self.photos, self.frames, self.dice = attacker, photos, frames, dice
        self.starts = torch.zeros(len(frames), CLASS_LAYOUTS, attacker.threat.stickers, 7, device=dice.device)
        if stickers and stickers.layouts is not None:
            for source in stickers.pairs[:, 0].unique():
                layouts = stickers.layouts[stickers.pairs[:, 0] == source][:CLASS_LAYOUTS]
                self.starts[photos.labels[frames[:, 0]] == source, : len(layouts), : layouts.shape[1]] = layouts

    def attack(self, model: Classifier, goal: type[Misread | SilentError], title: str, jobs: Jobs) -> Attacked:
        """A defence that takes many views of an image, or is large and has no stand-in, gets fewer photos or signs."""
        last, length = self.frames[:, -1], self.frames.shape[1]
        passes = model.passes * (LARGE_PASS if model.is_large and not model.stand_in else 1)
        chosen = in_proportion(self.photos[last], max(FEWEST, len(last) * FAST_PASSES // max(passes, FAST_PASSES)))
        work = [
            partial(
                self.attacker.run,
                model,
                goal.untargeted(self.photos.labels[last[some]]),
                self.photos[self.frames[some].flatten()].at(model.size),
                self.starts[some],
                self.dice.fork(index),
            )
            for index, some in enumerate(
                chosen.split(max(1, min(PHOTOS_A_JOB, Scene.most_photos(model.size)) // length))
            )
        ]
        outcomes = jobs.run(title, work, self.dice.device)
        found = {name: torch.cat([outcome[name] for outcome in outcomes]) for name in outcomes[0]}
        layouts = torch.zeros_like(self.starts[:, 0]).index_copy(0, chosen, found.pop("layouts"))
        self.starts = torch.cat([self.starts, layouts[:, None]], 1)
        stages = ["clean", *(method.name for method in self.attacker.methods)]
        return Attacked(self.photos[last[chosen]], stages, **found)
