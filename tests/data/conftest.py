import numpy as np
import pytest
from PIL import Image


@pytest.fixture
def make(tmp_path):
    """Write images of noise, no two alike, and return the folder that their names start from."""
    random = np.random.default_rng(0)

    def write(*names, size=(16, 16)):
        for name in names:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(random.integers(0, 256, (*size, 3), np.uint8)).save(tmp_path / name)
        return tmp_path

    return write
