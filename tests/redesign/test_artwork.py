import base64
import gzip
import io
import re
import shutil

import numpy as np
import pytest
import resvg_py
import torch
from PIL import Image

from stickerproof import StickerproofError
from stickerproof.compute import Dice
from stickerproof.redesign.colour import contrast, to_lab
from stickerproof.redesign.pattern import Pattern, paint
from stickerproof.redesign.printing import sign_sheets, sign_svg
from stickerproof.redesign.regions import read_artwork, read_artworks
from stickerproof.scene import svg
from stickerproof.scene.artwork import US_SIGNS

SVG = '<svg xmlns="http://www.w3.org/2000/svg" xmlns:x="http://www.w3.org/1999/xlink" viewBox="0 0 100 100">{}</svg>'
RING = '<circle cx="50" cy="50" r="50" fill="#c00"/><circle cx="50" cy="50" r="36" fill="#fff"/>'
BAR = '<rect x="45" y="30" width="10" height="40"/>'
TEXT = '<text x="30" y="60" font-size="30" {}>{}</text>'


def test_field_border_and_legend_are_found(tmp_path):
    (tmp_path / "bar.svg").write_text(SVG.format(RING + BAR))
    (tmp_path / "bare.svg").write_text(SVG.format(RING))
    bar, bare = read_artworks(tmp_path)
    assert bar.legend.mean() == pytest.approx(0.04, abs=0.002)
    assert {tuple(colour) for colour in (bar.paint_colours * 255).round().tolist()} == {(204, 0, 0), (255, 255, 255)}
    assert bar.legend_colours.tolist() == [[0, 0, 0]]
    assert not bare.legend.any()

    mask = Image.new("L", (100, 100))
    mask.paste(255, (40, 20, 60, 80))
    mask.save(tmp_path / "bar.legend.png")
    assert read_artworks(tmp_path)[0].legend.mean() == pytest.approx(0.12, abs=0.005)


@pytest.mark.parametrize(
    ("number", "least", "most"),
    [(1, 0.08, 0.14), (12, 0, 0), (15, 0, 0), (17, 0.1, 0.15), (32, 0.05, 0.12), (40, 0.1, 0.2)],
)
def test_german_legends(number, least, most, real):
    assert least <= read_artwork(real / f"data/artwork-de/{number}.svg").legend.mean() <= most


@pytest.fixture(scope="module")
def repainted():
    """Signs whose cells are all at the extremes of what is allowed."""
    artworks = [read_artwork(US_SIGNS / f"{name}.svg") for name in ("stop", "merge", "speedLimit25")]
    pattern = Pattern(artworks, 8, 32, 30, Dice())
    pattern.cells.data = 5 * Dice().normal(*pattern.cells.shape)
    return list(zip(artworks, pattern.colours(), strict=True))


def test_any_pattern_keeps_shape_legend_colour_and_contrast(repainted):
    for art, colours in repainted:
        before, after = np.asarray(art.picture), np.asarray(paint(art, colours))
        assert (after[..., 3] == before[..., 3]).all()
        assert (after[art.legend] == before[art.legend]).all()
        assert (after != before).any(2).mean() > 0.3
        for own, cells in zip(art.paint_colours[:, None], colours.flatten(1, 2), strict=True):
            assert (to_lab(cells) - to_lab(own)).norm(dim=1).max() <= 30.001
            assert (contrast(cells, art.legend_colours) >= contrast(own, art.legend_colours).clamp(max=3) - 1e-4).all()
    red = repainted[0][1][0].flatten(0, 1)
    assert (red[:, 0] > 1.6 * red[:, 1:].amax(1)).all()


def test_contrast_matches_wcags_example():
    assert contrast(torch.full((1, 3), 0x76 / 255), torch.ones(1, 3))[0].item() == pytest.approx(4.54, abs=0.01)


