"""The one simulated camera: batched, and differentiable in the signs that it photographs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from stickerproof.compute import Dice, chunk_size
from stickerproof.data.photos import Photos
from stickerproof.data.tensors import luminance, quantize, to_bytes
from stickerproof.scene.artwork import Signs
from stickerproof.scene.optics import resampling, sample, smear, smooth_noise, transformed_grid, turning, widest_radius

Range = tuple[float, float]


@dataclass(frozen=True)
class Camera:
    """The ranges that each photo's conditions are drawn from. The defaults are a dashcam on the road.

    Angles are degrees. `pixels` is the sign's width on the sensor, which is what distance changes;
    `defocus` and `motion` are in those pixels. `margin` is how loosely each side is cropped.
    """

    yaw: Range = (-50, 50)
    pitch: float = 15
    roll: float = 9
    pixels: Range = (14, 90)
    margin: Range = (-0.03, 0.08)
    exposure: Range = (0.12, 1.7)
    white_balance: float = 0.15
    shadow: float = 0.6
    glare: float = 0.45
    defocus: Range = (0.25, 0.85)
    motion: float = 1.0
    noise: float = 0.03
    monochrome: float = 0.5

    def photograph(self, signs: Signs, labels: Tensor, side: int, dice: Dice) -> Tensor:
        """Photograph `signs[labels]` once each, and return 8-bit crops of `side` pixels."""
        return self.capture(view(signs, labels, self.aim(signs, labels, dice), side), dice)

    def capture(self, rgba: Tensor, dice: Dice) -> Tensor:
        """Give the signs of a `view` a background, light them, and take the picture."""
        count, _, side, _ = rgba.shape
        scene = rgba[:, :3].square() / rgba[:, 3:].clamp(min=0.05)  # light adds up in linear values
        scene = scene * self._shade(count, side, dice) + (1 - rgba[:, 3:]) * clutter(count, side, dice)
        return self._sense(self._expose(scene, dice), dice)

    def aim(self, signs: Signs, labels: Tensor, dice: Dice) -> Tensor:
        """Turn each sign in perspective and crop around it: homographies (batch, 3, 3) from the crop to the sign."""
        count = len(labels)
        yaw = dice.uniform(*self.yaw, count).deg2rad()
        pitch = dice.uniform(-self.pitch, self.pitch, count).deg2rad()
        roll = turning(dice.uniform(-self.roll, self.roll, count))
        across = torch.stack([yaw.cos(), torch.zeros_like(yaw), yaw.sin()], 1) * signs.aspects[labels, None]
        down = torch.stack([-yaw.sin() * pitch.sin(), pitch.cos(), yaw.cos() * pitch.sin()], 1)
        ahead = F.pad(dice.log_uniform(10, 60, count, 1), (2, 0))  # in half-heights of the sign
        spin = torch.eye(3, device=labels.device).repeat(count, 1, 1)
        spin[:, :2, :2] = roll.mT
        to_sensor = spin @ torch.stack([across, down, ahead], 2)

        outline = _project(to_sensor @ F.pad(signs.outlines[labels].mT, (0, 0, 0, 1), value=1))
        low, high = outline.aminmax(dim=2)
        before, after = dice.uniform(*self.margin, 2, count, 2) * (high - low)
        low, high = low - before, high + after
        to_crop = torch.diag_embed(F.pad((high - low) / 2, (0, 1), value=1))
        to_crop[:, :2, 2] = (high + low) / 2
        return to_sensor.inverse() @ to_crop

    def _shade(self, count: int, side: int, dice: Dice) -> Tensor:
        edge = smooth_noise(dice, count, 1, 3, (side, side)) * dice.log_uniform(1, 12, count, 1, 1, 1)
        return 1 - self.shadow * dice.uniform(0, 1, count, 1, 1, 1).square() * edge.sigmoid()

    def _expose(self, scene: Tensor, dice: Dice) -> Tensor:
        count, _, side, _ = scene.shape
        veil = dice.uniform(0, 1, count, 1, 1, 1).pow(3) * (smooth_noise(dice, count, 1, 2, (side, side)) + 2).sigmoid()
        scene = scene.lerp(scene.new_ones(()), self.glare * veil + 0.004)
        scene = scene * (dice.normal(count, 3, 1, 1) * self.white_balance).exp()
        # Monochrome sensors differ widely; those without an infrared filter see red paint as light.
        response = dice.uniform(0.05, 1, count, 3, 1, 1) * scene.new_tensor([2.0, 1.0, 0.4]).view(3, 1, 1)
        grey = (scene * (response / response.sum(1, keepdim=True))).sum(1, keepdim=True)
        saturation = dice.uniform(0.75, 1, count, 1, 1, 1) * ~dice.chance(self.monochrome, count, 1, 1, 1)
        exposure = dice.log_uniform(*self.exposure, count, 1, 1, 1)
        return grey.lerp(scene, saturation) * exposure

    def _sense(self, light: Tensor, dice: Dice) -> Tensor:
        count, _, side, _ = light.shape
        pixels = dice.log_uniform(*self.pixels, count).round()
        zoom = side / pixels
        motion = dice.normal(count, 2) * dice.uniform(0, self.motion, count, 1).square() / max(self.motion, 1e-6) / 2
        radius = min(
            widest_radius(side), max(3, math.ceil(3 * (self.defocus[1] + self.motion) * side / self.pixels[0]))
        )
        light = smear(light, dice.uniform(*self.defocus, count) * zoom, motion * zoom[:, None], radius)
        images = light.clamp(1e-4, 1).sqrt()

        is_colour = (images - luminance(images)).detach().abs().amax((1, 2, 3), keepdim=True) > 1e-3
        grain = dice.normal(count, 3, side, side)
        grain = grain[:, :1].lerp(grain, 0.5 * is_colour)
        grain = grain * (dice.uniform(0, self.noise, count) * zoom.clamp(max=1)).view(-1, 1, 1, 1)
        if self.pixels[0] >= side:
            return quantize(images + grain)
        pixels, full = pixels.clamp(max=side), torch.full_like(pixels, side)
        shrink, grow = resampling(full, pixels, side)[:, None], resampling(pixels, full, side)[:, None]
        return quantize(grow @ (shrink @ images @ shrink.mT + grain) @ grow.mT)


def view(signs: Signs, labels: Tensor, homographies: Tensor, side: int) -> Tensor:
    """`signs[labels]` as a camera that has this `aim` sees them, in premultiplied RGBA."""
    return _read_artwork(signs.rgba, labels, mapped_pixels(homographies, side))


def mapped_pixels(homographies: Tensor, side: int) -> Tensor:
    """Where (batch, 3, 3) homographies take each pixel's centre, as x and y: (batch, 2, side, side)."""
    return _project(transformed_grid(homographies, (side, side)))


