"""Signs drawn as a plate and a symbol apart, so that the true legend is known."""

import numpy as np
import pytest
from PIL import Image

from stickerproof import StickerproofError
from stickerproof.redesign import regions
from stickerproof.redesign.regions import read_artwork
from stickerproof.scene.artwork import draw_artwork, us_sign_files

SVG = '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 100 100">{}</svg>'
RED, BLUE, WHITE, YELLOW, BLACK = "#c01020", "#154890", "#fff", "#fc1", "#111"
SIDE = 400


def disc(radius, colour, y=50):
    return f'<circle cx="50" cy="{y}" r="{radius}" fill="{colour}"/>'


def line(path, colour, width):
    return f'<path d="{path}" fill="none" stroke="{colour}" stroke-width="{width}"/>'


def shape(path, colour):
    return f'<path d="{path}" fill="{colour}"/>'


def square(inset, colour, corner=0):
    side = 100 - 2 * inset
    return f'<rect x="{inset}" y="{inset}" width="{side}" height="{side}" rx="{corner}" fill="{colour}"/>'


def turned(part, *angles):
    return "".join(f'<g transform="rotate({angle} 50 50)">{part}</g>' for angle in angles)


def ring(radius, colour, width):
    return f'<circle cx="50" cy="50" r="{radius}" fill="none" stroke="{colour}" stroke-width="{width}"/>'


def arms(half_length, width, colour):
    return turned(line(f"M{50 - half_length} 50H{50 + half_length}", colour, width), 35, -35)


BAN, PARKING = disc(50, RED) + disc(39, WHITE), disc(50, RED) + disc(38, BLUE)
RIMMED = disc(50, WHITE) + disc(48, RED) + disc(38, BLUE)
TRIANGLE = shape("M50 5L100 92H0Z", RED) + shape("M50 23L84.4 83H15.6Z", WHITE)
BAR = line("M12.5 50H87.5", RED, 10)
ARROW = line("M40 75V42H60", BLACK, 9) + shape("M58 30L76 42L58 54Z", BLACK)
HEADS = turned(shape("M13 52L23 38L35 52Z", WHITE), 0, 120, 240)
SIGNS = {
    "slash": (PARKING, turned(BAR, 45)),
    "cross": (PARKING, turned(BAR, 45, 135)),
    "heavy cross within a rim": (RIMMED, turned(line("M13 50H87", RED, 15), 45, 135)),
    "bar": (BAN, BAR),
    "slash over an arrow": (BAN, ARROW + turned(BAR, 45)),
    "slash under an arrow": (BAN, turned(BAR, 45) + ARROW),
    "slash over a black disc": (BAN, disc(28, BLACK) + turned(BAR, 45)),
    "large white letter": (square(0, BLUE, 6), line("M26 14V86M74 14V86M26 50H74", WHITE, 20)),
    "black disc": (BAN, disc(27, BLACK)),
    "red disc": (BAN, disc(18, RED)),
    "red cross in a triangle": (TRIANGLE, line("M50 45V80M33 63H67", RED, 11)),
    "slash on a square": (square(0, RED, 8) + square(9, WHITE), line("M11 11L89 89", RED, 8) + ARROW),
    "slash in the rim's colour": (disc(50, WHITE) + disc(47, BLUE), turned(line("M4 50H96", WHITE, 12), 45)),
    "thin stripes": (disc(50, BLACK) + disc(47, WHITE), turned(line("M4 46H96M4 50H96M4 54H96", BLACK, 1.5), -45)),
    "ring": (disc(50, BLUE), ring(27, WHITE, 9)),
    "ring of arrows": (disc(50, BLUE), ring(27, WHITE, 10) + HEADS),
    "ring of arrows within a rim": (disc(50, WHITE) + disc(48, BLUE), ring(27, WHITE, 10) + HEADS),
    "wide ring of arrows": (
        disc(50, BLUE),
        turned(line("M15 50A35 35 0 0 1 61 16.8", WHITE, 11) + shape("M60 5L73 22L55 28Z", WHITE), 0, 120, 240),
    ),
    "ring of arrows near the edge": (
        disc(50, BLUE),
        ring(41, WHITE, 9) + turned(shape("M1 52L9 38L21 52Z", WHITE), 0, 120, 240),
    ),
    "black ring of arrows": (BAN, ring(25, BLACK, 8) + HEADS.replace(WHITE, BLACK)),
    "ring and slash on a plate": (
        square(0, WHITE, 6) + square(2, BLACK, 4) + square(4, WHITE, 2),
        ARROW + ring(36, RED, 8) + turned(BAR, 45),
    ),
    "words on the border": (disc(50, RED) + disc(33, WHITE), line("M42 5V13M50 4V13M58 5V13", WHITE, 3) + ARROW),
    "letter on a panel": (square(0, WHITE), shape("M25 10H75V60H25Z", BLUE) + line("M40 20V50H62", WHITE, 6)),
    "crossbuck with tips": (arms(50, 16, WHITE), turned(line("M0 50H20M80 50H100", RED, 16), 35, -35)),
    "crossbuck with words": (
        arms(50, 18, WHITE),
        turned(line("M8 45V55H16M22 55V45H30V55M70 45H80M75 45V55M88 45V55", BLACK, 2), 35, -35),
    ),
    "crossbuck with a border": (arms(50, 20, RED) + arms(46, 12, WHITE), line("M45 50H55", RED, 4)),
    "pointer": (
        shape("M0 35H80L100 50L80 65H0Z", WHITE) + shape("M2 37H79.3L96.7 50L79.3 63H2Z", BLUE),
        line("M12 42V58H24M34 42V58M44 50H70", WHITE, 4),
    ),
    "words on an arrow": (
        shape("M0 28H100V72H0Z", BLACK),
        shape("M5 42H76V37L96 50L76 63V58H5Z", WHITE) + line("M12 45V55M24 45V55M36 45V55M48 45V55M60 45V55", BLACK, 3),
    ),
    "two plates": (
        disc(34, RED, 34) + disc(26, BLUE, 34) + shape("M15 72H85V100H15Z", BLACK) + shape("M17 74H83V98H17Z", WHITE),
        line("M32 16L68 52", RED, 7) + line("M28 86H72M50 79V93", BLACK, 4),
    ),
    "undrawn field": (ring(44, RED, 12), ARROW),
}


