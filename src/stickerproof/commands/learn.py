"""`harden` and `train`."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from stickerproof.commands.inputs import open_data
from stickerproof.compute import Dice, pick_device
from stickerproof.data.datasets import Dataset, read_dataset
from stickerproof.errors import UsageError
from stickerproof.evaluation.metrics import classification_accuracy
from stickerproof.evaluation.rates import Rate
from stickerproof.evaluation.sanity import check_accuracy
from stickerproof.files import PathLike, output_file
from stickerproof.models.classifier import Classifier
from stickerproof.models.restorer import Restorer
from stickerproof.scene.faces import faces_of
from stickerproof.scene.threat import Threat
from stickerproof.store.formats import save
from stickerproof.store.models import ModelLike, load
from stickerproof.training.classifiers import train_doa, train_plain, train_robust
from stickerproof.training.loop import Budget
from stickerproof.training.restorers import train_restorer

MAX_TRAINING_SIDE = 256


@contextmanager
def _checkpoints(output: Path | None) -> Iterator[Path | None]:
    """A folder beside the output that outlives a killed run, and not a finished one."""
    folder = output and output.with_name(f".{output.name}.work")
    yield folder
    if folder:
        shutil.rmtree(folder, ignore_errors=True)


def harden(
    model: ModelLike,
    data: PathLike | Dataset,
    output: PathLike | None = None,
    *,
    threat: Threat | None = None,
    face: PathLike | None = None,
    known_only: bool = False,
    effort: float = 1.0,
    minutes: float | None = None,
    seed: int = 0,
) -> Restorer:
    """Learn a restorer for an unchanged model from the training photos. Use it with `defend`."""
    model = load(model)
    file = output_file(output, ".safetensors", model.file) if output else None
    faces = faces_of(model.classes, face, model.device)
    photos = open_data(data, model, known_only).train
    check_accuracy(model, photos)
    with _checkpoints(file) as folder:
        restorer = train_restorer(
            model, photos, faces.masks, threat or Threat(), Budget(effort, minutes, folder), Dice(seed, model.device)
        )
        if file:
            save(restorer, file)
    return restorer


def train(
    data: PathLike | Dataset,
    output: PathLike | None = None,
    *,
    robust: bool = False,
    doa: bool = False,
    size: int = 32,
    threat: Threat | None = None,
    face: PathLike | None = None,
    effort: float = 1.0,
    minutes: float | None = None,
    seed: int = 0,
    device: str = "cpu",
) -> Classifier:
    """Train a classifier on the training photos: plain, `robust` to the threat, or by the `doa` baseline."""
    if robust and doa:
        raise UsageError("choose one of robust and doa")
    file = output_file(output, ".safetensors") if output else None
    dice = Dice(seed, pick_device(device))
    photos = read_for_training(data, size).train.to(dice.device)
    faces = faces_of(photos.classes, face, dice.device)
    with _checkpoints(file) as folder:
        budget = Budget(effort, minutes, folder)
        if robust:
            model = train_robust(photos, faces.masks, threat or Threat(), budget, dice)
        else:
            model = (train_doa if doa else train_plain)(photos, budget, dice)
        if file:
            save(model, file)
    return model


def read_for_training(data: PathLike | Dataset, size: int) -> Dataset:
    if not 16 <= size <= MAX_TRAINING_SIDE:
        raise UsageError(f"the size must be 16 to {MAX_TRAINING_SIDE} pixels, not {size}")
    return data if isinstance(data, Dataset) else read_dataset(data, (size, size))


def clean_accuracy(model: Classifier, data: Dataset) -> Rate:
    """Accuracy on the test photos."""
    test = data.test.to(model.device)
    return classification_accuracy(test.through(model.predict), test)
