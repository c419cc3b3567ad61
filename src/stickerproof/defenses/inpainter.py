"""Reconst as one tensor operation, for masks that are known in advance."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from stickerproof.defenses.telea import rim_of, telea_matrices

MOST_PIXELS = 48 * 48
MOST_BYTES = 2**31
MASKS_A_SOLVE = 16


def suits_inpainter(masks: Tensor) -> bool:
    """A matrix takes up to a byte for each pair of pixels, so large images are left to OpenCV."""
    pixels = masks[0].numel()
    return pixels <= MOST_PIXELS and len(masks) * pixels**2 <= MOST_BYTES


class Inpainter(nn.Module):
    """Repairs images by numbers into boolean `masks` (count, 1, height, width), solving each at its first use."""

    @torch.inference_mode(False)  # or the matrices could not be written later
    def __init__(self, masks: Tensor) -> None:
        super().__init__()
        # A mask over everything has no rim to fill from.
        self.is_hole = nn.Buffer(masks[:, 0] & ~masks.flatten(1).all(1).view(-1, 1, 1))
        is_rim = rim_of(self.is_hole).flatten(1)
        # Every matrix is as large as the largest needs. Spare rows and columns are zero.
        rim, hole = (max(1, int(marks.sum(1).max())) for marks in (is_rim, self.is_hole.flatten(1)))
        self.rims = nn.Buffer(is_rim.byte().argsort(dim=1, descending=True, stable=True)[:, :rim].contiguous())
        self.holes = nn.Buffer(self.rims.new_zeros(len(masks), hole))
        self.matrices = nn.Buffer(masks.new_empty(len(masks), rim, hole, dtype=torch.float32))
        self.is_solved = nn.Buffer(masks.new_zeros(len(masks)))

    def __reduce__(self) -> tuple[Any, ...]:
        return Inpainter, (self.is_hole[:, None],)

    def forward(self, images: Tensor, numbers: Tensor) -> Tensor:
        """Repair (batch, 3, height, width) images, each under the mask of its number."""
        if len(unsolved := numbers[~self.is_solved[numbers]]):
            with torch.autocast(images.device.type, enabled=False):  # the matrices outlive a caller's precision
                self._solve(unsolved.unique())
        pixels = images.flatten(2)
        rims, holes = (lists.index_select(0, numbers)[:, None].expand(-1, 3, -1) for lists in (self.rims, self.holes))
        rows = numbers.view(-1, 1, 1) * rims.shape[2] + torch.arange(rims.shape[2], device=numbers.device)
        # A weighted bag of rows is a product with a matrix that is chosen image by image, and never copied.
        filled = F.embedding_bag(
            rows.expand_as(rims).flatten(0, 1),
            self.matrices.flatten(0, 1),
            per_sample_weights=pixels.gather(2, rims).flatten(0, 1),
            mode="sum",
        )
        kept = pixels * (~self.is_hole.index_select(0, numbers)).flatten(1)[:, None].float()
        return kept.scatter_add_(2, holes, filled.view_as(holes)).view_as(images)

    def _solve(self, numbers: Tensor) -> None:
        for chunk in numbers.split(MASKS_A_SOLVE):
            # Through `data`, because repairs made earlier may still need the other matrices for their gradient.
            self.holes[chunk], self.matrices.data[chunk] = telea_matrices(
                self.is_hole[chunk], self.rims[chunk], self.holes.shape[1]
            )
            self.is_solved[chunk] = True
