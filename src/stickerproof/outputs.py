"""The one rule for outputs: a folder holds one whole run, a command replaces only what it wrote itself, and nothing
lands among the inputs."""

import hashlib
import json
import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from stickerproof.errors import StickerproofError, UsageError, errors_about
from stickerproof.files import RUN_MARKER, PathLike, write_json
from stickerproof.unlisted_runs import unlisted_files

MANIFEST_VERSION = 1
WORK = ".work"
LOCK = "lock"


@dataclass(frozen=True)
class Run:
    """A command writes under `folder`. Those files take the earlier run's place in `output` only once all are there."""

    output: Path
    command: str
    inputs: set[Path]

    @property
    def work(self) -> Path:
        """For finished jobs and checkpoints, which outlive the run so that it can resume."""
        return self.output / WORK

    @property
    def folder(self) -> Path:
        return self.work / "staging"

    def preview(self, name: str) -> Path:
        """Where to look at a file before the run ends: in its final place, unless an earlier run is still there."""
        if self._own_files():
            return self.folder / name
        self._record({(name, _digest(self.folder / name))})
        return Path(shutil.copy(self.folder / name, self.output / name))

    def claim(self, names: Iterable[str]) -> None:
        """Refuse if these files or folders hold anything that this command did not write, or that it now reads."""
        own = self._own_files()
        for file in (file for name in names for file in _files_in(self.output / name)):
            if self._is_input(file):
                raise UsageError(f"{file}: is an input of this job; choose another output folder")
            if file.relative_to(self.output).as_posix() not in own:
                raise UsageError(
                    f"{file}: was not written by {self.command}, or has changed since, so it is not replaced; "
                    "move it, or choose another output folder"
                )

    def publish(self) -> None:
        """Only renames and deletes, so a full disk cannot leave half of each run."""
        new = {file.relative_to(self.folder).as_posix(): _digest(file) for file in _files_in(self.folder)}
        self.claim(new)
        old = self._own_files()
        self._record({*old.items(), *new.items()})  # so that the next run knows both, if this one is killed here
        read = {name: digest for name, digest in old.items() if self._is_input(self.output / name)}
        for name in old.keys() - read.keys():
            (self.output / name).unlink()
            for parent in (self.output / name).parents[: name.count("/")]:
                if not any(parent.iterdir()):
                    parent.rmdir()
        for name in new:
            (self.output / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).replace(self.output / name)
        self._record({*read.items(), *new.items()})

    def _own_files(self) -> dict[str, str]:
        """The files of the earlier run that are still as it wrote them, with their digests."""
        command, listed = _manifest(self.output)
        if not command:
            listed = {(name, _digest(self.output / name)) for name in unlisted_files(self.output, self.command)}
        if not listed:
            return {}
        # Only files that are really in the folder count, so a manifest cannot point elsewhere.
        tops = {name.partition("/")[0] for name, _ in listed} & set(os.listdir(self.output))
        present = {file.relative_to(self.output).as_posix() for top in tops for file in _files_in(self.output / top)}
        own = {name: digest for name, digest in listed if name in present and _digest(self.output / name) == digest}
        if own and command not in (None, self.command):
            raise UsageError(f"{self.output}: holds a run of {command}; give {self.command} a folder of its own")
        return own

    def _record(self, files: set[tuple[str, str]]) -> None:
        manifest = {"format": "run", "version": MANIFEST_VERSION, "command": self.command, "files": sorted(files)}
        write_json(self.output / RUN_MARKER, manifest)

    def _is_input(self, file: Path) -> bool:
        return not self.inputs.isdisjoint([file.resolve(), *file.resolve().parents])


@contextmanager
def output_run(
    output: PathLike | None, command: str, names: Iterable[str], inputs: Iterable[object] = ()
) -> Iterator[Run | None]:
    """Check before the work that `command` may write the files and folders `names`, and publish them after it.

    `inputs` may hold anything; those that are paths count. Without `output`, there is no run.
    """
    if not output:
        yield None
        return
    run = Run(Path(output), command, _paths_among(inputs))
    for given in run.inputs.intersection([run.output.resolve(), *run.output.resolve().parents]):
        raise UsageError(f"{output}: is among the inputs in {given}; choose an output folder outside it")
    run.claim(names)
    with _alone_in(run.work, run.output):
        with errors_about(output, "cannot make the output folder"):
            shutil.rmtree(run.folder, ignore_errors=True)
            run.folder.mkdir()
        if not (run.output / RUN_MARKER).exists():
            run._record(set(run._own_files().items()))
        try:
            yield run
            with errors_about(output, "cannot write"):
                run.publish()
        finally:
            shutil.rmtree(run.folder, ignore_errors=True)


def output_file(path: PathLike, suffix: str, is_own: Callable[[Path], bool], inputs: Iterable[object] = ()) -> Path:
    """Check before the work that `path` is free, or holds what `is_own` knows for an earlier result of this command."""
    path = Path(path)
    if path.suffix.lower() != suffix or path.is_dir():
        raise StickerproofError(f"{path}: the output must be a {suffix} file")
    if path.resolve() in _paths_among(inputs):
        raise StickerproofError(f"{path}: is an input of this job; choose another output file")
    if path.exists() and path.stat().st_size and not is_own(path):
        raise UsageError(f"{path}: was not written by this command, so it is not replaced; move it, or choose another")
    command, listed = _manifest(path.parent)
    if path.is_file() and (path.name, _digest(path)) in listed:
        raise UsageError(f"{path}: is part of a run of {command}, so it is not replaced; choose another output file")
    with errors_about(path.parent, "cannot make the output folder"):
        path.parent.mkdir(parents=True, exist_ok=True)
    return path


@contextmanager
def checkpoints_beside(output: Path | None) -> Iterator[Path | None]:
    """A folder that outlives a killed training, and not a finished one."""
    if not output:
        yield None
        return
    folder = output.with_name(f".{output.name}{WORK}")
    with _alone_in(folder, output):
        yield folder
    shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def _alone_in(work: Path, output: Path) -> Iterator[None]:
    """Keep other runs out of a work folder. The system frees the lock of a process that dies."""
    with errors_about(output, "cannot make the output folder"):
        work.mkdir(parents=True, exist_ok=True)
        try:
            held = FileLock(work / LOCK).acquire(timeout=0)
        except Timeout:
            raise UsageError(f"{output}: another run is writing there; wait for it, or choose another output") from None
    with held:
        yield


def _manifest(folder: Path) -> tuple[str | None, set[tuple[str, str]]]:
    """The command that last ran in a folder, and the names and digests of what it wrote."""
    if not (manifest := folder / RUN_MARKER).exists():
        return None, set()
    with errors_about(manifest, "is damaged; choose another output folder"):
        stored = json.loads(manifest.read_bytes())
        return stored["command"], {(name, digest) for name, digest in stored["files"]}


def _paths_among(things: Iterable[object]) -> set[Path]:
    return {Path(thing).resolve() for thing in things if isinstance(thing, str | os.PathLike) and os.path.exists(thing)}


def _files_in(path: Path) -> list[Path]:
    """A file itself, or those under a folder but for hidden ones, which systems leave there. A link is a file."""
    if path.is_symlink() or not path.is_dir():
        return [path] if os.path.lexists(path) else []
    return [file for child in path.iterdir() if not child.name.startswith(".") for file in _files_in(child)]


def _digest(file: Path) -> str:
    if file.is_symlink():
        return ""
    with file.open("rb") as opened:
        return hashlib.file_digest(opened, "sha256").hexdigest()
