"""Random stickers of many looks. The styles of `attacks.styles` are held out, to test what was learned."""

import torch
import torch.nn.functional as F
from torch import Tensor

from stickerproof.compute import Dice
from stickerproof.data.images import Size
from stickerproof.scene.optics import smooth_noise, turned_grid
from stickerproof.scene.threat import Threat

POOL = 4096
AT_ONCE = 256


def decal_pool(side: int, threat: Threat, effort: float, dice: Dice, lone: float = 0.4) -> Tensor:
    """Decals for a whole training, of which a short one needs fewer. The share `lone` are one small sticker."""
    parts = max(1, round(min(1, 8 * effort) * POOL / AT_ONCE))
    pool = torch.empty(parts * AT_ONCE, 4, side, side, device=dice.device)
    for part in pool.split(AT_ONCE):  # joining the parts would take twice the memory
        part.copy_(random_decals(AT_ONCE, side, threat, lone, dice))
    return pool


def random_decals(count: int, side: int, threat: Threat, lone: float, dice: Dice) -> Tensor:
    """Compact stickers (boxes, ovals, lozenges) at any tilt, plain or mottled, up to a bit past the threat."""
    size, most = (side, side), threat.stickers + 2
    is_lone = dice.chance(lone, count)
    used = torch.arange(most, device=dice.device)[:, None] <= dice.integers(most, count) * ~is_lone
    shares = dice.uniform(0.3, 1, most, count) * used
    covered = torch.where(
        is_lone, dice.log_uniform(0.006, 0.04, count), threat.area * dice.uniform(0.2, 1.08, count).square()
    )
    areas = 4 * covered * shares / shares.sum(0)
    decals = areas.new_zeros(count, 4, *size)
    for area in areas:
        stretch = dice.log_uniform(1 / 5, 5, count) ** (1 - 0.5 * is_lone)
        half = torch.stack([area * stretch, area / stretch], 1).sqrt().view(count, 1, 1, 2) / 2
        tilt = dice.uniform(-90, 90, count) * dice.chance(0.6, count)
        centre = dice.uniform(-0.7, 0.7, count, 2)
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
