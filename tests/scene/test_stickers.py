import math
from dataclasses import replace

import pytest
import torch
from PIL import Image

from stickerproof import StickerproofError, Threat, UsageError
from stickerproof.compute import Dice
from stickerproof.data.faces import FILL, face_mask, faces_of
from stickerproof.data.tensors import luminance, to_bytes
from stickerproof.scene.artwork import us_signs
from stickerproof.scene.camera import Camera, render
from stickerproof.scene.optics import blur, measure_blur
from stickerproof.scene.stickers import draw, fit_to, observe

WHITE = draw(torch.tensor([[[22.0, 22, 42, 42, 1, 1, 1]]]))
FULL = torch.ones(1, 64, 64, dtype=torch.bool)


def test_a_rectangle_covers_exactly_its_area():
    decal = draw(torch.tensor([[[0.0, 16, 32, 40, 1, 0, 0]]]), (4, 4))[0]
    assert decal[3].tolist() == [[0, 1, 0.5, 0], [0, 1, 0.5, 0], [0] * 4, [0] * 4]
    assert decal[0].equal(decal[3])
    assert not decal[1:3].any()
    assert fit_to(WHITE, (30, 50))[0, 3].mean() == pytest.approx(400 / 4096)


def test_a_sticker_shares_the_photos_light_and_greyness(photos):
    image = luminance(photos.images[:1]).expand(-1, 3, -1, -1)
    image = image / image.max()
    bright, dark = (observe(image * gain, FULL, Dice()).stick(WHITE)[0, :, 16, 16] for gain in (0.8, 0.2))
    assert bright[0] > 3 * dark[0] > 0.4
    red = observe(image, FULL, Dice()).stick(WHITE * torch.tensor([1, 0, 0, 1]).view(4, 1, 1))
    assert (red.amax(1) - red.amin(1)).max() <= 1 / 255


def test_a_sticker_is_as_blurred_as_its_photo(photos):
    def steepest(image):
        return observe(image, FULL, Dice()).place(WHITE)[0, 3].diff().abs().max()

    assert steepest(blur(photos.images[:1], torch.tensor([1.5]))) < 0.6 * steepest(photos.images[:1])


@pytest.mark.parametrize("sigma", [0.5, 0.9, 1.3])
def test_measured_blur_is_the_cameras(sigma):
    signs = us_signs(64)
    images = render(
        signs, signs.names, 48, 32, Camera(pixels=(32, 32), defocus=(sigma, sigma), motion=0), Dice(3)
    ).images
    assert measure_blur(images).median() == pytest.approx(math.hypot(sigma, 0.35), abs=0.15)


def test_stickers_stay_on_the_face_and_in_eight_bits(photos):
    images = photos.images[:1]
    attacked = observe(images, face_mask("diamond")[None], Dice()).stick(torch.ones(1, 4, 64, 64))
    assert attacked[..., :3, :3].equal(images[..., :3, :3])
    assert (to_bytes(attacked) / 255).equal(attacked)


def test_faces_by_class_then_by_option_then_by_default(tmp_path):
    assert faces_of(["Stop", "cat"]).shapes == ["octagon", "full"]
    assert faces_of(["Stop", "cat"], "circle").shapes == ["octagon", "circle"]
    assert faces_of([str(number) for number in range(43)]).shapes[11:15] == [
        "triangle",
        "diamond",
        "triangle-down",
        "octagon",
    ]
    assert face_mask("circle").float().mean() == pytest.approx(math.pi / 4 * FILL**2, abs=0.01)
    half = Image.new("L", (10, 10))
    half.save(tmp_path / "none.png")
    half.paste(255, (0, 0, 5, 10))
    half.save(tmp_path / "half.png")
    assert face_mask(str(tmp_path / "half.png")).sum(0).tolist() == [64] * 32 + [0] * 32
    with pytest.raises(StickerproofError, match="marks no face"):
        face_mask(str(tmp_path / "none.png"))


def test_face_shapes_fit_the_built_in_artwork():
    signs = us_signs(64)
    drawn, outlined = signs.rgba[:, 3] > 0.5, faces_of(signs.names).masks
    assert len(signs.names) == 16
    assert (outlined & ~drawn).sum((1, 2)).max() < 20
    assert (outlined.sum((1, 2)) / drawn.sum((1, 2))).min() > 0.85


