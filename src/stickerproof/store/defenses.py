"""Open a defence, in whichever form it comes."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias

from torch import Tensor

from stickerproof.compute import Dice
from stickerproof.defenses.catalog import Defense, parse
from stickerproof.defenses.replaced import Replaced
from stickerproof.defenses.restored import Restored
from stickerproof.errors import errors_about
from stickerproof.files import PathLike
from stickerproof.models.classifier import Classifier, Defended
from stickerproof.models.restorer import Restorer
from stickerproof.plugins import import_callable, names_code
from stickerproof.scene.bank import MaskBank
from stickerproof.store.container import read_contents
from stickerproof.store.formats import classifier_from, load_bank, restorer_from

DefenseLike: TypeAlias = PathLike | Restorer | Defense | Callable[[Classifier], Any]


def open_defense(defense: DefenseLike) -> Defense:
    """Resolve a name, a stored restorer or classifier, `my.module:callable`, or a function of a model."""
    if isinstance(defense, Defense):
        return defense
    if isinstance(defense, Restorer):
        return Defense("restorer", "Restorer", lambda model, *_: Restored(model, defense))
    if isinstance(defense, Classifier):
        return Defense("replacement", "Replacement classifier", lambda model, *_: Replaced(model, defense))
    if callable(defense):
        return _custom(getattr(defense, "__name__", type(defense).__name__), defense)
    name = str(defense)
    if name.lower().endswith(".safetensors"):
        contents, stem = read_contents(name), Path(name).stem
        if contents.format == "restorer":
            restorer = restorer_from(contents)
            title = "Restorer" if stem == "restorer" else f"Restorer ({stem})"
            return Defense(name, title, lambda model, *_: Restored(model, restorer, name))
        other = classifier_from(contents)
        return Defense(name, f"Replacement classifier ({stem})", lambda model, *_: Replaced(model, other, name))
    return _custom(name, import_callable(name)) if names_code(name) else parse(name)


def _custom(name: str, make: Callable[[Classifier], Any]) -> Defense:
    def build(model: Classifier, bank: MaskBank | None, dice: Dice) -> Classifier:
        with errors_about(name, "a defence takes a classifier and returns one, but this failed"), dice.as_global():
            made = make(model)
            defended = made if isinstance(made, Classifier) else _Scoring(model, made)
            scores = defended(dice.uniform(0, 1, 2, 3, *model.size))
            if scores.shape != (2, len(model.classes)):
                raise ValueError(f"it gave {tuple(scores.shape)} for 2 images and {len(model.classes)} classes")
        return defended.eval()

    return Defense(name, name, build)


class _Scoring(Defended):
    """A user's plain module or function from images to scores."""

    def __init__(self, model: Classifier, score: Callable[[Tensor], Tensor]) -> None:
        super().__init__(model)
        self.score = score

    def scores(self, images: Tensor) -> Tensor:
        return self.score(images).log_softmax(1)


def open_bank(bank: PathLike | MaskBank | None) -> MaskBank | None:
    return bank if bank is None or isinstance(bank, MaskBank) else load_bank(bank)
