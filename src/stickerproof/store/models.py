"""Open a user's model, in whichever form it comes."""

import pickle
import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import torch
from torch import Tensor, nn

from stickerproof.compute import pick_device
from stickerproof.data.class_names import read_classes
from stickerproof.data.images import Size
from stickerproof.errors import StickerproofError, UsageError, errors_about
from stickerproof.files import PathLike
from stickerproof.models.architectures import LisaCNN
from stickerproof.models.classifier import Classifier
from stickerproof.models.hub import load_from_hub
from stickerproof.models.network import Conventions, Network
from stickerproof.plugins import import_callable, names_code
from stickerproof.store.container import read_contents
from stickerproof.store.formats import classifier_from, with_weights

ModelLike: TypeAlias = PathLike | nn.Module

BUNDLED = Path(__file__).parent.parent / "bundled"
DEFAULT_SIZE = (32, 32)
CHOICES = (
    "a Stickerproof .safetensors file, an .onnx file, hf:NAME, bundled, or lisa-cnn or my.module:build with --weights"
)


def load(
    model: ModelLike,
    *,
    weights: PathLike | None = None,
    classes: PathLike | Sequence[str] | None = None,
    size: int | Size | None = None,
    input_range: Sequence[float] | None = None,
    bgr: bool | None = None,
    mean: Sequence[float] | None = None,
    std: Sequence[float] | None = None,
    device: str | torch.device | None = None,
) -> Classifier:
    """Open a model as a `Classifier`. Settings that are given replace those that the model brings.

    The network is fed `(x - mean) / std`, where x is the image scaled to `input_range`. A module stays on
    its device, and a file goes to the CPU, unless `device` says otherwise (`auto`: CUDA when present).
    """
    given: dict[str, Any] = {"input_range": input_range, "bgr": bgr or None, "mean": mean, "std": std}
    given = {name: value for name, value in given.items() if value is not None}
    size = (size, size) if isinstance(size, int) else size and (size[0], size[1])
    files = {"weights": weights, "classes": classes if isinstance(classes, str | Path) else None}
    if isinstance(classes, str | Path):
        classes = read_classes(Path(classes))
    assert classes is None or isinstance(classes, Sequence)
    origin = weights or ("the model" if isinstance(model, nn.Module) else model)

    if not isinstance(model, nn.Module) and str(model).lower().endswith(".onnx") and not weights:
        found: nn.Module = _open_onnx(Path(model), classes, size, given)
    elif not isinstance(found := _open(model, weights), Classifier):
        names = classes or (_classes_beside(Path(weights)) if weights else None)
        found = Network(found, names, size or DEFAULT_SIZE, Conventions(**given), origin)
    elif isinstance(found, Network) and (given or size or classes):
        found = Network(
            found.net, classes or found.classes, size or found.size, replace(found.conventions, **given), origin
        )
    elif given or size or classes:
        raise UsageError(f"{origin}: has its own classes, size and input conventions, which cannot be changed")
    assert isinstance(found, Classifier)
    if not isinstance(model, nn.Module):
        found.file, found.origin = str(weights or model), _command_words(model, {**files, "size": size, **given})
        if isinstance(found, Network):  # a module that a user passed keeps its weights as they are
            found.try_channels_last(found.parameters())
    return found.to(pick_device(device)) if device else found


def _command_words(model: PathLike, settings: dict[str, Any]) -> str:
    words = [str(model)]
    for name, value in settings.items():
        if value:
            text = ",".join(f"{number:g}" for number in value) if isinstance(value, list | tuple) else str(value)
            words += [f"--{name.replace('_', '-')}", *([] if value is True else [text])]
    return shlex.join(words)


def _open_onnx(path: Path, classes: Sequence[str] | None, size: Size | None, given: dict[str, Any]) -> Network:
    from stickerproof.models.onnx_net import read_onnx  # slow to import

    net = read_onnx(path)
    if net.size and size and net.size != size:
        raise UsageError(f"{path}: takes {net.size[0]}x{net.size[1]} images, not the size given")
    if not (size := net.size or size):
        raise UsageError(f"{path}: takes images of any size; say which it was trained at with --size")
    conventions = Conventions((0, 255 if net.input_type == torch.uint8 else 1), grey=net.channels == 1)
    return Network(net, classes or net.classes or _classes_beside(path), size, replace(conventions, **given), path)


def _open(model: ModelLike, weights: PathLike | None) -> nn.Module:
    name = "" if isinstance(model, nn.Module) else str(model)
    if name == "lisa-cnn":
        if not weights:
            raise UsageError("lisa-cnn is an architecture; give its weights with --weights FILE")
        tensors = _read_weights(Path(weights))
        return with_weights(LisaCNN(len(tensors.get("dense.bias", range(18)))), tensors, weights)
    if isinstance(model, nn.Module) or (names_code(name) and not name.startswith("hf:")):
        with errors_about(name, "cannot build the model"):
            built = model if isinstance(model, nn.Module) else import_callable(name)()
        if not isinstance(built, nn.Module):
            raise StickerproofError(f"{name}: must return a torch.nn.Module, not {type(built).__name__}")
        return with_weights(built, _read_weights(Path(weights)), weights) if weights else built
    if weights:
        raise UsageError(f"--weights goes with lisa-cnn or my.module:build, not with {name}")
    if name.startswith("hf:"):
        return load_from_hub(name.removeprefix("hf:"))
    if name == "bundled" or name.lower().endswith(".safetensors"):
        return classifier_from(read_contents(BUNDLED / "classifier.safetensors" if name == "bundled" else name))
    raise UsageError(f"unknown model {name!r}; give {CHOICES}")


def _classes_beside(path: Path) -> list[str] | None:
    beside = path.with_suffix(".classes.txt")
    return read_classes(beside) if beside.is_file() else None


def _read_weights(path: Path) -> dict[str, Tensor]:
    if path.suffix.lower() == ".safetensors":
        return read_contents(path).tensors
    with errors_about(path, "cannot read the weights"):
        try:
            saved = torch.load(path, map_location="cpu", weights_only=True)
        except pickle.UnpicklingError:
            raise StickerproofError(
                f"{path}: is not plain weights, and is never run as code; save model.state_dict()"
            ) from None
        saved = saved.get("state_dict") or saved.get("model_state_dict") or saved.get("model") or saved
        return {name.removeprefix("module."): tensor.detach() for name, tensor in saved.items()}
