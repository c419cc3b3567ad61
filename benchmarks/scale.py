"""How the time and peak memory of `classify` grow from 10,000 images to 100,000, as ratios in one run.

python benchmarks/scale.py MODEL FOLDER_OF_CROPS
"""

import itertools
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from stickerproof.data.images import find_images


def measure(model: str, crops: list[str], count: int) -> tuple[float, int]:
    with tempfile.TemporaryDirectory() as folder:
        for number, crop in zip(range(count), itertools.cycle(crops)):
            Path(folder, f"{number}{Path(crop).suffix}").symlink_to(Path(crop).resolve())
        started = time.perf_counter()
        command = [sys.executable, "-m", "stickerproof", "classify", model, folder, "--json"]
        _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
        if status:
            sys.exit("classify failed")
        return time.perf_counter() - started, usage.ru_maxrss


def main() -> None:
    model, crops = sys.argv[1], list(find_images(Path(sys.argv[2])))
    (few_seconds, few_memory), (seconds, memory) = (measure(model, crops, count) for count in (10_000, 100_000))
    print(f"10,000 images: {few_seconds:.1f} s. 100,000 images: {seconds:.1f} s.")
    print(
        f"Ten times the images: {seconds / few_seconds:.1f} times the time, {memory / few_memory:.2f} times the memory."
    )


if __name__ == "__main__":
    main()
