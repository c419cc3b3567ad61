"""Trials with stickers unlike those of the threat, which show whether a defence has learned stickers or only ours."""

from dataclasses import replace
from functools import partial

import torch
from torch import Tensor

from stickerproof.attacks.goals import Misread
from stickerproof.attacks.request import Method, Problems, Request
from stickerproof.attacks.styles import STYLES, style_method
from stickerproof.compute import Dice
from stickerproof.data.faces import GRID
from stickerproof.data.photos import Photos
from stickerproof.data.tensors import to_bytes
from stickerproof.evaluation.trials import Placed, Trials
from stickerproof.evaluation.unaware import Attacker, PairStickers
from stickerproof.jobs.runner import Jobs, Outcome
from stickerproof.models.classifier import Classifier
from stickerproof.scene.optics import sample, turned_grid
from stickerproof.scene.stickers import Scene, draw, observe, placement_errors

MOST_TILT = 15  # degrees
MOST_TINT = 0.3  # of the way from black or white to any colour


def held_out_styles(attacker: Attacker, photos: Photos, jobs: Jobs, dice: Dice) -> dict[str, Trials]:
    """For each style that training never draws, the random draw that hurts the bare model most on each photo."""
    faces, errors = attacker.faces[photos.labels], placement_errors(len(photos), dice)
    parts = torch.arange(len(photos)).split(Scene.most_photos(photos.size))
    trials = {}
    for style in STYLES:
        method = style_method(style, attacker.threat.area)
        work = [
            partial(_attack, method, attacker.model, photos[rows], faces[rows], errors[rows], dice.fork(style, index))
            for index, rows in enumerate(parts)
        ]
        decals = torch.cat([outcome["decals"] for outcome in jobs.run(f"Style: {style}", work, dice.device)])
        trials[style] = Trials.of(photos, Placed(decals, faces, errors)).answered_by(attacker.model)
    return trials


def _attack(method: Method, model: Classifier, photos: Photos, faces: Tensor, errors: Tensor, dice: Dice) -> Outcome:
    problems = Problems(
        Misread.untargeted(photos.labels), faces, torch.arange(len(photos), device=dice.device)[:, None]
    )
    found = method.run(Request(model, observe(photos.images, faces, errors), problems, method.threat, 1, dice))
    return {"decals": to_bytes(found.decals)}


def variations(model: Classifier, trials: Trials, stickers: PairStickers, dice: Dice) -> dict[str, Trials]:
    """The same rectangles on the same photos: each tilted, each tinted, and put on before the photo is resized."""
    assert trials.placed
    assert stickers.layouts is not None
    is_own = (trials.sources[:, None] == stickers.pairs[:, 0]) & (trials.targets[:, None] == stickers.pairs[:, 1])
    layouts = stickers.layouts[is_own.byte().argmax(1)]
    varied = {
        name: replace(trials, placed=replace(trials.placed, decals=to_bytes(vary(layouts, dice.fork(name)))))
        for name, vary in (("tilted", _tilted), ("tinted", _tinted))
    }
    varied["own resolution"] = replace(trials, native=True)
    return {name: one.answered_by(model) for name, one in varied.items()}


def _tilted(layouts: Tensor, dice: Dice) -> Tensor:
    decals = layouts.new_zeros(len(layouts), 4, GRID, GRID)
    for sticker in layouts.unbind(1):
        centre = ((sticker[:, :2] + sticker[:, 2:4]) / GRID - 1).flip(1)
        grid = turned_grid(
            (GRID, GRID), dice.uniform(-MOST_TILT, MOST_TILT, len(sticker)), torch.ones_like(centre), 0 * centre
        )
        pivot = centre.view(-1, 1, 1, 2)
        layer = sample(
            draw(sticker[:, None]), grid - sample(grid.movedim(3, 1), pivot, "border").view_as(pivot) + pivot
        )
        decals = layer + decals * (1 - layer[:, 3:])
    return decals


def _tinted(layouts: Tensor, dice: Dice) -> Tensor:
    colours = layouts[..., 4:]
    tinted = colours.lerp(dice.uniform(0, 1, *colours.shape), dice.uniform(0, MOST_TINT, *colours.shape[:2], 1))
    return draw(torch.cat([layouts[..., :4], tinted], 2))
