"""`classify`: answers for files, a chunk at a time."""

from __future__ import annotations  # `inspect.signature` would fail on the names that only type checkers import

import itertools
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, TypedDict, Unpack

import numpy as np

from stickerproof.commands.predictors import introduce, open_bare, with_defense
from stickerproof.data.crops import WHOLE, Crop, MarginLike, describe_margin, parse_margin
from stickerproof.data.folders import Folder
from stickerproof.data.images import Box, Size, find_images, is_image
from stickerproof.data.readers import read_each
from stickerproof.data.unlabelled import as_tracks, images_in, listed_in
from stickerproof.errors import StickerproofError, listing
from stickerproof.evaluation.framing import choose_margin
from stickerproof.files import PathLike
from stickerproof.models.predictions import Predictions, Predictor
from stickerproof.progress import tell

if TYPE_CHECKING:
    from stickerproof.scene.bank import MaskBank
    from stickerproof.store.defenses import DefenseLike
    from stickerproof.store.models import ModelLike


@dataclass
class Answer:
    """The result for one image or box, or for a sign seen in several `frames`, of which the largest is named.

    An unreadable file has an `error` and no label. Whatever the model or the input lacks is None. `certified` says that
    nothing within `patch_pixels` (height, width, in the file's own pixels) can change the label.
    """

    path: str
    label: str | None = None
    confidence: float | None = None
    tamper: float | None = None
    certified: bool | None = None
    patch_pixels: Size | None = None
    error: str | None = None
    trusted: bool | None = None
    box: Box | None = None
    margin: MarginLike | None = None  # "whole" and never infinity, which JSON lacks
    track: str | None = None
    frames: int | None = None

    @property
    def crop(self) -> Crop:
        """What the model saw. `data.readers.read_crop` reads it again at any size."""
        return Crop(Path(self.path), self.box, self.track, margin=parse_margin(self.margin or 0))


@dataclass(frozen=True)
class Chunk:
    """Answers in input order, and for the readable ones: the crops, their sizes in the files and the predictions."""

    answers: list[Answer]
    crops: list[Crop]
    sizes: list[Size]
    predictions: Predictions | None

    @property
    def readable(self) -> list[Answer]:
        return [answer for answer in self.answers if not answer.error]


class Reading(TypedDict, total=False):
    """The keywords that `classify` hands to `classify_each`."""

    by_track: bool
    margin: MarginLike | None


def classify(
    model: ModelLike,
    paths: PathLike | Iterable[PathLike],
    *,
    defense: DefenseLike | None = None,
    bank: PathLike | MaskBank | None = None,
    seed: int = 0,
    **reading: Unpack[Reading],
) -> list[Answer]:
    """Answer for image files, the images under folders, and the boxes in label files; `by_track`, once a sign."""
    return list(classify_each(with_defense(open_bare(model, defense), defense, bank, seed), paths, **reading))


def classify_each(
    model: Predictor, paths: PathLike | Iterable[PathLike], *, by_track: bool = False, margin: MarginLike | None = None
) -> Iterator[Answer]:
    """Like `classify`, but yields answers as they come. Signs come at the end, when no more frames can follow."""
    margin = None if margin is None else parse_margin(margin)
    given = [Path(paths)] if isinstance(paths, str | os.PathLike) else list(map(Path, paths))
    introduce(model)
    if named := sum(is_image(path.name) for path in given):
        tell(f"{_whole(named)}.")
    inputs = _crops_in(model, given, by_track, margin)
    chunks = decide_chunks(model, inputs)
    return _signs(model, chunks) if by_track else (answer for chunk in chunks for answer in chunk.answers)


def framed(model: Predictor, crops: list[Crop], margin: MarginLike | None, origin: object) -> list[Crop]:
    """Give the boxes of a listing their margin, and say what was understood."""
    signs = len({crop.sign for crop in crops})
    tracks = f", in {signs:,} track{'s' * (signs != 1)}" * any(crop.track for crop in crops)
    if not (boxes := sum(bool(crop.box) for crop in crops)):
        tell(f"{origin}: {_whole(len(crops))}{tracks}.")
        return crops
    share, reason = choose_margin(model, [crop for crop in crops if crop.split == "train"] or crops, margin)
    frames = len({crop.source for crop in crops})
    tell(f"{origin}: {boxes:,} boxes in {frames:,} images{tracks}. Photos are {describe_margin(share)}{reason}.")
    return [replace(crop, margin=share) if crop.box else crop for crop in crops] if share else crops