def test_print_files_show_the_sign_at_true_size(repainted):
    art, colours = repainted[2]
    face = paint(art, colours).crop(art.box)
    drawn = resvg_py.svg_to_bytes(sign_svg(art, colours, 600).decode(), width=face.width, dpi=96)
    assert np.abs(np.asarray(Image.open(io.BytesIO(drawn)).resize(face.size), int) - np.asarray(face)).mean() < 2
    whole, tiled = sign_sheets("x", face, 254), sign_sheets("x", face, 600, "a4")
    assert b"/MediaBox [ 0 0 788.0315" in whole  # 720 points and two margins of 12 mm
    assert b"/Count 12" in tiled  # 600 by 750 mm in tiles of 186 by 273


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("<svg", "cannot read the SVG"),
        (SVG.format(""), "empty"),
        (SVG.format(RING + '<image href="other.png"/>'), "links to 'other.png'"),
        (SVG.format(RING + '<use x:href="file:///other.svg#a"/>'), "links to 'file:"),
        (SVG.format(RING + '<image href="data:image/svg+xml;base64,PHN2Zy8+"/>'), "links to 'data:"),
        ('<!DOCTYPE svg [<!ENTITY e SYSTEM "other.txt">]>' + SVG.format("<text>&e;</text>"), "cannot read the SVG"),
        (SVG.format(RING + TEXT.format('font-family="Unheard Of"', "50")), "not installed .*Unheard Of.*to paths"),
        (SVG.format(RING + TEXT.format('style="font:30px Unheard"', "50")), "not installed"),
        (SVG.format(RING + TEXT.format("", "5\U00016fe1")), "no installed font has"),
        (SVG.format(RING + "<flowRoot><flowPara>50</flowPara></flowRoot>"), "flowed or HTML text '50'"),
        (SVG.format(RING + BAR + f'<g id="legend" display="none">{BAR}</g>'), "legend draws nothing"),
        ((US_SIGNS / "stop.svg").read_text(), "two classes have one design"),
    ],
)
def test_bad_artwork_is_refused_by_name(content, cause, tmp_path):
    shutil.copy(US_SIGNS / "stop.svg", tmp_path)
    (tmp_path / "bad.svg").write_text(content, "utf-8")
    with pytest.raises(StickerproofError, match=f"bad.svg.*{cause}"):
        read_artworks(tmp_path)


def test_a_large_svg_is_refused(monkeypatch):
    monkeypatch.setattr(svg, "MAX_SVG_BYTES", 100)
    with pytest.raises(StickerproofError, match="limit of 100 bytes"):
        read_artwork(US_SIGNS / "stop.svg")


def test_compressed_svg_is_unpacked_only_up_to_the_limit(tmp_path):
    (tmp_path / "big.svgz").write_bytes(gzip.compress(b" " * 2 * svg.MAX_SVG_BYTES)[:-20])  # its end is never read
    with pytest.raises(StickerproofError, match=r"big\.svgz.*limit of 5,000,000 bytes"):
        read_artwork(tmp_path / "big.svgz")


def read(content, folder):
    (folder / "sign.svg").write_text(SVG.format(content), "utf-8")
    return read_artwork(folder / "sign.svg")


# The marked bar is white on white, so only the mark can tell that it is legend. Each is 10 by 40.
WHITE_BAR = BAR.replace("/>", ' fill="#fff"/>')
TALL = '<rect id="legend" x="45" width="10" height="100" fill="#fff"/>'
WINDOW = '<rect y="30" width="100" height="40" fill="#fff"/>'
MARKS = {
    "clipped": f'{RING}<clipPath id="c">{WINDOW}</clipPath><g clip-path="url(#c)">{TALL}</g>',
    "masked": f'{RING}<mask id="m">{WINDOW}</mask><g mask="url(#m)">{TALL}</g>',
    "moved": f'{RING}<g transform="translate(0 30) scale(1 .4)">{TALL}</g>',
    "made of use": f'{RING}<defs><g id="b">{WHITE_BAR}</g></defs><g id="legend"><use x:href="#b"/></g>',
    "a used symbol": f'{RING}<symbol id="b">{WHITE_BAR}</symbol><use id="legend" href="#b"/>',
    "used": f'{RING}<defs><g id="legend">{WHITE_BAR}</g></defs><use href="#legend"/>',
    "layer": f'{RING}<g xmlns:i="http://www.inkscape.org/namespaces/inkscape" i:label="Legend">{WHITE_BAR}</g>',
    "inline style": f'<g style="display:inline;visibility:visible">{RING}</g><g id="legend">{WHITE_BAR}</g>',
    "attribute": f'<g visibility="visible">{RING}</g><g id="legend" style="visibility:inherit">{WHITE_BAR}</g>',
    "style sheet": f'<style>circle {{ visibility: visible !important }}</style>{RING}<g id="legend">{WHITE_BAR}</g>',
    "part hidden": f'{RING}<g id="legend">{WHITE_BAR}<g visibility="hidden">{RING}</g><g display="none">{BAR}</g></g>',
}


