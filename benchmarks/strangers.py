"""Real things that are no US sign: German signs, and scenery from GTSDB's frames.

python -m benchmarks.strangers strangers.csv     for `audit --strangers`
"""

import csv
import sys

import numpy as np

from benchmarks.inputs import REAL
from stickerproof.data.layouts import list_crops
from stickerproof.scanning.detections import overlaps

SHARED_WITH_THE_US = ("13", "14")  # yield and stop


def main(path: str) -> None:
    signs = [crop for crop in list_crops(REAL / "data/gtsrb") if crop.split == "test"]
    rows = [[crop.source.resolve(), *crop.box] for crop in signs[::3] if crop.label not in SHARED_WITH_THE_US]
    random, labelled = np.random.default_rng(0), list_crops(REAL / "data/gtsdb/gt.txt")
    for frame in sorted({crop.source for crop in labelled}):
        corners = random.integers((0, 200), (1260, 600), (2, 2))
        boxes = np.hstack([corners, corners + random.integers(20, 90, (2, 1))])
        taken = np.array([crop.box for crop in labelled if crop.source == frame])
        rows += [[frame.resolve(), *box] for box in boxes[~overlaps(boxes, taken).any(1)]]
    with open(path, "w", newline="") as file:
        csv.writer(file).writerows([["path", "x1", "y1", "x2", "y2"], *rows])


if __name__ == "__main__":
    main(sys.argv[1])
