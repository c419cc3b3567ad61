import logging
import math
import pickle
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image

import stickerproof as sp
from stickerproof.commands.inputs import open_data
from stickerproof.data import readers
from stickerproof.data.crops import cut, region
from stickerproof.data.datasets import read_dataset
from stickerproof.data.tensors import to_pixels
from stickerproof.models.decision import Decision


class Rim(sp.Classifier):
    """Tells red from blue by one pixel, and trusts only bright ones."""

    def __init__(self, place):
        super().__init__(["red", "blue"], (16, 16))
        self.place = place

    def judge(self, images):
        levels = images[:, ::2, self.place, self.place]
        return Decision((9 * levels).log_softmax(1), trust=levels - 0.5)


@pytest.fixture
def boxed(tmp_path):
    """A table of 40x40 images with a 20x20 box, where only the outermost rim and the middle show the class."""
    rows = ["path,label,x1,y1,x2,y2"]
    for number in range(24):
        colour = ["red", "blue"][number % 2]
        image = Image.new("RGB", (40, 40), colour)
        image.paste((number,) * 3, (4, 4, 36, 36))
        image.paste(colour, (16, 16, 24, 24))
        image.save(tmp_path / f"{number}.png")
        rows.append(f"{number}.png,{colour},10,10,30,30")
    (tmp_path / "t.csv").write_text("\n".join(rows))
    return tmp_path / "t.csv"


def test_a_margin_is_a_share_of_the_box_within_the_image():
    image = Image.new("RGB", (100, 50))
    found = [region(image, (10, 10, 50, 30), margin) for margin in (0, 0.1, 0.5, math.inf)]
    assert found == [(10, 10, 50, 30), (6, 8, 54, 32), (0, 0, 70, 40), (0, 0, 100, 50)]
    with pytest.raises(sp.UsageError, match="margin must be"):
        read_dataset("anything", (8, 8), margin=-1)


def test_photos_are_read_again_at_another_size(boxed):
    data = read_dataset(boxed, (8, 8), margin=0.25)
    large = read_dataset(boxed, (30, 30), margin=0.25)
    assert data.at((8, 8)) is data
    assert torch.equal(data.at((30, 30)).test.pixels, large.test.pixels)
    rendered = replace(data.test, crops=None)
    mixed = pickle.loads(pickle.dumps((rendered + data.train).to("cpu")))[torch.tensor([7, 0])].at((30, 30))
    assert torch.equal(mixed.pixels, torch.stack([large.train.pixels[1], rendered.resized((30, 30)).pixels[0]]))
    crop = large.test.crops[0]
    assert np.array_equal(cut(Image.open(crop.source), crop.box, (30, 30), 0.25), to_pixels(large.test.images[0]))


def test_a_frame_is_decoded_once(make, monkeypatch):
    root, opened, open_frame = make(*(f"{n}.png" for n in range(4))), [], readers.open_frame
    rows = "".join(f"{n}.png,{label},0,0,{side},9\n" for side, label in ((5, "red"), (9, "blue")) for n in range(4))
    (root / "t.csv").write_text("path,label,x1,y1,x2,y2\n" + rows)
    monkeypatch.setattr(readers, "open_frame", lambda path: opened.append(path) or open_frame(path))
    read_dataset(root / "t.csv", (8, 8))
    assert len(opened) == 4
    assert [answer.box[2] for answer in sp.classify(Rim(0), root / "t.csv", margin=0)] == [5] * 4 + [9] * 4
    assert len(opened) == 8


def test_the_margin_is_asked_for_or_stored_or_found(boxed, caplog):
    with caplog.at_level(logging.INFO, "stickerproof"):
        data = open_data(boxed, model := Rim(0))
    assert caplog.messages == data.summary
    assert "whole images" in data.summary[-1]
    assert (model.predict(data.test.images) == data.test.labels).all()
    assert [answer.label for answer in sp.classify(model, boxed)] == ["red", "blue"] * 12
    assert open_data(boxed, Rim(8)).margin == 0
    assert open_data(read_dataset(boxed, (8, 8), model.classes), model).margin == math.inf
    model.margin = 0.25
    assert (open_data(boxed, model).margin, open_data(boxed, model, margin=0).margin) == (0.25, 0)
    assert open_data(data, model).margin == math.inf


def test_the_face_shrinks_with_the_margin(boxed):
    shares = [read_dataset(boxed, (8, 8), margin=margin).faces().masks.float().mean() for margin in (0, 0.25, "whole")]
    assert shares == pytest.approx([1, 4 / 9, 1 / 4], abs=0.02)


def test_a_detectors_table_gets_one_answer_a_sign(boxed, monkeypatch):
    monkeypatch.setattr(sp.Classifier, "images_at_once", 2)
    rows = ["0.png,18,18,22,22,7,a", "1.png,17,17,23,23,,a", "2.png,17,17,23,23,7,b", "gone.png,1,1,9,9,7,a"]
    rows += ["3.png,5,5,9,9,2,a", "4.png,18,18,22,22,7,a"]
    boxed.write_text("image,x1,y1,x2,y2,track_id,class,conf\n" + "".join(f"{row},0.9\n" for row in rows))
    answers = [answer for answer in sp.classify(Rim(8), boxed, by_track=True) if not answer.error]
    assert [(a.path[-5:], a.track, a.frames, a.trusted) for a in answers] == [
        ("2.png", "7", 3, True),
        ("1.png", None, 1, True),
        ("3.png", "2", 1, False),
    ]
    assert [answer.label for answer in answers[:2]] == ["red", "blue"]
    assert readers.read_crop(answers[0].crop, (1, 1)).pixels.tolist() == [[[255, 0, 0]]]


def test_tracks_of_plain_images(make):
    root = make(*(f"{clip}/{n}.png" for clip in ("red/a", "red/b", "clip1", "cats") for n in (1, 2)))
    assert [answer.frames for answer in sp.classify(Rim(8), root, by_track=True)] == [1, 1, 2, 2, 2]
    files = sorted(make("x/pole_frame1.png", "x/pole_frame2.png").glob("x/*"))
    assert [answer.frames for answer in sp.classify(Rim(8), files, by_track=True)] == [2]


def test_a_defences_margin_is_not_said_to_be_asked_for(model, make):
    root = make("a.png", "b.png", "c.png", "d.png")
    rows = "".join(f"{name}.png,{label},4,4,12,12\n" for name, label in zip("abcd", ["stop", "yield"] * 2, strict=True))
    (root / "t.csv").write_text("path,label,x1,y1,x2,y2\n" + rows)
    fitted, asked = (open_data(root / "t.csv", model, margin=margin, fitted=0.25) for margin in (None, 0.1))
    assert (fitted.margin, fitted.margin_reason) == (0.25, ", as when the model or its defence was fitted")
    assert (asked.margin, asked.margin_reason) == (0.1, ", as asked")
