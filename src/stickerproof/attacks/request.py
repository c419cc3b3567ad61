"""What an attack method is given, and the one check of what it returns."""

from dataclasses import dataclass

import cv2
import torch
from torch import Tensor

from stickerproof.compute import Dice
from stickerproof.errors import StickerproofError
from stickerproof.models.classifier import Classifier
from stickerproof.scene.faces import GRID
from stickerproof.scene.stickers import Scene, draw, fit_to
from stickerproof.scene.threat import Threat

ROUNDING = 1e-3


@dataclass(frozen=True)
class Request:
    """Attack class `source` once for each of `targets` (-1: any wrong answer), fitting on the photos of `scene`.

    A method answers with layouts (targets, stickers, 7) or decals (targets, 4, side, side).
    """

    model: Classifier
    scene: Scene
    face: Tensor  # boolean (GRID, GRID)
    source: int
    targets: Tensor
    threat: Threat
    effort: float
    dice: Dice


def checked_decals(answer: object, request: Request, method: str) -> Tensor:
    """Turn a method's answer into decals, refusing any that breaks the threat."""
    threat, count = request.threat, len(request.targets)
    is_layouts = isinstance(answer, Tensor) and answer.ndim == 3 and answer.shape[::2] == (count, 7)
    if not isinstance(answer, Tensor) or not (is_layouts or (answer.ndim == 4 and answer.shape[:2] == (count, 4))):
        raise StickerproofError(
            f"{method}: must return layouts ({count}, stickers, 7) or decals ({count}, 4, side, side)"
        )
    decals = (draw(answer.float()) if is_layouts else answer).detach().float()
    paper, cover = decals.split([3, 1], dim=1)
    cells = fit_to(cover, (GRID, GRID))[:, 0]
    is_plain = (paper < ROUNDING).all(1) | ((paper - cover).abs() < ROUNDING).all(1)
    pieces = [cv2.connectedComponents(mask.numpy())[0] - 1 for mask in (cover[:, 0] > 0).to("cpu", torch.uint8)]
    faults = {
        "overlap, or colours outside 0 to 1": not (
            (paper >= 0) & (paper <= cover + ROUNDING) & (cover <= 1 + ROUNDING)
        ).all(),
        "too much area": (cells.sum((1, 2)) > threat.area * request.face.sum() + ROUNDING).any(),
        "paper off the face": (cells * ~request.face > ROUNDING).any(),
        "too many stickers": max(pieces) > threat.stickers,
        "a colour other than black or white": threat.colors == "bw" and not is_plain.all(),
    }
    if broken := [fault for fault, found in faults.items() if found]:
        raise StickerproofError(f"{method}: broke the threat ({threat}): {'; '.join(broken)}")
    return decals
