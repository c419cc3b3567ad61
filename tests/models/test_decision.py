"""One `Decision` from every classifier, through every wrapper."""

from operator import itemgetter
from pathlib import Path

import pytest
import torch

import stickerproof as sp
from stickerproof.compute import Dice
from stickerproof.data.tensors import to_png
from stickerproof.files import write
from stickerproof.models.classifier import Explanation

VOTING = Path(__file__).parent.parent / "store/version1/voting.safetensors"


def test_gathered_parts_keep_their_rows_proofs_and_gradient():
    scores, trust = Dice().normal(2, 7, 3).requires_grad_()
    whole = sp.Decision(scores, trust, prove=lambda: torch.arange(7) % 3 == 0, track_bonus=2)
    gathered = sp.Decision.gather((whole.map(itemgetter(rows)) for rows in torch.arange(7).split(3)), 7)
    torch.testing.assert_close(gathered.tensors(), whole.tensors(), atol=0, rtol=0)
    assert (gathered.certified.tolist(), gathered.track_bonus) == (whole.certified.tolist(), 2)
    assert torch.autograd.grad(gathered.scores.square().sum(), scores)[0].equal(2 * scores)


def test_tracks_are_pooled_in_order_of_first_appearance():
    frames = sp.Decision(
        torch.tensor([[0.9, 0.1], [0.2, 0.8], [0.5, 0.5], [0.2, 0.8]]).log(),
        torch.tensor([[4.0, -2], [-1, 1], [-6, 0], [-1, -3]]),
        torch.tensor([0.0, 1, 0.5, 0]),
        lambda: torch.tensor([True, True, True, False]),
        track_bonus=3,
    )
    signs = frames.by_track(torch.tensor([7, -2, 7, -2]))
    torch.testing.assert_close(signs.scores.exp(), torch.tensor([[0.75, 0.25], [0.2, 0.8]]))
    assert signs.trust.tolist() == [[0, 0], [0, 0]]  # means of -1, and a third of the bonus
    assert (signs.tamper.tolist(), signs.trusted.tolist()) == ([0.25, 0.5], [False, False])
    assert signs.certified.tolist() == [True, False]
    alone = frames.by_track(torch.arange(4))
    assert alone.trust.equal(frames.trust)


def test_frames_that_disagree_certify_no_sign():
    frames = sp.Decision(torch.tensor([[0.9, 0.1], [0.4, 0.6]]).log(), prove=lambda: torch.ones(2, dtype=torch.bool))
    assert frames.by_track(torch.zeros(2, dtype=torch.long)).certified.tolist() == [False]


def test_a_plain_model_has_only_scores(model, photos):
    decision = model.decide(photos.images[:3])
    assert decision.scores.equal(model(photos.images[:3]))
    assert (decision.trust, decision.trusted, decision.tamper, decision.certified) == (None,) * 4
    with pytest.raises(sp.StickerproofError, match="tracks must be 3 integers"):
        model.decide(photos.images[:3], torch.arange(2))


@pytest.mark.parametrize(
    "wrapper",
    ["jpeg90", "nol-remapt-par2-sf-r0.1", "patchcleanser-p1", "columns30", lambda model: lambda images: model(images)],
)
def test_a_wrapper_passes_on_what_its_model_offers(wrapper, model, restorer, photos):
    inner = sp.defend(model, restorer)
    inner.passes = 3
    outer, images = sp.defend(inner, wrapper), photos.at(inner.size).images[:2].requires_grad_()
    decision = outer.decide(images, torch.tensor([5, 5]))
    assert (decision.trust.shape, decision.tamper.shape) == ((1, 16), (1,))
    assert torch.autograd.grad(decision.trust.sum(), images)[0].any()
    assert outer.weak_spot(images).shape == (2, 16)
    assert outer.explain(images).tamper is not None
    assert outer.passes >= 3


def test_a_filter_voids_a_certificate_and_a_replacement_keeps_it():
    design = sp.load(VOTING)
    images = Dice().uniform(0, 1, 3, 3, *design.size)
    filtered = sp.defend(design, "median3")
    assert (filtered.guarantee, filtered.decide(images).certified) == (None, None)
    replaced = sp.defend(
        sp.load(
            torch.nn.Sequential(torch.nn.AdaptiveAvgPool2d(1), torch.nn.Flatten()), classes=["x", *design.classes[::-1]]
        ),
        design,
    )
    assert replaced.decide(images).certified.equal(design.decide(images).certified)
    assert replaced.weak_spot(images)[:, 1:].equal(design.weak_spot(images).flip(1))


@pytest.mark.parametrize("size", [16, 28, 64])
def test_a_design_answers_and_proves_from_one_resize_whatever_the_models_size(size, tmp_path):
    design = sp.load(VOTING)
    model = sp.load(VOTING.with_name("classifier.safetensors"), size=size)
    for number, image in enumerate(Dice().uniform(0, 1, 12, 3, 45, 45)):
        write(tmp_path / f"{number}.png", to_png(image))
    alone, answered = sp.certify(design, tmp_path).answers, sp.classify(model, tmp_path, defense=VOTING)
    assert sp.certify(model, tmp_path, defense=VOTING).answers == alone
    assert [(one.label, one.confidence) for one in answered] == [(one.label, one.confidence) for one in alone]


class Probabilities(sp.Defended):
    def scores(self, images):
        return self.model.scores(images).exp()


@pytest.mark.parametrize("defense", [Probabilities, lambda model: lambda images: model(images).exp()])
def test_probabilities_are_not_softmaxed_again(defense, model, folder):
    assert sp.classify(model, folder / "stop", defense=defense) == sp.classify(model, folder / "stop")


def suspicious(base, *arguments):
    class Suspicious(base):
        def scores(self, images):
            return self.model.scores(images)

        def explain(self, images):
            return Explanation(images, images[:, :1], images.new_full((len(images),), 0.75))

    return lambda model: Suspicious(model, *arguments)


@pytest.mark.parametrize("defense", [suspicious(sp.Defended), suspicious(sp.Preprocessed, torch.clone)])
def test_a_custom_defences_tamper_score_is_shown(defense, model, folder):
    assert {answer.tamper for answer in sp.classify(model, folder / "stop", defense=defense)} == {0.75}


@pytest.mark.parametrize("name", ["median3", "jpeg90", "patchcleanser", "nol-reconst-par6-sf", None])
def test_an_empty_batch_gets_an_empty_decision(name, model, restorer):
    defended, none = sp.defend(model, name or restorer), torch.zeros(0, 3, 20, 20)
    assert defended(none).shape == defended.decide(none, torch.zeros(0, dtype=torch.long)).scores.shape == (0, 16)
    assert (defended.decide(none).trusted is None) == bool(name)


@pytest.mark.parametrize("field", ["scores", "trust", "tamper"])
def test_nan_from_a_users_own_subclass_is_an_error(field, model):
    class Unsteady(sp.Defended):
        def judge(self, images):
            fields = {"scores": self.model(images), "trust": self.model(images), "tamper": images[:, 0, 0, 0]}
            return sp.Decision(**fields | {field: fields[field] * (1 if images.any() else torch.nan)})

    with pytest.raises(sp.StickerproofError, match="Unsteady: gave NaN"):
        sp.defend(model, Unsteady).decide(torch.zeros(1, 3, 32, 32))
