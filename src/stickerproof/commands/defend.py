"""`defend`."""

from stickerproof.compute import Dice
from stickerproof.errors import UsageError
from stickerproof.files import PathLike
from stickerproof.models.classifier import Classifier
from stickerproof.scene.bank import MaskBank
from stickerproof.store.defenses import DefenseLike, open_bank, open_defense
from stickerproof.store.models import ModelLike, load


def defend(
    model: ModelLike, defense: DefenseLike | None, *, bank: PathLike | MaskBank | None = None, seed: int = 0
) -> Classifier:
    """Put a defence around a model. `seed` draws any random masks, once and for all images."""
    model = load(model)
    if defense is None:
        return model
    opened = open_defense(defense)
    if opened.told:
        raise UsageError(f"{opened.name} must be told the truth about each photo, so it exists only inside audit")
    return opened.build(model, open_bank(bank), Dice(seed, model.device))
