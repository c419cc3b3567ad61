import copy
import pickle

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import stickerproof as sp
from stickerproof.compute import Dice
from stickerproof.defenses.inpainter import Inpainter
from stickerproof.defenses.masks import random_windows
from stickerproof.defenses.repairs import inpaint_telea
from stickerproof.jobs.fingerprint import fingerprint


def test_one_pixel_is_the_weighted_mean_of_its_neighbours():
    masks, images = torch.zeros(1, 1, 9, 9, dtype=torch.bool), torch.arange(9.0).expand(1, 3, 9, 9) / 8
    masks[..., 4, 4] = True
    torch.testing.assert_close(Inpainter(masks)(images.masked_fill(masks, 1), torch.tensor([0])), images)


@given(st.integers(4, 40), st.integers(4, 40), st.floats(0.05, 0.6), st.integers(0, 99))
def test_it_fills_from_outside_the_mask_alone(height, width, share, seed):
    dice, numbers = Dice(seed), torch.tensor([2, 0, 1, 2])
    masks = torch.nn.functional.interpolate(dice.chance(share, 3, 1, 4, 4).byte(), (height, width)).bool()
    masks[..., : height // 2, : width // 2] = False
    inpaint, hidden, images = Inpainter(masks), masks[numbers], dice.uniform(0.2, 0.7, 4, 3, height, width)
    filled = inpaint(images, numbers)
    assert filled.where(~hidden, 0).equal(images.where(~hidden, 0))
    assert 0.199 < filled.min() <= filled.max() < 0.701
    assert filled.equal(inpaint(images.masked_fill(hidden, 1), numbers))


def test_empty_and_full_masks_change_nothing():
    masks, images = torch.tensor([False, True]).view(2, 1, 1, 1).expand(2, 1, 8, 8), Dice().uniform(0, 1, 2, 3, 8, 8)
    assert Inpainter(masks)(images, torch.arange(2)).equal(images)


@pytest.mark.parametrize(("window", "ratio", "grey_levels"), [(8, 0.625, 4), (4, 0.25, 3)])
def test_it_is_close_to_opencvs_telea(window, ratio, grey_levels, lisa):
    images = lisa.test.images[::20]
    masks = random_windows(len(images), window, ratio, False, Dice())
    error = (Inpainter(masks)(images, torch.arange(len(images))) - inpaint_telea(images, masks)).abs()
    assert 255 * error[masks.expand_as(error)].mean() < grey_levels


def test_the_blind_defence_answers_as_it_does_with_telea(lisa_cnn, lisa):
    images = lisa.test.images[::12]
    fast, exact = (sp.defend(lisa_cnn, f"nol-{repair}-par100-sf").predict(images) for repair in ("reconst", "telea"))
    assert (fast == exact).float().mean() > 0.96


def test_what_was_solved_is_no_part_of_a_defences_identity(model, photos):
    with torch.inference_mode():
        safe = sp.defend(model, "nol-reconst-par100-sf")
    before = fingerprint(safe)
    answers = safe.predict(photos.images[:4])
    assert fingerprint(safe) == before != fingerprint(sp.defend(model, "nol-reconst-par100-sf", seed=1))
    assert len(pickle.dumps(safe.repair)) < 200_000
    assert copy.deepcopy(safe).predict(photos.images[:4]).equal(answers)


def test_large_images_are_left_to_opencv(photos):
    model = sp.load("bundled", size=64)
    fast, exact = (sp.defend(model, f"nol-{repair}-par2-sf")(photos.images[:2]) for repair in ("reconst", "telea"))
    assert fast.equal(exact)


def test_a_callers_precision_does_not_spoil_later_repairs(photos):
    masks, numbers = random_windows(2, 8, 0.5, False, Dice()), torch.arange(2)
    inpaint = Inpainter(masks)
    with torch.autocast("cpu", torch.bfloat16):
        inpaint(photos.images[:2], numbers)
    assert inpaint(photos.images[:2], numbers).equal(Inpainter(masks)(photos.images[:2], numbers))
