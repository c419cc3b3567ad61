from collections import defaultdict

import numpy as np
import pytest

from stickerproof.scanning.detections import Detections
from stickerproof.scanning.tracking import Tracker
from stickerproof.scanning.views import View, Views

BLANK = np.zeros((400, 680, 3), np.uint8)  # so that nothing but their motion tells signs apart


def tracks_of(steps, frames=None):
    """`steps` are a tenth of a second apart, and each maps signs to their boxes. Returns each track's signs."""
    tracker, signs = Tracker(), defaultdict(set)
    for step, boxes in enumerate(steps):
        owners, _ = tracker.update(Detections.of(list(boxes.values())), frames[step] if frames else BLANK, step / 10)
        for track, sign in zip(owners, boxes, strict=True):
            signs[track].add(sign)
    return sorted("".join(sorted(names)) for names in signs.values())


def pole(distance):
    """Two signs, one on top of the other."""
    return {
        name: np.array([2, top, 2.7, top + 0.7]) * 600 / distance + [250, 250] * 2
        for name, top in (("a", -1.7), ("b", -1))
    }


def shaky_approach(seed):
    random, steps = np.random.default_rng(seed), []
    for step, distance in enumerate(np.arange(24, 4, -1.2)):
        shake = np.tile(random.normal(0, 2, 2), 2)
        steps.append({name: box + shake for name, box in pole(distance).items() if step < 1 or random.random() > 0.25})
    return steps


def test_two_signs_on_a_pole_nearly_always_stay_two_through_shake_misses_and_fast_growth():
    """They look the same here, so a sign that is seen alone is now and then taken for its neighbour."""
    assert sum(tracks_of(shaky_approach(seed)) == ["a", "b"] for seed in range(100)) >= 97


@pytest.mark.parametrize("hidden", ["a", "b", "ab"])
def test_a_sign_that_is_hidden_for_a_second_stays_one_track(hidden):
    steps = [pole(distance) for distance in np.arange(26, 5, -1.0)]
    for boxes in steps[7:17]:
        for name in hidden:
            del boxes[name]
    assert tracks_of(steps) == ["a", "b"]


def test_a_sign_in_the_same_place_much_later_is_another():
    assert tracks_of([{"a": [50, 50, 80, 80]}] * 5 + [{}] * 20 + [{"b": [50, 50, 80, 80]}] * 5) == ["a", "b"]


def test_a_jolt_of_the_camera_is_followed(drive):
    frame = drive.frames[8]
    (box, *_) = drive.detect(frame).boxes
    jolts = [0, 0, 0, 0, 0, 60, 0, -50, 0]
    assert tracks_of([{"a": box + [0, y] * 2} for y in jolts], [np.roll(frame, y, 0) for y in jolts]) == ["a"]


def test_a_sign_that_looks_different_does_not_take_over_a_track(drive):
    first, second = drive.frames[8], drive.frames[30]
    boxes = [drive.detect(frame).boxes[0] for frame in (first, second)]
    assert np.abs(boxes[0] - boxes[1]).max() < 12
    assert tracks_of([{"a": boxes[0]}] * 4 + [{}] * 8 + [{"b": boxes[1]}], [first] * 12 + [second]) == ["a", "b"]


def kept(sizes, cut=()):
    views = Views()
    for frame, size in enumerate(sizes):
        views.add(View(frame, BLANK, size, 1.0, frame not in cut))
        assert len(views.kept) <= 8
    return [view.frame for view in views.kept]


def test_views_are_near_whole_and_spread():
    frames = kept(1000 / np.linspace(50, 8, 100), cut=range(95, 100))
    assert frames[-1] == 94
    assert 70 < frames[0] < 90
    assert np.diff(kept([40] * 1000)).min() > 25
    assert kept([30, 40], cut=(0, 1)) == [0, 1]


def test_a_sign_that_slides_out_of_the_frame_stays_one_track(drive):
    found = [drive.detect(frame) for frame in drive.frames[::2]]
    steps = [{"ab"[kind]: box for kind, box in zip(one.classes, one.boxes, strict=True)} for one in found]
    assert min(box[2] - box[0] for boxes in steps for box in boxes.values() if box[2] == 480) < 40
    assert tracks_of(steps, drive.frames[::2]) == ["a", "b"]
