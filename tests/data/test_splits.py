import re
import shutil

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from stickerproof import StickerproofError
from stickerproof.compute import Dice
from stickerproof.data.datasets import read_dataset
from stickerproof.data.photos import Photos

CLASSES = ("stop", "yield")


def names(photos):
    return [crop.source.name for crop in photos.crops]


def table(root, headings, rows):
    (root / "t.csv").write_text("\n".join([headings, *(",".join(map(str, row)) for row in rows)]))
    return root / "t.csv"


def test_a_made_split_keeps_tracks_whole_and_says_so(folder, model):
    data = read_dataset(folder, (32, 32), model.classes)
    assert (len(data.train), len(data.test)) == (48, 16)
    assert not torch.isin(data.test.tracks, data.train.tracks).any()
    assert "whole tracks" in data.split
    # Commands with and without a model must agree on which photos are for testing.
    assert torch.equal(read_dataset(folder, (32, 32), model.classes[::-1]).test.pixels, data.test.pixels)
    assert torch.equal(read_dataset(folder, (32, 32)).test.pixels, data.test.pixels)


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 9)), min_size=1, max_size=40), st.floats(0.05, 0.5))
def test_division_never_splits_a_track(rows, share):
    labels, tracks = torch.tensor(rows).T
    rest, aside = Photos(torch.zeros(len(rows), 3, 1, 1), labels, tracks, list("abcd")).divide(share, Dice())
    assert len(rest) + len(aside) == len(rows)
    assert set(rest.labels.tolist()) == set(labels.tolist())
    assert not torch.isin(aside.tracks, rest.tracks).any()


@pytest.mark.parametrize(
    "pattern",
    [
        "{name}/clip{track}/{frame}.png",
        "{name}/{track}/frame_{frame}.png",
        "{name}/pole {track}/cam1_{frame}.png",
        "{name}/{name}_{track}.avi_image{frame}.png",
        "{name}/{track}_{frame}.png",
        "{name}/0000{track}_{frame:05}.png",
    ],
)
def test_frames_of_a_sign_stay_together_and_in_order(pattern, make):
    def files(track, name="stop"):
        return [pattern.format(name=name, track=track, frame=frame) for frame in (2, 10, 11)]

    root = make(*(file for name in CLASSES for track in range(4) for file in files(track, name)))
    data = read_dataset(root, (8, 8))
    assert data.train.tracks.unique(return_counts=True)[1].tolist() == [3] * 6
    tested = [crop.source.relative_to(root).as_posix() for crop in data.test[data.test.labels == 0].crops]
    assert tested in [files(track) for track in range(4)]


@pytest.mark.parametrize("prefix", ["{0}_", "cropped/", "sign{0}_", "class{0}_img", "00{0}_1_", "20240{0}01_12000"])
def test_a_prefix_of_the_class_is_no_track(prefix, make):
    root = make(*(f"{name}/{prefix.format(n + 1)}{photo}.png" for n, name in enumerate(CLASSES) for photo in range(8)))
    data = read_dataset(root, (8, 8))
    assert (len(data.train.tracks.unique()), len(data.test.tracks.unique())) == (12, 4)


def test_one_track_a_class_cannot_be_divided(make):
    rows = [(f"{name}{frame}.png", name, name) for name in CLASSES for frame in range(4)]
    root = make(*(row[0] for row in rows))
    with pytest.raises(StickerproofError, match="each class has only one track"):
        read_dataset(table(root, "path,label,track", rows), (8, 8))


@pytest.mark.parametrize("copy", [shutil.copy, lambda file, to: Image.open(file).save(to, "BMP")])
def test_no_test_photo_has_a_copy_in_training(copy, make):
    root = make(*(f"{name}/00{n}_000{photo}.png" for n, name in enumerate(CLASSES) for photo in range(8)))
    for file in list(root.glob("*/*.png")):
        copy(file, file.with_name(file.name.replace("_", "_1_")))
    data = read_dataset(root, (8, 8))
    assert len(data.test) == 8
    assert not (data.test.pixels[:, None] == data.train.pixels).flatten(2).all(2).any()


