"""Progress of long jobs. The library is silent unless a caller installs a display."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

type Display = Callable[[Iterable[Any], str, int], Iterable[Any]]

_display: ContextVar[Display | None] = ContextVar("display", default=None)


def track[Item](items: Iterable[Item], description: str, total: int) -> Iterable[Item]:
    """Pass `items` through the installed display, if there is one."""
    display = _display.get()
    return display(items, description, total) if display else items


@contextmanager
def showing(display: Display) -> Iterator[None]:
    """Send progress to `display(items, description, total)`, which yields the items."""
    token = _display.set(display)
    try:
        yield
    finally:
        _display.reset(token)


def tell(line: str) -> None:
    """Say what was understood of an input. It is logged, and the command line shows it on standard error."""
    logging.getLogger("stickerproof").info(line)
