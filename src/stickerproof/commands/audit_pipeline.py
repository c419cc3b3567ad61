"""`audit` with a detector."""

import hashlib
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import torch

from stickerproof.commands.audited import Audited
from stickerproof.commands.inputs import open_data
from stickerproof.compute import Dice
from stickerproof.data.crops import WHOLE, describe_margin
from stickerproof.data.datasets import Dataset
from stickerproof.data.faces import DEFAULT_FACE, faces_of
from stickerproof.data.labels import named_apart
from stickerproof.data.photos import Photos
from stickerproof.defenses.catalog import Defense
from stickerproof.errors import StickerproofError, UsageError, listing
from stickerproof.evaluation.pairs import class_indices
from stickerproof.evaluation.provenance import provenance_of
from stickerproof.evaluation.sanity import check_accuracy
from stickerproof.evaluation.verdict import effort_caveats
from stickerproof.files import PathLike
from stickerproof.jobs.runner import open_jobs
from stickerproof.models.classifier import Classifier
from stickerproof.outputs import Run
from stickerproof.progress import tell
from stickerproof.scanning.audit import summary
from stickerproof.scanning.audit.gates import failures, pipeline_gates
from stickerproof.scanning.audit.pipelines import OwnClasses, Pipeline
from stickerproof.scanning.audit.report import OUTPUTS, write_report
from stickerproof.scanning.audit.results import PipelineAudit, SignResult
from stickerproof.scanning.audit.targets import choose_targets, names_in, with_own_classes
from stickerproof.scanning.audit.trials import Attacker
from stickerproof.scanning.detections import UNNAMED
from stickerproof.scanning.detectors import detector_of
from stickerproof.scanning.findings import name_of
from stickerproof.scanning.scanner import Scanner
from stickerproof.scanning.sources import SUFFIXES
from stickerproof.scanning.views import LOOSE_MARGIN, margin_for
from stickerproof.scene.threat import Threat
from stickerproof.settings.audit import AuditSettings
from stickerproof.training.loop import Budget
from stickerproof.training.surrogate import with_gradient


