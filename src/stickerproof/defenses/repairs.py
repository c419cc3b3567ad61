"""Local defences (Zhao and Stamm, section 5.2).

Each takes images (batch, 3, height, width) and boolean masks (batch, 1, height, width).
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import torch
from torch import Tensor

from stickerproof.data.tensors import from_pixels, luminance, to_pixels
from stickerproof.defenses.telea import RADIUS

type Repair = Callable[[Tensor, Tensor], Tensor]


def remap_white(images: Tensor, masks: Tensor) -> Tensor:
    """RemapW, eq. 4."""
    return images.masked_fill(masks, 1)


def remap_black(images: Tensor, masks: Tensor) -> Tensor:
    """RemapB, eq. 4."""
    return images.masked_fill(masks, 0)


def remap_threshold(images: Tensor, masks: Tensor, threshold: float = 0.5) -> Tensor:
    """RemapT, eq. 4: masked pixels brighter than `threshold` turn black, and the others white."""
    return torch.where(masks, (luminance(images) <= threshold).to(images.dtype), images)


def inpaint_telea(images: Tensor, masks: Tensor) -> Tensor:
    """Reconst, by Telea's fast marching method. The gradient is that of the pixels it keeps."""
    pixels, holes = to_pixels(images), masks[:, 0].to(torch.uint8).contiguous().cpu().numpy()
    filled = np.empty_like(pixels)

    def fill(indices: range) -> None:
        for index in indices:
            filled[index] = cv2.inpaint(pixels[index], holes[index], RADIUS, cv2.INPAINT_TELEA)

    threads = max(1, min(torch.get_num_threads(), len(pixels)))
    with ThreadPoolExecutor(threads) as pool:  # OpenCV releases the interpreter's lock
        list(pool.map(fill, (range(first, len(pixels), threads) for first in range(threads))))
    return torch.where(masks, from_pixels(filled).to(images.device), images)


REPAIRS: dict[str, Repair] = {
    "remapw": remap_white,
    "remapb": remap_black,
    "remapt": remap_threshold,
    "reconst": inpaint_telea,  # an `Inpainter` stands in where it suits
    "telea": inpaint_telea,
}
