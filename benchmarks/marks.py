"""GTSRB's real stickers and graffiti: the only evidence that is not simulated.

python -m benchmarks.marks split gtsrb.csv      GTSRB's Train without the listed tracks, a fifth of it for testing
python -m benchmarks.marks MODEL RESTORER       score the listed tracks
"""

import csv
import sys
import zlib
from collections import defaultdict
from pathlib import Path

import torch
from scipy.stats import bootstrap, mannwhitneyu

import stickerproof as sp
from benchmarks.inputs import REAL
from benchmarks.tables import Table, markdown
from stickerproof.data.crops import Crop
from stickerproof.data.datasets import read_photos
from stickerproof.data.layouts import list_crops
from stickerproof.evaluation.rates import rate
from stickerproof.report.text import in_full


def marks() -> dict[str, bool]:
    """Whether each listed track is marked. The list is model-labelled."""
    with (REAL / "data/gtsrb-marks.csv").open() as file:
        return {Path(row["track"]).name: row["mark"] != "none" for row in csv.DictReader(file)}


def tracks() -> dict[str, list[Crop]]:
    found = defaultdict(list)
    for crop in list_crops(REAL / "data/gtsrb"):
        if crop.split == "train":
            found[crop.source.stem.rpartition("_")[0]].append(crop)
    return found


def write_split(path: str) -> None:
    listed = marks()
    with open(path, "w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["path", "label", "x1", "y1", "x2", "y2", "track", "split"])
        for name, crops in tracks().items():
            split = "train" if zlib.crc32(name.encode()) % 5 else "test"
            if name not in listed:
                table.writerows([crop.source.resolve(), crop.label, *crop.box, name, split] for crop in crops)


def auroc(marked: list[float], unmarked: list[float]) -> float:
    return mannwhitneyu(marked, unmarked).statistic / (len(marked) * len(unmarked))


def score(model: str, restorer: str) -> Table:
    bare, every, tampers = sp.load(model), tracks(), []
    safe = sp.defend(bare, restorer)
    yield ["Signs", "Photos read rightly, bare", "Defended", "Signs untrusted", "Signs with a tamper score over 0.5"]
    for title, wanted in (("Marked", True), ("No mark seen", False)):
        crops = [crop for name, is_marked in marks().items() if is_marked == wanted for crop in every[name]]
        photos = read_photos(crops, safe.size, safe.classes, safe.margin)
        own, frames = bare.decide_all(photos.at(bare.size).pixels), safe.decide_all(photos.pixels)
        signs = frames.by_track(photos.tracks)
        right = (rate(one.outcomes(photos.labels).right, photos.tracks) for one in (own, frames))
        flagged = (rate(flags, torch.arange(len(signs))) for flags in (~signs.trusted, signs.tamper > 0.5))
        yield [title, *map(in_full, (*right, *flagged))]
        tampers.append(signs.tamper.tolist())
    low, high = bootstrap(
        tampers, auroc, n_resamples=2000, vectorized=False, method="percentile", random_state=0
    ).confidence_interval
    yield ["AUROC of the tamper score, by sign", "", f"{auroc(*tampers):.3f} ({low:.2f} to {high:.2f})", "", ""]


if __name__ == "__main__":
    if sys.argv[1] == "split":
        write_split(sys.argv[2])
    else:
        print(markdown(list(score(*sys.argv[1:]))))
