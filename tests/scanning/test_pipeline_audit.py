"""`audit --detector`, on small frames and a detector that is easy to reason about."""

import json
import shlex
import shutil

import cv2
import numpy as np
import pytest
import torch
from PIL import Image

import stickerproof as sp
from stickerproof.commands.audit import PreparedAudit
from stickerproof.data.faces import face_mask
from stickerproof.data.tensors import from_pixels, to_pixels
from stickerproof.scanning.audit import hunt, trials
from stickerproof.scanning.audit.mosaic import Mosaic, Tile
from stickerproof.scanning.audit.pose import estimate_pose
from stickerproof.scanning.audit.sites import Site, Target
from stickerproof.scanning.detections import Detections
from stickerproof.scanning.detectors import Detector
from stickerproof.scanning.letterbox import Letterbox
from stickerproof.scene.artwork import us_signs
from stickerproof.scene.stickers import draw
from stickerproof.settings.audit import AuditSettings

NAMES = ["stop", "yield"]
BOX = (30, 20, 70, 60)
QUICK = {"effort": 0.01, "signs": 2}


def sign_on_grey(name, side, shear=0.0):
    """A sign that fills its picture. With `shear`, its right side is lower by that share of its width."""
    signs = us_signs(128)
    rgba = to_pixels(signs.rgba[signs.names.index(name)])
    rgba = cv2.warpAffine(rgba, np.array([[1, 0, 0], [shear, 1, 64.0]]), (128, 256))
    left, top, width, height = cv2.boundingRect(rgba[..., 3])
    rgba = cv2.resize(rgba[top : top + height, left : left + width], (side, side), interpolation=cv2.INTER_AREA)
    return (0.9 * rgba[..., :3] + 90 * (1 - rgba[..., 3:] / 255)).astype(np.uint8)


