"""Run a command with some of the package's constants changed, to compare choices of design.

python -m benchmarks.tuned redesign.learning.STEPS=8000 design -o out
"""

import importlib
import json
import sys

from stickerproof.cli import main

if __name__ == "__main__":
    words = sys.argv[1:]
    while "=" in words[0]:
        name, value = words.pop(0).split("=")
        module, constant = name.rsplit(".", 1)
        vars(importlib.import_module(f"stickerproof.{module}"))[constant] = json.loads(value)
    main(words)
