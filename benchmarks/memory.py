"""Audits at the stated limits, each under a cap on its memory. A run that needs more fails."""

import resource
import shutil

from benchmarks.contest import Call, Turn, contest, timed
from benchmarks.inputs import WORK
from benchmarks.tables import Table, megabytes

QUICK = {"effort": 0.001, "pairs": 2, "photos_per_pair": 2, "adaptive_photos": 2}


def audits() -> Table:
    yield ["`audit`", "Cap", "Peak memory"]
    for title, gigabytes, settings in (
        ("12 photos at 1,024 px", 2, {"side": 1024, "classes": 16, "adaptive": 1}),
        ("12 photos at 2,048 px, with no aimed attack", 3, {"side": 2048, "classes": 16, "adaptive": 0}),
        ("12 photos, and a model of 25,000 classes", 2, {"side": 32, "classes": 25_000, "adaptive": 1}),
    ):
        (record,) = contest([Call("memory.audit", {"gigabytes": gigabytes, **settings})], 1)
        yield [title, f"{gigabytes} GB", megabytes(record)]


def audit(gigabytes: int, side: int, classes: int, adaptive: int) -> Turn:
    """The bundled classifier, with a restorer that the audit fits and one of the paper's defences."""
    import torch

    import stickerproof as sp
    from stickerproof.compute import Dice
    from stickerproof.data.tensors import to_png
    from stickerproof.files import write
    from stickerproof.scene.artwork import us_signs
    from stickerproof.scene.camera import Camera, render

    resource.setrlimit(resource.RLIMIT_DATA, (gigabytes * 2**30,) * 2)
    bundled, signs, folder = sp.load("bundled"), us_signs(64), WORK / "memory"
    shutil.rmtree(folder, ignore_errors=True)
    signs = signs[[signs.names.index(name) for name in ("stop", "yield")]]
    photos = render(signs, bundled.classes, 12, 64, Camera(pixels=(64, 64), yaw=(-9, 9)), Dice())
    for number, (image, label) in enumerate(zip(photos.images, photos.labels, strict=True)):
        write(folder / "photos" / bundled.classes[label] / f"{number}.png", to_png(image))
    names = [*bundled.classes, *(f"other {number}" for number in range(16, classes))]
    net = torch.nn.Sequential(bundled.net, torch.nn.ConstantPad1d((0, classes - 16), -30))
    model, defenses = sp.load(net, classes=names, size=side), ["remapt-seq-rank1", "restorer"]

    def run() -> int:
        return sp.audit(model, folder / "photos", folder / "out", defenses=defenses, adaptive=adaptive, **QUICK).ca.hits

    return lambda *_: timed(run)