def red_things(frame, threshold):
    """Finds red outlines, and calls a full one a stop sign. Its weak spot: it is as sure as their top middle is red."""
    red, rows = (frame[..., 0].astype(int) - frame[..., 1] > 60).astype(np.uint8), []
    closed = cv2.morphologyEx(red, cv2.MORPH_CLOSE, np.ones((9, 9), np.uint8))
    for contour in cv2.findContours(closed, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        left, top, width, height = cv2.boundingRect(contour)
        is_full = cv2.contourArea(cv2.convexHull(contour)) > 0.62 * width * height
        sureness = red[top + 2 : top + 2 + height // 6, left + width // 4 : left + width * 3 // 4 + 1]
        rows.append([left, top, left + width, top + height, sureness.sum() / max(sureness.size, 1), not is_full])
    return Detections.of(rows)


DETECTOR = Detector(red_things, NAMES)


class Wary(sp.Defended):
    """Trusts only an answer of very high confidence."""

    def judge(self, images):
        scores = self.model.scores(images)
        return sp.Decision(scores, scores + 0.2)


@pytest.fixture(scope="module")
def frames(tmp_path_factory):
    """A YOLO data set with two frames of each sign on each side of its split."""
    root, random = tmp_path_factory.mktemp("frames"), np.random.default_rng(0)
    (root / "data.yaml").write_text(f"train: images/train\nval: images/val\nnames: {NAMES}\n")
    for split in ("train", "val"):
        for kind in ("images", "labels"):
            (root / kind / split).mkdir(parents=True)
        for number, stem in enumerate("abcd"):
            frame = np.full((96, 160, 3), 90, np.uint8)
            frame[20:60, 30:70] = sign_on_grey(NAMES[number % 2], 40, 0.04 * (number + 4 * (split == "val")) - 0.15)
            noisy = (frame + random.normal(0, 3, frame.shape)).clip(0, 255).astype(np.uint8)
            Image.fromarray(noisy).save(root / "images" / split / f"{stem}{split}.png")
            (root / "labels" / split / f"{stem}{split}.txt").write_text(f"{number % 2} 0.3125 0.41667 0.25 0.41667")
    return root


@pytest.fixture(scope="module")
def audited(model, frames, tmp_path_factory):
    output = tmp_path_factory.mktemp("audit")
    gates = {"max_hidden": 0.1, "min_clean": 0.9, "max_silent": ["merge=0.5"]}
    return sp.audit(model, frames, output, detector=DETECTOR, defenses=[Wary], effort=0.25, **gates), output


def test_aimed_stickers_do_more_than_random_ones(audited):
    result, _ = audited
    alone, bare, guarded = result.pipelines
    assert [row.has_trust for row in result.pipelines] == [False, False, True]
    for row in result.pipelines:
        assert (row.clean.right.hits, row.clean.right.total) == (4, 4)
        assert (
            sum(share.hits for share in (row.aimed.right, row.aimed.flagged, row.aimed.silent, row.aimed.hidden)) == 4
        )
    assert bare.aimed.silent.hits > bare.random.silent.hits
    assert result.hideable.hits > alone.random.hidden.hits
    assert guarded.aimed.right.hits <= 4 - result.hideable.hits


def test_every_ending_keeps_to_the_threat(audited):
    for sign in audited[0].signs:
        face = face_mask("octagon" if sign.label == "stop" else "triangle-down")
        for by_trial in sign.endings.values():
            covers = {name: draw(torch.tensor(one.stickers).view(1, -1, 7))[0, 3] for name, one in by_trial.items()}
            assert covers["clean"].sum() == 0
            assert covers["random"].sum() > 0.13 * face.sum(), "or the aimed attack would look better than it is"
            assert all(cover.sum() <= 0.16 * face.sum() and not cover[~face].any() for cover in covers.values())


def test_the_saved_frames_scan_as_the_report_says(audited, model):
    result, output = audited
    stored = json.loads((output / "results.json").read_text())
    assert (stored["format"], stored["version"], stored["simulated"]) == ("pipeline-audit", 1, True)
    files = list((output / "frames").iterdir())
    assert files
    for file in files:
        sign = stored["signs"][int(file.stem.removeprefix("sign"))]
        ending = sign["endings"][result.pipelines[-1].title]["aimed"]
        found = sp.scan(model, file, detector=DETECTOR, defense=Wary, margin=result.margin)
        answers = [(one.label, one.trusted) for one in found if len(Target(file, BOX, 0).among([one.best_box]))]
        assert answers == ([] if ending["outcome"] == "hidden" else [(ending["label"], ending["trusted"])])
        changed = (np.array(Image.open(file)) != np.array(Image.open(sign["frame"]))).any(2)
        assert changed.sum() == changed[20:60, 30:70].sum() > 0


def test_gates_judge_the_defended_pipeline(audited):
    unmeasured, hidden = audited[0].failures
    assert unmeasured.startswith("Detector + Wary: the share of silent errors for merge was not measured")
    assert "can be hidden" in hidden


def test_a_search_that_breaks_the_threat_is_refused(model, frames, monkeypatch):
    monkeypatch.setattr(hunt.Hunt, "run", lambda self: self.layouts + torch.tensor([0, 0, 64, 64, 0, 0, 0]))
    with pytest.raises(sp.StickerproofError, match="broke the threat"):
        sp.audit(model, frames, detector=DETECTOR, **QUICK)


def test_the_command_resumes_and_prints_a_scan_that_runs(cli, frames, fixed_detector, restorer, tmp_path, monkeypatch):
    data = shutil.copytree(frames, tmp_path / "<b>frames")
    line = ["audit", "bundled", data, "--detector", fixed_detector, "--defense", restorer, "--keep", "sign"]
    line += ["--signs", 1, "--effort", 0.01, "--margin", 0.1, "-o", tmp_path / "out"]
    first = cli(*line)
    assert first.code == 0
    assert "own classes are left out" in first.err
    assert "1% of their usual effort" in first.out
    assert "<b>frames" not in (tmp_path / "out/report.html").read_text()
    (scan,) = [shlex.split(printed) for printed in first.out.splitlines() if "stickerproof scan" in printed]
    assert scan[-3:] == ["--margin", "0.1", "--keep=sign"]
    assert "stop" in cli(*(data / "images/val/aval.png" if word == "VIDEO" else word for word in scan[1:])).out

    monkeypatch.setattr(trials, "_Trials", None)
    again = cli(*line, "--min-clean", "merge=1")
    assert (again.code, again.out) == (1, first.out)
    for file in (data / "images/val").iterdir():
        file.write_bytes(file.read_bytes())
    with pytest.raises(TypeError, match="not callable"):
        cli(*line)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"detector": lambda _: []}, "finds none of 4 clean signs"),
        ({"defenses": ["oracle-reconst"]}, "no pipeline can hold it"),
        ({"defenses": ["reconst-seq-rank3"]}, "needs a mask bank"),
        ({"defenses": ["restorer"], "all_frames": True}, "frames that it is fitted on"),
        ({"sources": ["merge"]}, "no test signs of merge"),
        ({"margin": "whole"}, "margin must be a share"),
        ({"targets": ["stop"]}, "--target is for crops"),
        ({"detector": None, "max_hidden": 0}, "--max-hidden needs --detector"),
    ],
)
def test_mistakes_show_before_the_attack(settings, message, model, frames):
    with pytest.raises(sp.StickerproofError, match=message):
        sp.audit(model, frames, **{"detector": DETECTOR} | settings)


