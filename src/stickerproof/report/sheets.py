"""Files to print: true-size PDF, and SVG."""

import io
import math
import xml.etree.ElementTree as ET
from collections.abc import Callable, Iterable
from functools import partial

import cv2
import numpy as np
import torch
from PIL import Image
from reportlab.lib.pagesizes import A4, LETTER
from reportlab.lib.units import mm
from reportlab.lib.utils import ImageReader
from reportlab.pdfgen.canvas import Canvas
from torch import Tensor

from stickerproof.data.images import encode_png
from stickerproof.data.tensors import to_pixels
from stickerproof.errors import UsageError
from stickerproof.report.pages import data_url
from stickerproof.scene.faces import FILL
from stickerproof.scene.regions import Artwork
from stickerproof.scene.svg import read_svg

PAPERS = {"a4": A4, "letter": LETTER}
MARGIN = 12 * mm


def paper_size(paper: str | None) -> tuple[float, float] | None:
    if paper and paper.lower() not in PAPERS:
        raise UsageError(f"unknown paper {paper!r}; choose from: {', '.join(PAPERS)}")
    return PAPERS[paper.lower()] if paper else None


def _add_pages(
    canvas: Canvas, title: str, width: float, height: float, paper: str | None, draw: Callable[[], None]
) -> None:
    """Draw something of `width` by `height` points on one page that fits it, or across sheets of `paper`."""
    page = paper_size(paper) or (width + 2 * MARGIN, height + 2 * MARGIN)
    across, down = page[0] - 2 * MARGIN, page[1] - 2 * MARGIN
    rows, columns = math.ceil(height / down - 1e-6), math.ceil(width / across - 1e-6)
    for row in range(rows):
        for column in range(columns):
            canvas.setPageSize(page)
            canvas.setFont("Helvetica", 8)
            place = f", row {row + 1} of {rows}, column {column + 1} of {columns}" if paper else ""
            canvas.drawString(MARGIN, MARGIN / 2, f"{title[:60]}{place}. Print at 100%: the bar is 50 mm.")
            canvas.line(MARGIN, page[1] - MARGIN / 2, MARGIN + 50 * mm, page[1] - MARGIN / 2)
            frame = canvas.beginPath()
            frame.rect(MARGIN, MARGIN, across, down)
            canvas.setLineWidth(0.2)
            canvas.clipPath(frame, stroke=bool(paper))
            canvas.translate(MARGIN - column * across, MARGIN + (row + 1) * down - height)
            draw()
            canvas.showPage()


def sign_sheets(name: str, picture: Image.Image, width_mm: float, paper: str | None = None) -> bytes:
    """A PDF of one sign, whose `picture` is cropped to its face."""
    canvas = Canvas(io.BytesIO(), invariant=True)
    width, height = width_mm * mm, width_mm * mm * picture.height / picture.width
    canvas.beginForm("sign", 0, 0, width, height)
    canvas.drawImage(ImageReader(picture), 0, 0, width, height, mask="auto")
    canvas.endForm()
    _add_pages(canvas, name, width, height, paper, partial(canvas.doForm, "sign"))
    return bytes(canvas.getpdfdata())


def sticker_sheets(layouts: Iterable[tuple[str, Tensor, Tensor, float]], width_mm: float) -> bytes:
    """A page for each (title, decal, face, width over height): stickers, cut lines and the sign's outline."""
    canvas = Canvas(io.BytesIO(), invariant=True)

    def draw(decal: Tensor, face: Tensor, width: float, height: float) -> None:
        paper = (
            torch.cat([decal[:3] / decal[3:].clamp(min=1e-3), decal[3:]])
            .repeat_interleave(4, 1)
            .repeat_interleave(4, 2)
        )
        canvas.drawImage(ImageReader(Image.fromarray(to_pixels(paper))), 0, 0, width, height, mask="auto")
        canvas.setLineWidth(1)
        for mask, dashes in ((decal[3] > 0.5, []), (face, [8, 8])):
            fine = np.kron(mask.cpu().numpy(), np.ones((16, 16))).astype(np.uint8)
            canvas.setDash(dashes)
            for outline in cv2.findContours(fine, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]:
                corners = cv2.approxPolyDP(outline, 16 if dashes else 1, True)[:, 0] + 0.5
                points = corners / fine.shape[::-1] * (width, -height) + (0, height)
                canvas.lines(np.hstack([points, np.roll(points, 1, 0)]).tolist())

    for title, decal, face, aspect in layouts:
        width, height = width_mm * mm / FILL, width_mm * mm / FILL / aspect
        _add_pages(canvas, title, width, height, None, partial(draw, decal, face, width, height))
    if canvas.getPageNumber() == 1:
        canvas.drawString(MARGIN, MARGIN, "No attack succeeded, so there are no stickers to print.")
    return bytes(canvas.getpdfdata())


def sign_svg(artwork: Artwork, colours: Tensor, width_mm: float) -> bytes:
    """The original artwork, with each paint's cells over it as rectangles behind a mask."""
    left, top, right, bottom = artwork.box
    width, height, grid = right - left, bottom - top, colours.shape[1]
    whole = {"width": str(artwork.picture.width), "height": str(artwork.picture.height), "preserveAspectRatio": "none"}
    size = {
        "width": f"{width_mm:g}mm",
        "height": f"{width_mm * height / width:.1f}mm",
        "viewBox": f"{left} {top} {width} {height}",
    }
    root = ET.Element("svg", size, xmlns="http://www.w3.org/2000/svg")
    ET.SubElement(root, "title").text = artwork.name
    if artwork.file.suffix.lower() == ".svg":  # as an image it stays vector art, and no script in it can run
        ET.SubElement(root, "image", whole, href=data_url(ET.tostring(read_svg(artwork.file)), "svg+xml"))
    else:
        ET.SubElement(root, "image", whole, href=data_url(encode_png(np.asarray(artwork.picture))))
    for number, cells in enumerate(to_pixels(colours.movedim(3, 1)), 1):
        mask = ET.SubElement(root, "mask", id=f"paint{number}")
        ET.SubElement(
            mask, "image", whole, href=data_url(encode_png((artwork.paints == number).astype(np.uint8) * 255))
        )
        placed = {
            "transform": f"translate({left} {top}) scale({width / grid} {height / grid})",
            "shape-rendering": "crispEdges",
        }
        group = ET.SubElement(ET.SubElement(root, "g", mask=f"url(#paint{number})"), "g", placed)
        for row, column in np.ndindex(grid, grid):
            ET.SubElement(
                group,
                "rect",
                x=str(column),
                y=str(row),
                width="1",
                height="1",
                fill=f"#{cells[row, column].tobytes().hex()}",
            )
    return bytes(ET.tostring(root))
