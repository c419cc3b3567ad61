"""Draw docs/picture.png: the bundled classifier on renders, clean, attacked and restored."""

from pathlib import Path

from matplotlib.figure import Figure

import stickerproof as sp
from stickerproof.compute import Dice
from stickerproof.data.datasets import Dataset
from stickerproof.data.tensors import to_pixels
from stickerproof.scene.artwork import us_signs
from stickerproof.scene.camera import Camera, render
from stickerproof.store.models import BUNDLED

PAIRS = [("stop", "speedLimit45"), ("yield", "keepRight"), ("signalAhead", "merge")]
SUNNY = Camera(yaw=(-15, 15), pixels=(64, 96), exposure=(0.8, 1), white_balance=0.03, glare=0.05, monochrome=0)


def main() -> None:
    model, signs = sp.load("bundled"), us_signs(64)
    safe = sp.defend(model, BUNDLED / "restorer.safetensors")
    data = Dataset(*(render(signs, model.classes, 320, 32, SUNNY, Dice(seed)) for seed in (0, 1)), "renders", "")
    figure = Figure((11, 1.75), layout="constrained")
    for part, (source, target) in zip(figure.subfigures(1, len(PAIRS), wspace=0.06), PAIRS, strict=True):
        trials = sp.attack(model, data, sources=[source], targets=[target], photos_per_pair=1).pictures
        stages = {
            "clean": trials.originals,
            "stickers": trials.images,
            "restored": safe.explain(trials.images).repaired,
        }
        for axes, (stage, image) in zip(part.subplots(1, len(stages)), stages.items(), strict=True):
            answer = model.classes[model.predict(image)[0]]
            axes.imshow(to_pixels(image)[0])
            axes.set(xticks=[], yticks=[])
            axes.set_title(stage, fontsize=10)
            axes.set_xlabel(answer, color="#1a7f37" if answer == source else "#bf1e2e", weight="bold", fontsize=9)
    figure.savefig(Path(__file__).parent.parent / "docs/picture.png", dpi=110)


if __name__ == "__main__":
    main()
