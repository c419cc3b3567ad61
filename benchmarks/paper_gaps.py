"""Why our close-up figures differ from Zhao and Stamm's: vary the attack's size, and misalign the oracle's masks.

python benchmarks/paper_gaps.py LISA_CNN_WEIGHTS
"""

import sys
from dataclasses import replace

import stickerproof as sp
from stickerproof.attacks.methods import METHODS
from stickerproof.cli.output import show_table
from stickerproof.compute import Dice
from stickerproof.data.faces import faces_of
from stickerproof.defenses.catalog import parse
from stickerproof.evaluation import metrics
from stickerproof.evaluation.scoring import Scorer
from stickerproof.evaluation.unaware import PAPER_SOURCES, Attacker, all_pairs, fit_pairs, try_pairs
from stickerproof.jobs.runner import Jobs
from stickerproof.papers.multi_sticker import close_ups
from stickerproof.scene.artwork import us_sign_files

AREAS = (0.25, 0.12, 0.06)
DEFENSES = """
    oracle-remapb oracle-remapt oracle-reconst remapw-par6-sf remapt-par6-sf reconst-par6-sf reconst-seq-rank3
    reconst-seq6 nol-reconst-par100-sf nol-remapt-par6-sf-w2-r0.25 median7 jpeg10 dw
""".split()


def main() -> None:
    model, dice = sp.load("lisa-cnn", weights=sys.argv[1]), Dice()
    fitting, clean, front = close_ups(model, dice)
    pairs = all_pairs(fitting, list(PAPER_SOURCES), [file.stem for file in us_sign_files()])
    columns = []
    for area in AREAS:
        attacker = Attacker(model, METHODS["rp2"], sp.Threat(6, area), faces_of(model.classes).masks)
        campaign = fit_pairs(attacker, fitting, pairs, Jobs(), dice, "")
        trials = try_pairs(attacker, campaign, front, 1, dice)
        column = {"T-ASR / U-ASR": (metrics.targeted_success(trials), metrics.untargeted_success(trials))}
        shifted = replace(trials, masks=trials.masks.roll((2, 2), (2, 3)))
        for name, attacked in [*((name, trials) for name in DEFENSES), ("oracle-reconst, masks 2 px off", shifted)]:
            recipe = parse(name.split(",")[0].replace("reconst", "telea"))
            row = Scorer(model, clean, attacked).score(
                recipe, recipe.build(model, campaign.bank(model.classes), dice), Jobs()
            )
            column[name] = row.dr, row.cd
        columns.append({name: " / ".join(f"{rate.value:.2f}" for rate in rates) for name, rates in column.items()})
    rows = [[name, *(column[name] for column in columns)] for name in columns[0]]
    show_table([["DR / CD, by area", *(f"{area:.0%}" for area in AREAS)], *rows])


if __name__ == "__main__":
    main()
