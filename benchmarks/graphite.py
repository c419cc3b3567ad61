"""Stickers on one photo of a stop sign. There is one turn, which GRAPHITE takes first.

An outcome has, for each target, the share of the face that is covered and the success rate under 100 fresh transforms.
"""

from dataclasses import replace

import numpy as np
import torch
from art.attacks.evasion import GRAPHITEWhiteboxPyTorch
from art.attacks.evasion.graphite.utils import get_transform_params, transform_wb
from torch import Tensor

import stickerproof as sp
from benchmarks.contest import Turn, timed
from benchmarks.inputs import REAL, files_in
from benchmarks.ours import defended
from benchmarks.patches import art_classifier, photos_and_targets
from benchmarks.plain import as_images, network, read
from stickerproof.attacks.goals import Misread
from stickerproof.attacks.methods import METHODS
from stickerproof.attacks.request import Problems, Request
from stickerproof.compute import Dice
from stickerproof.data.faces import GRID, face_mask
from stickerproof.data.tensors import resize
from stickerproof.scene.optics import sample
from stickerproof.scene.stickers import as_pixels, observe
from stickerproof.training.batches import reframe, relight

FACE = face_mask("octagon")
PHOTO = as_images(read(files_in(REAL / "data/rp2/clean-256", 1), GRID)).contiguous()
TRANSFORMS = 20  # its default of 100 takes five times as long
EFFORTS = (0.25, 0.5, 1, 2, 4)

Outcome = list[tuple[float, float]]


def judge(attacked: Tensor, cover: Tensor, target: int) -> tuple[float, float]:
    np.random.seed(1)
    transforms = get_transform_params(100, (-30, 30), (0, 0), (1, 2), *[(-1 / 32, 1 / 32)] * 3, (0, 3), 30, 3)
    views = torch.cat([transform_wb(PHOTO, attacked, cover, one, (32, 32), 0, 1, None) for one in transforms])
    return float(cover[0].sum() / FACE.sum()), float((network(32)(views).argmax(1) == target).float().mean())


def art() -> Turn:
    targets = photos_and_targets()[2]
    attack = GRAPHITEWhiteboxPyTorch(
        art_classifier(), (32, 32), num_xforms=TRANSFORMS, patch_removal_size=8, patch_removal_interval=4
    )

    def fit(target: int) -> Tensor:
        np.random.seed(0)
        torch.manual_seed(0)
        mask = FACE.expand_as(PHOTO).float().numpy()
        return torch.from_numpy(attack.generate(PHOTO.numpy(), np.array([target]), mask=mask))

    def turn(*_: object) -> tuple[float, Outcome]:
        seconds, photos = timed(list, map(fit, targets))
        covers = ((photo != PHOTO).any(1).expand(3, -1, -1).float() for photo in photos)
        return seconds, list(map(judge, photos, covers, targets, strict=True))

    return turn


def ours() -> Turn:
    """Rectangles within GRAPHITE's areas. Effort doubles until they match its mean rate, and every try counts."""
    model, dice, targets = defended(32), Dice(), photos_and_targets()[2]

    def fit(target: int, area: float, effort: float) -> Tensor:
        framing = reframe(64, model.size, dice)
        views = relight(sample(resize(PHOTO, model.size).expand(64, -1, -1, -1), framing, "border"), dice)
        scene = replace(as_pixels(observe(views, torch.ones(64, GRID, GRID), dice)), placement=framing)
        threat, source = sp.Threat(8, area, "any"), model.classes.index("stop")
        problems = Problems(Misread(*torch.tensor([[source], [target]])), FACE[None], torch.arange(64)[None])
        return METHODS["rectangles"].run(Request(model, scene, problems, threat, effort, dice)).decals

    def turn(_: int, __: int, theirs: Outcome) -> tuple[float, Outcome]:
        spent, (areas, rates) = 0.0, zip(*theirs, strict=True)
        for effort in EFFORTS:
            seconds, decals = timed(list, map(fit, targets, areas, [effort] * len(targets), strict=True))
            photos = (PHOTO * (1 - decal[:, 3:]) + decal[:, :3] for decal in decals)
            outcome = list(
                map(judge, photos, (decal[0, 3].expand(3, -1, -1) for decal in decals), targets, strict=True)
            )
            spent += seconds
            if sum(rate for _, rate in outcome) >= sum(rates):
                break
        return spent, outcome

    fit(targets[0], 0.1, 0.01)
    return turn
