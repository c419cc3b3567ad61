"""Trust for a design: straighten the sign, and compare its whole face with each class's. There are four checks.

*Steps* asks where the face turns lighter or darker. Each pixel has a bounded say, however strong its paint.
*Appearance* asks how much of the face the class's usual looks explain. It notices strong paint, however thin.
*Pattern* asks whether what sets the class apart from its standard sign is there.
*Rivals* asks that no other class shows through, as the true one does under faint paint.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from stickerproof.compute import constant, straight_through
from stickerproof.data.tensors import resize
from stickerproof.redesign.aligner import SIDE, Aligner, straighten

CHECKS = ("steps", "appearance", "pattern", "rivals")
LOOKS = 16  # leading appearances of each class
CELLS = (SIDE // 2) ** 2  # of a straightened face's detail
DARK = 0.05  # added to brightness, so that its logarithm does not magnify the noise in black
NOISE = 6e-4  # the energy of detail that a noisy camera adds to a cell, times its brightness squared
FULL_STEP = 0.03  # in log brightness; a larger step counts no more
TINT = 0.5  # the weight of colour beside grey; demosaicing and JPEG keep far less of its detail
FINEST, COARSEST = 0.6, 1.3  # the blurs, in pixels, between which detail lies: finer is noise, and coarser is light


class Comparison(nn.Module):
    """Maps images to trust (batch, classes). `matching` learns the aligner and the steps; `calibration`, the rest."""

    steps: Tensor  # each class's weight for each step of the straightened face
    faces: Tensor  # how much of each cell is on each class's face
    looks: Tensor  # orthonormal details
    patterns: Tensor  # the unit direction, in grey detail, that each standard sign lacks
    rivals: Tensor  # for each pair of classes, the unit direction in which the second is unlike the first's looks
    thresholds: Tensor  # for each check and class
    spreads: Tensor  # of each check's score on clean views, which is the unit of trust

    def __init__(self, classes: int, track_bonus: float = 0.0) -> None:
        super().__init__()
        self.aligner, self.track_bonus = Aligner(), float(track_bonus)
        self.register_buffer("steps", torch.zeros(classes, 2 * SIDE**2))
        self.register_buffer("faces", torch.zeros(classes, CELLS))
        self.register_buffer("looks", torch.zeros(classes, LOOKS, 3 * CELLS))
        self.register_buffer("patterns", torch.zeros(classes, CELLS))
        self.register_buffer("rivals", torch.zeros(classes, classes, 3 * CELLS))
        self.register_buffer("thresholds", torch.zeros(len(CHECKS), classes))
        self.register_buffer("spreads", torch.ones(len(CHECKS), 1))

    @property
    def settings(self) -> dict[str, float]:
        return {"classes": len(self.steps), "track_bonus": self.track_bonus}

    def forward(self, images: Tensor) -> Tensor:
        """The weakest check decides. The gradient follows all that are nearly as weak, as an attack needs."""
        margins = self.margins(images)
        return straight_through(margins.amin(1), (-2 * margins).logsumexp(1) / -2)

    def margins(self, images: Tensor) -> Tensor:
        """How far each check is above its threshold, (batch, checks, classes)."""
        return (self.scores(images) - self.thresholds) / self.spreads

    def scores(self, images: Tensor) -> Tensor:
        """What each check finds, (batch, checks, classes)."""
        images = shrink(images)
        poses = self.aligner(images)
        detail = detail_of(images, poses)
        energies = detail.square().unflatten(1, (3, CELLS)) @ self.faces.T + 1e-6
        explained = _along(self.looks, detail).square().sum(2)
        # A dark sign is allowed more that is unexplained; otherwise it would set a lax threshold for the bright ones.
        allowed = explained + NOISE * _cells((-2 * _grey(images)).exp(), poses) @ self.faces.T + 1e-6
        checks = [
            straighten(steps_of(images), poses).flatten(1) @ self.steps.T,
            (allowed / (energies.sum(1) - explained).clamp(min=1e-6)).log(),
            detail[:, :CELLS] @ self.patterns.T / energies[:, 0].sqrt(),
            -_along(self.rivals, detail).amax(2) / allowed.sqrt(),
        ]
        return torch.stack(checks, 1)


def _along(directions: Tensor, detail: Tensor) -> Tensor:
    """How far each detail reaches along each of (classes, any, length) directions, (batch, classes, any)."""
    return (detail @ directions.flatten(0, 1).T).unflatten(1, directions.shape[:2])


def shrink(images: Tensor) -> Tensor:
    """Images at the size at which they are compared."""
    return resize(images, (SIDE, SIDE))


def steps_of(images: Tensor) -> Tensor:
    """How much lighter the next pixel is than the one before, across and down: (batch, 2, SIDE, SIDE), from -1 to 1."""
    grey, differences = _grey(images), _central_differences(images.device)
    steps = torch.cat([grey @ differences.T, differences @ grey], 1) / FULL_STEP
    # Most steps are full, and would leave training and attacks without a gradient.
    return straight_through(steps.clamp(-1, 1), (steps / 2).tanh())


@constant
def _central_differences(device: torch.device) -> Tensor:
    """Each step's two pixels, as -1 and 1: (steps, pixels). The steps at the crop's edge have none."""
    pixels = torch.eye(SIDE, device=device)
    return F.pad(pixels[2:] - pixels[:-2], (0, 0, 1, 1))


def detail_of(images: Tensor, poses: Tensor) -> Tensor:
    """The straightened faces' grey and two tints, without their light, (batch, 3 * CELLS)."""
    brightness = images.mean(1, keepdim=True)
    # A logarithm of each channel would magnify the noise in the weakest, such as the blue of a yellow sign.
    tints = (images[:, :2] - brightness) / (brightness + DARK)
    layers = torch.cat([_grey(images), TINT * tints], 1)
    fine, coarse = (_gaussian(sigma, images.device) for sigma in (FINEST, COARSEST))
    return _cells(fine @ layers @ fine.T - coarse @ layers @ coarse.T, poses)


def _cells(layers: Tensor, poses: Tensor) -> Tensor:
    return F.avg_pool2d(straighten(layers, poses), 2).flatten(1)


def _grey(images: Tensor) -> Tensor:
    return (images.mean(1, keepdim=True) + DARK).log()


@constant
def _gaussian(sigma: float, device: torch.device) -> Tensor:
    pixels = torch.arange(SIDE, device=device, dtype=torch.float32)
    return ((pixels[:, None] - pixels).square() / (-2 * sigma**2)).clamp(min=-30).softmax(1)
