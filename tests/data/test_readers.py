import multiprocessing
import os

import numpy as np
import pytest
from PIL import Image

import stickerproof as sp
from stickerproof.data import readers
from stickerproof.data.crops import Crop
from stickerproof.data.images import find_images


@pytest.fixture
def together(monkeypatch):
    """Start other processes after the first file, and give them few files at a time."""
    monkeypatch.setattr(readers, "ALONE_SECONDS", 0)
    monkeypatch.setattr(readers, "PIXELS_AHEAD", 7 * 32 * 32)
    monkeypatch.setattr(readers, "thread_count", lambda: 2)


@pytest.mark.usefixtures("together")
def test_files_and_errors_keep_their_order(model, folder, tmp_path):
    files = list(find_images(folder))[::3]
    (broken := tmp_path / "broken.png").write_text("not an image")
    (empty := tmp_path / "empty").mkdir()
    answers = sp.classify(model, [*files[:9], broken, empty, *files[9:]])
    assert [answer.error for answer in answers[9:11]] == [
        f"{broken}: is not an image, or is damaged",
        f"{empty}: has no images",
    ]
    assert [(answer.path, answer.label) for answer in answers if not answer.error] == [
        (file, sp.classify(model, file)[0].label) for file in files
    ]
    for file, read in zip(files, readers.read_each(map(Crop, files), (20, 24)), strict=True):
        assert np.array_equal(read.pixels, readers.read_crop(Crop(file), (20, 24)).pixels)
    assert not multiprocessing.active_children()


@pytest.mark.skipif(not readers._can_fork(), reason="files are read in this process")
@pytest.mark.usefixtures("together")
def test_a_reader_that_dies_is_an_error_and_not_a_hang(folder, monkeypatch):
    parent = os.getpid()
    monkeypatch.setattr(
        readers, "open_frame", lambda _: Image.new("RGB", (8, 8)) if os.getpid() == parent else os._exit(1)
    )
    with pytest.raises(sp.StickerproofError, match=r"\.png: reading stopped"):
        list(readers.read_each(map(Crop, find_images(folder)), (32, 32)))
