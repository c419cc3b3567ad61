import csv
import shutil

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from stickerproof import StickerproofError
from stickerproof.compute import Dice
from stickerproof.data.class_names import find_classes
from stickerproof.data.datasets import read_dataset
from stickerproof.data.layouts import list_crops
from stickerproof.data.photos import Photos
from stickerproof.data.tables import read_table

CLEAN = "path,label,x1,y1,x2,y2,track\na/1.png,stop,1,2,20,30,t1\nb/2.png,yield,,,,,t2\n"
FORMS = {
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", ", "),
    "case": CLEAN.replace("path,label,x1", "Path,LABEL,X1"),
    "blank rows": CLEAN.replace("\n", "\n\n,,,,,,\n"),
    "title": "Our signs, March;\n\n" + CLEAN,
    "quotes": CLEAN.replace("stop", '"stop"'),
    "decimals": CLEAN.replace(",20,", ",20.0,"),
    "windows paths": CLEAN.replace("/", "\\"),
}


@pytest.mark.parametrize("form", FORMS)
def test_tables_as_spreadsheets_save_them(form, tmp_path):
    (tmp_path / "t.csv").write_bytes(FORMS[form].encode())
    assert [(r.source, r.label, r.box, r.track) for r in read_table(tmp_path / "t.csv")] == [
        (tmp_path / "a/1.png", "stop", (1, 2, 20, 30), "t1"),
        (tmp_path / "b/2.png", "yield", None, "t2"),
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace("20", "wide"), "line 2.*not four numbers"),
        (CLEAN.replace("yield", ""), "line 3.*label is empty"),
        (CLEAN.replace("1,2,20", "21,2,20"), "line 2.*x1, y1, x2, y2"),
        ("path,label,x,y,w,h\na.png,stop,1,2,3,4", "four columns"),
        ("a.png,stop", "no row of headings"),
        ("path,label\n", "no rows"),
    ],
)
def test_bad_tables_name_the_line_and_cause(text, cause, tmp_path):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(StickerproofError, match=f"t.csv.*{cause}"):
        read_table(tmp_path / "t.csv")


def test_classes_match_by_name():
    found = find_classes(["00014", "14", "Speed Limit 25", "speed_limit_2"], ["speedLimit25", "1", "14"])
    assert found == {"00014": 2, "14": 2, "Speed Limit 25": 0}
    assert find_classes(["ab", "AB", "a b"], ["AB", "ab"]) == {"ab": 1, "AB": 0}


def test_a_made_split_keeps_tracks_whole_and_says_so(folder, model):
    data = read_dataset(folder, (32, 32), model.classes)
    assert (len(data.train), len(data.test)) == (48, 16)
    assert not torch.isin(data.test.tracks, data.train.tracks).any()
    assert "whole tracks" in data.split
    # Commands with and without a model must agree on which photos are for testing.
    assert torch.equal(read_dataset(folder, (32, 32), model.classes[::-1]).test.pixels, data.test.pixels)
    assert torch.equal(read_dataset(folder, (32, 32)).test.pixels, data.test.pixels)


def test_unknown_classes_are_refused_or_passed_over(folder):
    with pytest.raises(StickerproofError, match=r"no class merge, speedLimit25; its classes are: stop, yield"):
        read_dataset(folder, (8, 8), ["stop", "yield"])
    assert len(read_dataset(folder, (8, 8), ["stop", "yield"], known_only=True).train) == 24


def test_train_can_be_a_class_and_val_a_test_split(folder, tmp_path):
    for name in ("vehicles/train", "vehicles/bus", "split/Train/stop", "split/val/stop"):
        shutil.copytree(folder / "stop", tmp_path / name)
    assert {crop.label for crop in list_crops(tmp_path / "vehicles")} == {"train", "bus"}
    assert {crop.split for crop in list_crops(tmp_path / "split")} == {"train", "test"}


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 9)), min_size=1, max_size=40), st.floats(0.05, 0.5))
def test_division_never_splits_a_track(rows, share):
    labels, tracks = torch.tensor(rows).T
    rest, aside = Photos(torch.zeros(len(rows), 3, 1, 1), labels, tracks, list("abcd")).divide(share, Dice())
    assert len(rest) + len(aside) == len(rows)
    assert set(rest.labels.tolist()) == set(labels.tolist())
    assert not torch.isin(aside.tracks, rest.tracks).any()


def test_lisa_names_give_the_published_tracks(real):
    with (real / "data/lisa-tracks.csv").open() as file:
        published = {real / "data/lisa" / row["path"]: row["track"] for row in csv.DictReader(file)}
    assert {crop.source: crop.track for crop in list_crops(real / "data/lisa")} == published


def test_both_gtsrb_layouts_give_the_same_crops(real):
    kaggle = {(r.split, r.source.stem): r for r in list_crops(real / "data/gtsrb")}
    assert len(kaggle) == 6535 + 3154
    official = list_crops(real / "data/layouts/gtsrb")
    assert {crop.split for crop in official} == {"train", "test"}
    for crop in official:
        stem = crop.source.stem if crop.split == "test" else f"{crop.source.parent.name}_{crop.source.stem}"
        assert (crop.label, crop.box) == (kaggle[crop.split, stem].label, kaggle[crop.split, stem].box)
    assert read_dataset(real / "data/layouts/gtsrb", (32, 32)).train.classes == ["1", "14", "38"]


def test_lisas_annotation_file(real):
    first = list_crops(real / "data/layouts/lisa")[0]
    assert (first.label, first.box, first.track) == ("stop", (862, 104, 916, 158), "stop_1330545910.avi")
