"""Defensive masks (Zhao and Stamm, section 5.1).

A *selector* holds boolean `masks` (any, 1, height, width), and gives each image the numbers of `count` of them.
An empty mask stands for one that does not exist, such as a pair that the bank lacks.
"""

from dataclasses import replace

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from stickerproof.compute import Dice, in_chunks
from stickerproof.data.class_names import find_classes, number_repeats
from stickerproof.errors import StickerproofError, listing
from stickerproof.models.classifier import Classifier
from stickerproof.scene.bank import MaskBank
from stickerproof.scene.stickers import fit_to

PAPER_SIDE = 32  # window sizes are in pixels of a 32 px image, and scale with the input


def random_windows(count: int, window: int, ratio: float, overlapping: bool, dice: Dice) -> Tensor:
    """Draw `count` masks of square windows that add up to `ratio` of the image, (count, 1, 32, 32)."""
    across = -(-PAPER_SIDE // window)
    windows = max(1, round(ratio * across**2))
    if overlapping:
        starts = dice.integers(PAPER_SIDE - window + 1, 2, count, windows)
    else:
        blocks = dice.uniform(0, 1, count, across**2).argsort(1)[:, :windows]
        starts = torch.stack([blocks // across, blocks % across]) * window
    offsets = torch.arange(PAPER_SIDE, device=dice.device) - starts[..., None]
    rows, columns = ((offsets >= 0) & (offsets < window)).float()
    return (rows.mT @ columns > 0)[:, None]


class Selector(nn.Module):
    masks: Tensor
    count: int

    def forward(self, model: Classifier, images: Tensor, sources: Tensor | None = None) -> Tensor:
        raise NotImplementedError


class Fixed(Selector):
    """The same masks for every image: the blind scenario."""

    def __init__(self, masks: Tensor, model: Classifier) -> None:
        super().__init__()
        self.count = len(masks)
        self.register_buffer("masks", F.interpolate(masks.byte(), model.size, mode="nearest-exact").bool())

    def forward(self, model: Classifier, images: Tensor, sources: Tensor | None = None) -> Tensor:
        return torch.arange(self.count, device=images.device).expand(len(images), -1)


class Estimated(Selector):
    """The bank's masks for attacks that aim at whatever the model sees: the semi-blind scenario.

    `rank` prefers the sources that the model scores next highest. `rand` has one random order for
    each target. `gtd` is `rand` with the true source first, so it needs to be told `sources`.
    """

    table: Tensor
    row_of: Tensor
    shuffle: Tensor

    def __init__(self, bank: MaskBank, model: Classifier, strategy: str, count: int | None, dice: Dice) -> None:
        super().__init__()
        bank = replace(bank, classes=number_repeats(bank.classes))
        known = find_classes(bank.classes, model.classes)
        used = [bank.classes[index] for index in torch.cat([bank.sources, bank.targets]).unique()]
        if foreign := [name for name in used if name not in known]:
            raise StickerproofError(f"the mask bank was made for other classes than the model's: {listing(foreign, 5)}")
        rename = torch.tensor([known.get(name, 0) for name in bank.classes])
        # Only targets that the bank has get a row: a full table would grow with the square of the classes.
        targets, rows = rename[bank.targets.cpu()].unique(return_inverse=True)
        table = torch.zeros(len(targets) + 1, len(model.classes), dtype=torch.int32)
        table[rows + 1, rename[bank.sources.cpu()]] = torch.arange(len(bank.masks)).int() + 1
        row_of = torch.zeros(len(model.classes), dtype=torch.long).index_copy(
            0, targets, torch.arange(len(targets)) + 1
        )
        masks = in_chunks(lambda some: fit_to(some[:, None].float(), model.size) > 0.01, bank.masks, size=model.size)
        self.register_buffer("masks", F.pad(masks, (0, 0, 0, 0, 0, 0, 1, 0)))  # row 0 is the empty mask
        self.register_buffer("table", table)
        self.register_buffer("row_of", row_of)
        self.register_buffer("shuffle", dice.uniform(0, 1, len(self.masks)))
        self.strategy = strategy
        most = max(1, int((table > 0).sum(1).max()))
        self.count = min(count or most, most)

    @torch.no_grad()
    def forward(self, model: Classifier, images: Tensor, sources: Tensor | None = None) -> Tensor:
        scores = model.scores(images.detach())
        entries = self.table[self.row_of[scores.argmax(1)]].long()
        priority = scores.clamp(min=-1e30) if self.strategy == "rank" else self.shuffle[entries]
        if self.strategy == "gtd" and sources is not None:
            priority = priority.scatter(1, sources[:, None], 2)
        chosen = priority.masked_fill(entries == 0, -torch.inf).topk(self.count).indices
        return entries.gather(1, chosen)
