"""The command line: parse arguments, call the library, print. Nothing heavy is imported until a command runs."""

import atexit
import gc
import os
import sys

from cyclopts import App, CycloptsError, Parameter

import stickerproof
from stickerproof.cli import attack, audit, certify, classify, demo, design, export, harden, reproduce, scan, train
from stickerproof.cli.output import complain, on_terminal
from stickerproof.errors import StickerproofError, UsageError

app = App(
    "stickerproof",
    "Keep image classifiers right when someone puts stickers on the object.",
    version=f"stickerproof {stickerproof.__version__}",
    default_parameter=Parameter(negative=(), allow_repeating=True, json_list=False, json_dict=False),
    help_format="plaintext",
    result_action="return_none",
)
for command in (
    demo.demo, audit.audit, classify.classify, scan.scan, attack.attack, harden.harden, train.train,
    design.design, certify.certify, export.export, reproduce.reproduce,
):  # fmt: skip
    app.command(command)
app.register_install_completion_command()


def _skip_last_collection() -> None:
    """Triton, which PyTorch's CUDA build loads for training, would print what is left as pages of leaks."""
    if "triton" not in sys.modules:
        gc.freeze()


def main(arguments: list[str] | None = None) -> None:
    # PyTorch's many long-lived objects would be searched for garbage again and again, and once more at exit.
    gc.set_threshold(50_000)
    atexit.register(_skip_last_collection)
    try:
        with on_terminal():
            app(arguments, exit_on_error=False, print_error=False)
            print(end="", flush=True)
    except BrokenPipeError:
        # The reader, such as `head`, has seen enough. Python would flush to it once more at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except (CycloptsError, StickerproofError, OSError) as error:
        complain(str(error))
        sys.exit(2 if isinstance(error, UsageError | CycloptsError) else 1)
    sys.exit(0)
