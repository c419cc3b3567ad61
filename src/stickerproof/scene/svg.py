"""Rasterise SVG without letting it reach for any other file or address."""

import io
import re
import xml.etree.ElementTree as ET
from pathlib import Path

import resvg_py
from PIL import Image

from stickerproof.errors import StickerproofError, errors_about

MAX_SVG_BYTES = 5_000_000
_EMBEDDED = re.compile(r"#|data:image/(png|jpeg|gif|webp);base64,(iVBOR|/9j/|R0lGOD|UklGR)")


def read_svg(path: Path) -> ET.Element:
    """Parse an SVG file, refusing one that links to anything outside itself."""
    with errors_about(path, "cannot read the SVG"):
        if path.stat().st_size > MAX_SVG_BYTES:
            raise StickerproofError(f"{path}: is larger than the limit of {MAX_SVG_BYTES:,} bytes for an SVG")
        root = ET.fromstring(path.read_bytes())
    for element in root.iter():
        for attribute, link in element.attrib.items():
            is_loaded = _local(attribute) == "href" and _local(element.tag) != "a"
            if is_loaded and not _EMBEDDED.match(link):
                raise StickerproofError(f"{path}: links to {link[:60]!r}; embed pictures in the SVG as PNG or JPEG")
    return root


def rasterize(root: ET.Element, side: int, origin: Path, only: str | None = None) -> Image.Image:
    """Draw within `side` pixels each way as RGBA, all of it or `only` the element with that id."""
    has_text = any(_local(element.tag) == "text" for element in root.iter())
    with errors_about(origin, "cannot draw the SVG"):
        png = resvg_py.svg_to_bytes(
            ET.tostring(root, encoding="unicode"),
            width=side,
            height=side,
            dpi=96,
            skip_system_fonts=not has_text,
            style_sheet=f"* {{ visibility: hidden }} #{only}, #{only} * {{ visibility: visible }}" if only else None,
        )
        return Image.open(io.BytesIO(png)).convert("RGBA")


def _local(name: str) -> str:
    return name.rpartition("}")[2]
