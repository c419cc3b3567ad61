"""`audit`."""

import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import torch

from stickerproof.attacks.methods import find_method
from stickerproof.commands.inputs import open_data
from stickerproof.compute import Dice
from stickerproof.data.crops import Crops
from stickerproof.data.datasets import Dataset, read_photos
from stickerproof.data.faces import faces_of
from stickerproof.data.layouts import list_crops
from stickerproof.data.photos import Photos, numbered
from stickerproof.data.readers import read_all
from stickerproof.data.unlabelled import images_in, listed_in
from stickerproof.defenses.catalog import Defense
from stickerproof.errors import StickerproofError
from stickerproof.evaluation.auditor import Auditor, OwnPhotos
from stickerproof.evaluation.changes import compare, read_baseline
from stickerproof.evaluation.gates import gates_of
from stickerproof.evaluation.pairs import class_indices
from stickerproof.evaluation.results import Audit, as_json
from stickerproof.evaluation.sanity import check_accuracy
from stickerproof.files import PathLike, write, write_json
from stickerproof.jobs.runner import open_jobs
from stickerproof.models.classifier import Classifier
from stickerproof.outputs import Run, output_run
from stickerproof.progress import tell
from stickerproof.report import figures
from stickerproof.report.pages import page
from stickerproof.scene.threat import Threat
from stickerproof.settings.audit import FITTED, USUAL_DEFENSES, AuditSettings
from stickerproof.settings.keywords import keywords_of
from stickerproof.settings.shared import Pluggable
from stickerproof.store.defenses import open_bank, open_defense
from stickerproof.store.formats import save
from stickerproof.store.models import ModelLike, load
from stickerproof.training.hardening import Hardening
from stickerproof.training.loop import Budget
from stickerproof.training.surrogate import with_gradient

REPORT, RESULTS, RESTORER, BANK = "report.html", "results.json", "restorer.safetensors", "bank.safetensors"
TO_BE_FITTED = Defense(FITTED, "Restorer", lambda model, *_: model)


@keywords_of(AuditSettings)
def audit(model: ModelLike, data: PathLike | Dataset, output: PathLike | None, settings: AuditSettings) -> Audit:
    """Attack a model and score its defences. With `output`, write `report.html` and `results.json` there.

    The gates that the named defences do not pass are in the result's `failures`.
    """
    prepared = PreparedAudit(load(model), data, settings)
    with output_run(output, "audit", prepared.outputs, prepared.inputs) as run:
        return prepared.run(run)


