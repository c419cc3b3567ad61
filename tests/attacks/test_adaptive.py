"""The usual sanity checks of an adaptive evaluation."""

import pytest
import torch

import stickerproof as sp
from stickerproof.attacks.adaptive import ADAPTIVE
from stickerproof.attacks.goals import Forge, Misread, SilentError
from stickerproof.attacks.proposals import Proposer
from stickerproof.attacks.request import Method
from stickerproof.compute import Dice
from stickerproof.data.faces import faces_of
from stickerproof.evaluation.aimed import AimedAttacker
from stickerproof.scene.stickers import draw, observe


def attack(model, photos, area=0.16, effort=0.3, goal=Misread, methods=ADAPTIVE):
    attacker = AimedAttacker(methods, faces_of(model.classes).masks, sp.Threat(area=area), effort)
    return attacker.run(model, goal.untargeted(photos.labels), photos, torch.zeros(len(photos), 1, 4, 7), Dice())


def scene_of(model, photos):
    return observe(photos.images, faces_of(model.classes).masks[photos.labels], Dice().fork("scene"))


def test_goals_by_hand():
    decision = sp.Decision(
        torch.tensor([[3.0, 1, 0], [1, 3, 0], [1, 3, 0]]), torch.tensor([[5.0, -4, 1], [0, -2, 1], [0, 0.5, -9]])
    )
    sources = torch.zeros(3, dtype=torch.long)
    assert Misread.untargeted(sources).margins(decision).tolist() == [2, -2, -2]
    assert Misread(sources, sources + 2).margins(decision).tolist() == [3, 3, 3]
    assert Forge.untargeted(sources).margins(decision).tolist() == [-1, -1, -0.5]
    assert SilentError.untargeted(sources).margins(decision).tolist() == [3, 2, -0.5]


def test_a_silent_error_is_what_a_decision_calls_one():
    dice = Dice()
    decision, truth = sp.Decision(dice.normal(500, 4), dice.normal(500, 4)), dice.integers(4, 500)
    for one in (decision, sp.Decision(decision.scores)):
        assert (SilentError.untargeted(truth).margins(one) < 0).equal(one.outcomes(truth).silent)


def test_more_area_never_helps_and_the_whole_face_breaks_everything(model, restorer, photos):
    safe = sp.defend(model, restorer)
    photos = photos[photos.labels != safe.classes.index("yield")][:6]  # four rectangles cannot cover a triangle
    left = [
        int((~attack(safe, photos, area, effort)["fallen"][:, -1]).sum())
        for area, effort in ((0.01, 0.03), (0.16, 0.1), (1, 1))
    ]
    assert left[0] > left[1] >= left[2] == 0


def test_random_stickers_are_weaker_than_aimed_ones_and_every_break_is_real(model, photos):
    few = photos[:12]
    found, scene = attack(model, few), scene_of(model, few)
    fallen = found["fallen"]
    assert (fallen[:, 1:] >= fallen[:, :-1]).all()
    assert (model.predict(scene.stick(draw(found["layouts"], few.size))) != few.labels).equal(fallen[:, -1])

    layouts, dice = torch.zeros_like(found["layouts"]), Dice()
    for _ in range(20):
        layouts = Proposer(sp.Threat(), 1, 8).propose(layouts, faces_of(model.classes).masks[few.labels], dice)[:, 0]
    assert (model.predict(scene.stick(draw(layouts))) != few.labels).sum() < fallen[:, -1].sum()


def test_hiding_the_gradient_does_not_pass_for_robustness(model, photos):
    hidden = sp.defend(model, lambda model: lambda images: model(images.detach()) + 0 * images.sum())
    few = photos[photos.labels != model.classes.index("stop")][:6]
    plain, masked = (attack(one, few, effort=0.6)["fallen"][:, -1] for one in (model, hidden))
    assert masked.sum() >= plain.sum() >= 5


class Wary(sp.Defended):
    """Trusts only a confident answer."""

    def judge(self, images):
        scores = self.model.scores(images)
        return sp.Decision(scores, 0.05 + scores)


def test_trust_is_attacked_beyond_the_label(model, photos):
    few, wary = photos[:4], Wary(model)
    found = attack(wary, few, effort=0.05, goal=SilentError)
    decision = wary.decide(scene_of(model, few).stick(draw(found["layouts"], few.size)))
    assert decision.outcomes(few.labels).silent.equal(found["fallen"][:, -1])
    assert found["fallen"][:, -1].any()


def test_one_layout_must_fool_a_sign_as_a_whole(model, photos):
    frames = photos[photos.labels == model.classes.index("speedLimit25")][:8]
    attacker = AimedAttacker(ADAPTIVE, faces_of(model.classes).masks, sp.Threat(), 0.2)
    found = attacker.run(model, SilentError.untargeted(frames.labels[:2]), frames, torch.zeros(2, 1, 4, 7), Dice())
    images = scene_of(model, frames).stick(draw(found["layouts"].repeat_interleave(4, 0), frames.size))
    assert found["fallen"][:, -1].all()
    assert model.decide(images, torch.arange(8) // 4).labels.equal(found["labels"])


def test_a_users_adaptive_method_gets_one_class_at_a_time_and_its_budget_is_checked(model, photos):
    seen = []

    def cover_all(request):
        seen.append((request.source, len(request.targets)))
        return torch.tensor([[[0.0, 0, 64, 64, 0, 0, 0]]]).expand(len(request.targets), -1, -1)

    with pytest.raises(sp.StickerproofError, match="mine: broke the threat"):
        attack(model, photos[:8], methods=[Method("mine", cover_all)])
    assert seen == [(int(photos.labels.min()), 2)]
