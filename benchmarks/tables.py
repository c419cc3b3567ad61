"""Cells, and the tables on the docs page."""

import os
import platform
import re
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path

from benchmarks.contest import Record
from benchmarks.inputs import ROOT

Table = Iterator[list[str]]  # the headings, then each row

PAGE = ROOT / "docs/speed.md"


def figure(value: float) -> str:
    """Three significant digits for a large value, and two for one under 10."""
    return f"{float(f'{value:.{2 if value < 10 else 3}g}'):,g}"


def duration(seconds: float) -> str:
    if seconds < 1:
        return f"{figure(1000 * seconds)} ms"
    return f"{figure(seconds)} s" if seconds < 100 else f"{seconds / 60:.1f} min"


def megabytes(*records: Record) -> str:
    return " / ".join(f"{record.megabytes:,.0f}" for record in records) + " MB"


def markdown(rows: list[list[str]]) -> str:
    headings, *body = (f"| {' | '.join(row)} |" for row in rows)
    return "\n".join([headings, "|" + "---|" * len(rows[0]), *body])


def machine() -> Table:
    described = Path("/proc/cpuinfo").read_text() if platform.system() == "Linux" else ""
    name = re.search(r"model name\s*: (.*)", described)
    processor = (name[1] if name else platform.processor()) + ", with bfloat16" * ("avx512_bf16" in described)
    libraries = ("torch", "onnxruntime", "opencv-python-headless", "pillow", "adversarial-robustness-toolbox")
    yield ["Processor", "Cores", "Python", *libraries]
    yield [processor, str(os.cpu_count()), platform.python_version(), *map(version, libraries)]


def publish(section: str, table: str, page: Path | None = None) -> None:
    """Replace the table that follows the section's mark."""
    mark = f"<!-- {'generated' if page else 'make bench'}: {section} -->\n"
    page = page or PAGE
    page.write_text(re.sub(rf"{mark}(\|.*\n)*", lambda _: f"{mark}{table}\n", page.read_text()))
