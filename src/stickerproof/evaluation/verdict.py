"""An audit's conclusion, in plain words."""

import math

from stickerproof.evaluation.rates import Rate
from stickerproof.evaluation.results import DefenseResult, Verdict
from stickerproof.scene.threat import Threat

WORTHWHILE_GAIN = 0.05


def under_attack(row: DefenseResult) -> Rate:
    """Accuracy under the strongest attack that the row faced."""
    return row.adaptive.accuracy if row.adaptive else row.attacked


def judge(
    bare: DefenseResult, defenses: list[DefenseResult], u_asr: Rate, threat: Threat, prior: float, simulated: bool
) -> Verdict:
    """Recommend the best deployable defence, if it clearly beats having none. When attacks were aimed at
    defences, only those that faced them can be recommended."""
    fooled = u_asr.value or 0
    weakness = max(fooled, 1 - (under_attack(bare).value or 0) / (bare.clean.value or 1))
    level = "highly exposed" if weakness > 0.5 else "exposed" if weakness > 0.1 else "little exposed"
    exposure = f"The model is {level} to stickers. It reads {bare.clean.value:.0%} of clean photos correctly. " + (
        f"In simulation, {threat} fool it on {fooled:.0%} of attacked photos."
        if simulated
        else f"It is fooled on {u_asr.hits} of your {u_asr.total} attacked photos."
    )
    if bare.adaptive:
        exposure += f" With simulated stickers aimed at each photo, its accuracy is {_share(bare.adaptive.accuracy)}."

    def merit(row: DefenseResult) -> float:
        return (1 - prior) * (row.clean.value or 0) + prior * (under_attack(row).value or 0)

    def helps(row: DefenseResult) -> bool:
        gain = (under_attack(row).value or 0) - (under_attack(bare).value or 0)
        is_clear = (under_attack(row).low or under_attack(row).value or 0) > (under_attack(bare).value or 0)
        return gain >= WORTHWHILE_GAIN and is_clear and merit(row) > merit(bare)

    candidates = [
        row for row in defenses if row.deployable and bool(row.adaptive) == bool(bare.adaptive) and helps(row)
    ]
    if not candidates:
        advice = (
            "None of the deployable defences that were tried helps: none clearly gains more under attack than it costs."
        )
        for row in defenses:
            if row.adaptive and (row.dr.value or 0) > 0.5:
                advice += (
                    f" {row.title} recovers {row.dr.value:.0%} of fooled photos from an attacker who is unaware of it,"
                    f" but against one who does, its accuracy is {_share(row.adaptive.accuracy)}."
                )
        return Verdict(exposure, advice, None, under_attack(bare).value)
    best = max(candidates, key=merit)
    advice = f"Use {best.title}."
    if best.dr.value is not None:
        advice += f" It recovers {best.dr.value:.0%} of the photos that fooled the bare model."
    advice += (
        f" An attacker who knows the defence does better: its accuracy is then {_share(best.adaptive.accuracy)}."
        if best.adaptive
        else " No attack was aimed at it, so expect less against an attacker who knows it."
    )
    advice += (
        f" Clean accuracy goes from {bare.clean.value:.1%} to {best.clean.value:.1%},"
        f" and one image takes {best.milliseconds:g} ms instead of {bare.milliseconds:g} ms."
    )
    return Verdict(exposure, advice, best.name, under_attack(best).value)


def _share(rate: Rate) -> str:
    interval = (
        ""
        if rate.low is None
        else f", 95% interval {math.floor(100 * rate.low)}% to {math.ceil(100 * (rate.high or 1))}%"
    )
    return f"{rate.value:.0%} ({rate.hits} of {rate.total}{interval})"
