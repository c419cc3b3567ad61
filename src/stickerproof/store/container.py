"""Stickerproof's own files: safetensors whose `stickerproof` metadata entry is a JSON header."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
from torch import Tensor

from stickerproof.errors import StickerproofError, errors_about
from stickerproof.files import PathLike, write

VERSIONS = {"classifier": 1, "verifier": 1, "restorer": 2, "voting": 2, "bank": 1}


@dataclass(frozen=True)
class Contents:
    """A file as read. Plain weights from elsewhere have the format `weights`."""

    path: Path
    format: str
    header: dict[str, Any]
    tensors: dict[str, Tensor]


def save_contents(path: PathLike, format: str, header: Mapping[str, Any], tensors: Mapping[str, Tensor]) -> None:
    described = json.dumps({"format": format, "version": VERSIONS[format], **header})
    plain = {name: tensor.detach().cpu().contiguous().clone() for name, tensor in tensors.items()}
    write(path, safetensors.torch.save(plain, {"stickerproof": described}))


def read_contents(path: PathLike) -> Contents:
    if not Path(path).is_file():
        raise StickerproofError(f"{path}: no such file")
    with errors_about(path, "cannot read as a safetensors file"), safetensors.safe_open(path, "pt") as file:
        header = json.loads((file.metadata() or {}).get("stickerproof", '{"format": "weights"}'))
        if header["format"] != "weights" and header["version"] > VERSIONS.get(header["format"], 0):
            raise StickerproofError(
                f"{path}: is a {header['format']} file of version {header['version']}, "
                "written by a newer Stickerproof; upgrade to open it"
            )
        return Contents(
            Path(path), header["format"], header, {name: file.get_tensor(name).clone() for name in file.offset_keys()}
        )
