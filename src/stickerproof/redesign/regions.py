"""Take artwork apart into its legend, which must stay, and the flat colours of field and border."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image

from stickerproof.data.class_names import check_classes, natural_order
from stickerproof.data.images import Box, is_stray
from stickerproof.errors import StickerproofError, listing
from stickerproof.scene.artwork import draw_artwork, face_box
from stickerproof.scene.faces import read_mask
from stickerproof.scene.svg import read_svg

SIDE = 1024  # pixels along an SVG's longer edge
LARGEST_RASTER = 2048
MOST_PAINTS = 4
SAME_COLOUR = 24  # the largest difference in any 8-bit channel
RINGS = 100
ALL_THE_WAY_ROUND = 0.87
FIELD_BEGINS_BY = 0.6  # of the way from the outline to the middle
MAIN_LEGEND_SHARE = 0.15
LEGEND_SUFFIX = ".legend.png"


@dataclass(frozen=True)
class Artwork:
    """One sign. `paints` numbers each pixel of field and border from 1, largest first; the rest is 0."""

    name: str
    file: Path
    picture: Image.Image  # RGBA, as drawn
    box: Box  # of the face
    paints: NDArray[np.uint8]
    legend: NDArray[np.bool_]
    paint_colours: torch.Tensor  # (paints, 3)
    legend_colours: torch.Tensor  # (colours, 3): those that make up much of the legend


def read_artworks(folder: Path) -> list[Artwork]:
    """Read a folder of SVG or PNG files named by class. `NAME.legend.png`, white on black, corrects a legend."""
    if not folder.is_dir():
        raise StickerproofError(f"{folder}: no such folder of artwork")
    files: dict[str, Path] = {}
    for file in sorted(folder.iterdir()):
        is_artwork = file.suffix.lower() in (".svg", ".png") and not file.name.lower().endswith(LEGEND_SUFFIX)
        if is_artwork and not is_stray(file.name) and files.setdefault(file.stem, file) != file:
            raise StickerproofError(f"{file}: class {file.stem} also has {files[file.stem].name}; keep one")
    names = check_classes(natural_order(files), f"{folder} (one SVG or PNG file a class)")
    artworks = [read_artwork(files[name]) for name in names]
    _refuse_twins(artworks)
    return artworks


def read_artwork(file: Path) -> Artwork:
    picture = draw_artwork(file, SIDE)
    picture.thumbnail((LARGEST_RASTER, LARGEST_RASTER))
    box, pixels = face_box(picture, file), np.asarray(picture)
    face = pixels[..., 3] > 127
    colours, labels = _flat_colours(pixels[..., :3], face)
    legend = _marked_legend(file, picture)
    legend = face & (_found_legend(labels, face, len(colours)) if legend is None else legend)

    paint_sizes, legend_sizes = (
        np.bincount(labels[part], minlength=len(colours) + 1)[1:] for part in (face & ~legend, legend)
    )
    chosen = [index for index in np.argsort(-paint_sizes)[:MOST_PAINTS] if paint_sizes[index] > 0.02 * face.sum()]
    if not chosen:
        raise StickerproofError(f"{file}: found no flat-coloured field or border to carry a pattern")
    numbers = np.zeros(len(colours) + 1, np.uint8)
    numbers[np.array(chosen) + 1] = np.arange(len(chosen)) + 1
    main = legend_sizes > max(MAIN_LEGEND_SHARE * legend_sizes.sum(), 0.002 * face.sum())
    as_floats = torch.tensor(colours) / 255
    return Artwork(file.stem, file, picture, box, numbers[labels] * ~legend, legend, as_floats[chosen], as_floats[main])


def _flat_colours(rgb: NDArray[np.uint8], face: NDArray[np.bool_]) -> tuple[NDArray[np.int64], NDArray[np.uint8]]:
    """The artwork's main colours, and each pixel's number among them (0: an edge, or off the face)."""
    sampled = rgb[::3, ::3][face[::3, ::3]].astype(np.int64)
    codes, counts = np.unique(sampled[:, 0] << 16 | sampled[:, 1] << 8 | sampled[:, 2], return_counts=True)
    seen = np.stack([codes >> 16, codes >> 8 & 255, codes & 255], 1)
    colours: list[NDArray[np.int64]] = []
    labels = np.zeros(face.shape, np.uint8)
    for number in range(1, 13):
        colour = seen[counts.argmax()]
        alike = np.abs(seen - colour).max(1) <= SAME_COLOUR
        if colours and counts[alike].sum() < 0.004 * len(sampled):
            break
        counts = counts * ~alike
        colours.append(colour)
        within = cv2.inRange(rgb, (colour - SAME_COLOUR).astype(float), (colour + SAME_COLOUR).astype(float)) > 0
        labels[within & face & (labels == 0)] = number
    return np.stack(colours), labels


def _marked_legend(file: Path, picture: Image.Image) -> NDArray[np.bool_] | None:
    """The legend as the user marked it: by a mask file, or by `id="legend"` in the SVG."""
    if (mask := file.with_name(file.stem + LEGEND_SUFFIX)).is_file():
        return np.asarray(read_mask(mask).resize(picture.size)) > 127
    if file.suffix.lower() != ".svg" or read_svg(file).find(".//*[@id='legend']") is None:
        return None
    return np.asarray(draw_artwork(file, SIDE, only="legend"))[..., 3] > 0


def _found_legend(labels: NDArray[np.uint8], face: NDArray[np.bool_], colours: int) -> NDArray[np.bool_]:
    """Walk inwards from the outline. A colour that goes nearly all the way round is a border, and the
    last such colour is the field. Whatever breaks these bands is legend."""
    depth = cv2.distanceTransform(np.pad(face, 1).astype(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1]
    ring = (depth * ((RINGS - 1) / depth.max())).astype(np.int64)
    counts = np.bincount((ring * (colours + 1) + labels)[face], minlength=RINGS * (colours + 1)).reshape(RINGS, -1)
    expected, band = np.zeros(counts.shape, bool), 0
    for index, row in enumerate(counts):
        if index < FIELD_BEGINS_BY * RINGS and row[1:].max() > ALL_THE_WAY_ROUND * row[1:].sum():
            band = int(row[1:].argmax()) + 1
        expected[max(0, index - 3) : index + 4, band] = True
    background = expected[ring, labels] & (labels > 0)
    for number in range(1, colours + 1):  # corners are rounded in their own way, so whole pieces decide
        _, parts = cv2.connectedComponents((labels == number).astype(np.uint8), connectivity=4)
        is_band = np.bincount(parts.ravel(), background.ravel()) > 0.8 * np.bincount(parts.ravel())
        background |= is_band[parts] & (parts > 0)
    seams = cv2.morphologyEx((background | ~face).astype(np.uint8), cv2.MORPH_CLOSE, np.ones((5, 5), np.uint8))
    return (ring > 0) & ((seams == 0) | ((labels > 0) & ~background))


def _refuse_twins(artworks: list[Artwork]) -> None:
    thumbnails = np.stack(
        [
            np.asarray(art.picture.convert("RGBa").crop(art.box).resize((32, 32), Image.Resampling.BOX))
            for art in artworks
        ]
    )
    flat = torch.tensor(thumbnails).flatten(1).float()
    for first, second in (torch.cdist(flat, flat, p=torch.inf) < 40).triu(1).nonzero()[:1].tolist():
        files = listing(artworks[index].file for index in (first, second))
        raise StickerproofError(f"{files}: two classes have one design, so people could not tell them apart")
