import io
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
        ((US_SIGNS / "stop.svg").read_text(), "two classes have one design"),
    ],
)
def test_bad_artwork_is_refused_by_name(content, cause, tmp_path):
    shutil.copy(US_SIGNS / "stop.svg", tmp_path)
    (tmp_path / "bad.svg").write_text(content)
    with pytest.raises(StickerproofError, match=f"bad.svg.*{cause}"):
        read_artworks(tmp_path)


def test_a_large_svg_is_refused(monkeypatch):
    monkeypatch.setattr(svg, "MAX_SVG_BYTES", 100)
    with pytest.raises(StickerproofError, match="limit of 100 bytes"):
        read_artwork(US_SIGNS / "stop.svg")
