"""Signs with no stickers, random ones and aimed ones, through each pipeline."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import torch
from torch import Tensor

from stickerproof.attacks.goals import Goal, Misread, SilentError
from stickerproof.attacks.proposals import Proposer
from stickerproof.attacks.request import Method, Problems, Request
from stickerproof.attacks.search import UNRANKED_POOL, pick
from stickerproof.compute import Dice
from stickerproof.data.class_names import number_repeats
from stickerproof.jobs.runner import Jobs, Outcome
from stickerproof.scanning.audit.hunt import Aim, Hunt
from stickerproof.scanning.audit.pipelines import Pipeline
from stickerproof.scanning.audit.results import OUTCOMES, TRIALS, Ending, SignResult
from stickerproof.scanning.audit.sites import Site, Target, joined
from stickerproof.scanning.kept import as_outcome, from_outcome, stamps
from stickerproof.scene.stickers import draw
from stickerproof.scene.threat import Threat

SIGNS_A_JOB = 25
GROWING_ROUNDS = 12


@dataclass(frozen=True)
class Attacker:
    """`faces` has each class's face, as it lies in a bare box."""

    pipelines: Sequence[Pipeline]
    faces: Tensor
    threat: Threat
    effort: float
    seed: int

    def site(self, target: Target) -> Site:
        return Site(target, self.faces[target.label], self.seed)

    def run(self, targets: Sequence[Target], jobs: Jobs) -> list[SignResult]:
        """Signs of one class should follow one another, since those of a job lend each other layouts."""
        dice, count = Dice(self.seed, self.faces.device), -(-len(targets) // SIGNS_A_JOB)
        groups = [targets[job * len(targets) // count : (job + 1) * len(targets) // count] for job in range(count)]
        work = [
            partial(self._job, group, dice.fork(number), stamps(target.file for target in group))
            for number, group in enumerate(groups)
        ]
        # What a function from Python depends on cannot be seen, so its work is never taken for done.
        jobs = jobs if self.pipelines[0].scanner.detector.file else replace(jobs, folder=None)
        outcomes = jobs.run("Attacking signs", work, torch.device("cpu"))
        return [SignResult.from_json(row) for outcome in outcomes for row in from_outcome(outcome)]

    def _job(self, targets: Sequence[Target], dice: Dice, stamps: object) -> Outcome:
        """`stamps` is not used: it ties the job's fingerprint to the state of its files."""
        trials = _Trials(self, list(map(self.site, targets)), dice)
        for pipeline in self.pipelines:
            trials.forge(pipeline)
        trials.hide()
        for pipeline in self.pipelines:
            trials.mislead(pipeline)
        return as_outcome(trials.results())


class _Trials:
    """Keeps each sign's worst ending in each pipeline. Every search starts from what those before it found."""

    def __init__(self, attacker: Attacker, sites: Sequence[Site], dice: Dice) -> None:
        self.attacker, self.sites, self.dice = attacker, sites, dice
        self.labels = torch.tensor([site.target.label for site in sites], device=dice.device)
        self.everyone = torch.arange(len(sites), device=dice.device)
        bare = torch.zeros(len(sites), attacker.threat.stickers, 7, device=dice.device)
        self.starts = bare[:, None]
        random = self._checked(Method("random", _at_random, mixes_classes=True), SilentError, self.everyone)
        self.clean, self.random = (
            {one.title: list(map(one.ending, sites, layouts, strict=True)) for one in attacker.pipelines}
            for layouts in (bare, random)
        )
        self.aimed = {
            title: list(map(_worse, self.clean[title], self.random[title], strict=True)) for title in self.clean
        }
        self.hiding: list[Ending] = []

    def forge(self, pipeline: Pipeline) -> None:
        """Aim at silent errors."""
        aim = Aim(f"Forging: {pipeline.title}", pipeline.scanner, pipeline.margins, pipeline.methods)
        self._try(pipeline, self._hunt(aim, SilentError, self.everyone), self.everyone)

    def hide(self) -> None:
        """The pipelines share their detector, so what is hidden from one is hidden from all."""
        first = self.attacker.pipelines[0]
        aim = Aim("Hiding", first.scanner, lambda glimpses, _: first.visibility(glimpses))
        layouts = self._hunt(aim, SilentError, self.everyone)
        self.hiding = list(map(first.ending, self.sites, layouts, strict=True))
        for pipeline in self.attacker.pipelines:
            self._try(pipeline, layouts, self.everyone)

    def mislead(self, pipeline: Pipeline) -> None:
        """Where a sign still stands, settle for a wrong answer with a warning."""
        standing = [ending.outcome == "right" and ending.trusted is not None for ending in self.aimed[pipeline.title]]
        if len(numbers := self.everyone[torch.tensor(standing)]):
            aim = Aim(f"Misleading: {pipeline.title}", pipeline.scanner, pipeline.margins, pipeline.methods)
            self._try(pipeline, self._hunt(aim, Misread, numbers), numbers)

    def results(self) -> list[SignResult]:
        classes = number_repeats(self.attacker.pipelines[0].scanner.model.classes)
        trials = dict(zip(TRIALS, (self.clean, self.random, self.aimed), strict=True))
        return [
            SignResult(
                frame=str(site.target.file),
                box=list(site.target.box),
                label=classes[site.target.label],
                pose=None if site.pose is None else site.pose.tolist(),
                hidden_by=hiding.stickers if hiding.outcome == "hidden" else None,
                endings={title: {name: trials[name][title][number] for name in trials} for title in self.aimed},
            )
            for number, (site, hiding) in enumerate(zip(self.sites, self.hiding, strict=True))
        ]

    def _hunt(self, aim: Aim, goal: type[Goal], numbers: Tensor) -> Tensor:
        method = Method(aim.title, lambda request: Hunt(aim, self.sites, request).run(), mixes_classes=True)
        return self._checked(method, goal, numbers)

    def _checked(self, method: Method, goal: type[Goal], numbers: Tensor) -> Tensor:
        """Run a method under the one contract, which refuses stickers that break the threat."""
        attacker, model = self.attacker, self.attacker.pipelines[0].scanner.model
        scene = joined([site.as_cut(site.in_close_up(site.box), model.size, 0) for site in self.sites], model.device)
        problems = Problems(goal.untargeted(self.labels), attacker.faces[self.labels], self.everyone[:, None])
        dice = self.dice.fork(method.name)
        request = Request(model, scene, problems, attacker.threat, attacker.effort, dice, self.starts)
        layouts = method.run(request[numbers]).layouts
        assert layouts is not None
        self.starts = torch.cat([self.starts[:, 0].index_copy(0, numbers, layouts)[:, None], self.starts], 1)
        return layouts

    def _try(self, pipeline: Pipeline, layouts: Tensor, numbers: Tensor) -> None:
        worst = self.aimed[pipeline.title]
        for number, layout in zip(numbers.tolist(), layouts, strict=True):
            if worst[number].outcome != OUTCOMES[-1]:
                worst[number] = _worse(worst[number], pipeline.ending(self.sites[number], layout))


def _worse(first: Ending, second: Ending) -> Ending:
    """Of two right answers, one with a warning is the worse. On a tie, the second."""
    return max(second, first, key=lambda ending: (OUTCOMES.index(ending.outcome), ending.trusted is False))


def _at_random(request: Request) -> Tensor:
    """Stickers anywhere on the face, which grow until they take about all the area that the threat allows."""
    faces, proposer = request.problems.faces, Proposer(request.threat, pool=UNRANKED_POOL)
    layouts = torch.zeros(len(faces), request.threat.stickers, 7, device=faces.device)
    for _ in range(GROWING_ROUNDS):
        candidates = torch.cat([proposer.propose(layouts, faces, request.dice), layouts[:, None]], 1)
        areas = draw(candidates.flatten(0, 1))[:, 3].sum((1, 2)).view(len(faces), -1)
        layouts = pick(candidates, areas.argmax(1))
    return layouts
