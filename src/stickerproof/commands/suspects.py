"""`classify -o`: a page of the most suspect signs."""

import heapq
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from stickerproof.commands.classify import Answer
from stickerproof.data.readers import read_crop
from stickerproof.data.tensors import from_pixels, resize
from stickerproof.files import PathLike, write
from stickerproof.models.classifier import Classifier
from stickerproof.outputs import output_run
from stickerproof.progress import tell
from stickerproof.report.pages import page

PAGE = "suspects.html"
SHOWN = 60
SIDE = 144
MARK_COLOUR = (1.0, 0.0, 0.8)  # which no sign has


@dataclass(frozen=True)
class Suspect:
    answer: Answer
    photo: Tensor
    marked: Tensor | None


def with_page(
    answers: Iterable[Answer], model: Classifier, output: PathLike, inputs: Iterable[object]
) -> Iterator[Answer]:
    """Pass the answers on, and after the last write the page."""
    with output_run(output, "classify", [PAGE], inputs) as run:
        assert run
        worst: list[tuple[tuple[float, ...], int, Answer]] = []
        total = untrusted = 0
        for answer in answers:
            if not answer.error:
                total, untrusted = total + 1, untrusted + (answer.trusted is False)
                suspicion = answer.tamper or 0, answer.trusted is False, -(answer.confidence or 0)
                (heapq.heappushpop if len(worst) == SHOWN else heapq.heappush)(worst, (suspicion, -total, answer))
            yield answer
        suspects = [_shown(answer, model) for *_, answer in sorted(worst, reverse=True)]
        write(run.folder / PAGE, page("suspects", suspects=suspects, total=total, untrusted=untrusted))
    tell(f"The most suspect signs: {run.output / PAGE}")


@torch.no_grad()
def _shown(answer: Answer, model: Classifier) -> Suspect:
    photo, seen = (from_pixels(read_crop(answer.crop, size).pixels[None]) for size in ((SIDE, SIDE), model.size))
    if answer.tamper is None:
        return Suspect(answer, photo[0], None)
    marks = resize(model.explain(seen).masks.cpu(), (SIDE, SIDE))
    return Suspect(answer, photo[0], photo.lerp(photo.new_tensor(MARK_COLOUR).view(3, 1, 1), 0.7 * marks.sqrt())[0])
