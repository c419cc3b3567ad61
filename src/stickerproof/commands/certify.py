"""`certify`: answers for files, each with a proof."""

from dataclasses import dataclass, field
from pathlib import Path

import torch
from torch import Tensor

from stickerproof.commands.classify import Answer, Chunk, decide_chunks, framed
from stickerproof.commands.defend import defend
from stickerproof.commands.predictors import introduce
from stickerproof.data.crops import Crop, MarginLike
from stickerproof.data.folders import Folder
from stickerproof.data.label_files import tables_in
from stickerproof.data.labels import match_labels
from stickerproof.data.layouts import list_crops
from stickerproof.data.photos import numbered
from stickerproof.data.unlabelled import images_in, listed_in
from stickerproof.defenses.certificates import box_in_file
from stickerproof.errors import StickerproofError
from stickerproof.evaluation.rates import Rate, rate
from stickerproof.files import PathLike
from stickerproof.models.classifier import Classifier
from stickerproof.models.guarantee import Guarantee
from stickerproof.progress import tell, track
from stickerproof.store.defenses import DefenseLike
from stickerproof.store.models import ModelLike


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
    untrusted: Rate | None = None


def certify(
    model: ModelLike, data: PathLike, *, defense: DefenseLike | None = None, margin: MarginLike | None = None
) -> Certification:
    """Answer and prove for the test split of a data set, for all of one that has none, or for unlabelled images."""
    defended = defend(model, defense)
    if not defended.guarantee:
        raise StickerproofError(
            "this model has no certificate. A model from design has one, and --defense patchcleanser "
            "gives one to any classifier"
        )
    path = Path(data)
    introduce(defended)
    crops = _crops_in(path, defended.classes)
    tested = [row for row, crop in enumerate(crops) if crop.split == "test"] or range(len(crops))
    is_scored = bool(crops) and all(crop.label for crop in crops)
    truth = match_labels([crops[row] for row in tested], defended.classes) if is_scored else []
    crops = framed(defended, crops, margin, path)
    if len(tested) < len(crops):
        tell(f"Only its {len(tested):,} test photos are certified.")
    crops = [crops[row] for row in tested]
    proved = (answer for chunk in decide_chunks(defended, crops) for answer in _proved(defended, chunk))
    answers = list(track(proved, "Certifying", len(crops))) or [Answer(str(path), error=f"{path}: has no images")]

    read = [row for row, answer in enumerate(answers) if not answer.error]
    tracks = numbered(crops[row].sign for row in read)
    right = torch.tensor([not is_scored or answers[row].label == defended.classes[truth[row]] for row in read]).bool()

    def where(name: str, value: bool = True) -> Tensor:
        return torch.tensor([getattr(answers[row], name) is value for row in read]).bool()

    return Certification(
        defended.guarantee,
        rate(right, tracks) if is_scored else None,
        rate(right & where("certified"), tracks) if is_scored else None,
        dict(defended.box_shares),
        answers,
        rate(where("trusted", False), tracks) if any(answer.trusted is not None for answer in answers) else None,
    )


def _crops_in(path: Path, classes: list[str]) -> list[Crop]:
    """A data set's crops, or else the boxes or images that have no labels."""
    if (listed := listed_in(path)) and not listed[0].label:
        return listed
    first = next(images_in(path), None)
    if listed or (path.is_dir() and (tables_in(Folder(path)) or (first and first.source.parent != path))):
        return list_crops(path, classes)
    return list(images_in(path))


@torch.no_grad()
def _proved(model: Classifier, chunk: Chunk) -> list[Answer]:
    if model.guarantee and chunk.predictions and chunk.predictions.prove:
        for answer, size, holds in zip(chunk.readable, chunk.sizes, chunk.predictions.prove(), strict=True):
            answer.patch_pixels = box_in_file(model.guarantee.box, model.size, size)
            answer.certified = holds and min(answer.patch_pixels) > 0
    return chunk.answers