@pytest.mark.parametrize(("splits", "tested"), [("train val", "val"), ("train valid test", "test")])
def test_validation_photos_are_kept(splits, tested, make):
    rows = [(f"{name}-{split}.png", name, split) for name in CLASSES for split in splits.split()]
    data = read_dataset(table(make(*(row[0] for row in rows)), "path,label,split", rows), (8, 8))
    assert names(data.test) == [f"{name}-{tested}.png" for name in CLASSES]
    assert len(data.train) == len(rows) - 2


@pytest.mark.parametrize(
    ("is_test", "said", "counts"),
    [
        (lambda track, frame: track == 0 and frame, "2 training photos share a track.*left out", (12, 2)),
        (lambda track, frame: frame, "own split was not used", (12, 4)),
    ],
)
def test_a_users_split_is_mended_where_it_leaks(is_test, said, counts, make):
    rows = [
        (f"{name}{track}{frame}.png", name, f"{name}{track}", "test" if is_test(track, frame) else "train")
        for name in CLASSES
        for track in range(4)
        for frame in range(2)
    ]
    data = read_dataset(table(make(*(row[0] for row in rows)), "path,label,track,split", rows), (8, 8))
    assert (len(data.train), len(data.test)) == counts
    assert not {crop.track for crop in data.train.crops} & {crop.track for crop in data.test.crops}
    assert re.search(said, data.split)


def test_each_split_may_number_its_clips_afresh(make):
    root = make(*(f"{split}/{name}/clip1/{n}.png" for split in ("train", "test") for name in CLASSES for n in (1, 2)))
    assert read_dataset(root, (8, 8)).split == "The data set's own train and test split was used."


@pytest.mark.parametrize(("share", "each"), [(0.25, 6), (0.25, 5), (0.25, 10), (0.15, 3), (0.15, 10), (1 / 3, 5)])
def test_rounding_does_not_add_up_over_classes(share, each):
    tracks = torch.arange(60 * each)
    _, aside = Photos(torch.zeros(len(tracks), 3, 1, 1), tracks // each, tracks, []).divide(share, Dice())
    assert len(aside) == round(share * len(tracks))
    assert (aside.labels.bincount(minlength=60) - share * each).abs().max() < 1


@pytest.mark.parametrize(("side", "suffix"), [(200, "png"), (96, "jpg"), (40, "png")])
def test_no_test_photo_has_a_resized_copy_in_training(side, suffix, folder, tmp_path):
    for number, file in enumerate(sorted(folder.glob("*/*.png"))):
        (home := tmp_path / file.parent.name).mkdir(exist_ok=True)
        (photo := Image.open(file).resize((96, 96))).save(home / f"{number}.png")
        photo.resize((side, side)).save(home / f"{number + 100}.{suffix}", quality=95)
    data = read_dataset(tmp_path, (32, 32))
    trained, tested = ([int(crop.source.stem) % 100 for crop in part.crops] for part in (data.train, data.test))
    assert sorted(trained) == sorted(2 * list(set(range(64)) - set(tested)))
    assert "look like copies of test photos were left out" in data.split


def test_a_class_keeps_its_last_training_photo_though_it_is_a_copy(make):
    root = make("stop/a.png", *(f"yield/{name}.png" for name in "abcd"))
    Image.open(root / "stop/a.png").save(root / "stop/b.bmp")
    data = read_dataset(root, (8, 8))
    assert data.train.labels.tolist() == [0, 1, 1, 1]
    assert "scores will be too high" in data.split


@pytest.mark.parametrize(("name", "counts"), [("lisa", (3875, 1253)), ("gtsrb", (6535, 3154))])
def test_real_photos_of_other_signs_are_no_copies(name, counts, real):
    data = read_dataset(real / "data" / name, (32, 32))
    assert (len(data.train), len(data.test)) == counts