def decide_chunks(model: Predictor, inputs: Iterable[Crop | Answer]) -> Iterator[Chunk]:
    """Read and decide a chunk at a time. An input that is already an answer, as an error is, keeps its place."""
    remaining, ahead = itertools.tee(inputs)
    reads = read_each((item for item in ahead if isinstance(item, Crop)), model.size)
    while items := list(itertools.islice(remaining, model.images_at_once)):
        answers, crops, sizes, pixels = [], [], [], []
        for item in items:
            if isinstance(item, Answer):
                answers.append(item)
            elif isinstance(read := next(reads), StickerproofError):
                answers.append(Answer(str(item.source), error=str(read), box=item.box, track=item.track))
            else:
                margin = "whole" if item.margin == WHOLE else item.margin or None
                answers.append(Answer(str(item.source), box=item.box, margin=margin, track=item.track))
                crops.append(item)
                sizes.append(read.size)
                pixels.append(read.pixels)
        chunk = Chunk(answers, crops, sizes, model.predict_pixels(np.stack(pixels)) if pixels else None)
        if chunk.predictions:
            _fill(chunk.readable, chunk.predictions, model.classes)
        yield chunk


def _whole(count: int) -> str:
    return f"{count:,} image{'s' * (count != 1)}, taken whole"


def _crops_in(model: Predictor, paths: list[Path], by_track: bool, margin: float | None) -> Iterator[Crop | Answer]:
    loose: list[Crop] = []  # a clip's frames may be named one by one
    for path in paths:
        try:
            listed = listed_in(path)
        except StickerproofError as error:
            if path.is_dir() or path.suffix.lower() == ".csv":
                raise
            yield Answer(str(path), error=str(error))  # perhaps only a stray that a wildcard took in
            continue
        if listed:
            yield from as_tracks(loose, model.classes)
            loose.clear()
            crops = framed(model, listed, margin, path)
            # Two files can each have a track 1.
            yield from (replace(crop, label=f"{path}/{crop.label}") for crop in crops) if by_track else crops
        elif first := next(images := images_in(path), None):
            if path.is_dir():
                tables = listing((table.name for table in Folder(path).ending(".csv")), 3)
                hint = f"; to cut out any boxes that {tables} may have, give that file" * bool(tables)
                tell(f"{path}: {_whole(sum(1 for _ in find_images(path)))}{hint}.")
            if by_track:
                loose += [first, *images]
            else:
                yield from itertools.chain([first], images)
        else:
            yield Answer(str(path), error=f"{path}: has no images")
    yield from as_tracks(loose, model.classes)


def _signs(model: Predictor, chunks: Iterable[Chunk]) -> Iterator[Answer]:
    parts, keys = [], []
    signs: dict[object, tuple[int, Answer]] = {}
    for chunk in chunks:
        yield from (answer for answer in chunk.answers if answer.error)
        if chunk.predictions:
            parts.append(replace(chunk.predictions, prove=None))  # a proof would keep every image
        for answer, crop, (height, width) in zip(chunk.readable, chunk.crops, chunk.sizes, strict=True):
            area = (crop.box[2] - crop.box[0]) * (crop.box[3] - crop.box[1]) if crop.box else height * width
            keys.append(crop.sign)
            if area > signs.setdefault(crop.sign, (area, answer))[0]:
                signs[crop.sign] = area, answer
    if parts:
        frames = Counter(keys)
        answers = [replace(answer, frames=frames[key]) for key, (_, answer) in signs.items()]
        _fill(answers, Predictions.join(parts).by_track(keys), model.classes)
        yield from answers


def _fill(answers: list[Answer], predictions: Predictions, classes: Sequence[str]) -> None:
    for answer, prediction in zip(answers, predictions.rows(classes), strict=True):
        vars(answer).update(prediction)
