import csv

import pytest

from stickerproof import StickerproofError
from stickerproof.data.datasets import read_dataset
from stickerproof.data.layouts import list_crops

CLASSES = ("stop", "yield")


def seen(crops):
    return sorted({(crop.label, crop.split) for crop in crops}, key=str)


BOTH = [("stop", "test"), ("stop", "train"), ("yield", "test"), ("yield", "train")]
UNSPLIT = [("stop", None), ("yield", None)]


@pytest.mark.parametrize(
    ("patterns", "expected"),
    [
        ("{}/a.png", UNSPLIT),
        ("archive/signs/{}/a.png", UNSPLIT),
        ("part1/{0}/a.png part2/{0}/b.png", UNSPLIT),
        ("{0}/clip1/a.png {0}/clip2/a.png {0}/clip3/a.png", UNSPLIT),
        ("{0}/day/a.png {0}/night/a.png", UNSPLIT),
        ("{}/images/a.png", UNSPLIT),
        ("{0}/a.png stop/more/b.png", UNSPLIT),
        ("DATA/{}/a.png TEST/a.png", UNSPLIT),
        ("Train/{0}/a.png val/{0}/b.png Meta/a.png", BOTH),
        ("train/{0}/a.png valid/{0}/b.png test/c.png", BOTH),
        ("data/seg_train/seg_train/{0}/a.png data/seg_test/seg_test/{0}/b.png", BOTH),
        ("Signs_Training/Training/{0}/a.png Signs_Testing/Testing/{0}/b.png", BOTH),
        ("DATA/{0}/a.png TEST/{0}/b.png", BOTH),
        ("{0}/train/a.png {0}/test/b.png", BOTH),
        ("traindata/{0}/a.png testimages/{0}/b.png", BOTH),
        ("{0}/a.png test/{0}/b.png", BOTH),
        ("{0}/a.png test/b.png unlabeled/c.png", UNSPLIT),
        ("signs-001/signs/{0}/a.png signs-002/signs/{0}/b.png", UNSPLIT),
        ("{0}/images/clip1/a.png {0}/images/clip2/a.png", UNSPLIT),
        ("day/stop/a.png night/yield/a.png", UNSPLIT),
        ("2019/{0}/a.png 2020/{0}/b.png", UNSPLIT),
    ],
)
def test_splits_and_archives_are_never_classes(patterns, expected, make):
    root = make(*(pattern.format(name) for pattern in patterns.split() for name in CLASSES))
    assert seen(list_crops(root)) == seen(list_crops(root, CLASSES)) == expected


@pytest.mark.parametrize("names", [("train", "bus"), ("train station", "test track", "road")])
def test_a_class_may_sound_like_a_split(names, make):
    assert {crop.label for crop in list_crops(make(*(f"{name}/a.png" for name in names)))} == set(names)


def test_masks_beside_photos_are_not_photos(make):
    root = make(*(f"{kind}/{name}/a.png" for kind in ("masks", "photos") for name in CLASSES))
    for classes in ((), CLASSES):
        assert [crop.source for crop in list_crops(root, classes)] == [root / "photos" / c / "a.png" for c in CLASSES]


def test_unsorted_folders_are_not_two_classes(make):
    with pytest.raises(StickerproofError, match="has no images in folders named by class"):
        list_crops(make("train/a.png", "unlabeled/b.png"))


@pytest.mark.parametrize(("table", "suffix"), [("train.csv", ".png"), ("train.csv", ""), ("labels.csv", "")])
def test_kaggles_lone_table_of_names_or_ids(table, suffix, make):
    root = make("train_images/a.png", "train_images/b.png", "test_images/c.png")
    (root / table).write_text(f"id,label\na{suffix},stop\nb{suffix},yield\n")
    assert [(crop.source, crop.label) for crop in list_crops(root)] == [
        (root / "train_images/a.png", "stop"),
        (root / "train_images/b.png", "yield"),
    ]


@pytest.mark.parametrize(
    ("file", "text", "labels"),
    [
        ("labels.txt", "0 stop\n1 yield", CLASSES),
        ("cat_to_name.json", '{"1": "yield", "0": "stop"}', CLASSES),
        ("classes.json", '["stop", "yield"]', CLASSES),
        ("label_map.txt", "0: stop\n1: yield", CLASSES),
        ("signs.tsv", "id\tname\n0\tstop\n1\tyield", CLASSES),
        ("data.yaml", "names: [stop, yield]", CLASSES),
        ("labels.txt", "0/a.png 0\n1/a.png 1", ("0", "1")),
    ],
)
def test_other_lists_name_numbered_folders(file, text, labels, make):
    root = make("0/a.png", "1/a.png")
    (root / file).write_text(text)
    assert tuple(crop.label for crop in list_crops(root)) == labels


@pytest.mark.parametrize(
    ("classes", "others"),
    [
        ("stop yield", "day night"),
        ("stop yield merge", "day night"),
        ("0 1", "Day Night Rain"),
        ("R1-1 W3-1", "cam1 cam2"),
        ("stop yield", "berlin paris rome"),
    ],
)
@pytest.mark.parametrize("pattern", ["{0}/{1}/a.png", "{1}/{0}/a.png"])
def test_names_show_which_level_is_the_classes(classes, others, pattern, make):
    root = make(*(pattern.format(name, other) for name in classes.split() for other in others.split()))
    assert sorted(crop.label for crop in list_crops(root)) == sorted(classes.split() * len(others.split()))


