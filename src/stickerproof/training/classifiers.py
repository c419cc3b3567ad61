"""Train a classifier: plainly, against stickers, or by DOA as a baseline."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from stickerproof.compute import Dice
from stickerproof.data.photos import Photos
from stickerproof.models.architectures import SignNet
from stickerproof.models.network import Network
from stickerproof.scene.threat import Threat
from stickerproof.training.adversary import Adversary
from stickerproof.training.batches import Batch, Batches
from stickerproof.training.loop import Budget, Task, fit

BATCH, STICKERED, AIMED = 128, 110, 66
PLAIN_STEPS = 1500
ROBUST_STEPS = 9000
DOA_STEPS = 200


class Plain(Task):
    description = "Training the classifier"

    def __init__(self, net: nn.Module, batches: Batches) -> None:
        super().__init__()
        self.net, self.batches = net, batches

    def spoil(self, batch: Batch, dice: Dice, done: float) -> Tensor:
        return batch.images

    def loss(self, dice: Dice, done: float) -> Tensor:
        batch = self.batches.draw(BATCH, dice)
        self.net.eval()
        images = self.spoil(batch, dice, done)
        self.net.train()
        return self.weigh(F.cross_entropy(self.net(images), batch.labels, reduction="none", label_smoothing=0.02), done)

    def weigh(self, losses: Tensor, done: float) -> Tensor:
        return losses.mean()


class Robust(Plain):
    description = "Training against stickers"
    filter_rate = 0.03

    def __init__(self, net: nn.Module, batches: Batches, adversary: Adversary) -> None:
        super().__init__(net, batches)
        self.adversary = adversary

    def spoil(self, batch: Batch, dice: Dice, done: float) -> Tensor:
        aimed = AIMED if done > 0.05 else 0  # an untrained network has no weak spot to aim at
        return self.adversary.visit(batch, self.net, aimed, STICKERED - aimed, dice).images

    def weigh(self, losses: Tensor, done: float) -> Tensor:
        """Cap the loss of worst cases (generalised cross-entropy): some hide what the sign means."""
        power = 0.01 + 0.5 * min(1, 3 * done)
        return torch.cat([(1 - (-power * losses[:AIMED]).exp()) / power, losses[AIMED:]]).mean()


class Doa(Plain):
    """Fine-tuning on rectangular occlusion attacks (Wu, Tong and Vorobeychik 2020): 7 px at 32, 30 iterations."""

    description = "Training by DOA"
    filter_rate, other_rate = 0.006, 0.001
    CANDIDATES, ITERATIONS, STRIDE = 10, 30, 2

    def spoil(self, batch: Batch, dice: Dice, done: float) -> Tensor:
        images, labels = batch.images, batch.labels
        side = round(7 * min(images.shape[2:]) / 32)
        energy = F.avg_pool2d(self._gradient(images, labels).square().sum(1), side, self.STRIDE)
        places = F.one_hot(energy.flatten(1).topk(self.CANDIDATES).indices.T, energy[0].numel()).float()
        masks = F.fold(
            places.flatten(0, 1)[:, None].expand(-1, side**2, -1), images.shape[2:], side, stride=self.STRIDE
        )
        masks = masks.unflatten(0, (self.CANDIDATES, -1)).bool()
        with torch.no_grad():
            harm = [
                F.cross_entropy(self.net(images.masked_fill(mask, 0.5)), labels, reduction="none") for mask in masks
            ]
        mask = masks[torch.stack(harm).argmax(0), torch.arange(len(images))]
        images = images.masked_fill(mask, 0.5)
        for _ in range(self.ITERATIONS):
            images = (images + 0.05 * self._gradient(images, labels).sign() * mask).clamp(0, 1)
        return images

    def _gradient(self, images: Tensor, labels: Tensor) -> Tensor:
        images = images.detach().requires_grad_()
        return torch.autograd.grad(F.cross_entropy(self.net(images), labels), images)[0]


def _fresh_net(photos: Photos, dice: Dice) -> SignNet:
    with dice.as_global():
        return SignNet(len(photos.classes), SignNet.side_for(photos.size))


def train_plain(photos: Photos, budget: Budget, dice: Dice, with_renders: bool = True) -> Network:
    net = _fresh_net(photos, dice)
    fit(Plain(net, Batches(photos, dice, with_renders)), PLAIN_STEPS, budget, dice.fork("plain"))
    return Network(net, photos.classes, photos.size)


def train_doa(photos: Photos, budget: Budget, dice: Dice) -> Network:
    model = train_plain(photos, budget.part(0.25), dice)
    fit(Doa(model.net.requires_grad_(), Batches(photos, dice)), DOA_STEPS, budget.part(0.75), dice.fork("doa"))
    return model


def train_robust(photos: Photos, faces: Tensor, threat: Threat, budget: Budget, dice: Dice) -> Network:
    net = _fresh_net(photos, dice)
    batches = Batches(photos, dice)
    task = Robust(net, batches, Adversary(batches.photos, faces, threat, dice.fork("vandal")))
    fit(task, ROBUST_STEPS, budget, dice.fork("robust"))
    return Network(net, photos.classes, photos.size)
