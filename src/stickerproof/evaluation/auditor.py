"""An audit: attack a model, score its defences, attack the best of those, and conclude."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import torch
from torch import Tensor

from stickerproof.attacks.methods import METHODS
from stickerproof.attacks.styles import STYLES, worst_of_style
from stickerproof.compute import Dice
from stickerproof.data.class_names import find_classes
from stickerproof.data.datasets import Dataset
from stickerproof.data.photos import Photos
from stickerproof.defenses.catalog import Defense
from stickerproof.errors import UsageError, listing
from stickerproof.evaluation import examples, metrics, unaware
from stickerproof.evaluation.aimed import AimedTest, in_proportion
from stickerproof.evaluation.metrics import Trials
from stickerproof.evaluation.rates import FEWEST_TRACKS
from stickerproof.evaluation.results import Audit, DefenseResult, Strip
from stickerproof.evaluation.scoring import NO_DEFENSE, Scorer, pair_results
from stickerproof.evaluation.unaware import Attacker, PairStickers
from stickerproof.evaluation.verdict import judge
from stickerproof.jobs.runner import Jobs, Outcome
from stickerproof.models.classifier import Classifier
from stickerproof.scene.bank import MaskBank
from stickerproof.scene.faces import DEFAULT_FACE, Faces
from stickerproof.scene.stickers import observe
from stickerproof.scene.threat import Threat

BANK_EFFORT = 0.2
MOST_BANK_PAIRS = 480
DEFENDERS_TRACKS = 1 / 3


@dataclass(frozen=True)
class Plan:
    """How much an audit does. `adaptive` is how many defences are attacked as a whole, beside the bare model."""

    threat: Threat = field(default_factory=Threat)
    sources: Sequence[str] = ()
    targets: Sequence[str] = ()
    pairs: int = 120
    photos_per_pair: int = 6
    adaptive: int = 2
    adaptive_photos: int = 200
    effort: float = 1.0
    prior: float = 0.5

    def __post_init__(self) -> None:
        if not 0 <= self.prior <= 1:
            raise UsageError(f"the attack prior must be 0 to 1, not {self.prior}")
        if min(self.pairs, self.photos_per_pair, self.adaptive_photos, self.adaptive + 1) < 1 or not self.effort > 0:
            raise UsageError("pairs, photos and effort must be above 0, and adaptive must not be negative")


@dataclass
class Auditor:
    """Runs the steps of one audit. `smooth` is the model, with a surrogate's gradient if it has none of its own."""

    model: Classifier
    smooth: Classifier
    data: Dataset
    faces: Faces
    plan: Plan
    jobs: Jobs
    dice: Dice
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.attacker = Attacker(
            self.model, METHODS["rectangles"], self.plan.threat, self.faces.masks, self.plan.effort
        )
        self.attackers_photos, self.defenders_photos = self.data.train.divide(DEFENDERS_TRACKS, self.dice.fork("sides"))

    def estimate_bank(self) -> MaskBank | None:
        """The defender's own run of the attack, on training tracks that the attacker never sees."""
        photos = self.defenders_photos
        if not len(photos):
            self.notes.append("The semi-blind defences were left out: they need two training tracks of a class.")
            return None
        every = unaware.all_pairs(self.data.train, [], [])
        every = every[torch.isin(every[:, 0], photos.labels)]
        pairs = unaware.likeliest_pairs(self.model, photos, every, MOST_BANK_PAIRS)
        self.notes.append(
            f"The mask bank holds {len(pairs)} of {len(every)} pairs, from the defender's own quick run of the attack "
            "on a third of the training tracks. The attacker used the other two thirds."
        )
        defender = replace(self.attacker, effort=BANK_EFFORT * min(1, self.plan.effort))
        return unaware.fit_pairs(defender, photos, pairs, self.jobs, self.dice.fork("bank"), "Mask bank").bank(
            self.model.classes
        )

    def run(self, recipes: Sequence[Defense], bank: MaskBank | None, attacked: Photos | None, name: str) -> Audit:
        """`attacked` are a user's own photos of stickered signs, in place of simulated ones."""
        model, plan = self.model, self.plan
        defended = [recipe.build(self.smooth, bank, self.dice) for recipe in recipes]
        if attacked:
            campaign = None
            apart = replace(attacked, tracks=attacked.tracks + self.data.test.tracks.max() + 1)
            trials = unaware.trials_of(model, attacked.images, attacked.images, apart)
        else:
            campaign = unaware.fit_pairs(
                self.attacker, self.attackers_photos, self._pairs(), self.jobs, self.dice.fork("attack"), "Attacking"
            )
            trials = unaware.try_pairs(
                self.attacker, campaign, self.data.test, plan.photos_per_pair, self.dice.fork("trials")
            )
        exam = Scorer(model, self.data.test, trials, plan.prior, self._styles() if plan.adaptive else {})
        bare = exam.score(NO_DEFENSE, model, self.jobs)
        rows = [exam.score(recipe, one, self.jobs) for recipe, one in zip(recipes, defended, strict=True)]

        shown = trials[trials.fooled] if trials.fooled.any() else trials
        shown = shown[examples.spaced(len(shown))]
        strips = [
            examples.repair_strip(recipe, model, one, shown) for recipe, one in zip(recipes, defended, strict=True)
        ]
        if plan.adaptive:
            ranked = sorted((row for row in rows if row.deployable), key=lambda row: -(row.pda.value or 0))
            best = [(row, one) for row, one in zip(rows, defended, strict=True) if row in ranked[: plan.adaptive]]
            strips += self._attack_whole([(bare, self.smooth), *best], campaign)
        u_asr = metrics.untargeted_success(trials)
        return Audit(
            model=name,
            data=self.data.origin,
            threat=plan.threat,
            prior=plan.prior,
            seed=self.dice.seed,
            simulated=not attacked,
            notes=[*self._notes_on_data(), *self.notes],
            verdict=judge(bare, rows, u_asr, plan.threat, plan.prior, not attacked),
            ca=bare.clean,
            t_asr=metrics.targeted_success(trials),
            u_asr=u_asr,
            pairs=pair_results(campaign, trials, model.classes) if campaign else [],
            bare=bare,
            defenses=rows,
            pictures=[strip for strip in (*strips, examples.attention_strip(model, shown)) if strip],
        )

    def _pairs(self) -> Tensor:
        plan, classes = self.plan, self.model.classes
        pairs = every = unaware.all_pairs(self.attackers_photos, list(plan.sources), list(plan.targets))
        papers = torch.tensor(list(find_classes(unaware.PAPER_SOURCES, classes).values()), device=pairs.device)
        if (
            len(pairs) > plan.pairs
            and not plan.sources
            and torch.isin(papers, pairs[:, 0]).sum() == len(unaware.PAPER_SOURCES)
        ):
            pairs = pairs[torch.isin(pairs[:, 0], papers)]
            self.notes.append("The sources are the six signs that Zhao and Stamm attacked.")
        if len(pairs) > plan.pairs:
            pairs = unaware.sample_pairs(pairs, plan.pairs, self.dice.fork("pairs"))
            self.notes.append("The pairs are a random sample, spread evenly over the sources.")
        self.notes.append(
            f"{len(pairs)} of {len(every)} pairs of classes were attacked, by "
            f"{'gradients' if self.model.differentiable else 'scores alone'}. "
            f"Each layout was fitted on training photos and tried on up to {plan.photos_per_pair} "
            "test photos that the model gets right when clean."
        )
        return pairs

    def _styles(self) -> dict[str, Trials]:
        test = self.data.test
        right = test[test.through(self.model.predict) == test.labels]
        photos = right[in_proportion(right, self.plan.adaptive_photos * 3 // 2)]
        scene = observe(photos.images, self.faces.masks[photos.labels], self.dice.fork("styles"))
        work = [
            partial(
                _as_outcome,
                partial(
                    worst_of_style,
                    style,
                    self.model,
                    scene,
                    photos.labels,
                    self.plan.threat.area,
                    self.dice.fork(style),
                ),
            )
            for style in STYLES
        ]
        outcomes = self.jobs.run("Other sticker styles", work, self.dice.device)
        return {
            style: unaware.trials_of(self.model, outcome["images"], photos.images, photos)
            for style, outcome in zip(STYLES, outcomes, strict=True)
        }

    def _attack_whole(
        self, victims: list[tuple[DefenseResult, Classifier]], campaign: PairStickers | None
    ) -> list[Strip]:
        photos = self.data.test[in_proportion(self.data.test, self.plan.adaptive_photos)]
        exam = AimedTest.of(
            photos, self.faces.masks, self.plan.threat, campaign, self.plan.effort, self.dice.fork("adaptive")
        )
        strips = []
        for row, victim in victims:
            row.adaptive, rows, worst = exam.attack(
                victim, "the bare model" if row.name == NO_DEFENSE.name else row.title, self.jobs
            )
            shown = examples.spaced(len(rows))
            pictures = [("clean", photos.images[rows[shown]]), ("attacked", worst[shown])]
            strips.append(
                Strip(
                    f"Stickers aimed at: {row.title}",
                    [(label, x, examples.answered(victim, x)) for label, x in pictures],
                )
            )
        if self.plan.effort < 1:
            self.notes.append(f"The attacks had {self.plan.effort:.0%} of their usual effort, which flatters defences.")
        if not self.model.differentiable:
            self.notes.append(
                "The model has no gradients, so the adaptive attacks took theirs from a distilled surrogate."
            )
        return strips

    def _notes_on_data(self) -> list[str]:
        train, test, classes = self.data.train, self.data.test, self.model.classes
        present = test.labels.unique().tolist()
        notes = [
            f"{self.data.split} It has {len(train):,} training photos, and {len(test):,} test photos "
            f"in {len(test.tracks.unique()):,} tracks."
        ]
        if few := [
            classes[label] for label in present if len(test.tracks[test.labels == label].unique()) < FEWEST_TRACKS
        ]:
            notes.append(f"Too few test tracks for an interval of their own: {listing(few, 20)}.")
        if unknown := [classes[label] for label in present if self.faces.shapes[label] == DEFAULT_FACE]:
            notes.append(f"The whole crop was taken as the face of: {listing(unknown, 20)}. Set another with --face.")
        return notes


def _as_outcome(make_images: Callable[[], Tensor]) -> Outcome:
    return {"images": make_images()}
