"""`stickerproof design`."""

import stickerproof as sp
from stickerproof.cli.output import say, show_table
from stickerproof.cli.shared import AUTO, Artwork, Device, Folder, keywords
from stickerproof.errors import listing
from stickerproof.settings.design import DesignSettings


def design(
    artwork: Artwork = None, /, *, output: Folder, settings: DesignSettings | None = None, device: Device = AUTO
) -> None:
    """Design signs, and their classifier, that are certified against patches and notice other stickers.

    Example: stickerproof design artwork/ --patch 20% -o design
    """
    from stickerproof.redesign.summary import attack_table, design_table
    from stickerproof.report.text import certification_summary

    result = sp.design(artwork, output, **keywords(settings or DesignSettings(), device=device))
    say(*certification_summary(result.guarantee, None, None, result.box_shares), "On simulated views:", "")
    show_table(design_table(result.views))
    if result.attacks and result.monochrome_attacks:
        say("")
        show_table(attack_table(result.attacks, result.monochrome_attacks))
    if result.faint:
        say("", f"The pattern is too faint to tell from the standard sign on: {listing(result.faint, 20)}.")
    say("", f"Report: {output / 'report.html'}")
