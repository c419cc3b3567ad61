"""Open the inputs that most commands share."""

from stickerproof.data.datasets import Dataset, read_dataset
from stickerproof.errors import StickerproofError
from stickerproof.files import PathLike
from stickerproof.models.classifier import Classifier


def open_data(data: PathLike | Dataset, model: Classifier, known_only: bool = False) -> Dataset:
    """Read a data set at the model's size, with the model's classes, on the model's device."""
    if not isinstance(data, Dataset):
        data = read_dataset(data, model.size, model.classes, known_only)
    if (data.train.size, data.train.classes) != (model.size, model.classes):
        raise StickerproofError(f"{data.origin}: was read for a model of another size or with other classes")
    return data.to(model.device)
