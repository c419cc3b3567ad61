"""Find how loosely a model expects its photos to be cut."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stickerproof.data.crops import SMALLEST_FILL, WHOLE, Crop, MarginLike, parse_margin
from stickerproof.data.labels import find_labels
from stickerproof.data.readers import read_each
from stickerproof.errors import StickerproofError
from stickerproof.models.predictions import Predictor

MARGINS = (0.0, WHOLE, 0.1, 0.25)  # of two that give the same pixels, the earlier is taken
PHOTOS, FEWEST_PHOTOS = 300, 48  # to try them on; a slow defence gets the fewest
CHANGE = 0.1  # in the true class's probability, that makes a photo a win or a loss for a margin
CLEAR = 2.0  # standard errors of a sign test, by which wins must lead
WORTHWHILE = 0.02  # in the mean probability of the true class


def choose_margin(model: Predictor, crops: Sequence[Crop], asked: MarginLike | None) -> tuple[float, str]:
    """The margin that was asked for, else the model's own, else the best on labelled `crops`; and a clause on why."""
    if asked is not None:
        return parse_margin(asked), ", as asked"
    if model.margin is not None:
        return model.margin, ", as when the model was fitted"
    known = find_labels(crops, model.classes).indices
    labelled = [crop for crop in crops if crop.box and crop.label in known]
    count = max(FEWEST_PHOTOS, PHOTOS // model.passes)
    sample = [labelled[row] for row in np.random.default_rng(0).permutation(len(labelled))[:count].tolist()]
    chances, right = _try_margins(model, sample, [known[str(crop.label)] for crop in sample])
    if len(right) < 2:
        return 0.0, "; with no labels to try on, give --margin if the model expects looser crops"
    gains = chances - chances[:, :1]
    wins, losses = (gains > CHANGE).sum(0), (gains < -CHANGE).sum(0)
    clear = (wins - losses > CLEAR * np.sqrt(wins + losses)) & (gains.mean(0) > WORTHWHILE)
    clear &= right.mean(0) >= right[:, 0].mean()
    if not clear.any():
        return 0.0, "; the model does no better with looser crops"
    # In a file that is little more than its box, a wide margin is the whole image in all but name.
    best = int((clear & (gains.mean(0) >= gains.mean(0)[clear].max() - WORTHWHILE / 2)).argmax())
    shares = right.mean(0).tolist()
    return MARGINS[best], f": the model gets {shares[best]:.0%} of those right, and {shares[0]:.0%} of bare boxes"


def _try_margins(model: Predictor, crops: list[Crop], labels: list[int]) -> tuple[NDArray[Any], NDArray[Any]]:
    """The true class's probability, and whether it wins, as (readable crops, margins)."""
    reads = read_each((replace(crop, margin=margin) for crop in crops for margin in MARGINS), model.size)
    pixels, truth = [], []
    for label in labels:
        own = [read for _ in MARGINS if not isinstance(read := next(reads), StickerproofError)]
        if own:
            pixels += [(read if min(read.fill) >= SMALLEST_FILL else own[0]).pixels for read in own]
            truth += [label] * len(own)
    if not truth:
        return np.empty(0), np.empty(0)
    scores = model.predict_pixels(np.stack(pixels)).fields["scores"]
    chances, right = np.exp(scores[range(len(truth)), truth]), scores.argmax(1) == truth
    return chances.reshape(-1, len(MARGINS)), right.reshape(-1, len(MARGINS))
