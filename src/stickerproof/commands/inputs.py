"""Open the inputs that most commands share."""

from dataclasses import replace

from stickerproof.data.crops import MarginLike
from stickerproof.data.datasets import Dataset, read_silently
from stickerproof.data.images import LARGEST_SMALL
from stickerproof.errors import StickerproofError
from stickerproof.evaluation.framing import choose_margin
from stickerproof.files import PathLike
from stickerproof.models.classifier import Classifier
from stickerproof.progress import tell


def open_data(
    data: PathLike | Dataset,
    model: Classifier,
    known_only: bool = False,
    margin: MarginLike | None = None,
    fitted: float | None = None,
) -> Dataset:
    """Read a data set at the model's size, with the model's classes, on the model's device. It is `lightened`.

    Boxes get `margin`, else the one that a defence was `fitted` with, else the one that a `Dataset` was asked to have,
    else the model's own, else the one that the model does best with on training photos.
    """
    is_fitted, margin = margin is None and fitted is not None, fitted if margin is None else margin
    if isinstance(data, Dataset):
        if data.train.classes != model.classes:
            raise StickerproofError(f"{data.origin}: was read for a model with other classes")
        opened, is_framed = data.at(model.size), margin is None and bool(data.margin_reason)
    else:
        size = LARGEST_SMALL if model.is_large else model.size
        opened = read_silently(data, size, model.classes, known_only, model.margin if margin is None else margin)
        opened, is_framed = replace(opened, test=opened.test.at(model.size)), False
    if opened.margin is not None and not is_framed:
        crops = [crop for crop in opened.train.crops or () if crop]
        share, reason = choose_margin(model, crops, margin)
        opened = opened.with_margin(share, ", as when the model or its defence was fitted" if is_fitted else reason)
    if not isinstance(data, Dataset) or opened.margin != data.margin:
        for line in opened.summary:
            tell(line)
    return opened.lightened().to(model.device)
