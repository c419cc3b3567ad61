"""Fit a verifier, alone or as the restorer of a model that stays as it is."""

from dataclasses import replace

import torch

from stickerproof.compute import Dice
from stickerproof.data.datasets import Dataset
from stickerproof.data.photos import Photos
from stickerproof.defenses.restorer import Restorer
from stickerproof.errors import StickerproofError, UsageError, listing
from stickerproof.models.classifier import Classifier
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
from stickerproof.training.random_stickers import decal_pool
from stickerproof.training.verifiers import AIMS, STEPS, Verifying

HELD_OUT = 0.15
STRANGERS = 2048
LARGEST_SIDE = 96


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
        classes = [self.photos.classes[label] for label in present.tolist()]
        fitting, held_out = self._sides(replace(self.photos.at((side, side)), labels=labels, classes=classes))
        with self.dice.as_global():
            net = VerifierNet(len(classes), side)
        batches = Batches(replace(fitting, crops=None), self.dice)
        decals = decal_pool(min(side, 64), self.threat, self.budget.effort, self.dice.fork("adversary"))
        adversary = Adversary(batches.photos, self.faces[present], self.threat, AIMS, decals)
        foreign = strangers(
            max(32, round(STRANGERS * min(1, 8 * self.budget.effort))), side, self.dice.fork("strangers")
        )
        fit(Verifying(net, batches, adversary, foreign), STEPS, self.budget, self.dice.fork("verifier"))
        verifier = Verifier(net, classes, Thresholds())
        verifier.thresholds = set_thresholds(verifier, held_out, self.untrusted, self.dice.fork("thresholds"))
        verifier.margin = self.margin
        return verifier

    def restorer(self, model: Classifier) -> Restorer:
        """The model stays out of the training loop, so its size costs nothing."""
        present = set(self.photos.labels.tolist())
        if unfitted := [name for label, name in enumerate(model.classes) if label not in present]:
            tell(f"No training photos of {listing(unfitted, 20)}: these keep the model's own answer, untrusted.")
        verifier = self.verifier()
        with torch.no_grad():
            deference = choose_deference(model, verifier, self._sides(self.photos)[1], self.dice.fork("deference"))
        return Restorer(verifier, model.classes, model.size, deference)

    def _sides(self, photos: Photos) -> tuple[Photos, Photos]:
        """Photos to fit on, and others to set thresholds on; the same ones only if no class has a track to spare."""
        for share in (HELD_OUT, 0.25):
            fitting, held_out = photos.divide(share, self.dice.fork("held out"))
            if len(held_out):
                return fitting, held_out
        return photos, photos
