"""`export`."""

from pathlib import Path

import torch

from stickerproof.commands.defend import defend
from stickerproof.commands.inputs import open_data
from stickerproof.commands.predictors import introduce
from stickerproof.compute import Dice
from stickerproof.data.crops import describe_margin
from stickerproof.data.tensors import to_bytes
from stickerproof.files import PathLike, write
from stickerproof.models.onnx_metadata import HEADER
from stickerproof.outputs import output_file
from stickerproof.progress import tell
from stickerproof.scene.artwork import us_signs
from stickerproof.scene.camera import Camera
from stickerproof.scene.stickers import fit_to
from stickerproof.store.defenses import DefenseLike
from stickerproof.store.models import ModelLike, load

CHECKING_IMAGES = 64


def export(
    model: ModelLike, output: PathLike, *, defense: DefenseLike | None = None, data: PathLike | None = None
) -> Path:
    """Write one ONNX file, checked against the original on rendered signs and on the test photos of `data`."""
    from stickerproof.store.export import to_onnx  # slow to import

    model = load(model)
    output = output_file(output, ".onnx", _is_exported, [model.file])
    defended = defend(model, defense)
    introduce(defended)
    dice = Dice(0, defended.device)
    signs = us_signs(64).to(dice.device)
    renders = Camera().photograph(signs, dice.integers(len(signs.names), CHECKING_IMAGES), 32, dice)
    samples = to_bytes(fit_to(renders, defended.size))
    if defended.margin is not None and not data:
        tell(f"It was fitted on photos that are {describe_margin(defended.margin)}; the file records that.")
    if data:
        samples = torch.cat([samples, open_data(data, defended).test.pixels])
    write(output, to_onnx(defended, samples))
    return output


def _is_exported(path: Path) -> bool:
    import onnx

    try:
        return HEADER in [entry.key for entry in onnx.load(path, "protobuf", False).metadata_props]
    except Exception:  # the decoder's errors share no base
        return False
