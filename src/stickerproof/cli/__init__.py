"""The command line: parse arguments, call the library, print. Nothing heavy is imported until a command runs."""

import atexit
import gc
import sys
from typing import Annotated

import typer

import stickerproof
from stickerproof.cli import answers, audits, learning, signs
from stickerproof.cli.output import complain, progress_bars
from stickerproof.errors import StickerproofError, UsageError
from stickerproof.progress import showing

app = typer.Typer(
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    audits.demo, audits.audit, answers.classify, audits.attack, learning.harden, learning.train,
    signs.design, answers.certify, learning.export,
):  # fmt: skip
    app.command()(command)
reproduce = typer.Typer(
    no_args_is_help=True, help="Reproduce a paper's tables.\n\nExample: stickerproof reproduce red -o red"
)
reproduce.command()(audits.multi_sticker)
reproduce.command()(signs.red)
app.add_typer(reproduce, name="reproduce")


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"stickerproof {stickerproof.__version__}")
        raise typer.Exit


@app.callback()
def root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Keep image classifiers right when someone puts stickers on the object."""


def main(arguments: list[str] | None = None) -> None:
    # PyTorch's many long-lived objects would be searched for garbage again and again, and once more at exit.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    try:
        with showing(progress_bars):
            app(arguments, prog_name="stickerproof")
    except (StickerproofError, OSError) as error:
        complain(str(error))
        sys.exit(2 if isinstance(error, UsageError) else 1)
