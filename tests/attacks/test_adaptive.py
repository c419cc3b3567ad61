"""The usual sanity checks of an adaptive evaluation."""

import pytest
import torch

import stickerproof as sp
from stickerproof.attacks.adaptive import Siege
from stickerproof.attacks.proposals import propose
from stickerproof.attacks.request import Request, checked_decals
from stickerproof.compute import Dice
from stickerproof.scene.faces import faces_of
from stickerproof.scene.stickers import draw, observe


@pytest.fixture(scope="module")
def safe(model, restorer):
    return sp.defend(model, restorer)


def besiege(model, photos, area, effort=0.3):
    faces = faces_of(model.classes).masks[photos.labels]
    siege = Siege(model, observe(photos.images, faces, Dice()), photos.labels, faces, sp.Threat(area=area), Dice())
    return siege, siege.run(torch.zeros(len(photos), 1, 4, 7), effort)


def test_more_area_never_helps_and_the_whole_face_breaks_everything(safe, photos):
    photos = photos[photos.labels != safe.classes.index("yield")]  # four rectangles cannot cover a triangle
    left = [int(besiege(safe, photos[:8], area, effort=1)[1][:, -1].sum()) for area in (0.01, 0.16, 1)]
    assert left[0] > left[1] >= left[2] == 0


def test_random_stickers_are_weaker_than_aimed_ones_and_every_break_is_real(model, photos):
    few = photos[:12]
    siege, standing = besiege(model, few, 0.16)
    assert (standing[:, 1:] <= standing[:, :-1]).all()
    assert (model.predict(siege.scene.stick(draw(siege.layouts, (32, 32)))) == few.labels).equal(standing[:, -1])
    for layout, face in zip(siege.layouts, siege.photos.faces, strict=True):
        checked_decals(layout[None], Request(model, None, face, 0, torch.zeros(1), siege.threat, 1, Dice()), "siege")

    layouts, dice = torch.zeros_like(siege.layouts), Dice()
    for _ in range(20):
        layouts = propose(layouts, siege.photos.faces, siege.threat, 1, dice, None, 8)[:, 0]
    assert (model.predict(siege.scene.stick(draw(layouts))) == few.labels).sum() > standing[:, -1].sum()


def test_hiding_the_gradient_does_not_pass_for_robustness(lisa_cnn, lisa):
    hidden = sp.defend(lisa_cnn, lambda model: lambda images: model(images.detach()) + 0 * images.sum())
    assert not besiege(hidden, lisa.test.spread(8, Dice()), 0.16, effort=0.6)[1][:, -1].any()