class PreparedPipelineAudit:
    """Opens and checks every input, so that a mistake shows now and not after minutes of attack."""

    def __init__(self, model: Classifier, data: PathLike | Dataset, settings: AuditSettings) -> None:
        self.model, self.settings, self.audited = model, settings, Audited(model, settings)
        self.gates, detector = pipeline_gates(settings, model.classes), detector_of(settings.detector, settings)
        # Two classes of one name must not pass for each other.
        self.detector = replace(detector, names=list(named_apart(dict(enumerate(detector.names))).values()))
        for defense in self.audited.defenses:
            if defense.told:
                raise UsageError(f"{defense.name} must be told the truth about each photo, so no pipeline can hold it")
            if defense.needs_bank and not self.audited.bank:
                raise UsageError(f"{defense.name} needs a mask bank: run attack, and give its file with --bank")
        faces_of(model.classes, settings.face)
        self.data = self._frames(data)
        self.faces = replace(self.data, fill=(1, 1)).faces(settings.face)
        photos = self._photos()
        targets, self.notes = choose_targets(photos, settings.signs, self.data.origin)
        check_accuracy(model, photos)
        self.targets = with_own_classes(targets, self.detector, settings.min_confidence, self.data)
        self.has_own_classes = any(target.own_class != UNNAMED for target in self.targets)
        if not self.has_own_classes:
            self.notes.append("The detector's own classes are left out: they match the labels by no name or number.")
        for note in self.notes:
            tell(note)
        self.inputs = [*self.audited.inputs, *self.data.paths, settings.detector]
        self.outputs = [*OUTPUTS, *self.audited.outputs]

    def _frames(self, data: PathLike | Dataset) -> Dataset:
        """The data's margin is the one that the pipelines cut with."""
        if not isinstance(data, Dataset) and Path(data).suffix.lower() in SUFFIXES:
            raise UsageError(f"{data}: an audit needs labelled frames, such as a data.yaml; scan reads those without")
        fitted = self.audited.fitted_margin()
        fitted = self.model.margin if fitted is None else fitted
        fitted = LOOSE_MARGIN if fitted == WHOLE else fitted
        opened = open_data(data, self.model, self.settings.known_only, self.settings.margin, fitted)
        if (opened.margin or 0) > 1:
            raise UsageError("with --detector, the margin must be a share of the box from 0 to 1")
        return opened

    def _photos(self) -> Photos:
        train, test = self.data.train, self.data.test
        photos = test.resized(train.size) + train if self.settings.all_frames else test
        if self.settings.all_frames and self.audited.outputs:
            raise UsageError("--all-frames would score the restorer on the frames that it is fitted on; leave one out")
        if sources := class_indices(self.settings.sources, self.model.classes):
            photos = photos[torch.isin(photos.labels, photos.labels.new_tensor(sources))]
            if not len(photos):
                raise StickerproofError(f"{self.data.origin}: has no test signs of {listing(self.settings.sources)}")
        return photos

    def run(self, run: Run | None) -> PipelineAudit:
        settings, data, threat = self.settings, self.data, self.settings.threat or Threat()
        dice = Dice(settings.seed, self.model.device)
        with open_jobs(run, settings.scheduler) as jobs:
            budget = Budget(min(1, settings.effort), checkpoints=jobs.folder)
            model = with_gradient(self.model, data.train, data.faces(settings.face).masks, threat, budget, dice)
            defenses = self.audited.ready(data, budget, run)
            commands = dict(self._pipelines(model, defenses, dice))
            attacker = Attacker(list(commands), self.faces.masks, threat, settings.effort, settings.seed)
            signs = attacker.run(self.targets, jobs)

        rows = [summary.result_of(pipeline, signs, command) for pipeline, command in commands.items()]
        file, hideable = self.detector.file, summary.hideable(signs)
        result = PipelineAudit(
            model=self.model.origin,
            detector=str(name_of(settings.detector)),
            data=data.origin,
            threat=threat,
            seed=settings.seed,
            margin=data.margin or 0.0,
            verdict=[*summary.verdict(rows, hideable), *self.audited.caveats, *effort_caveats(settings.effort)],
            notes=[*self.notes, *self._method(signs)],
            pipelines=rows,
            hideable=hideable,
            provenance=provenance_of(self.model, data, settings.effort),
            detector_digest=hashlib.sha256(file.read_bytes()).hexdigest() if file else None,
            signs=signs,
            failures=list(failures(self.gates, [row.title for row in rows[-max(1, len(defenses)) :]], signs)),
        )
        if run:
            write_report(run.folder, result, attacker, self.targets, names_in(data))
        return result

    def _pipelines(
        self, model: Classifier, defenses: Sequence[Defense], dice: Dice
    ) -> Iterator[tuple[Pipeline, str | None]]:
        """Each with the command that scans with it."""
        scanner = Scanner(model, self.detector, self.data.margin or 0, self.settings.min_confidence)
        if self.has_own_classes:
            yield OwnClasses("Detector alone", scanner), None
        yield Pipeline("Detector + model", scanner), self._command(scanner, [])
        for defense in defenses:
            defended = replace(scanner, model=defense.build(model, self.audited.bank, Dice(dice.seed, dice.device)))
            options = self.audited.options(defense, self.settings.bank)
            yield Pipeline(f"Detector + {defense.title}", defended), self._command(defended, options)

    def _command(self, scanner: Scanner[Classifier], defense: list[str] | None) -> str | None:
        if defense is None or not self.detector.file:
            return None
        options = ["--detector", str(self.detector.file), *defense]
        options += ["--margin", f"{scanner.margin:g}"] * (scanner.margin != margin_for(scanner.model))
        return (
            f"stickerproof scan {self.model.origin} VIDEO {shlex.join([*options, *self.settings.detector_options()])}"
        )

    def _method(self, signs: Sequence[SignResult]) -> Iterator[str]:
        frames = "all the frames." if self.settings.all_frames else f"the test frames. {self.data.split}"
        yield f"The signs come from {frames}"
        yield "A detector that was trained on these frames does better here than on the road."
        yield f"The model reads photos that are {describe_margin(self.data.margin or 0)}."
        yield (
            f"The perspective was estimated from the outline for {sum(sign.pose is not None for sign in signs):,} of "
            "the signs. On the others, stickers are square to the labelled box."
        )
        labels = sorted({target.label for target in self.targets})
        if unknown := [self.model.classes[label] for label in labels if self.faces.shapes[label] == DEFAULT_FACE]:
            yield f"The outline of {listing(unknown, 8)} is unknown, so stickers may go anywhere; see --face."
