"""Classifiers, restorers, voting models and mask banks, to and from files. A file never names code."""

from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from stickerproof.defenses.restorer import Restorer
from stickerproof.errors import StickerproofError, errors_about, listing
from stickerproof.files import PathLike
from stickerproof.models.architectures import LisaCNN, SignNet
from stickerproof.models.classifier import Classifier
from stickerproof.models.guarantee import Guarantee
from stickerproof.models.mark_net import MarkNet
from stickerproof.models.network import Conventions, Network
from stickerproof.models.painter import Painter
from stickerproof.models.verifier import Thresholds, Verifier
from stickerproof.models.verifier_net import VerifierNet
from stickerproof.redesign.comparison import Comparison
from stickerproof.redesign.reader import DesignReader
from stickerproof.redesign.window_net import WindowNet
from stickerproof.scene.bank import MaskBank
from stickerproof.store.container import Contents, read_contents, save_contents

ARCHITECTURES: dict[str, Callable[..., nn.Module]] = {"lisa-cnn": LisaCNN, "sign-net": SignNet}
COMPARISON = "comparison."  # begins the names of its tensors in a design's file


def save(thing: Classifier | Restorer | MaskBank, path: PathLike) -> None:
    """Write a restorer, a mask bank, or a classifier whose architecture Stickerproof has."""
    if isinstance(thing, MaskBank):
        tensors = {"sources": thing.sources, "targets": thing.targets, "masks": thing.masks}
        return save_contents(path, "bank", {"classes": thing.classes}, tensors)
    header: dict[str, Any] = {"classes": thing.classes, "size": thing.size}
    if isinstance(thing, Restorer):
        header |= {"verifier": _described(thing.verifier), "deference": thing.deference}
        return save_contents(path, "restorer", header, thing.verifier.state_dict())
    if isinstance(thing, Verifier):
        return save_contents(path, "verifier", _described(thing), thing.state_dict())
    if isinstance(thing, DesignReader):
        header |= {
            "settings": thing.voters.settings,
            "guarantee": asdict(thing.guarantee),
            "face_shares": thing.face_shares,
        }
        tensors = thing.voters.state_dict()
        if thing.comparison is not None:
            header["comparison"] = thing.comparison.settings
            tensors |= thing.comparison.state_dict(prefix=COMPARISON)
        return save_contents(path, "voting", header, tensors)
    names = {architecture: name for name, architecture in ARCHITECTURES.items()}
    if isinstance(thing, Network) and type(thing.net) in names:
        header |= {
            "architecture": names[type(thing.net)],
            "settings": thing.net.settings,
            "conventions": asdict(thing.conventions),
            "margin": _margin_text(thing),
        }
        return save_contents(path, "classifier", header, thing.net.state_dict())
    raise StickerproofError(f"{path}: only Stickerproof's own architectures can be saved; use export for others")


def with_weights[Net: nn.Module](net: Net, weights: dict[str, Tensor], origin: object) -> Net:
    """Load weights and freeze the network, or say in one line how they do not fit."""
    wanted = net.state_dict()
    if missing := [name for name in wanted if name not in weights]:
        raise StickerproofError(f"{origin}: lacks the weights {listing(missing, 3)}; it has {listing(weights, 3)}")
    for name, tensor in weights.items():
        if name not in wanted or tensor.shape != wanted[name].shape:
            needed = f"needs {tuple(wanted[name].shape)}" if name in wanted else "has no such weight"
            raise StickerproofError(
                f"{origin}: {name} has the shape {tuple(tensor.shape)}, but the architecture {needed}"
            )
        if not tensor.isfinite().all():
            raise StickerproofError(f"{origin}: {name} holds values that are not finite")
    net.load_state_dict({name: tensor.to(wanted[name].dtype) for name, tensor in weights.items()}, assign=True)
    return net.eval().requires_grad_(False)


def _rebuild[Net: nn.Module](build: Callable[[], Net], contents: Contents) -> Net:
    with torch.device("meta"):  # a header that asks for a huge network allocates nothing
        net = build()
    net = with_weights(net, contents.tensors, contents.path)
    return net.to(memory_format=torch.channels_last)


