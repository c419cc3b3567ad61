"""Fit a verifier, alone or as the restorer of a model that stays as it is."""

from dataclasses import replace
from functools import partial

import torch
from torch import Tensor

from stickerproof.compute import Dice
from stickerproof.data.class_names import number_repeats
from stickerproof.data.datasets import Dataset
from stickerproof.data.photos import Photos
from stickerproof.defenses.restorer import Restorer
from stickerproof.errors import StickerproofError, UsageError, listing
from stickerproof.models.classifier import Classifier
from stickerproof.models.mark_net import MarkNet
from stickerproof.models.verifier import Thresholds, Verifier
from stickerproof.models.verifier_net import SIDE, VerifierNet
from stickerproof.progress import tell
from stickerproof.scene.strangers import strangers
from stickerproof.scene.threat import Threat
from stickerproof.settings.audit import AuditSettings
from stickerproof.settings.harden import HardenSettings
from stickerproof.settings.train import TrainSettings
from stickerproof.training.adversary import Adversary
from stickerproof.training.batches import Batches
from stickerproof.training.calibration import choose_deference, set_thresholds
from stickerproof.training.loop import Budget, fit
from stickerproof.training.marks import LONE, train_marks
from stickerproof.training.random_stickers import decal_pool
from stickerproof.training.renders import drawn_renders, prototype_renders
from stickerproof.training.verifiers import AIMS, STEPS, Verifying

HELD_OUT = 0.15
STRANGERS = 2048
LARGEST_SIDE = 96
MARKS_TIME = 0.1  # of any time limit


class Hardening:
    def __init__(self, data: Dataset, settings: HardenSettings | TrainSettings | AuditSettings, budget: Budget) -> None:
        self.photos, self.margin, self.faces = data.train, data.margin, data.faces(settings.face).masks
        self.threat, self.untrusted, self.budget = settings.threat or Threat(), settings.untrusted, budget
        self.dice = Dice(settings.seed, data.train.labels.device)
        if not 0 <= self.untrusted <= 0.5:
            raise UsageError(f"the share of untrusted signs must be 0 to 50%, not {self.untrusted}")

    def verifier(self, side: int = SIDE) -> Verifier:
        """Learn the classes that have photos, at the multiple of 16 px that is nearest to `side`."""
        side = min(max(32, 16 * round(side / 16)), LARGEST_SIDE)
        present, labels = self.photos.labels.unique(return_inverse=True)
        if len(present) < 2:
            raise StickerproofError("learning what to trust needs training photos of at least two classes")
        names = number_repeats(self.photos.classes)
        classes = [names[label] for label in present.tolist()]
        fitting, held_out = self._sides(replace(self.photos.at((side, side)), labels=labels, classes=classes))
        verifier = Verifier(*self._networks(fitting, self.faces[present]), classes, Thresholds())
        verifier.thresholds = set_thresholds(verifier, held_out, self.untrusted, self.dice.fork("thresholds"))
        verifier.margin = self.margin
        return verifier

    def restorer(self, model: Classifier) -> Restorer:
        """The model stays out of the training loop, so its size costs nothing."""
        present = set(self.photos.labels.tolist())
        if unfitted := [name for label, name in enumerate(number_repeats(model.classes)) if label not in present]:
            tell(f"No training photos of {listing(unfitted, 20)}: these keep the model's own answer, untrusted.")
        verifier = self.verifier()
        with torch.no_grad():
            deference = choose_deference(model, verifier, self._sides(self.photos)[1], self.dice.fork("deference"))
        return Restorer(verifier, model.classes, model.size, deference)

    def _networks(self, photos: Photos, faces: Tensor) -> tuple[VerifierNet, MarkNet]:
        dice, side, effort = self.dice, photos.size[0], self.budget.effort
        renders = drawn_renders(photos, dice, faces) or prototype_renders(photos, dice, faces)
        photos = replace(photos, crops=None)
        foreign = strangers(max(32, round(STRANGERS * min(1, 8 * effort))), side, dice.fork("strangers"))
        decals = partial(decal_pool, min(side, 64), self.threat, effort)

        vandal = Adversary(photos, faces, self.threat, (), decals(dice.fork("vandal"), LONE))
        marks = train_marks(photos, renders, vandal, foreign, self.budget.part(MARKS_TIME), dice.fork("marks"))
        del vandal  # its decals take 150 MB

        with dice.as_global():
            net = VerifierNet(len(photos.classes), side)
        batches = Batches(photos, renders)
        adversary = Adversary(batches.photos, faces, self.threat, AIMS, decals(dice.fork("adversary")))
        fit(Verifying(net, batches, adversary, foreign), STEPS, self.budget.part(1 - MARKS_TIME), dice.fork("verifier"))
        return net, marks

    def _sides(self, photos: Photos) -> tuple[Photos, Photos]:
        """Photos to fit on, and others to set thresholds on; the same ones only if no class has a track to spare."""
        for share in (HELD_OUT, 0.25):
            fitting, held_out = photos.divide(share, self.dice.fork("held out"))
            if len(held_out):
                return fitting, held_out
        return photos, photos
