"""Find and read the files that label a folder's photos, whatever their format."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from stickerproof.data.class_lists import read_names
from stickerproof.data.class_names import plain
from stickerproof.data.coco_labels import find_coco, read_coco
from stickerproof.data.crops import Crop
from stickerproof.data.folders import SPLITS, Folder
from stickerproof.data.images import is_image
from stickerproof.data.labels import named_apart
from stickerproof.data.tables import NoHeadings, read_table
from stickerproof.data.voc_labels import find_voc, read_voc, read_voc_file
from stickerproof.data.yolo_labels import find_yaml, is_yolo, read_yolo_folder, read_yolo_yaml
from stickerproof.errors import StickerproofError

READERS = {".yaml": read_yolo_yaml, ".yml": read_yolo_yaml, ".json": read_coco, ".xml": read_voc_file}
TABLES = (".csv", ".tsv", ".txt")
USUAL_TABLES = ("allannotations.csv", "labels.csv", "_classes.csv", "_annotations.csv")
_LIST_STEMS = ("classes", "labels", "name", "names", "id2label", "map", "mapping")
NAME_LISTS = (".names", ".yaml", ".yml", *(stem + suffix for stem in _LIST_STEMS for suffix in (".txt", ".json")))
GTSRB_TEST = "gt-final_test.csv"


def is_label_file(path: Path) -> bool:
    """Tell a label file by its name."""
    return path.suffix.lower() in (*READERS, *TABLES) and not path.is_dir()


def read_label_file(path: Path, guesses: bool = True) -> list[Crop]:
    """Read a file of any format. For `guesses`, see `read_table`."""
    if is_image(path.name):
        raise StickerproofError(f"{path}: is one image; give a folder of classes, or a label file")
    if reader := READERS.get(path.suffix.lower()):
        return reader(path)
    images = None
    if path.name.casefold() == GTSRB_TEST:
        images = next(path.parent.glob("**/Final_Test/Images"), None)
    return with_names(read_table(path, images=images, guesses=guesses), Folder(path.parent), rename=False)


def boxes_in(folder: Folder) -> list[Crop]:
    """The boxes of a YOLO, COCO, Pascal VOC or GTSDB folder; nothing for any other."""
    if described := find_yaml(folder):
        return read_yolo_yaml(described)
    if is_yolo(folder):
        return read_yolo_folder(folder)
    if files := find_coco(folder):
        return [crop for file in files for crop in read_coco(file)]
    if files := find_voc(folder):
        return read_voc(files, folder)
    return read_label_file(table) if (table := folder.file("gt.txt")) else []


def tables_in(folder: Folder) -> list[Crop]:
    """The rows of the tables that data sets are known to have: one of a usual name, or one for each split."""
    by_split = {table: SPLITS[word] for word in SPLITS if (table := folder.file(f"{word}.csv", f"{word}_labels.csv"))}
    if len(by_split) > 1:
        return [crop for table, split in by_split.items() for crop in read_table(table, split)]
    if table := folder.file(*USUAL_TABLES):
        return photos_in(table, must=not folder.children)
    if by_split and not any(child.children for child in folder.children):  # train.csv alone, beside unsorted images
        with suppress(NoHeadings):
            return [crop for crop in photos_in(next(iter(by_split))) if crop.label]
    return []


def table_beside(part: Folder, above: Folder) -> list[Crop]:
    """The labelled rows of `test.csv`, for a `test/` of unsorted images."""
    name = part.path.name.casefold()
    if table := above.file(f"{name}.csv", f"{name}_labels.csv"):
        return [crop for crop in photos_in(table) if crop.label]
    return []


def photos_in(table: Path, must: bool = False) -> list[Crop]:
    """The rows of a table, or nothing if it only names classes."""
    try:
        crops = read_table(table)
    except NoHeadings:
        if must or not read_names(table, only_numbered=True):
            raise
        return []
    return crops if must or any(crop.source.suffix for crop in crops) else []


def gtsrb_test(folder: Path) -> list[Crop]:
    """GTSRB's test images, whose labels are a download of their own and lie wherever that was unpacked."""
    for above in [folder, *folder.resolve().parents][:5]:
        for table in sorted([*above.glob("GT-final_test.csv"), *above.glob("*GT*/GT-final_test.csv")]):
            return read_table(table, "test", folder)
    return []


def with_names(crops: list[Crop], folder: Folder, rename: bool) -> list[Crop]:
    """Give numbered labels their names from a list in `folder`, as the labels or else as their aliases."""
    numbers = {crop.label: plain(crop.label or "") for crop in crops}
    if not all(number.isdecimal() and len(number) < 20 for number in numbers.values()) or any(c.alias for c in crops):
        return crops
    for file in [*folder.ending(".csv", ".tsv")[:10], *folder.ending(*NAME_LISTS)]:
        names = named_apart(found) if _are_names(found := _names_in(file)) else {}
        if all(int(number) in names for number in numbers.values()):
            pairs = {label: (number, names[int(number)]) for label, number in numbers.items()}
            if rename:
                return [replace(crop, label=pairs[crop.label][1], alias=pairs[crop.label][0]) for crop in crops]
            return [replace(crop, alias=pairs[crop.label][1]) for crop in crops]
    return crops


def _are_names(names: dict[int, str]) -> bool:
    """A labels.txt may as well give each photo its number."""
    words = [word for name in names.values() for word in name.replace(",", " ").split()]
    are_photos_labels = all(map(str.isdecimal, words)) and len(set(words)) < len(words)
    return not any(map(is_image, words)) and not are_photos_labels


def _names_in(file: Path) -> dict[int, str]:
    """The names in a file that may as well be something else."""
    with suppress(StickerproofError):
        return read_names(file, only_numbered=file.suffix.lower() in (".csv", ".tsv"))
    return {}
