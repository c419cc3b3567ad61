"""Writing that never leaves half a file, and never leaves its folder."""

import hashlib
import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from stickerproof.errors import errors_about

type PathLike = str | os.PathLike[str]

RUN_MARKER = ".stickerproof-run.json"  # lies in every output folder, and lists what was written there
LONGEST_NAME = 200  # bytes
_UNSAFE = re.compile(
    r"""[%<>:"/\\|?*\x00-\x1f\x7f\ud800-\udfff] | ^[.\ ] | [.\ ]\Z
    | ^(?=(con|prn|aux|nul|com\d|lpt\d)\ *(\.|\Z)).  # devices on Windows""",
    re.IGNORECASE | re.VERBOSE,
)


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


def file_name(name: str) -> str:
    """Make a class name one harmless path component on any system. `urllib.parse.unquote` gives the name back.

    >>> file_name("men's"), file_name("../stop"), file_name("CON")
    ("men's", '%2E.%2Fstop', '%43ON')
    """
    safe = _UNSAFE.sub(lambda found: "".join(f"%{byte:02X}" for byte in found[0].encode(errors="surrogatepass")), name)
    if 0 < len(safe.encode()) <= LONGEST_NAME:
        return safe
    start = safe.encode()[: LONGEST_NAME // 2].decode(errors="ignore")
    return f"{start}-{hashlib.sha256(safe.encode()).hexdigest()[:8]}"
