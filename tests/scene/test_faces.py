import pytest

from stickerproof.data.faces import faces_of, usual_aspect


@pytest.mark.parametrize(
    ("classes", "face", "shapes"),
    [
        (["Keep right", "No entry", "Stop"], "circle", ["circle", "circle", "octagon"]),
        (["keepRight", "speedLimit35"], "circle", ["circle", "circle"]),
        (["Keep right", "Pedestrian crossing"], None, ["full", "full"]),
        (["Keep right", "Speed limit 35"], None, ["rectangle", "rectangle"]),
    ],
)
def test_a_name_gives_the_us_outline_only_among_us_signs(classes, face, shapes):
    assert faces_of(classes, face).shapes == shapes


def test_a_given_face_is_for_the_strangers_in_a_us_set(model):
    assert faces_of([*model.classes, "roundabout"], "circle").shapes == [*faces_of(model.classes).shapes, "circle"]


def test_a_round_sign_is_not_printed_as_a_us_rectangle():
    assert (usual_aspect("Keep right", "rectangle"), usual_aspect("Keep right", "circle")) == (0.8, 1)
