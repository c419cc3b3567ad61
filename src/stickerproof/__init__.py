"""Keep image classifiers right when someone puts stickers on the object.

The public names are listed in `__init__.pyi`, and imported on first use, so that `--help` does not wait for PyTorch.
"""

import lazy_loader

from stickerproof.version import VERSION

__version__ = VERSION
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
