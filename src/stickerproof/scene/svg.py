"""Rasterise SVG without letting it reach for any other file or address, or lose any of its picture."""

import copy
import gzip
import io
import re
import xml.etree.ElementTree as ET
from collections.abc import Callable
from importlib.resources import files
from pathlib import Path

import resvg_py
from PIL import Image

from stickerproof.errors import StickerproofError, errors_about, listing

SVG_SUFFIXES = (".svg", ".svgz")
MAX_SVG_BYTES = 5_000_000
_EMBEDDED = re.compile(r"#|data:image/(png|jpe?g|gif|webp);base64,\s*(iVBOR|/9j/|R0lGOD|UklGR)")
# These follow the same colour in sRGB, but make the renderer drop both and draw black.
_MANAGED_COLOUR = re.compile(r"\s*\b(icc-color|icc-named-color|device-cmyk|cielab|cielchab)\([^)]*\)")
_SHOWN = re.compile(r"(?<![\w-])visibility\s*:\s*(visible|inherit)\b[^;}]*;?")
_FONT_FAMILY = re.compile(r"font-family\s*:\s*([^;}]+)")
_GENERIC_SERIF = re.compile(r"(^|[,:])(\s*)serif\b")
_NO_FONT = "no such font"
_NO_GLYPH = "\U0010fffd"
_TO_PATHS = "convert the text to paths (in Inkscape: Path > Object to Path)"


def read_svg(path: Path) -> ET.Element:
    """Parse an SVG or SVGZ file, refusing one that links to anything outside itself."""
    with errors_about(path, "cannot read the SVG"), path.open("rb") as file:
        is_packed = file.peek().startswith(b"\x1f\x8b")
        data = (gzip.GzipFile(fileobj=file) if is_packed else file).read(MAX_SVG_BYTES + 1)
        if len(data) > MAX_SVG_BYTES:
            raise StickerproofError(f"{path}: is larger than the limit of {MAX_SVG_BYTES:,} bytes for an SVG")
        root = ET.fromstring(data)
    for parent in list(root.iter()):
        parent[:] = [child for child in parent if _local(child.tag) != "color-profile"]
    for element in root.iter():
        for attribute, link in element.attrib.items():
            is_loaded = _local(attribute) == "href" and _local(element.tag) != "a"
            if is_loaded and not _EMBEDDED.match(link):
                raise StickerproofError(f"{path}: links to {link[:60]!r}; embed pictures in the SVG as PNG or JPEG")
        _restyle(element, ("fill", "stroke", "color", "stop-color", "flood-color"), _without_managed_colours)
    return root


def has_text(root: ET.Element) -> bool:
    """Whether the picture depends on the fonts of the machine that draws it."""
    return bool(_words(root, "text"))


def rasterize(root: ET.Element, side: int, origin: Path) -> Image.Image:
    """Draw within `side` pixels each way as RGBA, refusing text that would be lost."""
    has_fallback = any(_local(element.tag) == "switch" for element in root.iter())
    if words := _words(root, "flowRoot") or (not has_fallback and _words(root, "foreignObject")):
        raise StickerproofError(f"{origin}: cannot draw the flowed or HTML text {words[:40]!r}; {_TO_PATHS}")
    with errors_about(origin, "cannot draw the SVG"):
        if not has_text(root):
            return _draw(root, side)
        root = copy.deepcopy(root)
        for element in root.iter():
            _restyle(element, ("font-family",), lambda style: _GENERIC_SERIF.sub(r"\1\2DejaVu Serif", style))
        # The renderer sets a missing font in its serif. Without one, that text and no other disappears.
        picture = _draw(root, side, "DejaVu Sans")
        if picture != _draw(root, side, _NO_FONT):
            raise StickerproofError(f"{origin}: needs a font that is not installed ({_fonts(root)}); {_TO_PATHS}")
        if missing := _letters_in_no_font(_words(root, "text")):
            raise StickerproofError(f"{origin}: no installed font has {listing(missing, 10)}; {_TO_PATHS}")
        return picture


