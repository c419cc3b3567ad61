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

for path in sys.argv[2:]:
    photo = ImageOps.exif_transpose(Image.open(path)).convert("RGB").resize((width, height), Image.Resampling.BILINEAR)
    images = np.asarray(photo, np.float32).transpose(2, 0, 1)[None] / 255
    (scores,) = session.run(["scores"], {"images": images})
    print(path, classes[scores.argmax()], f"{np.exp(scores.max()):.3f}", sep="\t")
