"""Results go to standard output; progress and errors to standard error."""

import io
import logging
import re
import sys
import textwrap
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any

from stickerproof.progress import showing

if TYPE_CHECKING:
    from rich.progress import Progress

LOG_SECONDS = 30
WIDTH = 100


@contextmanager
def on_terminal() -> Iterator[None]:
    """Show progress, and what the library understood of its inputs. Escape what a pipe's encoding cannot hold."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    logger, handler = logging.getLogger("stickerproof"), _Noting()
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        with showing(progress_bars):
            yield
    finally:
        logger.removeHandler(handler)


class _Noting(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        note(record.getMessage())


def printable(text: str) -> str:
    """Keep a file or class name from breaking the line or steering the terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", lambda found: ascii(found[0])[1:-1], text)


def say(*lines: str) -> None:
    for line in lines:
        print(printable(line))


def say_wrapped(text: str) -> None:
    say(*textwrap.wrap(text, WIDTH))


def note(*lines: str) -> None:
    for line in lines:
        print(printable(line), file=sys.stderr)


def complain(message: str) -> None:
    note(f"error: {message}")


def show_table(rows: Sequence[Sequence[str]]) -> None:
    """The first row holds the headings. Plain columns paste and pipe well."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for name, *cells in rows:
        say(
            "  ".join(
                [name.ljust(widths[0]), *(cell.rjust(width) for cell, width in zip(cells, widths[1:], strict=True))]
            )
        )


def progress_bars(items: Iterable[Any], description: str, total: int) -> Iterator[Any]:
    """A bar on a terminal. In a log, a line now and then for a step that takes a while."""
    if sys.stderr.isatty() and total:
        yield from _with_bar(items, description, total)
        return
    due = time.monotonic() + 3
    for done, item in enumerate(items, 1):
        if time.monotonic() > due:
            note(f"{description}: {done} of {total}")
            due = time.monotonic() + LOG_SECONDS
        yield item


def _with_bar(items: Iterable[Any], description: str, total: int) -> Iterator[Any]:
    """Bars within bars share one display, which lasts while any of them does."""
    from rich.markup import escape

    bars = _bars(sys.stdout.isatty())
    task = bars.add_task(f"{escape(printable(description)):<32}", total=total)
    bars.start()
    try:
        for item in items:
            yield item
            bars.advance(task)
    finally:
        bars.remove_task(task)
        if not bars.tasks:
            bars.stop()


@cache
def _bars(shares_terminal: bool) -> Progress:
    """Results are printed above the bars only if they go to the terminal too; a pipe keeps its own."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True, soft_wrap=True)
    return Progress(console=console, refresh_per_second=2, transient=True, redirect_stdout=shares_terminal)
