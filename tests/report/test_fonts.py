from types import SimpleNamespace

import numpy as np
import pytest
import torch
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from matplotlib import font_manager

import stickerproof as sp
from stickerproof.report import figures, lettering
from stickerproof.report.sheets import sticker_sheets

pytestmark = pytest.mark.filterwarnings("error:Glyph")  # how Matplotlib says that it drew a box


@pytest.fixture
def system_fonts(monkeypatch):
    """The font files of a machine that has none until a test adds one."""
    files = []
    monkeypatch.setattr(lettering, "_system_fonts", lambda: files)
    monkeypatch.setattr(font_manager.fontManager, "ttflist", list(font_manager.fontManager.ttflist))
    lettering._font_with.cache_clear()
    yield files
    lettering._font_with.cache_clear()


def triangle_font(path, letter):
    """A font whose one letter is a solid triangle."""
    pen = TTGlyphPen(None)
    pen.moveTo((0, 0))
    pen.lineTo((500, 1000))
    pen.lineTo((1000, 0))
    pen.closePath()
    font = FontBuilder(1000, isTTF=True)
    font.setupGlyphOrder([".notdef", "triangle"])
    font.setupCharacterMap({ord(letter): "triangle"})
    font.setupGlyf({".notdef": TTGlyphPen(None).glyph(), "triangle": pen.glyph()})
    font.setupHorizontalMetrics({".notdef": (1000, 0), "triangle": (1000, 0)})
    font.setupHorizontalHeader(ascent=1000, descent=0)
    font.setupNameTable({"familyName": "Triangle", "styleName": "Regular"})
    font.setupOS2()
    font.setupPost()
    font.save(path)
    return str(path)


def layout(title):
    decal = torch.zeros(4, 32, 32)
    decal[3, 8:12, 6:20] = 1
    return title, decal, torch.ones(32, 32, dtype=torch.bool), 1.0


def heat_map(name):
    return figures.heat_map([SimpleNamespace(source=name, target=name, t_asr=SimpleNamespace(value=1))])


@pytest.mark.parametrize(("first", "second"), [("Стоп", "Парк"), ("قف", "مر"), ("止まれ", "限速中")])
def test_names_in_any_script_can_be_told_apart(first, second, system_fonts):
    def label(name):
        return lettering.label(lettering.legible(name, 28), 160, 18).tobytes()

    for draw in (heat_map, label, lambda name: sticker_sheets([layout(name)], 100)):
        assert draw(first) != draw(second)


def test_a_letter_that_no_font_has_is_escaped(system_fonts, tmp_path):
    (tmp_path / "damaged.ttf").write_bytes(b"no font")
    system_fonts.append(str(tmp_path / "damaged.ttf"))
    assert lettering.legible("止 Στοπ e\N{COMBINING ACUTE ACCENT}", 40) == r"\u6b62 Στοπ é"


def test_a_font_of_the_system_is_used_if_it_has_the_letter(system_fonts, tmp_path):
    system_fonts.append(triangle_font(tmp_path / "triangle.ttf", "止"))
    assert lettering.legible("止ま", 40) == r"止\u307e"
    ink = 1 - np.asarray(lettering.label("止", 200, 100).convert("L")) / 255
    assert ink.sum() == pytest.approx(60 * 60 / 2, rel=0.05)
    assert np.vstack(lettering.outlines("止", 8)).max(0) == pytest.approx([8, 8], abs=0.1)
    assert heat_map("止") != heat_map(r"\u6b62")


def test_sticker_sheets_are_tiled_as_signs_are():
    layouts = [layout("a"), layout("b")]
    assert b"/Count 2 " in sticker_sheets(layouts, 400)
    tiled = sticker_sheets(layouts, 400, "a4")
    assert b"/Count 12 " in tiled  # each a little over 400 mm square, in tiles of 186 by 273
    assert tiled.count(b"/MediaBox [ 0 0 595.2756 841.8898 ]") == 12
    with pytest.raises(sp.StickerproofError, match="unknown paper 'a9'"):
        sticker_sheets([], 400, "a9")
