"""Read many image files, on several cores once that pays."""

import itertools
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import TypeAlias

import numpy as np
import torch
from numpy.typing import NDArray

from stickerproof.data.images import Box, Size, read_pixels
from stickerproof.errors import StickerproofError, errors_about
from stickerproof.files import PathLike

Wanted: TypeAlias = tuple[PathLike, Box | None]
Read: TypeAlias = tuple[NDArray[np.uint8], Size] | StickerproofError

ALONE_SECONDS = 0.04  # about what starting other processes costs
MOST_READERS = 8  # each may hold a whole photo
PIXELS_AHEAD = 2**22


def read_each(wanted: Iterable[Wanted], size: Size) -> Iterator[Read]:
    """For each file in turn, what `read_pixels` returns or raises."""
    remaining, spent = iter(wanted), 0.0
    readers = min(torch.get_num_threads(), MOST_READERS) if _can_fork() else 1
    for one in remaining:
        if readers > 1 and spent > ALONE_SECONDS:
            yield from _read_together(itertools.chain([one], remaining), size, readers)
            return
        started = time.perf_counter()
        result = _read(size, one)
        spent += time.perf_counter() - started
        yield result


def _read_together(remaining: Iterator[Wanted], size: Size, readers: int) -> Iterator[Read]:
    """Uses processes, because threads queue for the interpreter's lock when images are small."""
    with ProcessPoolExecutor(readers, multiprocessing.get_context("fork"), _serve) as pool:
        while window := list(itertools.islice(remaining, max(readers, PIXELS_AHEAD // (size[0] * size[1])))):
            with errors_about(window[0][0], "reading stopped at this file or one after it"):
                results = list(pool.map(partial(_read, size), window, chunksize=-(-len(window) // (16 * readers))))
            yield from results  # only now, or the readers would take cores from the model's threads


def _read(size: Size, wanted: Wanted) -> Read:
    try:
        return read_pixels(wanted[0], size, wanted[1])
    except StickerproofError as error:
        return error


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
