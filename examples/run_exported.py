"""Classify photos with an exported file, using only ONNX Runtime and Pillow (and NumPy, which the first brings).

python run_exported.py safe.onnx photo.jpg ...
"""

import json
import sys

import numpy as np
import onnxruntime
from PIL import Image, ImageOps

session = onnxruntime.InferenceSession(sys.argv[1])
classes = json.loads(session.get_modelmeta().custom_metadata_map["classes"])
_, _, height, width = session.get_inputs()[0].shape
outputs = [output.name for output in session.get_outputs()]

for path in sys.argv[2:]:
    photo = ImageOps.exif_transpose(Image.open(path)).convert("RGB").resize((width, height), Image.Resampling.BILINEAR)
    images = np.asarray(photo, np.float32).transpose(2, 0, 1)[None] / 255
    answer = dict(zip(outputs, session.run(outputs, {"images": images}), strict=True))
    scores = answer["scores"][0]
    # A bare classifier has no `trusted` output. An untrusted label is only a guess: do not act on it.
    warning = [] if "trusted" not in answer else ["trusted" if answer["trusted"][0] else "NOT TRUSTED"]
    print(path, classes[scores.argmax()], f"{np.exp(scores.max()):.3f}", *warning, sep="\t")
