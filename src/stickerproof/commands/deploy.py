"""`defend` and `export`."""

from pathlib import Path

import torch

from stickerproof.commands.inputs import open_data
from stickerproof.compute import Dice
from stickerproof.errors import UsageError
from stickerproof.files import PathLike, output_file, write
from stickerproof.models.classifier import Classifier
from stickerproof.scene.artwork import us_signs
from stickerproof.scene.bank import MaskBank
from stickerproof.scene.camera import Camera
from stickerproof.scene.stickers import fit_to
from stickerproof.store.defenses import DefenseLike, open_bank, open_defense
from stickerproof.store.models import ModelLike, load

CHECKING_IMAGES = 64


def defend(
    model: ModelLike, defense: DefenseLike | None, *, bank: PathLike | MaskBank | None = None, seed: int = 0
) -> Classifier:
    """Put a defence around a model. `seed` draws any random masks, once and for all images."""
    model = load(model)
    if defense is None:
        return model
    recipe = open_defense(defense)
    if recipe.is_told:
        raise UsageError(f"{recipe.name} must be told the truth about each photo, so it exists only inside audit")
    return recipe.build(model, open_bank(bank), Dice(seed, model.device))


def export(
    model: ModelLike, output: PathLike, *, defense: DefenseLike | None = None, data: PathLike | None = None
) -> Path:
    """Write one ONNX file, checked against the original on rendered signs and on the test photos of `data`."""
    from stickerproof.store.export import to_onnx  # slow to import

    model = load(model)
    output = output_file(output, ".onnx", model.file)
    defended = defend(model, defense)
    dice = Dice(0, defended.device)
    signs = us_signs(64).to(dice.device)
    samples = fit_to(
        Camera().photograph(signs, dice.integers(len(signs.names), CHECKING_IMAGES), 32, dice), defended.size
    )
    if data:
        samples = torch.cat([samples, open_data(data, defended).test.images])
    write(output, to_onnx(defended, samples))
    return output
