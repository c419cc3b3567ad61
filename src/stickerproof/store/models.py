"""Open a user's model, in whichever form it comes."""

import os
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypedDict, Unpack

import torch
from torch import nn

from stickerproof.compute import pick_device
from stickerproof.data.class_names import number_repeats, read_classes
from stickerproof.data.images import Size
from stickerproof.errors import StickerproofError, UsageError, errors_about
from stickerproof.files import PathLike
from stickerproof.models.architectures import LisaCNN
from stickerproof.models.classifier import Classifier
from stickerproof.models.hub import load_from_hub
from stickerproof.models.modules import in_float32
from stickerproof.models.network import Conventions, Network
from stickerproof.plugins import import_callable, names_code
from stickerproof.store.container import read_contents
from stickerproof.store.formats import classifier_from, with_weights
from stickerproof.store.weights import read_weights, refuse_program

type ModelLike = PathLike | nn.Module

BUNDLED = Path(__file__).parent.parent / "bundled"
DEFAULT_SIZE = (32, 32)
CHOICES = (
    "a Stickerproof .safetensors file, an .onnx file, hf:NAME, bundled, or lisa-cnn or my.module:build with --weights"
)


class ModelSettings(TypedDict, total=False):
    """The keywords of `load`. `scores` names the output of an ONNX file that holds them."""

    weights: PathLike | None
    classes: PathLike | Sequence[str] | None
    size: int | Size | None
    input_range: Sequence[float] | None
    bgr: bool | None
    mean: Sequence[float] | None
    std: Sequence[float] | None
    scores: str | None
    device: str | torch.device | None


@dataclass(frozen=True)
class _Changes:
    """What the user gave in place of the model's own. `conventions` holds fields of `Conventions`."""

    classes: Sequence[str] | None
    size: Size | None
    conventions: Mapping[str, Any]

    def __bool__(self) -> bool:
        return bool(self.classes or self.size or self.conventions)


def load(model: ModelLike, **settings: Unpack[ModelSettings]) -> Classifier:
    """Open a model as a `Classifier`. Settings that are given replace those that the model brings.

    The network is fed `(x - mean) / std`, where x is the image scaled to `input_range`. A module stays on
    its device, and a file goes to the CPU, unless `device` says otherwise (`auto`: CUDA when present).
    """
    if unknown := sorted(settings.keys() - ModelSettings.__optional_keys__):
        raise TypeError(f"load() got an unexpected keyword argument {unknown[0]!r}")
    weights, scores, device = settings.get("weights"), settings.get("scores"), settings.get("device")
    changes, is_named = _changes(settings), not isinstance(model, nn.Module)
    origin = weights or (model if is_named else "the model")

    if is_named and str(model).lower().endswith(".onnx") and not weights:
        classifier = _open_onnx(Path(str(model)), changes, scores)
    elif scores:
        raise UsageError(f"--scores names an output of an ONNX file, which {origin} is not")
    else:
        classifier = _as_classifier(_open(model, weights), changes, weights, origin)
    if isinstance(classifier, Network) and classifier is not model:
        classifier.try_channels_last(classifier.parameters() if is_named else ())  # a user's module keeps its weights
    if is_named:
        classifier.file, classifier.origin = str(origin), _command_words(str(model), settings, changes)
    if classifier.training:
        classifier.eval()
    return classifier.to(pick_device(device)) if device else classifier


def _changes(settings: ModelSettings) -> _Changes:
    classes, size = settings.get("classes"), settings.get("size")
    given = {name: settings.get(name) for name in ("input_range", "bgr", "mean", "std")}
    return _Changes(
        read_classes(Path(classes)) if isinstance(classes, str | os.PathLike) else classes,
        (size, size) if isinstance(size, int) else size and (size[0], size[1]),
        {name: value for name, value in given.items() if value is not None and value is not False},
    )


