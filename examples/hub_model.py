"""A 224 px model from the Hugging Face hub, bare and defended. Needs the hub extra.

python hub_model.py photo.jpg ...
"""

import sys

import stickerproof as sp

model = sp.load("hf:microsoft/resnet-50", device="auto")
print(f"{len(model.classes)} classes at {model.size[0]}x{model.size[1]}")
for defense in (None, "nol-reconst-par6-sf-w4-r0.25"):  # windows scale with the input: 4 px of 32 is 28 of 224
    for answer in sp.classify(model, sys.argv[1:], defense=defense):
        print(defense or "bare", answer.path, answer.label, answer.confidence, sep="\t")
