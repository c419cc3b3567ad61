"""Arguments that only the command line has: from Python, these are objects."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

import stickerproof as sp
from stickerproof.errors import UsageError
from stickerproof.scene.threat import Threat
from stickerproof.settings.shared import SHARE, word

if TYPE_CHECKING:
    from stickerproof.models.classifier import Classifier

Model = Annotated[str, Parameter(help="A .safetensors or .onnx file, hf:NAME, bundled, lisa-cnn or my.module:build.")]
Data = Annotated[Path, Parameter(help="Folders named by class, a CSV file, or labels as YOLO, COCO or Pascal VOC.")]
Artwork = Annotated[
    Path | None, Parameter(help="A folder of SVG or PNG files named by class. [default: the built-in US signs]")
]
FOLDER = Parameter(alias="-o", metavar="DIR", help="Where to write.")
Folder = Annotated[Path, FOLDER]
File = Annotated[Path, Parameter(alias="-o", metavar="FILE", help="The file to write.")]
Defense = Annotated[str | None, word("D"), Parameter(help="A name, a file from harden, or my.module:callable.")]
Device = Annotated[str, Parameter(help="auto (CUDA when present), cpu, cuda, cuda:N or mps.")]
Json = Annotated[bool, Parameter("--json", help="Print one JSON object a line.")]
Numbers = Annotated[str | None, Parameter(metavar="A,B,...", allow_leading_hyphen=True)]

AUTO = "auto"


@Parameter(name="*", group="Model")
@dataclass(frozen=True, kw_only=True)
class ModelOptions:
    weights: Annotated[Path | None, word("FILE")] = None
    """Weights, for an architecture."""
    classes: Annotated[Path | None, word("FILE")] = None
    """Class names, one a line, in output order."""
    size: Annotated[str | None, word("N|HxW")] = None
    """The model's input size."""
    input_range: Numbers = None
    """The model's input range. [default: 0,1]"""
    bgr: bool = False
    """The model wants blue first."""
    mean: Numbers = None
    """Subtracted after scaling, in the model's channel order."""
    std: Numbers = None
    """Divided by after the mean."""
    scores: Annotated[str | None, word("NAME")] = None
    """Which output of an ONNX file holds the scores, if that is not plain."""
    device: Device = AUTO

    def load_unless_plain(self, model: str, defense: str | None) -> Classifier | str:
        """An ONNX file with no options stays a name, so that an export can be run without PyTorch."""
        is_plain = model.lower().endswith(".onnx") and not defense and self == ModelOptions()
        return model if is_plain else self.load(model)

    def load(self, model: str) -> Classifier:
        sides = _numbers(self.size, "--size")
        if sides and (len(sides) > 2 or not all(side.is_integer() for side in sides)):
            raise UsageError(f"--size takes whole pixels, such as 32 or 48x64, not {self.size!r}")
        parsed = {
            "size": (int(sides[0]), int(sides[-1])) if sides else None,
            "input_range": _numbers(self.input_range, "--input-range"),
            "mean": _numbers(self.mean, "--mean"),
            "std": _numbers(self.std, "--std"),
        }
        return sp.load(model, **keywords(self, **parsed))


@Parameter(name="*", group="Threat")
@dataclass(frozen=True, kw_only=True)
class ThreatOptions:
    stickers: Annotated[int | None, Parameter(help=f"The most stickers on a sign. [default: {Threat.stickers}]")] = None
    area: Annotated[
        float | None, SHARE, Parameter(help=f"The most of the face that they cover together. [default: {Threat.area}]")
    ] = None
    colors: Annotated[str | None, word("bw|any"), Parameter(help=f"Their colours. [default: {Threat.colors}]")] = None

    def over(self, usual: Threat | None = None) -> Threat:
        """The `usual` threat, with whatever was given in its place."""
        return replace(usual or Threat(), **{name: value for name, value in vars(self).items() if value is not None})


def keywords(settings: object, **others: object) -> dict[str, Any]:
    return vars(settings) | others


def _numbers(text: str | None, option: str) -> list[float] | None:
    try:
        return None if text is None else [float(part) for part in text.lower().replace("x", ",").split(",")]
    except ValueError:
        raise UsageError(f"{option} takes numbers with commas between them, not {text!r}") from None
