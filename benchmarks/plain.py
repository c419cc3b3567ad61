"""The baselines: each job as one would first write it, with Pillow, OpenCV and PyTorch. Stickerproof is not imported.

As a script, `python -m benchmarks.plain SIDE FOLDER` prints each image's label.
"""

import itertools
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from safetensors.torch import load_file
from torch import Tensor

from benchmarks.contest import Turn, in_slices, warmed
from benchmarks.inputs import CLASSES, MODELS, WORK, files_in
from benchmarks.networks import LisaCNN, ResNet18

Pixels = NDArray[np.uint8]
BATCH = {32: 256, 224: 16}


def network(side: int) -> Callable[[Tensor], Tensor]:
    net = LisaCNN() if side == 32 else ResNet18()
    net.load_state_dict(load_file(MODELS[side].weights))
    net.eval().requires_grad_(False)
    return lambda images: torch.cat([net(batch) for batch in images.split(BATCH[side])])


def read(files: Sequence[Path], side: int) -> Pixels:
    return np.stack(
        [np.asarray(Image.open(file).convert("RGB").resize((side, side), Image.BILINEAR)) for file in files]
    )


def as_images(pixels: Pixels) -> Tensor:
    return torch.from_numpy(pixels).permute(0, 3, 1, 2) / 255


def masks_of(defense: str, side: int) -> dict[str, Tensor]:
    """The masks that our side uses, which `ours.save_masks` stored."""
    return load_file(WORK / f"masks-{defense}-{side}.safetensors")


def inpaint(pixels: Pixels, mask: Pixels) -> Pixels:
    import cv2  # the script does without

    return cv2.inpaint(pixels, mask, 3, cv2.INPAINT_TELEA)


def blind(side: int, folder: str, count: int | None) -> Turn:
    net, masks = network(side), masks_of("nol-reconst-par100-sf", side)["masks"][:, 0].byte().numpy()

    def answer(pixels: Pixels) -> int:
        return int(net(as_images(np.stack([inpaint(pixels, mask) for mask in masks]))).softmax(1).sum(0).argmax())

    return in_slices(read(files_in(Path(folder), count), side), lambda batch: [answer(pixels) for pixels in batch])


def semi_blind(side: int, folder: str, count: int | None) -> Turn:
    """One batched pass to rank the masks, three `cv2.inpaint` calls an image, and another batched pass."""
    net, bank = network(side), masks_of("reconst-seq-rank3", side)
    masks, table = bank["masks"][:, 0].byte().numpy(), bank["table"][bank["row_of"]].long()

    def answer(batch: Pixels) -> list[int]:
        scores = net(as_images(batch))
        entries = table[scores.argmax(1)]
        chosen = entries.gather(1, scores.masked_fill(entries == 0, -torch.inf).topk(3).indices)
        repaired = []
        for pixels, numbers in zip(batch, chosen.tolist(), strict=True):
            for number in numbers:
                pixels = inpaint(pixels, masks[number])
            repaired.append(pixels)
        return net(as_images(np.stack(repaired))).argmax(1).tolist()

    return in_slices(read(files_in(Path(folder), count), side), answer)


def all_pairs(side: int, folder: str, count: int) -> Turn:
    """PatchCleanser's certificate from every unordered pair of masks."""
    net, masks = network(side), masks_of("patchcleanser", side)["masks"]
    pairs = torch.stack([one | other for one, other in itertools.combinations_with_replacement(masks, 2)])

    def holds(image: Tensor) -> bool:
        answers = [net(image.masked_fill(batch, 0.5)).argmax(1) for batch in pairs.split(BATCH[side])]
        return len(torch.cat(answers).unique()) == 1

    return in_slices(as_images(read(files_in(Path(folder), count), side)), lambda batch: list(map(holds, batch)))


def labels(net: Callable[[Tensor], Tensor], side: int, folder: str) -> list[str]:
    files, classes = files_in(Path(folder)), CLASSES.read_text().split()
    batches = (files[start : start + BATCH[side]] for start in range(0, len(files), BATCH[side]))
    return [classes[label] for batch in batches for label in net(as_images(read(batch, side))).argmax(1).tolist()]


def classify(side: int, folder: str) -> Turn:
    net = network(side)
    return lambda *_: warmed(labels, net, side, folder)


def onnx_file(file: str, folder: str, count: int | None) -> Turn:
    """Any exported file, one image at a time, in ONNX Runtime as it comes."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    session = onnxruntime.InferenceSession(file, options)
    side = session.get_inputs()[0].shape[-1]  # a restorer may look at more pixels than its model
    images = as_images(read(files_in(Path(folder), count), side)).contiguous().numpy()
    return in_slices(images[:, None], lambda batch: [int(session.run(None, {"images": x})[0].argmax()) for x in batch])


if __name__ == "__main__":
    print(*labels(network(int(sys.argv[1])), int(sys.argv[1]), sys.argv[2]), sep="\n")
