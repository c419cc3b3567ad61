"""Output folders from before runs listed their files. There, the run's own record says what it wrote."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

SLACK_SECONDS = 120  # the record was among the last files of a run; what is much newer has been edited
USUAL_TITLES = ["Reconst-Seq-Rank(3)", "NOL-Reconst-Par(100) + SF", "Restorer"]
DEMO_DATA = "renders of the 16 built-in signs"


def unlisted_files(output: Path, command: str) -> list[str]:
    """The files that an earlier Stickerproof's `command` wrote in `output`, and that nobody has changed since."""
    file = output / ("layouts.json" if command == "attack" else "results.json")
    with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):  # then it is no record of ours
        record, ended = json.loads(file.read_bytes()), file.stat().st_mtime + SLACK_SECONDS
        writer = "demo" if record.get("data") == DEMO_DATA else record["format"]
        if record["version"] == 1 and writer == command.removeprefix("reproduce "):
            found = [file, *(path for name in _names(writer, record, output) if (path := output / name).is_file())]
            return [path.relative_to(output).as_posix() for path in found if path.stat().st_mtime <= ended]
    return []


def _names(writer: str, record: dict[str, Any], output: Path) -> list[str]:
    if writer == "attack":
        names = ["stickers.pdf", "bank.safetensors"]
        for pair in record["pairs"]:
            name = f"{pair['source']}/{pair['target'] or 'any'}"
            names += [f"masks/{name}.png", *(f"photos/{name}.{n + 1}.png" for n in range(pair["u_asr"]["total"]))]
        return names
    if writer == "design":
        forms = ("signs/{}.png", "print/{}.svg", "print/{}.pdf")
        signs = [form.format(name) for name in record["box_shares"] for form in forms]
        return ["report.html", "found.png", "model.safetensors", *signs]
    if writer == "demo":
        photos = [f"photos/{file.parent.name}/{file.name}" for file in output.glob("photos/*/*.png")]
        numbered = [name for name in photos if Path(name).stem.isdecimal()]
        return ["report.html", "bank.safetensors", "restorer.safetensors", *numbered]
    # Only an audit of the usual defences surely fitted its restorer and its bank: others may have been given them.
    is_usual = writer == "audit" and [row["title"] for row in record["defenses"]][-3:] == USUAL_TITLES
    return ["report.html", *["bank.safetensors", "restorer.safetensors"] * is_usual]