def _project(points: Tensor) -> Tensor:
    """From homogeneous (batch, 3, ...) points to x and y."""
    return points[:, :2] / points[:, 2:]


def _read_artwork(rgba: Tensor, labels: Tensor, places: Tensor) -> Tensor:
    """Average `rgba[labels]` over a pixel's width around each of the (batch, 2, side, side) places.

    The signs are averaged once and stacked into one tall sheet, so that no photo needs a copy of its sign.
    """
    shown, slots = labels.unique(return_inverse=True)
    canvas = rgba.shape[-1]
    width = max(1, round(canvas / places.shape[-1]))
    sheet = F.pad(rgba.index_select(0, shown).transpose(0, 1), (width,) * 4)
    for axis in (2, 3):
        first, *others = (sheet.narrow(axis, start, canvas + width + 1) for start in range(width))
        sheet = sum(others, first)
    cell = sheet.shape[-1]  # its outermost pixels are clear
    x, y = (places * canvas).clamp(1 - cell, cell - 1).div(cell).unbind(1)
    grid = torch.stack([x, (y + 2 * slots.view(-1, 1, 1) + 1) / len(shown) - 1], 3)
    seen = sample(sheet.flatten(1, 2)[None], grid.flatten(0, 1)[None])[0]
    return (seen.unflatten(1, x.shape[:2]).transpose(0, 1) / width**2).contiguous()


def clutter(count: int, side: int, dice: Dice) -> Tensor:
    """Roadside backgrounds in linear light: sky, foliage and walls as patches of dull colour."""
    size = side, side
    tones = dice.log_uniform(0.02, 1.6, 3, count, 1, 1, 1) * (0.25 * dice.normal(3, count, 3, 1, 1)).exp()
    fine = smooth_noise(dice, count, 1, 14, size)
    coarse = smooth_noise(dice, count, 2, 4, size) + fine * dice.uniform(0, 0.8, count, 1, 1, 1)
    patches = (coarse * dice.log_uniform(1, 12, count, 2, 1, 1)).sigmoid()
    return tones[0].lerp(tones[1], patches[:, :1]).lerp(tones[2], patches[:, 1:]) * (0.15 * fine).exp()


def render(signs: Signs, classes: list[str], count: int, side: int, camera: Camera, dice: Dice) -> Photos:
    """Photograph the signs in turn, `count` times in all. Each photo is a track of its own."""
    order = torch.arange(count, device=dice.device) % len(signs.names)
    step = chunk_size((side, side), dice.device)
    with torch.no_grad():
        pixels = [to_bytes(camera.photograph(signs, chunk, side, dice)) for chunk in order.split(step)]
    labels = torch.tensor([classes.index(name) for name in signs.names], device=dice.device)
    return Photos(torch.cat(pixels), labels[order], torch.arange(count, device=dice.device), classes)


def render_approaches(
    signs: Signs, classes: list[str], each: int, side: int, widths: Sequence[int], dice: Dice
) -> Photos:
    """`each` tracks for every sign, with a frame at each of `widths` on the sensor, in one pose and one light."""
    same, count = int(dice.integers(2**31)), each * len(signs.names)
    cameras = (Camera(yaw=(-35, 35), pixels=(width, width)) for width in widths)
    frames = [render(signs, classes, count, side, camera, dice.fork(same)) for camera in cameras]
    labels, tracks = (values.repeat_interleave(len(widths)) for values in (frames[0].labels, frames[0].tracks))
    return Photos(torch.stack([frame.pixels for frame in frames], 1).flatten(0, 1), labels, tracks, classes)
