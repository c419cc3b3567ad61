"""Options that several commands share."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import stickerproof as sp
from stickerproof.errors import UsageError

if TYPE_CHECKING:
    from stickerproof.models.classifier import Classifier
    from stickerproof.scene.threat import Threat

Data = Annotated[Path, Argument(metavar="DATA", help="Folders named by class, GTSRB, LISA or a CSV file.")]
Folder = Annotated[Path, Option("--output", "-o", metavar="DIR", help="Where to write.")]
File = Annotated[Path, Option("--output", "-o", metavar="FILE", help="The file to write.")]
Defense = Annotated[str | None, Option(metavar="D", help="A name, a file from harden, or my.module:callable.")]
Bank = Annotated[Path | None, Option(metavar="FILE", help="The bank.safetensors that attack wrote.")]
Face = Annotated[
    str | None,
    Option(help="For classes of unknown outline: a shape, such as circle, or a mask file. [default: the whole crop]"),
]
KnownOnly = Annotated[bool, Option("--known-only", help="Pass over photos of classes that the model lacks.")]
Sources = Annotated[list[str] | None, Option("--source", metavar="CLASS", help="A class to attack. Repeatable.")]
Targets = Annotated[list[str] | None, Option("--target", metavar="CLASS", help="A class to aim at. Repeatable.")]
PhotosPerPair = Annotated[int, Option(help="Test photos to try each pair's stickers on.")]
Effort = Annotated[float, Option(help="Scales the work: 0.25 is a quick look.")]
Minutes = Annotated[
    float | None, Option(help="Hurry training to end in this time. Such a run does not repeat exactly.")
]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Run the jobs on this Dask cluster.")]
Seed = Annotated[int, Option(help="Seeds every random draw.")]
Device = Annotated[str, Option(help="auto (CUDA when present), cpu, cuda, cuda:N or mps.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object a line.")]
Width = Annotated[float, Option("--width-mm", help="The sign's true width, for printing.")]


def numbers(text: str | None, option: str) -> list[float] | None:
    try:
        return None if text is None else [float(part) for part in text.lower().replace("x", ",").split(",")]
    except ValueError:
        raise UsageError(f"{option} takes numbers with commas between them, not {text!r}") from None


def share(text: str, option: str) -> float:
    """Read a share of the face.

    >>> share("16%", "--area"), share("0.16", "--area")
    (0.16, 0.16)
    """
    try:
        value = float(text.strip().removesuffix("%")) / (100 if "%" in text else 1)
    except ValueError:
        value = -1
    if not 0 < value <= 1:
        raise UsageError(f"{option} takes a share such as 16% or 0.16, not {text!r}")
    return value


@dataclass(frozen=True)
class ModelOptions:
    model: Annotated[
        str,
        Argument(metavar="MODEL", help="A .safetensors or .onnx file, hf:NAME, bundled, lisa-cnn or my.module:build."),
    ]
    weights: Annotated[Path | None, Option(metavar="FILE", help="Weights, for an architecture.")] = None
    classes: Annotated[Path | None, Option(metavar="FILE", help="Class names, one a line, in output order.")] = None
    size: Annotated[str | None, Option(metavar="N|HxW", help="The model's input size.")] = None
    input_range: Annotated[str | None, Option(metavar="LOW,HIGH", help="The model's input range. [default: 0,1]")] = (
        None
    )
    bgr: Annotated[bool, Option("--bgr", help="The model wants blue first.")] = False
    mean: Annotated[
        str | None, Option(metavar="A,B,C", help="Subtracted after scaling, in the model's channel order.")
    ] = None
    std: Annotated[str | None, Option(metavar="A,B,C", help="Divided by after the mean.")] = None
    device: Device = "auto"

    def load(self) -> "Classifier":
        sides = numbers(self.size, "--size")
        if sides and (len(sides) > 2 or not all(side.is_integer() for side in sides)):
            raise UsageError(f"--size takes whole pixels, such as 32 or 48x64, not {self.size!r}")
        return sp.load(
            self.model,
            weights=self.weights,
            classes=self.classes,
            size=(int(sides[0]), int(sides[-1])) if sides else None,
            input_range=numbers(self.input_range, "--input-range"),
            bgr=self.bgr,
            mean=numbers(self.mean, "--mean"),
            std=numbers(self.std, "--std"),
            device=self.device,
        )


@dataclass(frozen=True)
class ThreatOptions:
    stickers: Annotated[int | None, Option(help="The most stickers on a sign. [default: 4]")] = None
    area: Annotated[str | None, Option(help="The most of the face that they cover together. [default: 16%]")] = None
    colors: Annotated[str | None, Option(metavar="bw|any", help="Their colours. [default: bw]")] = None

    def over(self, usual: "Threat | None" = None) -> "Threat":
        """The `usual` threat, with whatever was given in its place."""
        area = None if self.area is None else share(self.area, "--area")
        given: dict[str, Any] = {"stickers": self.stickers, "area": area, "colors": self.colors}
        return replace(usual or sp.Threat(), **{name: value for name, value in given.items() if value is not None})


def grouped(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of a command's `ModelOptions` and `ThreatOptions` as its own parameters."""
    declared = inspect.signature(command).parameters
    groups = {
        name: given.annotation for name, given in declared.items() if given.annotation in (ModelOptions, ThreatOptions)
    }

    @functools.wraps(command)
    def run(**values: Any) -> None:
        built = {
            name: group(**{field: values.pop(field) for field in group.__annotations__})
            for name, group in groups.items()
        }
        command(**values, **built)

    flat = [
        parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        for name, given in declared.items()
        for parameter in (inspect.signature(groups[name]).parameters.values() if name in groups else [given])
    ]
    run.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return run
