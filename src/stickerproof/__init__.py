"""Keep image classifiers right when someone puts stickers on the object.

Names are imported on first use, so that `stickerproof --help` does not wait for PyTorch.
Type checkers read the same names from `__init__.pyi`.
"""

import importlib

_HOMES = {
    "commands.attack": "attack",
    "commands.audit": "audit",
    "commands.certify": "certify",
    "commands.classify": "classify",
    "commands.demo": "demo",
    "commands.deploy": "defend export",
    "commands.design": "design",
    "commands.learn": "harden train",
    "commands.reproduce": "reproduce",
    "errors": "StickerproofError UsageError",
    "models.classifier": "Classifier Defended Preprocessed",
    "scene.threat": "Threat",
    "store.formats": "save",
    "store.models": "load",
}
_MODULES = {name: module for module, names in _HOMES.items() for name in names.split()}
__all__ = list(_MODULES)


def __getattr__(name: str) -> object:
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version(__name__)
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(__all__)
