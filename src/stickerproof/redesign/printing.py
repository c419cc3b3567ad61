"""A designed sign at true size, as PDF and as SVG."""

import io
import xml.etree.ElementTree as ET
from functools import partial

import numpy as np
from PIL import Image
from reportlab.lib.units import mm
from reportlab.lib.utils import ImageReader
from reportlab.pdfgen.canvas import Canvas
from torch import Tensor

from stickerproof.data.images import encode_png
from stickerproof.data.tensors import to_pixels
from stickerproof.redesign.regions import Artwork
from stickerproof.report.pages import data_url
from stickerproof.report.sheets import add_pages
from stickerproof.scene.svg import SVG_SUFFIXES, has_text, read_svg


def sign_sheets(name: str, picture: Image.Image, width_mm: float, paper: str | None = None) -> bytes:
    """A PDF of one sign, whose `picture` is cropped to its face."""
    canvas = Canvas(io.BytesIO(), invariant=True)
    width, height = width_mm * mm, width_mm * mm * picture.height / picture.width
    canvas.beginForm("sign", 0, 0, width, height)
    canvas.drawImage(ImageReader(picture), 0, 0, width, height, mask="auto")
    canvas.endForm()
    add_pages(canvas, name, width, height, paper, partial(canvas.doForm, "sign"))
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
    drawing = read_svg(artwork.file) if artwork.file.suffix.lower() in SVG_SUFFIXES else None
    # As an image it stays vector art, and no script in it can run. Text would be set in the printer's fonts.
    if drawing is not None and not has_text(drawing):
        ET.SubElement(root, "image", whole, href=data_url(ET.tostring(drawing), "svg+xml"))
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
