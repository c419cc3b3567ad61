import pytest
import torch

import stickerproof as sp
from stickerproof.compute import Dice
from stickerproof.data.datasets import read_dataset
from stickerproof.data.faces import faces_of
from stickerproof.data.photos import Photos
from stickerproof.jobs.fingerprint import fingerprint
from stickerproof.models.architectures import SignNet
from stickerproof.progress import showing
from stickerproof.training import loop
from stickerproof.training.batches import corners
from stickerproof.training.classifiers import train_plain
from stickerproof.training.loop import Budget
from stickerproof.training.marks import suspects
from stickerproof.training.optimizer import orthogonalize
from stickerproof.training.surrogate import with_gradient

pytestmark = pytest.mark.usefixtures("hasty")


@pytest.mark.parametrize(
    "kind", [{"effort": 0.03}, {"robust": True, "effort": 0.008, "size": 32}, {"doa": True, "effort": 0.015}], ids=str
)
def test_each_kind_of_training_learns_and_its_file_reopens(kind, folder, tmp_path):
    trained = sp.train(folder, tmp_path / "m.safetensors", **kind)
    test = read_dataset(folder, (32, 32)).test
    assert trained.classes == ["merge", "speedLimit25", "stop", "yield"]
    assert (trained.predict(test.images) == test.labels).sum() >= 13
    torch.testing.assert_close(sp.load(tmp_path / "m.safetensors")(test.images), trained(test.images))
    assert [path.name for path in tmp_path.iterdir()] == ["m.safetensors"]


def test_a_robust_classifier_is_the_verifier_that_harden_learns(model, folder):
    robust, restorer = sp.train(folder, robust=True, effort=0.0004), sp.harden(model, folder, effort=0.0004)
    torch.testing.assert_close(robust.state_dict(), restorer.verifier.state_dict(), atol=0, rtol=0)
    assert robust.thresholds == restorer.verifier.thresholds


def test_interrupted_training_resumes_to_the_same_weights(folder, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)

    def ctrl_c_at_step_two(items, description, total):
        for index, item in enumerate(items):
            if index == 2 and "Training" in description:
                raise KeyboardInterrupt
            yield item

    settings = {"robust": True, "effort": 0.0008, "size": 32}
    with showing(ctrl_c_at_step_two), pytest.raises(KeyboardInterrupt):
        sp.train(folder, tmp_path / "m.safetensors", **settings)
    assert not (tmp_path / "m.safetensors").exists()
    resumed_from = []
    resume = loop._resume
    monkeypatch.setattr(loop, "_resume", lambda *given: resumed_from.append(resume(*given)) or resumed_from[-1])
    resumed, unbroken = sp.train(folder, tmp_path / "m.safetensors", **settings), sp.train(folder, **settings)
    assert resumed_from[-1][0] == 2
    assert fingerprint(resumed.state_dict()) == fingerprint(unbroken.state_dict())


def test_a_time_budget_runs_the_whole_schedule_in_fewer_steps(monkeypatch):
    seen = []
    monkeypatch.setattr(loop.time, "monotonic", lambda: 6.0 * len(seen))

    class Slow(loop.Task):
        def __init__(self):
            super().__init__()
            self.net = SignNet(2, width=2)

        def loss(self, dice, done):
            seen.append(done)
            return self.net(dice.uniform(0, 1, 2, 3, 32, 32)).sum()

    loop.fit(Slow(), 1000, Budget(minutes=1), Dice())
    assert seen == pytest.approx([step / 10 for step in range(10)])


def test_hardening_leaves_the_users_model_alone(folder):
    model = sp.load("bundled").requires_grad_()
    before = fingerprint(model.state_dict())
    restorer = sp.harden(model, folder, effort=0.0004)
    assert restorer.classes == model.classes
    assert fingerprint(model.state_dict()) == before
    assert all(weight.grad is None and weight.requires_grad for weight in model.parameters())


def test_a_surrogate_keeps_the_scores_and_points_the_right_way(real, lisa_cnn, lisa):
    blind = sp.load(real / "models/lisa-cnn.onnx")
    differentiable = with_gradient(
        blind, lisa.train[::8], faces_of(blind.classes).masks, sp.Threat(), Budget(0.08), Dice()
    )
    few = lisa.test[::40]
    images = few.images.requires_grad_()
    assert differentiable(images).equal(blind(images))
    guessed, true = (
        torch.autograd.grad((scores.gather(1, few.labels[:, None]) - scores.mean(1, keepdim=True)).sum(), images)[0]
        for scores in (differentiable(images), lisa_cnn(images))
    )
    assert torch.cosine_similarity(guessed.flatten(1), true.flatten(1)).mean() > 0.25


@pytest.mark.parametrize("shape", [(8, 40), (40, 8)])
def test_orthogonalising_evens_out_the_singular_values(shape):
    values = torch.linalg.svdvals(orthogonalize(Dice().normal(*shape) * torch.linspace(1, 9, shape[1]))[0])
    assert 0.6 < values.min() < values.max() < 1.3


@pytest.mark.parametrize("damage", [lambda data: data[:-99], lambda data: data[:999] + b"?" * 999 + data[1998:]])
def test_a_damaged_checkpoint_means_training_afresh(damage, photos, tmp_path):
    budget = Budget(0.001, checkpoints=tmp_path)
    first = train_plain(photos, budget, Dice(), with_renders=False)
    (checkpoint,) = tmp_path.iterdir()
    checkpoint.write_bytes(damage(checkpoint.read_bytes()))
    assert train_plain(photos, budget, Dice(), with_renders=False)(photos.images).equal(first(photos.images))


def test_a_strangers_corner_shows_nothing_of_the_middle_of_a_photo():
    images = torch.zeros(64, 3, 48, 48)
    images[..., 18:30, 18:30] = 1
    assert corners(images, Dice()).mean() < 0.01


def test_the_most_suspect_tracks_are_left_out_but_never_most_of_a_class():
    tracks = torch.arange(20).repeat_interleave(2)
    photos = Photos(torch.zeros(40), (tracks >= 17).long(), tracks, ["common", "rare"])
    scores = tracks + torch.tensor([-30.0, 30]).repeat(20)  # a track's mean counts, not one frame
    assert tracks[suspects(scores, photos)].tolist() == [19, 19]
