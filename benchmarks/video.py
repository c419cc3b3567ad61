"""`scan` and the audit of a pipeline, on real frames. Run `python -m benchmarks.video`, followed by one of:

speed                  against a plain loop, and memory
reading MODEL DEFENSE  stills, false boxes and approaches; both fitted on GTSRB
audit MODEL DEFENSE    100 signs under attack; the same two
stop-sign DEFENSE      the real video; a defence of LISA-CNN
"""

import itertools
import shutil
import statistics
import sys
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import torch

import stickerproof as sp
from benchmarks.approaches import FPS, GTSDB, LENGTH, Approach, labelled_frames, owner
from benchmarks.contest import Call, Turn, contest, timed
from benchmarks.inputs import MODELS, REAL, WORK
from benchmarks.tables import Table, duration, markdown, megabytes
from stickerproof.data.class_names import plain
from stickerproof.report.text import in_full
from stickerproof.scanning.audit.summary import table
from stickerproof.scanning.detections import Detections, overlaps
from stickerproof.scanning.detectors import Detector, open_detector
from stickerproof.scanning.frames import Frame
from stickerproof.scanning.video import write_video
from stickerproof.store.models import BUNDLED

DETECTOR = REAL / "models/detectors/yolov5n-gtsdb.onnx"
COCO_DETECTOR = REAL / "models/detectors/yolox-nano-coco.onnx"
TURNS = 5
APPROACHES = 30
DROPPED = 0.25  # the share of the detector's boxes that an approach loses
IN_VIDEO = 4  # approaches, of a second and a half each


def with_signs(count: int) -> list[Approach]:
    return [approach for approach in labelled_frames() if approach.labels][:count]


def make_video(repeats: int) -> Turn:
    def turn(*_: object) -> tuple[float, None]:
        pictures = itertools.chain.from_iterable(approach.frames() for approach in with_signs(IN_VIDEO) * repeats)
        frames = (Frame(index, index / FPS, partial(np.asarray, pixels)) for index, pixels in enumerate(pictures))
        return timed(write_video, video_of(repeats), frames)

    return turn


def video_of(repeats: int) -> Path:
    return WORK / f"drive-{repeats}.mp4"


def defended() -> sp.Classifier:
    return sp.defend("bundled", BUNDLED / "restorer.safetensors")


def with_cpu_time(work: Callable[[], object]) -> Turn:
    """The outcome is the seconds of CPU, and what the work returns."""

    def counted() -> tuple[float, object]:
        started, result = time.process_time(), work()
        return time.process_time() - started, result

    return lambda *_: timed(counted)


def scanning(repeats: int) -> Turn:
    """The work, here and in `plain_loop`, returns a frame and a box for every time that a sign was seen."""
    model, detector = defended(), open_detector(DETECTOR)
    return with_cpu_time(
        lambda: [row for sign in sp.scan(model, video_of(repeats), detector=detector) for row in sign.boxes]
    )


def plain_loop() -> Turn:
    model, detector = defended(), open_detector(DETECTOR)

    @torch.no_grad()
    def loop() -> list[list[int]]:
        reader, seen = cv2.VideoCapture(str(video_of(1))), []
        for index in itertools.count():
            is_read, frame = reader.read()
            if not is_read:
                break
            frame = cv2.cvtColor(frame, cv2.COLOR_BGR2RGB)
            for left, top, right, bottom in detector.detect([frame])[0].boxes.round().astype(int).tolist():
                crop = cv2.resize(frame[top:bottom, left:right], model.size[::-1])
                model.decide(torch.from_numpy(crop).permute(2, 0, 1)[None] / 255)
                seen.append([index, left, top, right, bottom])
        return seen

    return with_cpu_time(loop)


def speed() -> Table:
    WORK.mkdir(exist_ok=True)
    for repeats in (1, 10):
        if not video_of(repeats).exists():
            contest([Call("video.make_video", {"repeats": repeats})], 1)
    yield ["Work", "Wall time: median (range)", "CPU time: median (range)", "Peak memory", "Signs seen"]
    pair = contest([Call("video.scanning", {"repeats": 1}), Call("video.plain_loop", {})], TURNS)
    (long,) = contest([Call("video.scanning", {"repeats": 10})], 1)
    ours, theirs = (np.array([record.seconds, [cpu for cpu, _ in record.outcomes]]) for record in pair)
    seen = [signs_seen(record.outcomes[0][1]) for record in pair]
    for title, times, record, signs in zip(("`scan`", "Plain loop"), (ours, theirs), pair, seen, strict=True):
        yield [
            f"{title}, 6 s of 1360×800 video",
            *(_spread(row, " s") for row in times),
            megabytes(record),
            str(len(signs)),
        ]
    yield ["Times as fast, turn by turn", *map(_spread, theirs / ours), "–", f"{len(seen[0] & seen[1])} the same"]
    yield ["`scan`, ten times as long", duration(long.seconds[0]), duration(long.outcomes[0][0]), megabytes(long), "–"]


def _spread(values: np.ndarray, unit: str = "") -> str:
    return f"{statistics.median(values):.1f}{unit} ({min(values):.1f} to {max(values):.1f})"