def only_marked(root: ET.Element, name: str) -> ET.Element | None:
    """A copy that shows only what has `name` as its id or Inkscape label, or None if nothing has."""
    root = copy.deepcopy(root)
    marked = [element for element in root.iter() if _is_marked(element, name)]
    if not marked:
        return None
    # Visibility is inherited, through <use> too, so it is set once at each mark and left to flow down.
    within = {child for element in marked for child in element.iter() if child is not element}
    for element in root.iter():
        if element not in within or _local(element.tag) == "style":
            _restyle(element, (), lambda style: _SHOWN.sub("", style))
            if element.get("visibility") in ("visible", "inherit"):
                del element.attrib["visibility"]
        if element in marked or _local(element.tag) in ("clipPath", "mask", "pattern", "marker"):
            element.attrib.setdefault("visibility", "visible")
    root.attrib.setdefault("visibility", "hidden")
    return root


def _is_marked(element: ET.Element, name: str) -> bool:
    names = [value.strip().lower() for key, value in element.attrib.items() if _local(key) in ("id", "label")]
    return name in names and (len(element) > 0 or _local(element.tag) != "g")


def _draw(root: ET.Element, side: int, serif: str | None = None) -> Image.Image:
    """Fonts are loaded only with `serif`. Generic families are Matplotlib's DejaVu, the same on every machine."""
    png = resvg_py.svg_to_bytes(
        ET.tostring(root, encoding="unicode"),
        width=side,
        height=side,
        dpi=96,
        skip_system_fonts=not serif,
        font_files=_own_fonts() if serif else None,
        font_family="DejaVu Serif",
        serif_family=serif,
        sans_serif_family="DejaVu Sans",
        monospace_family="DejaVu Sans Mono",
    )
    return Image.open(io.BytesIO(png)).convert("RGBA")


def _own_fonts() -> list[str]:
    """Matplotlib's, but for Last Resort, which would hide a missing letter behind a symbol of its script."""
    fonts = (files("matplotlib") / "mpl-data/fonts/ttf").iterdir()
    return sorted(str(font) for font in fonts if font.name.endswith(".ttf") and "LastResort" not in font.name)


def _letters_in_no_font(words: str) -> list[str]:
    """The letters that come out as the same empty box as one that no font has."""
    letters = sorted({letter for letter in words if not letter.isascii() and letter.isprintable()})[:200]
    if not letters:
        return []
    root = ET.Element("svg", xmlns="http://www.w3.org/2000/svg", viewBox=f"0 0 32 {32 * (len(letters) + 1)}")
    for row, letter in enumerate([_NO_GLYPH, *letters]):
        ET.SubElement(root, "text", x="8", y=str(32 * row + 22)).text = letter
    strip = _draw(root, 32 * (len(letters) + 1), "DejaVu Sans")
    box, *glyphs = (strip.crop((0, top, 32, top + 32)) for top in range(0, strip.height, 32))
    return [letter for letter, glyph in zip(letters, glyphs, strict=True) if glyph == box]


def _fonts(root: ET.Element) -> str:
    names = {element.get("font-family", "") for element in root.iter()}
    for element in root.iter():
        names.update(_FONT_FAMILY.findall(f"{element.get('style', '')};{element.text or ''}"))
    return "it names " + listing(sorted({" ".join(name.split())[:60] for name in names} - {""}), 5)


def _words(root: ET.Element, tag: str) -> str:
    return " ".join(" ".join("".join(part.itertext()) for part in root.iter() if _local(part.tag) == tag).split())


def _without_managed_colours(style: str) -> str:
    return _MANAGED_COLOUR.sub("", style)


def _restyle(element: ET.Element, attributes: tuple[str, ...], edit: Callable[[str], str]) -> None:
    """Edit an element's `attributes`, its inline style, and the style sheet if it is one."""
    for attribute in element.attrib.keys() & {"style", *attributes}:
        element.set(attribute, edit(element.attrib[attribute]))
    if _local(element.tag) == "style" and element.text:
        element.text = edit(element.text)


def _local(name: str) -> str:
    return name.rpartition("}")[2]
