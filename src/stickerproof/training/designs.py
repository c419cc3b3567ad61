"""RED: learn each class's pattern together with a classifier, from ablated views of clean signs."""

import math
from dataclasses import dataclass, replace

import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from stickerproof.attacks.search import UNTARGETED, margins
from stickerproof.compute import Dice
from stickerproof.data.images import Size
from stickerproof.defenses.certificates import Guarantee, box_for
from stickerproof.defenses.voting import Voting, vote_masks, vote_threshold
from stickerproof.errors import UsageError
from stickerproof.models.windows import WindowNet
from stickerproof.scene.artwork import Signs
from stickerproof.scene.camera import Camera
from stickerproof.scene.pattern import Pattern, paint, signs_of
from stickerproof.scene.regions import Artwork
from stickerproof.training.loop import Budget, Task, fit

STEPS = 2800
BATCH = 64
PATTERN_RATE = 20  # times the rate of the network's other weights
PATTERN_PHASE = 0.7  # after this share of training the signs are fixed, and steps are cheaper
MASK_PAIRS = 48
WINDOW = 5
ABLATIONS = ("windows", "columns", "rows")
MONOCHROME = {"double-masking": 0.6, "majority": 0.3}  # of the views; a margin needs colour to be wide enough


@dataclass(frozen=True)
class Brief:
    """What a design must withstand (`patches` squares, each on `patch` of the mean face), and its means.

    `freedom` is the largest CIE76 distance of a cell from the sign's own colour; 0 leaves the signs as they are.
    """

    patch: float = 0.2
    patches: int = 1
    rule: str = "double-masking"
    size: int = 32
    grid: int = 16
    freedom: float = 30
    ablation: str = "windows"

    def __post_init__(self) -> None:
        if not (self.patch > 0 and self.patches >= 1 and self.patch * self.patches <= 0.5):
            raise UsageError("the patches must cover more than 0 and, together, at most 50% of the face")
        if not (16 <= self.size <= 128 and 2 <= self.grid <= self.size and 0 <= self.freedom <= 100):
            raise UsageError("size must be 16 to 128, grid 2 to the size, and freedom 0 to 100")
        if self.ablation not in ABLATIONS:
            raise UsageError(f"unknown ablation {self.ablation!r}; choose from: {', '.join(ABLATIONS)}")

    @property
    def window(self) -> Size:
        return self.size if self.ablation == "columns" else WINDOW, self.size if self.ablation == "rows" else WINDOW


@dataclass(frozen=True)
class Design:
    """Finished signs and the classifier that reads them."""

    artworks: list[Artwork]
    colours: list[Tensor]
    pictures: list[Image.Image]
    model: Voting

    def signs(self, side: int) -> Signs:
        return signs_of(self.artworks, self.pictures, side).to(self.model.device)


class Designing(Task):
    description = "Designing the signs"

    def __init__(self, pattern: Pattern, model: Voting, learns_pattern: bool) -> None:
        super().__init__()
        assert isinstance(model.voters, WindowNet)
        self.pattern, self.model, self.learns_pattern = pattern, model, learns_pattern
        self.boosts = {"pattern.cells": PATTERN_RATE, "model.voters.places": 5}
        self.margins, self.side = model.voters.margins, model.size[0]
        self.stride = 2 if self.side < 64 else 3
        self.camera = Camera(
            pixels=(min(0.85 * self.side, 56), 3 * self.side), monochrome=MONOCHROME[model.guarantee.rule]
        )

    def loss(self, dice: Dice, done: float) -> Tensor:
        classes, batch = len(self.model.classes), max(16, BATCH * 32**2 // self.side**2)
        labels = dice.permutation(classes * math.ceil(batch / classes))[:batch] % classes
        with torch.set_grad_enabled(self.learns_pattern and done < PATTERN_PHASE):
            images = self.camera.photograph(self.pattern.signs(printing=dice), labels, self.side, dice)
        top, left = (int(dice.integers(self.stride)) * (margin > 0) for margin in self.margins)
        scores = self.model.voters.train()(images, self.stride, (top, left))
        ablated = -scores.take_along_dim(labels.view(-1, 1, 1, 1), 1).mean()  # the paper's loss
        if self.model.guarantee.rule == "majority":
            return 0.5 * ablated + self._short_margin(scores, labels)
        return ablated + self._worst_masks(scores, labels, top, left, dice)

    def _short_margin(self, scores: Tensor, labels: Tensor) -> Tensor:
        """The boxes both take votes and cast them, so the lead must be twice their reach."""
        reach = math.prod(min(extent / self.side, 1) for extent in self.model.reach)
        shares = (3 * (scores - math.log(vote_threshold(scores.shape[1])))).sigmoid().mean((2, 3))
        lead = margins(shares, labels, torch.full_like(labels, UNTARGETED))
        return 0.5 * F.softplus(20 * (2 * self.model.guarantee.boxes * reach - lead)).mean()

    def _worst_masks(self, scores: Tensor, labels: Tensor, top: int, left: int, dice: Dice) -> Tensor:
        rows, columns = vote_masks(
            [self.side if margin else 1 for margin in self.margins], self.model.reach, dice.device
        )
        rows, columns = (
            _mostly_outer(rows[:, top :: self.stride], dice),
            _mostly_outer(columns[:, left :: self.stride], dice),
        )
        kept = (1 - rows[..., None] * columns[..., None, :]).prod(0).flatten(1)
        totals = scores.exp().flatten(2) @ kept.T
        losses = F.cross_entropy(3 * (totals + 0.05).log(), labels[:, None].expand(-1, MASK_PAIRS), reduction="none")
        return losses.topk(MASK_PAIRS // 8).values.mean()


def _mostly_outer(intervals: Tensor, dice: Dice) -> Tensor:
    """Draw pairs of intervals, favouring the first and the last: masks far apart hide the most."""
    return intervals[(dice.uniform(-0.4, 1.4, 2, MASK_PAIRS).clamp(0, 1) * (len(intervals) - 1)).round().long()]


def train_design(artworks: list[Artwork], brief: Brief, budget: Budget, dice: Dice, pattern: str = "learned") -> Design:
    """Design signs and their voting classifier. A `random` pattern is drawn once and left as it is."""
    cells = Pattern(artworks, brief.grid, max(64, brief.size), brief.freedom, dice.fork("pattern"))
    if pattern == "random":
        cells.cells.data = 6 * dice.normal(*cells.cells.shape)
    faces = cells.original.rgba[:, 3].mean((1, 2))
    size = brief.size, brief.size
    with dice.as_global():
        net = WindowNet(len(artworks), brief.size, brief.window)
    guarantee = Guarantee(brief.rule, box_for(brief.patch, float(faces.mean()), size), brief.patches)
    model = Voting(net, net.window, [art.name for art in artworks], size, guarantee)
    model.face_shares = faces.tolist()
    fit(
        Designing(cells, model, pattern == "learned" and brief.freedom > 0),
        STEPS,
        budget,
        dice.fork("design"),
    )
    colours = cells.colours()
    return Design(artworks, colours, [paint(art, chosen) for art, chosen in zip(artworks, colours, strict=True)], model)


def with_guarantee(model: Voting, **changes: object) -> Voting:
    """The same voters under another rule or box."""
    assert isinstance(model.voters, WindowNet)
    other = Voting(model.voters, model.voters.window, model.classes, model.size, replace(model.guarantee, **changes))  # type: ignore[arg-type]
    other.face_shares = model.face_shares
    return other.to(model.device)
