"""A labelled sign in its whole frame, and how stickers look on it."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from PIL import Image
from torch import Tensor

from stickerproof.attacks.proposals import GAIN_SIDE
from stickerproof.compute import Dice
from stickerproof.data.crops import cut, region
from stickerproof.data.images import Box, Size, open_frame
from stickerproof.data.tensors import from_pixels, to_pixels
from stickerproof.scanning.audit.pose import estimate_pose, project
from stickerproof.scanning.detections import UNNAMED, Pixels, overlaps
from stickerproof.scene.optics import SHRINKING_VARIANCE, pixel_grid, sample
from stickerproof.scene.stickers import Scene, draw, fit_to, observe

ON_SIGN = 0.3  # the overlap (IoU) with a sign's true box from which a box counts as on it
AROUND = 1.0  # the margin of a close-up, which holds any crop that a model may be given


@dataclass(frozen=True)
class Target:
    """A sign to attack: its frame's file, its true box, and its class among the model's and among the detector's."""

    file: Path
    box: Box
    label: int
    own_class: int = UNNAMED

    def among(self, boxes: ArrayLike) -> NDArray[np.intp]:
        """The indices of those of a frame's boxes that are on this sign."""
        return np.flatnonzero(overlaps(np.reshape(boxes, (-1, 4)), np.array([self.box])) >= ON_SIGN)


class Site:
    """A target with its frame in memory. `scene` is the sign's box at the frame's own resolution, in its pose.

    Stickers change only the sign's *close-up*, which is the part `around` of the frame.
    """

    def __init__(self, target: Target, face: Tensor, seed: int) -> None:
        image, face = open_frame(target.file), face.cpu()
        self.target, self.frame = target, np.asarray(image)
        self.box, self.around = region(image, target.box), region(image, target.box, AROUND)
        self.clean = np.asarray(image.crop(self.around))
        sign = from_pixels(np.asarray(image.crop(self.box))[None])
        self.pose = estimate_pose(sign, face)
        self.scene = observe(sign, face[None], Dice(seed).fork("hand", target.box))
        if self.pose is not None:
            self.scene = _posed(self.scene, face, self.pose)

    @cached_property
    def contrasts(self) -> Tensor:
        """How much paper would change each part of the sign, as a `Proposer`'s gains. They stand in for a gradient."""
        scene = self.as_cut(self.in_close_up(self.box), (GAIN_SIDE, GAIN_SIDE), 0)
        lightness = ((scene.images - scene.black) / (scene.white - scene.black + 1e-3)).mean(1, True).clamp(0, 1)
        by_black, by_white = lightness.square(), (1 - lightness).square()
        return torch.cat([((by_white - by_black) / 3).expand(-1, 3, -1, -1), by_black], 1)

    def close_ups(self, layouts: Tensor) -> list[Pixels]:
        """One for each of (count, stickers, 7) layouts."""
        copies = self.scene[torch.zeros(len(layouts), dtype=torch.long)]
        signs = to_pixels(copies.stick(draw(layouts.cpu(), copies.size)))
        return [_pasted(sign, self.clean, self.in_close_up(self.box)) for sign in signs]

    def frame_with(self, close_up: Pixels) -> Pixels:
        return _pasted(close_up, self.frame, self.around)

    def in_close_up(self, box: ArrayLike) -> Box:
        left, top, right, bottom = (np.asarray(box).round() - self.around[:2] * 2).astype(int).tolist()
        return left, top, right, bottom

    def as_cut(self, box: Box, size: Size, margin: float) -> Scene:
        """The same scene as a model gets it, when the detector puts out this `box` of the close-up."""
        image = Image.fromarray(self.clean)
        boxes = torch.tensor([region(image, box, margin), self.in_close_up(self.box)])
        (start, end), (own_start, own_end) = boxes.view(2, 2, 2)
        places = start + (pixel_grid(size, start.device) + 1) / 2 * (end - start)
        grid = (2 * (places - own_start) / (own_end - own_start) - 1)[None]
        zoom = (torch.tensor(size[::-1]) / (end - start)).mean()
        return replace(
            self.scene,
            images=from_pixels(cut(image, box, size, margin)[None]),
            faces=sample(self.scene.faces, grid),
            sigma=(self.scene.sigma.square() + SHRINKING_VARIANCE).sqrt() * zoom,
            placement=sample(self.scene.placement.movedim(3, 1), grid, "border").movedim(1, 3),
        )


def joined(scenes: Sequence[Scene], device: torch.device) -> Scene:
    """Scenes of one size, as one."""
    return Scene(*(torch.cat([getattr(scene, part.name) for scene in scenes]).to(device) for part in fields(Scene)))


def _posed(scene: Scene, face: Tensor, pose: Tensor) -> Scene:
    """Turn a scene that was observed head-on, so that its face and its decals follow `pose`."""
    places = pixel_grid(scene.size, pose.device)
    on_sign = project(pose.inverse(), places.flatten(0, 1)).view(1, *places.shape)
    faces = sample(fit_to(face[None, None].float(), scene.size), on_sign)
    return replace(scene, faces=faces, placement=scene.placement - places + on_sign)


def _pasted(patch: Pixels, pixels: Pixels, box: Box) -> Pixels:
    left, top, right, bottom = box
    pixels = pixels.copy()
    pixels[top:bottom, left:right] = patch
    return pixels
