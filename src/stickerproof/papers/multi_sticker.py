"""Every table of Zhao and Stamm, measured on close-ups like theirs and on road crops."""

import re
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product

import torch
from torch import Tensor

from stickerproof.attacks.methods import METHODS
from stickerproof.compute import Dice
from stickerproof.data.class_names import find_classes
from stickerproof.data.datasets import Dataset
from stickerproof.data.photos import Photos
from stickerproof.defenses.catalog import parse
from stickerproof.errors import StickerproofError, listing
from stickerproof.evaluation import examples, metrics
from stickerproof.evaluation.pairs import PAPER_SOURCES, Pairs
from stickerproof.evaluation.rates import Rate
from stickerproof.evaluation.results import Strip
from stickerproof.evaluation.scoring import Subject
from stickerproof.evaluation.trials import Trials
from stickerproof.evaluation.unaware import Attacker
from stickerproof.jobs.runner import Jobs
from stickerproof.models.classifier import Classifier
from stickerproof.papers import published
from stickerproof.scene.artwork import us_sign_files, us_signs
from stickerproof.scene.bank import MaskBank
from stickerproof.scene.camera import Camera, render
from stickerproof.scene.threat import Threat
from stickerproof.training.loop import Budget
from stickerproof.training.surrogate import with_gradient

CLOSE_UP = 340
STUDIO = Camera(
    pitch=3, roll=1.5, pixels=(CLOSE_UP, CLOSE_UP), margin=(0.01, 0.03), exposure=(0.55, 0.95),
    white_balance=0.05, shadow=0.2, glare=0.08, motion=0, monochrome=0,
)  # fmt: skip
ROAD_CLEAN_PHOTOS, ROAD_PHOTOS_A_PAIR, TUNING_PHOTOS = 180, 2, 60
SEARCHED = {
    "dw": [f"dw-w{window}-t{threshold}" for window, threshold in product((1, 3, 5), (0.1, 0.2, 0.3, 0.5))],
    "median": [f"median{kernel}" for kernel in (3, 5, 7, 9)],
    "jpeg": [f"jpeg{quality}" for quality in (2, 5, 10, 20, 50)],
    "lgs": ["lgs", *(f"lgs-w{w}-t{t}-f{f}" for w, t, f in product((3, 8, 15), (0.1, 0.3), (0.5, 1, 2.3)))],
}


@dataclass(frozen=True)
class Row:
    """The paper's DR, CD and PDA beside ours, and our DR against the adversarial patch."""

    name: str
    title: str
    paper: tuple[float, float, float]
    dr: Rate
    cd: Rate
    pda: Rate
    patch_dr: Rate


@dataclass(frozen=True)
class Setting:
    name: str
    baseline: dict[str, Rate]
    tables: dict[str, list[Row]]


@dataclass(frozen=True)
class Reproduction:
    model: str
    data: str
    seed: int
    threats: dict[str, Threat]
    paper_baseline: dict[str, float]
    settings: list[Setting]
    pictures: list[Strip] = field(repr=False)


@dataclass(frozen=True)
class Sample:
    """Clean photos, and the same signs under each attack."""

    clean: Photos
    attacked: list[Trials]


def reproduce_tables(model: Classifier, data: Dataset, budget: Budget, jobs: Jobs, dice: Dice) -> Reproduction:
    names = [file.stem for file in us_sign_files()]
    known = find_classes(names, model.classes)
    if missing := [name for name in names if name not in known]:
        raise StickerproofError(
            f"the paper's experiment needs a model of its 16 US signs; this one lacks {listing(missing)}"
        )
    faces = data.faces().masks
    pairs = Pairs.named(data.train, PAPER_SOURCES, names).every()
    differentiable = with_gradient(model, data.train, faces, Threat(), budget, dice)
    share = min(1, budget.effort)

    road = data.test[torch.isin(data.test.labels, pairs[:, 0])]
    samples = {
        "Close-ups": (*close_ups(model, dice), 1),
        "Road crops": (
            data.train,
            road.spread(max(6, round(ROAD_CLEAN_PHOTOS * share)), dice.fork("clean")),
            road,
            ROAD_PHOTOS_A_PAIR,
        ),
    }
    settings, pictures = [], []
    for name, (train, clean, to_attack, per_pair) in samples.items():
        draws = dice.fork(name)
        attackers = [
            Attacker(differentiable, METHODS[method], METHODS[method].threat, faces, budget.effort)
            for method in ("rp2", "patch")
        ]
        theirs, ours = train[torch.isin(train.labels, pairs[:, 0])].divide(1 / 3, draws.fork("sides"))
        fitted = [one.fit(theirs, pairs, jobs, draws.fork("attack"), f"{name}: {one.method.name}") for one in attackers]
        own_run = attackers[0].fit(
            ours,
            pairs[torch.isin(pairs[:, 0], ours.labels)],
            jobs,
            draws.fork("bank"),
            f"{name}: mask bank",
        )
        trials = [
            one.try_on(stickers, to_attack, per_pair, draws.fork("trials"))
            for one, stickers in zip(attackers, fitted, strict=True)
        ]
        trials = [one[draws.permutation(len(one))[: max(6, round(len(one) * share))].sort().values] for one in trials]
        count = max(6, round(TUNING_PHOTOS * share))
        practice = attackers[0].try_on(own_run, ours, 1, draws.fork("tuning"))
        tuning = Sample(ours.spread(count, draws), [practice[draws.permutation(len(practice))[:count]]])

        scorer = _Scorer(differentiable, Sample(clean, trials), tuning, jobs, draws)
        settings.append(
            Setting(name, scorer.baseline(), scorer.tables(fitted[0].bank(model.classes), own_run.bank(model.classes)))
        )
        shown = [one[examples.spaced(len(one))] for one in trials]
        strips = [examples.attention_strip(model, one) for one in shown]
        pictures += [
            replace(strip, title=f"{name}: {kind}")
            for kind, strip in zip(("camouflage art", "patch"), strips, strict=True)
            if strip
        ]
    threats = {method: METHODS[method].threat for method in ("rp2", "patch")}
    return Reproduction(model.origin, data.origin, dice.seed, threats, published.BASELINE, settings, pictures)


