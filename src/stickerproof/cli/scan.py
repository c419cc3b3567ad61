"""`stickerproof scan`."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from stickerproof.cli.output import complain, note, printable
from stickerproof.cli.shared import FOLDER, Json, Model, ModelOptions
from stickerproof.settings.scan import ScanSettings

if TYPE_CHECKING:
    from stickerproof.scanning.signs import Sign

Sources = Annotated[list[str], Parameter(metavar="SOURCE...", help="Videos, images, or folders of them.")]


def scan(
    model: Model,
    sources: Sources,
    /,
    *,
    settings: ScanSettings,
    output: Annotated[Path | None, FOLDER] = None,
    as_json: Json = False,
    loading: ModelOptions = ModelOptions(),
) -> None:
    """Find the signs in video or whole frames, and print one answer for each.

    Example: stickerproof scan model.onnx drive.mp4 --detector yolo.onnx --defense restorer.safetensors -o scan
    """
    from stickerproof.commands.scan import signs_and_errors

    count = untrusted = errors = 0
    for found in signs_and_errors(loading.load_unless_plain(model, settings.defense), sources, output, settings):
        if isinstance(found, Exception):
            complain(str(found))
            errors += 1
        else:
            print(json.dumps(vars(found)) if as_json else _line(found), flush=True)
            count, untrusted = count + 1, untrusted + (found.trusted is False)
    note(f"Found {count} sign{'s' * (count != 1)}" + f", {untrusted} not trusted" * (untrusted > 0) + ".")
    if output:
        note(f"Report: {output / 'report.html'}")
    if errors:
        sys.exit(1)


def _line(sign: Sign) -> str:
    cells = [sign.source, f"track {sign.track}", sign.label, f"{sign.confidence:.3f}"]
    if sign.tamper is not None:
        cells.append(f"tamper {sign.tamper:.2f}")
    if sign.trusted is not None:
        cells.append("trusted" if sign.trusted else "NOT TRUSTED")
    cells.append(f"{sign.start:.1f} to {sign.end:.1f} s" if sign.end else "box {},{},{},{}".format(*sign.best_box))
    return "\t".join(map(printable, cells))
