import pickle

import numpy as np
import pytest
import torch
from onnx import helper

from stickerproof import StickerproofError, UsageError
from stickerproof.data.images import open_frame
from stickerproof.scanning.detections import Detections, overlaps
from stickerproof.scanning.detectors import open_detector

RED = np.full((80, 320, 3), (255, 0, 0), np.uint8)  # halved, it fills 40 of the input's 96 rows
BOX = [60, 20, 100, 52]
NAMES = {"names": "{0: 'car', 1: 'stop sign'}", "stride": "32"}
CENTRED, AT_THE_TOP = [40, 46, 20, 16], [40, 18, 20, 16]  # the box in the input, by its centre and sides
CORNERS = [30, 38, 50, 54]
SCORE = -1  # see `save_detector`
CELLS = 12 * 20 + 6 * 10 + 3 * 5


def dense(count, row, at=0, idle=(150, 90, 8, 8)):
    rows = np.zeros((count, len(row)))
    rows[:, :4], rows[at] = idle, row
    return rows[None]


V5 = {"output0": dense(3 * CELLS, [*CENTRED, 1, 0, SCORE])}
V8 = {"output0": dense(CELLS, [*CENTRED, 0, SCORE]).mT}
DECODED = {"output": dense(CELLS, [*AT_THE_TOP, 1, 0, SCORE])}
SUPPRESSED = {"output0": dense(300, [*CORNERS, SCORE, 1], idle=0)}
# In column 2 and row 1 of the grid of stride 16.
RAW = {"output": dense(CELLS, [0.5, 0.125, np.log(20 / 16), 0, 1, 0, SCORE], at=240 + 12, idle=-0.2)}
FOCUS = (
    [helper.make_node("Slice", ["images", "from", "to"], ["sliced"]), helper.make_node("Exp", ["sliced"], ["sides"])],
    {"from": [0], "to": [1]},
)
OWN_SCALING = (
    [helper.make_node("Div", ["images", "white"], ["scaled"]), helper.make_node("Conv", ["scaled", "kernel"], ["map"])],
    {"white": np.float32(255), "kernel": np.ones((1, 3, 1, 1), np.float32)},
)
RGB = {"pixels": "rgb-1"}
EXPORTS = {
    "yolov5": (V5, {}, {}),
    "yolov5 in shares": (
        {"output": dense(3 * CELLS, [*np.divide(CENTRED, [160, 96] * 2), 1, 0, SCORE], idle=0.9)},
        {},
        {},
    ),
    "yolov8": (V8, {}, {}),
    "yolov8 of any size": (V8, {"shape": ("n", 3, "h", "w"), "metadata": NAMES | {"imgsz": "[96, 160]"}}, {}),
    "yolov8 in pairs": ({"output0": V8["output0"].repeat(2, 0)}, {"shape": (2, 3, 96, 160)}, {}),
    "yolov8 with masks": (
        {"output0": dense(CELLS, [*CENTRED, 0, SCORE, *[7] * 32]).mT, "output1": [0]},
        {"metadata": NAMES},
        {},
    ),
    "raw yolox": (RAW, {"pixels": "bgr-255"}, {}),
    "decoded yolox": (DECODED, {"pixels": "bgr-255", "first": FOCUS}, {}),
    "decoded yolox, when told": (DECODED, {"pixels": "bgr-255"}, {"layout": "yolox"}),
    "ultralytics with suppression": (SUPPRESSED, {"metadata": NAMES}, {}),
    "yolov7 with suppression": ({"output": [[0, *CORNERS, 1, SCORE]]}, {}, RGB),
    "other columns": ({"output": [[0, 1, SCORE, *CORNERS]]}, {}, {"layout": "batch,class,score,x1,y1,x2,y2", **RGB}),
    "four outputs": (
        {"num_dets": [[1]], "boxes": [[CORNERS, [0, 30, 9, 39]]], "scores": [[SCORE, 0.8]], "labels": [[1, 1]]},
        {},
        RGB,
    ),
    "two outputs": ({"dets": [[[*CORNERS, SCORE]]], "labels": [[1]]}, {"pixels": "bgr-255"}, {"pixels": "bgr-255"}),
}


