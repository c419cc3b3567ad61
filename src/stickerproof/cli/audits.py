"""Commands that attack a model and report."""

import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

import stickerproof as sp
from stickerproof.cli import options as o
from stickerproof.cli.output import say, show_table
from stickerproof.errors import StickerproofError

if TYPE_CHECKING:
    from stickerproof.evaluation.results import Audit


def _show(result: "Audit", output: Path) -> None:
    from stickerproof.report.text import audit_table

    say(*textwrap.wrap(result.verdict.exposure, 100), "")
    show_table(audit_table(result))
    say("", *textwrap.wrap(result.verdict.advice, 100))
    say(*(f"  {row.command}" for row in result.defenses if row.name == result.verdict.recommended))
    say("", f"Report: {output / 'report.html'}")


def demo(output: o.Folder = Path("stickerproof-demo"), seed: o.Seed = 0, device: o.Device = "auto") -> None:
    """Audit the bundled classifier on built-in signs.

    Example: stickerproof demo -o demo
    """
    _show(sp.demo(output, seed=seed, device=device), output)


@o.grouped
def audit(
    *,
    model: o.ModelOptions,
    data: o.Data,
    output: o.Folder,
    defense: Annotated[
        list[str] | None,
        Option(metavar="D", help="Try these instead of the usual five; 'restorer' fits one. Repeatable."),
    ] = None,
    attacked: Annotated[
        Path | None, Option(metavar="PHOTOS", help="Your own photos of stickered signs, in folders by true class.")
    ] = None,
    bank: o.Bank = None,
    threat: o.ThreatOptions,
    sources: o.Sources = None,
    targets: o.Targets = None,
    face: o.Face = None,
    known_only: o.KnownOnly = False,
    pairs: Annotated[int, Option(help="The most pairs of classes to attack.")] = 120,
    photos_per_pair: o.PhotosPerPair = 6,
    adaptive: Annotated[int, Option(help="How many of the best defences to attack as a whole; 0 for none.")] = 2,
    adaptive_photos: Annotated[int, Option(help="Photos for those attacks.")] = 200,
    prior: Annotated[float, Option(help="The share of signs that are attacked, for PDA.")] = 0.5,
    fail_under: Annotated[
        str | None, Option(metavar="SHARE", help="Exit 1 if the verdict's adaptive accuracy is lower.")
    ] = None,
    effort: o.Effort = 1.0,
    scheduler: o.Scheduler = None,
    seed: o.Seed = 0,
) -> None:
    """Attack a model, try defences, and write a report.

    Example: stickerproof audit model.onnx photos/ -o out
    """
    least = None if fail_under is None else o.share(fail_under, "--fail-under")
    if least and not adaptive:
        raise sp.UsageError("--fail-under needs the adaptive attacks, which --adaptive 0 turns off")
    chosen: dict[str, Any] = {"defenses": defense} if defense else {}
    result = sp.audit(
        model.load(),
        data,
        output,
        threat=threat.over(),
        attacked=attacked,
        bank=bank,
        face=face,
        known_only=known_only,
        sources=sources or (),
        targets=targets or (),
        pairs=pairs,
        photos_per_pair=photos_per_pair,
        adaptive=adaptive,
        adaptive_photos=adaptive_photos,
        prior=prior,
        effort=effort,
        scheduler=scheduler,
        seed=seed,
        **chosen,
    )
    _show(result, output)
    if least and (result.verdict.accuracy or 0) < least:
        raise StickerproofError(f"adaptive accuracy is {result.verdict.accuracy:.3f}, under the required {least:g}")


@o.grouped
def attack(
    *,
    model: o.ModelOptions,
    data: o.Data,
    output: o.Folder,
    method: Annotated[
        str,
        Option(
            metavar="M",
            help="rectangles, rp2, patch, patch-centred or my.module:callable. Each has its default threat.",
        ),
    ] = "rectangles",
    threat: o.ThreatOptions,
    sources: o.Sources = None,
    targets: o.Targets = None,
    untargeted: Annotated[bool, Option("--untargeted", help="Aim at any wrong answer.")] = False,
    digital: Annotated[
        bool, Option("--digital", help="Paste stickers as pixels, without light, blur or slip.")
    ] = False,
    mask: Annotated[Path | None, Option(metavar="FILE", help="For rp2: paint only where this mask is white.")] = None,
    printability: Annotated[float, Option(help="For rp2: the weight of keeping to printable colours.")] = 0,
    face: o.Face = None,
    known_only: o.KnownOnly = False,
    photos_per_pair: o.PhotosPerPair = 6,
    width_mm: o.Width = 750,
    effort: o.Effort = 1.0,
    scheduler: o.Scheduler = None,
    seed: o.Seed = 0,
) -> None:
    """Find stickers that fool a model; write layouts, masks, photos and a mask bank.

    Example: stickerproof attack model.onnx photos/ --source stop --target speedLimit45 -o out
    """
    from stickerproof.attacks.methods import find_method
    from stickerproof.report.text import in_full

    result = sp.attack(
        model.load(),
        data,
        output,
        method=method,
        threat=threat.over(find_method(method).threat),
        sources=sources or (),
        targets=targets or (),
        untargeted=untargeted,
        digital=digital,
        mask=mask,
        printability=printability,
        face=face,
        known_only=known_only,
        photos_per_pair=photos_per_pair,
        width_mm=width_mm,
        effort=effort,
        scheduler=scheduler,
        seed=seed,
    )
    say(f"{'Digital' if digital else 'Simulated'}: {result.threat}.", result.split)
    for pair in result.pairs:
        if not pair.succeeded:
            outcome = (
                in_full(pair.t_asr if pair.target else pair.u_asr) if pair.u_asr.total else "no test photo to try it on"
            )
            say(f"failed: {pair.source} to {pair.target or 'any'}: {outcome}")
    say(f"{sum(pair.succeeded for pair in result.pairs)} of {len(result.pairs)} attacks succeeded.")
    say(f"T-ASR {in_full(result.t_asr)}", f"U-ASR {in_full(result.u_asr)}", f"Layouts: {output / 'layouts.json'}")


@o.grouped
def multi_sticker(
    *,
    model: o.ModelOptions,
    data: o.Data,
    output: o.Folder,
    effort: o.Effort = 1.0,
    scheduler: o.Scheduler = None,
    seed: o.Seed = 0,
) -> None:
    """Zhao and Stamm's Tables 2 to 5 and Figure 1, on close-ups and on your road crops.

    Example: stickerproof reproduce multi-sticker lisa-cnn.onnx lisa/ -o paper
    """
    from stickerproof.commands.reproduce import multi_sticker as run
    from stickerproof.papers.summaries import paper_table

    show_table(paper_table(run(model.load(), data, output, effort=effort, scheduler=scheduler, seed=seed)))
    say("", f"Report: {output / 'report.html'}")
