import cv2
import numpy as np
import pytest
import torch
from PIL import Image

from stickerproof import StickerproofError
from stickerproof.data import depth, images
from stickerproof.data.crops import Crop
from stickerproof.data.images import find_images
from stickerproof.data.readers import read_crop
from stickerproof.data.tensors import from_pixels, resize, to_pixels


def read_pixels(path, size):
    return read_crop(Crop(path), size)[:2]


@pytest.fixture
def picture(photos):
    """A colour render that is not square, so that a wrong rotation shows."""
    colourful = (photos.images.amax(1) - photos.images.amin(1)).mean((1, 2)).argmax()
    return Image.fromarray(to_pixels(photos.images[colourful])).resize((96, 64))


def turned(picture, path):
    exif = Image.Exif()
    exif[0x0112] = 6
    picture.rotate(90, expand=True).save(path, exif=exif, quality=98)


FORMS = {
    "turned.JPG": turned,
    "turned.png": turned,
    "phone.heic": lambda picture, path: picture.save(path, quality=95),
    "web.webp": lambda picture, path: picture.save(path, lossless=True),
    "plain.ppm": Image.Image.save,
    "scan.tiff": Image.Image.save,
    "old.bmp": Image.Image.save,
    "print.jpg": lambda picture, path: picture.convert("CMYK").save(path, quality=98),
    "palette.png": lambda picture, path: picture.quantize(256).save(path),
    "alpha.png": lambda picture, path: picture.convert("RGBA").save(path),
    "misnamed.png": lambda picture, path: picture.save(path, "JPEG", quality=98),
}


@pytest.mark.parametrize("name", FORMS)
def test_every_ordinary_form_gives_the_clean_files_result(name, picture, model, tmp_path):
    picture.save(tmp_path / "clean.png")
    FORMS[name](picture, tmp_path / name)
    (clean, _), (other, size) = (read_pixels(tmp_path / file, (32, 32)) for file in ("clean.png", name))
    assert size == (64, 96)
    assert np.abs(clean.astype(int) - other).mean() < 2
    assert len(model.predict(from_pixels(np.stack([clean, other]))).unique()) == 1


@pytest.mark.parametrize("name", ["deep.png", "deep.tiff", "deep.pgm"])
def test_sixteen_bit_grey_is_scaled_not_clipped(name, picture, tmp_path):
    grey = picture.convert("L")
    grey.save(tmp_path / "grey.png")
    Image.fromarray(np.asarray(grey).astype(np.uint16) * 257).save(tmp_path / name)
    assert (read_pixels(tmp_path / name, (32, 32))[0] == read_pixels(tmp_path / "grey.png", (32, 32))[0]).all()


def test_what_is_under_transparency_is_not_seen(tmp_path):
    Image.new("RGBA", (8, 8), (255, 0, 0, 0)).save(tmp_path / "clear.png")
    assert (read_pixels(tmp_path / "clear.png", (4, 4))[0] == 255).all()


def test_tensor_resizing_agrees_with_pillow(picture):
    ours = to_pixels(resize(from_pixels(np.asarray(picture)[None]), (32, 32)))[0]
    assert np.abs(ours.astype(int) - np.asarray(picture.resize((32, 32), Image.Resampling.BILINEAR))).max() <= 1


def test_bad_files_are_named_with_the_cause(picture, tmp_path, monkeypatch):
    picture.save(tmp_path / "whole.png")
    (tmp_path / "cut.png").write_bytes((tmp_path / "whole.png").read_bytes()[:200])
    (tmp_path / "script.png").write_text("%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n")
    for name, cause in {"cut.png": "truncated", "script.png": "not an image", "absent.png": "No such file"}.items():
        with pytest.raises(StickerproofError, match=f"{name}.*{cause}"):
            read_pixels(tmp_path / name, (8, 8))
    monkeypatch.setattr(images, "MAX_PIXELS", 1000)
    with pytest.raises(StickerproofError, match="limit of 1,000 pixels"):
        read_pixels(tmp_path / "whole.png", (8, 8))


