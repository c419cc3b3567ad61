"""The stickers that training sees: random ones of many looks, and the worst that a search can find.

A network learns whatever gives a simulated sticker away, so blur, brightness, colour and shape all
vary far more here than in the threat. The styles of `attacks.styles` are never drawn.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from stickerproof.attacks.search import UNTARGETED, Problems, Search
from stickerproof.compute import Dice
from stickerproof.data.images import Size
from stickerproof.data.photos import Photos
from stickerproof.scene.optics import pixel_grid, sample, smooth_noise, turned_grid
from stickerproof.scene.stickers import Scene, draw, fit_to, observe
from stickerproof.scene.threat import Threat
from stickerproof.training.batches import Batch

RANDOM_DECALS = 4096
HARSH = 0.5  # the share of stickers that may be brighter or darker than the photo's light allows
RESTART_CHANCE = 0.02


@dataclass(frozen=True)
class Stickered:
    images: Tensor
    cover: Tensor  # (batch, 1, height, width): how much of each pixel is under a sticker


class Adversary(nn.Module):
    """Remembers a harmful layout for every photo, and improves it a little at each visit as the victim learns."""

    layouts: Tensor

    def __init__(self, photos: Photos, faces: Tensor, threat: Threat, dice: Dice) -> None:
        super().__init__()
        self.labels, self.faces, self.threat = photos.labels, faces, threat
        self.covers = fit_to(faces[:, None].float(), photos.size)[:, 0]
        self.register_buffer("layouts", faces.new_zeros(len(photos), threat.stickers, 7).float())
        side = min(max(photos.size), 64)
        self.decals = torch.cat([random_decals(256, side, threat, dice) for _ in range(RANDOM_DECALS // 256)])

    def visit(self, batch: Batch, victim: Callable[[Tensor], Tensor], aimed: int, random: int, dice: Dice) -> Stickered:
        """Give the first `aimed` photos worst-case stickers, the next `random` ones any, and the rest none."""
        touched = aimed + random
        scene = _any_conditions(
            batch.images[:touched], self.covers[batch.labels[:touched]], batch.framing[:touched], dice
        )
        decals = fit_to(self.decals[dice.integers(len(self.decals), random)], scene.size)
        if aimed:
            decals = torch.cat([draw(self._worst(scene, batch.indices[:aimed], victim, dice), scene.size), decals])
        placed = scene.place(decals)
        cover = F.pad(placed[:, 3:], (0, 0, 0, 0, 0, 0, 0, len(batch.images) - touched))
        return Stickered(torch.cat([scene.expose(placed), batch.images[touched:]]), cover)

    def _worst(self, scene: Scene, indices: Tensor, victim: Callable[[Tensor], Tensor], dice: Dice) -> Tensor:
        labels = self.labels[indices]
        rows = torch.arange(len(labels), device=labels.device)[:, None]
        problems = Problems(labels, torch.full_like(labels, UNTARGETED), self.faces[labels], rows)
        search = Search(victim, self.threat, use_gradient=True, tries=2, pool=32)
        classmates = ((labels[:, None] == labels) * dice.uniform(0.1, 1, len(labels), len(labels))).argmax(1)
        layouts = self.layouts[indices]
        layouts, _ = search.improve(layouts, scene, problems, dice, rivals=layouts[classmates])
        is_first = ~(indices[:, None] == indices).tril(-1).any(1)  # two writes to one slot would race
        self.layouts[indices[is_first]] = (layouts * ~dice.chance(RESTART_CHANCE, len(labels), 1, 1))[is_first]
        return layouts


def _any_conditions(images: Tensor, faces: Tensor, framing: Tensor, dice: Dice) -> Scene:
    count = len(images)
    sigma = dice.uniform(-0.5, 1.3, count).clamp(min=0) * (max(images.shape[2:]) / 32)
    scene = observe(images, faces, dice, sigma)
    glow, depth = dice.uniform(-0.8, 1.4, 2, count, 1, 1, 1).clamp(0, 1).square() * dice.chance(HARSH, count, 1, 1, 1)
    white = (scene.white * dice.uniform(0.85, 1.1, count, 1, 1, 1)).clamp(max=1)
    straight = pixel_grid(scene.size, images.device)
    return replace(
        scene,
        faces=sample(scene.faces, framing),
        white=white + glow * (1 - white),
        black=scene.black * dice.uniform(0.8, 1.4, count, 1, 1, 1) * (1 - depth),
        # Stickers move with the sign when a photo is reframed; a few stay pixel-sharp.
        placement=(scene.placement + framing - straight).lerp(straight, dice.chance(0.1, count, 1, 1, 1).float()),
    )


def random_decals(count: int, side: int, threat: Threat, dice: Dice) -> Tensor:
    """Compact stickers (boxes, ovals, lozenges) at any tilt, plain or mottled, up to a bit past the threat."""
    size, most = (side, side), threat.stickers + 2
    used = torch.arange(most, device=dice.device)[:, None] <= dice.integers(most, count)
    shares = dice.uniform(0.3, 1, most, count) * used
    areas = 4 * threat.area * dice.uniform(0.15, 1.15, count) * shares / shares.sum(0)
    decals = areas.new_zeros(count, 4, *size)
    for area in areas:
        stretch = dice.log_uniform(1 / 5, 5, count)
        half = torch.stack([area * stretch, area / stretch], 1).sqrt().view(count, 1, 1, 2) / 2
        tilt = dice.uniform(-90, 90, count) * dice.chance(0.6, count)
        centre = dice.uniform(-0.6, 0.6, count, 2)
        x, y = (turned_grid(size, tilt, torch.ones_like(centre), centre).abs() - half).unbind(3)
        corner = half.amin(3) * dice.uniform(-1, 2, count, 1, 1).clamp(0, 1)
        rounded = torch.hypot((x + corner).relu(), (y + corner).relu()) + (torch.maximum(x, y) + corner).clamp(max=0)
        outside = torch.where(dice.chance(0.15, count, 1, 1), (x + y + 0.7 * half.sum(3)) * 0.7, rounded - corner)
        cover = (0.5 - outside * (side / 2)).clamp(0, 1)[:, None] * (area > 0).view(-1, 1, 1, 1)
        decals = decals.lerp(F.pad(_paper(count, size, dice), (0, 0, 0, 0, 0, 1), value=1), cover)
    return decals


def _paper(count: int, size: Size, dice: Dice) -> Tensor:
    plain = dice.chance(0.5, count, 1, 1, 1).float()
    colour = torch.where(dice.chance(0.55, count, 1, 1, 1), plain, dice.uniform(-0.2, 1.2, count, 3, 1, 1))
    mottle = smooth_noise(dice, count, 3, 10, size) + smooth_noise(dice, count, 1, 20, size)
    return (colour + mottle * dice.uniform(-0.8, 0.4, count, 1, 1, 1).clamp(min=0.02)).clamp(0, 1)
