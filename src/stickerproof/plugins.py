"""Users' own code, named as `my.module:callable` by the caller and never by a file."""

import importlib
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from stickerproof.errors import StickerproofError, errors_about


def names_code(text: str) -> bool:
    """Tell `my.module:build` from a path or a built-in name."""
    return re.fullmatch(r"[^\W\d][\w.]*:\w+", text) is not None


def import_callable(text: str) -> Callable[..., Any]:
    """Import `my.module:callable`, looking in the working folder too."""
    module, name = text.split(":")
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    with errors_about(text, "cannot import"):
        found: Callable[..., Any] = getattr(importlib.import_module(module), name)
    if not callable(found):
        raise StickerproofError(f"{text}: is not a function or class")
    return found
