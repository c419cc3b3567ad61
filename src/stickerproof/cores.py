"""How to use the processor. Imports no PyTorch, since an exported file runs without it."""

import os
import sys

CHUNK_PIXELS = 256 * 32 * 32  # keeps a small network's activations in a processor's cache


def thread_count() -> int:
    """PyTorch's number of threads, which a user may have set; without PyTorch, the number that it would start with."""
    if torch := sys.modules.get("torch"):
        return torch.get_num_threads()
    asked = os.environ.get("OMP_NUM_THREADS", "")
    allowed = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    return int(asked) if asked.isdecimal() and int(asked) else allowed
