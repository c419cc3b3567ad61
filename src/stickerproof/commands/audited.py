"""The defences that an audit was asked to try, whether of a model or of a whole pipeline."""

import copy
from dataclasses import replace
from pathlib import Path

from stickerproof.compute import Dice
from stickerproof.data.crops import WHOLE
from stickerproof.data.datasets import Dataset
from stickerproof.defenses.catalog import Defense
from stickerproof.errors import UsageError, listing
from stickerproof.models.classifier import Classifier
from stickerproof.outputs import Run
from stickerproof.settings.audit import FITTED, USUAL_DEFENSES, AuditSettings
from stickerproof.store.defenses import open_bank, open_defense
from stickerproof.store.formats import save
from stickerproof.training.hardening import Hardening
from stickerproof.training.loop import Budget

RESTORER = "restorer.safetensors"
TO_BE_FITTED = Defense(FITTED, "Restorer", lambda model, *_: model)


class Audited:
    """`defenses` are open, but for a restorer that is still to be fitted. With a detector, the usual ones are none."""

    def __init__(self, model: Classifier, settings: AuditSettings) -> None:
        self.model, self.settings, self.bank = model, settings, open_bank(settings.bank)
        given = [settings.defenses] if isinstance(settings.defenses, str | Path) else list(settings.defenses)
        self.is_usual = tuple(given) == USUAL_DEFENSES
        given = [] if self.is_usual and settings.detector is not None else given
        self.defenses = [TO_BE_FITTED if one == FITTED else open_defense(one) for one in given]
        self.inputs = [model.file, settings.bank, *given]
        self.outputs = [RESTORER] * (TO_BE_FITTED in self.defenses)

    @property
    def caveats(self) -> list[str]:
        if TO_BE_FITTED not in self.defenses or (effort := self.settings.effort) >= 1:
            return []
        return [f"The restorer had {100 * effort:g}% of its usual training: fit the one to deploy with harden."]

    def fitted_margin(self) -> float | None:
        """The margin that the defences were fitted with, if any. All get the same crops, so it must be one."""
        model, margins = copy.copy(self.model), {}
        model.margin = None  # which a defence that was never fitted passes on
        for defense in _named_apart([one for one in self.defenses if self.bank or not one.needs_bank]):
            if (margin := defense.build(model, self.bank, Dice(self.settings.seed, model.device)).margin) is not None:
                margins[defense.name] = margin
        if len(set(margins.values())) > 1 and self.settings.margin is None:
            typed = {name: f"--margin {'whole' if share == WHOLE else f'{share:g}'}" for name, share in margins.items()}
            raise UsageError(
                f"the defences were fitted with different margins ({listing(map(' with '.join, typed.items()))}); "
                "give one of those to cut all photos alike, or audit each defence alone"
            )
        return next(iter(margins.values()), None)

    def ready(self, data: Dataset, budget: Budget, run: Run | None) -> list[Defense]:
        """The defences, each with a name and a title of its own. This fits the restorer, if it was asked for."""
        fitted = self._fit_restorer(data, budget, run) if TO_BE_FITTED in self.defenses else TO_BE_FITTED
        return _named_apart([fitted if one is TO_BE_FITTED else one for one in self.defenses])

    def options(self, defense: Defense, bank_file: object) -> list[str] | None:
        """The options that use a defence, if it can be typed."""
        if defense.told or not defense.is_named or (defense.needs_bank and not isinstance(bank_file, str | Path)):
            return None
        seed = ["--seed", str(self.settings.seed)] * bool(self.settings.seed)
        return ["--defense", defense.name, *["--bank", str(bank_file)] * defense.needs_bank, *seed]

    def _fit_restorer(self, data: Dataset, budget: Budget, run: Run | None) -> Defense:
        restorer = Hardening(data, self.settings, budget).restorer(self.model)
        if not run:
            return open_defense(restorer)
        save(restorer, run.folder / RESTORER)
        return replace(open_defense(restorer), name=str(run.output / RESTORER), is_named=True)


def _named_apart(defenses: list[Defense]) -> list[Defense]:
    """Number the defences that share a name, as two lambdas do, or a title, as two files can."""
    named = []
    for index, defense in enumerate(defenses):
        if twins := sum(other.name == defense.name for other in defenses[:index]):
            defense = replace(defense, name=f"{defense.name} #{twins + 1}", is_named=False)
        if twins := sum(other.title == defense.title for other in defenses[:index]):
            defense = replace(defense, title=f"{defense.title} #{twins + 1}")
        named.append(defense)
    return named
