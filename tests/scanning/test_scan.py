import csv
import json
import math
import shutil
import weakref

import numpy as np
import pytest
import torch
from PIL import Image

import stickerproof as sp
from stickerproof.data.crops import cut
from stickerproof.data.faces import GRID
from stickerproof.data.layouts import list_crops
from stickerproof.models.decision import Decision
from stickerproof.scanning import batch
from stickerproof.scanning.drive import render_drive
from stickerproof.scanning.video import read_video
from stickerproof.scene.stickers import draw

BOX = [30, 20, 70, 60]  # where the detector in `fixed_detector` always finds a sign


class Redness(sp.Classifier):
    """Takes a red crop for its first class and trusts it, and distrusts any other. Remembers what it was shown."""

    def __init__(self, classes=("red", "other"), margin=None):
        super().__init__(classes, (16, 24))
        self.margin, self.shown = margin, []

    def judge(self, images):
        self.shown.append(images)
        red = (images[:, 0] - images[:, 1]).mean((1, 2))[:, None] - 0.3
        return Decision(torch.cat([9 * red, -9 * red], 1).log_softmax(1), torch.cat([red, -red.abs()], 1))


def frame_with(colour):
    frame = np.full((96, 160, 3), 90, np.uint8)
    frame[20:60, 30:70] = colour
    return frame


RED, BLUE = frame_with((220, 20, 20)), frame_with((20, 20, 220))


def test_a_drive_gives_one_answer_for_each_sign(model, drive):
    stop, give_way = sp.scan(model, drive.frames, detector=drive.detect, fps=drive.fps)
    assert (stop.track, stop.label, give_way.track, give_way.label) == (1, "stop", 2, "yield")
    assert stop.trusted is None
    assert stop.best_box[2] < 480 == stop.boxes[-1][3], "its last frame is cut by the edge, so it is not the best"


def test_a_stickered_sign_in_a_drive_stands_out(model, restorer):
    layout = torch.tensor([[[0.2, 0.25, 0.32, 0.65, 1, 1, 1], [0.68, 0.35, 0.8, 0.75, 0, 0, 0]]])
    layout[..., :4] *= GRID
    drive = render_drive(["stop", "stop"], {1: draw(layout)[0]}, (180, 320))
    clean, stickered = sp.scan(model, drive.frames, detector=drive.detect, defense=restorer, fps=drive.fps)
    assert clean.status == "trusted"
    assert stickered.status in ("untrusted", "tampered")


@pytest.mark.parametrize(("margin", "share"), [(None, 0), (0.25, 0.25), (math.inf, 0.1)])
def test_crops_are_cut_as_those_of_files_are(margin, share):
    model, frame = Redness(margin=margin), np.random.default_rng(0).integers(0, 256, (96, 160, 3), np.uint8)
    sp.scan(model, frame, detector=lambda _: [BOX])
    expected = cut(Image.fromarray(frame), tuple(BOX), model.size, share)
    assert np.array_equal((model.shown[-1][0].movedim(0, 2) * 255).round(), expected)


def test_a_live_camera_gets_each_sign_when_it_is_settled_and_no_frame_is_kept():
    taken = []

    def camera():
        while True:
            frame = RED.copy()
            taken.append(weakref.ref(frame))
            yield frame

    model = Redness()
    signs = sp.scan(model, camera(), detector=lambda _: [BOX] if len(taken) <= 100 else [])
    sign = next(signs)
    assert (sign.label, sign.trusted, len(sign.boxes), len(model.shown[-1])) == ("red", True, 100, 8)
    assert len(taken) < 130
    assert sum(frame() is not None for frame in taken) <= 3


def test_faint_boxes_keep_a_track_going_but_make_no_sign():
    confidences = iter([0.6] + [0.15] * 30 + [0.6])

    def find(_):
        confidence = next(confidences)
        return [[*BOX, confidence], [100, 20, 140, 60, 0.2]]

    (sign,) = sp.scan(Redness(), [RED] * 32, detector=find)
    assert len(sign.boxes) == 32


def test_the_detector_sees_some_frames_and_always_the_last():
    (sign,) = sp.scan(Redness(), [RED] * 11, detector=lambda _: [BOX], fps=30)
    assert [row[0] for row in sign.boxes] == [0, 4, 8, 10]


