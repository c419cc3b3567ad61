"""Where the benchmarks' inputs are. Imports nothing heavy: a process inherits its parent's peak memory."""

import os
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parent.parent
REAL = Path(os.environ.get("STICKERPROOF_REAL_DATA", ""))
WORK = ROOT / ".bench"
PEERS_PYTHON = ROOT / ".venv-peers/bin/python"

LISA = REAL / "data/lisa"
CLASSES = REAL / "models/lisa-cnn.classes.txt"
CLEAN = LISA / "test"
ATTACKED = WORK / "attack/photos"
BANK = WORK / "attack/bank.safetensors"
DESIGN = WORK / "design/model.safetensors"
VIEWS = WORK / "views"  # of the designed signs
CROPS = WORK / "crops"  # a folder for each count, of links to distinct crops as far as there are any


@dataclass(frozen=True)
class Model:
    title: str
    architecture: str
    weights: Path
    side: int

    @property
    def arguments(self) -> list[object]:
        return [self.architecture, "--weights", self.weights, "--classes", CLASSES, "--size", self.side]

    @property
    def restorer(self) -> Path:
        return WORK / f"restorer-{self.side}.safetensors"

    def exported(self, kind: str) -> Path:
        return WORK / f"{kind}-{self.side}.onnx"


MODELS = {
    32: Model("LISA-CNN, 32 px", "lisa-cnn", REAL / "models/lisa-cnn.safetensors", 32),
    224: Model("ResNet-18, 224 px", "benchmarks.networks:ResNet18", WORK / "resnet18.safetensors", 224),
}


def files_in(folder: Path, count: int | None = None) -> list[Path]:
    """All the PNG files under a folder, or `count` evenly spaced ones."""
    files = sorted(folder.rglob("*.png"))
    return [files[index * len(files) // count] for index in range(count)] if count else files
