"""Trust, on a small stored design: speed limits 25 and 35, and stop."""

import importlib
import json
from dataclasses import replace
from pathlib import Path

import pytest
import torch

import stickerproof as sp
from stickerproof.compute import Dice
from stickerproof.data.tensors import to_png
from stickerproof.files import write
from stickerproof.jobs.runner import Jobs
from stickerproof.redesign.aligner import SIDE, _sample_by_products, poses_of, straighten
from stickerproof.redesign.assessment import often_trusted
from stickerproof.redesign.attacker import DesignAttacker
from stickerproof.redesign.calibration import _discriminant
from stickerproof.redesign.forging import forging_method
from stickerproof.redesign.paint_attacks import shape_method
from stickerproof.redesign.views import take_views
from stickerproof.scene.artwork import us_signs
from stickerproof.scene.camera import Camera, render_approaches, view
from stickerproof.scene.optics import sample
from stickerproof.scene.stickers import fit_to
from stickerproof.scene.strangers import strangers
from stickerproof.store.formats import save

ROOT = Path(__file__).parent.parent.parent
STORED = ROOT / "tests/store/version2/design"
OLDER = ROOT / "tests/store/version1/voting.safetensors"


@pytest.fixture(scope="module")
def bench():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(ROOT)
        return importlib.import_module("benchmarks.designs")


@pytest.fixture(scope="module")
def design():
    return sp.load(STORED / "model.safetensors")


@pytest.fixture(scope="module")
def signs(bench):
    return bench.open_design(STORED)[2]


@pytest.fixture(scope="module")
def views(signs):
    return take_views(signs, SIDE, 60, False, Dice(11)).photos


def trusted(design, pixels):
    return design.decide_all(pixels).trusted.float().mean()


def test_a_file_of_version_2_answers_as_it_did_and_is_saved_whole(design, signs, tmp_path):
    images = fit_to(signs.rgba[:, :3], design.size)
    save(design, tmp_path / "again.safetensors")
    for model in (design, sp.load(tmp_path / "again.safetensors")):
        found = {"trust": model.decide(images).trust, "track": model.decide(images, torch.zeros(3).long()).trust}
        for name, values in json.loads((STORED / "trust.json").read_text()).items():
            assert found[name].tolist() == [pytest.approx(row, abs=0.01) for row in values]


def test_a_file_of_version_1_has_no_trust(signs, tmp_path):
    save(sp.load(OLDER), tmp_path / "again.safetensors")
    assert sp.load(tmp_path / "again.safetensors").decide(signs.rgba[:, :3]).trust is None
    assert sp.certify(OLDER, STORED / "signs").untrusted is None


def test_only_the_designs_own_signs_are_trusted(design, signs, views):
    every = us_signs(64)
    standard, foreign = (
        every[[index for index, name in enumerate(every.names) if (name in design.classes) == is_own]]
        for is_own in (True, False)
    )
    assert trusted(design, views.pixels) > 0.95
    assert trusted(design, take_views(standard, SIDE, 60, False, Dice()).photos.pixels) < 0.05
    assert trusted(design, take_views(foreign, SIDE, 60, False, Dice()).photos.pixels) == 0
    assert trusted(design, strangers(32, SIDE, Dice())) == 0
    assert trusted(design, torch.linspace(0, 1, 5).view(-1, 1, 1, 1).expand(-1, 3, SIDE, SIDE)) == 0
    tracks = render_approaches(signs, design.classes, 20, SIDE, (24, 34, 48, 70), Dice())
    assert design.decide(tracks.images, tracks.tracks).trusted.float().mean() > 0.9


def test_a_class_whose_old_sign_passes_for_the_new_is_named(design, views):
    every = us_signs(64)
    standard = take_views(every[[every.names.index(name) for name in design.classes]], SIDE, 60, False, Dice()).photos
    mixed = standard[standard.labels != 1] + views[views.labels == 1]
    assert often_trusted(design.decide_all(standard.pixels).trusted, standard) == []
    assert often_trusted(design.decide_all(mixed.pixels).trusted, mixed) == ["speedLimit35"]


@pytest.mark.parametrize("monochrome", [False, True])
def test_a_camera_that_was_never_trained_on(monochrome, bench):
    design, pictures, _ = bench.open_design(STORED)
    photos = bench.through_second_camera(design, pictures, 30, monochrome)
    decision = design.decide_all(photos.pixels)
    assert ((decision.labels == photos.labels) & decision.trusted & decision.certified).float().mean() >= 0.9


def test_trust_flags_the_strips_that_win_the_vote_but_not_a_halftone(design, signs, views):
    limits, attacker = views[views.labels < 2][:8], DesignAttacker.on(signs, design, 0.5)

    def under(method):
        return attacker.outcomes(method, limits, Jobs(), Dice())

    misread = under(shape_method("grid of strips", 0.16))
    assert misread["right"].sum() <= 4
    assert not misread["silent"].any()
    assert under(forging_method(design.comparison, attacker.artwork, "halftone", 0.16))["silent"].sum() >= 4


def test_straightening_undoes_the_cameras_view(signs):
    labels = torch.arange(3).repeat(4)
    aims = Camera().aim(signs, labels, Dice())
    seen, flat = view(signs, labels, aims, SIDE), fit_to(signs.rgba, (SIDE, SIDE))[labels]
    assert (straighten(seen, poses_of(aims)) - flat).abs().mean() < 0.4 * (seen - flat).abs().mean()
    points = Dice().uniform(-1.2, 1.2, len(seen), SIDE, SIDE, 2)
    torch.testing.assert_close(_sample_by_products(seen, points), sample(seen, points))


def test_certify_gives_trust(design, views, cli, tmp_path):
    some = replace(views[-6:], pixels=views.pixels[-6:].clone())
    some.pixels[0, :, ::4] = 0
    for index, (image, label) in enumerate(zip(some.images, some.labels, strict=True)):
        write(tmp_path / design.classes[label] / f"{index}.png", to_png(image))
    run = cli("certify", STORED / "model.safetensors", tmp_path, "--json")
    lines = sorted(map(json.loads, run.out.splitlines()), key=lambda line: Path(line["path"]).name)
    assert [line["trusted"] for line in lines] == [False, *[True] * 5]
    assert "Not trusted: 0.167" in run.err
    in_place = sp.certify("bundled", tmp_path, defense=design)
    assert (in_place.untrusted.hits, in_place.untrusted.total) == (1, 6)


def test_the_patterns_direction_avoids_what_varies_anyway():
    noise = Dice().normal(2, 1, 4000, 2) * torch.tensor([1.0, 0.1])
    (direction,) = _discriminant(noise[0] + 0.1, noise[1])
    assert direction.tolist() == pytest.approx([0.011, 1], abs=0.01)
