"""A finished design, on photos unlike those that it was trained on.

python -m benchmarks.designs DESIGN [PHOTOS]     DESIGN is a folder from `design`; PHOTOS, real ones of its classes
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from PIL import Image

import stickerproof as sp
from benchmarks.tables import markdown
from stickerproof.compute import Dice
from stickerproof.data.datasets import read_dataset
from stickerproof.data.photos import Photos
from stickerproof.data.tensors import to_bytes
from stickerproof.evaluation.rates import rate
from stickerproof.files import file_name
from stickerproof.jobs.runner import Jobs
from stickerproof.redesign.assessment import judge_views, repaint
from stickerproof.redesign.views import ARTWORK_SIDE, SIGN_WIDTHS, take_views
from stickerproof.report.text import in_full
from stickerproof.scene.artwork import Signs
from stickerproof.scene.conditions import reboxed
from tests.redesign.second_camera import photograph

VIEWS, FEWER = 2000, 600


def open_design(folder: str | Path, device: str = "cpu") -> tuple[sp.Classifier, list[Image.Image], Signs]:
    model = sp.load(Path(folder) / "model.safetensors", device=device)
    pictures = [Image.open(Path(folder) / "signs" / f"{file_name(name)}.png") for name in model.classes]
    signs = Signs.of(model.classes, pictures, [(0, 0, *picture.size) for picture in pictures], ARTWORK_SIDE)
    return model, pictures, signs.to(model.device)


def through_second_camera(model: sp.Classifier, pictures: list[Image.Image], count: int, monochrome: bool) -> Photos:
    """Each class at each width in turn, resized as a file would be."""
    random, labels = np.random.default_rng(int(monochrome)), torch.arange(count) % len(pictures)
    signs = [np.asarray(picture.reduce(max(1, picture.width // 384))) for picture in pictures]
    crops = []
    for index, label in enumerate(labels):
        crop = photograph(signs[label], SIGN_WIDTHS[index // len(signs) % len(SIGN_WIDTHS)], monochrome, random)
        crops.append(np.asarray(Image.fromarray(crop).resize(model.size[::-1], Image.Resampling.BILINEAR)))
    return Photos(torch.tensor(np.stack(crops)).movedim(3, 1), labels, torch.arange(count), model.classes)


def main(folder: str, photos: str | None = None) -> None:
    (model, pictures, signs), dice = open_design(folder), Dice(1)
    sets = {
        "Second camera, colour": through_second_camera(model, pictures, VIEWS, False),
        "Second camera, monochrome": through_second_camera(model, pictures, VIEWS, True),
    }
    views = take_views(signs, model.size[0], FEWER, False, dice).photos
    for most in (0.05, 0.15):
        moved = reboxed(views.images, dice.uniform(-most, most, len(views), 4))
        sets[f"Each edge of the crop moved by up to {most:.0%}"] = replace(views, pixels=to_bytes(moved))
    if photos:
        real = read_dataset(photos, model.size, model.classes).test.spread(FEWER, dice)
        sets |= {"Real photos, repainted": repaint(real, signs, real.labels, dice), "Real photos, as they are": real}
    rows = [["Photos", "Right", "Untrusted", "Certified"]]
    for name, taken in sets.items():
        found = judge_views(model, taken, Jobs())
        rows.append([name, *(in_full(rate(found[kind], taken.tracks)) for kind in ("right", "untrusted", "certified"))])
    print(markdown(rows))


if __name__ == "__main__":
    main(*sys.argv[1:])
