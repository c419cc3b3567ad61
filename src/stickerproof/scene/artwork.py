"""Sign artwork, stretched to sign coordinates: the square that just holds the face."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from stickerproof.data.images import Box, open_image
from stickerproof.data.tensors import from_pixels, resize
from stickerproof.errors import StickerproofError
from stickerproof.scene.svg import SVG_SUFFIXES, rasterize, read_svg

US_SIGNS = Path(__file__).parent / "signs"
OUTLINE_POINTS = 32


@dataclass(frozen=True)
class Signs:
    """Signs as premultiplied RGBA (count, 4, side, side), with each one's true width over height and its outline."""

    names: list[str]
    rgba: Tensor
    aspects: Tensor
    outlines: Tensor  # (count, points, 2): the face's outermost point in many directions, as x, y in [-1, 1]

    @classmethod
    def of(cls, names: Sequence[str], pictures: Sequence[Image.Image], boxes: Sequence[Box], side: int) -> Signs:
        """Cut each face's box from its RGBA picture."""
        rgba = torch.stack([stretch(picture, box, side) for picture, box in zip(pictures, boxes, strict=True)])
        aspects = torch.tensor([(right - left) / (bottom - top) for left, top, right, bottom in boxes])
        return cls.outlined(names, rgba, aspects)

    @classmethod
    def outlined(cls, names: Sequence[str], rgba: Tensor, aspects: Tensor) -> Signs:
        """Find each sign's outline from its opaque part."""
        faces = resize(rgba[:, 3:], (64, 64)).flatten(1).cpu() > 0.4
        points = torch.cartesian_prod(*[torch.linspace(-1, 1, 64)] * 2).flip(1)
        angles = torch.arange(OUTLINE_POINTS) * (2 * torch.pi / OUTLINE_POINTS)
        reach = torch.stack([angles.cos(), angles.sin()], 1) @ points.T
        return cls(list(names), rgba, aspects, points[(reach - 4 * ~faces[:, None]).argmax(2)].to(rgba.device))

    def __getitem__(self, indices: list[int]) -> Signs:
        return Signs(
            [self.names[i] for i in indices], self.rgba[indices], self.aspects[indices], self.outlines[indices]
        )

    def to(self, device: torch.device) -> Signs:
        return Signs(self.names, self.rgba.to(device), self.aspects.to(device), self.outlines.to(device))


def us_sign_files(variants: bool = False) -> list[Path]:
    """The 16 built-in signs; with `variants`, also older forms of some that still stand on roads."""
    return sorted(US_SIGNS.glob("*.svg")) + (sorted(US_SIGNS.glob("variants/*.svg")) if variants else [])


def us_signs(side: int, variants: bool = False) -> Signs:
    """Draw the built-in signs. A variant has the name of its class."""
    files = us_sign_files(variants)
    pictures = [_draw_built_in(file, max(2 * side, 512)) for file in files]
    boxes = [face_box(picture, file) for picture, file in zip(pictures, files, strict=True)]
    return Signs.of([file.name.split(".")[0] for file in files], pictures, boxes, side)


@cache
def _draw_built_in(file: Path, side: int) -> Image.Image:
    """Unlike a user's artwork, these files never change, so each is drawn once."""
    return draw_artwork(file, side)


def draw_artwork(file: Path, side: int) -> Image.Image:
    """Draw an SVG within `side` pixels, or read a raster file at its own size, as RGBA."""
    if file.suffix.lower() in SVG_SUFFIXES:
        return rasterize(read_svg(file), side, file)
    return open_image(file).convert("RGBA")


def face_box(picture: Image.Image, file: Path) -> Box:
    """The box around a picture's opaque part."""
    box = picture.getchannel("A").point(lambda alpha: alpha > 127).getbbox()
    if not box or min(box[2] - box[0], box[3] - box[1]) < 16:
        raise StickerproofError(f"{file}: the artwork is empty, or under 16 pixels across")
    return box


def stretch(picture: Image.Image, box: Box, side: int) -> Tensor:
    """Cut `box` from a picture and stretch it to premultiplied (4, side, side)."""
    square = picture.convert("RGBa").crop(box).resize((side, side), Image.Resampling.HAMMING)
    return from_pixels(np.asarray(square)[None])[0].contiguous()