def test_crops_and_videos_are_not_labelled_frames(model, folder):
    with pytest.raises(sp.StickerproofError, match="has no boxes"):
        sp.audit(model, folder, detector=DETECTOR)
    with pytest.raises(sp.UsageError, match="needs labelled frames"):
        sp.audit(model, "drive.mp4", detector=DETECTOR)


@pytest.mark.parametrize("shear", [-0.2, 0, 0.15])
@pytest.mark.parametrize(("name", "shape"), [("stop", "octagon"), ("yield", "triangle-down")])
def test_a_sloping_sign_is_found_to_slope(name, shape, shear):
    pose = estimate_pose(from_pixels(sign_on_grey(name, 64, shear)[None]), face_mask(shape))
    assert float(pose[1, 0] / pose[1, 1]) == pytest.approx(shear, abs=0.06)


def test_noise_has_no_pose():
    assert estimate_pose(torch.rand(1, 3, 64, 64, generator=torch.manual_seed(0)), face_mask("octagon")) is None


def test_a_strip_slopes_with_its_sign(tmp_path):
    frame = np.full((120, 120, 3), 90, np.uint8)
    frame[20:100, 20:100] = sign_on_grey("stop", 80, 0.25)
    Image.fromarray(frame).save(tmp_path / "frame.png")
    site = Site(Target(tmp_path / "frame.png", (20, 20, 100, 100), 0), face_mask("octagon"), 0)
    black, white = site.close_ups(torch.tensor([[[30.0, 8, 34, 56, *[grey] * 3]] for grey in (0, 1)]))
    rows, columns = np.nonzero(white[..., 1].astype(int) - black[..., 1] > 100)
    assert np.polyfit(columns, rows, 1)[0] == pytest.approx(0.25, abs=0.09)


def test_a_mosaic_shows_each_sign_as_its_frame_would(frames):
    """Thirty tiles need several inputs, and the detector's scale is no round number."""

    def letterbox(size):
        return Letterbox(size, (128, 136))

    def find(frame, threshold):
        found = red_things(letterbox(frame.shape[:2]).fill(frame), threshold)
        return Detections(letterbox(frame.shape[:2]).to_frame(found.boxes), found.confidences, found.classes)

    detector, site = (
        Detector(find, letterbox=letterbox),
        Site(Target(frames / "images/val/aval.png", BOX, 0), face_mask("octagon"), 0),
    )
    close_ups = site.close_ups(torch.tensor([[[4.0, 18, 14, 19 + width / 2, 0, 0, 0]] for width in range(30)]))
    in_mosaic = Mosaic(detector, [Tile(site, detector, 12)] * 30).detect(close_ups)
    for tiled, whole in zip(in_mosaic, detector.detect(map(site.frame_with, close_ups), 0.01), strict=True):
        tiled = tiled[site.target.among(tiled.boxes)]
        assert tiled.boxes == pytest.approx(whole.boxes)
        assert tiled.confidences == pytest.approx(whole.confidences, abs=0.03)
    assert (
        len({round(float(found.confidences[0]), 2) for found in detector.detect(map(site.frame_with, close_ups), 0.01)})
        > 3
    )


def fitted_with(margin):
    def defense(model):
        defended = sp.Preprocessed(model, lambda images: images)
        defended.margin = margin
        return defended

    return defense


def test_defences_with_different_margins_need_one_to_be_chosen(model, frames):
    def margin(*defenses, **settings):
        return PreparedAudit(model, frames, AuditSettings(defenses=defenses, **settings)).data.margin

    with pytest.raises(
        sp.UsageError, match=r"different margins \(defense with --margin 0, defense #2 with --margin 0.2"
    ):
        margin(fitted_with(0.0), fitted_with(0.2))
    assert margin(fitted_with(0.0), fitted_with(0.2), margin=0.2) == 0.2
    assert margin("jpeg50", fitted_with(0.3), fitted_with(0.3)) == 0.3
