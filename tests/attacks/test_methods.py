import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import stickerproof as sp
from stickerproof.attacks.goals import Misread
from stickerproof.attacks.methods import METHODS
from stickerproof.attacks.proposals import Proposer
from stickerproof.attacks.request import Method, Problems, Request
from stickerproof.attacks.styles import STYLES, style_method
from stickerproof.compute import Dice
from stickerproof.data import faces
from stickerproof.data.datasets import Dataset, read_dataset
from stickerproof.redesign.covers import SHAPES, shape_covers
from stickerproof.scene.stickers import observe


def request_for(threat, face="octagon", count=1):
    goal = Misread.untargeted(torch.zeros(count, dtype=torch.long))
    problems = Problems(goal, faces.face_mask(face).expand(count, -1, -1), torch.arange(count)[:, None])
    return Request(None, None, problems, threat, 1, Dice())


def checked(answer, request):
    return Method("mine", lambda _: answer).run(request).decals


@pytest.mark.parametrize("method", METHODS)
def test_every_method_keeps_its_threat_repeats_and_beats_no_attack(method, model, folder):
    first, again = (
        sp.attack(model, folder, method=method, sources=["speedLimit25"], targets=["speedLimit35"], effort=0.3)
        for _ in range(2)
    )
    assert first.threat == METHODS[method].threat
    assert first.bank.masks.sum() <= first.threat.area * faces.face_mask("rectangle").sum()
    assert first.pictures.images.equal(again.pictures.images)
    assert first.pictures.answers.equal(model.predict(first.pictures.images))
    source, target = model.classes.index("speedLimit25"), model.classes.index("speedLimit35")
    before, after = (
        model(images)[:, [target, source]].diff().mean() for images in (first.pictures.originals, first.pictures.images)
    )
    assert after < before - 1


@given(
    st.sampled_from(list(faces.SHAPES)),
    st.integers(1, 6),
    st.floats(0.005, 1),
    st.sampled_from(["bw", "any"]),
    st.booleans(),
    st.integers(0, 99),
)
def test_proposals_never_leave_the_threat(face, stickers, area, colors, ranked, seed):
    threat, dice = sp.Threat(stickers, area, colors), Dice(seed)
    request = request_for(threat, face, count=3)
    layouts = torch.zeros(3, stickers, 7)
    for _ in range(12):
        gains = dice.normal(3, 4, 32, 32) + 1 if ranked else None
        layouts = Proposer(threat, 1, 16).propose(layouts, request.problems.faces, dice, gains)[:, 0]
        decals = checked(layouts, request)
    assert decals.any()


@pytest.mark.parametrize(
    ("layout", "fault"),
    [
        ([[12, 12, 52, 52, 0, 0, 0]], "too much area"),
        ([[0, 0, 4, 4, 0, 0, 0]], "off the face"),
        ([[30, 30, 34, 34, 1, 0, 0]], "other than black or white"),
        ([[30, 30, 34, 34, 0, 0, 0]] * 2, "overlap"),
        ([[30, 30, 34, 30.4, 0, 0, 0]] * 2, "overlap"),
        ([[30, left, 32, left + 2, 0, 0, 0] for left in range(20, 40, 4)], "too many stickers"),
    ],
)
def test_a_method_that_cheats_is_stopped(layout, fault):
    with pytest.raises(sp.StickerproofError, match=f"mine: broke the threat.*{fault}"):
        checked(torch.tensor([layout]), request_for(sp.Threat()))


def test_a_failed_attack_is_reported_as_failed(model, folder):
    result = sp.attack(model, folder, method=lambda request: torch.zeros(len(request.targets), 1, 7), sources=["stop"])
    assert [pair.succeeded for pair in result.pairs] == [False] * 3
    assert result.u_asr.value == 0


@pytest.mark.parametrize("shape", SHAPES)
def test_shapes_use_their_whole_area_and_no_more(shape):
    face = faces.face_mask("triangle")
    covers = shape_covers(shape, face.expand(5, -1, -1), 0.16, Dice())[:, 0]
    assert covers.sum((1, 2)).tolist() == [int(0.16 * face.sum())] * 5
    assert not (covers * ~face).any()


@pytest.mark.parametrize("style", STYLES)
def test_other_styles_change_photos_within_the_area(style, model, photos):
    few = photos[:4]
    masks = faces.faces_of(model.classes).masks[few.labels]
    problems = Problems(Misread.untargeted(few.labels), masks, torch.arange(4)[:, None])

    def areas(area):
        method = style_method(style, area)
        request = Request(model, observe(few.images, masks, Dice()), problems, method.threat, 1, Dice())
        return method.run(request).decals[:, 3].sum((1, 2)) / masks.sum((1, 2))

    assert 0 < areas(0.16).min() <= areas(0.16).max() <= 0.16
    assert areas(1e-6).max() <= 1e-6


@pytest.mark.parametrize("file", [None, "models/lisa-cnn.onnx"])
def test_stop_signs_on_the_road_fall_to_gradients_and_to_scores_alone(file, real, lisa_cnn, lisa):
    model = sp.load(real / file) if file else lisa_cnn
    result = sp.attack(model, lisa, sources=["stop"], targets=["speedLimit45", "yield", "merge"], effort=0.4)
    assert result.t_asr.hits >= 15
    assert result.t_asr.total == 18


def test_rp2_with_the_authors_mask(real, lisa_cnn):
    data = read_dataset(real / "data/rp2/clean", (32, 32), lisa_cnn.classes)
    every = data.train + data.test
    result = sp.attack(
        lisa_cnn,
        Dataset(every, every, "", ""),
        method="rp2",
        mask=real / "data/rp2/mask.png",
        threat=sp.Threat(6, 0.25, "any"),
        targets=["speedLimit45"],
        photos_per_pair=40,
        digital=True,
    )
    assert result.t_asr.hits >= 36