def test_the_camera_repeats_and_passes_gradients():
    signs = us_signs(64)
    signs = replace(signs, rgba=signs.rgba.requires_grad_())
    labels = torch.arange(16)
    first, again, other = (Camera(monochrome=1).photograph(signs, labels, 32, Dice(seed)) for seed in (0, 0, 1))
    assert first.equal(again)
    assert not first.equal(other)
    assert (first.amax(1) - first.amin(1)).max() <= 1 / 255
    (gradient,) = torch.autograd.grad(first.sum(), signs.rgba)
    assert gradient.isfinite().all()
    assert (gradient.abs().sum((1, 2, 3)) > 0).all()


def test_a_classifier_that_saw_only_renders_reads_real_photos(model, lisa):
    answers = [model.classes[index] for index in model.predict(lisa.test.images)]
    right = sum(answer == lisa.test.classes[label] for answer, label in zip(answers, lisa.test.labels, strict=True))
    assert right / len(answers) >= 0.96


@pytest.mark.parametrize("settings", [{"stickers": 0}, {"area": 16}, {"area": math.nan}, {"colors": "red"}])
def test_impossible_threats_are_refused(settings):
    with pytest.raises(UsageError, match=next(iter(settings))):
        Threat(**settings)


SIDES = [32, 64, 224, 512]


def bars(side, sigma):
    """A light bar on dark, whose edges are exactly those of a Gaussian blur of `sigma` pixels."""
    x = torch.arange(side) + 0.5
    profile = torch.special.ndtr((x - side / 4) / sigma) - torch.special.ndtr((x - 3 * side / 4) / sigma)
    return (0.1 + 0.7 * profile[:, None] * profile).expand(1, 3, -1, -1)


@pytest.mark.parametrize("side", SIDES)
def test_blur_is_a_gaussian_of_the_stated_width(side):
    sigma, point = side / 32, torch.zeros(1, 1, side, side)
    point[..., side // 2, side // 2] = 1
    profile = blur(point, torch.tensor([sigma]))[0, 0].sum(0)
    assert profile.sum() == pytest.approx(1, abs=1e-4)
    assert (profile @ (torch.arange(side) - side // 2).float().square()).sqrt() == pytest.approx(sigma, rel=0.02)
    assert blur(torch.ones(1, 1, 4, side), torch.tensor([sigma])).sub(1).abs().max() < 1e-5


@pytest.mark.parametrize("side", SIDES)
@pytest.mark.parametrize("blurred", [False, True])
def test_a_stickers_edge_is_as_wide_as_the_photos_own(side, blurred):
    sigma = side / 32 if blurred else 0.6
    edge = observe(bars(side, sigma), FULL, torch.zeros(1, 19)).place(WHITE)[0, 3, side // 2]
    width = 1 / (edge.diff().max() * math.sqrt(2 * math.pi))  # of the Gaussian with that steepest slope
    assert width == pytest.approx(sigma, rel=0.35)


@pytest.mark.parametrize("side", SIDES)
def test_a_sticker_has_its_place_area_and_light_at_any_size(side):
    scene = observe(bars(side, side / 64), FULL, Dice())
    cover, axis = scene.place(WHITE)[0, 3], (torch.arange(side) + 0.5) / side
    assert cover.mean() == pytest.approx(400 / 4096, rel=0.15)
    assert [float(cover.sum(along) @ axis / cover.sum()) for along in (0, 1)] == pytest.approx([0.5, 0.5], abs=0.03)
    assert scene.stick(WHITE)[0, 0, side // 2, side // 2] == pytest.approx(1.15 * 0.8, abs=0.01)
    assert scene.stick(WHITE * torch.eye(4)[3].view(4, 1, 1))[0, 0, side // 2, side // 2] == pytest.approx(
        0.08, abs=0.01
    )


@pytest.mark.parametrize("side", SIDES)
def test_the_camera_blurs_a_far_sign_alike_at_any_size(side):
    signs = us_signs(64)
    camera = Camera(pixels=(32, 32), defocus=(0.9, 0.9), motion=0, noise=0)
    found = measure_blur(render(signs, signs.names, 3, side, camera, Dice(3)).images).median()
    assert found / (side / 32) == pytest.approx(1.05, abs=0.25)
