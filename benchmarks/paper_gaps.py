"""Why our close-up figures differ from Zhao and Stamm's: vary the attack's size, and misalign the oracle's masks.

python benchmarks/paper_gaps.py LISA_CNN_WEIGHTS
"""

import sys
from dataclasses import replace

from torch import Tensor

import stickerproof as sp
from stickerproof.attacks.methods import METHODS
from stickerproof.cli.output import show_table
from stickerproof.compute import Dice
from stickerproof.data.faces import faces_of
from stickerproof.defenses.catalog import Defense, Truth, parse
from stickerproof.evaluation import metrics
from stickerproof.evaluation.pairs import PAPER_SOURCES, Pairs
from stickerproof.evaluation.scoring import Scorer, Subject
from stickerproof.evaluation.unaware import Attacker
from stickerproof.jobs.runner import Jobs
from stickerproof.papers.multi_sticker import close_ups
from stickerproof.scene.artwork import us_sign_files

AREAS = (0.25, 0.12, 0.06)
DEFENSES = """
    oracle-remapb oracle-remapt oracle-reconst remapw-par6-sf remapt-par6-sf reconst-par6-sf reconst-seq-rank3
    reconst-seq6 nol-reconst-par100-sf nol-remapt-par6-sf-w2-r0.25 median7 jpeg10 dw
""".split()


def misaligned(oracle: Defense) -> Defense:
    def told(model: sp.Classifier, images: Tensor, truth: Truth) -> sp.Decision:
        return oracle.told(model, images, replace(truth, masks=truth.masks.roll((2, 2), (2, 3))))

    return replace(oracle, told=told)


def main() -> None:
    model, dice = sp.load("lisa-cnn", weights=sys.argv[1]), Dice()
    fitting, clean, front = close_ups(model, dice)
    pairs = Pairs.named(fitting, PAPER_SOURCES, [file.stem for file in us_sign_files()]).every()
    columns = []
    for area in AREAS:
        attacker = Attacker(model, METHODS["rp2"], sp.Threat(6, area), faces_of(model.classes).masks)
        stickers = attacker.fit(fitting, pairs, Jobs(), dice, "")
        trials = attacker.try_on(stickers, front, 1, dice)
        column = {"T-ASR / U-ASR": (metrics.targeted_success(trials), metrics.untargeted_success(trials))}
        defenses = {name: parse(name.replace("reconst", "telea")) for name in DEFENSES}
        defenses["oracle-reconst, masks 2 px off"] = misaligned(parse("oracle-telea"))
        for name, defense in defenses.items():
            subject = Subject(defense, defense.build(model, stickers.bank(model.classes), dice))
            row = Scorer(model, clean, trials, Jobs()).score(subject)
            column[name] = row.dr, row.cd
        columns.append({name: " / ".join(f"{rate.value:.2f}" for rate in rates) for name, rates in column.items()})
    rows = [[name, *(column[name] for column in columns)] for name in columns[0]]
    show_table([["DR / CD, by area", *(f"{area:.0%}" for area in AREAS)], *rows])


if __name__ == "__main__":
    main()
