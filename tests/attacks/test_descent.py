"""Descent on stickers, against victims whose worst stickers are known."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import stickerproof as sp
from stickerproof.attacks.boxes import shrunk_to_fit, widened
from stickerproof.attacks.descent import Descent
from stickerproof.attacks.goals import Misread
from stickerproof.attacks.proposals import Proposer
from stickerproof.attacks.request import Method, Problems, Request
from stickerproof.attacks.search import Allowance, Search
from stickerproof.compute import Dice
from stickerproof.data.faces import GRID, SHAPES, face_mask
from stickerproof.scene.stickers import as_pixels, draw, observe

WHOLE = torch.ones(1, 1, GRID, GRID)


def problems_on(faces):
    return Problems(
        Misread.untargeted(torch.zeros(len(faces), dtype=torch.long)), faces, torch.zeros(len(faces), 1).long()
    )


def forging(secret, threat, count=1, allowance=None):
    """A grey sign, and a victim that is the nearer to falling the more the sign looks as `secret` would make it."""
    faces = WHOLE[0].bool().expand(count, -1, -1)
    scene = as_pixels(observe(torch.full((1, 3, GRID, GRID), 0.5), faces[:1], Dice()))
    wanted = scene.stick(draw(torch.tensor([secret])))

    def victim(images):
        distance = (images - wanted).square().mean(1).sum((1, 2)) / 8
        return sp.Decision(torch.stack([distance, 0 * distance], 1))

    return Descent(Search(victim, scene, Proposer(threat), True, allowance or Allowance())), problems_on(faces)


def fitted(rows, faces=WHOLE, budget=GRID**2):
    return shrunk_to_fit(torch.tensor([rows]).float().mT, faces, torch.tensor([budget])).mT[0].tolist()


def test_shrinking_by_hand():
    assert fitted([[0, 0, 10, 10], [2, 8, 12, 20]]) == [[0, 0, 10, 9], [2, 9, 12, 20]]
    assert fitted([[10, 10, 30, 30]], budget=100) == [[15, 15, 25, 25]]
    assert fitted([[20.5, 28, 30, 34.5]], WHOLE * (torch.arange(GRID) < 32)) == [[20.5, 28, 30, 32]]
    assert fitted([[1.5, 2, 9, 9.25], [9, 2, 12, 9]]) == [[1.5, 2, 9, 9.25], [9, 2, 12, 9]]


@given(st.sampled_from(list(SHAPES)), st.integers(1, 8), st.floats(0.005, 1), st.booleans(), st.integers(0, 99))
def test_any_boxes_are_shrunk_into_the_threat_and_stay_there_when_nudged(face, stickers, area, ties, seed):
    threat, dice, faces = sp.Threat(stickers, area), Dice(seed), face_mask(face).expand(16, -1, -1)
    request, proposer = Request(None, None, problems_on(faces), threat, 1, dice), Proposer(threat, 1, 16)
    boxes = widened(dice.uniform(0, GRID, 16, 2, 2, stickers).sort(1).values.flatten(1, 2), 1)
    boxes = shrunk_to_fit(
        (boxes / 16).round() * 16 if ties else boxes, faces[:, None].float(), proposer.budget(faces[:, None])
    )
    layouts = torch.cat([boxes.mT, dice.integers(2, 16, stickers, 1).expand(-1, -1, 3)], 2)
    for _ in range(3):
        assert Method("mine", lambda _, layouts=layouts: layouts).run(request).decals.any()
        layouts = proposer.propose(layouts, faces, dice)[:, 0]


def test_polishing_finds_edges_within_a_cell():
    secret = [[20.5, 14.4, 27.6, 40.5, 0, 0, 0]]
    descent, problems = forging(secret, sp.Threat(1))
    with torch.no_grad():  # as a user's own script may be
        found = descent.polish(torch.tensor([[[24.0, 20, 31, 33, 0, 0, 0]]]), problems, 60)
    assert found[0, 0].tolist() == pytest.approx(secret[0], abs=0.25)


@pytest.mark.parametrize(("colors", "paint"), [("bw", [1, 1, 1]), ("any", [1, 0, 1])])
def test_a_crowd_finds_stickers_that_no_start_was_near(colors, paint):
    descent, problems = forging([[14.0, 16, 22, 34, 0, 0, 0], [36, 38, 50, 46, *paint]], sp.Threat(2, 0.16, colors), 6)
    search, blank = descent.search, descent.search.blank(problems)
    found = descent.polish(descent.thin_out(blank, problems, 24, Dice()), problems, 20)
    alone = descent.polish(blank, problems, 44)
    assert search.losses(found, problems).median() < 0.15 * search.losses(alone, problems).median()


def test_a_descent_stops_when_its_allowance_is_spent_or_its_problem_won():
    secret, start = [[20.0, 14, 28, 40, 0, 0, 0]], torch.tensor([[[24.0, 20, 31, 33, 0, 0, 0]]])
    descent, problems = forging(secret, sp.Threat(1), allowance=Allowance(5))
    descent.polish(start, problems, 60, enough=100)
    assert descent.search.allowance.images == 4
    descent.polish(descent.thin_out(start, problems, 24, Dice()), problems, 60)
    assert descent.search.allowance.images == 0
