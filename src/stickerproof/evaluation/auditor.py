"""An audit: attack a model, score its defences, attack the best of those, and conclude."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import torch
from torch import Tensor

from stickerproof.attacks.adaptive import ADAPTIVE
from stickerproof.attacks.goals import Misread, SilentError
from stickerproof.attacks.methods import METHODS, find_method
from stickerproof.compute import Dice
from stickerproof.data.class_names import find_classes
from stickerproof.data.datasets import Dataset
from stickerproof.data.faces import DEFAULT_FACE
from stickerproof.data.photos import Photos
from stickerproof.defenses.catalog import Defense
from stickerproof.errors import listing
from stickerproof.evaluation import examples, metrics
from stickerproof.evaluation.aimed import AimedAttacker, AimedTest, in_proportion
from stickerproof.evaluation.other_styles import held_out_styles, variations
from stickerproof.evaluation.pairs import PAPER_SOURCES, Pairs
from stickerproof.evaluation.provenance import provenance_of
from stickerproof.evaluation.rates import FEWEST_TRACKS
from stickerproof.evaluation.results import Audit, DefenseResult, Strip
from stickerproof.evaluation.scoring import NO_DEFENSE, Scorer, Subject
from stickerproof.evaluation.trials import Trials
from stickerproof.evaluation.unaware import Attacker, PairStickers
from stickerproof.evaluation.verdict import Circumstances, conclude, effort_caveats
from stickerproof.jobs.runner import Jobs
from stickerproof.models.classifier import Classifier
from stickerproof.scene.bank import MaskBank
from stickerproof.scene.stickers import Scene
from stickerproof.scene.strangers import strangers
from stickerproof.scene.threat import Threat
from stickerproof.settings.audit import AuditSettings

BANK_EFFORT = 0.2
MOST_BANK_PAIRS = 480
DEFENDERS_TRACKS = 1 / 3
STRANGERS = 400


@dataclass(frozen=True)
class OwnPhotos:
    """What a user may bring in place of simulation: stickered signs, and things that are none of the model's signs."""

    attacked: Photos | None = None
    strangers: Photos | None = None


