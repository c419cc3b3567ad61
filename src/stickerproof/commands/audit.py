"""`audit`."""

import shlex
from dataclasses import replace
from pathlib import Path

import torch

from stickerproof.attacks.methods import find_method
from stickerproof.commands.audit_pipeline import PreparedPipelineAudit
from stickerproof.commands.audited import Audited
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
from stickerproof.scanning.audit.results import PipelineAudit
from stickerproof.scene.threat import Threat
from stickerproof.settings.audit import AuditSettings
from stickerproof.settings.keywords import keywords_of
from stickerproof.store.formats import save
from stickerproof.store.models import ModelLike, load
from stickerproof.training.loop import Budget
from stickerproof.training.surrogate import with_surrogate

REPORT, RESULTS, BANK = "report.html", "results.json", "bank.safetensors"


@keywords_of(AuditSettings)
def audit(
    model: ModelLike, data: PathLike | Dataset, output: PathLike | None, settings: AuditSettings
) -> Audit | PipelineAudit:
    """Attack a model and score its defences. With `output`, write `report.html` and `results.json` there.

    With a `detector`, attack the whole pipeline on the labelled frames of `data`, and return a `PipelineAudit`.
    The gates that the named defences do not pass are in the result's `failures`.
    """
    prepare = PreparedAudit if settings.detector is None else PreparedPipelineAudit
    prepared = prepare(load(model), data, settings)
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
        self.audited = Audited(model, settings)
        self.bank, defenses = self.audited.bank, self.audited.defenses
        for oracle in [one for one in defenses if one.oracle and settings.attacked]:
            tell(f"{oracle.title} is left out: nobody knows where the stickers are in your own photos.")
            defenses.remove(oracle)
        fitted = self.audited.fitted_margin()
        faces_of(model.classes, settings.face)
        self.data = open_data(data, model, settings.known_only, settings.margin, fitted)
        self.own = OwnPhotos(self._attacked_photos(), self._strangers())
        check_accuracy(model, self.data.test)

        self.inputs = [*self.audited.inputs, self.data.origin, settings.attacked, settings.strangers]
        self.makes_bank = not self.bank and any(defense.needs_bank for defense in defenses)
        self.outputs = [REPORT, RESULTS, *self.audited.outputs, *[BANK] * self.makes_bank]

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
        pixels, tracks = torch.from_numpy(read_all(crops, self.model.size)[0]), numbered(crop.sign for crop in crops)
        return Photos(pixels, torch.zeros_like(tracks), tracks, self.model.classes, Crops.of(crops)).to(
            self.model.device
        )

    def run(self, run: Run | None) -> Audit:
        model, settings, data = self.model, self.settings, self.data
        with open_jobs(run, settings.scheduler) as jobs:
            budget = Budget(min(1, settings.effort), checkpoints=jobs.folder)
            faces, threat = data.faces(settings.face).masks, settings.threat or Threat()
            needs_stand_in = model.is_large and not model.warns()
            needs_surrogate = needs_stand_in or (settings.adaptive and not model.differentiable)
            differentiable = (
                with_surrogate(model, data.train, faces, threat, budget, self.dice) if needs_surrogate else model
            )
            auditor = Auditor(model, differentiable, data, settings, jobs, caveats=self.audited.caveats)
            defenses = self.audited.ready(data, budget, run)
            bank, bank_file = self.bank, settings.bank
            if self.makes_bank:
                bank = auditor.estimate_bank()
                if run:
                    save(bank, run.folder / BANK)
                    bank_file = run.output / BANK
            # The usual list holds the papers' defences for comparison; a gate is about the one to deploy.
            gated = [one for one in defenses[-1 if self.audited.is_usual else 0 :] if self.gates and not one.told]
            result = auditor.run(defenses, bank, self.own, gated)

        for row, defense in zip(result.defenses, defenses, strict=True):
            row.command = self._command(defense, bank_file)
        judged = [row for row, one in zip(result.defenses, defenses, strict=True) if one in gated] or [result.bare]
        failures = [failure for row in judged for gate in self.gates if (failure := gate.failure(row))]
        result = replace(result, failures=failures, changes=compare(self.baseline, result) if self.baseline else None)
        if run:
            _write_report(run.folder, result)
        return result

    def _command(self, defense: Defense, bank_file: object) -> str | None:
        options = self.audited.options(defense, bank_file)
        return f"stickerproof classify {self.model.origin} PHOTOS {shlex.join(options)}" if options else None


def _write_report(folder: Path, result: Audit) -> None:
    write_json(folder / RESULTS, as_json("audit", result))
    plotted = [row for row in result.defenses if row.dr.value is not None]
    heat_map = result.pairs and figures.heat_map(result.pairs)
    scatter = plotted and figures.recovery_against_cost(plotted)
    write(folder / REPORT, page("audit", audit=result, heat_map=heat_map, scatter=scatter))