def _command_words(model: str, settings: ModelSettings, changes: _Changes) -> str:
    texts = {name: settings.get(name) for name in ("weights", "classes", "scores")}
    texts = {name: value for name, value in texts.items() if isinstance(value, str | os.PathLike)}
    words = [model]
    for name, value in {**texts, "size": changes.size, **changes.conventions}.items():
        if value:
            text = ",".join(f"{number:g}" for number in value) if isinstance(value, list | tuple) else str(value)
            words += [f"--{name.replace('_', '-')}", *([] if value is True else [text])]
    return shlex.join(words)


def _as_classifier(found: nn.Module, changes: _Changes, weights: PathLike | None, origin: object) -> Classifier:
    if not isinstance(found, Classifier):
        classes = changes.classes or (_classes_beside(Path(weights)) if weights else None)
        return Network(found, classes, changes.size or DEFAULT_SIZE, Conventions(**changes.conventions), origin)
    if not changes:
        return found
    if not isinstance(found, Network):
        raise UsageError(f"{origin}: has its own classes, size and input conventions, which cannot be changed")
    conventions = replace(found.conventions, **changes.conventions)
    changed = type(found)(found.net, changes.classes or found.classes, changes.size or found.size, conventions, origin)
    changed.margin, changed.file = found.margin, found.file
    return changed


def _open_onnx(path: Path, changes: _Changes, scores: str | None) -> Classifier:
    from stickerproof.models.onnx_classifier import OnnxClassifier, open_net  # slow to import
    from stickerproof.models.onnx_graph import entries_of, read_graph
    from stickerproof.models.onnx_metadata import read_metadata

    refuse_program(path)
    graph = read_graph(path)
    metadata = read_metadata(entries_of(graph), path)
    classes = changes.classes or metadata.classes or _classes_beside(path) or number_repeats(metadata.names or [])
    net = open_net(graph, metadata, scores, len(classes), path)
    if net.session.size and changes.size and net.session.size != changes.size:
        raise UsageError(f"{path}: takes {net.session.size[0]}x{net.session.size[1]} images, not the size given")
    if not (size := net.session.size or changes.size or metadata.size):
        raise UsageError(f"{path}: takes images of any size; say which it was trained at with --size")
    conventions = Conventions((0, 255 if net.session.input_type == "uint8" else 1), grey=net.session.channels == 1)
    classifier = OnnxClassifier(net, classes, size, replace(conventions, **changes.conventions), path)
    classifier.margin = metadata.margin
    return classifier


def _open(model: ModelLike, weights: PathLike | None) -> nn.Module:
    name = "" if isinstance(model, nn.Module) else str(model)
    if name == "lisa-cnn":
        if not weights:
            raise UsageError("lisa-cnn is an architecture; give its weights with --weights FILE")
        tensors = read_weights(Path(weights))
        return with_weights(LisaCNN(len(tensors.get("dense.bias", range(18)))), tensors, weights)
    if isinstance(model, nn.Module) or (names_code(name) and not name.startswith("hf:")):
        with errors_about(name, "cannot build the model"):
            built = model if isinstance(model, nn.Module) else import_callable(name)()
        if not isinstance(built, nn.Module):
            raise StickerproofError(f"{name}: must return a torch.nn.Module, not {type(built).__name__}")
        return with_weights(in_float32(built), read_weights(Path(weights)), weights) if weights else built
    refuse_program(Path(name))
    if weights:
        raise UsageError(f"--weights goes with lisa-cnn or my.module:build, not with {name}")
    if name.startswith("hf:"):
        return load_from_hub(name.removeprefix("hf:"))
    if name == "bundled" or name.lower().endswith(".safetensors"):
        return classifier_from(read_contents(BUNDLED / "classifier.safetensors" if name == "bundled" else name))
    if name.lower().endswith((".pt", ".pth", ".ckpt")):
        raise UsageError(f"{name}: needs its architecture; give my.module:build as MODEL, and this file with --weights")
    if name.startswith("timm/") or os.path.isfile(os.path.join(name, "config.json")):
        raise UsageError(f"unknown model {name!r}; for a Hugging Face model, give hf:{name}")
    raise UsageError(f"unknown model {name!r}; give {CHOICES}")


def _classes_beside(path: Path) -> list[str] | None:
    beside = path.with_suffix(".classes.txt")
    return read_classes(beside) if beside.is_file() else None
