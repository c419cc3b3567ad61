"""`stickerproof reproduce`."""

from cyclopts import App

from stickerproof.cli.output import say, show_table
from stickerproof.cli.shared import AUTO, Artwork, Data, Device, Folder, Model, ModelOptions, keywords
from stickerproof.settings.reproduce import MultiStickerSettings, RedSettings

reproduce = App("reproduce", "Reproduce a paper's tables.\n\nExample: stickerproof reproduce red -o red")


@reproduce.command
def multi_sticker(
    model: Model,
    data: Data,
    /,
    *,
    output: Folder,
    settings: MultiStickerSettings = MultiStickerSettings(),
    loading: ModelOptions = ModelOptions(),
) -> None:
    """Zhao and Stamm's Tables 2 to 5 and Figure 1, on close-ups and on your road crops.

    Example: stickerproof reproduce multi-sticker lisa-cnn.onnx lisa/ -o paper
    """
    from stickerproof.commands.reproduce import multi_sticker as run
    from stickerproof.papers.summaries import paper_table
    from stickerproof.report.text import DEFENSE_RATE

    show_table(paper_table(run(loading.load(model), data, output, **keywords(settings))))
    say("", DEFENSE_RATE, f"Report: {output / 'report.html'}")


@reproduce.command
def red(
    artwork: Artwork = None, /, *, output: Folder, settings: RedSettings = RedSettings(), device: Device = AUTO
) -> None:
    """RED's ablation: standard, random and learned signs, with plain and voting classifiers.

    Example: stickerproof reproduce red artwork/ --photos gtsrb/ -o red
    """
    from stickerproof.commands.reproduce import red as run
    from stickerproof.papers.summaries import ablation_table

    show_table(ablation_table(run(artwork, output, **keywords(settings, device=device))))
    say("", f"Report: {output / 'report.html'}")
