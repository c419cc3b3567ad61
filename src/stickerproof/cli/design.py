"""`stickerproof design`."""

import stickerproof as sp
from stickerproof.cli.output import say, show_table
from stickerproof.cli.shared import AUTO, Artwork, Device, Folder, keywords
from stickerproof.settings.design import DesignSettings


def design(
    artwork: Artwork = None, /, *, output: Folder, settings: DesignSettings | None = None, device: Device = AUTO
) -> None:
    """Design signs, and their classifier, that are certified against patches.

    Example: stickerproof design artwork/ --patch 20% -o design
    """
    from stickerproof.redesign.summary import design_table
    from stickerproof.report.text import certification_summary

    result = sp.design(artwork, output, **keywords(settings or DesignSettings(), device=device))
    say(*certification_summary(result.guarantee, None, None, result.box_shares), "On simulated views:", "")
    show_table(design_table(result.views))
    say("", f"Report: {output / 'report.html'}")
