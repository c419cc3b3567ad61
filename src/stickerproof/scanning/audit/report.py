"""A pipeline's audit as files: JSON, a page, and the stickered frames that the page shows."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageOps

from stickerproof.data.crops import region
from stickerproof.data.images import encode_png
from stickerproof.files import write, write_json
from stickerproof.report.pages import page
from stickerproof.scanning.audit.results import FORMAT, OUTCOMES, TRIALS, VERSION, Ending, PipelineAudit, SignResult
from stickerproof.scanning.audit.sites import Site, Target
from stickerproof.scanning.audit.summary import HEADINGS
from stickerproof.scanning.audit.trials import Attacker
from stickerproof.scanning.detections import Pixels
from stickerproof.scanning.pictures import SCENE_SIDE, jpeg

OUTPUTS = ("report.html", "results.json", "frames")
COLOURS = {"right": "#12833f", "flagged": "#b86200", "silent": "#d21f30", "hidden": "#4a5260"}
EXAMPLES_AN_OUTCOME = 3
CLOSE_SIDE = 192


@dataclass(frozen=True)
class Shot:
    """A close-up, and what became of the sign in it."""

    heading: str
    ending: Ending
    picture: bytes


@dataclass(frozen=True)
class Example:
    """`file` holds the whole frame of the last shot."""

    sign: SignResult
    file: str
    scene: bytes
    shots: list[Shot]


def write_report(
    folder: Path, audit: PipelineAudit, attacker: Attacker, targets: Sequence[Target], names: Mapping[str, str]
) -> None:
    """`targets` are the audit's signs, and `names` explain classes. Examples go by the last pipeline's outcomes."""
    write_json(folder / "results.json", {"format": FORMAT, "version": VERSION, **asdict(audit)})
    examples, last = defaultdict(list), audit.pipelines[-1].title
    for outcome in reversed(OUTCOMES):
        ended = {
            number: sign for number, sign in enumerate(audit.signs) if sign.endings[last]["aimed"].outcome == outcome
        }
        for number in _varied(ended, last):
            site = attacker.site(targets[number])
            examples[outcome].append(_example(folder, f"frames/sign{number}.png", ended[number], site))
    values = {"audit": audit, "examples": examples, "trials": TRIALS, "headings": HEADINGS, "colours": COLOURS}
    write(folder / "report.html", page("pipeline", **values, names=names))


def _varied(signs: Mapping[int, SignResult], title: str) -> list[int]:
    """Signs of different classes. Those that were right without stickers come first, and of those the nearest."""

    def merit(number: int) -> tuple[bool, int]:
        left, _, right, _ = signs[number].box
        return signs[number].endings[title]["clean"].outcome == "right", right - left

    best = {signs[number].label: number for number in sorted(signs, key=merit)}
    return sorted(best.values(), key=merit, reverse=True)[:EXAMPLES_AN_OUTCOME]


def _example(folder: Path, file: str, sign: SignResult, site: Site) -> Example:
    *_, last = sign.endings.values()
    endings = {TRIALS[trial]: last[trial] for trial in ("clean", "random")}
    endings |= {f"Aimed at: {title}": by_trial["aimed"] for title, by_trial in sign.endings.items()}
    frames = [site.frame_with(site.close_ups(torch.tensor(one.stickers).view(1, -1, 7))[0]) for one in endings.values()]
    write(folder / file, encode_png(frames[-1]))
    pairs = zip(endings.items(), frames, strict=True)
    shots = [Shot(heading, ending, _close(frame, site, ending)) for (heading, ending), frame in pairs]
    scene = ImageOps.contain(Image.fromarray(frames[-1]), (SCENE_SIDE, SCENE_SIDE), Image.Resampling.HAMMING)
    around = np.array(site.box) * scene.width / site.frame.shape[1] + [-8, -8, 8, 8]
    ImageDraw.Draw(scene).ellipse(around.tolist(), outline="yellow", width=3)
    return Example(sign, file, jpeg(scene, 75), shots)


def _close(frame: Pixels, site: Site, ending: Ending) -> bytes:
    """The sign, with the detector's box if it has one."""
    image = Image.fromarray(frame)
    part = region(image, site.box, 0.2)
    close = ImageOps.contain(image.crop(part), (CLOSE_SIDE, CLOSE_SIDE))
    if ending.box:
        box = (np.array(ending.box) - part[:2] * 2) * close.width / (part[2] - part[0])
        ImageDraw.Draw(close).rectangle(box.tolist(), outline=COLOURS[ending.outcome], width=3)
    return jpeg(close, 90)
