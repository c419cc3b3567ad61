"""The bundled restorer: what it trusts, and that it does no harm."""

from dataclasses import replace

import pytest
import torch

import stickerproof as sp
from stickerproof.compute import Dice
from stickerproof.data.faces import faces_of
from stickerproof.data.tensors import to_png
from stickerproof.defenses.restorer import Restorer
from stickerproof.files import write
from stickerproof.scene.artwork import us_signs
from stickerproof.scene.camera import render_approaches
from stickerproof.scene.conditions import CONDITIONS
from stickerproof.scene.stickers import draw, observe
from stickerproof.scene.strangers import strangers
from stickerproof.store.container import read_contents
from stickerproof.store.formats import restorer_from
from stickerproof.training.calibration import set_thresholds

pytestmark = pytest.mark.usefixtures("hasty")


@pytest.fixture(scope="module")
def safe(model, restorer):
    return sp.defend(model, restorer)


@pytest.fixture(scope="module")
def tracks(model):
    return render_approaches(us_signs(96), model.classes, 12, 48, (22, 32, 46, 70), Dice(11))


def share(flags):
    return float(flags.float().mean())


def test_clean_signs_are_trusted_and_stickered_ones_are_not(safe, tracks):
    clean = safe.decide(tracks.images, tracks.tracks)
    assert share(clean.trusted) > 0.88
    assert share(clean.outcomes(tracks.labels[::4]).right) > 0.97

    layout = torch.tensor([[[24.0, 20, 32, 44, 0, 0, 0], [36, 26, 44, 38, 1, 1, 1]]]).expand(len(tracks), -1, -1)
    stickered = observe(tracks.images, faces_of(safe.classes).masks[tracks.labels], Dice()).stick(draw(layout))
    attacked = safe.decide(stickered, tracks.tracks)
    assert share(attacked.trusted) < 0.1
    assert share(attacked.tamper > 0.5) > 0.8 > 0.1 > share(clean.tamper > 0.5)
    masks = safe.explain(stickered).masks
    assert masks[..., 18:33, 15:33].mean() > 5 * masks[..., :12, :].mean()


def test_it_invents_no_signs(safe, model):
    things = strangers(200, 48, Dice(3))
    bare, defended = (one.decide_all(things) for one in (model, safe))
    assert share(defended.trusted) <= 0.05
    assert (defended.scores.amax(1).exp() > 0.9).sum() <= (bare.scores.amax(1).exp() > 0.9).sum()


def test_a_blank_patch_is_no_sign(safe):
    assert not safe.decide(torch.linspace(0, 1, 6).view(6, 1, 1, 1).expand(-1, 3, 48, 48)).trusted.any()


@pytest.mark.parametrize("condition", CONDITIONS)
def test_it_turns_few_right_answers_wrong(condition, safe, model, tracks):
    images, labels = CONDITIONS[condition](tracks.images[1::2], Dice()), tracks.labels[1::2]
    was_right = model.predict(images) == labels
    assert share(safe.predict(images[was_right]) != labels[was_right]) < 0.02


def test_a_class_without_photos_keeps_the_models_answer_and_is_named(model, folder, tracks, tmp_path, cli):
    run = cli("harden", "bundled", folder, "-o", tmp_path / "r.safetensors", "--effort", "0.002")
    assert "never trusted: addedLane, keepRight" in run.out
    safe = sp.defend(model, tmp_path / "r.safetensors")
    assert len(safe.unfitted) == 12
    own = model.predict(tracks.images)
    is_unfitted = torch.tensor([model.classes[label] in safe.unfitted for label in own])
    decision = safe.decide(tracks.images[is_unfitted])
    assert share(decision.labels == own[is_unfitted]) > 0.98
    assert not decision.trusted[decision.labels == own[is_unfitted]].any()


@pytest.mark.parametrize("untrusted", [0.05, 0.2])
def test_thresholds_leave_about_the_share_that_was_asked_for(untrusted, restorer, model, tracks):
    verifier = restorer_from(read_contents(restorer)).verifier
    verifier.thresholds = set_thresholds(verifier, tracks, untrusted, Dice())
    others = render_approaches(us_signs(96), model.classes, 12, 48, (22, 32, 46, 70), Dice(12))
    decision = verifier.decide_all(others.pixels)
    assert share(~decision.trusted) == pytest.approx(1.6 * untrusted, abs=0.07)
    boxed = verifier.decide(CONDITIONS["each edge off by up to 15%"](others.images, Dice(1)), others.tracks)
    binding = max(share(~decision.by_track(others.tracks).trusted), share(~boxed.trusted) / 2)
    assert untrusted - 0.1 < binding < untrusted + 0.06


def test_a_restorer_and_its_verifier_survive_their_files(restorer, model, tracks, tmp_path):
    opened = restorer_from(read_contents(restorer))
    verifier = opened.verifier
    verifier.thresholds = replace(verifier.thresholds, sign=-7)
    verifier.margin = float("inf")
    sp.save(verifier, tmp_path / "v.safetensors")
    sp.save(Restorer(verifier, model.classes, model.size, 2.0), tmp_path / "r.safetensors")
    images, signs = tracks.images[:8], tracks.tracks[:8]
    for again in (sp.load(tmp_path / "v.safetensors"), sp.defend(model, tmp_path / "r.safetensors")):
        assert again.margin == float("inf")
        assert again.decide(images, signs).trusted.equal(verifier.decide(images, signs).trusted)
        assert again.decide(images).track_bonus == verifier.decide(images).track_bonus
        torch.testing.assert_close(again.decide(images).tamper, verifier.decide(images).tamper)


def test_the_page_of_suspects_opens_with_the_marked_sign(cli, restorer, folder, photos, tmp_path):
    scene = observe(photos.images[:1], faces_of(photos.classes).masks[photos.labels[:1]], Dice())
    write(tmp_path / "<b>.png", to_png(scene.stick(draw(torch.tensor([[[22.0, 22, 42, 42, 1, 1, 1]]])))[0]))
    run = cli(
        "classify", "bundled", folder / "stop", tmp_path / "<b>.png", "--defense", restorer, "-o", tmp_path / "out"
    )
    html = (tmp_path / "out/suspects.html").read_text()
    assert (run.code, html.count("<figure>")) == (0, 17)
    assert html.index("&lt;b&gt;.png") < html.index("stop_clip")


def test_an_attacker_can_follow_the_trust_of_a_far_class(safe, tracks):
    """A floor under the trust would hide the way to a forgery, and flatter the audit."""
    images = tracks.images[3::16].requires_grad_()
    for judge in (safe.judge, safe.judge_core):
        farthest = judge(images).trust.amin(1)
        assert farthest.min() < -20
        assert torch.autograd.grad(farthest.sum(), images)[0].flatten(1).any(1).all()
