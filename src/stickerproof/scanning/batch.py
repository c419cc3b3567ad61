"""Many sources as jobs, which are kept, resumed and shared out."""

import itertools
import shutil
import uuid
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import torch

from stickerproof.files import file_name
from stickerproof.jobs.fingerprint import fingerprint
from stickerproof.jobs.runner import Jobs, Outcome
from stickerproof.models.predictions import Predictor
from stickerproof.scanning.kept import as_outcome, from_outcome, stamps
from stickerproof.scanning.pictures import Pictures
from stickerproof.scanning.scanner import Scanner, scan_each
from stickerproof.scanning.signs import Sign
from stickerproof.scanning.sources import Source, is_still

STILLS_PER_JOB = 64


@dataclass(frozen=True)
class Scanned:
    """All that one source gave. Its files in the output folder are named after `stem`."""

    source: str
    stem: str
    signs: list[Sign]
    error: str | None = None


def scan_as_jobs(
    scanner: Scanner[Predictor], sources: Sequence[Source], jobs: Jobs, pictures: Pictures | None
) -> list[Scanned]:
    """A job draws its `pictures` among the kept work, and they are copied from there."""
    groups = list(_groups(dict(zip(_stems(sources), sources, strict=True))))
    shelf = pictures and jobs.folder and jobs.folder.absolute() / "pictures"
    # What a function from Python depends on cannot be seen, so its work is never taken for done.
    is_repeatable = scanner.detector.file and all(source.files for source in sources)
    setup = fingerprint(scanner, pictures and pictures.margin) if is_repeatable else uuid.uuid4().hex
    keys = [
        fingerprint(setup, list(group), [(source.files and source, stamps(source.files)) for source in group.values()])
        for group in groups
    ]
    drafts = [replace(pictures, folder=shelf / key) if pictures and shelf else None for key in keys]
    work = [partial(_job, scanner, *arguments) for arguments in zip(groups, drafts, keys, strict=True)]
    outcomes = (jobs if is_repeatable else replace(jobs, folder=None)).run("All sources", work, torch.device("cpu"))

    results = []
    for group, draft, outcome in zip(groups, drafts, outcomes, strict=True):
        rows = from_outcome(outcome)
        scanned = [Scanned(**{**row, "signs": [Sign.from_json(sign) for sign in row["signs"]]}) for row in rows]
        results += scanned
        if pictures and draft:
            _draw(draft, group, scanned)  # if they were deleted, or a worker drew them on a disk of its own
            shutil.copytree(draft.folder, pictures.folder, dirs_exist_ok=True)
    for folder in shelf.iterdir() if shelf else ():
        if folder.name not in keys or not is_repeatable:
            shutil.rmtree(folder)
    return results


def _job(scanner: Scanner[Predictor], group: Mapping[str, Source], pictures: Pictures | None, key: str) -> Outcome:
    """`key` is not used: it ties the job's fingerprint to the state of its files."""
    scanned = []
    for stem, source in group.items():
        found = list(scan_each(scanner, [source]))
        error = next((str(item) for item in found if not isinstance(item, Sign)), None)
        scanned.append(Scanned(source.name, stem, [item for item in found if isinstance(item, Sign)], error))
    if pictures:
        _draw(pictures, group, scanned)
    return as_outcome(scanned)


def _draw(pictures: Pictures, group: Mapping[str, Source], scanned: Sequence[Scanned]) -> None:
    """The folder appears only once it is complete."""
    if not pictures.folder.exists():
        unfinished = replace(pictures, folder=pictures.folder.with_name(f"{uuid.uuid4().hex}.partial"))
        unfinished.folder.mkdir(parents=True)
        for result in scanned:
            unfinished.draw(group[result.stem], result.stem, result.signs)
        unfinished.folder.rename(pictures.folder)


def _stems(sources: Sequence[Source]) -> Iterator[str]:
    """Names that differ even where the file system ignores case."""
    taken = set()
    for source in sources:
        path = Path(source.name).absolute()
        stem = file_name(path.name if path.is_dir() else path.stem)
        stem = next(
            name
            for number in itertools.count(1)
            if (name := f"{stem}-{number}" if number > 1 else stem).casefold() not in taken
        )
        taken.add(stem.casefold())
        yield stem


def _groups(named: Mapping[str, Source]) -> Iterator[dict[str, Source]]:
    """A video is a job, and so are some dozens of stills."""
    for are_stills, run in itertools.groupby(named.items(), lambda item: is_still(item[1])):
        while group := dict(itertools.islice(run, STILLS_PER_JOB if are_stills else 1)):
            yield group
