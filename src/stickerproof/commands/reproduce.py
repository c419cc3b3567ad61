"""`reproduce`."""

from pathlib import Path
from typing import Any

from stickerproof.commands.inputs import open_data
from stickerproof.compute import Dice, pick_device
from stickerproof.data.datasets import Dataset, read_dataset
from stickerproof.errors import UsageError, listing
from stickerproof.evaluation.results import as_json
from stickerproof.evaluation.sanity import check_accuracy
from stickerproof.files import PathLike, write, write_json
from stickerproof.jobs.runner import open_jobs
from stickerproof.outputs import output_run
from stickerproof.papers.multi_sticker import Reproduction, reproduce_tables
from stickerproof.papers.red import Ablation, ablate
from stickerproof.papers.summaries import ablation_page
from stickerproof.progress import tell
from stickerproof.redesign.regions import read_artworks
from stickerproof.report.pages import page
from stickerproof.scene.artwork import US_SIGNS
from stickerproof.settings.keywords import keywords_of
from stickerproof.settings.reproduce import MultiStickerSettings, RedSettings
from stickerproof.store.models import ModelLike, load
from stickerproof.training.loop import Budget

OUTPUTS = ("results.json", "report.html")


def reproduce(paper: str, *arguments: Any, **settings: Any) -> Reproduction | Ablation:
    """Call `multi_sticker` or `red`, by the name `multi-sticker` or `red`."""
    if paper not in ("multi-sticker", "red"):
        raise UsageError(f"unknown paper {paper!r}; choose from: multi-sticker, red")
    return red(*arguments, **settings) if paper == "red" else multi_sticker(*arguments, **settings)


@keywords_of(MultiStickerSettings)
def multi_sticker(
    model: ModelLike, data: PathLike | Dataset, output: PathLike | None, settings: MultiStickerSettings
) -> Reproduction:
    """Zhao and Stamm's tables, on rendered close-ups and on the road crops of `data`."""
    model = load(model)
    dataset = open_data(data, model)
    check_accuracy(model, dataset.test)
    with output_run(output, "reproduce multi-sticker", OUTPUTS, [model.file, *dataset.paths]) as run:
        with open_jobs(run, settings.scheduler) as jobs:
            budget = Budget(settings.effort, checkpoints=jobs.folder)
            result = reproduce_tables(model, dataset, budget, jobs, Dice(settings.seed, model.device))
        if run:
            write_json(run.folder / "results.json", as_json("multi-sticker", result))
            write(run.folder / "report.html", page("multi_sticker", result=result))
    return result


@keywords_of(RedSettings)
def red(artwork: PathLike | None, output: PathLike | None, settings: RedSettings) -> Ablation:
    """RED's ablation on the built-in US signs or a folder of artwork; with `photos`, on repainted real photos too."""
    dice = Dice(settings.seed, pick_device(settings.device))
    artworks, name = read_artworks(Path(artwork or US_SIGNS)), str(artwork or "the built-in US signs")
    classes = [art.name for art in artworks]
    tell(f"{artwork or 'The built-in artwork'}: {len(classes):,} classes ({listing(classes, 6)}).")
    real = read_dataset(settings.photos, (32, 32), classes).test.to(dice.device) if settings.photos else None
    with output_run(output, "reproduce red", OUTPUTS, [artwork, settings.photos]) as run:
        with open_jobs(run, settings.scheduler) as jobs:
            result = ablate(artworks, name, real, Budget(settings.effort, checkpoints=jobs.folder), jobs, dice)
        if run:
            write_json(run.folder / "results.json", as_json("red", result))
            write(run.folder / "report.html", ablation_page(result))
    return result