def test_the_outputs_keep_names_as_text_and_put_the_suspect_first(tmp_path, record):
    names = ["=1+1", "<script>alert(1)</script>"]
    video = record(tmp_path / "drive.mp4", [RED] * 4 + [frame_with(90)] * 30 + [BLUE] * 4)
    found = sp.scan(
        Redness(names), video, tmp_path / "out", detector=lambda frame: [BOX] * int(np.ptp(frame[40, 50]) > 99)
    )
    assert [(sign.label, sign.trusted) for sign in found] == [(names[0], True), (names[1], False)]

    stored = json.loads((tmp_path / "out/signs.json").read_text())
    assert (stored["version"], [sp.Sign.from_json(sign) for sign in stored["signs"]]) == (1, found)
    rows = csv.DictReader((tmp_path / "out/signs.csv").read_text(encoding="utf-8-sig").splitlines())
    assert [(row["label"], row["x1"]) for row in rows] == [("'=1+1", "30"), (names[1], "30")]
    page = (tmp_path / "out/report.html").read_text()
    assert "<script>" not in page
    assert page.index("&lt;script&gt;") < page.index("=1+1")
    outlines = [frame.pixels[45, 27].astype(int) for frame in read_video(tmp_path / "out/annotated/drive.mp4")]
    assert len(outlines) == 38
    assert (outlines[1].argmax(), np.ptp(outlines[20]) < 9, outlines[-1].argmax()) == (1, True, 0)  # green, none, red


def test_saved_crops_are_a_data_set_whose_tracks_are_the_signs(tmp_path, model, drive):

    sp.scan(model, drive.frames, tmp_path, detector=drive.detect, fps=drive.fps, crops=True)
    crops = list_crops(tmp_path / "crops")
    assert len(crops) > 20
    assert sorted(label for _, label in {crop.sign for crop in crops}) == ["stop", "yield"]


def test_a_damaged_video_gives_its_signs_an_error_and_exit_1(tmp_path, record, fixed_detector, cli):
    noise = np.random.default_rng(0).integers(0, 20, (20, *RED.shape), np.uint8)
    whole, cut_short = record(tmp_path / "whole.mp4", RED + noise), tmp_path / "cut.mp4"
    cut_short.write_bytes(whole.read_bytes()[: whole.stat().st_size // 2])
    (tmp_path / "empty.jpg").touch()
    given = ["scan", "bundled", cut_short, tmp_path / "empty.jpg", whole, "--detector", fixed_detector, "--json"]
    plain, written = cli(*given), cli(*given, "-o", tmp_path / "out")
    assert (plain.code, written.code, plain.out) == (1, 1, written.out)
    first, second = map(json.loads, plain.out.splitlines())
    assert (first["source"], first["trusted"], first["boxes"][0]) == (str(cut_short), None, [0, *BOX])
    assert len(first["boxes"]) < len(second["boxes"])
    for words in ("cut.mp4: is damaged after", "empty.jpg: is not an image", "Nothing vouches"):
        assert words in plain.err
        assert words in (tmp_path / "out/report.html").read_text()
    with pytest.raises(sp.StickerproofError, match="damaged") as raised:
        sp.scan("bundled", cut_short, detector=fixed_detector)
    assert len(raised.value.signs) == 1


def test_stills_of_one_name_get_a_picture_each_or_one_video_as_a_sequence(tmp_path, fixed_detector, cli):
    for name in ("a/1.png", "a/2.png", "b/1.png"):
        (tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(RED).save(tmp_path / "in" / name)
    given = ["scan", "bundled", tmp_path / "in", "--detector", fixed_detector, "--keep", "sign", "-o", tmp_path / "out"]
    for options, files in (([], ["1-2.jpg", "1.jpg", "2.jpg"]), (["--sequence"], ["a.mp4", "b.jpg"])):
        assert len(cli(*given, *options).out.splitlines()) == len(files)
        assert sorted(file.name for file in (tmp_path / "out/annotated").iterdir()) == files


def test_a_second_run_scans_only_the_videos_that_changed(tmp_path, model, record, fixed_detector, monkeypatch):
    videos = [record(tmp_path / f"{name}.mp4", [RED] * 3) for name in "abc"]
    first = sp.scan(model, videos[:2], tmp_path / "out", detector=fixed_detector)
    scanned, scan_each = [], batch.scan_each
    monkeypatch.setattr(
        batch, "scan_each", lambda scanner, sources: scanned.extend(sources) or scan_each(scanner, sources)
    )
    record(videos[1], [RED] * 5)
    shutil.rmtree(tmp_path / "out/.work/pictures")
    second = sp.scan(model, videos, tmp_path / "out", detector=fixed_detector)
    assert [source.path for source in scanned] == videos[1:]
    assert (second[0], second[1].boxes[-1][0]) == (first[0], 4)
    assert len(list((tmp_path / "out/annotated").iterdir())) == 3


def test_the_real_video_has_one_stop_sign(real, lisa_cnn):
    detector = real / "models/detectors/yolox-nano-coco.onnx"
    (sign,) = sp.scan(lisa_cnn, real / "data/video/us-stop-approach.mp4", detector=detector)
    assert (sign.label, sign.detected_as) == ("stop", "stop sign")
    assert sign.boxes[-1] == pytest.approx((110, 454, 200, 484, 232), abs=3)
