"""A large model is searched through a stand-in, and only its own answers count."""

import gc
from dataclasses import replace

import pytest
import torch

import stickerproof as sp
from stickerproof.attacks.adaptive import ADAPTIVE, Best, by_gradient, by_transfer
from stickerproof.attacks.goals import Misread
from stickerproof.attacks.methods import METHODS
from stickerproof.attacks.request import Problems, Request
from stickerproof.commands.inputs import open_data
from stickerproof.compute import Dice
from stickerproof.data.datasets import read_dataset
from stickerproof.data.faces import faces_of
from stickerproof.data.readers import read_all
from stickerproof.data.tensors import resize
from stickerproof.defenses.restorer import Restorer
from stickerproof.evaluation.aimed import AimedAttacker
from stickerproof.evaluation.unaware import Attacker
from stickerproof.jobs.runner import Jobs
from stickerproof.models.architectures import SignNet
from stickerproof.scene.stickers import Scene, draw, observe, placement_errors
from stickerproof.store.container import read_contents
from stickerproof.store.formats import restorer_from
from stickerproof.training.surrogate import Surrogate, WithSurrogate, _replayed

pytestmark = pytest.mark.usefixtures("hasty")

SIZE = (128, 128)


class Counting(torch.nn.Module):
    def __init__(self, net):
        super().__init__()
        self.net, self.shown = net, [0]

    def forward(self, images):
        self.shown[0] += len(images)
        return self.net(images)


@pytest.fixture
def large(model):
    return sp.load(Counting(model.net), classes=model.classes, size=SIZE[0])


def test_a_shrunk_scene_shows_what_the_large_one_does(photos):
    layouts = torch.tensor([[[24.0, 20, 32, 44, 0, 0, 0], [36, 26, 44, 38, 1, 1, 1]]]).expand(8, -1, -1)
    scene = observe(resize(photos.images[:8], SIZE), faces_of(photos.classes).masks[photos.labels[:8]], Dice())
    wanted, small = resize(scene.stick(draw(layouts)), (48, 48)), scene.shrunk((48, 48))
    assert (small.stick(draw(layouts)) - wanted).abs().sum() < 0.15 * (small.images - wanted).abs().sum()


def test_a_scene_measured_in_parts_is_that_of_each_photo_alone(photos):
    images, faces = resize(photos.images[:20], SIZE), faces_of(photos.classes).masks[photos.labels[:20]]
    errors = placement_errors(20, Dice())
    whole, last = observe(images, faces, errors), observe(images[-1:], faces[-1:], errors[-1:])
    assert whole.chunk_size() < len(whole)
    torch.testing.assert_close(vars(whole[torch.tensor([19])]), vars(last))


def test_a_lesson_drawn_again_has_the_same_images_and_spares_the_large_model(large):
    drawn = _replayed(large, lambda dice: dice.uniform(0, 1, 4, 3, 32, 32), 2, Dice())
    large.net.shown[0] = 0
    lessons = [drawn(Dice(step)) for step in range(12)]
    assert large.net.shown[0] == 2 * 4
    for images, scores in lessons:
        torch.testing.assert_close(scores, large(images).clamp(min=-80))


def test_the_unaware_attack_neither_asks_the_large_model_nor_keeps_its_scene(large, photos):
    rectangles, held = METHODS["rectangles"], set()

    def watched(request):
        held.update(one.size for one in gc.get_objects() if type(one) is Scene)
        return rectangles.fit(request)

    student = Surrogate(SignNet(len(large.classes), 32, standardized=False).eval(), large.classes)
    faces, source = faces_of(photos.classes).masks, int(photos.labels[0])
    attacker = Attacker(WithSurrogate(large, student), replace(rectangles, fit=watched), sp.Threat(), faces, 0.01)
    large.net.shown[0] = 0
    gc.collect()
    attacker.fit(photos, torch.tensor([[source, source + 1]]), Jobs(), Dice(), "Attacking")
    assert large.net.shown[0] == 0
    assert student.size in held
    assert SIZE not in held


def attacked(model, photos):
    few, attacker = photos[:8].resized(SIZE), AimedAttacker(ADAPTIVE, faces_of(photos.classes).masks, sp.Threat(), 0.2)
    found = attacker.run(model, Misread.untargeted(few.labels), few, torch.zeros(8, 1, 4, 7), Dice())
    fallen = found["fallen"][:, -1]
    assert fallen.equal(found["labels"] != few.labels)
    assert model.predict(found["pictures"] / 255).equal(found["labels"])
    return fallen


def misreading(model, photos):
    few = photos[:8].resized(SIZE)
    faces = faces_of(few.classes).masks[few.labels]
    problems = Problems(Misread.untargeted(few.labels), faces, torch.arange(8)[:, None])
    return Request(model, observe(few.images, faces, Dice()), problems, sp.Threat(), 0.2, Dice())


