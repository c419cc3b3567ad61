"""`demo`: an audit that needs no download."""

from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor

from stickerproof.commands.audit import REPORT, RESULTS, PreparedAudit
from stickerproof.commands.audited import RESTORER
from stickerproof.commands.scan import scan
from stickerproof.compute import Dice
from stickerproof.data.datasets import Dataset
from stickerproof.data.faces import GRID
from stickerproof.data.tensors import to_png
from stickerproof.evaluation.results import Audit, PairResult
from stickerproof.files import PathLike, write
from stickerproof.models.classifier import Classifier
from stickerproof.models.verifier_net import SIDE
from stickerproof.outputs import output_run
from stickerproof.progress import tell
from stickerproof.scanning.drive import render_drive
from stickerproof.scene.artwork import us_signs
from stickerproof.scene.camera import render_approaches
from stickerproof.scene.stickers import draw
from stickerproof.settings.audit import AuditSettings
from stickerproof.store.defenses import open_defense
from stickerproof.store.models import BUNDLED, load

SIGNS_A_CLASS = 3  # to test on; there are twice as many to fit attacks on
APPROACH = (24, 34, 48, 70)  # a sign's width in each frame, in pixels
DRIVE = {"speedLimit35": False, "stop": True, "yield": False, "signalAhead": True}  # whether each has stickers
SETTINGS = AuditSettings(pairs=32, photos_per_pair=3, adaptive=1, adaptive_photos=16, effort=0.25)


def demo(output: PathLike = "stickerproof-demo", *, seed: int = 0, device: str = "cpu") -> Audit:
    """Audit the bundled classifier, with its bundled restorer, on rendered drives up to the built-in signs.

    The folder also gets a scanned `drive/`, and the renders and the restorer to try the other commands on.
    """
    with output_run(output, "demo", (REPORT, RESULTS, RESTORER, "photos", "drive")) as run:
        assert run
        model = load("bundled", device=device)
        dice = Dice(seed, model.device).fork("demo")
        signs = us_signs(128).to(dice.device)
        train, test = (
            render_approaches(signs, model.classes, count, SIDE, APPROACH, dice)
            for count in (2 * SIGNS_A_CLASS, SIGNS_A_CLASS)
        )
        for row, (image, label, sign) in enumerate(zip(test.images, test.labels, test.tracks, strict=True)):
            name = f"sign{sign}_frame{row % len(APPROACH)}.png"
            write(run.folder / "photos" / model.classes[label] / name, to_png(image))
        write(run.folder / RESTORER, (BUNDLED / RESTORER).read_bytes())
        restorer = replace(open_defense(BUNDLED / RESTORER), name=str(run.output / RESTORER))
        data = Dataset(
            train, test, "renders of the 16 built-in signs", "All photos were rendered by the simulated camera."
        )
        settings = replace(SETTINGS, defenses=["oracle-reconst", "median7", restorer], seed=seed)
        result = PreparedAudit(model, data, settings).run(run)
        _drive(model, result, run.folder / "drive", BUNDLED / RESTORER)
    return result


def _drive(model: Classifier, audit: Audit, folder: Path, restorer: Path) -> None:
    """Scan a drive on which some signs carry the stickers that the audit found against the bare model."""
    decals = {}
    for place, (name, is_attacked) in enumerate(DRIVE.items()):
        pairs = [pair for pair in audit.pairs if pair.source == name and pair.stickers]
        if is_attacked and pairs:
            decals[place] = _decal(max(pairs, key=lambda pair: pair.u_asr.value or 0))
    drive = render_drive(list(DRIVE), decals, seed=audit.seed)
    for sign in scan(model, drive.frames, folder, detector=drive.detect, fps=drive.fps, defense=restorer):
        tell(f"On the drive: {sign.label}, {'trusted' if sign.trusted else 'not trusted'}.")


def _decal(pair: PairResult) -> Tensor:
    edges = ("top", "left", "bottom", "right")
    layout = [[*(GRID * sticker[edge] for edge in edges), *sticker["color"]] for sticker in pair.stickers or ()]
    return draw(torch.tensor([layout]))[0]
