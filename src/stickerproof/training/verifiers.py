"""Train a verifier: to read signs through stickers, and to trust only untouched ones."""

import torch
import torch.nn.functional as F
from torch import Tensor

from stickerproof.attacks.goals import Forge, Misread
from stickerproof.compute import Dice
from stickerproof.models.decision import Decision
from stickerproof.models.mark_net import anywhere
from stickerproof.models.predictions import NEVER
from stickerproof.models.verifier_net import PLACES, Reading, VerifierNet
from stickerproof.training.adversary import Adversary, Aim
from stickerproof.training.batches import Batches, corners, relight, turner
from stickerproof.training.loop import Task

STEPS = 5000
AIMS = (Aim(Forge, 44, scouts=12, faithful=0.85, focus=0.7), Aim(Misread, 40, faithful=0.4))
AIMED = sum(aim.photos for aim in AIMS)
TOUCHED = AIMED + 24  # the others have random stickers
SIGNS = TOUCHED + 48  # the others are clean
STRANGERS, TURNED = 8, 4
FORGERS_MARGIN = 4.5  # of trust: about what a long attack gains over the short search that training can afford
STRANGERS_MARGIN = 6  # more, since a threshold falls well below 0 when clean signs vary much
UNLABELLED_MARKS = 3  # of a batch's clean photos, so many may carry real stickers that nobody pointed out


class Verifying(Task):
    description = "Training against stickers"
    filter_rate = 0.03

    def __init__(self, net: VerifierNet, batches: Batches, adversary: Adversary, strangers: Tensor) -> None:
        super().__init__()
        self.net, self.batches, self.adversary = net, batches, adversary
        self.strangers = strangers
        self.boosts = {"net.place_codes": 5}

    def _decide(self, images: Tensor) -> Decision:
        reading = self.net(images)
        return Decision(reading.labels, reading.trust)

    def loss(self, dice: Dice, done: float) -> Tensor:
        batch = self.batches.augment(self.adversary.choose(self.batches.weights, SIGNS, dice), dice)
        self.net.eval()
        victim = self._decide if done > 0.04 else None  # an untrained network has no weak spot to aim at
        # Scouts are dear, so they are kept mostly for late in training.
        signs = self.adversary.visit(batch, victim, TOUCHED, dice, is_scouting=bool(dice.chance(done)))
        self.net.train()
        invented = self.strangers[dice.integers(len(self.strangers), STRANGERS - STRANGERS // 4)] / 255
        foreign = relight(torch.cat([invented, corners(batch.images[: STRANGERS // 4], dice)]), dice)
        turned = turner(slice(TOUCHED - TURNED // 2, TOUCHED + TURNED // 2), dice)
        reading = self.net(torch.cat([signs.images, foreign, turned(signs.images)]))
        cover = torch.cat([signs.cover, torch.zeros_like(foreign[:, :1]), turned(signs.cover)])
        cover, patience = F.adaptive_avg_pool2d(cover, PLACES), min(1, 3 * done)
        return (
            2 * _label_loss(reading, batch.labels, patience)
            + _trust_loss(reading, batch.labels, cover, patience)
            + _mark_loss(reading, cover, patience)
        )


def _label_loss(reading: Reading, labels: Tensor, patience: float) -> Tensor:
    """Some aimed stickers hide what the sign means, so their loss is capped. A stranger is like no class at all."""
    losses = F.cross_entropy(reading.labels[:SIGNS], labels, reduction="none", label_smoothing=0.02)
    undecided = -reading.labels[SIGNS : SIGNS + STRANGERS].log_softmax(1).mean()
    return torch.cat([capped(losses[:AIMED], 0.5 * patience), losses[AIMED:]]).mean() + 0.03 * undecided


def _trust_loss(reading: Reading, labels: Tensor, cover: Tensor, patience: float) -> Tensor:
    """Other classes' trust goes down everywhere. The own class's goes up on clean photos, and down under stickers."""
    trust = reading.trust
    rivals = torch.cat(
        [trust[:SIGNS].scatter(1, labels[:, None], NEVER), trust[SIGNS : SIGNS + STRANGERS] + STRANGERS_MARGIN]
    )
    forged = capped(F.softplus(rivals.logsumexp(1) + FORGERS_MARGIN * patience), 0.1 * patience).mean()
    doubted = capped(F.softplus(-trust[TOUCHED:SIGNS].gather(1, labels[TOUCHED:, None])), 0.15 * patience).mean()
    own_places = reading.places[:SIGNS].take_along_dim(labels.view(-1, 1, 1, 1), 1)
    is_under = cover[:SIGNS] > 0.3
    overlooked = (F.softplus(own_places) * is_under).sum() / is_under.sum().clamp(min=1)
    return 3 * forged + 1.6 * doubted + 0.2 * overlooked


def _mark_loss(reading: Reading, cover: Tensor, patience: float) -> Tensor:
    """The clean photos that look most marked are left out, or real stickers would be learned as clean."""
    missed = F.binary_cross_entropy_with_logits(reading.marks, (2.5 * cover).clamp(0, 1), reduction="none")
    is_tampered = (cover.mean((1, 2, 3)) > 0.002).float()
    tamper = anywhere(reading.marks, discount=2)
    unnoticed = F.binary_cross_entropy_with_logits(tamper, is_tampered, reduction="none")
    losses = 2 * missed.mean((1, 2, 3)) + 0.3 * capped(unnoticed, 0.3)
    suspects = TOUCHED + tamper[TOUCHED:SIGNS].topk(round(UNLABELLED_MARKS * patience)).indices
    return losses.index_fill(0, suspects, 0).mean()


def capped(losses: Tensor, power: float) -> Tensor:
    """Generalised cross-entropy: as it is when small, and never above `1 / power`, so hopeless cases are given up."""
    power = max(power, 0.01)
    return (1 - (-power * losses).exp()) / power
