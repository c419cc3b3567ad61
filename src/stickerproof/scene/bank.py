"""The mask bank: where an attack puts its stickers for each pair of classes."""

from dataclasses import dataclass

from torch import Tensor


@dataclass(frozen=True)
class MaskBank:
    """One boolean mask in sign coordinates, (pairs, side, side), for each source and target."""

    classes: list[str]
    sources: Tensor
    targets: Tensor
    masks: Tensor
