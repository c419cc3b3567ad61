"""Train a classifier: plainly, or by DOA as a baseline."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from stickerproof.compute import Dice
from stickerproof.data.photos import Photos
from stickerproof.models.architectures import SignNet
from stickerproof.models.network import Network
from stickerproof.training.batches import Batch, Batches
from stickerproof.training.loop import Budget, Task, fit
from stickerproof.training.renders import drawn_renders

BATCH = 128
PLAIN_STEPS = 1500
DOA_STEPS = 200


class Plain(Task):
    description = "Training the classifier"

    def __init__(self, net: nn.Module, batches: Batches) -> None:
        super().__init__()
        self.net, self.batches = net, batches

    def spoil(self, batch: Batch) -> Tensor:
        return batch.images

    def loss(self, dice: Dice, done: float) -> Tensor:
        batch = self.batches.draw(BATCH, dice)
        self.net.eval()
        images = self.spoil(batch)
        self.net.train()
        return F.cross_entropy(self.net(images), batch.labels, label_smoothing=0.02)


class Doa(Plain):
    """Fine-tuning on rectangular occlusion attacks (Wu, Tong and Vorobeychik 2020): 7 px at 32, 30 iterations."""

    description = "Training by DOA"
    filter_rate, other_rate = 0.006, 0.001
    CANDIDATES, ITERATIONS, STRIDE = 10, 30, 2

    def spoil(self, batch: Batch) -> Tensor:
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
    net, renders = _fresh_net(photos, dice), drawn_renders(photos, dice) if with_renders else None
    fit(Plain(net, Batches(photos, renders)), PLAIN_STEPS, budget, dice.fork("plain"))
    return Network(net, photos.classes, photos.size)


def train_doa(photos: Photos, budget: Budget, dice: Dice) -> Network:
    model = train_plain(photos, budget.part(0.25), dice)
    batches = Batches(photos, drawn_renders(photos, dice))
    fit(Doa(model.net.requires_grad_(), batches), DOA_STEPS, budget.part(0.75), dice.fork("doa"))
    return model
