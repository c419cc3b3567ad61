"""`scan`: from video and whole frames to one answer for each sign."""

import itertools
import os
from collections.abc import Iterable, Iterator, Sequence, Sized
from typing import TYPE_CHECKING, Any

from PIL import Image

from stickerproof.commands.predictors import introduce, open_bare, with_defense
from stickerproof.errors import StickerproofError, UsageError, listing
from stickerproof.files import PathLike
from stickerproof.models.predictions import Predictor
from stickerproof.outputs import output_run
from stickerproof.progress import tell
from stickerproof.scanning.detectors import detector_of
from stickerproof.scanning.frames import is_array
from stickerproof.scanning.scanner import Scanner, scan_each
from stickerproof.scanning.signs import UNVOUCHED, Sign
from stickerproof.scanning.sources import DamagedSource, Feed, Source, find_sources
from stickerproof.scanning.views import margin_for
from stickerproof.settings.keywords import keywords_of
from stickerproof.settings.scan import ScanSettings

if TYPE_CHECKING:
    from stickerproof.models.classifier import Classifier
    from stickerproof.store.deployed import Deployed
    from stickerproof.store.models import ModelLike


class IncompleteScan(StickerproofError):
    """Some sources could not be read to their end. All that could be read is in `signs`, and in any output folder."""

    def __init__(self, message: str, signs: Iterable[Sign] = ()) -> None:
        super().__init__(message)
        self.signs = list(signs)


@keywords_of(ScanSettings)
def scan(model: ModelLike, source: Any, output: PathLike | None, settings: ScanSettings) -> Iterable[Sign]:
    """Find, follow and read the signs in videos, images, folders of them, or a list of frames, and return a list.

    Given an iterator of frames, such as a camera, return an iterator that yields each sign when it is settled.
    """
    given = _paths_or_frames(source, settings.fps)
    if isinstance(given, Feed) and not isinstance(given.items, Sized):
        if output or settings.crops or settings.scheduler:
            raise UsageError("an iterator of frames can be read only once, so it takes no output folder or scheduler")
        return _scanner(open_bare(model, settings.defense), settings).signs(given.frames(), given.name)
    found = list(signs_and_errors(model, given, output, settings))
    signs = [item for item in found if isinstance(item, Sign)]
    if errors := [item for item in found if not isinstance(item, Sign)]:
        raise IncompleteScan(listing(errors, 3), signs)
    return signs


def signs_and_errors(
    model: ModelLike, given: Sequence[PathLike] | Feed, output: PathLike | None, settings: ScanSettings
) -> Iterator[Sign | DamagedSource]:
    """Without an output folder or a scheduler, signs come as they are settled, in constant memory."""
    if settings.crops and not output:
        raise UsageError("the crops need an output folder; give -o DIR")
    paths = [] if isinstance(given, Feed) else given
    sources: Sequence[Source] = (
        [given] if isinstance(given, Feed) else find_sources(given, settings.sequence, settings.fps)
    )
    scanner = _scanner(bare := open_bare(model, settings.defense), settings)
    if not output and not settings.scheduler:
        yield from scan_each(scanner, sources)
        return
    from stickerproof.jobs.runner import open_jobs  # these import PyTorch
    from stickerproof.scanning.batch import scan_as_jobs
    from stickerproof.scanning.findings import OUTPUTS, name_of, write_findings
    from stickerproof.scanning.pictures import Pictures

    inputs = [*paths, bare.file, settings.detector, settings.defense, settings.bank]
    names = [*OUTPUTS, *["crops"] * settings.crops]
    with output_run(output, "scan", names, inputs) as run, open_jobs(run, settings.scheduler) as jobs:
        pictures = Pictures(run.folder, scanner.margin if settings.crops else None) if run else None
        scanned = scan_as_jobs(scanner, sources, jobs, pictures)
        if pictures:
            about = {
                "model": bare.origin,
                "defense": name_of(settings.defense),
                "detector": name_of(settings.detector),
            }
            write_findings(scanned, pictures, about)
    for result in scanned:
        yield from result.signs
        if result.error:
            yield DamagedSource(result.error)


def _scanner(bare: Deployed | Classifier, settings: ScanSettings) -> Scanner[Predictor]:
    detector = detector_of(settings.detector, settings)
    defended = with_defense(bare, settings.defense, settings.bank, settings.seed)
    introduce(defended)
    margin = margin_for(defended) if settings.margin is None else settings.margin
    scanner = Scanner(defended, detector, margin, settings.min_confidence, settings.rate)
    if not scanner.has_trust:
        tell(f"{UNVOUCHED} Give --defense a file from harden.")
    return scanner


def _paths_or_frames(source: Any, fps: float | None) -> list[PathLike] | Feed:
    if isinstance(source, str | os.PathLike):
        return [source]
    if isinstance(source, Image.Image) or (is_array(source) and source.ndim < 4):
        return Feed([source], fps)
    if not isinstance(source, Iterable):
        raise UsageError(f"the source must be paths or frames, not {type(source).__name__}")
    remaining = iter(source)
    first = list(itertools.islice(remaining, 1))
    if first and isinstance(first[0], str | os.PathLike):
        return [*first, *remaining]
    return Feed(
        source if isinstance(source, Sized) and remaining is not source else itertools.chain(first, remaining), fps
    )
