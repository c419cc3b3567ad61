import os
from dataclasses import dataclass, replace
from pathlib import Path

import pytest
from hypothesis import settings

import stickerproof as sp
from stickerproof.cli import main
from stickerproof.compute import Dice
from stickerproof.data.datasets import read_dataset
from stickerproof.data.tensors import to_png
from stickerproof.files import write
from stickerproof.scene.artwork import us_signs
from stickerproof.scene.camera import Camera, render
from stickerproof.store.models import BUNDLED
from stickerproof.training.verifiers import AIMS

settings.register_profile("quick", max_examples=25, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")

FEW_CLASSES = ["merge", "speedLimit25", "stop", "yield"]


@pytest.fixture(scope="session")
def real():
    """The folder of real data and models, which the project may not ship."""
    if not os.environ.get("STICKERPROOF_REAL_DATA"):
        pytest.skip("needs real data: set STICKERPROOF_REAL_DATA (see CONTRIBUTING.md)")
    return Path(os.environ["STICKERPROOF_REAL_DATA"])


@pytest.fixture(scope="session")
def lisa_cnn(real):
    return sp.load("lisa-cnn", weights=real / "models/lisa-cnn.safetensors")


@pytest.fixture(scope="session")
def lisa(real, lisa_cnn):
    return read_dataset(real / "data/lisa", lisa_cnn.size, lisa_cnn.classes)


@pytest.fixture(scope="session")
def model():
    return sp.load("bundled")


@pytest.fixture(scope="session")
def restorer():
    return BUNDLED / "restorer.safetensors"


@pytest.fixture(scope="session")
def safe_onnx(model, restorer, tmp_path_factory):
    return sp.export(model, tmp_path_factory.mktemp("exported") / "safe.onnx", defense=restorer)


@pytest.fixture(scope="module")
def hasty():
    """Shrink the loops and batches that no effort scales, for tests of whole commands."""
    smaller = {
        "attacks.adaptive.THINNING_STEPS": 4,
        "attacks.adaptive.POLISHING_STEPS": 4,
        "attacks.styles.DRAWS": 64,
        "attacks.styles.TRIES": 2,
        "redesign.learning.BATCH": 24,
        "training.adversary.THINNING_STEPS": 2,
        "training.adversary.POLISHING_STEPS": 1,
        "training.calibration.BOXINGS": 1,
        "training.classifiers.BATCH": 48,
        "training.classifiers.Doa.ITERATIONS": 3,
        "training.hardening.AIMS": [replace(aim, photos=8, scouts=aim.scouts // 4) for aim in AIMS],
        "training.surrogate.BATCH": 48,
        "training.surrogate.STICKERED": 36,
        "training.verifiers.AIMED": 16,
        "training.verifiers.TOUCHED": 24,
        "training.verifiers.SIGNS": 40,
    }
    with pytest.MonkeyPatch.context() as patch:
        for name, value in smaller.items():
            patch.setattr(f"stickerproof.{name}", value)
        yield


@pytest.fixture(scope="session")
def photos(model):
    """Sixteen clear renders of each of four signs."""
    signs = us_signs(64)
    signs = signs[[signs.names.index(name) for name in FEW_CLASSES]]
    return render(signs, model.classes, 64, 32, Camera(yaw=(-20, 20), pixels=(32, 64), glare=0.1), Dice(1))


@pytest.fixture(scope="session")
def folder(photos, tmp_path_factory):
    """Those renders in folders named by class, in tracks of two frames."""
    root = tmp_path_factory.mktemp("photos")
    for index, (image, label) in enumerate(zip(photos.images, photos.labels, strict=True)):
        name = photos.classes[label]
        write(root / name / f"{name}_clip{index // 8}_frame{index}.png", to_png(image))
    return root


@dataclass
class Run:
    code: int
    out: str
    err: str


@pytest.fixture
def cli(capsys):
    """Run the command line in this process."""

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stopped:
            main([str(argument) for argument in arguments])
        return Run(stopped.value.code, *capsys.readouterr())

    return run