def signs_seen(rows: list[list[int]]) -> set[tuple[int, int]]:
    """The true signs that any of the boxes is on, by approach and place."""
    truth = [approach.boxes_by_frame() for approach in with_signs(IN_VIDEO)]
    hits = ((frame // LENGTH, owner([(frame % LENGTH, *box)], truth[frame // LENGTH])) for frame, *box in rows)
    return {hit for hit in hits if hit[1] is not None}


def reading(model: sp.Classifier | str, defense: object = None) -> Table:
    """The model's classes must be GTSRB's numbers."""
    model, detector = sp.defend(model, defense), open_detector(DETECTOR)
    yield ["What", "Share", "Signs"]
    false_boxes = _on_other_things(model), _on_scenery(model)
    for title, count, total in [*_on_stills(model, detector), *false_boxes, *_on_approaches(model, detector)]:
        yield [title, f"{count / total:.3f}" if total else "–", f"{count} of {total}"]


def _on_stills(model: sp.Classifier, detector: Detector) -> list[tuple[str, int, int]]:
    counts, numbered = Counter(), replace(detector, names=())  # so that its classes come as GTSRB's numbers
    for still in labelled_frames():
        unclaimed = dict(enumerate(still.labels))
        for sign in sp.scan(model, still.file, detector=numbered):
            if (label := unclaimed.pop(owner(sign.boxes, still.boxes[None]), None)) is None:
                counts.update(false=1, false_trusted=sign.trusted is not False)
            else:
                is_read = plain(sign.label) == label
                counts.update(found=1, named=sign.detected_as == label, read=is_read)
                counts.update(
                    untrusted=is_read and sign.trusted is False, silent=not is_read and sign.trusted is not False
                )
        counts.update(signs=len(still.labels))
    return [
        ("GTSDB: signs found", counts["found"], counts["signs"]),
        ("Found, and named rightly by the detector", counts["named"], counts["signs"]),
        ("Found, and read rightly by `scan`", counts["read"], counts["signs"]),
        ("Of those, not trusted", counts["untrusted"], counts["read"]),
        ("Found, read wrongly, and not flagged", counts["silent"], counts["found"]),
        ("Boxes on no labelled sign that are not flagged", counts["false_trusted"], counts["false"]),
    ]


def _on_other_things(model: sp.Classifier) -> tuple[str, int, int]:
    """Trained on these frames, the sign detector makes few false boxes. COCO's finds cars, people and lights."""
    detector, signs = open_detector(COCO_DETECTOR, keep=range(80)), []
    for still in labelled_frames():
        found = sp.scan(model, still.file, detector=detector)
        signs += [sign for sign in found if not overlaps(np.array([sign.best_box]), still.boxes).any()]
    return "The COCO detector's boxes on other things that are not flagged", _unflagged(signs), len(signs)


def _unflagged(signs: list[sp.Sign]) -> int:
    return sum(sign.trusted is not False for sign in signs)


def _on_scenery(model: sp.Classifier) -> tuple[str, int, int]:
    random, signs = np.random.default_rng(0), []
    for still in labelled_frames():
        corners = random.uniform((0, 200), (1260, 600), (2, 2))
        boxes = np.hstack([corners, corners + random.uniform(20, 90, (2, 1))])
        clear = boxes[~overlaps(boxes, still.boxes).any(1)]
        signs += sp.scan(model, still.file, detector=lambda _, clear=clear: clear)
    return "Random boxes on scenery that are not flagged", _unflagged(signs), len(signs)


def _on_approaches(model: sp.Classifier, detector: Detector) -> list[tuple[str, int, int]]:
    counts, random = Counter(), np.random.default_rng(0)

    def unsteady(frame: np.ndarray, threshold: float) -> Detections:
        (found,) = detector.detect([frame], threshold)
        return found[random.random(len(found)) >= DROPPED]

    for approach in with_signs(APPROACHES):
        signs = list(sp.scan(model, approach.frames(), detector=Detector(unsteady), fps=FPS))
        owners = [owner(sign.boxes, approach.boxes_by_frame()) for sign in signs]
        for place, label in enumerate(approach.labels):
            tracks = [sign for sign, own in zip(signs, owners, strict=True) if own == place]
            is_right = [plain(sign.label) for sign in tracks] == [label]
            counts.update(signs=1, one=len(tracks) == 1, right=is_right, untrusted=is_right and not _unflagged(tracks))
    return [
        ("Approaches with shake and dropped boxes: one track a sign", counts["one"], counts["signs"]),
        ("One track, read rightly", counts["right"], counts["signs"]),
        ("Of those, not trusted", counts["untrusted"], counts["right"]),
    ]


def stop_sign(defense: str) -> Table:
    model = sp.load(MODELS[32].architecture, weights=MODELS[32].weights)
    yield ["Track", "Label", "Confidence", "Trusted", "Seconds"]
    for sign in sp.scan(model, REAL / "data/video/us-stop-approach.mp4", detector=COCO_DETECTOR, defense=defense):
        yield [*map(str, (sign.track, sign.label, sign.confidence, sign.trusted)), f"{sign.start} to {sign.end}"]


def audit(model: str, defense: str) -> Table:
    """The report is left in `.bench/pipeline`. Neither was fitted on these frames, so all of them may be used."""
    output = WORK / "pipeline"
    shutil.rmtree(output, ignore_errors=True)  # or it would resume
    work = partial(sp.audit, model, GTSDB, output, detector=DETECTOR, defenses=[defense], all_frames=True)
    seconds, (cpu_seconds, result) = with_cpu_time(work)()
    yield from table(result.pipelines)
    yield ["Can be hidden", "", "", "", in_full(result.hideable)]
    yield [f"{duration(seconds)}; CPU {duration(cpu_seconds)}, {torch.get_num_threads()} threads", "", "", "", ""]


if __name__ == "__main__":
    part, *arguments = sys.argv[1:] or ["speed"]
    parts = {"speed": speed, "reading": reading, "audit": audit, "stop-sign": stop_sign}
    print(markdown(list(parts[part](*arguments))) if part in parts else __doc__)