def close_ups(model: Classifier, dice: Dice) -> tuple[Photos, Photos, Photos]:
    """The six source signs at 340 px: views to fit on, clean views every 10 degrees, and front views to attack."""
    signs = us_signs(CLOSE_UP).to(dice.device)
    known = find_classes(PAPER_SOURCES, model.classes)
    signs = replace(
        signs[[signs.names.index(name) for name in PAPER_SOURCES]],
        names=[model.classes[known[name]] for name in PAPER_SOURCES],
    )

    def take(purpose: str, each: int, yaw: tuple[int, int]) -> Photos:
        photos = render(
            signs, model.classes, each * len(signs.names), CLOSE_UP, replace(STUDIO, yaw=yaw), dice.fork(purpose, yaw)
        )
        return photos.resized(model.size)

    turned = [take("clean", 1, (yaw, yaw)) for yaw in range(-50, 51, 10)]
    return take("fitting", 18, (-50, 50)), sum(turned[1:], turned[0]), take("front", 6, (0, 0))


@dataclass
class _Scorer:
    model: Classifier
    test: Sample
    tuning: Sample
    jobs: Jobs
    dice: Dice
    answered: dict[tuple[str, int], list[Tensor]] = field(default_factory=dict)

    @cached_property
    def bare_answers(self) -> Tensor:
        return self.model.predict(self.test.clean.images)

    def baseline(self) -> dict[str, Rate]:
        stickers, patches = self.test.attacked
        return {
            "CA": metrics.classification_accuracy(self.bare_answers, self.test.clean),
            "T-ASR": metrics.targeted_success(stickers),
            "U-ASR": metrics.untargeted_success(stickers),
            "Patch T-ASR": metrics.targeted_success(patches),
            "Patch U-ASR": metrics.untargeted_success(patches),
        }

    def tables(self, attackers_bank: MaskBank, own_bank: MaskBank) -> dict[str, list[Row]]:
        # A family's window is searched once, with six masks: a hundred would take hours.
        searched_as = {
            name: re.sub(r"par\d+-..", "par6-sf", name).replace("seq100", "seq6") for name in published.TABLE_4
        }
        best = {
            form: self._best([f"{form}-{window}" for window in published.TABLE_5])
            for form in dict.fromkeys(searched_as.values())
        }
        windows = {name: best[form].removeprefix(form) for name, form in searched_as.items()}
        return {
            "Table 2: non-blind": [self._row(name, paper) for name, paper in published.TABLE_2.items()],
            "Table 3: semi-blind, with the attacker's own masks": [
                self._row(*row, attackers_bank) for row in published.TABLE_3.items()
            ],
            "Table 3: semi-blind, with independent masks": [
                self._row(*row, own_bank) for row in published.TABLE_3.items()
            ],
            "Table 4: blind": [self._row(name + windows[name], paper) for name, paper in published.TABLE_4.items()],
            "Tables 3 and 4: other methods": [
                self._row(self._best(SEARCHED[name]), paper) for name, paper in published.OTHER_METHODS.items()
            ],
            "Table 5: window size and ratio": [
                self._row(f"nol-reconst-par100-sf-{name}", paper) for name, paper in published.TABLE_5.items()
            ],
        }

    def _answers(self, name: str, sample: Sample, bank: MaskBank | None = None) -> list[Tensor]:
        defense = parse(name.replace("reconst", "telea"))  # the paper's own inpainter
        subject = Subject(defense, defense.build(self.model, bank, self.dice))
        return [subject.decide(trials, self.jobs).labels for trials in (Trials.of(sample.clean), *sample.attacked)]

    def _best(self, names: list[str]) -> str:
        """The setting with the highest PDA on training photos."""

        def merit(name: str) -> float:
            clean, attacked = self._answers(name, self.tuning)
            return (
                metrics.post_defense_accuracy(clean, self.tuning.clean, attacked, self.tuning.attacked[0], 0.5).value
                or 0
            )

        return max(names, key=merit)

    def _row(self, name: str, paper: tuple[float, float, float], bank: MaskBank | None = None) -> Row:
        if (name, id(bank)) not in self.answered:
            self.answered[name, id(bank)] = self._answers(name, self.test, bank)
        on_clean, on_stickers, on_patches = self.answered[name, id(bank)]
        clean, (stickers, patches) = self.test.clean, self.test.attacked
        return Row(
            name,
            parse(name).title,
            paper,
            metrics.defense_rate(on_stickers, stickers),
            metrics.classification_drop(self.bare_answers, on_clean, clean),
            metrics.post_defense_accuracy(on_clean, clean, on_stickers, stickers, 0.5),
            metrics.defense_rate(on_patches, patches),
        )
