"""Stickerproof against a baseline for each job that has one."""

import statistics
import subprocess
import sys
from pathlib import Path

from benchmarks.contest import Call, Record, commands, contest
from benchmarks.inputs import (
    ATTACKED,
    CLASSES,
    CLEAN,
    CROPS,
    DESIGN,
    LISA,
    MODELS,
    PEERS_PYTHON,
    REAL,
    VIEWS,
    WORK,
    files_in,
)
from benchmarks.tables import Table, duration, figure, megabytes

BLIND, SEMI_BLIND = "nol-reconst-par100-sf", "reconst-seq-rank3"
OTHER = LISA / "train"
KINDS = {CLEAN: "clean", OTHER: "other clean", ATTACKED: "attacked"}
HEADINGS = ["Work", "Ours", "Baseline", "Times as fast", "Peak memory", "Quality, ours / baseline"]


def row(title: str, pair: list[Record], quality: str, seconds: list[float] | None = None) -> list[str]:
    ours, theirs = seconds or [record.each for record in pair]
    return [title, duration(ours), duration(theirs), f"{theirs / ours:.3g}", megabytes(*pair), quality]


def same(pair: list[Record]) -> str:
    agreed = [one == other for one, other in zip(*(record.answers for record in pair), strict=True)]
    return f"the same for {sum(agreed):,} of {len(agreed):,}"


def right(pair: list[Record], folder: Path, count: int | None) -> str:
    """Clean accuracy, or DR: accuracy on those attacked photos that fool the bare model."""
    classes = CLASSES.read_text().split()
    truth = [classes.index(file.parent.name) for file in files_in(folder, count)]
    rows = range(len(truth))
    if folder == ATTACKED:
        (bare,) = contest([Call("ours.predict", {"side": 32, "defense": None, "folder": folder, "count": count})], 1)
        rows = [row for row in rows if bare.answers[row] != truth[row]]
    hits = (sum(answers[row] == truth[row] for row in rows) for answers in (record.answers for record in pair))
    shares = " / ".join(f"{hit / len(rows):.3f}" for hit in hits)
    return f"{'DR' if folder == ATTACKED else 'accuracy'} {shares} of {len(rows):,}"


def against_plain(
    defense: str, ours: str, plain: str, photos: dict[str, object], turns: int, **how: bool
) -> list[Record]:
    contest([Call("ours.save_masks", {"side": photos["side"], "defense": defense})], 1)
    return contest([Call(f"ours.{ours}", {"defense": defense, **photos, **how}), Call(f"plain.{plain}", photos)], turns)


def defences() -> Table:
    yield HEADINGS
    for defense, plain, side, folder, count, single in (
        (BLIND, "blind", 32, CLEAN, 160, True),
        (BLIND, "blind", 32, OTHER, 160, True),
        (BLIND, "blind", 32, ATTACKED, 160, True),
        (BLIND, "blind", 32, CLEAN, None, False),
        (BLIND, "blind", 32, ATTACKED, None, False),
        (BLIND, "blind", 224, CLEAN, 12, False),
        (SEMI_BLIND, "semi_blind", 32, CLEAN, None, False),
        (SEMI_BLIND, "semi_blind", 32, ATTACKED, None, False),
        (SEMI_BLIND, "semi_blind", 224, CLEAN, 64, False),
    ):
        pair = against_plain(
            defense, "predict", plain, {"side": side, "folder": folder, "count": count}, 4, single=single
        )
        title = f"`{defense}`, {side} px, {KINDS[folder]}, {'singly' if single else 'batches'}"
        yield row(title, pair, right(pair, folder, count))

    for side, count in ((32, 200), (224, 3)):
        pair = against_plain(
            "patchcleanser", "certify", "all_pairs", {"side": side, "folder": CLEAN, "count": count}, 3
        )
        yield row(f"PatchCleanser's certificate, {side} px", pair, f"{same(pair)}; {sum(pair[1].answers)} certified")

    contest([Call("ours.save_views", {})], 1)
    for folder, count, single in ((VIEWS, 6, True), (VIEWS, 128, False), (CLEAN, 128, False)):
        photos = {"folder": folder, "count": count, "single": single}
        ours = Call("ours.predict", {**photos, "side": 32, "defense": "design", "count": 1000})
        pair = contest([ours, Call("smoothing.art_blocks", photos)], 2)
        title = (
            f"A design's vote on {'its own' if folder == VIEWS else 'other'} signs, {'singly' if single else 'batches'}"
        )
        yield row(f"{title}, against ART", pair, "–")


def deployment() -> Table:
    yield HEADINGS
    for side, model in MODELS.items():
        exporting = ["stickerproof", "export", *model.arguments, "-o"]
        commands(
            [[*exporting, model.exported("bare")], [*exporting, model.exported("safe"), "--defense", model.restorer]], 1
        )
        photos = {"folder": CLEAN, "count": None if side == 32 else 200}
        safe, bare = (Call("plain.onnx_file", {"file": model.exported(kind), **photos}) for kind in ("safe", "bare"))
        contest([Call("ours.save_masks", {"side": side, "defense": BLIND})], 1)
        blind = Call("plain.blind", {**photos, "side": side, "count": 40 if side == 32 else 5})
        ours, *others = contest([safe, bare, blind], 5)
        title = f"Exported restorer, {side} px, singly, against"
        yield row(f"{title} the plain blind defence", [ours, others[1]], "–")
        yield row(f"{title} the bare model", [ours, others[0]], right([ours, others[0]], CLEAN, photos["count"]))

    for side, count in ((32, 10_000), (32, 1), (224, 2000), (224, 1)):
        folder, turns = CROPS / str(count), 1 if count == 2000 else 5
        pair = contest([Call(f"{who}.classify", {"side": side, "folder": folder}) for who in ("ours", "plain")], turns)
        yield _whole_folder(f"`sp.classify`, {count:,} at {side} px", pair)
        ours = ["stickerproof", "classify", *MODELS[side].arguments, folder]
        pair = commands([ours, ["benchmarks.plain", side, folder]], min(turns, 3))
        pair[0].outcomes = [[line.split("\t")[1] for line in lines] for lines in pair[0].outcomes]
        yield _whole_folder(f"`classify`, {count:,} at {side} px, with start-up", pair)


