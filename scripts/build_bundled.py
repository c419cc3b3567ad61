"""Rebuild the bundled classifier and its restorer, from renders of the built-in signs alone."""

from stickerproof.training.restorers import train_restorer

from stickerproof.cli.output import progress_bars
from stickerproof.compute import Dice
from stickerproof.data.faces import faces_of
from stickerproof.progress import showing
from stickerproof.scene.artwork import us_signs
from stickerproof.scene.camera import Camera, render
from stickerproof.scene.threat import Threat
from stickerproof.store.formats import save
from stickerproof.store.models import BUNDLED
from stickerproof.training.classifiers import train_plain
from stickerproof.training.loop import Budget

RENDERS = 40_000
RESTORER_RENDERS = 6_000


def main() -> None:
    dice, signs = Dice(), us_signs(64, variants=True)
    classes = sorted(set(signs.names))
    photos = render(signs, classes, RENDERS, 32, Camera(), dice.fork("renders"))
    model = train_plain(photos, Budget(1.5), dice, with_renders=False)
    save(model, BUNDLED / "classifier.safetensors")
    restorer = train_restorer(model, photos[:RESTORER_RENDERS], faces_of(classes).masks, Threat(), Budget(0.4), dice)
    save(restorer, BUNDLED / "restorer.safetensors")


if __name__ == "__main__":
    with showing(progress_bars):
        main()
