"""Where the sign's face lies in a cropped photo."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageDraw
from torch import Tensor

from stickerproof.data.class_names import plain
from stickerproof.data.crops import SMALLEST_FILL
from stickerproof.data.images import open_image
from stickerproof.errors import StickerproofError, UsageError, listing
from stickerproof.files import PathLike

GRID = 64  # sign coordinates: cells across a crop
FILL = 0.96  # a crop is a little looser than its sign
DEFAULT_FACE = "full"


def _regular(sides: int) -> list[tuple[float, float]]:
    radius = 1 / math.cos(math.pi / sides)
    angles = [(2 * corner + 1) * math.pi / sides for corner in range(sides)]
    return [(radius * math.cos(angle), radius * math.sin(angle)) for angle in angles]


# Corners as x, y in [-1, 1]. Points are blunt because real signs have rounded corners.
_TRIANGLE = [(-0.07, -1.0), (0.07, -1.0), (1.0, 0.84), (0.93, 1.0), (-0.93, 1.0), (-1.0, 0.84)]
SHAPES = {
    "full": [(x / FILL, y / FILL) for x, y in _regular(4)],
    "rectangle": _regular(4),
    "circle": _regular(64),
    "octagon": _regular(8),
    "diamond": [(-0.05, -1), (0.05, -1), (1, -0.05), (1, 0.05), (0.05, 1), (-0.05, 1), (-1, 0.05), (-1, -0.05)],
    "pentagon": [(-0.05, -1), (0.05, -1), (1, -0.05), (1, 1), (-1, 1), (-1, -0.05)],
    "triangle": _TRIANGLE,
    "triangle-down": [(x, -y) for x, y in _TRIANGLE],
}
_US_CLASSES = {
    "octagon": "stop",
    "triangle-down": "yield",
    "pentagon": "school",
    "diamond": "addedLane laneEnds merge pedestrianCrossing signalAhead stopAhead turnRight turnLeft yieldAhead",
    "rectangle": "keepRight schoolSpeedLimit25 speedLimit25 speedLimit30 speedLimit35 speedLimit45 speedLimitUrdbl",
}
US_SHAPES = {plain(name): shape for shape, names in _US_CLASSES.items() for name in names.split()}
WORLDWIDE = {"stop", "yield"}  # elsewhere, "keep right" is round and a crossing a triangle
ONLY_US = set("addedlane laneends merge signalahead stopahead yieldahead speedlimiturdbl schoolspeedlimit25".split())
ONLY_US |= {"speedlimit25", "speedlimit35", "speedlimit45"}
US_SET = 10  # this many of the US names can only be the US signs
GTSRB_SHAPES = {str(number): "triangle" if number == 11 or 18 <= number <= 31 else "circle" for number in range(43)}
GTSRB_SHAPES |= {"12": "diamond", "13": "triangle-down", "14": "octagon"}


@dataclass(frozen=True)
class Faces:
    """Each class's face as a boolean (classes, GRID, GRID) mask, and the name of its shape."""

    masks: Tensor
    shapes: list[str]


def faces_of(
    classes: Sequence[str],
    face: PathLike | None = None,
    device: torch.device | str = "cpu",
    fill: tuple[float, float] = (1, 1),
) -> Faces:
    """Use the known outline of a class, else `face` (a shape or a mask file), else the whole box.

    The box lies in the middle of the crop, and takes `fill` of its height and width.
    """
    known, other = _known_shapes(classes, is_told=face is not None), str(face or DEFAULT_FACE)
    shapes = [known.get(plain(name), other) for name in classes]
    masks = {shape: face_mask(shape, fill).to(device) for shape in {*shapes, other}}
    return Faces(torch.stack([masks[shape] for shape in shapes]), shapes)


def usual_aspect(name: str, shape: str | None = None) -> float:
    """A built-in class's true width over height; 1 for any other, or if its face has another `shape`."""
    usual = US_SHAPES.get(plain(name), "")
    if shape not in (None, usual):
        return 1
    return 80 / 150 if plain(name) == "schoolspeedlimit25" else {"rectangle": 0.8, "triangle-down": 1.14}.get(usual, 1)


def is_gtsrb(classes: Sequence[str]) -> bool:
    """Whether the classes are exactly GTSRB's numbers."""
    return set(map(plain, classes)) == GTSRB_SHAPES.keys()


def _known_shapes(classes: Sequence[str], is_told: bool) -> dict[str, str]:
    """A name gives the US outline only where the other names show US signs; a face that was given needs more proof."""
    if is_gtsrb(classes):
        return GTSRB_SHAPES
    names = set(map(plain, classes))
    is_spelt_as_ours = set(classes) <= {name for group in _US_CLASSES.values() for name in group.split()}
    if len(names & US_SHAPES.keys()) >= US_SET or (not is_told and (names & ONLY_US or is_spelt_as_ours)):
        return US_SHAPES
    return {name: US_SHAPES[name] for name in WORLDWIDE}


def face_mask(shape: str, fill: tuple[float, float] = (1, 1)) -> Tensor:
    """Draw a named shape, or read a mask file that is white (or opaque) on the face."""
    if shape in SHAPES:
        side = 8 * GRID
        picture = Image.new("L", (side, side))
        corners = [((1 + FILL * x) * side / 2, (1 + FILL * y) * side / 2) for x, y in SHAPES[shape]]
        ImageDraw.Draw(picture).polygon(corners, fill=255)
    elif Path(shape).is_file():
        picture = read_mask(shape)
    else:
        raise UsageError(f"unknown face {shape!r}; give a mask file or one of: {listing(SHAPES)}")
    if min(fill) < SMALLEST_FILL:
        raise UsageError(f"with this margin a sign takes only {min(fill):.0%} of its photo; give a smaller --margin")
    if tuple(fill) != (1, 1):
        inner = round(8 * GRID * fill[1]), round(8 * GRID * fill[0])
        picture, shrunk = Image.new("L", (8 * GRID, 8 * GRID)), picture.resize(inner, Image.Resampling.BOX)
        picture.paste(shrunk, ((8 * GRID - inner[0]) // 2, (8 * GRID - inner[1]) // 2))
    mask = torch.from_numpy(np.asarray(picture.resize((GRID, GRID), Image.Resampling.BOX)) > 127)
    if not mask.any():
        raise StickerproofError(f"{shape}: the mask marks no face; paint the face white on black")
    return mask


def read_mask(path: PathLike) -> Image.Image:
    """Read a mask as grey levels: its transparency if it has any, else its brightness."""
    picture = open_image(path)
    is_cut_out = picture.mode == "RGBA" and np.asarray(picture)[..., 3].min() < 128
    return picture.getchannel("A") if is_cut_out else picture.convert("L")
