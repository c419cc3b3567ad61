"""`demo`: an audit that needs no download."""

from dataclasses import replace

import torch

from stickerproof.commands.audit import BANK, REPORT, RESTORER, RESULTS, PreparedAudit
from stickerproof.compute import Dice
from stickerproof.data.datasets import Dataset
from stickerproof.data.photos import Photos
from stickerproof.data.tensors import to_png
from stickerproof.evaluation.results import Audit
from stickerproof.files import PathLike, write
from stickerproof.outputs import output_run
from stickerproof.scene.artwork import Signs, us_signs
from stickerproof.scene.camera import Camera, render
from stickerproof.settings.audit import AuditSettings
from stickerproof.store.defenses import open_defense
from stickerproof.store.models import BUNDLED, load

SIGNS_A_CLASS = 3  # to test on; there are twice as many to fit attacks on
APPROACH = (24, 34, 48, 70)  # a sign's width in each frame, in pixels
SETTINGS = AuditSettings(pairs=32, photos_per_pair=3, adaptive=1, adaptive_photos=16, effort=0.25)


def demo(output: PathLike = "stickerproof-demo", *, seed: int = 0, device: str = "cpu") -> Audit:
    """Audit the bundled classifier, with its bundled restorer, on rendered drives up to the built-in signs.

    The folder also gets those renders as `photos/`, and the restorer, to try the other commands on.
    """
    with output_run(output, "demo", (REPORT, RESULTS, RESTORER, BANK, "photos")) as run:
        assert run
        model = load("bundled", device=device)
        dice = Dice(seed, model.device).fork("demo")
        signs = us_signs(128).to(dice.device)
        train, test = (_approaches(signs, model.classes, count, dice) for count in (2 * SIGNS_A_CLASS, SIGNS_A_CLASS))
        for row, (image, label, sign) in enumerate(zip(test.images, test.labels, test.tracks, strict=True)):
            name = f"sign{sign}_frame{row % len(APPROACH)}.png"
            write(run.folder / "photos" / model.classes[label] / name, to_png(image))
        write(run.folder / RESTORER, (BUNDLED / RESTORER).read_bytes())
        restorer = replace(open_defense(BUNDLED / RESTORER), name=str(run.output / RESTORER))
        data = Dataset(
            train, test, "renders of the 16 built-in signs", "All photos were rendered by the simulated camera."
        )
        settings = replace(SETTINGS, defenses=["oracle-reconst", "reconst-seq-rank3", restorer], seed=seed)
        return PreparedAudit(model, data, settings).run(run)


def _approaches(signs: Signs, classes: list[str], each: int, dice: Dice) -> Photos:
    """Tracks that near their sign. The same dice give every frame of a track the same light and surroundings."""
    count, same = each * len(signs.names), int(dice.integers(2**31))
    frames = [
        render(signs, classes, count, 48, Camera(yaw=(-35, 35), pixels=(width, width)), dice.fork(same))
        for width in APPROACH
    ]
    pixels = torch.stack([frame.pixels for frame in frames], 1).flatten(0, 1)
    labels, tracks = (values.repeat_interleave(len(APPROACH)) for values in (frames[0].labels, frames[0].tracks))
    return Photos(pixels, labels, tracks, classes)
