"""Rates with counts and 95% intervals that allow for the frames of one track being alike."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

FEWEST_TRACKS = 3


@dataclass(frozen=True)
class Rate:
    """`value` is None when there was nothing to count; `low` and `high` when there are too few tracks.

    A rate that is averaged by pair need not equal `hits / total`.
    """

    value: float | None
    low: float | None
    high: float | None
    hits: int
    total: int
    tracks: int


def rate(outcomes: Tensor, tracks: Tensor, weights: Tensor | None = None) -> Rate:
    """The weighted share of true `outcomes`, with Korn and Graubard's (1998) interval for clustered samples.

    That is a Clopper-Pearson interval at the effective sample size. Where all outcomes agree, the data
    cannot show how alike a track's frames are, so each track counts as one observation.
    """
    from scipy.special import betaincinv, stdtrit  # slow to import, and classify does without

    if not len(outcomes):
        return Rate(None, None, None, 0, 0, 0)
    values = outcomes.cpu().double()
    weights = torch.ones_like(values) if weights is None else weights.cpu().double()
    values, tracks, weights = values[weights > 0], tracks.cpu()[weights > 0], weights[weights > 0] / weights.sum()
    hits, total = int(values.sum()), len(values)
    share = float(weights @ values) if hits < total else 1.0
    clusters = tracks.unique(return_inverse=True)[1]
    count = int(clusters.max()) + 1
    if count < FEWEST_TRACKS:
        return Rate(share, None, None, hits, total, count)

    if 0 < hits < total:
        variance = float(clusters.bincount(weights * (values - share)).square().sum()) * count / (count - 1)
        effective = min(1 / float(weights.square().sum()), share * (1 - share) / max(variance, 1e-300))
        effective *= (stdtrit(total - 1, 0.975) / stdtrit(count - 1, 0.975)) ** 2
    else:
        effective = 1 / float(clusters.bincount(weights).square().sum())
    good, bad = share * effective, (1 - share) * effective
    low = float(betaincinv(good, bad + 1, 0.025)) if hits else 0.0
    high = float(betaincinv(good + 1, bad, 0.975)) if hits < total else 1.0
    return Rate(share, low, high, hits, total, count)


def equal_groups(groups: Tensor) -> Tensor:
    """Weights that give every group, such as a pair of classes, the same say."""
    _, inverse, counts = groups.unique(return_inverse=True, return_counts=True)
    return 1 / (counts[inverse].cpu().double() * len(counts))


def drop(before: Tensor, after: Tensor, tracks: Tensor) -> Rate:
    """The paired fall from `before` to `after`: those lost less those gained, with both intervals combined."""
    lost, gained = rate(before & ~after, tracks), rate(after & ~before, tracks)
    if lost.value is None or gained.value is None:
        return lost
    value, hits = lost.value - gained.value, lost.hits - gained.hits
    if lost.low is None or lost.high is None or gained.low is None or gained.high is None:
        return Rate(value, None, None, hits, lost.total, lost.tracks)
    low = value - math.hypot(lost.value - lost.low, gained.high - gained.value)
    high = value + math.hypot(lost.high - lost.value, gained.value - gained.low)
    return Rate(value, low, high, hits, lost.total, lost.tracks)
