"""YOLO, COCO, Pascal VOC and GTSDB, each written with the same boxes in 200x100 frames."""

import json

import pytest
from PIL import Image

from stickerproof import StickerproofError
from stickerproof.data.datasets import read_dataset
from stickerproof.data.layouts import list_crops

SIZE = 100, 200
YOLO = "0 0.125 0.4 0.15 0.4\n\n1 0.75 0.5 0.1 0.2\n"
BOXES = [("stop", (10, 20, 40, 60)), ("yield", (140, 40, 160, 60))]


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def coco(name, **extras):
    categories = [{"id": 0, "name": "stop"}, {"id": 3, "name": "stop"}, {"id": 7, "name": "yield"}]
    annotations = [
        {"image_id": 5, "category_id": 3, "bbox": [10, 20, 30, 40], **extras},
        {"image_id": 5, "category_id": 7, "bbox": [140, 40, 20, 20.0]},
        {"image_id": 5, "category_id": 7, "bbox": [0, 0, 99, 99], "iscrowd": 1},
    ]
    images = [{"id": 5, "file_name": name, "width": 200, "height": 100}]
    return json.dumps({"images": images, "annotations": annotations, "categories": categories})


def voc(extra=""):
    corners = "<xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax>"
    objects = (
        f"<object><name>{name}</name>{extra}<bndbox>{corners.format(*box)}</bndbox></object>" for name, box in BOXES
    )
    size = "<size><width>200</width><height>100</height></size>"
    return f"<annotation><filename>old name.jpg</filename>{size}{''.join(objects)}</annotation>"