def test_a_model_settles_which_level_is_the_classes(make):
    root = make(*(f"{town}/{name}/a.png" for town in ("bern", "genf") for name in ("halt", "vortritt")))
    with pytest.raises(StickerproofError, match="cannot tell whether the classes are bern, genf or halt, vortritt"):
        list_crops(root)
    for classes in (["halt", "vortritt"], ["bern", "genf"]):
        assert {crop.label for crop in list_crops(root, classes)} == set(classes)


def test_the_same_numbers_in_few_folders_may_be_classes_or_clips(make):
    root = make(*(f"{place}/{number}/a.png" for place in ("north", "south") for number in range(3)))
    with pytest.raises(StickerproofError, match="cannot tell whether the classes are north, south or 0, 1, 2"):
        list_crops(root)


@pytest.mark.parametrize("folder", ["", "test/"])
def test_a_table_labels_the_test_folder_beside_folders_of_classes(folder, make):
    root = make("train/stop/a.png", "train/yield/a.png", "test/b.png", "test/c.png")
    (root / "test.csv").write_text(f"file,label\n{folder}b.png,stop\n{folder}c.png,yield\n")
    assert seen(list_crops(root)) == BOTH
    assert all(crop.source.is_file() for crop in list_crops(root))


def test_our_own_outputs_are_not_data(make):
    root = make("stop/a.png", "yield/a.png", "out/stop/a.png", "stop/run/a.png")
    for output in ("out", "stop/run"):
        (root / output / ".stickerproof-run.json").touch()
    assert [crop.source for crop in list_crops(root)] == [root / "stop/a.png", root / "yield/a.png"]
    assert [crop.label for crop in list_crops(root / "out")] == ["stop"]


def test_roboflows_marks(make):
    root = make("train/a.jpg", "train/b.jpg", "train/c.jpg", "valid/a.jpg", "valid/b.jpg")
    for split in ("train", "valid"):
        rows = "filename, stop, yield, Unlabeled\na.jpg, 1, 0, 0\nb.jpg, 0, 1, 0\nc.jpg, 0, 0, 1\n"
        (root / split / "_classes.csv").write_text(rows)
    assert seen(list_crops(root)) == BOTH
    (root / "valid/_classes.csv").write_text("filename,stop,yield,Remarks\na.jpg,1.0E+00,0.0E+00,wet\nb.jpg,0,１,\n")
    assert seen(list_crops(root)) == BOTH
    (root / "valid/_classes.csv").write_text("filename, stop, yield\na.jpg, 1, 1\n")
    with pytest.raises(StickerproofError, match="line 2: marks both stop and yield"):
        list_crops(root)
    (root / "valid/_classes.csv").write_text("filename, stop, yield\na.jpg, #REF!, 0\nb.jpg, 0, 1\n")
    with pytest.raises(StickerproofError, match="line 2: stop is marked '#REF!'"):
        list_crops(root)


def test_a_table_names_numbered_folders_and_keeps_them_apart(make):
    root = make(*(f"myData/{number}/{name}.png" for number in range(43) for name in "ab"))
    names = ["Other", "Other", *(f"Sign {number}" for number in range(2, 43))]
    (root / "labels.csv").write_text("ClassId,Name\n" + "".join(f"{n},{name}\n" for n, name in enumerate(names)))
    data = read_dataset(root, (8, 8))
    assert data.train.classes == ["Other (0)", "Other (1)", *names[2:]]
    assert data.faces().shapes[14] == "octagon"
    assert read_dataset(root, (8, 8), list(map(str, range(43)))).test.labels.unique().tolist() == list(range(43))


@pytest.mark.parametrize("place", [".", "GTSRB_Final_Test_GT", "GTSRB", "GTSRB/Final_Test/Images"])
def test_gtsrbs_test_labels_are_found_where_they_were_unpacked(place, make):
    root = make("GTSRB/Training/00001/00000_00000.ppm", "GTSRB/Final_Test/Images/00000.ppm")
    headings = "Filename;Width;Height;Roi.X1;Roi.Y1;Roi.X2;Roi.Y2;ClassId\n"
    (root / "GTSRB/Training/00001/GT-00001.csv").write_text(headings + "00000_00000.ppm;16;16;1;1;9;9;1\n")
    (root / place).mkdir(exist_ok=True)
    (root / place / "GT-final_test.csv").write_text(headings + "00000.ppm;16;16;2;2;8;8;1\n")
    for given in (root, root / "GTSRB"):
        crops = list_crops(given)
        assert {(crop.split, crop.box) for crop in crops} == {("train", (1, 1, 9, 9)), ("test", (2, 2, 8, 8))}
        assert all(crop.source.is_file() for crop in crops)


def test_a_class_folder_labels_the_boxes_of_its_table(make):
    root = make("00001/a.ppm", "00002/a.ppm")
    (root / "00001/GT-00001.csv").write_text("Filename;Roi.X1;Roi.Y1;Roi.X2;Roi.Y2\na.ppm;1;1;9;9\n")
    assert [(crop.label, crop.box) for crop in list_crops(root)] == [("00001", (1, 1, 9, 9)), ("00002", None)]


def test_a_faulty_table_of_names_is_not_blamed_for_its_headings(make):
    root = make("0/a.png", "1/a.png")
    (root / "labels.csv").write_text("ClassId,Name\n0,stop\n1,\n")
    with pytest.raises(StickerproofError, match="the row '1,' needs a class's number and its name"):
        list_crops(root)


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
