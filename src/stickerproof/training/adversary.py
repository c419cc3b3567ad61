"""The stickers that training sees: random ones of many looks, and the worst that a search can find.

A network learns whatever gives a simulated sticker away, so blur, brightness, colour and shape all
vary far more here than in the threat.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from stickerproof.attacks.descent import Descent
from stickerproof.attacks.goals import Goal
from stickerproof.attacks.proposals import Proposer
from stickerproof.attacks.request import Problems
from stickerproof.attacks.search import Search, Victim, pick
from stickerproof.compute import Dice
from stickerproof.data.photos import Photos
from stickerproof.data.tensors import quantize
from stickerproof.scene.optics import blur, pixel_grid, sample
from stickerproof.scene.stickers import Scene, draw, fit_to, observe
from stickerproof.scene.threat import Threat
from stickerproof.training.batches import Batch

HARSH = 0.5  # the share of stickers that may be brighter or darker than the photo's light allows
GRAINY = 0.4
RESTART_CHANCE = 0.02
TRIES = 2
THINNING_STEPS, POLISHING_STEPS = 14, 8  # for a scout
LENDERS = 2048  # photos among which a lender is sought


@dataclass(frozen=True)
class Stickered:
    images: Tensor
    cover: Tensor  # (batch, 1, height, width): how much of each pixel is under a sticker


@dataclass(frozen=True)
class Aim:
    """`photos` of each batch get stickers that are searched towards `goal` for one round.

    At times, `scouts` of them get a far longer search, whose finds the others can later borrow.
    A share `faithful` of them match the photo's own light and blur, which is when a sticker is hardest to notice.
    With `focus` above 0, photos on which the search has lately come close are drawn more often.
    """

    goal: type[Goal]
    photos: int
    scouts: int = 0
    faithful: float = 0
    focus: float = 0


class Adversary(nn.Module):
    """Remembers a harmful layout for every photo and aim, and improves it at each visit as the victim learns.

    Its random stickers are drawn from `decals`.
    """

    layouts: Tensor
    danger: Tensor  # (aims, photos), from 0 to 1: how near the layouts have lately come to their goal

    def __init__(self, photos: Photos, faces: Tensor, threat: Threat, aims: Sequence[Aim], decals: Tensor) -> None:
        super().__init__()
        self.labels, self.faces, self.threat, self.aims = photos.labels, faces, threat, aims
        self.register_buffer("layouts", faces.new_zeros(len(aims), len(photos), threat.stickers, 7).float())
        self.register_buffer("danger", self.layouts.new_full((len(aims), len(photos)), 0.5))
        self.decals = decals

    def choose(self, weights: Tensor, count: int, dice: Dice) -> Tensor:
        """Draw a batch's photos by their `weights`: those for each aim in turn, and then the rest."""
        aimed = [
            dice.weighted(weights * (danger + 0.03) ** aim.focus, aim.photos)
            for aim, danger in zip(self.aims, self.danger, strict=True)
        ]
        return torch.cat([*aimed, dice.weighted(weights, count - sum(map(len, aimed)))])

    def visit(
        self, batch: Batch, victim: Victim | None, touched: int, dice: Dice, is_scouting: bool = False
    ) -> Stickered:
        """Put stickers on the first `touched` photos: searched ones for each aim in turn, and then random ones."""
        shares = [aim.faithful for aim in self.aims for _ in range(aim.photos)]
        is_faithful = dice.uniform(0, 1, touched) < F.pad(batch.images.new_tensor(shares), (0, touched - len(shares)))
        scene = _conditions(batch, self.faces[batch.labels[:touched]], is_faithful, dice)
        decals, first = [], 0
        if victim:
            search = Search(victim, scene, Proposer(self.threat, TRIES, pool=32), use_gradient=True)
            for number, aim in enumerate(self.aims):
                rows = torch.arange(first, first := first + aim.photos, device=dice.device)
                decals.append(draw(self._worst(search, number, batch, rows, is_scouting, dice), scene.size))
        decals.append(fit_to(self.decals[dice.integers(len(self.decals), touched - first)], scene.size))
        placed = scene.place(torch.cat(decals))
        cover = F.pad(placed[:, 3:], (0, 0, 0, 0, 0, 0, 0, len(batch.images) - touched))
        grain = _grain(scene.images) * placed[:, 3:] * dice.chance(GRAINY, touched, 1, 1, 1)
        return Stickered(torch.cat([quantize(scene.expose(placed) + grain), batch.images[touched:]]), cover)

    def _worst(self, search: Search, number: int, batch: Batch, rows: Tensor, is_scouting: bool, dice: Dice) -> Tensor:
        """Improve the layouts that the aim of this number remembers for some rows of the batch."""
        aim, memory, danger = self.aims[number], self.layouts[number], self.danger[number]
        indices, labels = batch.indices[rows], batch.labels[rows]
        problems = Problems(aim.goal.untargeted(labels), self.faces[labels], rows[:, None])
        # What is dangerous on one photo tends to be so on others of its class.
        some = dice.integers(len(memory), LENDERS)
        lenders = some[dice.weighted((labels[:, None] == self.labels[some]) * (danger[some] + 0.01).square(), 1)]
        lenders = lenders.where(self.labels[lenders] == labels[:, None], indices[:, None])
        layouts, margins = search.improve(memory[indices], problems, dice, rivals=memory[lenders])
        if scouts := aim.scouts * is_scouting:
            first = problems[torch.arange(scouts, device=dice.device)]
            layouts[:scouts], margins[:scouts] = _scouted(search, layouts[:scouts], first, dice)
        firsts = (indices[:, None] == indices).int().argmax(1)  # two different writes to one slot would race
        memory[indices] = (layouts * ~dice.chance(RESTART_CHANCE, len(labels), 1, 1))[firsts]
        danger[indices] = danger[indices].lerp(torch.sigmoid(1 - margins[firsts] / 1.5), 0.5)
        return layouts


