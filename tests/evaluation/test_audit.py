import json
import shutil

import pytest
import torch

import stickerproof as sp
from stickerproof.compute import Dice
from stickerproof.data.datasets import read_dataset
from stickerproof.evaluation.auditor import Auditor
from stickerproof.evaluation.pairs import Pairs
from stickerproof.jobs.runner import Jobs
from stickerproof.settings.audit import AuditSettings

pytestmark = pytest.mark.usefixtures("hasty")

QUICK = {"effort": 0.1, "pairs": 4, "adaptive": 0}


def test_an_oracle_is_never_recommended_and_none_may_help(model, folder, tmp_path):
    result = sp.audit(
        model, folder, tmp_path, defenses=["oracle-reconst", lambda model: model, lambda model: model], **QUICK
    )
    assert [row.deployable for row in result.defenses] == [False, True, True]
    assert len({row.name for row in result.defenses}) == 3
    assert result.verdict.recommended is None
    assert [row.command for row in result.defenses] == [None] * 3  # a lambda cannot be typed
    assert "Next: " in result.verdict.advice
    assert "None of the deployable" in result.verdict.advice
    assert any("4 of 12 pairs" in note for note in result.notes)
    stored = json.loads((tmp_path / "results.json").read_text())
    assert (stored["format"], stored["version"], stored["ca"]["total"]) == ("audit", 2, 16)


def test_the_verdict_rests_on_the_adaptive_attack(model, folder, restorer):
    result = sp.audit(model, folder, defenses=[restorer, "jpeg50"], **QUICK | {"adaptive": 1, "adaptive_photos": 8})
    best, other = result.defenses
    assert other.adaptive is None
    assert result.verdict.recommended == str(restorer)
    assert result.verdict.accuracy == best.adaptive.accuracy.value
    assert result.verdict.silent == best.aimed.silent.value < result.bare.aimed.silent.value
    assert "10% of their usual effort" in result.verdict.advice
    assert "usual training" not in result.verdict.advice  # this restorer was given, not fitted
    assert set(best.styles) == {"graffiti", "tape", "pictures", "tilted", "tinted", "own resolution"}
    assert best.tampering.found_at_one_percent.value > 0.7


def test_a_users_own_attacked_photos(real, lisa_cnn, lisa):
    result = sp.audit(
        lisa_cnn, lisa, attacked=real / "data/rp2/attacked", defenses=["oracle-remapt", "median7"], adaptive=0
    )
    assert (result.u_asr.hits, result.u_asr.total, result.t_asr.value, result.simulated) == (36, 40, None, False)
    assert [(row.name, row.dr.total) for row in result.defenses] == [("median7", 36)]


def test_attacker_and_defender_fit_on_different_training_tracks(model, folder):
    data = read_dataset(folder, model.size, model.classes)
    auditor = Auditor(model, model, data, AuditSettings(), Jobs())
    sides = [set(part.tracks.tolist()) for part in (*auditor.sides(), data.test)]
    assert all(sides)
    assert sum(map(len, sides)) == len(set.union(*sides))


def test_sampled_pairs_spread_over_the_sources():
    assert Pairs(torch.arange(10), torch.arange(10)).sample(20, Dice())[:, 0].bincount().tolist() == [2] * 10


@pytest.mark.parametrize("command", [sp.audit, sp.harden])
def test_a_misread_model_stops_the_job(command, model, folder):
    with pytest.raises(sp.StickerproofError, match=r"near chance.*--bgr.*--input-range.*--classes"):
        command(sp.load("bundled", classes=model.classes[1:] + model.classes[:1]), folder)


def test_the_right_convention_is_suggested(real, lisa):
    with pytest.raises(sp.StickerproofError, match="with --input-range 0,255 it gets"):
        sp.audit(sp.load(real / "models/lisa-cnn.onnx", std=(255,)), lisa)


def test_a_large_input_that_is_not_square_goes_all_the_way_to_a_file(folder, tmp_path):
    model = sp.load("bundled", size=(72, 96))
    result = sp.audit(
        model,
        folder,
        tmp_path,
        effort=0.0004,
        pairs=2,
        adaptive=1,
        adaptive_photos=2,
        defenses=["reconst-seq-rank1", "restorer"],
    )
    assert result.ca.value > 0.9
    assert sp.load(sp.export(model, tmp_path / "safe.onnx", defense=tmp_path / "restorer.safetensors")).size == (72, 96)


def test_classes_that_share_a_name_are_defended_and_gated_apart(model, folder, photos, tmp_path):
    shared = ("keepRight", "merge", "yield")  # the first has no photos
    twins = sp.load("bundled", classes=["other" if name in shared else name for name in model.classes])
    numbered = {name: f"other ({model.classes.index(name)})" for name in shared}
    for source in folder.iterdir():
        shutil.copytree(source, tmp_path / "photos" / numbered.get(source.name, source.name))
    settings = QUICK | {"effort": 0.004, "min_clean": f"{numbered['yield']}=0"}
    result = sp.audit(twins, tmp_path / "photos", tmp_path, defenses=["reconst-seq-rank1", "restorer"], **settings)
    assert set(result.bare.clean_by_class) == {numbered["merge"], numbered["yield"], "speedLimit25", "stop"}
    assert not result.failures
    assert "The restorer had 0.4% of its usual training" in result.verdict.advice
    safe = sp.defend(twins, tmp_path / "restorer.safetensors")
    assert safe.classes == twins.classes
    assert set(safe.unfitted) & set(numbered.values()) == {numbered["keepRight"]}
    assert (safe.predict(photos.images) == photos.labels).float().mean() > 0.9
