import pytest
import torch
from scipy.stats import binomtest

from stickerproof.compute import Dice
from stickerproof.data.photos import Photos
from stickerproof.evaluation import metrics
from stickerproof.evaluation.rates import rate
from stickerproof.evaluation.trials import Trials
from stickerproof.report.text import in_full


def trials(sources, targets, answers):
    photos = Photos(torch.zeros(len(sources)), torch.tensor(sources), 10 + torch.arange(len(sources)), list("abc"))
    return Trials(photos, torch.arange(len(sources)), torch.tensor(targets), torch.tensor(answers))


def test_equations_9_to_14_by_hand():
    attacked = trials([0, 0, 0, 0, 1, 1], [1, 1, 1, 1, 2, 2], [1, 1, 2, 0, 2, 2])
    clean = Photos(torch.zeros(4), torch.tensor([0, 0, 1, 1]), torch.arange(4), list("abc"))
    bare, on_clean, on_attacked = (
        torch.tensor([0, 0, 1, 2]),
        torch.tensor([0, 2, 2, 1]),
        torch.tensor([0, 1, 1, 0, 1, 1]),
    )
    assert metrics.classification_accuracy(bare, clean).value == 0.75
    assert metrics.targeted_success(attacked).value == (2 / 4 + 1) / 2
    assert metrics.untargeted_success(attacked).value == (3 / 4 + 1) / 2
    recovered = metrics.defense_rate(on_attacked, attacked)
    assert (recovered.value, recovered.hits, recovered.total) == (pytest.approx((1 / 3 + 1) / 2), 3, 5)
    assert metrics.classification_drop(bare, on_clean, clean).value == 0.25
    for prior in (0, 0.2, 1):
        wanted = (1 - prior) * 0.5 + prior * (2 / 4 + 1) / 2
        assert metrics.post_defense_accuracy(on_clean, clean, on_attacked, attacked, prior).value == pytest.approx(
            wanted
        )


def test_an_empty_denominator_is_undefined_and_few_tracks_get_no_interval():
    assert in_full(metrics.defense_rate(torch.tensor([0]), trials([0], [1], [0]))) == "undefined"
    assert (
        in_full(rate(torch.tensor([True, False, True, True]), torch.tensor([0, 0, 1, 1])))
        == "0.750 (3/4; too few tracks)"
    )


@pytest.mark.parametrize("hits", [0, 150, 200])
def test_independent_photos_get_the_exact_binomial_interval(hits):
    found, exact = rate(torch.arange(200) < hits, torch.arange(200)), binomtest(hits, 200).proportion_ci()
    assert (found.low, found.high) == pytest.approx((exact.low, exact.high), abs=1e-3)


def test_intervals_cover_the_truth_when_frames_are_alike():
    dice, tracks = Dice(), torch.arange(15).repeat_interleave(20)
    samples = [dice.chance(0.8, 15)[tracks] for _ in range(200)]

    def coverage(groups):
        return sum(found.low <= 0.8 <= found.high for found in (rate(outcomes, groups) for outcomes in samples)) / 200

    assert coverage(tracks) >= 0.95
    assert coverage(torch.arange(300)) < 0.6
