"""A detector with whatever names its boxes: what it answers, and how near an attack is to beating it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor

from stickerproof.attacks.adaptive import ADAPTIVE
from stickerproof.attacks.goals import Goal
from stickerproof.attacks.request import Method
from stickerproof.models.classifier import Classifier
from stickerproof.scanning.audit.glimpses import LEAD, SURENESS, Glimpses, logit
from stickerproof.scanning.audit.results import Ending
from stickerproof.scanning.audit.sites import Site, Target
from stickerproof.scanning.frames import Frame
from stickerproof.scanning.scanner import Scanner
from stickerproof.scanning.signs import Sign


@dataclass(frozen=True, eq=False)
class Pipeline:
    """The scanner's model reads the boxes. `methods` attack that model alone, on the crops that it is given."""

    title: str
    scanner: Scanner[Classifier]
    methods: ClassVar[Sequence[Method]] = ADAPTIVE

    @property
    def has_trust(self) -> bool:
        return self.scanner.has_trust

    def ending(self, site: Site, layout: Tensor) -> Ending:
        """What `scan` says of the whole frame with these stickers. Only this counts."""
        frame, stickers = site.frame_with(site.close_ups(layout[None])[0]), _as_rows(layout)
        signs = list(self.scanner.signs([Frame(0, 0, lambda: frame)], ""))
        if not (on_it := [signs[row] for row in site.target.among([sign.best_box for sign in signs])]):
            return Ending("hidden", None, None, None, stickers)
        sign = max(on_it, key=lambda sign: sign.detector_confidence)
        label, is_right, trusted = self._answer(sign, site.target)
        outcome = "right" if is_right else "flagged" if trusted is False else "silent"
        return Ending(outcome, label, trusted, list(sign.best_box), stickers)

    def margins(self, glimpses: Glimpses, goal: Goal) -> Tensor:
        """How far each sign is from being found and read as the goal wants. Below 0, it is."""
        misread, unseen = self._misread(glimpses, goal), -self.visibility(glimpses)
        return torch.maximum(misread, unseen) + torch.minimum(misread, unseen).relu()

    def visibility(self, glimpses: Glimpses) -> Tensor:
        """Below 0, the sign is hidden."""
        return self._column(glimpses, SURENESS) - logit(self.scanner.threshold)

    def _answer(self, sign: Sign, target: Target) -> tuple[str | None, bool, bool | None]:
        """The label, whether it is right, and whether it is trusted."""
        return sign.label, sign.label == self.scanner.model.classes[target.label], sign.trusted

    def _misread(self, glimpses: Glimpses, goal: Goal) -> Tensor:
        model = self.scanner.model
        return goal.margins(model.decide_all(glimpses.crops(model.size, self.scanner.margin).to(model.device)))

    def _column(self, glimpses: Glimpses, column: int) -> Tensor:
        return self.scanner.model.anchor.new_tensor(glimpses.readings[:, column], dtype=torch.float32)


class OwnClasses(Pipeline):
    """The detector alone, which names its own boxes and never warns."""

    methods = ()
    has_trust = False

    def _answer(self, sign: Sign, target: Target) -> tuple[str | None, bool, bool | None]:
        return sign.detected_as, sign.detected_as == self.scanner.detector.name(target.own_class), None

    def _misread(self, glimpses: Glimpses, goal: Goal) -> Tensor:
        return self._column(glimpses, LEAD)


def _as_rows(layout: Tensor) -> list[list[float]]:
    return [row for row in layout.tolist() if row[2] > row[0] and row[3] > row[1]]