@pytest.mark.parametrize("name", MARKS)
def test_a_marked_legend_is_what_the_mark_draws(name, tmp_path):
    legend = read(MARKS[name], tmp_path).legend
    assert legend[310:714, 464:560].all()
    assert legend.mean() == pytest.approx(0.04, abs=0.002)


def test_an_empty_layer_marks_nothing(tmp_path):
    assert read(RING + BAR + '<g id="legend"/>', tmp_path).legend.mean() == pytest.approx(0.04, abs=0.002)


@pytest.mark.parametrize("family", ["", "serif", "sans-serif", "Unheard Of, serif", "DejaVu Sans"])
def test_text_in_a_font_at_hand_is_legend(family, tmp_path):
    art = read(RING + TEXT.format(family and f'font-family="{family}"', "5é"), tmp_path)
    assert 0.015 < art.legend.mean() < 0.05


def test_managed_colours_are_drawn_and_printed_in_srgb(tmp_path):
    profile = '<defs><color-profile name="p" x:href="file:///profiles/coated.icc"/></defs>'
    ring = RING.replace('fill="#c00"', 'style="fill:#c00 icc-color(p, 0, 1, 1, 0)"')
    art = read(profile + ring.replace("#fff", "#fff icc-color(p, 0, 0, 0, 0)") + BAR, tmp_path)
    assert art.picture == read(RING + BAR, tmp_path).picture

    (tmp_path / "sign.svg").write_text(SVG.format(profile + ring + BAR))
    printed = sign_svg(art, art.paint_colours[:, None, None], 600).decode()
    embedded = base64.b64decode(re.search(r"svg\+xml;base64,([^\"]+)", printed)[1]).decode()
    assert "#c00" in embedded
    assert "icc" not in embedded


def test_every_kind_of_artwork_file_is_a_class(tmp_path):
    (tmp_path / "bar.SVGZ").write_bytes(gzip.compress(SVG.format(RING + f'<g id="legend">{WHITE_BAR}</g>').encode()))
    Image.new("RGB", (40, 40), "navy").save(tmp_path / "plain.jpg")
    (tmp_path / "plain.ai").write_text("the source of plain.jpg")
    (tmp_path / "notes.txt").write_text("not artwork")
    bar, plain = read_artworks(tmp_path)
    assert (bar.name, plain.name) == ("bar", "plain")
    assert bar.legend.mean() == pytest.approx(0.04, abs=0.002)


@pytest.mark.parametrize(
    ("name", "cause"),
    [("yield.pdf", "save it as SVG or PNG"), ("stop.jpg", "keep one"), ("stpo.legend.png", "has no artwork")],
)
def test_no_artwork_is_skipped_in_silence(name, cause, tmp_path):
    shutil.copy(US_SIGNS / "stop.svg", tmp_path)
    (tmp_path / name).touch()
    with pytest.raises(StickerproofError, match=cause) as refusal:
        read_artworks(tmp_path)
    assert name in str(refusal.value)


def test_printed_text_needs_no_font(tmp_path):
    art = read(RING + TEXT.format('font-family="sans-serif"', "50"), tmp_path)
    printed = sign_svg(art, art.paint_colours[:, None, None], 600).decode()
    drawn = resvg_py.svg_to_bytes(printed, width=art.picture.width, dpi=96, skip_system_fonts=True)
    assert np.asarray(Image.open(io.BytesIO(drawn)))[art.legend][:, :3].mean() < 60
