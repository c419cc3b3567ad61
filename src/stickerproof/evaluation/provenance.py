"""Record what an audit was of."""

import hashlib
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path

import torch
from torch import Tensor

from stickerproof.data.datasets import Dataset
from stickerproof.evaluation.results import Provenance
from stickerproof.models.classifier import Classifier
from stickerproof.version import VERSION


def provenance_of(model: Classifier, data: Dataset, effort: float) -> Provenance:
    if model.file and Path(model.file).is_file():
        with open(model.file, "rb") as file:
            model_digest = hashlib.file_digest(file, "sha256").hexdigest()
    else:
        model_digest = _digest(model.state_dict().values())
    data_digest = _digest(part for side in (data.train, data.test) for part in (side.pixels, side.labels, side.tracks))
    date = datetime.now(UTC).isoformat(timespec="seconds")
    return Provenance(model_digest, data_digest, VERSION, date, effort)


def _digest(tensors: Iterable[Tensor]) -> str:
    digest = hashlib.sha256()
    for tensor in tensors:
        digest.update(tensor.detach().cpu().contiguous().flatten().view(torch.uint8).numpy().data)
    return digest.hexdigest()
