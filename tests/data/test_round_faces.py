import shutil

import numpy as np
from PIL import Image

import stickerproof as sp


def test_stickers_on_a_round_keep_right_stay_on_its_disc(folder, model, tmp_path):
    names = {"speedLimit25": "Keep right", "merge": "No entry"}
    for old, new in names.items():
        shutil.copytree(folder / old, tmp_path / "photos" / new)
    renamed = sp.load("bundled", classes=[names.get(name, f"other {n}") for n, name in enumerate(model.classes)])
    sp.attack(renamed, tmp_path / "photos", tmp_path / "out", face="circle", untargeted=True, effort=0.05)
    cells = np.argwhere(np.asarray(Image.open(tmp_path / "out/masks/Keep right/any.png")))
    assert np.hypot(*(cells - 31.5).T).max() < 31
    assert 0 < len(cells) <= 0.16 * np.pi * 31**2
