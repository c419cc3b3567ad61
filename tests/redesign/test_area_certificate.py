"""The certificate by area against brute force, which shares none of its reasoning."""

import itertools
from pathlib import Path

import pytest
import torch

import stickerproof as sp
from stickerproof.compute import Dice
from stickerproof.redesign.aligner import SIDE, straighten
from stickerproof.redesign.area_certificate import certify_area
from stickerproof.redesign.comparison import Comparison, steps_of

STORED = Path(__file__).parent.parent / "store/version2/design"
BLOCK = [(row, column) for row in range(13, 19) for column in range(13, 19)]


def rival_scores(comparison, images):
    """The steps check for class 1, at whichever listed pose suits it best."""
    steps = steps_of(images)
    at_each = [straighten(steps, pose.expand(len(images), -1)).flatten(1) for pose in comparison.aligner.listed]
    return (torch.stack(at_each) @ comparison.steps[1]).amax(0)


def holds(comparison, image, threshold, pixels):
    comparison.thresholds[0, 1] = threshold
    return bool(certify_area(comparison, image[None], torch.tensor([0]), torch.tensor([[pixels]])))


@pytest.mark.parametrize("seed", range(3))
def test_no_one_or_two_pixels_beat_the_bound_and_some_come_close(seed):
    """The rival weighs only the steps in the middle, so every pixel that matters can be tried."""
    dice, comparison = Dice(seed), Comparison(2, 3)
    comparison.aligner.listed = 0.005 * dice.normal(3, 12)
    comparison.steps.view(2, 2, SIDE, SIDE)[1, :, 15:17, 15:17] = dice.normal(2, 2, 2) / 8
    image = dice.uniform(0.45, 0.55, 1, SIDE, SIDE).expand(3, -1, -1)
    before = float(rival_scores(comparison, image[None]))
    for count in (1, 2):
        choices = list(itertools.product(itertools.combinations(BLOCK, count), itertools.product((0, 1), repeat=count)))
        tampered = image.repeat(len(choices), 1, 1, 1)
        for copy, (places, paints) in zip(tampered, choices, strict=True):
            for (row, column), paint in zip(places, paints, strict=True):
                copy[:, row, column] = paint
        best = float(rival_scores(comparison, tampered).max())
        assert best > before
        assert not holds(comparison, image, best, count)
        assert holds(comparison, image, best + (best - before), count)


def test_a_greedy_attack_on_a_real_design_needs_more_pixels_than_are_certified():
    """It is given the best pose for the rival, and need not fool the aligner or any other check."""
    comparison = sp.load(STORED / "model.safetensors").comparison
    image = torch.tensor(0.7).expand(1, 3, SIDE, SIDE).clone() + 0.1 * (torch.arange(SIDE) % 6 < 3)
    counts = torch.arange(0, 400, 4)
    comparison.thresholds[0, 2] = 1
    certified = int(counts[certify_area(comparison, image, torch.tensor([0]), counts[None])[0]].max())
    poses = comparison.aligner.listed
    scores = straighten(steps_of(image).expand(len(poses), -1, -1, -1), poses).flatten(1) @ comparison.steps[1]
    pose, changed = poses[scores.argmax()][None], torch.zeros(SIDE**2, dtype=torch.bool)

    def score(images):
        return straighten(steps_of(images), pose.expand(len(images), -1)).flatten(1) @ comparison.steps[1]

    alone = torch.eye(SIDE**2, dtype=torch.bool).view(-1, 1, SIDE, SIDE)
    while score(image) <= comparison.thresholds[0, 1]:
        gains = torch.cat([score(image.masked_fill(alone, paint)) for paint in (0, 1)])
        for choice in gains.topk(16).indices:
            tried = image.masked_fill(alone[choice % SIDE**2], choice // SIDE**2)
            if score(image) < score(tried) and score(image) <= comparison.thresholds[0, 1]:
                image, changed[choice % SIDE**2] = tried, True
    assert 20 < certified < changed.sum() < 4 * certified