@pytest.fixture(autouse=True)
def _small(monkeypatch):
    monkeypatch.setattr(regions, "SIDE", SIDE)


def drawn(file, content):
    file.write_text(SVG.format(content))
    return np.asarray(draw_artwork(file, SIDE))


def assert_kept_and_painted(art, symbol, face, least=0.93):
    assert (art.paints[symbol] > 0).mean() < 0.005
    assert art.legend[symbol].mean() > 0.99
    assert (art.paints[face & ~symbol] > 0).mean() > least


@pytest.mark.parametrize("name", SIGNS)
def test_the_symbol_is_kept_and_the_rest_is_painted(name, tmp_path):
    plate, symbol = SIGNS[name]
    file = tmp_path / "sign.svg"
    truth, face = drawn(file, symbol)[..., 3] == 255, drawn(file, plate + symbol)[..., 3] == 255
    assert_kept_and_painted(read_artwork(file), truth, face)


@pytest.mark.parametrize("side", [64, 96, 160])
def test_a_small_picture_keeps_its_cross(side, tmp_path):
    drawn(tmp_path / "cross.svg", SIGNS["cross"][1])
    truth = np.asarray(draw_artwork(tmp_path / "cross.svg", side))[..., 3] == 255
    drawn(tmp_path / "sign.svg", "".join(SIGNS["cross"]))
    draw_artwork(tmp_path / "sign.svg", side).save(tmp_path / "sign.png")
    art = read_artwork(tmp_path / "sign.png")
    assert (art.paints[truth] > 0).mean() < 0.03
    assert len(art.paint_colours) == 2


