"""Simulated photos of the training classes. With a few dozen real signs a class, a network learns each one by heart."""

from dataclasses import replace

from torch import Tensor

from stickerproof.compute import Dice
from stickerproof.data.class_names import find_classes
from stickerproof.data.faces import FILL
from stickerproof.data.photos import Photos
from stickerproof.scene.artwork import Signs, us_signs
from stickerproof.scene.camera import Camera, render
from stickerproof.scene.prototypes import prototypes
from stickerproof.scene.stickers import in_colour

RENDERS_PER_SIGN = 300
LARGEST_SIDE = 64
CAMERA = Camera(yaw=(-35, 35))
AGREEMENT = 0.5  # below this, the classes are not things of one design each, and have no prototypes


def drawn_renders(photos: Photos, dice: Dice, faces: Tensor | None = None) -> Photos | None:
    """Render the built-in signs, if all the classes are those.

    Renders of only some classes would teach that looking rendered means one of those.
    """
    if max(photos.size) > LARGEST_SIDE:
        return None
    signs = us_signs(2 * max(photos.size), variants=True).to(dice.device)
    known, present = find_classes(signs.names, photos.classes), set(photos.labels.tolist())
    if not present <= set(known.values()):
        return None
    kept = [index for index, name in enumerate(signs.names) if known.get(name) in present]
    signs = replace(signs[kept], names=[photos.classes[known[signs.names[index]]] for index in kept])
    return _rendered(signs, photos, CAMERA if faces is None else _as_loose_as(faces, CAMERA), dice)


def prototype_renders(photos: Photos, dice: Dice, faces: Tensor) -> Photos | None:
    """Render the photos' own prototypes, if the classes have such."""
    if max(photos.size) > LARGEST_SIDE:
        return None
    signs, agreement = prototypes(photos, faces)
    if agreement.mean() < AGREEMENT:
        return None
    # More light would wash a prototype out, and teach that a blank patch is a sign.
    monochrome = 1 - float(photos.through(in_colour).float().mean())
    camera = replace(CAMERA, exposure=(0.06, 1), glare=0.25, monochrome=monochrome / 2)
    return _rendered(signs, photos, _as_loose_as(faces, camera), dice)


def _rendered(signs: Signs, photos: Photos, camera: Camera, dice: Dice) -> Photos:
    count = min(RENDERS_PER_SIGN * len(signs.names), 4 * len(photos))
    return render(signs, photos.classes, count, max(photos.size), camera, dice.fork("renders")).resized(photos.size)


def _as_loose_as(faces: Tensor, camera: Camera) -> Camera:
    """Leave the margin around a sign that the photos have."""
    slack = max(0, FILL / float(faces.any(0).any(0).float().mean()) - 1) / 2
    return replace(camera, margin=(camera.margin[0] + slack, camera.margin[1] + slack))
