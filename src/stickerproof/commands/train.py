"""`train`."""

from pathlib import Path

from stickerproof.compute import Dice, pick_device
from stickerproof.data.datasets import Dataset, read_dataset
from stickerproof.files import PathLike
from stickerproof.models.classifier import Classifier
from stickerproof.models.verifier_net import SIDE
from stickerproof.outputs import checkpoints_beside, output_file
from stickerproof.settings.keywords import keywords_of
from stickerproof.settings.train import TrainSettings
from stickerproof.store.formats import holds, save
from stickerproof.training.classifiers import train_doa, train_plain
from stickerproof.training.hardening import Hardening
from stickerproof.training.loop import Budget

PLAIN_SIDE = 32


@keywords_of(TrainSettings)
def train(data: PathLike | Dataset, output: PathLike | None, settings: TrainSettings) -> Classifier:
    """Train a classifier on the training photos: plain, `robust` to the threat, or by the `doa` baseline."""
    dice = Dice(settings.seed, pick_device(settings.device))
    dataset = open_for_training(data, output, settings).to(dice.device)
    with checkpoints_beside(Path(output) if output else None) as folder:
        budget = Budget(settings.effort, settings.minutes, folder)
        if settings.robust:
            model: Classifier = Hardening(dataset, settings, budget).verifier(settings.size or SIDE)
        else:
            model = (train_doa if settings.doa else train_plain)(dataset.train, budget, dice)
            model.margin = dataset.margin
        if output:
            save(model, output)
    return model


def open_for_training(data: PathLike | Dataset, output: PathLike | None, settings: TrainSettings) -> Dataset:
    """Check the output first, since reading the photos can take a while."""
    if output:
        output_file(output, ".safetensors", lambda path: holds(path, "classifier", "verifier"))
    if isinstance(data, Dataset):
        return data
    side = settings.size or (SIDE if settings.robust else PLAIN_SIDE)
    return read_dataset(data, (side, side), margin=settings.margin)
