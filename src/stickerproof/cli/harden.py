"""`stickerproof harden`."""

import stickerproof as sp
from stickerproof.cli.output import say
from stickerproof.cli.shared import Data, File, Model, ModelOptions, ThreatOptions, keywords
from stickerproof.settings.harden import HardenSettings


def harden(
    model: Model,
    data: Data,
    /,
    *,
    output: File,
    settings: HardenSettings = HardenSettings(),
    threat: ThreatOptions = ThreatOptions(),
    loading: ModelOptions = ModelOptions(),
) -> None:
    """Learn a restorer, which says when your unchanged model is not to be believed. A killed run resumes.

    Example: stickerproof harden model.onnx photos/ -o restorer.safetensors
    """
    from stickerproof.commands.inputs import open_data
    from stickerproof.report.text import clean_summary

    bare = loading.load(model)
    dataset = open_data(data, bare, settings.known_only, settings.margin)
    restorer = sp.harden(bare, dataset, output, **keywords(settings, threat=threat.over()))
    say(*clean_summary({"bare": bare, "restored": sp.defend(bare, restorer)}, dataset.test))
    say(f"Wrote {output}. To measure it under attack, give it to audit with --defense.")
