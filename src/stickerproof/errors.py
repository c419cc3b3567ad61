"""The errors that users are meant to read: one line that names the input and the cause."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class StickerproofError(Exception):
    """An input could not be used, or a job failed."""


class UsageError(StickerproofError, ValueError):
    """A setting is wrong, whatever the files hold."""


def listing(names: Iterable[object], most: int = 50) -> str:
    """Join names for a message, cutting a long list short."""
    words = [str(name) for name in names]
    return ", ".join(words[:most]) + (f" and {len(words) - most} more" if len(words) > most else "")


@contextmanager
def errors_about(culprit: object, doing: str) -> Iterator[None]:
    """Turn whatever a decoder or a user's code raises into an error that names `culprit`."""
    try:
        yield
    except StickerproofError:
        raise
    except Exception as error:
        strerror = getattr(error, "strerror", None)  # some subclasses of OSError keep other things there
        cause = strerror if isinstance(strerror, str) else " ".join(str(error).split()) or type(error).__name__
        raise StickerproofError(f"{culprit}: {doing}: {cause[:300]}") from error
