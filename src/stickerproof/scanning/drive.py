"""A short rendered drive past the built-in signs, for trying `scan` with no video and no detector."""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor

from stickerproof.compute import Dice
from stickerproof.data.faces import GRID
from stickerproof.data.images import Size
from stickerproof.errors import UsageError, listing
from stickerproof.scanning.detections import Detections, Floats, Pixels
from stickerproof.scanning.scenery import EYE_HEIGHT, Lens, Sprite, backdrop, draw_lane_marks, pole, tree
from stickerproof.scene.artwork import us_signs
from stickerproof.scene.stickers import as_pixels, fit_to, observe

FPS = 15
SPEED = 9.0  # metres a second
SPACING = 13.0  # metres between signs
SIGN_HEIGHT = 1.15
SMALLEST = 20  # pixels; the renderer's boxes start where a detector's would
ARTWORK_SIDE = 192


@dataclass(frozen=True)
class Drive:
    """Frames at `fps`, and for each the renderer's own boxes, whose classes are the signs' places along the road."""

    frames: list[Pixels]
    truth: Mapping[int, Detections]  # by the checksum of the frame
    fps: float = FPS

    def detect(self, frame: Pixels) -> Detections:
        """A detector that never errs, for these frames only."""
        return self.truth[zlib.crc32(frame.data)]


def render_drive(
    names: Sequence[str], decals: Mapping[int, Tensor] | None = None, size: Size = (432, 768), seed: int = 0
) -> Drive:
    """Drive past the signs called `names`. `decals` are each (4, height, width), by their sign's place in that list."""
    dice = Dice(seed).fork("drive")
    signs = [
        Sprite(
            face, 3.1, EYE_HEIGHT - 1.45 - SIGN_HEIGHT / 2, SPACING * (place + 1.6), SIGN_HEIGHT * aspect, SIGN_HEIGHT
        )
        for place, (face, aspect) in enumerate(_faces(names, decals or {}, dice))
    ]
    length = signs[-1].ahead - 3
    trees = [tree(side, ahead, dice) for side in (-1, 1) for ahead in np.arange(8, length + 110, 5.0)]
    sprites = sorted([*trees, *map(pole, signs), *signs], key=lambda sprite: -sprite.ahead)
    scenery, frames, truth = backdrop(size, dice), [], {}
    for driven in np.arange(0, length, SPEED / FPS):
        lens, canvas = Lens(size, driven), scenery.copy()
        draw_lane_marks(canvas, lens)
        for sprite in sprites:
            sprite.draw(canvas, lens)
        shake = np.array([0.4 * np.sin(1.3 * driven), np.sin(2.1 * driven)]) * size[0] / 300
        shift = np.column_stack([np.eye(2), shake])
        frame = np.asarray(cv2.warpAffine(canvas, shift, size[::-1], borderMode=cv2.BORDER_REPLICATE), np.uint8)
        rows = [
            [*(lens.box(sign) + np.tile(shake, 2)), 1, place] for place, sign in enumerate(signs) if lens.sees(sign)
        ]
        found = Detections.of([row for row in rows if row[3] - row[1] >= SMALLEST])
        frames.append(frame)
        truth[zlib.crc32(frame.data)] = found.within(size)
    return Drive(frames, truth)


def _faces(names: Sequence[str], decals: Mapping[int, Tensor], dice: Dice) -> list[tuple[Floats, float]]:
    """Each sign with its stickers on, as premultiplied RGBA with the channels last; and its width over its height."""
    signs = us_signs(ARTWORK_SIDE)
    if not names or not set(names) <= set(signs.names):
        raise UsageError(f"a drive needs one or more of the built-in signs: {listing(signs.names)}")
    signs, faces = signs[[signs.names.index(name) for name in names]], []
    for place, (rgba, aspect) in enumerate(zip(signs.rgba.split(1), signs.aspects.tolist(), strict=True)):
        paint, cover = rgba[:, :3], rgba[:, 3:]
        if place in decals:
            scene = as_pixels(observe(paint, fit_to(cover, (GRID, GRID))[:, 0] > 0.5, dice))
            paint = scene.stick(decals[place][None].detach().cpu()).minimum(cover)
        faces.append((torch.cat([0.92 * paint, cover], 1)[0].movedim(0, 2).contiguous().numpy(), aspect))
    return faces