def test_a_cross_is_kept_where_the_field_is_off_centre(tmp_path):
    cross = '<g transform="translate(0 -8)">' + turned(line("M19 50H81", RED, 9), 45, 135) + "</g>"
    truth = drawn(tmp_path / "sign.svg", cross)[..., 3] == 255
    drawn(tmp_path / "sign.svg", disc(50, RED) + disc(33, BLUE, 42) + cross)
    assert read_artwork(tmp_path / "sign.svg").legend[truth].all()


def test_a_sign_with_no_clear_field_is_refused(tmp_path):
    drawn(tmp_path / "half.svg", square(0, BLACK) + disc(45, WHITE) + line("M35 50H65", BLACK, 8))
    with pytest.raises(StickerproofError, match=r"half\.svg: cannot tell the legend.*half\.legend\.png"):
        read_artwork(tmp_path / "half.svg")


@pytest.mark.parametrize("name", ["cross", "slash over an arrow", "ring of arrows", "two plates"])
@pytest.mark.parametrize(("suffix", "backdrop"), [(".jpg", "white"), (".webp", "#888"), (".bmp", "#0f0")])
def test_an_opaque_picture_is_cut_from_its_backdrop(name, suffix, backdrop, tmp_path):
    if name == "two plates" and backdrop == "#0f0":
        backdrop = "white"  # a colour counts as a backdrop only around a close crop
    plate, symbol = SIGNS[name]
    truth, sign = drawn(tmp_path / "a.svg", symbol)[..., 3] == 255, drawn(tmp_path / "a.svg", plate + symbol)
    flat = Image.alpha_composite(Image.new("RGBA", (SIDE, SIDE), backdrop), Image.fromarray(sign))
    flat.convert("RGB").save(tmp_path / f"sign{suffix}", quality=70)
    art = read_artwork(tmp_path / f"sign{suffix}")
    assert ((np.asarray(art.picture)[..., 3] > 127) != (sign[..., 3] > 127)).mean() < 0.02
    assert_kept_and_painted(art, truth, sign[..., 3] == 255, 0.85)


@pytest.mark.parametrize(
    ("field", "symbol"),
    [(WHITE, ARROW), (WHITE, ring(20, BLACK, 12)), (BLUE, shape("M50 10L90 85H10Z", WHITE) + disc(9, BLACK, 60))],
)
def test_a_rectangular_sign_that_fills_its_picture_stays_whole(field, symbol, tmp_path):
    truth = drawn(tmp_path / "a.svg", symbol)[..., 3] == 255
    Image.fromarray(drawn(tmp_path / "a.svg", square(0, field) + symbol)[..., :3]).save(tmp_path / "sign.png")
    art = read_artwork(tmp_path / "sign.png")
    assert art.box == (0, 0, SIDE, SIDE)
    assert_kept_and_painted(art, truth, np.ones_like(truth))


@pytest.mark.parametrize("file", us_sign_files(), ids=lambda file: file.stem)
def test_us_legends_are_found_without_their_marks(file, tmp_path):
    (tmp_path / file.name).write_text(file.read_text().replace('id="legend"', ""))
    marked, found = read_artwork(file), read_artwork(tmp_path / file.name)
    assert (found.paints[marked.legend] > 0).mean() < 0.04  # the faintest edge pixels count as marked
    assert (found.paints[marked.paints > 0] > 0).mean() > 0.8


@pytest.mark.parametrize("name", ["no-parking", "no-stopping", "roundabout"])
def test_published_crossed_signs_have_a_blue_field(name, real):
    art = read_artwork(real / f"cases/crossed-signs/{name}.svg")
    middle = np.s_[SIDE // 4 : -SIDE // 4, SIDE // 4 : -SIDE // 4]
    red, _, blue, _ = np.asarray(art.picture)[middle].transpose(2, 0, 1)
    assert art.legend[middle][red > 240].all()
    assert art.paints[middle][(red < 25) & (blue > 140)].all()
