"""Stop before reporting on a model that is being misread."""

from collections.abc import Callable

from torch import Tensor

from stickerproof.compute import Dice
from stickerproof.data.photos import Photos
from stickerproof.errors import StickerproofError
from stickerproof.evaluation.rates import equal_groups
from stickerproof.models.classifier import Classifier

PHOTOS = 400
NEAR_CHANCE = 0.15  # of the way from chance to perfect


def _imagenet(images: Tensor) -> Tensor:
    return (images - images.new_tensor([0.485, 0.456, 0.406]).view(3, 1, 1)) / images.new_tensor(
        [0.229, 0.224, 0.225]
    ).view(3, 1, 1)


REMEDIES: dict[str, Callable[[Tensor], Tensor]] = {
    "the other channel order (--bgr)": lambda images: images.flip(1),
    "--input-range 0,255": lambda images: images * 255,
    "--input-range 0,1": lambda images: images / 255,
    "--input-range=-1,1": lambda images: images * 2 - 1,
    "--mean 0.485,0.456,0.406 --std 0.229,0.224,0.225": _imagenet,
}


def check_accuracy(model: Classifier, photos: Photos) -> None:
    """Refuse a model whose accuracy, averaged by class, is near chance, and say what is likely wrong."""
    photos = photos.spread(PHOTOS, Dice()).at(model.size)
    present = len(photos.labels.unique())
    chance = 1 / (present if present > 1 else len(model.classes))

    def accuracy(change: Callable[[Tensor], Tensor] = lambda images: images) -> float:
        labels = photos.through(lambda images: model.predict(change(images)))
        return float(equal_groups(photos.labels) @ (labels == photos.labels).cpu().double())

    enough = chance + NEAR_CHANCE * (1 - chance)
    if (found := accuracy()) > enough:
        return
    best, remedy = max((accuracy(change), remedy) for remedy, change in REMEDIES.items())
    raise StickerproofError(
        f"the model gets {found:.0%} of clean photos right, which is near chance ({chance:.0%}), so "
        "it is probably misread; "
        "check the channel order (--bgr), the range (--input-range, --mean, --std) and the class order (--classes)"
        + (f"; with {remedy} it gets {best:.0%}" if best > max(enough, 0.5) else "")
    )
