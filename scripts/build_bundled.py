"""Rebuild the bundled classifier and its restorer, from renders of the built-in signs alone.

python scripts/build_bundled.py [classifier] [restorer]
"""

import sys

import stickerproof as sp
from stickerproof.cli.output import on_terminal
from stickerproof.compute import Dice
from stickerproof.data.datasets import Dataset
from stickerproof.models.verifier_net import SIDE
from stickerproof.scene.artwork import us_signs
from stickerproof.scene.camera import Camera, render, render_approaches
from stickerproof.settings.harden import HardenSettings
from stickerproof.store.models import BUNDLED
from stickerproof.training.classifiers import train_plain
from stickerproof.training.hardening import Hardening
from stickerproof.training.loop import Budget

RENDERS = 40_000
TRACKS_A_SIGN, APPROACH = 150, (20, 30, 46, 72)
RESTORER_EFFORT = 0.4


def classifier() -> sp.Classifier:
    signs, dice = us_signs(64, variants=True), Dice()
    photos = render(signs, sorted(set(signs.names)), RENDERS, 32, Camera(), dice.fork("renders"))
    return train_plain(photos, Budget(1.5), dice, with_renders=False)


def restorer() -> object:
    model, signs = sp.load("bundled"), us_signs(2 * SIDE, variants=True)
    photos = render_approaches(signs, model.classes, TRACKS_A_SIGN, SIDE, APPROACH, Dice().fork("approaches"))
    return Hardening(Dataset(photos, photos[:0], "renders", ""), HardenSettings(), Budget(RESTORER_EFFORT)).restorer(
        model
    )


if __name__ == "__main__":
    builders = {"classifier": classifier, "restorer": restorer}
    with on_terminal():
        for name in sys.argv[1:] or builders:
            sp.save(builders[name](), BUNDLED / f"{name}.safetensors")
