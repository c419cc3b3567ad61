import cv2
import pytest
import torch

import stickerproof as sp
from stickerproof.compute import Dice, fast_math
from stickerproof.data.tensors import to_pixels
from stickerproof.defenses import filters, repairs
from stickerproof.defenses.catalog import parse
from stickerproof.defenses.masked import Masked, is_settled, majority_vote, softmax_fusion
from stickerproof.defenses.masks import Estimated, random_windows
from stickerproof.scene.bank import MaskBank

NAMES = """
    nol-reconst-par6-sf ol-remapt-par6-mv-w4-r0.5 nol-remapw-seq2-w2-r0.1 reconst-seq-rank3 remapb-par-rand2-sf
    remapt-par-mv nol-reconst-par100-mv ol-telea-seq2 median7 jpeg10 lgs dw patchcleanser columns24 restorer
""".split()


@pytest.fixture(scope="module")
def bank(model):
    """For each pair among the first six classes, a square whose row shows the source."""
    sources, targets = (1 - torch.eye(6)).nonzero().T
    masks = torch.zeros(len(sources), 64, 64, dtype=torch.bool)
    for mask, source in zip(masks, sources, strict=True):
        mask[8 * source : 8 * source + 8, 24:32] = True
    return MaskBank(model.classes, sources, targets, masks)


@pytest.mark.parametrize("name", NAMES)
def test_every_defence_is_a_classifier_with_a_gradient_and_ignores_its_batch(name, model, photos, bank, restorer):
    safe, again = (sp.defend(model, restorer if name == "restorer" else name, bank=bank) for _ in range(2))
    images = photos.images[:4].requires_grad_()
    scores = safe(images)
    assert (safe.classes, safe.size) == (model.classes, (48, 48) if name == "restorer" else model.size)
    torch.testing.assert_close(scores.exp().sum(1), torch.ones(4))
    torch.testing.assert_close(torch.cat([again(image[None]) for image in images]), scores, atol=1e-3, rtol=1e-3)
    (gradient,) = torch.autograd.grad(scores[:, 0].sum(), images)
    assert gradient.isfinite().all()
    assert gradient.any()


def test_remapping():
    images = torch.tensor([0.2, 0.8, 0.3]).expand(1, 3, 1, 3)
    masks = torch.tensor([True, True, False]).view(1, 1, 1, 3)
    for repair, wanted in {"remapw": [1, 1, 0.3], "remapb": [0, 0, 0.3], "remapt": [1, 0, 0.3]}.items():
        assert repairs.REPAIRS[repair](images, masks)[0, 1, 0].tolist() == pytest.approx(wanted)


def test_the_blind_defence_equals_a_plain_loop(model, photos):
    safe, image = sp.defend(model, "nol-telea-par6-sf"), photos.images[:1]
    filled = [
        cv2.inpaint(to_pixels(image)[0], mask[0].byte().numpy(), 3, cv2.INPAINT_TELEA) for mask in safe.selector.masks
    ]
    views = torch.stack([torch.from_numpy(view) for view in filled]).permute(0, 3, 1, 2) / 255
    torch.testing.assert_close(safe(image).exp()[0], model(views).exp().mean(0))


def test_fusions_can_disagree_and_ties_go_to_the_surer_class():
    views = torch.tensor([[[0.55, 0.45], [0.55, 0.45], [0.05, 0.95]]]).log()
    every, two = torch.ones(1, 3, 1, dtype=torch.bool), torch.tensor([[[True], [False], [True]]])
    assert softmax_fusion(views, every).exp()[0].tolist() == pytest.approx([1.15 / 3, 1.85 / 3])
    assert softmax_fusion(views, two).exp()[0].tolist() == pytest.approx([0.3, 0.7])
    assert (majority_vote(views, every).argmax(), majority_vote(views, two).argmax()) == (0, 1)


def test_random_windows_and_their_scaling(model):
    apart, overlapping = (random_windows(50, 8, 0.625, overlap, Dice()) for overlap in (False, True))
    assert apart.sum((1, 2, 3)).tolist() == [640] * 50
    assert 64 <= overlapping.sum((1, 2, 3)).min() <= overlapping.sum((1, 2, 3)).max() < 640
    large = sp.defend(sp.load("bundled", size=(64, 96)), "nol-remapb-seq1").selector.masks
    assert large[..., ::2, ::3].equal(sp.defend(model, "nol-remapb-seq1").selector.masks)