@dataclass
class Auditor:
    """Runs the steps of one audit. `differentiable` is the model, with a surrogate if it needs one."""

    model: Classifier
    differentiable: Classifier
    data: Dataset
    settings: AuditSettings
    jobs: Jobs
    notes: list[str] = field(default_factory=list)  # on the method
    caveats: list[str] = field(default_factory=list)  # for the verdict

    def __post_init__(self) -> None:
        settings = self.settings
        self.dice, self.faces = Dice(settings.seed, self.model.device), self.data.faces(settings.face)
        self.threat = settings.threat or Threat()
        victim = self.differentiable if self.model.is_large else self.model
        self.attacker = Attacker(victim, METHODS["rectangles"], self.threat, self.faces.masks, settings.effort)

    def sides(self) -> tuple[Photos, Photos]:
        """The attacker's training photos, and the defender's. They are copies, so none is kept longer than needed."""
        return self.data.train.divide(DEFENDERS_TRACKS, self.dice.fork("sides"))

    def estimate_bank(self) -> MaskBank:
        """The defender's own run of the attack, on training tracks that the attacker never sees if there are any."""
        photos = self.sides()[1]
        origin = "a third of the training tracks. The attacker used the other two thirds"
        if not len(photos):
            photos, origin = self.sides()[0], "the attacker's own photos, since no class has a track to spare"
        every = Pairs.named(self.data.train, [], []).only_from(photos.labels)
        pairs = every.likeliest(self.model, photos, MOST_BANK_PAIRS)
        self.notes.append(
            f"The mask bank holds {len(pairs):,} of {len(every):,} pairs, from the defender's own quick run "
            f"of the attack on {origin}."
        )
        defender = replace(self.attacker, effort=BANK_EFFORT * min(1, self.settings.effort))
        return defender.fit(photos, pairs, self.jobs, self.dice.fork("bank"), "Mask bank").bank(self.model.classes)

    def run(
        self, defenses: Sequence[Defense], bank: MaskBank | None, own: OwnPhotos, gated: Sequence[Defense]
    ) -> Audit:
        """The `gated` defences are attacked as a whole even if they are not among the best."""
        model, settings = self.model, self.settings
        subjects = [Subject(one, one.build(self.differentiable, bank, self.dice)) for one in defenses]
        stickers, trials = self._unaware_trials(own.attacked)
        bare, *rows = map(self._scorer(stickers, trials, own).score, (Subject(NO_DEFENSE, model), *subjects))

        silent_strips = []
        if settings.adaptive:
            ranked = sorted(
                (row for row in rows if row.deployable), key=lambda row: (not row.has_trust, -(row.pda.value or 0))
            )
            victims = [
                (row, subject.classifier)
                for row, subject in zip(rows, subjects, strict=True)
                if row in ranked[: settings.adaptive] or subject.defense in gated
            ]
            silent_strips = self._attack_whole([(bare, self.differentiable), *victims], stickers)
        if model.is_large:
            self.notes.append(self._note_on_size(subjects))
        self.caveats += effort_caveats(settings.effort)

        shown = trials[trials.fooled] if trials.fooled.any() else trials
        shown = shown[examples.spaced(len(shown))]
        strips = [
            *(examples.repair_strip(one, model, shown) for one in subjects),
            examples.attention_strip(model, shown),
        ]
        u_asr = metrics.untargeted_success(trials)
        return Audit(
            model=model.origin,
            data=self.data.origin,
            threat=self.threat,
            prior=settings.prior,
            seed=self.dice.seed,
            simulated=not own.attacked,
            notes=[*self._notes_on_data(), *self.notes],
            verdict=conclude(
                bare, rows, u_asr, Circumstances(self.threat, settings.prior, not own.attacked, self.caveats)
            ),
            ca=bare.clean,
            t_asr=metrics.targeted_success(trials),
            u_asr=u_asr,
            pairs=stickers.results(trials, model.classes) if stickers else [],
            bare=bare,
            defenses=rows,
            provenance=provenance_of(model, self.data, settings.effort),
            pictures=[strip for strip in strips if strip],
            silent_pictures=silent_strips,
        )

    def _unaware_trials(self, attacked: Photos | None) -> tuple[PairStickers | None, Trials]:
        test = self.data.test
        if attacked:
            return None, Trials.of(replace(attacked, tracks=attacked.tracks + test.tracks.max() + 1)).answered_by(
                self.model
            )
        photos = self.sides()[0]
        stickers = self.attacker.fit(photos, self._pairs(photos), self.jobs, self.dice.fork("attack"), "Attacking")
        return stickers, self.attacker.try_on(stickers, test, self.settings.photos_per_pair, self.dice.fork("trials"))

    def _pairs(self, photos: Photos) -> Tensor:
        settings, classes = self.settings, self.model.classes
        chosen = every = Pairs.named(photos, settings.sources, settings.targets)
        papers = every.only_from(every.sources.new_tensor(list(find_classes(PAPER_SOURCES, classes).values())))
        if len(every) > settings.pairs and not settings.sources and len(papers.sources) == len(PAPER_SOURCES):
            chosen = papers
            self.notes.append("The sources are the six signs that Zhao and Stamm attacked.")
        if len(chosen) > settings.pairs:
            self.notes.append("The pairs are a random sample, spread evenly over the sources.")
        pairs = chosen.sample(settings.pairs, self.dice.fork("pairs"))
        self.notes.append(
            f"{len(pairs):,} of {len(every):,} pairs of classes were attacked, by "
            f"{'gradients' if self.attacker.model.differentiable else 'scores alone'}. "
            f"Each layout was fitted on training photos and tried on up to {settings.photos_per_pair} "
            "test photos that the model gets right when clean."
        )
        self._admit_classes("The attack on the bare model", pairs[:, 0])
        return pairs

    def _admit_classes(self, attack: str, labels: Tensor) -> None:
        attacked, present = (
            len(labels.unique()),
            len(torch.cat([self.data.train.labels, self.data.test.labels]).unique()),
        )
        if attacked < present:
            self.caveats.append(f"{attack} covered only {attacked:,} of the {present:,} classes.")

    def _scorer(self, stickers: PairStickers | None, trials: Trials, own: OwnPhotos) -> Scorer:
        scorer = Scorer(self.model, self.data.test, trials, self.jobs, self.settings.prior)
        if not self.settings.adaptive:
            return scorer
        return replace(scorer, styles=self._styles(stickers, trials), strangers=own.strangers or self._strangers())

    def _styles(self, stickers: PairStickers | None, trials: Trials) -> dict[str, Trials]:
        test, dice = self.data.test, self.dice.fork("styles")
        photos = test[test.through(self.model.predict) == test.labels]
        photos = photos[in_proportion(photos, self.settings.adaptive_photos * 3 // 2)]
        styles = held_out_styles(self.attacker, photos, self.jobs, dice)
        return styles | (variations(self.model, trials, stickers, dice) if stickers else {})

    def _strangers(self) -> Photos:
        self.notes.append(
            "The strangers are simulated, of the kind that a restorer is trained on. Give real ones with --strangers."
        )
        count = min(STRANGERS, 2 * self.settings.adaptive_photos, Scene.most_photos(self.model.size))
        numbers = torch.arange(count, device=self.dice.device)
        return Photos(
            strangers(count, 64, self.dice.fork("unseen strangers")), 0 * numbers, numbers, self.model.classes
        )

    def _attack_whole(
        self, victims: list[tuple[DefenseResult, Classifier]], stickers: PairStickers | None
    ) -> list[Strip]:
        settings, test = self.settings, self.data.test
        methods = [*ADAPTIVE, *map(find_method, settings.adaptive_methods)]
        attacker = AimedAttacker(methods, self.faces.masks, self.threat, settings.effort)
        rows, signs = in_proportion(test, settings.adaptive_photos), metrics.sign_frames(test)
        signs = signs[in_proportion(test[signs[:, 0]], settings.adaptive_photos)] if len(signs) else signs
        photo_test = AimedTest(attacker, test, rows[:, None], stickers, self.dice.fork("adaptive"))
        sign_test = AimedTest(attacker, test, signs, stickers, self.dice.fork("signs"))
        self._admit_classes("The attack on each photo", test.labels[rows])
        if not self.model.differentiable:
            self.notes.append(
                "The model has no gradients, so the adaptive attacks took theirs from a distilled surrogate."
            )

        strips = []
        for row, victim in victims:
            name = "the bare model" if row.name == NO_DEFENSE.name else row.title
            strips.append(self._attack_photos(photo_test, victim, name, row))
            if len(signs):
                strips.append(self._attack_signs(sign_test, victim, name, row))
        return [strip for strip in strips if strip]

    def _attack_photos(self, test: AimedTest, victim: Classifier, name: str, row: DefenseResult) -> Strip | None:
        attacked = test.attack(victim, Misread, f"Misleading {name}", self.jobs)
        row.adaptive = attacked.accuracy(self.settings.effort, len(attacked.photos) < len(test.frames))
        if row.has_trust:  # or else every wrong answer is a silent error
            del attacked  # its pictures would add to the next attack's peak of memory
            attacked = test.attack(victim, SilentError, f"Forging photos for {name}", self.jobs)
        row.aimed_photos = attacked.silent_errors()
        return examples.silent_strip(f"{row.title}: aimed at each photo", attacked)

    def _attack_signs(self, test: AimedTest, victim: Classifier, name: str, row: DefenseResult) -> Strip | None:
        attacked = test.attack(victim, SilentError, f"Forging signs for {name}", self.jobs)
        row.aimed_signs = attacked.silent_errors()
        return examples.silent_strip(f"{row.title}: aimed at each sign (its last frame)", attacked)

    def _note_on_size(self, subjects: list[Subject]) -> str:
        helped = ["the bare model"] * bool(self.differentiable.stand_in)
        helped += [subject.defense.title for subject in subjects if subject.classifier.stand_in]
        note = "The model is large, so a defence that takes several views of an image was scored on fewer photos. "
        if not helped:
            return note + "Attacks were aimed at fewer photos too."
        return note + (
            f"Attacks on {listing(helped)} did most of their searching on a small stand-in, and only the real answers "
            "count as success. Any other defence was attacked directly, on fewer photos."
        )

    def _notes_on_data(self) -> list[str]:
        test, classes = self.data.test, self.model.classes
        present = test.labels.unique().tolist()
        notes = [" ".join(self.data.summary)]
        if few := [
            classes[label] for label in present if len(test.tracks[test.labels == label].unique()) < FEWEST_TRACKS
        ]:
            notes.append(f"Too few test tracks for an interval of their own: {listing(few, 20)}.")
        if unknown := [classes[label] for label in present if self.faces.shapes[label] == DEFAULT_FACE]:
            notes.append(f"The whole crop was taken as the face of: {listing(unknown, 20)}. Set another with --face.")
        return notes
