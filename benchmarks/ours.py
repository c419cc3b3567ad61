"""Stickerproof's side of each contest."""

import io
from contextlib import redirect_stdout
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import Tensor

import stickerproof as sp
from benchmarks.contest import Turn, in_slices, timed, warmed
from benchmarks.inputs import BANK, CLASSES, DESIGN, MODELS, VIEWS, WORK, files_in
from benchmarks.networks import ResNet18
from benchmarks.passes import timing_passes
from benchmarks.plain import as_images, read
from stickerproof.cli import main
from stickerproof.compute import Dice
from stickerproof.data.images import open_image
from stickerproof.data.tensors import to_png
from stickerproof.defenses.inpainter import Inpainter
from stickerproof.files import write
from stickerproof.redesign.views import ARTWORK_SIDE, take_views
from stickerproof.scene.artwork import Signs


def defended(side: int, defense: str | None = None) -> sp.Classifier:
    if defense == "design":
        return sp.load(DESIGN)
    model = MODELS[side]
    bare = sp.load(model.architecture, weights=model.weights, classes=CLASSES, size=side)
    return sp.defend(bare, model.restorer if defense == "restorer" else defense, bank=BANK if defense else None)


def save_masks(side: int, defense: str) -> Turn:
    """So that a baseline works with the very same masks."""
    model = defended(side, defense)
    buffers = dict(getattr(model, "selector", model).named_buffers(recurse=False))
    return lambda *_: timed(save_file, buffers, WORK / f"masks-{defense}-{side}.safetensors")


def predict(side: int, defense: str | None, folder: str, count: int | None, single: bool = False) -> Turn:
    model = defended(side, defense)
    _solve_masks(model)

    def answer(images: Tensor) -> list[int]:
        return [
            label for batch in images.split(1 if single else len(images)) for label in model.predict(batch).tolist()
        ]

    return in_slices(as_images(read(files_in(Path(folder), count), side)), answer)


def decide_singly(side: int, defense: str, folder: str, count: int) -> Turn:
    """Unlike `predict`, this works out the trust too."""
    model, images = defended(side, defense), as_images(read(files_in(Path(folder), count), side))
    return in_slices(images, lambda batch: [int(model.decide_all(image).labels) for image in batch.split(1)])


def _solve_masks(model: sp.Classifier) -> None:
    if isinstance(inpainter := getattr(model, "repair", None), Inpainter):
        count = len(inpainter.is_hole)
        inpainter(torch.zeros(count, 3, *model.size), torch.arange(count))


def solve_masks(defense: str) -> Turn:
    """The work that a defence does once, and that `predict` leaves out."""
    model = defended(32, defense)
    return lambda *_: timed(_solve_masks, model)


def certify(side: int, defense: str, folder: str, count: int) -> Turn:
    model = defended(side, defense)
    return in_slices(as_images(read(files_in(Path(folder), count), side)), lambda batch: model.certify(batch).tolist())


def save_views() -> Turn:
    """Photograph the designed signs in colour and in monochrome."""
    names, dice = sp.load(DESIGN).classes, Dice(1)
    pictures = [open_image(DESIGN.parent / "signs" / f"{name}.png") for name in names]
    signs = Signs.of(names, pictures, [(0, 0, *picture.size) for picture in pictures], ARTWORK_SIDE)
    for monochrome in (False, True):
        photos = take_views(signs, 32, 1000, monochrome, dice).photos
        for number, (image, label) in enumerate(zip(photos.images, photos.labels, strict=True)):
            write(VIEWS / names[label] / f"{monochrome}-{number}.png", to_png(image))
    return lambda *_: (0, None)


def classify(side: int, folder: str) -> Turn:
    model = defended(side)
    return lambda *_: warmed(lambda: [answer.label for answer in sp.classify(model, folder)])


def command(arguments: list[object], threads: int | None) -> Turn:
    """A command is a thin call to the function of its name. The outcome is its time in passes."""
    if threads:
        torch.set_num_threads(threads)

    def turn(*_: object) -> tuple[float, float]:
        with timing_passes((ResNet18, "forward")) as watch, redirect_stdout(io.StringIO()):
            seconds, _ = timed(run)
        return seconds, watch.seconds

    def run() -> None:
        try:
            main([str(argument) for argument in arguments])
        except SystemExit as stop:
            if stop.code:
                raise

    return turn
