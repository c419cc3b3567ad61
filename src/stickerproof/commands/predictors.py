"""Open the model of a command that only reports answers. An exported file starts without PyTorch."""

from typing import TYPE_CHECKING, cast

import stickerproof as sp
from stickerproof.errors import listing
from stickerproof.files import PathLike
from stickerproof.models.predictions import Predictor
from stickerproof.progress import tell
from stickerproof.store.deployed import Deployed, open_deployed

if TYPE_CHECKING:
    from stickerproof.models.classifier import Classifier
    from stickerproof.scene.bank import MaskBank
    from stickerproof.store.defenses import DefenseLike
    from stickerproof.store.models import ModelLike


def open_bare(model: ModelLike, defense: DefenseLike | None) -> Deployed | Classifier:
    """The model, ready for `with_defense`."""
    return (defense is None and open_deployed(model)) or sp.load(model)


def with_defense(
    model: Deployed | Classifier, defense: DefenseLike | None, bank: PathLike | MaskBank | None, seed: int
) -> Predictor:
    return model if defense is None else sp.defend(cast("Classifier", model), defense, bank=bank, seed=seed)


def introduce(model: Predictor) -> None:
    """Say what a model reads and answers, for a command that has no data set to describe."""
    height, width = model.size
    tell(f"The model has {len(model.classes):,} classes ({listing(model.classes, 6)}) and reads {height}x{width} px.")