def test_estimated_masks_follow_the_papers_strategies(model, bank):
    class Ranked(sp.Classifier):
        def scores(self, images):
            return -torch.tensor([[4.0, 2, 0, 3, 1, 5, *range(6, 16)]])

    def sources(strategy, count, truth=None):
        ranked = Ranked(model.classes, model.size)
        selector = Estimated(bank, ranked, strategy, count, Dice())
        masks = selector.masks[selector(ranked, torch.zeros(1, 3, 32, 32), truth)]
        return [int(mask.nonzero()[0, 1]) // 4 for mask in masks[0]]

    assert sources("rank", 3) == [4, 1, 3]
    assert sorted(sources("rank", None)) == [0, 1, 3, 4, 5]
    assert sources("rand", 2) == sources("rand", 4)[:2]
    assert [sources("gtd", 2, torch.tensor([truth]))[0] for truth in (0, 5)] == [0, 5]


def test_gradient_smoothing_darkens_only_busy_places():
    image = torch.full((1, 3, 32, 32), 0.6)
    image[..., :8, :8] = Dice().chance(0.5, 8, 8).float()
    smoothed = filters.smooth_gradients(image)
    assert smoothed[..., 12:, :].equal(image[..., 12:, :])
    assert smoothed[..., :8, :8].mean() < 0.4 * image[..., :8, :8].mean()


def test_titles_use_the_papers_notation():
    assert parse("nol-reconst-par100-sf").title == "NOL-Reconst-Par(100) + SF"
    assert parse("reconst-seq-rank3").title == "Reconst-Seq-Rank(3)"


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("blur", "choose from"),
        ("nol-reconst-par6", "needs -mv or -sf"),
        ("reconst-seq-rank3", "--bank"),
        ("oracle-remapt", "told the truth"),
        ("reconst-seq-gtd1", "told the truth"),
    ],
)
def test_defences_that_cannot_be_used(name, cause, model):
    with pytest.raises(sp.UsageError, match=cause):
        sp.defend(model, name)


def test_a_restorer_is_refused_by_another_classifier(model, restorer):
    with pytest.raises(sp.StickerproofError, match="made for a 32x32 classifier, not 48x48"):
        sp.defend(sp.load("bundled", size=48), restorer)
    with pytest.raises(sp.StickerproofError, match="other classes"):
        sp.defend(sp.load("bundled", classes=model.classes[::-1]), restorer)


def test_a_replacement_answers_in_the_models_class_order(model, photos):
    backwards = sp.load("bundled", classes=model.classes[::-1])
    assert sp.defend(backwards, model)(photos.images).equal(model(photos.images).flip(1))


@pytest.mark.parametrize("fusion", [majority_vote, softmax_fusion])
def test_a_vote_stops_early_only_when_it_is_clear(fusion):
    sure, doubter = torch.tensor([0.99, 0.01]).log(), torch.tensor([0.01, 0.99]).log()
    views = torch.stack([sure.expand(8, 2), torch.stack([sure] * 6 + [doubter] * 2)])
    assert is_settled(fusion, views, 100).tolist() == [True, False]


def test_stopping_early_keeps_the_answers_on_real_photos(lisa_cnn, lisa):
    quick = sp.defend(lisa_cnn, "nol-reconst-par100-sf")
    whole = Masked(lisa_cnn, quick.selector, quick.repair, quick.fusion)
    images = lisa.test.images[::30]
    assert quick.predict(images).equal(whole.predict(images))


@pytest.mark.parametrize("name", ["nol-remapt-par100-sf", "patchcleanser", "columns24"])
def test_unfrozen_weights_keep_no_activations(name, photos):
    model = sp.load("bundled").requires_grad_()
    assert not sp.defend(model, name)(photos.images[:2]).requires_grad


def test_a_gradient_through_many_chunks_is_that_of_each_image_alone(model, photos):
    safe, images = sp.defend(model, "nol-reconst-par8-sf"), photos.images[:40].requires_grad_()
    (together,) = torch.autograd.grad(safe(images)[:, 0].sum(), images)
    (alone,) = torch.autograd.grad(safe(images[-1:])[0, 0], images)
    torch.testing.assert_close(together[-1], alone[-1], atol=1e-4, rtol=1e-3)
    with fast_math():
        scores = safe(images)
    assert torch.autograd.grad(scores[:, 0].sum(), images)[0].isfinite().all()  # run again outside that precision
