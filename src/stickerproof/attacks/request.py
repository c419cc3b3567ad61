"""The one attack contract: what a method is given, and the one check of what it returns."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import cv2
import torch
from torch import Tensor

from stickerproof.attacks.boxes import areas, overlaps
from stickerproof.attacks.goals import Goal
from stickerproof.compute import Dice
from stickerproof.data.faces import GRID
from stickerproof.data.images import Size
from stickerproof.errors import StickerproofError, errors_about
from stickerproof.models.classifier import Classifier
from stickerproof.models.decision import Decision
from stickerproof.scene.stickers import Scene, draw, fit_to
from stickerproof.scene.threat import Threat

ROUNDING = 1e-3


@dataclass(frozen=True)
class Problems:
    """Independent attacks that run as one batch. Each wants one set of stickers for some photos: rows of a scene.

    If `are_signs`, a problem's photos are the frames of one sign, which gets one answer. Otherwise each gets its own.
    """

    goal: Goal
    faces: Tensor  # boolean (problems, GRID, GRID)
    rows: Tensor  # (problems, photos)
    are_signs: bool = False

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: Tensor) -> Problems:
        return replace(self, goal=self.goal[index], faces=self.faces[index], rows=self.rows[index])

    def chunks(self, scene: Scene) -> tuple[Tensor, ...]:
        """The problems' numbers, in runs that are small enough to work on at once."""
        numbers = torch.arange(len(self), device=self.rows.device)
        return numbers.split(scene.chunk_size(self.rows.shape[1])) if len(self) else ()

    def stick(self, scene: Scene, decals: Tensor) -> Tensor:
        """Put each problem's decal on all its photos, (problems * photos, 3, height, width)."""
        copies = fit_to(decals, scene.size)[:, None].expand(-1, self.rows.shape[1], -1, -1, -1)
        return scene[self.rows.flatten()].stick(copies.flatten(0, 1))

    def answers(self, frames: Decision) -> Decision:
        """One row for each sign, or else for each photo, from a decision for each of the images that `stick` gives."""
        return frames.of_signs(torch.arange(len(frames)).view_as(self.rows)) if self.are_signs else frames

    def margins(self, frames: Decision) -> Tensor:
        """The goal's margins, (problems, answers)."""
        answers = self.answers(frames)
        owners = torch.arange(len(self), device=self.rows.device).repeat_interleave(len(answers) // len(self))
        return self.goal[owners].margins(answers).view(len(self), -1)


@dataclass(frozen=True)
class Request:
    """Solve each of `problems` on the photos of `scene`, within `threat`.

    A method answers with layouts (problems, stickers, 7) or decals (problems, 4, side, side). A user's method is given
    one class at a time, so it may read this as: attack class `source`, on `face`, once for each of `targets` (-1: any
    wrong answer). `starts` are layouts worth trying first, (problems, any, stickers, 7).
    """

    model: Classifier
    scene: Scene
    problems: Problems
    threat: Threat
    effort: float
    dice: Dice
    starts: Tensor | None = None

    def __getitem__(self, index: Tensor) -> Request:
        return replace(self, problems=self.problems[index], starts=None if self.starts is None else self.starts[index])

    def on_stand_in(self) -> Request:
        """The same problems, posed to a large model's stand-in. Without one, this very request."""
        small = self.model.stand_in
        return replace(self, model=small, scene=self.scene.shrunk(small.size)) if small else self

    @property
    def source(self) -> int:
        return int(self.problems.goal.sources[0])

    @property
    def targets(self) -> Tensor:
        return self.problems.goal.targets

    @property
    def face(self) -> Tensor:
        """Boolean (GRID, GRID)."""
        return self.problems.faces[0]


@dataclass(frozen=True)
class Stickers:
    """What a method found for each problem, after the check. `layouts` is None unless it makes rectangles."""

    decals: Tensor
    layouts: Tensor | None

    def drawn(self, rows: Tensor, size: Size) -> Tensor:
        """Some of the decals. An edge may lie within a cell, so layouts are drawn at the very size that is needed."""
        return self.decals[rows] if self.layouts is None else draw(self.layouts[rows], size)


@dataclass(frozen=True)
class Method:
    """An attack, with the threat that it assumes unless told otherwise.

    One that `roams` is scored at a new place on the sign in every photo.
    """

    name: str
    fit: Callable[[Request], Tensor]
    threat: Threat = Threat()  # noqa: RUF009
    needs_gradient: bool = False
    roams: bool = False
    mixes_classes: bool = False  # whether one request may hold several
    on_stand_in: bool = False  # whether a large model's stand-in takes the whole search

    def run(self, request: Request) -> Stickers:
        """Attack, and refuse stickers that break the threat."""
        request = request.on_stand_in() if self.on_stand_in else request
        sources = request.problems.goal.sources
        groups = torch.zeros_like(sources) if self.mixes_classes else sources
        parts = [request[groups == group] for group in groups.unique()]
        with errors_about(self.name, "the attack failed"), request.dice.as_global():
            answers = [_checked(self.fit(part), part, self.name) for part in parts]
            answer = torch.cat(answers)[groups.argsort(stable=True).argsort()]
        return Stickers(draw(answer), answer) if answer.ndim == 3 else Stickers(answer, None)


@torch.no_grad()
def decide_with(stickers: Stickers, request: Request) -> Decision:
    """What the model makes of the stickered photos or signs, in full precision. Only this counts as success."""
    problems, scene = request.problems, request.scene
    stickered = (problems[rows].stick(scene, stickers.drawn(rows, scene.size)) for rows in problems.chunks(scene))
    return problems.answers(Decision.gather(map(request.model.decide, stickered), problems.rows.numel()))


def _checked(answer: object, request: Request, method: str) -> Tensor:
    threat, count = request.threat, len(request.problems)
    is_layouts = isinstance(answer, Tensor) and answer.ndim == 3 and answer.shape[::2] == (count, 7)
    if not isinstance(answer, Tensor) or not (is_layouts or (answer.ndim == 4 and answer.shape[:2] == (count, 4))):
        raise StickerproofError(
            f"{method}: must return layouts ({count}, stickers, 7) or decals ({count}, 4, side, side)"
        )
    answer = answer.detach().float()
    paper, cover = (draw(answer) if is_layouts else answer).split([3, 1], dim=1)
    faces = request.problems.faces[:, None].float()
    allowed = threat.area * faces.sum((1, 2, 3)) + ROUNDING
    paint, opacity, shared = paper, cover, 0.0
    if is_layouts:  # two of whose stickers may share a cell, and not overlap
        opacity, shared = (areas(answer.mT) > 0)[:, None].float(), float(overlaps(answer.mT[:, :4]).max())
        paint = answer.mT[:, 4:] * opacity
    is_plain = (paint < ROUNDING).all(1) | ((paint - opacity).abs() < ROUNDING).all(1)
    is_paper = (paper >= 0) & (paper <= cover + ROUNDING) & (cover <= 1 + ROUNDING)
    pieces = [cv2.connectedComponents(mask.numpy())[0] - 1 for mask in (cover[:, 0] > 0).to("cpu", torch.uint8)]
    faults = {
        "overlap, or colours outside 0 to 1": shared > ROUNDING or not is_paper.all(),
        "too much area": (fit_to(cover, (GRID, GRID)).sum((1, 2, 3)) > allowed).any(),
        "paper off the face": (cover > fit_to(faces, (cover.shape[2], cover.shape[3])) + ROUNDING).any(),
        "too many stickers": max(pieces) > threat.stickers,
        "a colour other than black or white": threat.colors == "bw" and not is_plain.all(),
    }
    if broken := [fault for fault, found in faults.items() if found]:
        raise StickerproofError(f"{method}: broke the threat ({threat}): {'; '.join(broken)}")
    return answer
