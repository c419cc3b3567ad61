"""A baseline for trust: believe a classifier when it is confident.

stickerproof audit MODEL lisa --defense benchmarks.confidence:thresholded     with CLASSIFIER naming its file

Its thresholds are set on LISA's test split itself, which flatters it.
"""

import os
from dataclasses import replace

from torch import Tensor

import stickerproof as sp
from benchmarks.inputs import REAL
from stickerproof.data.datasets import read_dataset
from stickerproof.data.photos import Photos
from stickerproof.evaluation.metrics import sign_frames
from stickerproof.models.classifier import Defended
from stickerproof.settings.shared import Trusting
from stickerproof.training.calibration import PHOTO_ALLOWANCE


class Thresholded(Defended):
    """A class's trust is its lead over the runner-up, less a threshold."""

    def __init__(self, model: sp.Classifier, clean: Photos) -> None:
        super().__init__(model)
        self.photo = self.sign = 0.0
        frames = self.decide_all(clean.pixels)
        self.photo = float(frames.label_trust.quantile(PHOTO_ALLOWANCE * Trusting.untrusted))
        self.sign = float(frames.of_signs(sign_frames(clean)).label_trust.quantile(Trusting.untrusted))

    def judge(self, images: Tensor) -> sp.Decision:
        decision = self.model.decide(images)
        first, second = decision.scores.topk(2).values.split(1, 1)
        leads = decision.scores - second.where(decision.scores == first, first)
        return replace(decision, trust=leads - self.photo, track_bonus=self.photo - self.sign)


def thresholded(model: sp.Classifier) -> sp.Classifier:
    replaced = sp.defend(model, os.environ["CLASSIFIER"])
    return Thresholded(replaced, read_dataset(REAL / "data/lisa", replaced.size, replaced.classes).test)
