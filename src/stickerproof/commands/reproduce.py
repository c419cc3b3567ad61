"""`reproduce`."""

from pathlib import Path
from typing import Any

from stickerproof.commands.inputs import open_data
from stickerproof.compute import Dice, pick_device
from stickerproof.data.datasets import Dataset, read_dataset
from stickerproof.errors import UsageError
from stickerproof.evaluation.results import as_json
from stickerproof.evaluation.sanity import check_accuracy
from stickerproof.files import PathLike, output_folder, write, write_json
from stickerproof.jobs.runner import open_jobs
from stickerproof.papers.multi_sticker import Reproduction, reproduce_tables
from stickerproof.papers.red import Ablation, ablate
from stickerproof.redesign.regions import read_artworks
from stickerproof.report.figures import curves
from stickerproof.report.pages import page
from stickerproof.scene.artwork import US_SIGNS
from stickerproof.store.models import ModelLike, load
from stickerproof.training.loop import Budget


def reproduce(paper: str, *arguments: Any, **settings: Any) -> Reproduction | Ablation:
    """Call `multi_sticker` or `red`, by the name `multi-sticker` or `red`."""
    if paper not in ("multi-sticker", "red"):
        raise UsageError(f"unknown paper {paper!r}; choose from: multi-sticker, red")
    return red(*arguments, **settings) if paper == "red" else multi_sticker(*arguments, **settings)


def multi_sticker(
    model: ModelLike,
    data: PathLike | Dataset,
    output: PathLike | None = None,
    *,
    effort: float = 1.0,
    scheduler: str | None = None,
    seed: int = 0,
) -> Reproduction:
    """Zhao and Stamm's tables, on rendered close-ups and on the road crops of `data`."""
    model = load(model)
    dataset = open_data(data, model)
    check_accuracy(model, dataset.test)
    folder = output_folder(output) if output else None
    with open_jobs(folder, scheduler) as jobs:
        result = reproduce_tables(
            model, dataset, Budget(effort, checkpoints=jobs.folder), jobs, Dice(seed, model.device)
        )
    if folder:
        write_json(folder / "results.json", as_json("multi-sticker", result))
        write(folder / "report.html", page("multi_sticker", result=result))
    return result


def red(
    artwork: PathLike | None = None,
    output: PathLike | None = None,
    *,
    photos: PathLike | None = None,
    effort: float = 1.0,
    scheduler: str | None = None,
    seed: int = 0,
    device: str = "cpu",
) -> Ablation:
    """RED's ablation on the built-in US signs or a folder of artwork; with `photos`, on repainted real photos too."""
    dice = Dice(seed, pick_device(device))
    artworks = read_artworks(Path(artwork or US_SIGNS))
    real = read_dataset(photos, (32, 32), [art.name for art in artworks]).test.to(dice.device) if photos else None
    folder = output_folder(output) if output else None
    with open_jobs(folder, scheduler) as jobs:
        result = ablate(
            artworks, str(artwork or "the built-in US signs"), real, Budget(effort, checkpoints=jobs.folder), jobs, dice
        )
    if folder:
        write_json(folder / "results.json", as_json("red", result))
        percents = [100 * area for area in result.areas]
        lines = {
            f"{row.signs}, {rule}": list(zip(percents, rates, strict=True))
            for row in result.rows
            for rule, rates in row.certified.items()
        }
        plots = {
            "by_area": curves(lines, "Patch area (% of the mean face)", "Certified accuracy"),
            "by_freedom": curves(
                result.freedom,
                "Largest colour distance from the standard sign (CIE76)",
                "Certified accuracy, 20% patch",
            ),
        }
        write(
            folder / "report.html",
            page("red", ablation=result, areas=[f"{percent:g}%" for percent in percents], **plots),
        )
    return result
