"""An audit's conclusion, in plain words. It rests on silent errors, and on what avoiding them costs."""

import math
import statistics
from dataclasses import dataclass

from stickerproof.errors import listing
from stickerproof.evaluation.rates import Rate
from stickerproof.evaluation.results import DefenseResult, Verdict
from stickerproof.scene.threat import Threat

# Defences either leave nearly every silent error or remove many. A bar between the two is seldom crossed by chance.
WORTHWHILE_GAIN = 0.15
MOST_COST = 0.3  # a defence that flags everything makes no silent errors, and is of no use


@dataclass(frozen=True)
class Circumstances:
    """`caveats` are sentences on how the audit fell short of a full one."""

    threat: Threat
    prior: float
    simulated: bool
    caveats: list[str]


def effort_caveats(effort: float) -> list[str]:
    return [f"The attacks had {100 * effort:g}% of their usual effort, which flatters defences."] if effort < 1 else []


def conclude(bare: DefenseResult, defenses: list[DefenseResult], u_asr: Rate, circumstances: Circumstances) -> Verdict:
    """Recommend the deployable defence that removes most silent errors for its cost, if any is worth it.

    When attacks were aimed at defences, only those that faced them can be recommended.
    """
    prior = circumstances.prior

    def gain(row: DefenseResult) -> float:
        return _silent(bare) - _silent(row)

    def cost(row: DefenseResult) -> float:
        return (
            (bare.clean.value or 0) - (row.clean.value or 0) + (row.untrusted.value or 0) - (bare.untrusted.value or 0)
        )

    def merit(row: DefenseResult) -> float:
        return prior * gain(row) - (1 - prior) * cost(row)

    tested = [row for row in defenses if row.deployable and bool(row.aimed) == bool(bare.aimed)]
    helpful = [row for row in tested if gain(row) >= WORTHWHILE_GAIN and cost(row) <= MOST_COST and merit(row) > 0]
    best = max(helpful, key=merit, default=None)
    advice = _recommendation(best, bare) if best else _refusal(max(tested, key=gain, default=None), bare)
    row = best or bare
    return Verdict(
        _exposure(bare, u_asr, circumstances),
        " ".join([*advice[:-1], *circumstances.caveats, advice[-1]]),
        best.name if best else None,
        (row.adaptive.accuracy if row.adaptive else row.attacked).value,
        (row.aimed.silent if row.aimed else _unaware(row)).value,
    )


def _unaware(row: DefenseResult) -> Rate:
    return next(iter(row.unaware_silent.values()))


def _silent(row: DefenseResult) -> float:
    """Under the strongest attacks that the row faced. The mean of photos and signs is steadier than either."""
    rates = [one.silent for one in (row.aimed_photos, row.aimed_signs) if one] or [_unaware(row)]
    return statistics.mean(rate.value or 0 for rate in rates)


def _exposure(bare: DefenseResult, u_asr: Rate, circumstances: Circumstances) -> str:
    weakness = max(_unaware(bare).value or 0, _silent(bare))
    level = "highly exposed" if weakness > 0.5 else "exposed" if weakness > 0.1 else "little exposed"
    sentences = [
        f"The model is {level} to stickers. It reads {bare.clean.value:.0%} of clean photos correctly.",
        f"In simulation, {circumstances.threat} fool it on {u_asr.value or 0:.0%} of attacked photos."
        if circumstances.simulated
        else f"It is fooled on {u_asr.hits} of your {u_asr.total} attacked photos.",
    ]
    if bare.aimed:
        sentences.append(
            f"Simulated stickers aimed at each {_unit(bare)} get a wrong answer with no warning on "
            f"{_share(bare.aimed.silent)}."
        )
    return " ".join(sentences)


def _recommendation(row: DefenseResult, bare: DefenseResult) -> list[str]:
    sentences = [f"Use {row.title}.", _account(row)]
    if row.dr.value is not None:
        sentences.append(f"It reads {row.dr.value:.0%} of the photos that fooled the bare model correctly.")
    sentences.append(
        f"Clean accuracy goes from {bare.clean.value:.1%} to {row.clean.value:.1%},"
        f" and one image takes {row.milliseconds:g} ms instead of {bare.milliseconds:g} ms."
    )
    if row.unfitted:
        sentences.append(f"It had no photos of {listing(row.unfitted, 10)}, and never vouches for them.")
    if not row.aimed:
        return [*sentences, "Next: audit it again with the adaptive attacks on, before you rely on it."]
    sentences.append("A longer attack is likely to find more silent errors; a higher --effort shows how many.")
    if not row.has_trust:
        return [*sentences, "Next: it gives no warnings, so compare it with a restorer, by --defense restorer."]
    return [*sentences, "Next: export it, answer once for each sign, and treat an untrusted answer as an unread sign."]


def _refusal(closest: DefenseResult | None, bare: DefenseResult) -> list[str]:
    sentences = [
        "None of the deployable defences that were tried helps: none removes enough silent errors for its cost."
    ]
    if closest:
        sentences.append(f"The closest is {closest.title}. {_account(closest)}")
    if bare.has_trust:
        return [*sentences, "Next: deploy the model as it is, and treat an untrusted answer as an unread sign."]
    if closest and closest.has_trust:
        return [*sentences, "Next: run harden again with more photos or more --effort, and audit what it writes."]
    return [*sentences, "Next: fit a defence that knows when not to be believed, by --defense restorer."]


def _account(row: DefenseResult) -> str:
    errors = (
        f"An attacker who knows it gets a silent error, a wrong answer with no warning, on {_share(row.aimed.silent)}"
        f" of {_unit(row)}s"
        if row.aimed
        else f"No attack was aimed at it; one that is unaware of it gets a silent error on {_share(_unaware(row))}"
    )
    unit = "signs" if row.costs["clean"].untrusted_signs.total else "photos"
    return errors + (f", while {_share(row.untrusted)} of clean {unit} go untrusted." if row.has_trust else ".")


def _unit(row: DefenseResult) -> str:
    return "sign" if row.aimed_signs else "photo"


def _share(rate: Rate) -> str:
    interval = (
        ""
        if rate.low is None
        else f", 95% interval {math.floor(100 * rate.low)}% to {math.ceil(100 * (rate.high or 1))}%"
    )
    return f"{rate.value:.0%} ({rate.hits} of {rate.total}{interval})"
