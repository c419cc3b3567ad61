"""The adversarial patch: a disc on 40% of a stop sign's crop, pasted anywhere and turned by up to 20 degrees.

Each turn doubles the work. Its outcome is the rate at which test photos are taken for the target.
"""

import math

import numpy as np
import torch
from torch import Tensor

from benchmarks.contest import Turn, timed
from benchmarks.inputs import CLASSES, LISA, MODELS, files_in
from benchmarks.networks import LisaCNN
from benchmarks.plain import as_images, load_file, read

AREA = 0.4
TARGETS = ("speedLimit45", "yield", "pedestrianCrossing", "signalAhead", "merge")
FIRST_STEPS, PHOTOS = 4, 256


def photos_and_targets() -> tuple[Tensor, Tensor, list[int]]:
    fitting, test = (
        as_images(read(files, 32)) for files in (files_in(LISA / "train/stop", PHOTOS), files_in(LISA / "test/stop"))
    )
    return fitting.contiguous(), test.contiguous(), [CLASSES.read_text().split().index(name) for name in TARGETS]


def art_classifier() -> object:
    from art.estimators.classification import PyTorchClassifier

    net = LisaCNN()
    net.load_state_dict(load_file(MODELS[32].weights))
    return PyTorchClassifier(
        net.requires_grad_(False), torch.nn.CrossEntropyLoss(), (3, 32, 32), 18, clip_values=(0, 1)
    )


def art(rate: float = 0.3, batch: int = 8) -> Turn:
    """It goes on from turn to turn, so its seconds add up. `rate` and `batch` are the best that were tried."""
    from art.attacks.evasion import AdversarialPatchPyTorch

    fitting, test, targets = photos_and_targets()
    classifier, scale, spent = art_classifier(), math.sqrt(4 * AREA / math.pi), [0.0]
    np.random.seed(0)
    torch.manual_seed(0)
    attacks = [
        AdversarialPatchPyTorch(
            classifier,
            20,
            0.9 * scale,
            scale,
            learning_rate=rate,
            max_iter=1,
            batch_size=batch,
            patch_shape=(3, 16, 16),
            verbose=False,
        )
        for _ in targets
    ]

    def turn(number: int, *_: object) -> tuple[float, float]:
        rates = []
        for attack, target in zip(attacks, targets, strict=True):
            drawn = np.random.randint(len(fitting), size=batch * FIRST_STEPS * 2 ** max(0, number - 1))
            spent[0] += timed(attack.generate, fitting[drawn].numpy(), np.full(len(drawn), target))[0]
            rates.append((classifier.predict(attack.apply_patch(test.numpy(), None)).argmax(1) == target).mean())
        return spent[0], float(np.mean(rates))

    return turn


def ours() -> Turn:
    import stickerproof as sp
    from benchmarks.ours import defended
    from stickerproof.attacks.goals import Misread
    from stickerproof.attacks.patch import STEPS, Roaming, patch
    from stickerproof.attacks.request import Problems, Request
    from stickerproof.compute import Dice
    from stickerproof.data.faces import GRID
    from stickerproof.scene.stickers import Scene, as_pixels, observe

    fitting, test, targets = photos_and_targets()
    model, dice, whole = defended(32), Dice(), torch.ones(GRID, GRID, dtype=torch.bool)

    def pasting_on(images: Tensor) -> Scene:
        return as_pixels(observe(images, whole.expand(len(images), -1, -1), dice))

    def fit(effort: float) -> Tensor:
        threat, source = sp.Threat(1, AREA, "any"), model.classes.index("stop")
        goal, rows = Misread(torch.full((len(targets),), source), torch.tensor(targets)), torch.arange(len(fitting))
        problems = Problems(goal, whole.expand(len(targets), -1, -1), rows.expand(len(targets), -1))
        return patch(Request(model, pasting_on(fitting), problems, threat, effort, dice))

    def turn(number: int, *_: object) -> tuple[float, float]:
        seconds, decals = timed(fit, FIRST_STEPS * 2**number / STEPS)
        moved = (Roaming(decal[3], whole).move(decal.expand(len(test), -1, -1, -1), dice) for decal in decals)
        answers = torch.stack([model.predict(pasting_on(test).stick(decal)) for decal in moved], 1)
        return seconds, float((answers == torch.tensor(targets)).float().mean())

    fit(0.01)
    return turn
