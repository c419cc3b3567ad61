"""Boxes in YOLO's layout: a text file for each frame, and perhaps a data.yaml."""

import os
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from stickerproof.data.box_forms import MOST_SHARE, numbers_in, to_box, track_id
from stickerproof.data.class_lists import names_in, read_names
from stickerproof.data.class_names import plain
from stickerproof.data.crops import Crop, Split
from stickerproof.data.folders import SPLITS, Folder, split_in
from stickerproof.data.images import find_images, image_size
from stickerproof.data.labels import named_apart
from stickerproof.data.text_files import read_text, read_yaml
from stickerproof.errors import StickerproofError


def find_yaml(folder: Folder) -> Path | None:
    """The file that describes a YOLO data set in this folder."""
    files = sorted(folder.ending(".yaml", ".yml"), key=lambda file: not file.name.startswith("data"))
    return next((file for file in files if _has_names(file) and _has_boxes(folder)), None)


def is_yolo(folder: Folder) -> bool:
    """Tell `images/` beside `labels/`, or frames that have their text files and a list of classes beside them."""
    if (labels := folder.folder("labels")) and folder.folder("images"):
        return any(labels.rglob("*.txt"))
    has_texts = folder.files and any(f"{Path(name).stem}.txt".casefold() in folder.files for name in folder.images)
    return bool(has_texts and _find_names(folder.path))


def read_yolo_yaml(path: Path) -> list[Crop]:
    """Read the splits that a data.yaml lists."""
    content = read_yaml(path)
    names = named_apart(names_in(content, path))
    settings = content if isinstance(content, dict) else {}
    frames: dict[str, Split | None] = {}  # a frame that two splits list belongs to the first
    for key, split in SPLITS.items():
        entries = settings.get(key) or []
        for entry in entries if isinstance(entries, list) else [entries]:
            if not isinstance(entry, str) or entry.casefold() in ("null", "none", "~"):
                continue
            if found := _locate(entry, path.parent, settings.get("path")):
                frames = dict.fromkeys(_frames_in(found, path.parent), split) | frames
            elif split == "train":  # exports list the other two whether they have them or not
                raise StickerproofError(f"{path}: cannot find {entry}, which it gives for {key}")
    frames = dict(sorted(frames.items())) or dict.fromkeys(find_images(path.parent))
    return _read(frames, names, path, has_keypoints="kpt_shape" in settings)


def read_yolo_folder(folder: Folder) -> list[Crop]:
    """Read a folder that `is_yolo`. Splits are folders under `images/`."""
    images = folder.folder("images") or folder.path
    listed = _find_names(folder.path)
    frames = {frame: split_in(Path(frame).parent.relative_to(images).as_posix()) for frame in find_images(images)}
    return _read(frames, named_apart(read_names(listed)) if listed else {}, folder.path, has_keypoints=False)


def _has_names(file: Path) -> bool:
    return bool(re.search(r"""\bnames["']?\s*:""", read_text(file)))


def _has_boxes(folder: Folder) -> bool:
    """Whether there are text files of boxes or no images at all, and not just folders of classes."""
    return any(any(inner.rglob("*.txt")) for inner in folder.folders) or not folder.children


def _find_names(folder: Path) -> Path | None:
    for place in (folder, folder / "labels", folder / ".."):
        if place.is_dir():
            near = Folder(place)
            if found := near.file("classes.txt", "labels.txt", "_darknet.labels") or next(
                iter(near.ending(".names")), None
            ):
                return found
    return find_yaml(Folder(folder / "..")) if split_in(folder.resolve().name) else None


def _locate(entry: str, home: Path, root: object = None) -> Path | None:
    """Find a path as it is written, or by its last parts: it may be one of the machine that labelled the data."""
    parts = PurePosixPath(entry.replace("\\", "/")).parts
    places = [home.joinpath(root.replace("\\", "/"), *parts)] if isinstance(root, str) else []
    if parts[:1] == ("..",):  # Roboflow writes ../train/images for what lies beside the file
        places.append(home.joinpath(*parts[1:]))
    tails = ("/".join(parts[start:]) for start in range(len(parts) or 1))
    places += [home / tail for tail in tails if split_in(tail) or not split_in("/".join(parts[-2:]))]
    return next(filter(os.path.exists, places), None)


def _frames_in(place: Path, home: Path) -> Iterator[str]:
    """The images under a folder, or those that a text file lists."""
    if place.is_dir():
        yield from find_images(place)
        return
    for line in filter(None, map(str.strip, read_text(place).split("\n"))):
        if not (frame := _locate(line, place.parent) or _locate(line, home)):
            raise StickerproofError(f"{place}: cannot find {line}, which it lists")
        yield str(frame)


def _label_file(frame: Path) -> Path | None:
    """Under `labels/` in the place of the last `images/`, or else beside the frame."""
    beside = frame.with_suffix(".txt")
    parts = beside.parts
    depths = [depth for depth, part in enumerate(parts) if part.casefold() == "images"][-1:]
    places = [Path(*parts[:depth], name, *parts[depth + 1 :]) for depth in depths for name in ("labels", "Labels")]
    return next(filter(os.path.isfile, [*places, beside]), None)


def _read(frames: dict[str, Split | None], names: dict[int, str], origin: Path, has_keypoints: bool) -> list[Crop]:
    crops = []
    for name, split in frames.items():
        file = _label_file(frame := Path(name))
        lines = read_text(file).split("\n") if file else []  # a frame without signs needs no file
        rows = {f"{file}, line {n}": cells for n, line in enumerate(lines, 1) if (cells := line.split("#")[0].split())}
        size = image_size(frame) if rows else (1, 1)
        for where, cells in rows.items():
            number, box, track = _parse(cells[:5] if has_keypoints else cells, where)
            if names and number not in names:
                raise StickerproofError(f"{where}: class {number} is not among the {len(names)} that have names")
            label, alias = (names[number], str(number)) if names else (str(number), None)
            crops.append(Crop(frame, to_box(box, "XYWH", where, size), track, label, split, alias=alias))
    if not crops:
        raise StickerproofError(f"{origin}: has no boxes; images/a.jpg needs labels/a.txt")
    return crops


def _parse(cells: list[str], where: str) -> tuple[int, list[float], str | None]:
    """A class, then a box with perhaps a confidence and a track's id, or else the corners of an outline."""
    if not plain(cells[0]).isdecimal() or len(cells[0]) > 20:
        raise StickerproofError(f"{where}: must start with the number of a class, not {cells[0][:40]!r}")
    numbers, track = numbers_in(cells[1:], where), None
    if len(numbers) in (5, 6) and cells[-1].lstrip("-").isdecimal():
        numbers, track = numbers[:4], track_id(cells[-1])
    elif len(numbers) >= 6:
        across, down = numbers[0:-1:2], numbers[1::2]
        width, height = max(across) - min(across), max(down) - min(down)
        numbers = [min(across) + width / 2, min(down) + height / 2, width, height]
    if max(numbers[:4]) > MOST_SHARE:
        raise StickerproofError(f"{where}: a YOLO box is centre x, centre y, width and height, as shares from 0 to 1")
    return int(plain(cells[0])), numbers[:4], track