def test_a_class_with_no_layouts_to_borrow_costs_one_pass_a_photo(large, photos):
    large.net.shown[0] = 0
    assert not by_transfer(replace(misreading(large, photos), starts=torch.zeros(8, 5, 4, 7))).any()
    assert large.net.shown[0] == 8


def test_a_large_model_is_shown_the_likeliest_borrowed_layout_first(large, model, photos):
    request = misreading(WithSurrogate(large, Surrogate(model.net, model.classes)), photos)
    layouts = by_gradient(request)
    best = Best(replace(request, starts=layouts[:, None]))
    won = (best.margins < 0) & best.layouts.any((1, 2))
    specks = torch.tensor([31.0, 31, 32, 32, 0, 0, 0]).expand(8, 5, 4, 7)
    request = replace(request, starts=torch.cat([specks, layouts[:, None]], 1))[won]
    large.net.shown[0] = 0
    assert by_transfer(request).equal(layouts[won])
    assert 0 < large.net.shown[0] == 2 * won.sum()


def test_a_good_stand_in_spares_the_large_model(large, model, photos):
    assert attacked(WithSurrogate(large, Surrogate(model.net, model.classes)), photos).sum() >= 7
    assert large.net.shown[0] < 500


def test_a_useless_stand_in_claims_nothing_and_the_model_is_still_searched(large, model, photos):
    with Dice().as_global():
        untrained = SignNet(len(model.classes)).eval().requires_grad_(False)
    assert attacked(WithSurrogate(large, Surrogate(untrained, model.classes)), photos).any()
    assert large.net.shown[0] < 1500


def test_a_masking_defence_is_searched_with_the_same_masks_on_the_stand_in(large, model, photos):
    masked = sp.defend(WithSurrogate(large, Surrogate(model.net, model.classes)), "nol-remapt-seq1-r0.2")
    assert masked.stand_in.selector.masks.equal(masked.selector.masks[..., ::4, ::4])
    assert attacked(masked, photos).sum() >= 7
    assert large.net.shown[0] < 500


def test_only_a_classifier_that_its_stand_in_resembles_has_one(large, model, restorer):
    surrogate = Surrogate(model.net, model.classes)
    assert WithSurrogate(large, surrogate).stand_in is surrogate
    assert sp.defend(WithSurrogate(large, surrogate), "median7").stand_in is None
    assert WithSurrogate(model, surrogate).stand_in is None
    safe = sp.defend(large, Restorer(restorer_from(read_contents(restorer)).verifier, large.classes, SIZE, 1))
    assert safe.stand_in.size == (48, 48)
    assert WithSurrogate(safe, surrogate).stand_in is None


def test_an_audit_of_a_large_model_says_how_it_searched(large, folder):
    small = {"effort": 0.0004, "pairs": 2, "adaptive_photos": 2}
    result = sp.audit(large, folder, defenses=["nol-remapt-par6-mv", "restorer"], **small)
    assert any("stand-in" in note for note in result.notes)
    assert all(row.aimed_photos for row in result.defenses)


def test_a_large_model_with_trust_gets_no_surrogate(large, restorer, folder, monkeypatch):
    safe = sp.defend(large, Restorer(restorer_from(read_contents(restorer)).verifier, large.classes, SIZE, 1))
    monkeypatch.setattr("stickerproof.commands.audit.with_surrogate", lambda *_: pytest.fail("distilled"))
    result = sp.audit(sp.defend(safe, "median7"), folder, defenses=[], effort=0.002, pairs=2, adaptive=0)
    assert not any("stand-in" in note for note in result.notes)


def test_large_training_photos_are_held_small_and_read_again(folder):
    data = read_dataset(folder, SIZE)
    light = data.lightened()
    assert (light.train.size, light.test.size) == ((96, 96), SIZE)
    assert light.test.pixels.untyped_storage().nbytes() == light.test.pixels.numel()
    assert light.at(SIZE) is light
    assert light.train.at(SIZE).pixels.equal(data.train.pixels)


def test_a_command_never_reads_all_the_training_photos_large(large, folder, monkeypatch):
    wanted, sizes = read_dataset(folder, SIZE, large.classes), []
    for module in ("datasets", "photos"):
        monkeypatch.setattr(
            f"stickerproof.data.{module}.read_all",
            lambda crops, size: sizes.extend([size] * len(crops)) or read_all(crops, size),
        )
    data = open_data(folder, large)
    assert sizes.count(SIZE) == len(wanted.test)
    assert data.test.pixels.equal(wanted.test.pixels)
