"""Boxes in COCO's JSON files."""

import json
from functools import cache
from pathlib import Path
from typing import Any

from stickerproof.data.box_forms import numbers_in, rescaling, to_box, track_id
from stickerproof.data.class_names import plain
from stickerproof.data.crops import Crop
from stickerproof.data.folders import Folder, home_of, split_in
from stickerproof.data.labels import named_apart
from stickerproof.data.text_files import read_text
from stickerproof.errors import StickerproofError, errors_about

TRACK_KEYS = ("track_id", "instance_id", "tracker_id", "track")


def find_coco(folder: Folder) -> list[Path]:
    """The COCO files in a folder or its `annotations/`: those of the splits, if there are any."""
    inner = folder.folder("annotations")
    files = folder.ending(".json") + (Folder(inner).ending(".json") if inner else [])
    files = [file for file in files[:20] if not file.name.startswith(("captions_", "person_keypoints_", "stuff_"))]
    files = [file for file in files if all(f'"{key}"' in read_text(file) for key in ("annotations", "bbox"))]
    return [file for file in files if split_in(file.stem)] or files


def read_coco(path: Path) -> list[Crop]:
    """Read one file, whose name may give its split. Crowds are left out."""
    text = read_text(path)
    with errors_about(path, "cannot read as COCO JSON"):
        content = json.loads(text)
        if not isinstance(content, dict) or not {"images", "annotations", "categories"} <= content.keys():
            raise StickerproofError(f"{path}: is not COCO JSON, which has images, annotations and categories")
        try:
            crops = _crops(content, path)
        except KeyError as error:
            raise StickerproofError(f"{path}: an image, annotation or category lacks its {error}") from None
    if not crops:
        raise StickerproofError(f"{path}: has no boxes")
    return crops


def _crops(content: dict[str, Any], path: Path) -> list[Crop]:
    images = {plain(str(image["id"])): image for image in content["images"]}
    used = {plain(str(annotation["category_id"])) for annotation in content["annotations"]}
    # Roboflow adds a parent category with no boxes, which may share a name with a real one.
    names = {int(key): _name(kind) for kind in content["categories"] if (key := plain(str(kind["id"]))) in used}
    names = named_apart(names)
    files = {key: str(image["file_name"]).replace("\\", "/") for key, image in images.items()}
    home, split, scale_of = home_of(list(files.values()), _places(path)), split_in(path.stem), cache(rescaling)
    crops = []
    for place, annotation in enumerate(content["annotations"], 1):
        where = f"{path}, annotation {place}"
        key, number = plain(str(annotation["image_id"])), int(plain(str(annotation["category_id"])))
        if key not in images or number not in names:
            raise StickerproofError(f"{where}: its image_id {key} or its category_id {number} is not in the file")
        if annotation.get("iscrowd") in (1, "1"):
            continue
        image, source, extras = images[key], home / files[key], (annotation.get("attributes") or {}) | annotation
        scale = scale_of(source, image.get("width"), image.get("height"))
        box = to_box(numbers_in(annotation["bbox"] or (), where)[:4], "LTWH", where, scale)
        track = track_id(next((extras[name] for name in TRACK_KEYS if name in extras), None), image.get("video_id"))
        crops.append(Crop(source, box, track, names[number], split, alias=str(number)))
    return crops


def _name(category: dict[str, Any]) -> str:
    if category["name"] is None or not (name := str(category["name"]).strip()):
        raise KeyError("name")
    return name


def _places(path: Path) -> list[Path]:
    """Where the tools that write COCO files put the images."""
    home, split = path.parent, split_in(path.stem)
    roots = [home, home / "images", home / "data"]
    if home.resolve().name.casefold() == "annotations":
        above = home.parent if home.name else home / ".."
        roots += [above, above / "images"]
    inner = [folder for root in roots if root.is_dir() for folder in Folder(root).folders[:50]]
    return [*(folder for folder in inner if split and split_in(folder.name) == split), *roots, *inner]
