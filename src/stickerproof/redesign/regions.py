"""Take artwork apart into its legend, which must stay, and the flat colours of field and border."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image

from stickerproof.data.class_names import check_classes, natural_order
from stickerproof.data.faces import read_mask
from stickerproof.data.images import SUFFIXES, Box, is_stray
from stickerproof.errors import StickerproofError, listing
from stickerproof.redesign.backdrop import without_backdrop
from stickerproof.redesign.legend import BLACK, WHITE, find_legend
from stickerproof.scene.artwork import draw_artwork, face_box
from stickerproof.scene.svg import SVG_SUFFIXES, only_marked, rasterize, read_svg

SIDE = 1024  # pixels along an SVG's longer edge
LARGEST_RASTER = 2048
MOST_PAINTS = 4
SAME_COLOUR = 24  # the largest difference in any 8-bit channel
MOST_LEGEND = 0.85  # of the face, when it is found and not marked
MAIN_LEGEND_SHARE = 0.15
OTHER_ARTWORK = frozenset(
    ".afdesign .ai .cdr .dwg .dxf .emf .eps .exr .fig .ico .jp2 .jpe .jxl .kra .odg .pbm .pcx .pdf .ps .psd .sketch "
    ".tga .wmf .xcf".split()
)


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
    """Read a folder of SVG or image files named by class. `NAME.legend.png`, white on black, corrects a legend."""
    files = _class_files(folder)
    names = check_classes(natural_order(files), f"{folder} (one SVG or image file a class)")
    artworks = [read_artwork(files[name]) for name in names]
    _refuse_twins(artworks)
    return artworks


def _class_files(folder: Path) -> dict[str, Path]:
    """Each class's file. Whatever else looks like artwork is refused, since skipping it would lose a class."""
    if not folder.is_dir():
        raise StickerproofError(f"{folder}: no such folder of artwork")
    found = [file for file in sorted(folder.iterdir()) if not is_stray(file.name)]
    masks = [file for file in found if _is_mask(file)]
    files: dict[str, Path] = {}
    for file in found:
        is_artwork = file.suffix.lower() in (*SVG_SUFFIXES, *SUFFIXES) and file not in masks
        if is_artwork and files.setdefault(file.stem, file) != file:
            raise StickerproofError(f"{file}: class {file.stem} also has {files[file.stem].name}; keep one")
    for file in found:
        if file.suffix.lower() in OTHER_ARTWORK and file.stem not in files:
            raise StickerproofError(f"{file}: cannot read this kind of artwork; save it as SVG or PNG, or move it away")
        if file in masks and Path(file.stem).stem not in files:
            raise StickerproofError(f"{file}: marks the legend of class {Path(file.stem).stem}, which has no artwork")
    return files


def _is_mask(file: Path) -> bool:
    return file.suffix.lower() in SUFFIXES and Path(file.stem).suffix.lower() == ".legend"


def read_artwork(file: Path) -> Artwork:
    picture = draw_artwork(file, SIDE)
    picture.thumbnail((LARGEST_RASTER, LARGEST_RASTER))
    if file.suffix.lower() not in SVG_SUFFIXES:
        picture = without_backdrop(picture)
    box, pixels = face_box(picture, file), np.asarray(picture)
    face = pixels[..., 3] > 127
    colours, labels = _flat_colours(pixels[..., :3], face)
    legend = _marked_legend(file, picture)
    if legend is None:
        legend = find_legend(labels, face, colours)
        if legend.sum() > MOST_LEGEND * face.sum():
            raise StickerproofError(
                f"{file}: cannot tell the legend from a flat-coloured field; mark the legend in white on black "
                f'in {file.stem}.legend.png, or give it id="legend" in an SVG'
            )
    legend = face & legend

    paint_sizes, legend_sizes = (
        np.bincount(labels[part], minlength=len(colours) + 1)[1:] for part in (face & ~legend, legend)
    )
    largest = np.argsort(-paint_sizes)[:MOST_PAINTS].tolist()
    chosen = [index for index in largest if paint_sizes[index] > 0.02 * face.sum()]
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
    for _ in range(12):
        colour = seen[counts.argmax()]
        alike = np.abs(seen - colour).max(1) <= SAME_COLOUR
        if colours and counts[alike].sum() < 0.004 * len(sampled):
            break
        counts = counts * ~alike
        within = cv2.inRange(rgb, (colour - SAME_COLOUR).astype(float), (colour + SAME_COLOUR).astype(float)) > 0
        within &= face & (labels == 0)
        # A small or compressed picture has much of each blend, but only along edges. Black and white are no blends.
        is_thin = cv2.erode(within.astype(np.uint8), np.ones((3, 3), np.uint8)).sum() < 0.05 * within.sum()
        if not (colours and is_thin and colour.max() >= BLACK and colour.min() <= WHITE):
            colours.append(colour)
            labels[within] = len(colours)
    return np.stack(colours), labels


def _marked_legend(file: Path, picture: Image.Image) -> NDArray[np.bool_] | None:
    """The legend as the user marked it: by a mask file, or by name in the SVG."""
    for mask in sorted(file.parent.iterdir()):
        if _is_mask(mask) and Path(mask.stem).stem == file.stem:
            return np.asarray(read_mask(mask).resize(picture.size)) > 127
    if file.suffix.lower() not in SVG_SUFFIXES or (marked := only_marked(read_svg(file), "legend")) is None:
        return None
    legend = np.asarray(rasterize(marked, SIDE, file))[..., 3] > 0
    if not legend.any():
        raise StickerproofError(
            f"{file}: what is named legend draws nothing; give that name to the visible symbol, or to nothing"
        )
    return legend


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
