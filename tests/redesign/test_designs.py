import shutil

import pytest
import torch
from PIL import Image

import stickerproof as sp
from stickerproof.compute import Dice
from stickerproof.jobs.runner import Jobs
from stickerproof.redesign.attacker import DesignAttacker
from stickerproof.redesign.hard_classes import HardClasses
from stickerproof.redesign.views import take_views
from stickerproof.scene.artwork import US_SIGNS, Signs, draw_artwork

pytestmark = pytest.mark.usefixtures("hasty")


@pytest.fixture
def artwork(tmp_path):
    """Three signs, one of them a PNG file."""
    folder = tmp_path / "artwork"
    folder.mkdir()
    for name in ("speedLimit25", "speedLimit35"):
        shutil.copy(US_SIGNS / f"{name}.svg", folder)
    draw_artwork(US_SIGNS / "stop.svg", 300).save(folder / "stop.png")
    return folder


@pytest.mark.parametrize(
    ("settings", "rule", "boxes"),
    [
        ({"ablation": "columns", "rule": "majority", "patch": 0.02}, "majority", 1),
        ({"patch": 0.02, "patches": 4}, "majority", 4),
    ],
    ids=["columns", "four stickers"],
)
def test_other_designs_store_their_rule_and_hold_their_certificates(settings, rule, boxes, artwork, tmp_path):
    result = sp.design(artwork, tmp_path / "out", effort=0.011, attack_views=0, **settings)
    stored = sp.load(tmp_path / "out/model.safetensors").guarantee
    assert (stored, stored.rule, stored.boxes) == (result.guarantee, rule, boxes)
    assert result.views[0].clean.value > 0.8
    pictures = [Image.open(tmp_path / "out/signs" / f"{name}.png") for name in result.model.classes]
    signs = Signs.of(result.model.classes, pictures, [(0, 0, *picture.size) for picture in pictures], 192)
    views = take_views(signs, result.model.size[0], 9, False, Dice()).photos
    broken = DesignAttacker.on(signs, result.model, 0.1).certified_broken(views, Jobs(), Dice())
    assert broken.hits == 0 < broken.total


def test_a_class_that_wins_narrowly_is_drawn_most_and_none_is_left_out():
    hard, labels = HardClasses(4), torch.arange(4)
    beliefs = torch.eye(4)
    beliefs[2] = torch.tensor([0.4, 0, 0.6, 0])
    assert hard.draw(4000, Dice()).bincount().tolist() == pytest.approx([1000] * 4, abs=80)
    for _ in range(300):
        hard.note(beliefs[..., None, None], labels)
    assert hard.draw(4000, Dice()).bincount().tolist() == pytest.approx([500, 500, 2500, 500], abs=10)


def test_reds_ablation_has_every_row(artwork, tmp_path, folder, monkeypatch):
    monkeypatch.setattr("stickerproof.papers.red.AREAS", (0.2,))
    for name in ("stop", "speedLimit25"):
        shutil.copytree(folder / name, tmp_path / "photos" / name)
    result = sp.reproduce("red", artwork, tmp_path / "out", photos=tmp_path / "photos", effort=0.002)
    kinds = [(signs, classifier) for signs in ("standard", "random", "learned") for classifier in ("plain", "voting")]
    assert [(row.signs, row.classifier) for row in result.rows] == kinds
    assert [freedom for freedom, _ in result.freedom["monochrome"]] == [0, 15, 30, 45]
    assert [(row.clean.total, row.swapped_follows_paint.total) for row in result.repainted] == [(8, 4)] * 3
    assert (tmp_path / "out/report.html").exists()
