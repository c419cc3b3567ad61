"""A second pass over a source, once its signs are known: the annotated copy, each sign's best frame, and its crops."""

import io
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageOps

from stickerproof.data.crops import region
from stickerproof.data.images import Box, encode_png
from stickerproof.files import file_name, write
from stickerproof.scanning.detections import Pixels, cut_edges
from stickerproof.scanning.drawing import annotate, outline
from stickerproof.scanning.frames import Frame
from stickerproof.scanning.signs import Sign
from stickerproof.scanning.sources import DamagedSource, Source, is_still, with_progress
from stickerproof.scanning.video import write_video

MOST_CROPS = 30  # of one sign
SCENE_SIDE = 560
CLOSE_SIDE = 160


@dataclass(frozen=True)
class Pictures:
    """Files under `folder`, each named after its source's `stem`. Crops are saved if they have a `margin`."""

    folder: Path
    margin: float | None = None

    def best(self, stem: str, sign: Sign) -> tuple[Path, Path]:
        """The whole of a sign's best frame, and a close-up of it."""
        name = f"{stem}_track{sign.track}"
        return self.folder / "best" / f"{name}.jpg", self.folder / "best" / f"{name}_close.jpg"

    def draw(self, source: Source, stem: str, signs: Sequence[Sign]) -> None:
        frames = self._annotated(source, stem, signs)
        if is_still(source):
            for frame in frames:
                write(self.folder / "annotated" / f"{stem}.jpg", jpeg(Image.fromarray(frame.pixels), 90))
        else:
            write_video(self.folder / "annotated" / f"{stem}.mp4", frames)

    def _annotated(self, source: Source, stem: str, signs: Sequence[Sign]) -> Iterator[Frame]:
        crops = defaultdict(list)
        for sign in signs if self.margin is not None else ():
            for row in sign.boxes[:: -math.ceil(len(sign.boxes) / MOST_CROPS)]:
                crops[row[0]].append((sign, row[1:]))
        waiting, in_sight = sorted(signs, key=lambda sign: -sign.boxes[0][0]), []
        for frame in _up_to_damage(with_progress(source, "Drawing")):
            while waiting and waiting[-1].boxes[0][0] <= frame.index:
                in_sight.append(waiting.pop())
            in_sight = [sign for sign in in_sight if frame.index <= sign.boxes[-1][0]]
            for sign in in_sight:
                if sign.best_frame == frame.index:
                    self._save_best(stem, sign, frame.pixels)
            for sign, box in crops.pop(frame.index, ()):
                self._save_crop(stem, sign, box, frame)
            yield replace(frame, read=partial(annotate, frame.pixels, list(in_sight), frame.index))

    def _save_best(self, stem: str, sign: Sign, pixels: Pixels) -> None:
        image, (scene_file, close_file) = Image.fromarray(pixels), self.best(stem, sign)
        close = ImageOps.contain(image.crop(region(image, sign.best_box, 0.15)), (CLOSE_SIDE, CLOSE_SIDE))
        write(close_file, jpeg(close, 90))
        scene = ImageOps.contain(image, (SCENE_SIDE, SCENE_SIDE), Image.Resampling.HAMMING)
        box = np.array(sign.best_box) * scene.width / image.width + [-6, -6, 6, 6]
        outline(ImageDraw.Draw(scene), box, sign, 3)
        write(scene_file, jpeg(scene, 75))

    def _save_crop(self, stem: str, sign: Sign, box: Box, frame: Frame) -> None:
        """Folders are named after the model's answer, and files so that a sign's frames stay on one side of a split."""
        if not cut_edges(box, frame.pixels).any() or frame.index == sign.best_frame:
            image, track = Image.fromarray(frame.pixels), f"{stem}_track{sign.track}"
            crop = np.asarray(image.crop(region(image, box, self.margin or 0)))
            write(
                self.folder / "crops" / file_name(sign.label) / track / f"{track}_frame{frame.index}.png",
                encode_png(crop),
            )


def _up_to_damage(frames: Iterable[Frame]) -> Iterator[Frame]:
    with suppress(DamagedSource):  # the scan has reported it
        yield from frames


def jpeg(image: Image.Image, quality: int) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=quality)
    return buffer.getvalue()
