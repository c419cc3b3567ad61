"""Training photos that are test photos resized or saved again, which their files' bytes do not show."""

import torch
from torch import Tensor

from stickerproof.data.photos import Photos
from stickerproof.data.splits import MOST_LEFT_OUT
from stickerproof.data.tensors import resize

THUMBNAIL = (8, 8)
ALIKE = 0.07  # of a thumbnail's contrast; photos of two tracks differ by 0.11 or more in LISA, and by 0.08 in GTSRB
ROWS_AT_ONCE = 1024


def without_copies(train: Photos, test: Photos) -> tuple[Photos, list[str]]:
    """Leave them out, unless that takes most of the training photos or a whole class, and say what was done."""
    copies = find_copies(train, test)
    can_spare = torch.isin(train.labels, train.labels[~copies]) & (copies.sum() <= MOST_LEFT_OUT * len(train))
    left_out, notes = copies & can_spare, []
    if count := int(left_out.sum()):
        train = train[~left_out]
        notes.append(f"{count:,} training photos that look like copies of test photos were left out.")
    if count := int((copies & ~can_spare).sum()):
        notes.append(f"{count:,} training photos look like copies of test photos: scores will be too high.")
    return train, notes


def find_copies(train: Photos, test: Photos) -> Tensor:
    """Mark each training photo whose thumbnail is that of a test photo of its class."""
    trained, tested = (side.through(lambda images: resize(images, THUMBNAIL)).double() for side in (train, test))
    limits = ALIKE * trained.std((2, 3)).mean(1) * trained[0].numel() ** 0.5
    copies = torch.zeros(len(train), dtype=torch.bool)
    for label in test.labels.unique():
        others = tested[test.labels == label].flatten(1)
        for rows in (train.labels == label).nonzero()[:, 0].split(ROWS_AT_ONCE):
            copies[rows] = torch.cdist(trained[rows].flatten(1), others).amin(1) < limits[rows]
    return copies
