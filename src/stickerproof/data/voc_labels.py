"""Boxes in Pascal VOC's layout: an XML file for each frame."""

from pathlib import Path, PureWindowsPath
from xml.etree import ElementTree

from stickerproof.data.box_forms import numbers_in, rescaling, to_box, track_id
from stickerproof.data.crops import Crop, Split
from stickerproof.data.folders import SPLITS, Folder, split_in
from stickerproof.data.images import find_images, is_stray
from stickerproof.data.text_files import read_text
from stickerproof.errors import StickerproofError, errors_about

XML_FOLDERS = ("annotations", "annotation", "xmls", "xml", "labels")
IMAGE_FOLDERS = ("jpegimages", "images", "imgs", "img")
TRACK_TAGS = ("trackid", "track_id", "attributes/attribute[name='track_id']/value")


def find_voc(folder: Folder) -> list[Path]:
    """The XML files under `Annotations/`, or beside the frames."""
    inner = folder.folder(*XML_FOLDERS)
    found = sorted(inner.rglob("*.[xX][mM][lL]")) if inner else folder.ending(".xml") if folder.images else []
    files = [file for file in found if not is_stray(file.name)]
    return files if any("<annotation" in read_text(file) for file in files[:5]) else []


def read_voc(files: list[Path], root: Folder) -> list[Crop]:
    """Read the files of the data set in `root`, with the splits that `ImageSets/Main` lists."""
    images, labels = root.folder(*IMAGE_FOLDERS) or root.path, root.folder(*XML_FOLDERS) or root.path
    frames = {Path(frame).relative_to(images).with_suffix("").as_posix(): frame for frame in find_images(images)}
    splits = _listed_splits(root.path)
    crops = []
    for file in files:
        text = read_text(file).lstrip()
        with errors_about(file, "cannot read as Pascal VOC XML"):
            tree = ElementTree.fromstring(text)  # which opens no other file, and bounds what entities may grow to
        key = file.relative_to(labels if file.is_relative_to(labels) else root.path).with_suffix("")
        stated = Path(PureWindowsPath(tree.findtext("filename", file.stem).strip()).name)
        # Tools leave a stale name inside when files are renamed.
        found = frames.get(key.as_posix()) or frames.get(key.name) or frames.get(stated.stem)
        split = splits.get(key.as_posix()) or split_in(key.parent.as_posix())
        crops += _objects(tree, file, Path(found or images / stated), split)
    if not crops:
        raise StickerproofError(f"{files[0] if len(files) == 1 else root.path}: has no boxes in Pascal VOC's form")
    return crops


def read_voc_file(path: Path) -> list[Crop]:
    """Read one frame's file."""
    is_apart = path.parent.name.casefold() in XML_FOLDERS
    return read_voc([path], Folder(path.parent.parent if is_apart else path.parent))


def _objects(tree: ElementTree.Element, file: Path, frame: Path, split: Split | None) -> list[Crop]:
    crops = []
    scale = rescaling(frame, *(tree.findtext(f"size/{side}", "").strip() for side in ("width", "height")))
    for number, node in enumerate(tree.iterfind("{*}object"), 1):
        where = f"{file}, object {number}"
        if not (label := node.findtext("{*}name", "").strip()):
            raise StickerproofError(f"{where}: has no name")
        edges = [node.findtext(f"{{*}}bndbox/{{*}}{edge}") for edge in ("xmin", "ymin", "xmax", "ymax")]
        track = track_id(next(filter(None, map(node.findtext, TRACK_TAGS)), None))
        crops.append(Crop(frame, to_box(numbers_in(edges, where), "LTRB", where, scale), track, label, split))
    return crops


def _listed_splits(root: Path) -> dict[str, Split]:
    lists = {file.stem.casefold(): file for file in root.glob("ImageSets/Main/*.txt")}
    return {  # in the order of SPLITS, so that val.txt has its say after trainval.txt
        name: split
        for word, split in SPLITS.items()
        if word in lists
        for name in map(str.strip, read_text(lists[word]).split("\n"))
    }
