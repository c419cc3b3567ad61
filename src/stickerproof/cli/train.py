"""`stickerproof train`."""

import stickerproof as sp
from stickerproof.cli.output import say
from stickerproof.cli.shared import AUTO, Data, Device, File, ThreatOptions, keywords
from stickerproof.settings.train import TrainSettings


def train(
    data: Data,
    /,
    *,
    output: File,
    settings: TrainSettings = TrainSettings(),
    threat: ThreatOptions = ThreatOptions(),
    device: Device = AUTO,
) -> None:
    """Train a classifier. A killed run resumes.

    Example: stickerproof train photos/ --robust -o model.safetensors
    """
    from stickerproof.commands.train import open_for_training
    from stickerproof.report.text import clean_summary

    dataset = open_for_training(data, output, settings)
    model = sp.train(dataset, output, **keywords(settings, threat=threat.over(), device=device))
    say(*clean_summary({"": model}, dataset.test), f"Wrote {output}.")