@pytest.mark.parametrize(("outputs", "file", "options"), EXPORTS.values(), ids=EXPORTS)
def test_every_layout_gives_the_box_in_the_frames_own_pixels(tmp_path, save_detector, outputs, file, options):
    detector = open_detector(save_detector(tmp_path / "d.onnx", outputs, **file), **options)
    (found,) = pickle.loads(pickle.dumps(detector)).detect([RED])
    assert found.boxes.tolist() == [pytest.approx(BOX, abs=1e-3)]
    assert (found.confidences.tolist(), found.classes.tolist()) == ([pytest.approx(0.9)], [1])


@pytest.mark.parametrize(
    ("outputs", "file", "options", "asked"),
    [
        (DECODED, {}, {}, "several detectors.*--layout"),
        (SUPPRESSED, {}, {}, "--detector-pixels"),
        (V5, {"first": OWN_SCALING}, {}, "--detector-pixels"),
        (V5, {"shape": (1, 3, "h", "w")}, {}, "--detector-size"),
        ({"output": [[0, 1, SCORE, *CORNERS]]}, {}, RGB, "read as batch.*--layout"),
        ({"output": dense(3 * CELLS, [*CENTRED, 4, -6, 3])}, {}, {}, "scores are not from 0 to 1"),
        ({"scores": [[0.1] * 16]}, {}, {}, r"as a classifier does.*scores \(1, 16\)"),
        (V5, {}, {"layout": "yolov99"}, "unknown layout"),
        (V5, {"metadata": NAMES}, {"keep": "yield"}, "no class 'yield'.*car, stop sign"),
        (V5, {}, {"keep": 2}, "no class '2'"),
    ],
)
def test_what_is_not_certain_is_asked_for(tmp_path, save_detector, outputs, file, options, asked):
    with pytest.raises(UsageError, match=asked):
        open_detector(save_detector(tmp_path / "d.onnx", outputs, **file), **options).detect([RED])


def test_classes_are_kept_by_name_or_index(tmp_path, save_detector):
    path = save_detector(tmp_path / "d.onnx", V8, metadata=NAMES)
    counts = [len(open_detector(path, keep).detect([RED])[0]) for keep in ("Stop_Sign", 1, "car", ["car", "1"])]
    assert counts == [1, 1, 0, 1]
    for names in ("\ufeffVorfahrt\r\nHalt\r\n", "1: Halt\n0: Vorfahrt\n", "id,name\n0,Vorfahrt\n1,Halt\n"):
        path.with_suffix(".classes.txt").write_text(names, encoding="utf-8")
        assert open_detector(path, "halt").keep == (1,)


def test_names_in_metadata_are_never_run(tmp_path, save_detector):
    path = save_detector(tmp_path / "d.onnx", V8, metadata={"names": f"open({str(tmp_path / 'ran')!r}, 'w')"})
    with pytest.raises(StickerproofError, match=r"d\.onnx"):
        open_detector(path)
    assert not (tmp_path / "ran").exists()


def test_a_function_gets_bytes_and_its_boxes_are_clipped_and_suppressed():
    def find(frame):
        assert np.array_equal(frame, RED)
        return torch.tensor(
            [[10, 10, 40, 40, 0.6, 3], [11, 11, 41, 41, 0.7, 4], [300, -9, 350, 30, 0.5, 3], [99, 9, 120, 30, 0.1, 3]]
        )

    (found,) = open_detector(find).detect(torch.tensor(RED).permute(2, 0, 1)[None] / 255)
    assert found.boxes.tolist() == [[11, 11, 41, 41], [300, 0, 320, 30]]


@pytest.mark.parametrize(
    "rows", [[[50, 50, 20, 20]], [[0.1, 0.1, 0.4, 0.4]], [[1, 2, 30, 40, 7, 0.5]], [1, 2, 3, 4], "no"]
)
def test_boxes_in_another_form_are_refused(rows):
    with pytest.raises(StickerproofError, match="cannot find boxes"):
        open_detector(lambda frame: rows).detect([RED])


def test_the_real_yolov5_finds_and_names_gtsdbs_signs(real):
    detector = open_detector(real / "models/detectors/yolov5n-gtsdb.onnx")
    rows = [line.split(";") for line in (real / "data/gtsdb/gt.txt").read_text().split()[:20]]
    named = 0
    for name, *box, label in rows:
        (found,) = detector.detect([open_frame(real / "data/gtsdb/images" / name)])
        overlap = overlaps(Detections.of([box]).boxes, found.boxes)[0]
        assert overlap.max() > 0.5
        named += found.classes[overlap.argmax()] == int(label)
    assert named >= 14
