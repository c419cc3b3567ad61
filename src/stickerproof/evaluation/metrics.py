"""The metrics of Zhao and Stamm, section 6. Rates over attacked photos are averaged by pair of classes."""

from dataclasses import dataclass, fields

import torch
from torch import Tensor

from stickerproof.attacks.search import UNTARGETED
from stickerproof.data.photos import Photos
from stickerproof.evaluation.rates import Rate, drop, equal_groups, rate


@dataclass(frozen=True)
class Trials:
    """Attacked photos, one a row, and what the undefended model made of them."""

    images: Tensor
    originals: Tensor
    masks: Tensor  # where the stickers truly are; empty where that is not known
    sources: Tensor
    targets: Tensor
    tracks: Tensor
    answers: Tensor

    def __len__(self) -> int:
        return len(self.sources)

    def __getitem__(self, index: Tensor) -> "Trials":
        return Trials(*(getattr(self, field.name)[index] for field in fields(self)))

    @property
    def fooled(self) -> Tensor:
        return self.answers != self.sources

    def by_pair(self) -> Tensor:
        return equal_groups(self.sources * 2**20 + self.targets)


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
