import json
import subprocess
import sys

import numpy as np
import onnx
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import stickerproof as sp
from stickerproof.compute import Dice
from stickerproof.models import onnx_session
from stickerproof.store.deployed import open_deployed


def without_pytorch(*arguments):
    code = "import sys; sys.modules['torch'] = None; from stickerproof.cli import main; main()"
    run = subprocess.run([sys.executable, "-c", code, *map(str, arguments), "--json"], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    return [json.loads(line) for line in run.stdout.splitlines()]


@pytest.mark.parametrize("by_track", [False, True])
def test_an_export_classifies_without_pytorch_as_its_original_does(by_track, safe_onnx, restorer, folder):
    wanted = sp.classify("bundled", folder, defense=restorer, by_track=by_track)
    lines = without_pytorch("classify", safe_onnx, folder, *["--by-track"] * by_track)
    assert [(line["label"], line["trusted"]) for line in lines] == [(one.label, one.trusted) for one in wanted]
    for name in ("confidence", "tamper"):
        assert [line[name] for line in lines] == pytest.approx([getattr(one, name) for one in wanted], abs=2e-3)


def test_an_export_scans_without_pytorch(safe_onnx, restorer, real, tmp_path):
    video, detector = real / "data/video/us-stop-approach.mp4", real / "models/detectors/yolox-nano-coco.onnx"
    (line,) = without_pytorch("scan", safe_onnx, video, "--detector", detector, "--rate", 3)
    (wanted,) = sp.scan("bundled", video, detector=detector, defense=restorer, rate=3)
    assert (line["label"], line["trusted"]) == ("stop", wanted.trusted)
    assert line["tamper"] == pytest.approx(wanted.tamper, abs=2e-3)


def test_an_export_scans_into_a_folder(safe_onnx, photos, tmp_path):
    signs = sp.scan(safe_onnx, photos.images[:1], tmp_path / "out", detector=lambda frame: [[0, 0, 32, 32]])
    assert [sign.label for sign in signs] == [photos.classes[photos.labels[0]]]
    assert json.loads((tmp_path / "out/signs.json").read_text())["model"] == str(safe_onnx)


def test_an_export_that_was_changed_is_left_to_the_full_checks(safe_onnx, folder, tmp_path):
    graph = onnx.load(safe_onnx)
    next(entry for entry in graph.metadata_props if entry.key == "classes").value = '["stop", "yield"]'
    onnx.save(graph, tmp_path / "changed.onnx")
    assert open_deployed(safe_onnx)
    with pytest.raises(sp.StickerproofError, match=r"changed\.onnx: has 16 outputs but 2 class names"):
        sp.classify(tmp_path / "changed.onnx", folder)


def test_no_session_is_started_to_learn_that_a_file_is_no_export(real, monkeypatch):
    started = []
    monkeypatch.setattr(onnx_session, "start_session", started.append)
    assert open_deployed(real / "models/detectors/yolox-nano-coco.onnx") is None
    assert not started


@given(st.lists(st.integers(0, 4), min_size=1, max_size=12), st.integers(0, 99))
def test_predictions_pool_tracks_as_a_decision_does(tracks, seed):
    scores, trust, tamper = Dice(seed).normal(3, len(tracks), 3)
    frames = sp.Decision(scores.log_softmax(1), trust, tamper[:, 0].sigmoid(), track_bonus=0.7)
    wanted = frames.by_track(torch.tensor(tracks))
    rows = list(frames.as_predictions().by_track(tracks).rows(range(3)))
    assert [(row["label"], row["trusted"]) for row in rows] == list(
        zip(wanted.labels.tolist(), wanted.trusted.tolist(), strict=True)
    )
    assert np.allclose([row["confidence"] for row in rows], wanted.scores.exp().amax(1), atol=1e-4)
    assert np.allclose([row["tamper"] for row in rows], wanted.tamper, atol=1e-4)