def exports() -> Table:
    """`--device` makes a command open the file as any other model, with PyTorch."""
    yield HEADINGS
    small, frame = MODELS[32], REAL / "data/gtsdb/images/00001.jpg"
    safe, design = small.exported("safe"), WORK / "design.onnx"
    exporting = ["stickerproof", "export"]
    commands(
        [[*exporting, *small.arguments, "--defense", small.restorer, "-o", safe], [*exporting, DESIGN, "-o", design]], 1
    )
    for title, line in (
        ("`classify`, one crop", ["classify", safe, files_in(CLEAN, 1)[0]]),
        ("`scan`, one frame", ["scan", safe, frame, "--detector", REAL / "models/detectors/yolov5n-gtsdb.onnx"]),
    ):
        pair = commands([["stickerproof", *line], ["stickerproof", *line, "--device", "cpu"]], 7)
        yield _whole_folder(f"{title}, with start-up, against the same with PyTorch", pair)

    contest([Call("ours.save_views", {})], 1)
    views = {"folder": VIEWS, "count": 500}
    exported = Call("plain.onnx_file", {"file": design, **views})
    pair = contest([exported, Call("ours.decide_singly", {"side": 32, "defense": "design", **views})], 5)
    yield row("An exported design with its trust, singly, against PyTorch", pair, same(pair))


def _whole_folder(title: str, pair: list[Record]) -> list[str]:
    once = [Record(outcomes=record.outcomes[:1]) for record in pair]
    return row(title, pair, same(once), [statistics.median(record.seconds) for record in pair])


def attacks() -> Table:
    yield HEADINGS
    theirs, ours = contest([Call("patches.art", {}, PEERS_PYTHON), Call("patches.ours", {})], 6)
    wanted = max(theirs.outcomes) - 0.02
    firsts = [next((turn for turn, rate in enumerate(one.outcomes) if rate >= wanted), -1) for one in (ours, theirs)]
    quality = f"success {ours.outcomes[firsts[0]]:.2f} / {theirs.outcomes[firsts[1]]:.2f}"
    seconds = [ours.seconds[firsts[0]], theirs.seconds[firsts[1]]]
    yield row("Patch, 5 targets, against ART", [ours, theirs], quality, seconds)

    pair = contest([Call("graphite.art", {}), Call("graphite.ours", {})], 1)[::-1]
    (our_areas, our_rates), (areas, rates) = (zip(*record.answers, strict=True) for record in pair)
    mean, lower = statistics.mean, sum(one < other for one, other in zip(our_rates, rates, strict=True))
    quality = f"success {mean(our_rates):.2f} / {mean(rates):.2f}, lower on {lower}; "
    quality += f"area {mean(our_areas):.1%} / {mean(areas):.1%}"
    seconds = [record.seconds[0] for record in pair]
    yield row("Stickers, 5 targets, against ART's GRAPHITE", pair, quality, seconds)


def limits() -> Table:
    yield ["Limit", "Measured"]
    line = [sys.executable, "-X", "importtime", "-m", "stickerproof", "--help"]
    imported = {
        text.split("|")[-1].strip()
        for text in subprocess.run(line, capture_output=True, text=True, check=True).stderr.splitlines()
    }
    (record,) = commands([line[-2:]], 3)
    heavy = " and ".join(sorted(imported & {"torch", "cv2"})) or "neither"
    yield [
        "`--help` imports neither PyTorch nor OpenCV",
        f"It imports {heavy}, and takes {duration(min(record.seconds))}",
    ]

    blind, semi_blind = contest([Call("ours.solve_masks", {"defense": name}) for name in (BLIND, SEMI_BLIND)], 1)
    solving = f"{duration(blind.seconds[0])} for 100 blind masks, {duration(semi_blind.seconds[0])} for a bank of 90"
    yield ["Each mask is solved once, at its first use", solving]

    counts = 1, 8, 64
    settings = {"side": 224, "defense": BLIND, "folder": CLEAN}
    records = [contest([Call("ours.predict", {**settings, "count": count})], 1)[0] for count in counts]
    yield [
        "100 masks at 224 px stay under 2 GB",
        f"{megabytes(*records)} for batches of {' / '.join(map(str, counts))}",
    ]

    few, many = commands(
        [["stickerproof", "classify", *MODELS[32].arguments, CROPS / name] for name in ("10000", "100000")], 1
    )
    slower, larger = many.seconds[0] / few.seconds[0], many.megabytes / few.megabytes
    growth = f"{figure(slower)} times the time, {larger:.2f} times the memory"
    yield ["`classify` streams", f"100,000 crops against 10,000: {growth}"]
