"""Put stickers on the sign in a photo.

A *decal* is everything stuck on one sign: premultiplied RGBA (batch, 4, height, width) in sign
coordinates, in the paper's own colours. A *layout* is a decal as geometry, (..., stickers, 7): the
top, left, bottom and right of each rectangle in grid cells, then its red, green and blue.
`draw` and `Scene` also take one grey level in place of the three colours, which halves their work.
"""

from dataclasses import dataclass, fields, replace
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from stickerproof.compute import Dice, chunk_size, constant, in_chunks
from stickerproof.data.faces import GRID
from stickerproof.data.images import Size
from stickerproof.data.tensors import luminance, quantize, resize
from stickerproof.scene.optics import (
    SHRINKING_VARIANCE,
    blur,
    measure_blur,
    pixel_grid,
    sample,
    through_knots,
    turned_grid,
)

MONOCHROME_CHROMA = 8 / 255
SLIP = 0.01  # a sticker's typical error of placement, as a share of the sign's width
CROOKED = 3  # degrees at most
SCENE_PIXELS = 2**23  # about 200 MB
WARP_VARIANCE = 0.25  # the blur, in pixels squared, that drawing and placing a decal already add


@dataclass(frozen=True)
class Scene:
    """Photos, and how a sticker would look in each. Every field has one row a photo."""

    images: Tensor
    faces: Tensor  # (batch, 1, height, width): how much of each pixel is on the face
    black: Tensor  # (batch, 3, 1, 1): black paper in this light
    white: Tensor
    colour: Tensor  # (batch, 1, 1, 1): 0 in a monochrome photo, else 1
    sigma: Tensor  # (batch,): blur in pixels
    placement: Tensor  # (batch, height, width, 2): where on the decal each pixel falls

    def __len__(self) -> int:
        return len(self.images)

    def __getitem__(self, index: Tensor) -> Scene:
        return Scene(*(getattr(self, field.name).index_select(0, index) for field in fields(self)))

    @property
    def size(self) -> Size:
        return self.images.shape[2], self.images.shape[3]

    def chunk_size(self, copies: int = 1) -> int:
        """How many problems of `copies` photos each to work on at once."""
        return chunk_size(self.size, self.images.device, copies)

    @staticmethod
    def most_photos(size: Size) -> int:
        """How many photos of this size one scene should hold."""
        return max(4, SCENE_PIXELS // (size[0] * size[1]))

    def shrunk(self, size: Size) -> Scene:
        """A scene whose stickered photos are nearly this one's, resized."""
        variance = (self.sigma.square() + WARP_VARIANCE) * (max(size) / max(self.size)) ** 2 + SHRINKING_VARIANCE
        return replace(
            self,
            images=resize(self.images, size),
            faces=resize(self.faces, size),
            sigma=(variance - WARP_VARIANCE).clamp(min=0).sqrt(),
            placement=F.interpolate(self.placement.movedim(3, 1), size, mode="bilinear").movedim(1, 3),
        )

    def place(self, decals: Tensor) -> Tensor:
        """Lay decals as a hand would, and blur them as the photo is."""
        return blur(sample(fit_to(decals, self.size), self.placement) * self.faces, self.sigma)

    def stick(self, decals: Tensor) -> Tensor:
        """Return the photos with one decal each (Zhao and Stamm, eq. 3), in the photo's light and 8 bits."""
        return self.expose(self.place(decals))

    def expose(self, placed: Tensor) -> Tensor:
        """Light decals that are already placed, and lay them over the photos."""
        paper, cover = placed.tensor_split([-1], dim=1)
        paper = luminance(paper).lerp(paper, self.colour) if paper.shape[1] == 3 else paper
        return quantize(self.images.lerp(self.black, cover).addcmul(paper, self.white - self.black))

    def covered(self, decals: Tensor) -> Tensor:
        """The pixels that the decals change visibly, boolean (batch, 1, height, width)."""
        return self.place(decals[:, -1:]) > 0.1


def placement_errors(count: int, dice: Dice) -> Tensor:
    """How a hand misplaces stickers on each of `count` photos, at any size: a turn, then a 3x3 field of slips."""
    return torch.cat([dice.uniform(-CROOKED, CROOKED, count, 1), dice.normal(count, 2 * 3 * 3) * (2 * SLIP)], 1)


def observe(images: Tensor, faces: Tensor, errors: Tensor | Dice) -> Scene:
    """Measure the light and blur of photos with (batch, GRID, GRID) `faces`. Dice draw the `placement_errors`."""
    size = images.shape[2], images.shape[3]
    cover = fit_to(faces[:, None].float(), size)
    black, white, colour, sigma = in_chunks(_light_and_blur, images, cover).split([3, 3, 1, 1], 1)
    errors = placement_errors(len(images), errors) if isinstance(errors, Dice) else errors
    placement = in_chunks(partial(_placement, size=size), errors, size=size)
    return Scene(images, cover, black, white, colour, sigma.flatten(), placement)


def _light_and_blur(images: Tensor, cover: Tensor) -> Tensor:
    """A scene's `black`, `white`, `colour` and `sigma`, side by side as (batch, 8, 1, 1)."""
    brightest, darkest = images.amax(1, keepdim=True), images.amin(1, keepdim=True)
    colour = in_colour(images).float().view(-1, 1, 1, 1)
    # Fresh paper is a little brighter than the sign's brightest paint, and darker than its blurred legend.
    white = (1.15 * _near_top(brightest * cover)).clamp(max=1)
    black = torch.minimum(-0.8 * _near_top(-darkest), 0.25 * white)
    means = (images * (1.2 - cover)).mean((2, 3), keepdim=True) + 1e-3  # mostly the surroundings
    tint = (means / means.amax(1, keepdim=True)).pow(0.25 * colour)
    sigma = (measure_blur(images).square() - WARP_VARIANCE).clamp(min=0).sqrt()
    return torch.cat([black * tint, white * tint, colour, sigma.view_as(colour)], 1)


def _placement(errors: Tensor, size: Size) -> Tensor:
    count = len(errors)
    hand = turned_grid(size, errors[:, 0], errors.new_ones(count, 2), errors.new_zeros(count, 2))
    slip = through_knots(errors[:, 1:].reshape(count, 2, 3, 3), size).movedim(1, 3)  # each sticker slips its own way
    return hand + slip


def in_colour(images: Tensor) -> Tensor:
    """Which photos are not monochrome, (batch,)."""
    return (images.amax(1) - images.amin(1)).mean((1, 2)) >= MONOCHROME_CHROMA


def as_pixels(scene: Scene) -> Scene:
    """The same photos under a digital attack: stickers are pasted exactly, sharp, and in their own colours."""
    zeros, ones = torch.zeros_like(scene.black), torch.ones_like(scene.white)
    straight = pixel_grid(scene.size, zeros.device).expand_as(scene.placement)
    return Scene(scene.images, scene.faces, zeros, ones, ones[:, :1], torch.zeros_like(scene.sigma), straight)


def _near_top(values: Tensor) -> Tensor:
    flat = values.flatten(1)
    return flat.topk(max(1, flat.shape[1] // 100)).values[:, -1].view(-1, 1, 1, 1)


def fit_to(layers: Tensor, size: Size) -> Tensor:
    """Resample (batch, channels, ...) layers in sign coordinates by area, which keeps their coverage."""
    if layers.shape[-2:] == size:
        return layers
    if layers.shape[-2:] == (2 * size[0], 2 * size[1]):
        return F.avg_pool2d(layers, 2)
    return (
        _shares(layers.shape[-2], size[0], layers.device) @ layers @ _shares(layers.shape[-1], size[1], layers.device).T
    )


@constant
def _shares(cells: int, pixels: int, device: torch.device) -> Tensor:
    edges = torch.arange(cells + 1, device=device) * (GRID / cells)
    return _overlap(edges[:-1], edges[1:], pixels).T


def _overlap(start: Tensor, end: Tensor, pixels: int) -> Tensor:
    index = torch.arange(pixels, device=start.device)
    scale = pixels / GRID
    return ((end[..., None] * scale - index).clamp(0, 1) - (start[..., None] * scale - index).clamp(0, 1)).clamp(min=0)


def draw(layouts: Tensor, size: Size = (GRID, GRID)) -> Tensor:
    """Turn (batch, stickers, 7) layouts, whose rectangles do not overlap, into decals."""
    return painted(layouts[..., :4], F.pad(layouts[..., 4:], (0, 1), value=1), size)


def painted(edges: Tensor, paint: Tensor, size: Size) -> Tensor:
    """The sum of (batch, stickers, 4) rectangles, each filled with its (batch, stickers, channels) paint."""
    rows = _overlap(edges[..., 0], edges[..., 2], size[0])
    columns = _overlap(edges[..., 1], edges[..., 3], size[1])
    return ((paint[..., None] * rows[:, :, None]).flatten(2).mT @ columns).unflatten(1, (-1, size[0]))
