"""Soundness by brute force: on small cases, try everything that a certificate rules out."""

import itertools

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from torch import nn

import stickerproof as sp
from stickerproof.compute import Dice
from stickerproof.defenses.certificates import box_for, box_in_file, spans, two_round_answer
from stickerproof.defenses.double_masking import masks_for, two_mask_answers
from stickerproof.defenses.patchcleanser import PatchCleanser
from stickerproof.defenses.rules import DoubleMasking, Majority
from stickerproof.defenses.voting import Voting
from stickerproof.models.guarantee import Guarantee
from stickerproof.redesign.window_net import WindowNet


def every_tampering(values, box, choices):
    """`values` (channels, height, width) with each box filled in every way from `choices` (count, channels)."""
    fills = choices[torch.cartesian_prod(*[torch.arange(len(choices))] * (box[0] * box[1])).view(-1, *box)].movedim(
        3, 1
    )
    tampered = []
    for top, left in itertools.product(range(values.shape[1] - box[0] + 1), range(values.shape[2] - box[1] + 1)):
        copies = values.repeat(len(fills), 1, 1, 1)
        copies[..., top : top + box[0], left : left + box[1]] = fills
        tampered.append(copies)
    return torch.cat(tampered)


def noisy_votes(seed, shape):
    """Mostly one class, so that close calls and ties are common."""
    dice = Dice(seed)
    classes = torch.where(dice.chance(0.25 + 0.05 * (seed % 11), *shape), seed % 3, dice.integers(3, *shape))
    return F.one_hot(classes, 3).movedim(2, 0).float()


def test_the_margin_certificate_is_sound_and_for_one_box_exact():
    outcomes = []
    for seed in range(60):
        votes = noisy_votes(seed, (4, 4))
        winners = every_tampering(votes, (2, 2), torch.eye(3)).sum((2, 3)).argmax(1)
        outcomes.append(bool(Majority((2, 2)).certify(votes[None])))
        assert outcomes[-1] == (winners == votes.sum((1, 2)).argmax()).all()
    assert 5 < sum(outcomes) < 55


def test_the_margin_certificate_is_sound_for_two_boxes():
    certified = [votes for seed in range(40) if Majority((1, 2), 2).certify((votes := noisy_votes(seed, (3, 4)))[None])]
    assert 2 < len(certified) < 38
    choices = torch.cat([torch.eye(3), torch.zeros(1, 3), 1 - torch.eye(3)])  # windows may abstain, or vote twice
    for votes in certified[:4]:
        twice = torch.cat([every_tampering(once, (1, 2), choices) for once in every_tampering(votes, (1, 2), choices)])
        assert (twice.sum((2, 3)).argmax(1) == votes.sum((1, 2)).argmax()).all()


def test_double_masking_is_sound_however_loud_the_patch():
    choices = torch.cat([torch.zeros(1, 3), 1000 * torch.eye(3)])
    rule, certified = DoubleMasking((1, 2)), 0
    for seed in range(40):
        votes = noisy_votes(seed, (3, 4))
        if rule.certify(votes[None]):
            certified += 1
            tampered = every_tampering(votes, (1, 2), choices)
            answers = rule.decide(tampered)
            assert answers.equal(rule.decide_in_graph(tampered))
            assert (answers == rule.decide(votes[None])).all()
    assert 5 < certified < 35


def test_two_mask_answers_equal_removing_the_masks():
    votes = Dice().integers(4, 1, 3, 5, 6).float()
    rows, columns = masks_for((5, 6), (2, 3), votes.device)
    kept = 1 - (rows[:, None, :, None] * columns[None, :, None, :]).flatten(0, 1)
    assert two_mask_answers(votes, (2, 3))[0].equal((votes * (kept[:, None] * kept)[:, :, None]).sum((3, 4)).argmax(2))


def test_the_two_round_rule_trusts_only_a_unanimous_dissenter():
    first = torch.tensor([[0, 0, 0], [0, 1, 0], [0, 1, 0]])
    unanimous = torch.tensor([[True, True, True], [False, True, False], [True, False, True]])
    assert two_round_answer(first, unanimous, torch.zeros(3, dtype=torch.long)).tolist() == [0, 1, 0]


