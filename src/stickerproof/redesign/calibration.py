"""Finish a comparison once the signs are final: record each class's looks, and set the thresholds on fresh views."""

from dataclasses import replace

import torch
import torch.nn.functional as F
from torch import Tensor

from stickerproof.compute import Dice
from stickerproof.data.photos import Photos
from stickerproof.data.tensors import to_bytes
from stickerproof.models.decision import Decision
from stickerproof.redesign.aligner import SIDE
from stickerproof.redesign.comparison import CELLS, CHECKS, LOOKS, Comparison, detail_of
from stickerproof.redesign.views import WIDE_CAMERA, develop, take_views
from stickerproof.scene.artwork import Signs
from stickerproof.scene.camera import render, render_approaches
from stickerproof.scene.stickers import fit_to

UNTRUSTED = 0.012  # the share of clean photos, and of clean signs, that the thresholds give up
POOR = 0.15  # the share of a class's views that count as its poor ones
RIDGE = 1e-3  # a variance added in every direction of a unit detail, since a few hundred views cannot measure them all
VIEWS_A_CLASS, FEWEST_VIEWS = 300, 20
APPROACH = (24, 34, 48, 70)  # a sign's width in each frame of a track, in pixels


@torch.no_grad()
def calibrate(comparison: Comparison, signs: Signs, standard: Signs, effort: float, dice: Dice) -> None:
    """`standard` holds the same signs without their patterns."""
    each = max(FEWEST_VIEWS, round(VIEWS_A_CLASS * min(1, effort)))
    count, dice = each * len(signs.names), dice.fork("calibration")
    _record_looks(comparison, signs, standard, each, dice.fork("looks"))
    clean, unpatterned = (
        _fresh_views(*given, dice.fork("thresholds")) for given in ((signs, count), (standard, count // 4))
    )
    _set_thresholds(comparison, clean, unpatterned)

    tracks = render_approaches(_smaller(signs), signs.names, each // 4, SIDE, APPROACH, dice.fork("tracks"))
    frames = tracks.through(comparison).gather(1, tracks.labels[:, None])
    pooled = Decision(frames, frames).by_track(tracks.tracks).trust
    assert pooled is not None
    comparison.track_bonus = -float(pooled.quantile(UNTRUSTED))


def _record_looks(comparison: Comparison, signs: Signs, standard: Signs, each: int, dice: Dice) -> None:
    # Cells at the rim are left out, since the background is blurred into them.
    comparison.faces = (F.avg_pool2d(fit_to(signs.rgba[:, 3:], (SIDE, SIDE)), 4, 2, 1).flatten(1) > 0.85).float()
    on_face = comparison.faces.repeat(1, 3)[:, None]
    own, unpatterned = (
        F.normalize(_details(comparison, some, each, dice) * on_face, dim=2) for some in (signs, standard)
    )
    usual, is_other = own.mean(1), 1 - torch.eye(len(own), device=own.device)
    comparison.looks = _leading(own, LOOKS) * on_face
    comparison.patterns = _discriminant(*(F.normalize(some[..., :CELLS], dim=2) for some in (own, unpatterned)))
    comparison.rivals = _apart(usual * on_face, comparison.looks) * is_other[..., None]


def _details(comparison: Comparison, signs: Signs, each: int, dice: Dice) -> Tensor:
    """The straightened detail of `each` views of every class, (classes, each, any)."""
    camera = replace(WIDE_CAMERA, pixels=(20, 96))
    views = _developed(render(_smaller(signs), signs.names, each * len(signs.names), SIDE, camera, dice), dice)
    details = views.through(lambda images: detail_of(images, comparison.aligner(images)))
    return details.unflatten(0, (each, -1)).transpose(0, 1)


def _leading(details: Tensor, count: int) -> Tensor:
    """Each class's principal directions."""
    return torch.linalg.svd(details, full_matrices=False).Vh[:, :count]


def _discriminant(own: Tensor, others: Tensor) -> Tensor:
    """Fisher's unit direction for telling each class's `own` details from the `others`."""
    means = own.mean(1, keepdim=True), others.mean(1, keepdim=True)
    centred = torch.cat([own - means[0], others - means[1]], 1)
    covariance = centred.mT @ centred / centred.shape[1] + RIDGE * torch.eye(own.shape[2], device=own.device)
    return F.normalize(torch.linalg.solve(covariance, (means[0] - means[1]).mT)[..., 0])


def _apart(details: Tensor, looks: Tensor) -> Tensor:
    """The unit direction of what each class's orthonormal `looks` leave unexplained of its `details`."""
    return F.normalize(details - details @ looks.mT @ looks, dim=2)


def _set_thresholds(comparison: Comparison, clean: Photos, unpatterned: Photos) -> None:
    """Every check gives up the same share of clean photos; but the pattern's must also stop the standard signs.

    A class whose scores vary most gets no more room below its poor views than any other. It would be the easiest to
    forge, and an attacker needs only one.
    """
    scores, standard = _own_scores(comparison, clean), _own_scores(comparison, unpatterned)
    is_pattern = torch.tensor([check == "pattern" for check in CHECKS], device=scores.device)
    floors, poor = standard.mean(1) + 2.5 * standard.std(1), scores.quantile(POOR, dim=1)
    floors = floors.where(is_pattern & (floors < poor), -torch.inf)  # a sign with no room for a pattern has no floor
    for share in torch.linspace(UNTRUSTED, UNTRUSTED / 6, 21).tolist():
        thresholds = poor + (scores - poor[:, None]).flatten(0, 1).quantile(share, dim=0)
        thresholds = thresholds.maximum(floors)
        if (scores <= thresholds[:, None]).any(2).float().mean() <= UNTRUSTED:
            break
    comparison.thresholds, comparison.spreads = thresholds.T, scores.std(1).mean(0)[:, None] + 1e-4


def _own_scores(comparison: Comparison, photos: Photos) -> Tensor:
    """What the checks find for each photo's own class, (classes, photos of each, checks)."""
    scores = photos.through(comparison.scores).take_along_dim(photos.labels.view(-1, 1, 1), 2)[..., 0]
    return scores[photos.labels.argsort(stable=True)].unflatten(0, (len(photos.classes), -1))


def _fresh_views(signs: Signs, count: int, dice: Dice) -> Photos:
    colour, monochrome = (take_views(signs, SIDE, count // 2, is_grey, dice).photos for is_grey in (False, True))
    return _developed(colour + monochrome, dice)


def _developed(photos: Photos, dice: Dice) -> Photos:
    return replace(photos, pixels=photos.through(lambda images: to_bytes(develop(images, dice))))


def _smaller(signs: Signs) -> Signs:
    return replace(signs, rgba=fit_to(signs.rgba, (2 * SIDE, 2 * SIDE)))