def _scouted(search: Search, layouts: Tensor, problems: Problems, dice: Dice) -> tuple[Tensor, Tensor]:
    """Layouts no worse than these, and their margins. Small changes alone seldom find a new way to forge a sign."""
    descent = Descent(search)
    found = descent.polish(descent.thin_out(layouts, problems, THINNING_STEPS, dice), problems, POLISHING_STEPS)
    both = torch.stack([layouts, found], 1)
    margins, better = search.losses_of_all(both, problems).min(1)
    return pick(both, better), margins


def _grain(images: Tensor) -> Tensor:
    """The photos' own fine texture, from a little way off. A real sticker has it too, so smoothness must be no tell."""
    unit = max(images.shape[2:]) / 32
    fine = images - blur(images, images.new_full((len(images),), 0.8 * unit))
    return fine.clamp(-0.03, 0.03).roll((images.shape[2] // 2, images.shape[3] // 3), (2, 3))


def _conditions(batch: Batch, faces: Tensor, is_faithful: Tensor, dice: Dice) -> Scene:
    """How stickers look on the first photos: as the photo suggests if `is_faithful`, and otherwise anyhow."""
    count = len(faces)
    scene, framing = observe(batch.images[:count], faces, dice), batch.framing[:count]
    any_blur = dice.uniform(-0.5, 1.3, count).clamp(min=0) * (max(scene.size) / 32)
    is_harsh = dice.chance(HARSH, count, 1, 1, 1) & ~is_faithful.view(-1, 1, 1, 1)
    glow, depth = dice.uniform(-0.8, 1.4, 2, count, 1, 1, 1).clamp(0, 1).square() * is_harsh
    white = (scene.white * dice.uniform(0.85, 1.1, count, 1, 1, 1)).clamp(max=1)
    straight = pixel_grid(scene.size, dice.device)
    is_sharp = dice.chance(0.1, count) & ~is_faithful
    return replace(
        scene,
        sigma=torch.where(is_faithful, scene.sigma * dice.uniform(0.7, 1.3, count), any_blur),
        faces=sample(scene.faces, framing),
        white=white + glow * (1 - white),
        black=scene.black * dice.uniform(0.8, 1.4, count, 1, 1, 1) * (1 - depth),
        # Stickers move with the sign when a photo is reframed; a few stay pixel-sharp.
        placement=(scene.placement + framing - straight).lerp(straight, is_sharp.float().view(-1, 1, 1, 1)),
    )
