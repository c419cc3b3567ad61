"""The search for stickers against a detector, which has no gradient and takes long over a frame."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from stickerproof.attacks.goals import Goal
from stickerproof.attacks.proposals import Proposer
from stickerproof.attacks.request import Method, Request
from stickerproof.attacks.search import UNRANKED_POOL, pick
from stickerproof.models.classifier import Classifier
from stickerproof.progress import track
from stickerproof.scanning.audit.glimpses import Glimpses, box_of
from stickerproof.scanning.audit.mosaic import FAINTEST, Mosaic, Tile
from stickerproof.scanning.audit.sites import Site, joined
from stickerproof.scanning.detections import Pixels
from stickerproof.scanning.scanner import Scanner

TURNS = 12
ROUNDS = 32  # in a turn; each is one look at a mosaic
TURNS_A_LEAD = 4  # how often the model alone is attacked for a new start
CONTEXTS = (12, 12, 40)  # by turn. Tight tiles give more tries, and wide ones truer answers
WON = -0.02  # a margin that no rounding can undo


@dataclass(frozen=True)
class Aim:
    """What to bring below 0, and the `methods` whose attacks on the scanner's model alone give starts."""

    title: str
    scanner: Scanner[Classifier]
    margins: Callable[[Glimpses, Goal], Tensor]
    methods: Sequence[Method] = ()


class Hunt:
    """Turns of random search in a mosaic. Each turn's find is tried on the whole frame, and kept if it is better there.

    The rows of the request's problems are indices of `sites`.
    """

    def __init__(self, aim: Aim, sites: Sequence[Site], request: Request) -> None:
        assert request.starts is not None
        self.aim, self.request, self.dice = aim, request, request.dice
        self.sites = [sites[row] for row in request.problems.rows[:, 0].tolist()]
        self.layouts = torch.zeros_like(request.starts[:, 0])
        self.margins = self.layouts.new_full((len(self.sites),), torch.inf)
        self.readings = np.zeros((len(self.sites), 6))
        for layouts in request.starts.unbind(1):
            self.offer(layouts[self.unsolved], self.unsolved)

    @property
    def unsolved(self) -> Tensor:
        return (self.margins > WON).nonzero()[:, 0]

    def run(self) -> Tensor:
        """The best layout for each problem."""
        turns = math.ceil(TURNS * self.request.effort)
        rounds = math.ceil(ROUNDS * TURNS * self.request.effort / turns)
        for turn in track(range(turns), self.aim.title, turns):
            starts = self.layouts.clone()
            if self.aim.methods and turn % TURNS_A_LEAD == 0 and len(numbers := self.unsolved):
                starts[numbers] = self._from_crops(numbers, self.request.effort / math.ceil(turns / TURNS_A_LEAD))
                self.offer(starts[numbers], numbers)
            if len(numbers := self.unsolved):
                self.offer(self._walk(starts[numbers], numbers, CONTEXTS[turn % len(CONTEXTS)], rounds), numbers)
        return self.layouts

    def offer(self, layouts: Tensor, numbers: Tensor) -> None:
        """Try layouts on the whole frames of the problems of these numbers."""
        for layout, number in zip(layouts, numbers.split(1), strict=False):
            site = self.sites[number]
            close_ups = site.close_ups(layout[None])
            found = self.aim.scanner.detector.detect(map(site.frame_with, close_ups), FAINTEST)
            glimpse = Glimpses.of([site], close_ups, found)
            margin = self.aim.margins(glimpse, self.request.problems.goal[number])
            if margin < self.margins[number]:
                self.layouts[number], self.margins[number] = layout, margin
                self.readings[int(number)] = glimpse.readings[0]

    def _from_crops(self, numbers: Tensor, effort: float) -> Tensor:
        """Attack the model alone, as if the detector's boxes would stay where they now are."""
        model, margin = self.aim.scanner.model, self.aim.scanner.margin
        pairs = ((self.sites[number], self.readings[number]) for number in numbers.tolist())
        scene = joined([site.as_cut(box_of(site, row), model.size, margin) for site, row in pairs], model.device)
        problems = replace(self.request.problems[numbers], rows=torch.arange(len(scene), device=model.device)[:, None])
        request = replace(self.request, model=model, scene=scene, problems=problems, effort=effort)
        layouts = self.layouts[numbers]
        for method in self.aim.methods:
            found = method.run(replace(request, starts=layouts[:, None])).layouts
            layouts = layouts if found is None else found
        return layouts

    def _walk(self, starts: Tensor, numbers: Tensor, context: int, rounds: int) -> Tensor:
        """Each copy of a tile is a walker. As signs fall the others get more, which set out from different places."""
        detector = self.aim.scanner.detector
        mosaic = Mosaic(detector, [Tile(self.sites[number], detector, context) for number in numbers.tolist()])
        each, owners = mosaic.copies, numbers.repeat_interleave(mosaic.copies)
        problems, sites = self.request.problems[owners], [self.sites[number] for number in owners.tolist()]

        def look(layouts: Tensor) -> Glimpses:
            groups = zip(sites[::each], layouts.split(each), strict=True)
            close_ups: list[Pixels] = [pixels for site, some in groups for pixels in site.close_ups(some)]
            return Glimpses.of(sites, close_ups, mosaic.detect(close_ups))

        # A tile's answers are off by much the same whatever the stickers, and the best layout shows by how much.
        errors = look(self.layouts[owners]).readings - self.readings[owners.tolist()]

        def margins_of(layouts: Tensor) -> Tensor:
            glimpses = look(layouts)
            return self.aim.margins(replace(glimpses, readings=glimpses.readings - errors), problems.goal)

        layouts = self._scattered(starts.repeat_interleave(each, 0), owners)
        layouts[::each] = starts
        margins, proposer = margins_of(layouts), Proposer(self.request.threat, 1, UNRANKED_POOL)
        gains = torch.cat([site.contrasts for site in sites]).to(layouts.device)
        for _ in range(rounds):
            candidates = proposer.propose(layouts, problems.faces, self.dice, gains)[:, 0]
            tried = margins_of(candidates)
            layouts, margins = candidates.where((tried <= margins)[:, None, None], layouts), tried.minimum(margins)
        return pick(layouts.unflatten(0, (-1, each)), margins.view(-1, each).argmin(1))

    def _scattered(self, layouts: Tensor, owners: Tensor) -> Tensor:
        """Each layout with a sticker taken off, or else that of another sign of its outline, likelier of its class."""
        sources, faces = self.request.problems.goal.sources, self.request.problems.faces.flatten(1)
        kinship = (faces[owners, None] == faces).all(2) * (1.0 + 4 * (sources[owners, None] == sources))
        lent = self.layouts[self.dice.weighted(kinship, 1)[:, 0]]
        slots = torch.arange(layouts.shape[1], device=layouts.device)[:, None]
        kicked = layouts * (self.dice.integers(len(slots), len(layouts), 1, 1) != slots)
        return lent.where(self.dice.chance(0.4, len(layouts), 1, 1), kicked)