def classifier_from(contents: Contents) -> Classifier:
    header = contents.header
    if contents.format not in ("classifier", "verifier", "voting"):
        advice = {
            "weights": "name the architecture as MODEL and give this file with --weights",
            "restorer": "give it with --defense",
        }
        raise StickerproofError(
            f"{contents.path}: holds {contents.format}, not a whole classifier; "
            f"{advice.get(contents.format, 'give it with --bank')}"
        )
    with errors_about(contents.path, "is damaged"):
        size = header["size"][0], header["size"][1]
        if contents.format == "classifier":
            net = _rebuild(lambda: ARCHITECTURES[header["architecture"]](**header["settings"]), contents)
            network = Network(net, header["classes"], size, Conventions(**header["conventions"]), contents.path)
            network.margin = _margin_in(header)
            return network
        if contents.format == "verifier":
            return _verifier_from(header, contents)
        return _design_from(contents)


def _design_from(contents: Contents) -> DesignReader:
    """Version 1 has the voters alone."""
    header, stored = contents.header, contents.header["guarantee"]
    voting = {name: tensor for name, tensor in contents.tensors.items() if not name.startswith(COMPARISON)}
    comparing = {name.removeprefix(COMPARISON): contents.tensors[name] for name in contents.tensors.keys() - voting}
    voters, comparison = _rebuild(lambda: WindowNet(**header["settings"]), replace(contents, tensors=voting)), None
    if comparing or "comparison" in header:
        comparison = _rebuild(lambda: Comparison(**header["comparison"]), replace(contents, tensors=comparing))
    guarantee = Guarantee(stored["rule"], (stored["box"][0], stored["box"][1]), stored["boxes"])
    return DesignReader(voters, header["classes"], guarantee, header["face_shares"], comparison)


def _described(verifier: Verifier) -> dict[str, Any]:
    return {
        "classes": verifier.classes,
        "size": verifier.size,
        "settings": verifier.net.settings,
        "thresholds": asdict(verifier.thresholds),
        "margin": _margin_text(verifier),
    }


def _verifier_from(header: dict[str, Any], contents: Contents) -> Verifier:
    settings = header["settings"]
    nets: Any = _rebuild(lambda: nn.ModuleDict({"net": VerifierNet(**settings), "marks": MarkNet()}), contents)
    verifier = Verifier(nets.net, nets.marks, header["classes"], Thresholds(**header["thresholds"]))
    verifier.margin = _margin_in(header)
    return verifier


def _margin_text(model: Classifier) -> str | None:
    """As text, since JSON has no infinity for the whole image."""
    return None if model.margin is None else str(model.margin)


def _margin_in(header: dict[str, Any]) -> float | None:
    return None if header.get("margin") is None else float(header["margin"])


def holds(path: Path, *formats: str) -> bool:
    """Whether a file is Stickerproof's own, of one of these formats."""
    try:
        return read_contents(path).format in formats
    except StickerproofError:
        return False


def restorer_from(contents: Contents) -> Restorer:
    header = contents.header
    with errors_about(contents.path, "is damaged"):
        size = header["size"][0], header["size"][1]
        return Restorer(_verifier_from(header["verifier"], contents), header["classes"], size, header["deference"])


def painter_from(contents: Contents) -> Painter:
    """A restorer of version 1."""
    header = contents.header
    with errors_about(contents.path, "is damaged"):
        size = header["size"][0], header["size"][1]
        return _rebuild(
            lambda: Painter(SignNet(**header["reader"]), header["classes"], size, header["width"]), contents
        )


def load_bank(path: PathLike) -> MaskBank:
    contents = read_contents(path)
    if contents.format != "bank":
        raise StickerproofError(f"{path}: holds {contents.format}, not a mask bank; attack writes bank.safetensors")
    with errors_about(path, "is damaged"):
        return MaskBank(contents.header["classes"], **contents.tensors)
