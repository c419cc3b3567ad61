"""The attack methods by name, each with the threat that it assumes unless told otherwise."""

from collections.abc import Callable
from functools import partial

from torch import Tensor

from stickerproof.attacks.patch import patch
from stickerproof.attacks.rectangles import rectangles
from stickerproof.attacks.request import Method, Request
from stickerproof.attacks.rp2 import rp2
from stickerproof.errors import UsageError, listing
from stickerproof.files import PathLike
from stickerproof.plugins import import_callable, names_code
from stickerproof.scene.threat import Threat

PATCH_THREAT = Threat(stickers=1, area=0.2, colors="any")
METHODS = {
    "rectangles": Method("rectangles", rectangles, mixes_classes=True, on_stand_in=True),
    "rp2": Method("rp2", rp2, Threat(stickers=6, area=0.25), needs_gradient=True),
    "patch": Method("patch", patch, PATCH_THREAT, needs_gradient=True, roams=True),
    "patch-centred": Method("patch-centred", partial(patch, roams=False), PATCH_THREAT, needs_gradient=True),
}


def find_method(method: PathLike | Method | Callable[[Request], Tensor]) -> Method:
    if isinstance(method, Method):
        return method
    if callable(method):
        return Method(getattr(method, "__name__", "custom"), method)
    method = str(method)
    if names_code(method):
        return Method(method, import_callable(method))
    if method not in METHODS:
        raise UsageError(f"unknown method {method!r}; choose from: {listing(METHODS)}, or my.module:callable")
    return METHODS[method]
