"""Results go to standard output; progress and errors to standard error."""

import re
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import typer

LOG_SECONDS = 30


def printable(text: str) -> str:
    """Keep a file or class name from breaking the line or steering the terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", lambda found: ascii(found[0])[1:-1], text)


def say(*lines: str) -> None:
    for line in lines:
        typer.echo(printable(line))


def complain(message: str) -> None:
    typer.echo(f"error: {printable(message)}", err=True)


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
        from rich.console import Console
        from rich.markup import escape
        from rich.progress import track

        yield from track(
            items,
            f"{escape(printable(description)):<32}",
            total,
            console=Console(stderr=True),
            refresh_per_second=2,
            transient=True,
        )
        return
    due = time.monotonic() + 3
    for done, item in enumerate(items, 1):
        if time.monotonic() > due:
            typer.echo(f"{printable(description)}: {done} of {total}", err=True)
            due = time.monotonic() + LOG_SECONDS
        yield item
