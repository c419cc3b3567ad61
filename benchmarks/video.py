"""`scan`: its speed against a plain loop, its memory, and how well it reads real frames.

`python -m benchmarks.video` prints the first two. Followed by `MODEL [DEFENSE]`, fitted on GTSRB, it prints the last.
"""

import itertools
import sys
from collections import Counter
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import torch

import stickerproof as sp
from benchmarks.approaches import FPS, LENGTH, Approach, labelled_frames, owner
from benchmarks.contest import Call, Turn, contest, timed
from benchmarks.goals import HEADINGS, row
from benchmarks.inputs import REAL, WORK
from benchmarks.tables import Table, duration, markdown, megabytes
from stickerproof.data.class_names import plain
from stickerproof.scanning.detections import Detections, overlaps
from stickerproof.scanning.detectors import Detector, open_detector
from stickerproof.scanning.frames import Frame
from stickerproof.scanning.video import write_video
from stickerproof.store.models import BUNDLED

DETECTOR = REAL / "models/detectors/yolov5n-gtsdb.onnx"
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


def scanning(repeats: int) -> Turn:
    """The outcome, here and in `plain_loop`, is a frame and a box for every time that a sign was seen."""
    model, detector = defended(), open_detector(DETECTOR)
    return lambda *_: timed(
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

    return lambda *_: timed(loop)


def speed() -> Table:
    WORK.mkdir(exist_ok=True)
    for repeats in (1, 10):
        if not video_of(repeats).exists():
            contest([Call("video.make_video", {"repeats": repeats})], 1)
    yield HEADINGS
    pair = contest([Call("video.scanning", {"repeats": 1}), Call("video.plain_loop", {})], 3)
    ours, theirs = (signs_seen(record.outcomes[0]) for record in pair)
    same = f"{len(ours)} / {len(theirs)} signs, {len(ours & theirs)} the same"
    yield row("`scan`, 6 s of 1360×800 video", pair, 2, same, [min(record.seconds) for record in pair])
    (long,) = contest([Call("video.scanning", {"repeats": 10})], 1)
    yield ["The same, ten times as long", duration(long.seconds[0]), "–", "–", "–", megabytes(long), "–"]


def signs_seen(rows: list[list[int]]) -> set[tuple[int, int]]:
    """The true signs that any of the boxes is on, by approach and place."""
    truth = [approach.boxes_by_frame() for approach in with_signs(IN_VIDEO)]
    hits = ((frame // LENGTH, owner([(frame % LENGTH, *box)], truth[frame // LENGTH])) for frame, *box in rows)
    return {hit for hit in hits if hit[1] is not None}


def quality(model: sp.Classifier | str, defense: object = None) -> Table:
    """The model's classes must be GTSRB's numbers."""
    model, detector = sp.defend(model, defense), open_detector(DETECTOR)
    yield ["What", "Share", "Signs"]
    for title, count, total in [*_on_stills(model, detector), _on_scenery(model), *_on_approaches(model, detector)]:
        yield [title, f"{count / total:.3f}" if total else "–", f"{count} of {total}"]


def _on_stills(model: sp.Classifier, detector: Detector) -> list[tuple[str, int, int]]:
    counts, numbered = Counter(), Detector(detector.find)  # so that its classes come as GTSRB's numbers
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


def _on_scenery(model: sp.Classifier) -> tuple[str, int, int]:
    """This detector was trained on these frames, so it makes too few false boxes to count."""
    random, signs = np.random.default_rng(0), []
    for still in labelled_frames():
        corners = random.uniform((0, 200), (1260, 600), (2, 2))
        boxes = np.hstack([corners, corners + random.uniform(20, 90, (2, 1))])
        clear = boxes[~overlaps(boxes, still.boxes).any(1)]
        signs += sp.scan(model, still.file, detector=lambda _, clear=clear: clear)
    return "Random boxes on scenery that are not flagged", sum(sign.trusted is not False for sign in signs), len(signs)


def _on_approaches(model: sp.Classifier, detector: Detector) -> list[tuple[str, int, int]]:
    counts, random = Counter(), np.random.default_rng(0)

    def unsteady(frame: np.ndarray, threshold: float) -> Detections:
        (found,) = detector.detect([frame], threshold)
        return found[random.random(len(found)) >= DROPPED]

    for approach in with_signs(APPROACHES):
        signs = list(sp.scan(model, approach.frames(), detector=Detector(unsteady), fps=FPS))
        owners = [owner(sign.boxes, approach.boxes_by_frame()) for sign in signs]
        for place, label in enumerate(approach.labels):
            answers = [plain(sign.label) for sign, own in zip(signs, owners, strict=True) if own == place]
            counts.update(signs=1, one=len(answers) == 1, right=answers == [label])
    return [
        ("Approaches with shake and dropped boxes: one track a sign", counts["one"], counts["signs"]),
        ("One track, read rightly", counts["right"], counts["signs"]),
    ]


if __name__ == "__main__":
    print(markdown(list(quality(*sys.argv[1:]) if sys.argv[1:] else speed())))
