"""Commands that redesign signs."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import stickerproof as sp
from stickerproof.cli import options as o
from stickerproof.cli.output import say, show_table

Artwork = Annotated[
    Path | None,
    Argument(metavar="[ARTWORK]", help="A folder of SVG or PNG files named by class. [default: the built-in US signs]"),
]


def design(
    artwork: Artwork = None,
    *,
    output: o.Folder,
    patch: Annotated[str, Option(help="The square patch to withstand, as a share of the mean face.")] = "20%",
    patches: Annotated[int, Option(help="How many such patches at once.")] = 1,
    rule: Annotated[
        str | None, Option(help="double-masking or majority. [default: majority only for several patches]")
    ] = None,
    size: Annotated[
        int | None, Option(help="The classifier's input size. [default: 32, or 96 for several patches]")
    ] = None,
    grid: Annotated[int | None, Option(help="Cells across a sign. [default: 16, or 3/8 of a larger size]")] = None,
    freedom: Annotated[
        float, Option(help="The largest colour distance (CIE76) of a cell from the sign's own colour.")
    ] = 30,
    ablation: Annotated[str, Option(help="What each voter sees: windows, columns or rows.")] = "windows",
    attack_views: Annotated[int, Option(help="How many views to attack for the report.")] = 256,
    width_mm: o.Width = 750,
    paper: Annotated[str | None, Option(metavar="a4|letter", help="Tile the PDFs across sheets.")] = None,
    effort: o.Effort = 1.0,
    minutes: o.Minutes = None,
    seed: o.Seed = 0,
    device: o.Device = "auto",
) -> None:
    """Design signs, and their classifier, that are certified against patches.

    Example: stickerproof design artwork/ --patch 20% -o design
    """
    from stickerproof.redesign.summary import design_table
    from stickerproof.report.text import certification_summary

    result = sp.design(
        artwork,
        output,
        patch=o.share(patch, "--patch"),
        patches=patches,
        rule=rule,
        size=size,
        grid=grid,
        freedom=freedom,
        ablation=ablation,
        attack_views=attack_views,
        width_mm=width_mm,
        paper=paper,
        effort=effort,
        minutes=minutes,
        seed=seed,
        device=device,
    )
    say(*certification_summary(result.guarantee, None, None, result.box_shares), "On simulated views:", "")
    show_table(design_table(result.views))
    say("", f"Report: {output / 'report.html'}")


def red(
    artwork: Artwork = None,
    *,
    output: o.Folder,
    photos: Annotated[
        Path | None, Option(metavar="DATA", help="Real photos of these signs, to repaint and score too.")
    ] = None,
    effort: o.Effort = 1.0,
    scheduler: o.Scheduler = None,
    seed: o.Seed = 0,
    device: o.Device = "auto",
) -> None:
    """RED's ablation: standard, random and learned signs, with plain and voting classifiers.

    Example: stickerproof reproduce red artwork/ --photos gtsrb/ -o red
    """
    from stickerproof.commands.reproduce import red as run
    from stickerproof.papers.summaries import ablation_table

    show_table(
        ablation_table(
            run(artwork, output, photos=photos, effort=effort, scheduler=scheduler, seed=seed, device=device)
        )
    )
    say("", f"Report: {output / 'report.html'}")
