"""`classify` and `certify`: answers for files, a chunk at a time."""

import itertools
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch

from stickerproof.commands.deploy import defend
from stickerproof.compute import chunk_size
from stickerproof.data.datasets import match_labels
from stickerproof.data.images import Box, Size, find_images
from stickerproof.data.layouts import is_labelled, list_records
from stickerproof.data.photos import numbered
from stickerproof.data.readers import read_each
from stickerproof.data.tables import read_table
from stickerproof.data.tensors import from_pixels
from stickerproof.defenses.certificates import box_in_file
from stickerproof.errors import StickerproofError
from stickerproof.evaluation.rates import Rate, rate
from stickerproof.files import PathLike
from stickerproof.models.classifier import Classifier
from stickerproof.models.guarantee import Guarantee
from stickerproof.progress import track
from stickerproof.scene.bank import MaskBank
from stickerproof.store.defenses import DefenseLike
from stickerproof.store.models import ModelLike


@dataclass
class Answer:
    """One file's result. An unreadable file has an `error` and no label.

    `certified` says that nothing within `patch_pixels` (height, width, in the file's own pixels) can change the label.
    """

    path: str
    label: str | None = None
    confidence: float | None = None
    tamper: float | None = None
    certified: bool | None = None
    patch_pixels: Size | None = None
    error: str | None = None


@dataclass(frozen=True)
class Certification:
    """The accuracies are None for unlabelled images.

    `face_shares` is one box's share of each class's face, if known.
    """

    guarantee: Guarantee
    accuracy: Rate | None
    certified_accuracy: Rate | None
    face_shares: dict[str, float]
    answers: list[Answer] = field(repr=False)


def classify(
    model: ModelLike,
    paths: PathLike | Iterable[PathLike],
    *,
    defense: DefenseLike | None = None,
    bank: PathLike | MaskBank | None = None,
    seed: int = 0,
) -> list[Answer]:
    """Answer for image files, the images under folders, and the rows of CSV files."""
    return list(classify_each(defend(model, defense, bank=bank, seed=seed), paths))


def classify_each(model: Classifier, paths: PathLike | Iterable[PathLike]) -> Iterator[Answer]:
    """Like `classify`, but yields answers as they come, in constant memory."""
    return _answers(model, _images_in([paths] if isinstance(paths, str | os.PathLike) else paths), prove=False)


def certify(model: ModelLike, data: PathLike, *, defense: DefenseLike | None = None) -> Certification:
    """Answer and prove for the test split of a data set, for all of one that has none, or for unlabelled images."""
    defended = defend(model, defense)
    if not defended.guarantee:
        raise StickerproofError(
            "this model has no certificate. A model from design has one, and --defense patchcleanser "
            "gives one to any classifier"
        )
    records = list_records(Path(data)) if is_labelled(Path(data)) else []
    records = [record for record in records if record.split == "test"] or records
    known = match_labels(records, defended.classes)
    images = [(str(record.path), record.box) for record in records] if records else list(_images_in([data]))
    answers = list(track(_answers(defended, images, prove=True), "Certifying", len(images)))

    accuracy = certified = None
    if known:
        scored = [(record, answer) for record, answer in zip(records, answers, strict=True) if not answer.error]
        tracks = numbered(record.track or record.path for record, _ in scored)
        right = torch.tensor(
            [answer.label == defended.classes[known[record.label]] for record, answer in scored]
        ).bool()
        proved = torch.tensor([answer.certified for _, answer in scored]).bool()
        accuracy, certified = rate(right, tracks), rate(right & proved, tracks)
    return Certification(defended.guarantee, accuracy, certified, dict(defended.box_shares), answers)


def _images_in(paths: Iterable[PathLike]) -> Iterator[tuple[str, Box | None] | Answer]:
    for path in map(Path, paths):
        if path.suffix.lower() == ".csv":
            yield from ((str(record.path), record.box) for record in read_table(path))
        elif not path.is_dir():
            yield str(path), None
        elif first := next(files := find_images(path), None):
            yield from ((file, None) for file in itertools.chain([first], files))
        else:
            yield Answer(str(path), error=f"{path}: has no images")


def _answers(model: Classifier, images: Iterable[tuple[str, Box | None] | Answer], prove: bool) -> Iterator[Answer]:
    remaining, ahead = itertools.tee(images)
    reads = read_each((item for item in ahead if not isinstance(item, Answer)), model.size)
    while chunk := list(itertools.islice(remaining, chunk_size(model.size, model.device))):
        answers = [item if isinstance(item, Answer) else Answer(item[0]) for item in chunk]
        read = []
        for answer, result in zip([answer for answer in answers if not answer.error], reads, strict=False):
            if isinstance(result, StickerproofError):
                answer.error = str(result)
            else:
                read.append((answer, *result))
        if read:
            readable, pixels, sizes = zip(*read, strict=True)
            _fill(model, readable, model.prepare(from_pixels(np.stack(pixels))), sizes, prove)
        yield from answers


@torch.no_grad()
def _fill(
    model: Classifier, answers: tuple[Answer, ...], images: torch.Tensor, sizes: tuple[Size, ...], prove: bool
) -> None:
    decision = model.decide(images)
    for answer, tamper in zip(answers, [] if decision.tamper is None else decision.tamper.tolist(), strict=False):
        answer.tamper = round(tamper, 4)
    if prove and model.guarantee and decision.certified is not None:
        for answer, size, holds in zip(answers, sizes, decision.certified.tolist(), strict=True):
            answer.patch_pixels = box_in_file(model.guarantee.box, model.size, size)
            answer.certified = holds and min(answer.patch_pixels) > 0
    confidences, labels = decision.scores.softmax(1).max(1)
    for answer, label, confidence in zip(answers, labels.tolist(), confidences.tolist(), strict=True):
        answer.label, answer.confidence = model.classes[label], round(confidence, 4)
