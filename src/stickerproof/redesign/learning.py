"""RED: learn each class's pattern from views of clean signs, together with the vote and the comparison."""

from dataclasses import dataclass, replace

import torch
from PIL import Image
from torch import Tensor

from stickerproof.compute import Dice
from stickerproof.defenses.certificates import box_for
from stickerproof.defenses.rules import Lattice
from stickerproof.models.guarantee import Guarantee
from stickerproof.redesign.aligner import poses_of
from stickerproof.redesign.calibration import calibrate
from stickerproof.redesign.comparison import Comparison
from stickerproof.redesign.hard_classes import HardClasses
from stickerproof.redesign.matching import Matching
from stickerproof.redesign.pattern import Pattern, paint, signs_of
from stickerproof.redesign.reader import DesignReader
from stickerproof.redesign.regions import Artwork
from stickerproof.redesign.views import ARTWORK_SIDE, WIDE_CAMERA, develop
from stickerproof.redesign.window_net import WindowNet
from stickerproof.scene.artwork import Signs
from stickerproof.scene.camera import view
from stickerproof.settings.design import Specification
from stickerproof.training.loop import Budget, Task, fit

STEPS = 5000
BATCH = 64
PATTERN_RATE = 20  # times the rate of the network's other weights
PATTERN_PHASE = 0.7  # after this share of training the signs are fixed, and steps are cheaper
WINDOW = 5


@dataclass(frozen=True)
class Design:
    """Finished signs and the classifier that reads them."""

    artworks: list[Artwork]
    colours: list[Tensor]
    pictures: list[Image.Image]
    model: DesignReader

    def signs(self, side: int) -> Signs:
        return signs_of(self.artworks, self.pictures, side).to(self.model.device)

    def standard_signs(self, side: int) -> Signs:
        """The same signs without their patterns."""
        return signs_of(self.artworks, [art.picture for art in self.artworks], side).to(self.model.device)


class Designing(Task):
    description = "Designing the signs"

    def __init__(self, pattern: Pattern, model: DesignReader, matching: Matching, learns_pattern: bool) -> None:
        super().__init__()
        self.pattern, self.model, self.matching, self.learns_pattern = pattern, model, matching, learns_pattern
        self.boosts = {"pattern.cells": PATTERN_RATE, "model.voters.places": 5, "matching.leanings": 10}
        self.margins, self.side = model.voters.margins, model.size[0]
        self.stride = 2 if self.side < 64 else 3
        pixels = min(0.85 * self.side, 56), 3 * self.side
        self.camera = replace(WIDE_CAMERA, pixels=pixels, monochrome=model.rule.monochrome_share)
        self.hard_classes = HardClasses(len(model.classes))

    def loss(self, dice: Dice, done: float) -> Tensor:
        labels = self.hard_classes.draw(max(16, BATCH * 32**2 // self.side**2), dice)
        with torch.set_grad_enabled(self.learns_pattern and done < PATTERN_PHASE):
            signs = self.pattern.signs(printing=dice)
            aims = self.camera.aim(signs, labels, dice)
            images = develop(self.camera.capture(view(signs, labels, aims, self.side), dice), dice)
        top, left = (int(dice.integers(self.stride)) * (margin > 0) for margin in self.margins)
        scores = self.model.voters.train()(images, self.stride, (top, left))
        shape = self.side if self.margins[0] else 1, self.side if self.margins[1] else 1
        voting = self.model.rule.loss(scores, labels, Lattice(shape, self.stride, (top, left)), dice)
        self.hard_classes.note(scores.detach().exp(), labels)
        return voting + self.matching.loss(images, labels, poses_of(aims), dice)


def train_design(
    artworks: list[Artwork], wanted: Specification, budget: Budget, dice: Dice, pattern: str = "learned"
) -> Design:
    """Design signs and their voting classifier. A `random` pattern is drawn once and left as it is."""
    cells = Pattern(artworks, wanted.grid, max(64, wanted.size), wanted.freedom, dice.fork("pattern"))
    if pattern == "random":
        cells.cells.data = 6 * dice.normal(*cells.cells.shape)
    faces = cells.original.rgba[:, 3].mean((1, 2))
    size = wanted.size, wanted.size
    window = (
        wanted.size if wanted.ablation == "columns" else WINDOW,
        wanted.size if wanted.ablation == "rows" else WINDOW,
    )
    with dice.as_global():
        net = WindowNet(len(artworks), wanted.size, window)
        comparison = Comparison(len(artworks)).to(dice.device)
    guarantee = Guarantee(wanted.rule, box_for(wanted.patch, float(faces.mean()), size), wanted.patches)
    model = DesignReader(net, [art.name for art in artworks], guarantee, faces.tolist(), comparison)
    matching = Matching(comparison, cells.original, dice.fork("poses"))
    task = Designing(cells, model, matching, pattern == "learned" and wanted.freedom > 0)
    fit(task, STEPS, budget, dice.fork("design"))
    comparison.steps = matching.weights()
    colours = cells.colours()
    made = Design(artworks, colours, [paint(*sign) for sign in zip(artworks, colours, strict=True)], model)
    calibrate(comparison, made.signs(ARTWORK_SIDE), made.standard_signs(ARTWORK_SIDE), budget.effort, dice)
    return made