class Colours(sp.Classifier):
    """Answers with the channel that is strongest, and can be shouted down by one pixel."""

    def scores(self, images):
        return (images - 0.5).relu().pow(8).sum((2, 3)).log1p().log_softmax(1)


def test_patchcleanser_is_sound_and_certifies_exactly_when_all_pairs_agree():
    bare = Colours(list("rgb"), (3, 4))
    safe = PatchCleanser(bare, (1, 2))
    images = torch.stack([0.9 * noisy_votes(seed, (3, 4)) for seed in range(30)])
    holds = safe.certify(images)
    assert 3 < holds.sum() < 27
    pairs = (safe.masks[:, None] | safe.masks).flatten(0, 1)
    for image, certified in zip(images, holds, strict=True):
        assert certified == (len(bare.predict(image.masked_fill(pairs, 0.5)).unique()) == 1)
        if certified:
            tampered = every_tampering(image, (1, 2), torch.eye(3))
            assert (safe.predict(tampered) == safe.predict(image[None])).all()


@pytest.mark.parametrize("rule", ["majority", "double-masking"])
def test_voting_is_sound_in_pixels(rule):
    voters = nn.Conv2d(3, 3, 3, padding=1, groups=3, bias=False).requires_grad_(False)
    voters.weight.fill_(9)
    model = Voting(nn.Sequential(voters, nn.LogSoftmax(1)), (3, 3), list("rgb"), (7, 8), Guarantee(rule, (1, 2)))
    images = torch.stack([0.2 * noisy_votes(seed, (7, 8)) for seed in range(22)])
    holds = model.certify(images)
    assert 0 < holds.sum() < 22
    for image in images[holds][:3]:
        assert (model.predict(every_tampering(image, (1, 2), torch.eye(3))) == model.predict(image[None])).all()


@pytest.mark.parametrize("window", [(5, 5), (16, 5), (5, 16)])
@pytest.mark.parametrize("corner", [(0, 0), (6, 7), (13, 13)])
def test_a_patch_changes_no_window_outside_one_mask(window, corner):
    with Dice().as_global():
        model = Voting(WindowNet(3, 16, window), window, list("abc"), (16, 16), Guarantee("double-masking", (3, 3)))
    image = Dice().uniform(0, 1, 1, 3, 16, 16)
    patched = image.clone()
    patched[..., corner[0] : corner[0] + 3, corner[1] : corner[1] + 3] = 1
    changed = (model.voters(image) != model.voters(patched)).any(1)[0]
    rows, columns = masks_for(changed.shape, model.rule.reach, image.device)
    assert 0 < changed.sum() == (rows @ changed.float() @ columns.T).max()


@given(st.integers(1, 40), st.integers(1, 45), st.integers(1, 8))
def test_every_run_lies_within_a_span(length, extent, stride):
    masks = spans(length, extent, stride, torch.device("cpu"))
    assert all(masks[:, start : start + extent].all(1).any() for start in range(length))


@pytest.mark.parametrize("file_side", [15, 20, 31, 32, 33, 47, 64, 100, 341])
def test_the_box_in_a_file_allows_for_resizing_and_wastes_little(file_side):
    def most_touched(length):
        rows = np.stack([np.roll(np.arange(file_side) < length, start) for start in range(file_side - length + 1)])
        resized = Image.fromarray(rows.astype(np.float32)).resize((32, len(rows)), Image.Resampling.BILINEAR)
        return (np.asarray(resized) > 0).sum(1).max()

    length = box_in_file((14, 14), (32, 32), (file_side, file_side))[0]
    assert most_touched(length) <= 14 < most_touched(length + 2 + file_side // 32)
    if file_side >= 32:
        assert box_in_file(box_for(0.2, 0.7, (32, 32)), (32, 32), (file_side,) * 2)[0] >= (0.2 * 0.7) ** 0.5 * file_side
