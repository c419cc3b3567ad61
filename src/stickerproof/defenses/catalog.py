"""Defence names, which follow the paper: `nol-reconst-par100-sf` is NOL-Reconst-Par(100) + SF."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from torch import Tensor

from stickerproof.compute import Dice
from stickerproof.data.tensors import quantize
from stickerproof.defenses import filters
from stickerproof.defenses.certificates import box_for
from stickerproof.defenses.inpainter import Inpainter, suits_inpainter
from stickerproof.defenses.masked import FUSIONS, Masked
from stickerproof.defenses.masks import PAPER_SIDE, Estimated, Fixed, Selector, random_windows
from stickerproof.defenses.patchcleanser import PatchCleanser
from stickerproof.defenses.repairs import REPAIRS, Repair, inpaint_telea
from stickerproof.defenses.voting import Derandomized
from stickerproof.errors import UsageError
from stickerproof.models.classifier import Classifier, Preprocessed
from stickerproof.models.decision import Decision
from stickerproof.scene.bank import MaskBank

CHOICES = (
    "{ol|nol}-REPAIR-{seqK|parK-mv|parK-sf}[-wN][-rR], REPAIR-{seq|par}[-rankK|-randK|-gtdK][-mv|-sf], "
    "oracle-REPAIR (REPAIR is remapw, remapb, remapt, reconst or telea), "
    "medianK, jpegQ, lgs, dw, patchcleanser[-pP], {blocks|columns|rows}N[-pP], "
    "a .safetensors file, or my.module:callable"
)
MAX_MASKS = 1000
_REPAIR = r"(?P<repair>remapw|remapb|remapt|reconst|telea)"
_FUSION = r"(?:-(?P<fusion>mv|sf))?"
_COUNT = r"[1-9]\d{0,3}"
_SHARE = r"0?\.\d+"
_PERCENT = r"[1-4]?\d(?:\.\d+)?"
_NOTATION = {"remapw": "RemapW", "remapb": "RemapB", "remapt": "RemapT", "reconst": "Reconst", "telea": "Telea"}


@dataclass(frozen=True)
class Truth:
    """What only an evaluation knows of some attacked images: their classes, and where their stickers are."""

    sources: Tensor
    masks: Tensor


@dataclass(frozen=True)
class Defense:
    """A defence before it meets a model. `name` can be given to `--defense` if the defence `is_named`.

    One that is `told` the truth answers through that function, and exists only inside evaluation.
    """

    name: str
    title: str
    build: Callable[[Classifier, MaskBank | None, Dice], Classifier]
    needs_bank: bool = False
    is_named: bool = True
    told: Callable[[Any, Tensor, Truth], Decision] | None = None
    oracle: Repair | None = None


def parse(name: str) -> Defense:
    """Look a defence up by name.

    >>> parse("ol-remapt-par6-mv-w4-r0.5").title
    'OL-RemapT-Par(6) + MV, w = 4, ratio 0.5'
    """
    for pattern, make in _GRAMMAR:
        if match := re.fullmatch(pattern, name.lower()):
            return make(name.lower(), **match.groupdict())
    raise UsageError(f"unknown defence {name!r}; choose from: {CHOICES}")


@dataclass(frozen=True)
class _Scheme:
    """What the blind and the semi-blind names share: a repair, in sequence or in parallel with a fusion."""

    repair: str
    mode: str
    fusion: str | None

    def title(self, name: str, masks: str) -> str:
        if (self.mode == "par") != bool(self.fusion):
            raise UsageError(f"defence {name!r}: par needs -mv or -sf, and seq takes neither")
        return f"{_NOTATION[self.repair]}-{self.mode.title()}{masks}" + (
            f" + {self.fusion.upper()}" if self.fusion else ""
        )

    def around(self, model: Classifier, select: Callable[[Classifier], Selector], settles: bool) -> Masked:
        """Masks scale with the input, so the defence of a stand-in stands in for the defence of a large model."""
        selector, small = select(model), model.stand_in and self.around(model.stand_in, select, settles)
        is_solved = self.repair == "reconst" and suits_inpainter(selector.masks)
        repair = Inpainter(selector.masks) if is_solved else REPAIRS[self.repair]
        return Masked(model, selector, repair, FUSIONS.get(self.fusion or ""), settles, small)


def _oracle(name: str, repair: str) -> Defense:
    told = partial(_repair_true_masks, REPAIRS[repair])
    return Defense(name, f"Oracle {_NOTATION[repair]}", lambda model, *_: model, told=told, oracle=REPAIRS[repair])


def _repair_true_masks(repair: Repair, model: Classifier, images: Tensor, truth: Truth) -> Decision:
    return model.decide(quantize(repair(images, truth.masks)))


def _start_from_true_source(defended: Masked, images: Tensor, truth: Truth) -> Decision:
    return defended.judge(images, truth.sources)


def _blind(name: str, spread: str, count: str, window: str, ratio: str, **parts: str) -> Defense:
    scheme = _Scheme(**parts)
    title = f"{spread.upper()}-{scheme.title(name, f'({count})')}"
    side, share = int(window or 8), float(ratio or 0.625)
    if side > PAPER_SIDE // 2 or not 0 < share < 1 or int(count) > MAX_MASKS:
        raise UsageError(
            f"defence {name!r}: w is at most 16, r is between 0 and 1, and there are at most {MAX_MASKS} masks"
        )

    def build(model: Classifier, bank: MaskBank | None, dice: Dice) -> Classifier:
        masks = random_windows(int(count), side, share, spread == "ol", dice.fork("windows"))
        return scheme.around(model, partial(Fixed, masks), settles=True)

    return Defense(name, title + (f", w = {side}, ratio {share:g}" if window or ratio else ""), build)


def _semi_blind(name: str, count: str, strategy: str, chosen: str, **parts: str) -> Defense:
    scheme = _Scheme(**parts)
    title = scheme.title(name, f"-{strategy.title()}({chosen})" if strategy else f"({count or 'all'})")

    def build(model: Classifier, bank: MaskBank | None, dice: Dice) -> Classifier:
        if bank is None:
            raise UsageError(
                f"defence {name!r} needs a mask bank: run attack, then give its bank.safetensors with --bank"
            )
        ranking = strategy or "rank", int(chosen or count or 0)
        return scheme.around(model, lambda one: Estimated(bank, one, *ranking, dice.fork("order")), settles=False)

    return Defense(name, title, build, needs_bank=True, told=_start_from_true_source if strategy == "gtd" else None)


def _median(name: str, kernel: str) -> Defense:
    transform = partial(filters.median, kernel=int(kernel))
    return Defense(name, f"Median filter (kernel = {kernel})", lambda model, *_: Preprocessed(model, transform))


def _jpeg(name: str, quality: str) -> Defense:
    transform = partial(filters.jpeg, quality=int(quality))
    return Defense(name, f"JPEG (QF = {quality})", lambda model, *_: Preprocessed(model, transform))


def _smoothing(name: str, window: str, threshold: str, factor: str) -> Defense:
    settings = {"window": window and int(window), "threshold": float(threshold or 0.1), "factor": float(factor or 2.3)}
    transform = partial(filters.smooth_gradients, **settings)  # type: ignore[arg-type]
    return Defense(name, f"Local gradient smoothing ({name})", lambda model, *_: Preprocessed(model, transform))


def _watermark(name: str, window: str, threshold: str) -> Defense:
    def build(model: Classifier, bank: MaskBank | None, dice: Dice) -> Classifier:
        if not model.differentiable:
            raise UsageError(f"defence {name!r} needs the model's gradients, and this model has none")
        find = partial(filters.salient, model, threshold=float(threshold or 0.3), window=int(window or 3))
        return Preprocessed(model, lambda images: inpaint_telea(images, find(images)), has_gradient=True)

    return Defense(name, f"Digital watermark ({name})", build)


def _patchcleanser(name: str, percent: str) -> Defense:
    def build(model: Classifier, bank: MaskBank | None, dice: Dice) -> Classifier:
        return PatchCleanser(model, box_for(float(percent or 3) / 100, 1, model.size))

    return Defense(name, f"PatchCleanser ({percent or 3}% of the image)", build)


def _ablated(name: str, shape: str, width: str, percent: str) -> Defense:
    def build(model: Classifier, bank: MaskBank | None, dice: Dice) -> Classifier:
        rows, columns = (max(1, round(int(width) * side / PAPER_SIDE)) for side in model.size)
        window = model.size[0] if shape == "columns" else rows, model.size[1] if shape == "rows" else columns
        return Derandomized(model, window, box_for(float(percent or 3) / 100, 1, model.size))

    return Defense(name, f"Vote of {shape}, width {width}", build)


_GRAMMAR: list[tuple[str, Callable[..., Defense]]] = [
    (rf"oracle-{_REPAIR}", _oracle),
    (
        rf"(?P<spread>n?ol)-{_REPAIR}-(?P<mode>seq|par)(?P<count>{_COUNT}){_FUSION}"
        rf"(?:-w(?P<window>{_COUNT}))?(?:-r(?P<ratio>{_SHARE}))?",
        _blind,
    ),
    (
        rf"{_REPAIR}-(?P<mode>seq|par)(?:(?P<count>{_COUNT})|-(?P<strategy>rank|rand|gtd)(?P<chosen>{_COUNT}))?{_FUSION}",
        _semi_blind,
    ),
    (r"median(?P<kernel>[12]?[13579])", _median),
    (r"jpeg(?P<quality>100|[1-9]\d?)", _jpeg),
    (rf"lgs(?:-w(?P<window>{_COUNT}))?(?:-t(?P<threshold>{_SHARE}))?(?:-f(?P<factor>\d+(?:\.\d+)?))?", _smoothing),
    (rf"dw(?:-w(?P<window>[1-9]))?(?:-t(?P<threshold>{_SHARE}))?", _watermark),
    (rf"patchcleanser(?:-p(?P<percent>{_PERCENT}))?", _patchcleanser),
    (rf"(?P<shape>blocks|columns|rows)(?P<width>[12]?[1-9]|[123]0)(?:-p(?P<percent>{_PERCENT}))?", _ablated),
]