def test_strays_and_link_loops_are_passed_over(tmp_path):
    (tmp_path / "__MACOSX").mkdir()
    for name in (".DS_Store", "._x.png", "Thumbs.db", "__MACOSX/y.png", "x.PNG"):
        (tmp_path / name).touch()
    (tmp_path / "loop").symlink_to(tmp_path)
    assert list(find_images(tmp_path)) == [str(tmp_path / "x.PNG")]


def test_bytes_survive_the_round_trip():
    pixels = np.arange(256, dtype=np.uint8).reshape(1, 16, 16, 1).repeat(3, 3)
    assert from_pixels(pixels).dtype == torch.float32
    assert (to_pixels(from_pixels(pixels)) == pixels).all()


def save_deep(picture, path, white, kind="u2"):
    levels = (np.asarray(picture) * (white / 255)).astype(kind)
    order = [2, 1, 0, 3][: len(picture.mode)]
    cv2.imwrite(path, levels[..., order] if levels.ndim == 3 else levels, [cv2.IMWRITE_TIFF_COMPRESSION, 1])


def is_read_as(path, picture):
    return np.abs(read_pixels(path, (64, 96))[0] - np.asarray(picture.convert("RGB"), int)).max() <= 1


@pytest.mark.parametrize("mode", ["L", "RGB"])
@pytest.mark.parametrize("suffix", ["png", "tiff", "pnm"])
def test_deep_images_keep_their_brightness_though_no_highlight_is_clipped(suffix, mode, picture, tmp_path):
    clean = picture.convert(mode).point(lambda level: level * 3 // 4)
    whites = (255, 1023, 4095, 255 * 16, 16383, 65535, 65534)
    for white in whites:
        save_deep(clean, tmp_path / f"{white}.{suffix}", white)
    assert [white for white in whites if not is_read_as(tmp_path / f"{white}.{suffix}", clean)] == []


@pytest.mark.parametrize(
    ("name", "mode", "white", "kind"),
    [("a.tiff", "L", 1, "f4"), ("a.tiff", "RGB", 1, "f4"), ("a.tiff", "RGB", 255, "f4"), ("a.png", "RGBA", 4095, "u2")],
)
def test_floats_and_deep_transparency(name, mode, white, kind, picture, tmp_path):
    save_deep(picture.convert(mode), tmp_path / name, white, kind)
    assert is_read_as(tmp_path / name, picture.convert(mode))


@pytest.mark.parametrize("white", [4095, 65534])
def test_a_dark_photo_has_the_depth_of_its_neighbours(white, picture, tmp_path):
    dark = picture.point(lambda level: level // 8)
    for name, image in {"a.png": picture, "b.png": picture, "dark.png": dark}.items():
        save_deep(image, tmp_path / name, white)
    (tmp_path / "damaged.png").touch()
    assert is_read_as(tmp_path / "dark.png", dark)


def test_a_stated_white_is_used_and_a_guessed_one_is_said(picture, tmp_path, caplog):
    caplog.set_level("INFO", "stickerproof")
    depth._announce.cache_clear()
    dark = picture.convert("L").point(lambda level: level // 8)
    (tmp_path / "a.pgm").write_bytes(b"P5 96 64 4095 " + (np.asarray(dark) * (4095 / 255)).astype(">u2").tobytes())
    assert is_read_as(tmp_path / "a.pgm", dark)
    assert not caplog.text
    save_deep(picture, tmp_path / "a.png", 1023)
    read_pixels(tmp_path / "a.png", (8, 8))
    assert "are read as 10-bit" in caplog.text


def test_a_large_photo_is_no_attack(picture, tmp_path, monkeypatch, recwarn):
    picture.save(tmp_path / "large.png")
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 5000)
    assert read_crop(Crop(tmp_path / "large.png", (0, 0, 95, 63)), (8, 8)).size == (63, 95)
    assert not recwarn
