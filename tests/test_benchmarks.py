"""The benchmarks' own machinery. Nothing here depends on how fast anything is."""

import importlib
import itertools
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


@pytest.fixture
def bench(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    return lambda name: importlib.import_module(f"benchmarks.{name}")


def test_the_page_has_a_table_for_every_section(bench):
    marks = re.findall(r"<!-- make bench: (\w+) -->\n\|", (ROOT / "docs/speed.md").read_text())
    assert sorted(marks) == sorted(bench("__main__").SECTIONS)


def test_publishing_replaces_one_table_alone(bench, tmp_path, monkeypatch):
    tables, page = bench("tables"), tmp_path / "speed.md"
    page.write_text("<!-- make bench: a -->\n| old |\n|---|\n\nProse.\n<!-- make bench: b -->\n| kept |\n")
    monkeypatch.setattr(tables, "PAGE", page)
    tables.publish("a", tables.markdown([["new"], ["1"]]))
    assert page.read_text() == (
        "<!-- make bench: a -->\n| new |\n|---|\n| 1 |\n\nProse.\n<!-- make bench: b -->\n| kept |\n"
    )


def test_a_row_compares_the_times_for_one_answer(bench):
    record, row = bench("contest").Record, bench("baselines").row
    pair = [record([1.0], [[0, 0]]), record([3.0, 3.0], [[0], [0, 0]])]
    assert row("", pair, "")[1:4] == ["500 ms", "2 s", "4"]


def test_only_the_networks_passes_are_timed(bench, model, photos, monkeypatch):
    passes, clock = bench("passes"), itertools.count(1)
    monkeypatch.setattr(passes.time, "perf_counter", lambda: next(clock))
    images = photos.images[:2].requires_grad_()
    images.register_hook(lambda _: [next(clock) for _ in range(100)] and None)  # slow work before the network
    with passes.timing_passes() as watch:
        model(images * 1).sum().backward()
    assert watch.seconds == 2  # one tick forward, and one backward
