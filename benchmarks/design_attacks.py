"""Attack a finished design again, on more views or with more effort than `design` did.

python -m benchmarks.design_attacks DESIGN colour|monochrome VIEWS [EFFORT]
"""

import sys

from benchmarks.designs import open_design
from stickerproof.cli.output import on_terminal, show_table
from stickerproof.compute import Dice
from stickerproof.jobs.runner import Jobs
from stickerproof.redesign.attacker import DesignAttacker
from stickerproof.redesign.views import take_views
from stickerproof.report.text import in_full


def main(folder: str, camera: str, count: str, effort: str = "1") -> None:
    model, _, signs = open_design(folder, "auto")
    dice = Dice(1, model.device)
    photos = take_views(signs, model.size[0], int(count), camera == "monochrome", dice).photos.spread(int(count), dice)
    found, _ = DesignAttacker.on(signs, model, float(effort)).score(model.comparison, photos, Jobs(), dice)
    rows = [[name, in_full(found.silent[name]), in_full(right)] for name, right in found.each.items()]
    rows.append(["the worst but for films", in_full(found.worst_silent_without_films), ""])
    rows.append(["the worst", in_full(found.worst_silent), in_full(found.worst)])
    rows.append(["certified views broken", "", in_full(found.certified_broken)])
    show_table([["Attack", f"Silent errors, {camera}", "Right"], *rows])


if __name__ == "__main__":
    with on_terminal():
        main(*sys.argv[1:])
