"""Set a verifier's thresholds, and how far it defers to the user's model, on tracks that training never saw."""

import math
from itertools import product

import torch
from torch import Tensor

from stickerproof.compute import Dice
from stickerproof.data.photos import Photos
from stickerproof.data.tensors import to_bytes
from stickerproof.defenses.restorer import Restored, Restorer
from stickerproof.models.classifier import Classifier
from stickerproof.models.decision import Decision, long_tracks
from stickerproof.models.mark_net import anywhere
from stickerproof.models.predictions import FULL_TRACK
from stickerproof.models.verifier import Thresholds, Verifier
from stickerproof.scene.conditions import CONDITIONS

PHOTO_ALLOWANCE = 1.6  # a lone photo may go untrusted this many times as often as a sign
BADLY_BOXED_ALLOWANCE = 2  # and so may a sign whose boxes are a detector's
FALSE_ALARMS = 0.01
SAMPLES_A_SIGN = 8
MOST_PHOTOS = 600  # for the user's model, which may be slow
DEFERENCES = (0.25, 0.5, 1.0, 2.0, 4.0, 8.0)
BOXINGS = 4  # draws of bad boxes, since one alone moves a threshold much


def set_thresholds(verifier: Verifier, clean: Photos, untrusted: float, dice: Dice) -> Thresholds:
    """Thresholds that leave at most the share `untrusted` of new clean signs untrusted, as a rule."""
    verifier.thresholds = Thresholds()
    as_taken = verifier.decide_all(clean.pixels)
    photo = sign = _low_quantile([as_taken], PHOTO_ALLOWANCE * untrusted, len(clean.tracks.unique()))
    if len(frames := _samples_of_signs(clean, dice)):
        boxed = [verifier.decide_all(_under("each edge off by up to 15%", clean, dice)) for _ in range(BOXINGS)]
        sign = min(
            _low_quantile([one.of_signs(frames) for one in draws], allowance * untrusted, len(frames) // SAMPLES_A_SIGN)
            for draws, allowance in (([as_taken], 1), (boxed, BADLY_BOXED_ALLOWANCE))
        )
    marks = clean.through(lambda images: anywhere(verifier.marks(images)))
    return Thresholds(photo, sign, float(marks.quantile(1 - FALSE_ALARMS)))


def _low_quantile(decisions: list[Decision], share: float, tracks: int) -> float:
    """A quantile of trust. From few tracks it is rough, so this is low enough to keep to `share` 3 times in 4."""
    values = Decision.join(decisions).label_trust
    assert values is not None
    level = share - 0.67 * math.sqrt(share * max(0, 1 - share) / tracks)
    return float(values.quantile(min(max(0, level), 1), interpolation="lower")) - 1e-3


def _samples_of_signs(photos: Photos, dice: Dice) -> Tensor:
    """Rows (samples, FULL_TRACK): from each long enough track, several times, one frame from each stretch of it."""
    samples = [photos.tracks.new_zeros(0, FULL_TRACK)]
    for rows in long_tracks(photos.tracks):
        places = torch.arange(FULL_TRACK, device=dice.device) + dice.uniform(0, 0.999, SAMPLES_A_SIGN, FULL_TRACK)
        samples.append(rows[(places * (len(rows) / FULL_TRACK)).long()])
    return torch.cat(samples)


def _under(condition: str, photos: Photos, dice: Dice) -> Tensor:
    return photos.through(lambda images: to_bytes(CONDITIONS[condition](images, dice)))


def choose_deference(model: Classifier, verifier: Verifier, clean: Photos, dice: Dice) -> float:
    """The weight for the model that reads most photos rightly, as they are and in bad conditions.

    A right answer of the model's that is turned wrong counts twice.
    """
    restored = Restored(model, Restorer(verifier, model.classes, model.size, 0))
    photos = clean.spread(MOST_PHOTOS, dice).at(restored.size)
    merits = torch.zeros(len(DEFERENCES))
    for condition, rows in product((None, *CONDITIONS), torch.arange(len(photos)).split(restored.images_at_once)):
        some = photos[rows]
        images = _under(condition, some, dice) / 255 if condition else some.images
        own, verified = model.decide_all(images), restored.verified(images)
        worth = 1 + own.outcomes(some.labels).right
        for index, deference in enumerate(DEFERENCES):
            restored.deference = deference
            merits[index] += (worth * restored.fuse(verified, own.scores).outcomes(some.labels).right).sum().cpu()
    return DEFERENCES[int(merits.argmax())]
