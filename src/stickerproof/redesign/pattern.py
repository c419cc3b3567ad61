"""A grid of colours on each sign's field and border (RED, the pattern α of each class)."""

import math
from dataclasses import replace

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor, nn

from stickerproof.compute import Dice
from stickerproof.data.tensors import to_pixels
from stickerproof.redesign.colour import extremes, is_allowed, palette, to_lab
from stickerproof.redesign.regions import Artwork
from stickerproof.scene.artwork import Signs, stretch
from stickerproof.scene.stickers import fit_to


class Pattern(nn.Module):
    """Each cell is a point in a hypercube, whose corners stand for the extreme allowed colours of each paint."""

    coverage: Tensor
    shifts: Tensor

    def __init__(self, artworks: list[Artwork], grid: int, side: int, freedom: float, dice: Dice) -> None:
        super().__init__()
        self.artworks, self.grid, self.freedom = artworks, grid, freedom
        self.original = signs_of(artworks, [art.picture for art in artworks], side).to(dice.device)
        paints = max(len(art.paint_colours) for art in artworks)
        coverage, shifts = torch.zeros(len(artworks), paints, side, side), torch.zeros(len(artworks), paints, 16, 3)
        for sign, art in enumerate(artworks):
            for paint, own in enumerate(art.paint_colours):
                area = Image.fromarray((art.paints == paint + 1).astype(np.uint8) * 255).convert("RGBA")
                coverage[sign, paint] = stretch(area, art.box, side)[0]
                shifts[sign, paint] = extremes(palette(own, art.legend_colours, freedom)) - own
        self.register_buffer("coverage", coverage, persistent=False)
        self.register_buffer("shifts", shifts, persistent=False)
        self.cells = nn.Parameter(_stripes(len(artworks), grid, dice))
        self.to(dice.device)

    def changes(self) -> Tensor:
        """How far each cell is from its paint's own colour, (signs, paints, 3, grid, grid)."""
        corners, *others = (torch.stack([1 - axis, axis], 1) for axis in self.cells.sigmoid().unbind(1))
        for ends in others:
            corners = (corners[:, :, None] * ends[:, None]).flatten(1, 2)
        return torch.einsum("spkc,skhw->spchw", self.shifts, corners)

    def signs(self, printing: Dice | None = None) -> Signs:
        """The patterned signs, differentiably; with dice, as one imperfect print run of them."""
        changes = self.changes()
        if printing:
            count, paints = changes.shape[:2]
            changes = changes * printing.uniform(0.75, 1.1, count, 1, 1, 1, 1) + 0.02 * printing.normal(
                count, paints, 3, 1, 1
            )
        spread = fit_to(changes.flatten(1, 2), (self.coverage.shape[2],) * 2).unflatten(1, (-1, 3))
        change = F.pad((spread * self.coverage[:, :, None]).sum(1), (0, 0, 0, 0, 0, 1))
        return replace(self.original, rgba=(self.original.rgba + change).clamp(0, 1))

    @torch.no_grad()
    def colours(self) -> list[Tensor]:
        """Each sign's final 8-bit colours, (paints, grid, grid, 3). Every one is checked, and moved if not allowed."""
        finished = []
        for art, changes in zip(self.artworks, self.changes().cpu(), strict=True):
            paints = []
            for own, change in zip(art.paint_colours, changes, strict=False):
                cells = ((own + change.flatten(1).T) * 255).round().clamp(0, 255) / 255
                allowed = palette(own, art.legend_colours, self.freedom)
                nearest = allowed[torch.cdist(to_lab(cells), to_lab(allowed)).argmin(1)]
                paints.append(cells.where(is_allowed(cells, own, art.legend_colours, self.freedom)[:, None], nearest))
            finished.append(torch.stack(paints).unflatten(1, (self.grid, self.grid)))
        return finished


def _stripes(count: int, grid: int, dice: Dice) -> Tensor:
    """Start each class from its own stripes: left alone, training gives each a colour, which monochrome cannot see."""
    index = torch.arange(count, device=dice.device).view(-1, 1, 1, 1)
    channel = torch.arange(4, device=dice.device).view(4, 1, 1)
    # A low-discrepancy sequence keeps neighbours in the list, which tend to look alike, far apart.
    angle = math.pi * (index * (0.7549 + 0.23 * channel) % 1)
    waves = grid * (0.14 + 0.22 * (index * 0.5698 % 1)) * torch.where(channel == 0, 1, 0.5)
    axis = torch.arange(grid, device=dice.device) / grid
    stripes = torch.sin(2 * math.pi * waves * (axis * angle.cos() + axis[:, None] * angle.sin()) + index)
    return stripes * torch.where(channel == 0, 3, 0.5) + 0.1 * dice.normal(count, 4, grid, grid)


def paint(artwork: Artwork, colours: Tensor) -> Image.Image:
    """Draw a sign with its (paints, grid, grid, 3) colours. The legend and the outline keep every pixel."""
    left, top, right, bottom = artwork.box
    pixels, paints = np.array(artwork.picture), artwork.paints
    rows, columns = np.nonzero(paints)
    grid = colours.shape[1]
    cell = (rows - top) * grid // (bottom - top), (columns - left) * grid // (right - left)
    pixels[rows, columns, :3] = to_pixels(colours.movedim(3, 1))[paints[rows, columns] - 1, *cell]
    return Image.fromarray(pixels)


def signs_of(artworks: list[Artwork], pictures: list[Image.Image], side: int) -> Signs:
    """The artworks, or repainted `pictures` of them, ready for the camera."""
    return Signs.of([art.name for art in artworks], pictures, [art.box for art in artworks], side)
