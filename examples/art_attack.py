"""A defended model inside the Adversarial Robustness Toolbox, under its PGD attack on a square patch.

python art_attack.py MODEL RESTORER PHOTOS
"""

import sys

import torch
from art.attacks.evasion import ProjectedGradientDescent
from art.estimators.classification import PyTorchClassifier

import stickerproof as sp
from stickerproof.data.datasets import read_dataset

safe = sp.defend(sp.load(sys.argv[1]), sys.argv[2])
photos = read_dataset(sys.argv[3], safe.size, safe.classes).test[:64]
images, labels = photos.images.numpy(), photos.labels.numpy()

# Scores are log-probabilities, which ART can treat as logits.
classifier = PyTorchClassifier(
    safe, torch.nn.CrossEntropyLoss(), (3, *safe.size), len(safe.classes), clip_values=(0, 1), device_type="cpu"
)
patch = torch.zeros(3, *safe.size, dtype=torch.bool)
patch[:, 10:22, 10:22] = True
attack = ProjectedGradientDescent(classifier, eps=1.0, eps_step=0.1, max_iter=30, verbose=False)
attacked = attack.generate(images, labels, mask=patch.float().numpy())

for name, batch in (("clean", images), ("attacked", attacked)):
    print(f"{name}: {(classifier.predict(batch).argmax(1) == labels).sum()} of {len(labels)} right")