NAMES = "names: [stop, yield]\n"
ULTRALYTICS = {"labels/train/a.txt": YOLO, "labels/val/b.txt": YOLO}
ROBOFLOW = {"train/labels/a.txt": YOLO, "valid/labels/b.txt": YOLO}
LAYOUTS = {
    "ultralytics": (
        "images/train/a.jpg images/val/b.jpg images/val/background.jpg",
        {"signs.yaml": "path: ../elsewhere\ntrain: images/train\nval: images/val\ntest:\n" + NAMES, **ULTRALYTICS},
    ),
    "yolo lists": (
        "images/train/a.jpg images/val/b.jpg",
        {
            "data.yaml": "train: train.txt\nval: [C:\\signs\\images\\val]\n" + NAMES,
            "train.txt": "./images/train/a.jpg\n",
            **ULTRALYTICS,
        },
    ),
    "yolo, no yaml": ("images/train/a.jpg images/val/b.jpg", {"classes.txt": "stop\nyield", **ULTRALYTICS}),
    "yolo, roboflow": (
        "train/images/a.jpg valid/images/b.jpg",
        {"data.yaml": "train: ../train/images\nval: ../valid/images\ntest: ../test/images\n" + NAMES, **ROBOFLOW},
    ),
    "darknet": ("train/a.jpg test/b.jpg", {"obj.names": "stop\nyield", "train/a.txt": YOLO, "test/b.txt": YOLO}),
    "coco": (
        "train2017/a.jpg val2017/b.jpg",
        {"annotations/instances_train2017.json": coco("a.jpg"), "annotations/instances_val2017.json": coco("b.jpg")},
    ),
    "coco, roboflow": (
        "train/a.jpg valid/b.jpg",
        {"train/_annotations.coco.json": coco("a.jpg"), "valid/_annotations.coco.json": coco("b.jpg")},
    ),
    "voc": (
        "VOCdevkit/VOC2007/JPEGImages/a.jpg VOCdevkit/VOC2007/JPEGImages/b.jpg",
        {
            f"VOCdevkit/VOC2007/{name}": text
            for name, text in [
                ("Annotations/a.xml", voc()),
                ("Annotations/b.xml", voc()),
                ("ImageSets/Main/trainval.txt", "a\nb\n"),
                ("ImageSets/Main/val.txt", "b\n"),
            ]
        },
    ),
    "voc, beside": ("train/a.jpg test/b.jpg", {"train/a.xml": voc(), "test/b.xml": voc()}),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_boxes_and_split(layout, make):
    frames, files = LAYOUTS[layout]
    write(root := make(*frames.split(), size=SIZE), files)
    for given in (root, *root.glob("*.yaml")):
        data = read_dataset(given, (8, 8))
        for photos, name in ((data.train, "a.jpg"), (data.test, "b.jpg")):
            assert [(crop.source.name, crop.label, crop.box) for crop in photos.crops] == [
                (name, *box) for box in BOXES
            ]


@pytest.mark.parametrize(
    ("line", "track"),
    [
        ("0 0.125 0.4 0.15 0.4 0.9", None),
        ("0 0.125 0.4 0.15 0.4 7", "7"),
        ("0 0.125 0.4 0.15 0.4 0.9 7", "7"),
        ("0 0.05 0.2 0.2 0.2 0.1 0.6", None),
        ("0 0.05 0.2 0.2 0.2 0.2 0.6 0.05 0.6", None),
    ],
)
def test_yolo_confidences_tracks_and_outlines(line, track, make):
    write(root := make("images/a.jpg", size=SIZE), {"labels/a.txt": line})
    assert [(crop.label, crop.box, crop.track) for crop in list_crops(root)] == [("0", BOXES[0][1], track)]


def test_track_ids_of_coco_and_voc(make):
    write(root := make("a.jpg", size=SIZE), {"a.json": coco("a.jpg", attributes={"track_id": 4})})
    write(root, {"a.xml": voc("<trackid>4</trackid>")})
    assert [crop.track for crop in list_crops(root / "a.json")] == ["4", None]
    assert [crop.track for crop in list_crops(root / "a.xml")] == ["4", "4"]


def test_boxes_follow_a_frame_that_was_turned_or_resized(make):
    write(root := make("images/a.jpg", size=(200, 400)), {"a.json": coco("a.jpg"), "labels/a.txt": YOLO})
    assert list_crops(root / "a.json")[0].box == (20, 40, 80, 120)
    (exif := Image.Exif())[0x0112] = 6
    Image.new("RGB", SIZE).save(root / "images/a.jpg", exif=exif)
    assert list_crops(root)[0].box == BOXES[0][1]


def test_boxes_of_a_frame_stay_on_one_side(make):
    root = make(*(f"{frame:05}.ppm" for frame in range(8)), size=SIZE)
    write(root, {"gt.txt": "".join(f"{n:05}.ppm;{x};1;{x + 9};9;{x % 2}\n" for x in range(3) for n in range(8))})
    data = read_dataset(root, (8, 8))
    assert (len(data.train), len(data.test)) == (18, 6)
    assert not {crop.source for crop in data.train.crops} & {crop.source for crop in data.test.crops}


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"labels/a.txt": "0 10 20 30 40"}, r"a.txt, line 1.*shares from 0 to 1"),
        ({"labels/a.txt": "\n0 0.5 0.5 0.1"}, r"a.txt, line 2.*not four numbers"),
        ({"labels/a.txt": "2 0.5 0.5 0.1 0.1", "classes.txt": "a\nb"}, r"a.txt, line 1: class 2 is not among the 2"),
        ({"labels/a.txt": YOLO, "data.yaml": "train: gone\n" + NAMES}, "data.yaml: cannot find gone"),
        ({"a.json": coco("a.jpg")[:-9]}, "a.json: cannot read as COCO JSON"),
        ({"a.json": coco("a.jpg", category_id=9)}, "a.json, annotation 1.*category_id 9"),
        ({"annotations/a.xml": voc()[:-9]}, "a.xml: cannot read as Pascal VOC XML"),
        ({"annotations/a.xml": voc().replace("xmax", "x")}, "a.xml, object 1.*not four numbers"),
    ],
)
def test_bad_labels_name_the_file_and_cause(files, cause, make):
    write(root := make("images/a.jpg", size=SIZE), files)
    with pytest.raises(StickerproofError, match=cause):
        list_crops(root)


def test_gtsdbs_two_forms_agree_and_match_by_name_or_number(real):
    yolo, table = (list_crops(real / "data/gtsdb" / name) for name in ("", "gt.txt"))
    assert len(yolo) == 379
    assert [(c.source, c.box, c.label, c.alias) for c in yolo] == [(c.source, c.box, c.alias, c.label) for c in table]


@pytest.mark.parametrize("prefix", ["", "drive1_"])
def test_a_video_without_ids_is_divided_by_runs_of_frames(prefix, make):
    names = [f"{prefix}frame_{100 * sign + frame:04}" for sign in range(4) for frame in range(3)]
    write(root := make(*(f"images/{name}.jpg" for name in names)), {f"labels/{name}.txt": YOLO for name in names})
    data = read_dataset(root, (8, 8))
    assert data.test.tracks.unique(return_counts=True)[1].tolist() == [3, 3]