class PreparedAudit:
    """Opens and checks every input, so that a mistake shows now and not after minutes of attack."""

    def __init__(self, model: Classifier, data: PathLike | Dataset, settings: AuditSettings) -> None:
        self.model, self.settings, self.dice = model, settings, Dice(settings.seed, model.device)
        class_indices([*settings.sources, *settings.targets], model.classes)
        list(map(find_method, settings.adaptive_methods))
        self.gates = list(gates_of(settings, model.classes))
        self.baseline = read_baseline(settings.baseline) if settings.baseline else None
        self.bank = open_bank(settings.bank)
        given = [settings.defenses] if isinstance(settings.defenses, str | Path) else list(settings.defenses)
        self.is_usual, self.defenses = tuple(given) == USUAL_DEFENSES, self._open_defenses(given)
        margins = [
            defense.build(model, self.bank, self.dice).margin
            for defense in self.defenses
            if self.bank or not defense.needs_bank
        ]
        fitted = next((margin for margin in margins if margin is not None), None)
        faces_of(model.classes, settings.face)
        self.data = open_data(data, model, settings.known_only, settings.margin, fitted)
        self.own = OwnPhotos(self._attacked_photos(), self._strangers())
        check_accuracy(model, self.data.test)

        self.inputs = [model.file, self.data.origin, settings.attacked, settings.strangers, settings.bank, *given]
        self.makes_bank = not self.bank and any(defense.needs_bank for defense in self.defenses)
        self.outputs = [REPORT, RESULTS, *[RESTORER] * (TO_BE_FITTED in self.defenses), *[BANK] * self.makes_bank]

    def _open_defenses(self, given: Sequence[Pluggable]) -> list[Defense]:
        defenses = [TO_BE_FITTED if one == FITTED else open_defense(one) for one in given]
        for oracle in [one for one in defenses if one.oracle and self.settings.attacked]:
            tell(f"{oracle.title} is left out: nobody knows where the stickers are in your own photos.")
            defenses.remove(oracle)
        return defenses

    def _attacked_photos(self) -> Photos | None:
        if not self.settings.attacked:
            return None
        crops = list_crops(Path(self.settings.attacked), self.model.classes)
        return read_photos(crops, self.model.size, self.model.classes, self.data.margin).to(self.model.device)

    def _strangers(self) -> Photos | None:
        if not self.settings.strangers:
            return None
        path = Path(self.settings.strangers)
        if not (crops := listed_in(path) or list(images_in(path))):
            raise StickerproofError(f"{self.settings.strangers}: has no images")
        pixels, tracks = read_all(crops, self.model.size)[0], numbered(crop.sign for crop in crops)
        return Photos(pixels, torch.zeros_like(tracks), tracks, self.model.classes, Crops.of(crops)).to(
            self.model.device
        )

    def run(self, run: Run | None) -> Audit:
        model, settings, data = self.model, self.settings, self.data
        with open_jobs(run, settings.scheduler) as jobs:
            budget = Budget(min(1, settings.effort), checkpoints=jobs.folder)
            faces, threat = data.faces(settings.face).masks, settings.threat or Threat()
            differentiable = (
                with_gradient(model, data.train, faces, threat, budget, self.dice) if settings.adaptive else model
            )
            auditor = Auditor(model, differentiable, data, settings, jobs)
            fitted = self._fit_restorer(budget, run) if TO_BE_FITTED in self.defenses else TO_BE_FITTED
            defenses = _named_apart([fitted if one is TO_BE_FITTED else one for one in self.defenses])
            bank, bank_file = self.bank, settings.bank if isinstance(settings.bank, str | Path) else None
            if self.makes_bank:
                bank = auditor.estimate_bank()
                if run:
                    save(bank, run.folder / BANK)
                    bank_file = run.output / BANK
            # The usual list holds the papers' defences for comparison; a gate is about the one to deploy.
            gated = [one for one in defenses[-1 if self.is_usual else 0 :] if self.gates and not one.told]
            result = auditor.run(defenses, bank, self.own, gated)

        for row, defense in zip(result.defenses, defenses, strict=True):
            row.command = self._command(defense, bank_file)
        judged = [row for row, one in zip(result.defenses, defenses, strict=True) if one in gated] or [result.bare]
        failures = [failure for row in judged for gate in self.gates if (failure := gate.failure(row))]
        result = replace(result, failures=failures, changes=compare(self.baseline, result) if self.baseline else None)
        if run:
            _write_report(run.folder, result)
        return result

    def _fit_restorer(self, budget: Budget, run: Run | None) -> Defense:
        restorer = Hardening(self.data, self.settings, budget).restorer(self.model)
        if not run:
            return open_defense(restorer)
        save(restorer, run.folder / RESTORER)
        return replace(open_defense(restorer), name=str(run.output / RESTORER), is_named=True)

    def _command(self, defense: Defense, bank_file: PathLike | None) -> str | None:
        """How to use a defence, if it can be typed."""
        if defense.told or not defense.is_named or (defense.needs_bank and not bank_file):
            return None
        options = ["--defense", defense.name]
        options += ["--bank", str(bank_file)] * defense.needs_bank + ["--seed", str(self.settings.seed)] * bool(
            self.settings.seed
        )
        return f"stickerproof classify {self.model.origin} PHOTOS {shlex.join(options)}"


def _write_report(folder: Path, result: Audit) -> None:
    write_json(folder / RESULTS, as_json("audit", result))
    plotted = [row for row in result.defenses if row.dr.value is not None]
    heat_map = result.pairs and figures.heat_map(result.pairs)
    scatter = plotted and figures.recovery_against_cost(plotted)
    write(folder / REPORT, page("audit", audit=result, heat_map=heat_map, scatter=scatter))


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
