"""Writing that never leaves half a file, and never leaves its folder."""

import hashlib
import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias

from stickerproof.errors import StickerproofError, errors_about

PathLike: TypeAlias = str | os.PathLike[str]


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a temporary file that takes the place of `path` only if the block succeeds."""
    path = Path(path)
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    with errors_about(path, "cannot write"):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield partial
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def write(path: PathLike, content: bytes | str) -> None:
    """Write a whole file or nothing."""
    with replacing(path) as partial:
        partial.write_bytes(content.encode(errors="replace") if isinstance(content, str) else content)


def write_json(path: PathLike, content: object) -> None:
    """Write a whole JSON file or nothing."""
    write(path, json.dumps(content, indent=1, allow_nan=False) + "\n")


def output_folder(path: PathLike) -> Path:
    """Make a job's folder now, so that a bad path fails before the work and not after it."""
    with errors_about(path, "cannot make the output folder"):
        Path(path).mkdir(parents=True, exist_ok=True)
    return Path(path)


def output_file(path: PathLike, suffix: str, *inputs: object) -> Path:
    """Check before the work that `path` can take the result and is none of the job's `inputs`."""
    path = Path(path)
    if path.suffix.lower() != suffix or path.is_dir():
        raise StickerproofError(f"{path}: the output must be a {suffix} file")
    if any(isinstance(given, str | os.PathLike) and Path(given).resolve() == path.resolve() for given in inputs):
        raise StickerproofError(f"{path}: is an input of this job; choose another output file")
    output_folder(path.parent)
    return path


def file_name(name: str) -> str:
    """Make a class name safe as one path component; different names stay different.

    >>> file_name("stop"), file_name("../stop")
    ('stop', '_stop-3601b03e')
    """
    safe = re.sub(r"^\.+|[^\w .,()+-]", "_", name).replace("__", "_")[:80].strip()
    if safe == name and name:
        return name
    return f"{safe}-{hashlib.sha256(name.encode(errors='replace')).hexdigest()[:8]}"
