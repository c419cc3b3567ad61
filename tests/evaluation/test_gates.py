"""The verdict, the gates and the comparison with a baseline."""

import hashlib
import json
from dataclasses import replace
from pathlib import Path

import pytest
import torch

import stickerproof as sp
from stickerproof.evaluation.rates import rate
from stickerproof.evaluation.verdict import Circumstances, conclude
from stickerproof.files import write
from stickerproof.store.models import BUNDLED

pytestmark = pytest.mark.usefixtures("hasty")

QUICK = {"effort": 0.02, "pairs": 2, "adaptive_photos": 4}
VERSION_1 = Path(__file__).parent.parent / "store/version1/results.json"


def always_wrong(model):
    return lambda images: model(images).roll(1, 1)


@pytest.fixture(scope="module")
def audited(folder, restorer, tmp_path_factory):
    output = tmp_path_factory.mktemp("audit")
    return sp.audit(BUNDLED / "classifier.safetensors", folder, output, defenses=[restorer], **QUICK), output


def share(value):
    return rate(torch.arange(100) < 100 * value, torch.arange(100))


@pytest.mark.parametrize(
    ("silent", "untrusted", "recommended"), [(0.6, 0.05, True), (0.1, 0.05, True), (0.95, 0, False), (0, 1, False)]
)
def test_the_verdict_weighs_silent_errors_against_their_cost(silent, untrusted, recommended, audited):
    def row(base, silent, untrusted):
        costs = {"clean": replace(base.costs["clean"], untrusted_photos=share(untrusted))}
        return replace(base, clean=share(1), costs=costs, aimed_photos=replace(base.aimed_photos, silent=share(silent)))

    result, _ = audited
    defense = row(result.defenses[0], silent, untrusted)
    verdict = conclude(row(result.bare, 1, 0), [defense], share(1), Circumstances(sp.Threat(), 0.5, True, []))
    assert verdict.recommended == (defense.name if recommended else None)
    assert ("A longer attack" in verdict.advice) == recommended
    assert verdict.advice.split(". ")[-1].startswith("Next: ")


def test_the_verdict_admits_a_partial_audit_and_the_results_say_what_they_are_of(audited):
    result, output = audited
    assert "2% of their usual effort" in result.verdict.advice
    assert "covered only 2 of the 4 classes" in result.verdict.advice
    stored = json.loads((output / "results.json").read_text())["provenance"]
    assert stored["model_digest"] == hashlib.sha256((BUNDLED / "classifier.safetensors").read_bytes()).hexdigest()
    assert (stored["stickerproof"], len(stored["data_digest"])) == (sp.__version__, 64)


def test_gates_judge_the_named_defence_even_when_it_is_not_recommended(model, folder):
    gates = {"fail_under": 0.01, "max_silent": ["50%", "stop=0"], "min_clean": "keepRight=0.5", "max_untrusted": 0}
    result = sp.audit(model, folder, defenses=[always_wrong], **gates, **QUICK)
    assert result.verdict.recommended is None
    assert result.failures == [
        "always_wrong: adaptive accuracy is 0.000, under the required 0.01",
        "always_wrong: the share of silent errors is 1.000, over the allowed 0.5",
        "always_wrong: the share of silent errors for stop is 1.000, over the allowed 0",
        "always_wrong: clean accuracy for keepRight was not measured, for lack of test photos",
    ]


def test_a_baseline_shows_what_changed(audited, model, folder, tmp_path):
    worse = sp.load("bundled")
    worse.net.head[1].bias[model.classes.index("stop")] -= 1000
    changes = sp.audit(worse, folder, tmp_path, defenses=[], baseline=audited[1] / "results.json", **QUICK).changes
    assert "another model and the same photos" in changes.summary
    clean = changes.rows[0]
    assert (clean.figure, clean.before.value) == ("clean accuracy", audited[0].ca.value)
    assert clean.after.value < clean.before.value
    assert "Since the baseline" in (tmp_path / "report.html").read_text()


def test_results_of_version_1_serve_as_a_baseline(model, folder):
    changes = sp.audit(model, folder, defenses=["median3"], baseline=VERSION_1, **QUICK | {"adaptive": 0}).changes
    assert [row.figure for row in changes.rows] == ["clean accuracy", "DR"] * 2


def test_a_wrong_baseline_is_refused_before_the_work(model, folder, tmp_path):
    (tmp_path / "r.json").write_text('{"format": "audit", "version": 2}')
    with pytest.raises(sp.StickerproofError, match=r"r\.json: cannot read as the results"):
        sp.audit(model, folder, baseline=tmp_path / "r.json")


def test_a_named_defence_never_vanishes(model, folder, tmp_path):
    for name in ("stop", "yield"):
        for side, clip in (("train", 0), ("test", 1)):
            for file in folder.glob(f"{name}/*clip{clip}_*"):
                write(tmp_path / side / name / file.name, file.read_bytes())
    result = sp.audit(model, tmp_path, defenses=["reconst-seq-rank3"], **QUICK | {"adaptive": 0})
    assert [row.name for row in result.defenses] == ["reconst-seq-rank3"]
