"""`nol-reconst-par100-sf` against the plain way: 100 `cv2.inpaint` calls, then one batched forward pass.

python benchmarks/blind_defence.py LISA_CNN_WEIGHTS FOLDER...
"""

import sys
import time
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor

import stickerproof as sp
from stickerproof.data.images import find_images, read_pixels
from stickerproof.data.tensors import from_pixels, to_pixels

IMAGES, BATCH = 320, 32


def timed(decide: Callable[[Tensor], Tensor], images: Tensor) -> tuple[float, Tensor]:
    started = time.perf_counter()
    answers = decide(images)
    return time.perf_counter() - started, answers


@torch.no_grad()
def main() -> None:
    model = sp.load("lisa-cnn", weights=sys.argv[1])
    ours = sp.defend(model, "nol-reconst-par100-sf")
    masks = ours.selector.masks[:, 0].byte().numpy()

    def plain(images: Tensor) -> Tensor:
        views = ([cv2.inpaint(pixels, mask, 3, cv2.INPAINT_TELEA) for mask in masks] for pixels in to_pixels(images))
        return torch.stack([model(from_pixels(np.stack(one))).exp().sum(0).argmax() for one in views])

    def one_by_one(images: Tensor) -> Tensor:
        return torch.cat([ours.predict(image[None]) for image in images])

    for folder in sys.argv[2:]:
        files = list(find_images(Path(folder)))
        chosen = files[:: max(1, len(files) // IMAGES)][:IMAGES]
        images = from_pixels(np.stack([read_pixels(file, model.size)[0] for file in chosen]))
        rounds = [[timed(way, batch) for way in (plain, one_by_one, ours.predict)] for batch in images.split(BATCH)]
        slow, single, batched = np.array([[seconds for seconds, _ in turn] for turn in rounds]).sum(0)
        same = sum(int((turn[0][1] == turn[2][1]).sum()) for turn in rounds)
        print(
            f"{folder}: plain {1000 * slow / len(images):.0f} ms an image; the same answer for {same} of {len(images)}"
        )
        print(f"  ours is {slow / single:.1f} times as fast for one image, and {slow / batched:.1f} times in batches")


if __name__ == "__main__":
    main()
