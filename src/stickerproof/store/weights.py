"""Plain weights from a user's file. A file that holds code is never run."""

import pickle
import re
import zipfile
from pathlib import Path, PurePosixPath

import torch
from torch import Tensor

from stickerproof.errors import StickerproofError, errors_about, listing
from stickerproof.store.container import read_contents

# A member that gives each kind of archive away, what the kind is called, and the call that opens it.
PROGRAMS = {
    "constants.pkl": ("TorchScript", "torch.jit.load({!r})"),
    "archive_format": ("torch.export", "torch.export.load({!r}).module()"),
    "serialized_exported_program.json": ("torch.export", "torch.export.load({!r}).module()"),
}
CHECKPOINT_KEYS = ("state_dict", "model_state_dict", "model_state", "model", "net")
_WRAPPERS = re.compile(r"^(module\.|_orig_mod\.)+")  # DataParallel's and torch.compile's


def refuse_program(path: Path) -> None:
    """If the file is a TorchScript or `torch.export` program, say how to bring it."""
    try:
        with zipfile.ZipFile(path) as archive:
            members = {PurePosixPath(name).name for name in archive.namelist()}
    except Exception:  # no archive, so no program; its reader will say what is wrong with it
        return
    for member, (kind, call) in PROGRAMS.items():
        if member in members:
            raise StickerproofError(
                f"{path}: is a {kind} program, and opening one can run code. Convert it to ONNX; or, if you trust it, "
                f"put `import torch; build = lambda: {call.format(str(path))}` in my_model.py, "
                "and give my_model:build as MODEL"
            )


def read_weights(path: Path) -> dict[str, Tensor]:
    """Read safetensors, a state dict, or a checkpoint that holds one."""
    refuse_program(path)
    if path.suffix.lower() == ".safetensors":
        return read_contents(path).tensors
    with errors_about(path, "cannot read the weights"):
        try:
            saved = torch.load(path, map_location="cpu", weights_only=True)
        except pickle.UnpicklingError:
            raise StickerproofError(
                f"{path}: is not plain weights, and is never run as code; save model.state_dict()"
            ) from None
        saved = next((saved[key] for key in CHECKPOINT_KEYS if key in saved), saved)
        if others := [name for name, tensor in saved.items() if not isinstance(tensor, Tensor)]:
            raise StickerproofError(f"{path}: holds more than weights ({listing(others, 5)}); save model.state_dict()")
        return {_WRAPPERS.sub("", name): tensor.detach() for name, tensor in saved.items()}
