"""The camouflage art attack, RP2 (Eykholt et al. 2018; Zhao and Stamm, eq. 2)."""

import torch
import torch.nn.functional as F
from torch import Tensor

from stickerproof.attacks.boxes import areas, box_sums
from stickerproof.attacks.eot import Paint, descend
from stickerproof.attacks.request import Request
from stickerproof.compute import straight_through
from stickerproof.data.faces import GRID
from stickerproof.scene.stickers import fit_to

SPARSE_STEPS, PAINT_STEPS = 80, 80
SIDES = (4, 6, 8, 10, 14, 18, 24, 32)  # of the rectangles that the mask is made from, in cells
# The corners and middle of what an office printer can do on matte paper, roughly.
PRINTABLE = (
    (0.1, 0.1, 0.1), (0.95, 0.95, 0.95), (0.5, 0.5, 0.5), (0.85, 0.15, 0.15), (0.1, 0.6, 0.3),
    (0.15, 0.2, 0.55), (0.1, 0.65, 0.9), (0.85, 0.15, 0.55), (0.95, 0.9, 0.15),
)  # fmt: skip


def rp2(request: Request, mask: Tensor | None = None, printability: float = 0) -> Tensor:
    """Find where the sign is weak, cover that with rectangles, and paint them. A given `mask` skips to the painting."""
    count, channels = len(request.targets), 1 if request.threat.colors == "bw" else 3
    if mask is None:
        paint, weight = _sparse_stage(request, channels)
        cover = to_rectangles(weight, request.face, request.threat.stickers, request.threat.area)
    else:
        paint = torch.full((count, channels, GRID // 2, GRID // 2), 0.5, device=request.face.device)
        cover = mask.to(paint).expand(count, 1, -1, -1)

    def to_decals(values: Tensor) -> Tensor:
        paper, cover = values[:, :-1], values[:, -1:].detach()
        paper = straight_through(paper.round(), paper) if channels == 1 else paper
        return torch.cat([paper.expand(-1, 3, -1, -1) * cover, cover], 1)

    def unprintable(values: Tensor) -> Tensor:
        return printability * (non_printability(values[:, :-1]) * values[:, -1:].detach()).mean((1, 2, 3))

    start = torch.cat([F.interpolate(paint, cover.shape[2:]), cover], 1)
    return to_decals(descend(request, Paint(start, to_decals, unprintable if printability else None), PAINT_STEPS))


def non_printability(paint: Tensor) -> Tensor:
    """Each pixel's distance to the nearest printable colour, (batch, 1, height, width)."""
    palette = paint.new_tensor(PRINTABLE).view(1, -1, 3, 1, 1)
    return ((paint[:, None] - palette).square().sum(2) + 1e-8).sqrt().amin(1, keepdim=True)


def _sparse_stage(request: Request, channels: int) -> tuple[Tensor, Tensor]:
    """Paint anywhere on the face, with the L1 norm of the cover held to the threat's area."""
    size = (GRID // 4, GRID // 4)
    face = fit_to(request.face[None, None].float(), size)
    budget = request.threat.area * face.sum()

    def to_decals(values: Tensor) -> Tensor:
        return torch.cat([values[:, :-1].expand(-1, 3, -1, -1) * values[:, -1:], values[:, -1:]], 1)

    def project(values: Tensor) -> Tensor:
        levels = torch.linspace(0, 0.5, 64, device=values.device).view(1, -1, 1, 1)
        shrunk = (values[:, -1:] - levels).clamp(min=0).minimum(face)  # soft thresholding, the L1 step
        level = (shrunk.sum((2, 3), keepdim=True) > budget).sum(1, keepdim=True).clamp(max=63)
        return torch.cat([values[:, :-1].clamp(0, 1), shrunk.take_along_dim(level, 1)], 1)

    start = torch.cat([face.new_full((1, channels, *size), 0.5), request.threat.area * face], 1)
    values = descend(
        request, Paint(start.expand(len(request.targets), -1, -1, -1), to_decals, project=project), SPARSE_STEPS
    )
    return values[:, :-1], F.interpolate(values[:, -1:], (GRID, GRID))


def to_rectangles(weight: Tensor, face: Tensor, stickers: int, area: float) -> Tensor:
    """Cover as much of each (batch, 1, GRID, GRID) weight as the threat allows, with rectangles chosen greedily."""
    starts, sides = torch.arange(0, GRID, 2, device=face.device), torch.tensor(SIDES, device=face.device)
    top, left, height, width = torch.cartesian_prod(starts, starts, sides, sides).T
    boxes = torch.stack([top, left, top + height, left + width], 1)
    boxes = boxes[boxes.amax(1) <= GRID]
    boxes = boxes[box_sums(face[None, None].float(), boxes.T[None])[0, 0] > areas(boxes) - 0.5]
    cover = torch.zeros_like(weight)
    for remaining in range(stickers, 0, -1):
        room = area * face.sum() - cover.sum((1, 2, 3))
        gains = box_sums(weight * (1 - cover), boxes.T.expand(len(weight), -1, -1))[:, 0]
        fits = areas(boxes) <= (room * min(1, 1.6 / remaining))[:, None]
        best = (gains - 0.25 * (remaining > 1) * areas(boxes)).masked_fill(~fits, -torch.inf).argmax(1)
        for index in fits.any(1).nonzero()[:, 0]:
            first_row, first_column, last_row, last_column = boxes[best[index]]
            cover[index, :, first_row:last_row, first_column:last_column] = 1
    return cover
