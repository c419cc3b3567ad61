"""Open a defence, in whichever form it comes."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from stickerproof.compute import Dice
from stickerproof.defenses.catalog import Defense, parse
from stickerproof.defenses.custom import adopt
from stickerproof.defenses.painted import Painted
from stickerproof.defenses.replaced import Replaced
from stickerproof.defenses.restorer import Restored, Restorer
from stickerproof.errors import errors_about
from stickerproof.files import PathLike
from stickerproof.models.classifier import Classifier
from stickerproof.plugins import import_callable, names_code
from stickerproof.scene.bank import MaskBank
from stickerproof.store.container import read_contents
from stickerproof.store.formats import classifier_from, load_bank, painter_from, restorer_from

type DefenseLike = PathLike | Restorer | Defense | Callable[[Classifier], Any]


def open_defense(defense: DefenseLike) -> Defense:
    """Resolve a name, a stored restorer or classifier, `my.module:callable`, or a function of a model."""
    if isinstance(defense, Defense):
        return defense
    if isinstance(defense, Restorer):
        return Defense("restorer", "Restorer", lambda model, *_: Restored(model, defense), is_named=False)
    if isinstance(defense, Classifier):
        return Defense(
            "replacement", "Replacement classifier", lambda model, *_: Replaced(model, defense), is_named=False
        )
    if callable(defense):
        return replace(_custom(getattr(defense, "__name__", type(defense).__name__), defense), is_named=False)
    name = str(defense)
    if name.lower().endswith(".safetensors"):
        return _stored(name)
    return _custom(name, import_callable(name)) if names_code(name) else parse(name)


def _stored(name: str) -> Defense:
    contents, stem = read_contents(name), Path(name).stem
    if contents.format != "restorer":
        other = classifier_from(contents)
        return Defense(name, f"Replacement classifier ({stem})", lambda model, *_: Replaced(model, other, name))
    title = "Restorer" if stem == "restorer" else f"Restorer ({stem})"
    if contents.header["version"] == 1:
        painter = painter_from(contents)
        return Defense(name, title, lambda model, *_: Painted(model, painter, name))
    restorer = restorer_from(contents)
    return Defense(name, title, lambda model, *_: Restored(model, restorer, name))


def _custom(name: str, make: Callable[[Classifier], Any]) -> Defense:
    def build(model: Classifier, bank: MaskBank | None, dice: Dice) -> Classifier:
        with errors_about(name, "a defence takes a classifier and returns one, but this failed"), dice.as_global():
            return adopt(model, make(model), dice.fork("probe").uniform(0, 1, 2, 3, *model.size)).eval()

    return Defense(name, name, build)


def open_bank(bank: PathLike | MaskBank | None) -> MaskBank | None:
    return bank if bank is None or isinstance(bank, MaskBank) else load_bank(bank)
