"""What the headings of a table of photos mean."""

import re
from dataclasses import dataclass
from pathlib import Path

from stickerproof.data.box_forms import Form
from stickerproof.data.folders import words_in
from stickerproof.data.text_files import heading
from stickerproof.errors import StickerproofError

# The first heading that a table has is used.
HEADINGS = {
    "path": "path filepath imagepath imgpath filename file image imagename imagefile imagefilename img imgname fname "
    "photo picture imageid frame source id",
    "label": "label classid annotationtag class classname category categoryname labelname signname categoryid labelid "
    "labels target sign signtype signclass classnumber classno classindex classidx classlabel tag",
    "alias": "classname categoryname labelname signname name classid categoryid labelid class",
    "track": "track trackid trackerid trackingid origintrack objectid instanceid trackno tracknumber trackletid",
    "video": "video videoid videoname clip clipid sequence sequenceid",
    "split": "split",
    "is training": "istrain istraining istrainingimage train",
    "is tested": "istest isvalid isval isvalidation test",
    "score": "confidence conf score",
}
_LEFT = "x1|left|xmin|minx|xtl|tlx|upperleftcornerx|topleftx|xtopleft|xleft|leftx|xstart|startx|xfrom|colmin|mincol"
_TOP = "y1|top|ymin|miny|ytl|tly|upperleftcornery|toplefty|ytopleft|ytop|topy|ystart|starty|yfrom|rowmin|minrow"
_RIGHT = "x2|right|xmax|maxx|xbr|brx|lowerrightcornerx|bottomrightx|xbottomright|xright|rightx|xend|endx|colmax|maxcol"
_BOTTOM = "y2|bottom|ymax|maxy|ybr|bry|lowerrightcornery|bottomrighty|ybottomright|ybottom|yend|endy|rowmax|maxrow"
BOXES: list[tuple[Form, str]] = [
    ("LTRB", f"{_LEFT} {_TOP} {_RIGHT} {_BOTTOM}"),
    ("LTRB", "l|ulx|leftcol t|uly|toprow r|lrx|rightcol b|lry|bottomrow"),
    ("LTRB", "x0 y0 x1 y1"),
    ("XYWH", "cx|xc|xcenter|xcentre|centerx|centrex cy|yc|ycenter|ycentre|centery|centrey boxw|boxwidth|w|width "
     "boxh|boxheight|h|height"),
    ("LTWH", f"boxx|{_LEFT}|x0 boxy|{_TOP}|y0 boxw|boxwidth|w|width boxh|boxheight|h|height"),
]  # fmt: skip
_BOX_PREFIX = re.compile(r"^(boundingbox|bndbox|bbox|box|bb|roi|rect)")
_UNIT = re.compile(r"(px|pixels?|norm|normali[sz]ed|rel)$")
_BOX_WORDS = {word for _, edges in BOXES for edge in edges.split()[:2] for word in edge.split("|") if len(word) > 1}
_BOX_WORDS |= set("box boxes x y x2 y2 xmax ymax row2 xyxy xywh regionshapeattributes polygon".split())


@dataclass(frozen=True)
class Columns:
    """The place in a row of each field and of a box's numbers; and of each class, where labels are marks."""

    fields: dict[str, int]
    box: tuple[int, ...] = ()
    form: Form = "LTRB"
    marks: tuple[tuple[int, str], ...] = ()


def find_columns(row: list[str], path: Path) -> Columns | None:
    """Read a row as headings, if it has one for the images."""
    names = [heading(cell) for cell in row]
    fields: dict[str, int] = {}
    for field, known in HEADINGS.items():
        places = (names.index(name) for name in known.split() if name in names)
        if (place := next((place for place in places if place not in fields.values()), None)) is not None:
            fields[field] = place
    if "path" not in fields:
        return None
    if path.name.casefold() == "_classes.csv":  # Roboflow's
        marks = tuple((place, cell.strip()) for place, cell in enumerate(row) if place != fields["path"] and cell)
        return Columns({"path": fields["path"]}, marks=marks)
    if "label" not in fields and "alias" in fields:
        fields["label"] = fields.pop("alias")
    names = [_UNIT.sub("", _BOX_PREFIX.sub("box", name)) for name in names]
    for form, edges in BOXES:
        box = [_place(names, edge.split("|")) for edge in edges.split()]
        if min(box) >= 0:
            return Columns(fields, tuple(box), form)
    hints = [cell for cell, name in zip(row, names, strict=True) if {name, name.removeprefix("box")} & _BOX_WORDS]
    if hints := hints or _like_a_box(row, names):  # whether x and y are a corner or the centre differs between tools
        raise StickerproofError(
            f"{path}: cannot tell what box '{', '.join(hints)}' means; name its four columns x1, y1, x2, y2, "
            "or left, top, width, height, or cx, cy, width, height"
        )
    return Columns(fields)


def _like_a_box(row: list[str], names: list[str]) -> list[str]:
    """Headings of no known spelling that still must be a box: four that say so, or x and y twice or with a size."""
    boxed = [cell for cell, name in zip(row, names, strict=True) if name.startswith("box")]
    placed = [cell for cell in row if {"x", "y"} & set(words_in(cell))]
    has_size = {"w", "h"} <= set(names) or {"width", "height"} <= set(names)
    return boxed if len(boxed) >= 4 else placed if len(placed) >= (2 if has_size else 4) else []


def _place(names: list[str], spellings: list[str]) -> int:
    return next((names.index(name) for known in spellings for name in (f"box{known}", known) if name in names), -1)
