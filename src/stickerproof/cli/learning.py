"""Commands that write a model or a defence."""

from pathlib import Path
from typing import Annotated

from typer import Option

import stickerproof as sp
from stickerproof.cli import options as o
from stickerproof.cli.output import say


@o.grouped
def harden(
    *,
    model: o.ModelOptions,
    data: o.Data,
    output: o.File,
    threat: o.ThreatOptions,
    face: o.Face = None,
    known_only: o.KnownOnly = False,
    effort: o.Effort = 1.0,
    minutes: o.Minutes = None,
    seed: o.Seed = 0,
) -> None:
    """Learn a restorer to put in front of your unchanged model. A killed run resumes.

    Example: stickerproof harden model.onnx photos/ -o restorer.safetensors
    """
    from stickerproof.commands.inputs import open_data
    from stickerproof.commands.learn import clean_accuracy
    from stickerproof.report.text import in_full

    bare = model.load()
    dataset = open_data(data, bare, known_only)
    restorer = sp.harden(
        bare, dataset, output, threat=threat.over(), face=face, effort=effort, minutes=minutes, seed=seed
    )
    say(dataset.split, f"Clean test accuracy, bare:     {in_full(clean_accuracy(bare, dataset))}")
    say(f"Clean test accuracy, restored: {in_full(clean_accuracy(sp.defend(bare, restorer), dataset))}")
    say(f"Wrote {output}. To measure it under attack, give it to audit with --defense.")


@o.grouped
def train(
    *,
    data: o.Data,
    output: o.File,
    robust: Annotated[bool, Option("--robust", help="Train against the threat's stickers.")] = False,
    doa: Annotated[bool, Option("--doa", help="Train by rectangular occlusion attacks, the baseline.")] = False,
    size: Annotated[int, Option(help="The input size.")] = 32,
    threat: o.ThreatOptions,
    face: o.Face = None,
    effort: o.Effort = 1.0,
    minutes: o.Minutes = None,
    seed: o.Seed = 0,
    device: o.Device = "auto",
) -> None:
    """Train a classifier. A killed run resumes.

    Example: stickerproof train photos/ --robust -o model.safetensors
    """
    from stickerproof.commands.learn import clean_accuracy, read_for_training
    from stickerproof.report.text import in_full

    dataset = read_for_training(data, size)
    model = sp.train(
        dataset,
        output,
        robust=robust,
        doa=doa,
        threat=threat.over(),
        face=face,
        effort=effort,
        minutes=minutes,
        seed=seed,
        device=device,
    )
    say(dataset.split, f"Clean test accuracy: {in_full(clean_accuracy(model, dataset))}", f"Wrote {output}.")


@o.grouped
def export(
    *,
    model: o.ModelOptions,
    output: o.File,
    defense: o.Defense = None,
    data: Annotated[
        Path | None, Option("--check-on", metavar="DATA", help="Check the file on these test photos too.")
    ] = None,
) -> None:
    """Write the model and its restorer, or a model from design, as one checked ONNX file.

    Example: stickerproof export model.onnx --defense restorer.safetensors -o safe.onnx
    """
    say(f"Wrote {sp.export(model.load(), output, defense=defense, data=data)}, which answers as the original does.")
