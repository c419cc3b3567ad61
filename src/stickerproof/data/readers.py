"""Read many crops, decoding each frame once, on several cores once that pays."""

import itertools
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from stickerproof.cores import thread_count
from stickerproof.data.crops import Crop, cut, region
from stickerproof.data.images import Size, open_frame
from stickerproof.errors import StickerproofError, errors_about
from stickerproof.progress import track

ALONE_SECONDS = 0.04  # about what starting other processes costs
MOST_READERS = 8  # each may hold a whole photo
PIXELS_AHEAD = 2**22


class Read(NamedTuple):
    """A crop's (height, width, 3) pixels, its size in the file, and the share of that height and width in its box."""

    pixels: NDArray[np.uint8]
    size: Size
    fill: tuple[float, float]


def read_crop(crop: Crop, size: Size) -> Read:
    """Read one crop at `size`."""
    return _cut(open_frame(crop.source), crop, size)


def read_all(crops: Sequence[Crop], size: Size) -> tuple[NDArray[np.uint8], NDArray[np.float64]]:
    """Read crops as bytes (count, 3, height, width), with each one's `Read.fill`. The first error is raised."""
    pixels, fills = np.empty((len(crops), 3, *size), np.uint8), np.empty((len(crops), 2))
    rows = [row for frame in _by_frame(crops) for row in frame]
    reads = track(read_each((crops[row] for row in rows), size), "Reading photos", len(rows))
    for row, read in zip(rows, reads, strict=True):
        if isinstance(read, StickerproofError):
            raise read
        pixels[row], fills[row] = read.pixels.transpose(2, 0, 1), read.fill
    return pixels, fills


def read_each(crops: Iterable[Crop], size: Size) -> Iterator[Read | StickerproofError]:
    """For each crop in turn, what `read_crop` returns or raises, in bounded memory."""
    readers = min(thread_count(), MOST_READERS) if _can_fork() else 1
    pool, spent = None, 0.0
    with ExitStack() as stack:
        for window in _windows(crops, max(readers, PIXELS_AHEAD // (size[0] * size[1]))):
            waiting = _by_frame(window)[::-1]
            done: dict[int, Read | StickerproofError] = {}
            for row in range(len(window)):
                if row not in done and readers > 1 and spent > ALONE_SECONDS:
                    # Processes, because threads queue for the interpreter's lock when images are small.
                    pool = pool or stack.enter_context(
                        ProcessPoolExecutor(readers, multiprocessing.get_context("fork"), _serve)
                    )
                    frames = [[window[other] for other in rows] for rows in reversed(waiting)]
                    # All of the window at once, or the readers would take cores from the model's threads.
                    with errors_about(window[row].source, "reading stopped at this file or one after it"):
                        reads = pool.map(partial(_read, size), frames, chunksize=-(-len(frames) // (16 * readers)))
                        done |= zip(itertools.chain(*reversed(waiting)), itertools.chain(*reads), strict=True)
                elif row not in done:
                    started, rows = time.perf_counter(), waiting.pop()
                    done |= zip(rows, _read(size, [window[other] for other in rows]), strict=True)
                    spent += time.perf_counter() - started
                yield done.pop(row)


def _windows(crops: Iterable[Crop], length: int) -> Iterator[list[Crop]]:
    """About `length` crops at a time, keeping together the neighbours that share a frame."""
    window: list[Crop] = []
    for crop in crops:
        if len(window) >= length and (crop.source != window[-1].source or len(window) >= 8 * length):
            yield window
            window = []
        window.append(crop)
    yield window


def _by_frame(crops: Sequence[Crop]) -> list[list[int]]:
    rows = defaultdict(list)
    for row, crop in enumerate(crops):
        rows[str(crop.source)].append(row)
    return list(rows.values())


def _read(size: Size, crops: list[Crop]) -> list[Read | StickerproofError]:
    """Read crops of one frame."""
    try:
        frame = open_frame(crops[0].source)
    except StickerproofError as error:
        return [error] * len(crops)
    reads: list[Read | StickerproofError] = []
    for crop in crops:
        try:
            reads.append(_cut(frame, crop, size))
        except StickerproofError as error:
            reads.append(error)
    return reads


def _cut(frame: Image.Image, crop: Crop, size: Size) -> Read:
    try:
        (left, top, right, bottom), box = region(frame, crop.box, crop.margin), region(frame, crop.box)
    except StickerproofError as error:
        raise StickerproofError(f"{crop.source}: {error}") from None
    height, width = bottom - top, right - left
    fill = (box[3] - box[1]) / height, (box[2] - box[0]) / width
    return Read(cut(frame, crop.box, size, crop.margin), (height, width), fill)


def _can_fork() -> bool:
    """Other ways to start a process would run the user's script again."""
    return sys.platform == "linux" and not multiprocessing.current_process().daemon


def _serve() -> None:
    """Leave Ctrl-C to the parent, and never outlive it."""

    def follow() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=follow, daemon=True).start()
