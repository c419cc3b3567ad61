"""The metrics of Zhao and Stamm, section 6, and those of trust.

Rates over attacked photos are averaged by pair of classes.
"""

from collections.abc import Callable

import torch
from torch import Tensor

from stickerproof.attacks.goals import UNTARGETED
from stickerproof.data.class_names import number_repeats
from stickerproof.data.photos import Photos
from stickerproof.evaluation.rates import Rate, drop, rate
from stickerproof.evaluation.trials import Trials
from stickerproof.models.decision import Decision, long_tracks
from stickerproof.models.predictions import FULL_TRACK


def classification_accuracy(answers: Tensor, clean: Photos) -> Rate:
    """CA, eq. 9."""
    return rate(answers == clean.labels, clean.tracks)


def targeted_success(trials: Trials) -> Rate:
    """T-ASR, eq. 10."""
    aimed = trials[trials.targets != UNTARGETED]
    return rate(aimed.answers == aimed.targets, aimed.tracks, aimed.by_pair())


def untargeted_success(trials: Trials) -> Rate:
    """U-ASR, eq. 11."""
    return rate(trials.fooled, trials.tracks, trials.by_pair())


def defense_rate(defended: Tensor, trials: Trials) -> Rate:
    """DR, eq. 12: of the photos that fooled the model, those that the defence gets right."""
    fooled = trials[trials.fooled]
    return rate(defended[trials.fooled] == fooled.sources, fooled.tracks, fooled.by_pair())


def classification_drop(bare: Tensor, defended: Tensor, clean: Photos) -> Rate:
    """CD, eq. 13. Below zero, the defence helps on clean photos too."""
    return drop(bare == clean.labels, defended == clean.labels, clean.tracks)


def post_defense_accuracy(on_clean: Tensor, clean: Photos, on_attacked: Tensor, trials: Trials, prior: float) -> Rate:
    """PDA, eq. 14, when a share `prior` of signs is attacked. It equals eq. 15 when U-ASR is 1."""
    if prior and not len(trials):
        return rate(on_attacked, trials.tracks)
    weights = torch.cat([torch.full((len(clean),), (1 - prior) / len(clean)).double(), prior * trials.by_pair()])
    right = torch.cat([on_clean == clean.labels, on_attacked == trials.sources])
    return rate(right, torch.cat([clean.tracks, trials.tracks]), weights)


def silent_errors(decision: Decision, trials: Trials) -> Rate:
    """The share of attacked photos that get a wrong answer with no warning."""
    return rate(decision.outcomes(trials.sources).silent, trials.tracks, trials.by_pair())


def sign_frames(photos: Photos) -> Tensor:
    """The rows by which signs are judged, (signs, FULL_TRACK): evenly spaced frames of each track that has enough."""
    spaced = [rows[torch.linspace(0, len(rows) - 1, FULL_TRACK).round().long()] for rows in long_tracks(photos.tracks)]
    return torch.stack(spaced) if spaced else photos.tracks.new_zeros(0, FULL_TRACK)


def untrusted(decision: Decision, photos: Photos) -> tuple[Rate, Rate]:
    """The shares of clean photos, and of clean signs, whose answer comes with a warning."""
    frames = sign_frames(photos)
    doubted = ~decision.of_signs(frames).vouched if len(frames) else frames[:, 0].bool()
    return rate(~decision.vouched, photos.tracks), rate(doubted, photos.tracks[frames[:, 0]])


def by_class(classes: list[str], labels: Tensor, measure: Callable[[Tensor], Rate]) -> dict[str, Rate]:
    names = number_repeats(classes)
    return {names[label]: measure(labels == label) for label in labels.unique().tolist()}
