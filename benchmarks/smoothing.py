"""The Adversarial Robustness Toolbox's derandomized smoothing, with blocks of 5."""

from pathlib import Path

import torch
from art.estimators.certification.derandomized_smoothing import PyTorchDeRandomizedSmoothing

from benchmarks.contest import Turn, in_slices
from benchmarks.inputs import files_in
from benchmarks.networks import LisaCNN
from benchmarks.plain import as_images, read


def art_blocks(folder: str, count: int, single: bool) -> Turn:
    """Its LISA-CNN takes six channels and is left untrained, which does not change the time."""
    smoothed = PyTorchDeRandomizedSmoothing(
        LisaCNN(channels=6),
        torch.nn.CrossEntropyLoss(),
        input_shape=(3, 32, 32),
        nb_classes=18,
        ablation_size=5,
        algorithm="levine2020",
        ablation_type="block",
        threshold=0.3,
        verbose=False,
    )

    def answer(images: torch.Tensor) -> list[int]:
        batches = images.contiguous().split(1 if single else len(images))
        return [label for batch in batches for label in smoothed.predict(batch.numpy()).argmax(1).tolist()]

    return in_slices(as_images(read(files_in(Path(folder), count), 32)), answer)
