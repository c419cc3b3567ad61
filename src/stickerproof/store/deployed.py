"""A file that `export` wrote, run as it is deployed: in ONNX Runtime, without waiting for PyTorch to start."""

import os
import shlex
from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from stickerproof.cores import CHUNK_PIXELS
from stickerproof.errors import StickerproofError
from stickerproof.models.onnx_metadata import HEADER, VERSION, WARNINGS, read_metadata
from stickerproof.models.predictions import Predictions


class Deployed:
    """A `Predictor`. `export` has checked the file, so it needs none of the trials that `load` gives a model."""

    passes = 1

    def __init__(self, content: bytes, path: Path) -> None:
        from stickerproof.models.onnx_session import OnnxSession  # other models need not wait for it

        self.session = OnnxSession(content, path)
        metadata = read_metadata(self.session.metadata, path)
        if not (metadata.version == VERSION and metadata.classes and self.session.size):
            raise StickerproofError(f"{path}: is not an export of version {VERSION}")
        self.classes, self.size, self.margin = metadata.classes, self.session.size, metadata.margin
        self.file: str | None = str(path)
        self.origin, self.track_bonus = shlex.quote(str(path)), metadata.track_bonus
        self.outputs = ["scores", *(name for name in WARNINGS if name in self.session.outputs)]
        self.images_at_once = max(1, CHUNK_PIXELS // (self.size[0] * self.size[1]))
        blank = np.zeros((1, *self.size, 3), np.uint8)
        if self.predict_pixels(blank).fields["scores"].shape != (1, len(self.classes)):
            raise StickerproofError(f"{path}: was changed after its export")

    def predict_pixels(self, pixels: NDArray[np.uint8]) -> Predictions:
        chunks = np.split(pixels, range(self.images_at_once, len(pixels), self.images_at_once))
        return Predictions.join([self._read_chunk(chunk) for chunk in chunks])

    def _read_chunk(self, pixels: NDArray[np.uint8]) -> Predictions:
        outputs = self.session.run(np.moveaxis(pixels, 3, 1) / np.float32(255), self.outputs)
        if not all((values < np.inf).all() for values in outputs):
            raise StickerproofError(f"{self.file}: gave NaN or infinity for an image, which is no answer")
        return Predictions(dict(zip(self.outputs, outputs, strict=True)), self.track_bonus)


def open_deployed(model: object) -> Deployed | None:
    """None for anything but a sound export of today's version. `load` opens the rest, or says what is wrong."""
    if isinstance(model, str | os.PathLike) and Path(model).suffix.lower() == ".onnx":
        with suppress(StickerproofError, OSError):
            content = Path(model).read_bytes()
            # A session is slow to start, and `load` would start a second for any other file.
            return Deployed(content, Path(model)) if HEADER.encode() in content else None
    return None
