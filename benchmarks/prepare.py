"""Make the inputs that no command makes: a ResNet for LISA's classes, and folders of crops."""

import itertools

import torch
import torch.nn.functional as F
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file, save_file

from benchmarks.inputs import CLASSES, CROPS, LISA, MODELS, REAL, files_in
from benchmarks.networks import ResNet18
from stickerproof.compute import Dice, fast_math, precision
from stickerproof.data.datasets import read_dataset
from stickerproof.training.batches import Batches

STEPS, BATCH = 150, 24


def fine_tune_resnet() -> None:
    net, dice = ResNet18(), Dice()
    published = load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors"))
    net.load_state_dict(published | {"fc.weight": torch.zeros(18, 512), "fc.bias": torch.zeros(18)})
    net.to(memory_format=torch.channels_last)
    batches = Batches(read_dataset(LISA, (224, 224), CLASSES.read_text().split()).train)
    optimizer = torch.optim.Adam(net.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 2e-3, total_steps=STEPS)
    for _ in range(STEPS):
        batch = batches.draw(BATCH, dice)
        with fast_math(), precision(dice.device):
            F.cross_entropy(net(batch.images), batch.labels).backward()
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
    save_file({name: tensor.contiguous() for name, tensor in net.state_dict().items()}, MODELS[224].weights)


def link_crops() -> None:
    crops = files_in(LISA) + files_in(REAL / "data/gtsrb/Train")
    for count in (1, 16, 2000, 10_000, 100_000):
        (CROPS / str(count)).mkdir(parents=True)
        chosen = files_in(LISA, count) if count <= 2000 else itertools.islice(itertools.cycle(crops), count)
        for number, crop in enumerate(chosen):
            (CROPS / str(count) / f"{number:06}.png").symlink_to(crop.resolve())


if __name__ == "__main__":
    if not MODELS[224].weights.exists():
        fine_tune_resnet()
    if not CROPS.exists():
        link_crops()
