"""A digest of everything that a piece of work depends on, so that stored work is reused only when nothing changed."""

import ast
import hashlib
import inspect
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from functools import cache, partial
from pathlib import Path

import torch
from torch import Tensor, nn

from stickerproof.compute import Dice
from stickerproof.models.classifier import Classifier

OWN = "stickerproof"
_INSTALLED = [Path(sysconfig.get_path(kind)) for kind in ("stdlib", "purelib", "platlib")]
_MODULE_BOOKKEEPING = set(vars(nn.Module())) - {"_parameters", "_buffers", "_modules"}


def fingerprint(*things: object) -> str:
    """Covers tensors, settings, the source files of the code involved and, for a classifier, its answers to a probe."""
    digest = hashlib.sha256(_own_source())
    for part in _parts(things, {}):
        digest.update(part if isinstance(part, bytes | memoryview) else repr(part).encode())
    return digest.hexdigest()[:24]


def _parts(thing: object, seen: dict[int, object]) -> Iterator[object]:
    if thing is None or isinstance(thing, str | bytes | int | float | Path | torch.device | torch.dtype):
        yield thing
        return
    if id(thing) in seen and not isinstance(thing, tuple):
        yield "again"
        return
    seen[id(thing)] = thing  # kept alive, so that its id is not reused
    yield _source(thing if inspect.isroutine(thing) or inspect.isclass(thing) else type(thing))
    if isinstance(thing, Tensor):
        yield thing.shape, thing.dtype
        yield thing.detach().cpu().contiguous().flatten().view(torch.uint8).numpy().data if thing.numel() else b""
    elif hasattr(thing, "SerializeToString"):
        yield thing.SerializeToString()
    elif hasattr(thing, "tobytes"):
        yield thing.tobytes()
    else:
        for inner in _contents(thing):
            yield from _parts(inner, seen)
    yield "end"


def _contents(thing: object) -> list[object]:
    if isinstance(thing, Mapping):
        return [part for item in thing.items() for part in item]
    if isinstance(thing, list | tuple):
        return list(thing)
    if isinstance(thing, partial):
        return [thing.func, thing.args, thing.keywords]
    if inspect.ismethod(thing):
        return [thing.__self__]
    if inspect.isfunction(thing):
        named = (thing.__globals__.get(name) for name in thing.__code__.co_names)
        settings = [value for value in named if isinstance(value, int | float | str | Tensor)]
        captured = [cell.cell_contents for cell in thing.__closure__ or ()]
        return [thing.__code__, thing.__defaults__, thing.__kwdefaults__, settings, captured]
    if inspect.iscode(thing):
        return [thing.co_code, thing.co_consts, thing.co_names]
    if inspect.isroutine(thing) or inspect.isclass(thing) or inspect.ismodule(thing):
        return []
    if not hasattr(thing, "__dict__"):
        return [repr(thing)]
    if "__reduce__" in vars(type(thing)) and type(thing).__module__.startswith(
        OWN
    ):  # it says what it is made from; the rest is a cache
        return list(thing.__reduce__()[1:])
    state = {name: value for name, value in vars(thing).items() if name not in _MODULE_BOOKKEEPING}
    if isinstance(thing, Classifier) and thing.passes == 1:  # user code can depend on things that are not visible here
        with torch.no_grad():
            return [state, thing(Dice(0, thing.device).uniform(0, 1, 2, 3, *thing.size)).round(decimals=3)]
    return [state]


def _source(code: object) -> tuple[object, ...]:
    module = getattr(code, "__module__", None) or ""
    file = getattr(sys.modules.get(module), "__file__", None)
    return module, getattr(code, "__qualname__", ""), file and _file_digests(Path(file), module)


@cache
def _own_source() -> bytes:
    package = Path(__file__).parent.parent
    files = sorted(file for pattern in ("*.py", "*.svg") for file in package.rglob(pattern))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).digest()


def _file_digests(file: Path, module: str) -> list[str]:
    """Digest a module and, if it is the user's, all of theirs that it imports, even from within a function."""
    is_users = module.partition(".")[0] != OWN and not _is_installed(file)
    folders = [Path(entry) for entry in sys.path if is_users and not _is_installed(Path(entry))]
    files, digests = [file], []
    for one in files:
        digest, imports = _read_module(one, one.stat().st_mtime_ns) if one.is_file() else ("", [])
        digests.append(digest)
        for level, name in imports if is_users else ():
            for folder in one.parents[level - 1 : level] if level else folders:
                found = (folder.joinpath(*name).with_suffix(".py"), folder.joinpath(*name, "__init__.py"))
                files += [path for path in found if path.is_file() and path not in files]
    return digests


@cache
def _is_installed(path: Path) -> bool:
    return any(map(path.is_relative_to, _INSTALLED))


@cache
def _read_module(file: Path, modified: int) -> tuple[str, list[tuple[int, tuple[str, ...]]]]:
    """A file's digest, and each name that it may import, with the level of a relative one."""
    source, imports = file.read_bytes(), set()
    for node in ast.walk(ast.parse(source)) if file.suffix == ".py" else ():
        if isinstance(node, ast.Import | ast.ImportFrom):
            level, base = (node.level, node.module or "") if isinstance(node, ast.ImportFrom) else (0, "")
            for parts in (f"{base}.{alias.name}".strip(".").split(".") for alias in node.names):
                imports |= {(level, tuple(parts[: end + 1])) for end in range(len(parts)) if parts[0] != OWN}
    return hashlib.sha256(source).hexdigest(), sorted(imports)
