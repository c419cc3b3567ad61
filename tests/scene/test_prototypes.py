import pytest
import torch

from stickerproof.compute import Dice
from stickerproof.data.faces import GRID, face_mask, faces_of
from stickerproof.data.photos import Photos
from stickerproof.data.tensors import to_bytes
from stickerproof.scene.artwork import us_signs
from stickerproof.scene.camera import Camera, render
from stickerproof.scene.optics import smooth_noise
from stickerproof.scene.prototypes import outline, prototypes
from stickerproof.training.renders import drawn_renders, prototype_renders

NAMES = ["merge", "speedLimit25", "yield"]


@pytest.fixture(scope="module")
def signs():
    every = us_signs(GRID)
    return every[[every.names.index(name) for name in NAMES]]


@pytest.fixture(scope="module")
def views(signs):
    return render(signs, NAMES, 90, 48, Camera(yaw=(-25, 25), roll=5, monochrome=0), Dice(2))


def test_a_prototype_looks_like_the_artwork(signs, views):
    faces = faces_of(NAMES).masks
    found, agreement = prototypes(views, faces)
    assert found.names == NAMES
    assert agreement.min() > 0.4
    for learned, drawn, face in zip(found.rgba, signs.rgba, faces, strict=True):
        assert learned[3].bool().equal(face)
        assert torch.stack([learned[:3, face].flatten(), drawn[:3, face].flatten()]).corrcoef()[0, 1] > 0.5


def test_one_signs_sticker_is_left_out_of_the_prototype(views):
    pixels, faces, numbers = views.pixels[:1].repeat(5, 1, 1, 1), faces_of(NAMES).masks, torch.arange(5)
    clean = prototypes(Photos(pixels, 0 * numbers, numbers, NAMES), faces)[0].rgba
    pixels[0, :, 22:26, 14:18] = 0
    assert (prototypes(Photos(pixels, 0 * numbers, numbers, NAMES), faces)[0].rgba - clean).abs().max() < 0.15


@pytest.mark.parametrize(("label", "shape"), [(0, "diamond"), (1, "full"), (2, "triangle-down")])
def test_an_outline_that_nobody_gave_is_found(label, shape, views):
    assert outline(views[views.labels == label].images, face_mask("full")).equal(face_mask(shape))


def test_signs_of_any_name_are_rendered_with_the_photos_margin(views):
    unknown = Photos(views.pixels, views.labels, views.tracks, ["a", "b", "c"])
    assert drawn_renders(unknown, Dice()) is None
    tight, loose = (drawn_renders(views, Dice(), faces_of(NAMES, fill=(fill, fill)).masks) for fill in (1, 0.6))
    assert prototype_renders(unknown, Dice(), faces_of(NAMES).masks).labels.bincount().tolist() == [120] * 3
    tight_yellow, loose_yellow = (
        (one.images[one.labels == 0].diff(dim=1)[:, 1] < -0.15).float().mean() for one in (tight, loose)
    )
    assert loose_yellow < 0.6 * tight_yellow


def test_classes_with_no_one_design_get_no_renders():
    numbers = torch.arange(24)
    blobs = Photos(to_bytes(smooth_noise(Dice(), 24, 3, 8, (48, 48)).sigmoid()), numbers % 2, numbers, ["cat", "dog"])
    assert prototype_renders(blobs, Dice(), faces_of(blobs.classes).masks) is None


def test_blank_photos_get_no_renders():
    numbers = torch.arange(12)
    blank = Photos(torch.zeros(12, 3, 48, 48, dtype=torch.uint8), numbers % 2, numbers, ["a", "b"])
    assert prototype_renders(blank, Dice(), faces_of(blank.classes).masks) is None
