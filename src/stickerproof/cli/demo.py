"""`stickerproof demo`."""

from pathlib import Path

import stickerproof as sp
from stickerproof.cli.audit import show_audit
from stickerproof.cli.output import say
from stickerproof.cli.shared import AUTO, Device, Folder
from stickerproof.settings.shared import Seed


def demo(*, output: Folder = Path("stickerproof-demo"), seed: Seed = 0, device: Device = AUTO) -> None:
    """Audit the bundled classifier on built-in signs, and scan a rendered drive.

    Example: stickerproof demo -o demo
    """
    show_audit(sp.demo(output, seed=seed, device=device), output)
    say(f"A scanned drive: {output / 'drive' / 'report.html'}")
