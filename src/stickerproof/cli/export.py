"""`stickerproof export`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import stickerproof as sp
from stickerproof.cli.output import say
from stickerproof.cli.shared import Defense, File, Model, ModelOptions
from stickerproof.settings.shared import word

CheckOn = Annotated[Path | None, word("DATA", "--check-on"), Parameter(help="Check the file on these test photos too.")]


def export(
    model: Model,
    /,
    *,
    output: File,
    defense: Defense = None,
    data: CheckOn = None,
    loading: ModelOptions = ModelOptions(),
) -> None:
    """Write the model and its restorer, or a model from design, as one checked ONNX file.

    Example: stickerproof export model.onnx --defense restorer.safetensors -o safe.onnx
    """
    sp.export(loading.load(model), output, defense=defense, data=data)
    say(f"Wrote {output}, which answers as the original does.")
