"""`audit`."""

import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from stickerproof.commands.inputs import open_data
from stickerproof.compute import Dice
from stickerproof.data.datasets import Dataset, read_photos
from stickerproof.data.layouts import list_records
from stickerproof.defenses.catalog import Defense
from stickerproof.evaluation.auditor import Auditor, Plan
from stickerproof.evaluation.results import Audit, as_json
from stickerproof.evaluation.sanity import check_accuracy
from stickerproof.evaluation.unaware import class_indices
from stickerproof.files import PathLike, output_file, output_folder, write, write_json
from stickerproof.jobs.runner import open_jobs
from stickerproof.report import figures
from stickerproof.report.pages import page
from stickerproof.scene.bank import MaskBank
from stickerproof.scene.faces import faces_of
from stickerproof.scene.threat import Threat
from stickerproof.store.defenses import DefenseLike, open_bank, open_defense
from stickerproof.store.formats import save
from stickerproof.store.models import ModelLike, load
from stickerproof.training.loop import Budget
from stickerproof.training.restorers import train_restorer
from stickerproof.training.surrogate import with_gradient

FITTED = "restorer"  # the name of the defence that an audit fits itself
RESTORER_FILE = "restorer.safetensors"
PAPER_DEFENSES = ("oracle-remapt", "oracle-reconst", "reconst-seq-rank3", "nol-reconst-par100-sf")


def audit(
    model: ModelLike,
    data: PathLike | Dataset,
    output: PathLike | None = None,
    *,
    threat: Threat | None = None,
    defenses: Sequence[DefenseLike] = (*PAPER_DEFENSES, FITTED),
    attacked: PathLike | None = None,
    bank: PathLike | MaskBank | None = None,
    face: PathLike | None = None,
    known_only: bool = False,
    scheduler: str | None = None,
    seed: int = 0,
    **plan: object,
) -> Audit:
    """Attack a model and score its defences. With `output`, write `report.html` and `results.json` there.

    `plan` takes `sources`, `targets`, `pairs`, `photos_per_pair`, `adaptive`, `adaptive_photos`, `effort` and `prior`.
    """
    model = load(model)
    settings = Plan(threat or Threat(), **plan)  # type: ignore[arg-type]
    dice = Dice(seed, model.device)
    class_indices([*settings.sources, *settings.targets], model.classes)
    wanted = [
        None if defense == FITTED else open_defense(defense)
        for defense in ([defenses] if isinstance(defenses, str) else defenses)
    ]
    wanted = [recipe for recipe in wanted if not (attacked and recipe and recipe.oracle)]  # nobody knows the true masks
    bank_file, masks = bank, open_bank(bank)
    for recipe in wanted:  # a defence that cannot work should fail now, not after minutes of attack
        if recipe and (masks or not recipe.needs_bank):
            recipe.build(model, masks, dice)
    faces = faces_of(model.classes, face, model.device)
    dataset = open_data(data, model, known_only)
    own_photos = (
        read_photos(list_records(Path(attacked)), model.size, model.classes).to(model.device) if attacked else None
    )
    check_accuracy(model, dataset.test)
    folder = output_folder(output) if output else None
    if folder and None in wanted:
        output_file(folder / RESTORER_FILE, ".safetensors", model.file, *defenses)

    with open_jobs(folder, scheduler) as jobs:
        budget = Budget(min(1, settings.effort), checkpoints=jobs.folder)
        smooth = (
            with_gradient(model, dataset.train, faces.masks, settings.threat, budget, dice)
            if settings.adaptive or None in wanted
            else model
        )
        auditor = Auditor(model, smooth, dataset, faces, settings, jobs, dice)
        fitted = None
        if None in wanted:
            restorer = train_restorer(smooth, dataset.train, faces.masks, settings.threat, budget, dice)
            fitted = open_defense(restorer)
            if folder:
                save(restorer, folder / RESTORER_FILE)
                fitted = replace(fitted, name=str(folder / RESTORER_FILE))
        recipes = _named_apart([found for recipe in wanted if (found := recipe or fitted)])
        if not masks and any(recipe.needs_bank for recipe in recipes):
            masks = auditor.estimate_bank()
            recipes = [recipe for recipe in recipes if masks or not recipe.needs_bank]
            if masks and folder:
                save(masks, bank_file := folder / "bank.safetensors")
        result = auditor.run(recipes, masks, own_photos, model.origin)

    for row, recipe in zip(result.defenses, recipes, strict=True):
        options = [
            "--defense",
            row.name,
            *(["--bank", str(bank_file)] * recipe.needs_bank),
            *(["--seed", str(seed)] * bool(seed)),
        ]
        row.command = f"stickerproof classify {model.origin} PHOTOS {shlex.join(options)}" if row.deployable else None
    if folder:
        write_json(folder / "results.json", as_json("audit", result))
        plotted = [row for row in result.defenses if row.dr.value is not None]
        heat_map, scatter = (
            result.pairs and figures.heat_map(result.pairs),
            plotted and figures.recovery_against_cost(plotted),
        )
        write(folder / "report.html", page("audit", audit=result, heat_map=heat_map, scatter=scatter))
    return result


def _named_apart(recipes: list[Defense]) -> list[Defense]:
    """Number the defences that share a name, as two lambdas do."""
    named = []
    for index, recipe in enumerate(recipes):
        twins = sum(other.name == recipe.name for other in recipes[:index])
        named.append(
            replace(recipe, name=f"{recipe.name} #{twins + 1}", title=f"{recipe.title} #{twins + 1}")
            if twins
            else recipe
        )
    return named
