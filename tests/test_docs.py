"""Run the manual's commands and snippets, page by page, with very little effort."""

import re
import shlex
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

import stickerproof as sp
from stickerproof.commands import demo
from stickerproof.scene.artwork import US_SIGNS

pytestmark = pytest.mark.usefixtures("hasty")

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")), ROOT / "CONTRIBUTING.md"]
HURRY = {
    "audit": {"effort": 0.0004, "pairs": 3, "adaptive_photos": 4},
    "attack": {"effort": 0.01},
    "harden": {"effort": 0.0004},
    "train": {"effort": 0.0004},
    "design": {"effort": 0.001, "attack_views": 0},
}


def blocks(page):
    """Those that need no more than the workspace; `console` blocks show commands for real data."""
    return re.findall(r"^```(sh|python)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.fixture(scope="module")
def exported(model, tmp_path_factory):
    return sp.export(model, tmp_path_factory.mktemp("model") / "model.onnx")


@pytest.fixture
def workspace(exported, folder, tmp_path, monkeypatch):
    shutil.copy(exported, tmp_path)
    for name in ("photos", "stickered"):
        shutil.copytree(folder, tmp_path / name)
    (tmp_path / "artwork").mkdir()
    for name in ("stop", "yield"):
        shutil.copy(US_SIGNS / f"{name}.svg", tmp_path / "artwork")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(demo, "SIGNS_A_CLASS", 1)
    monkeypatch.setattr(demo, "SETTINGS", replace(demo.SETTINGS, **HURRY["audit"]))
    for name, quick in HURRY.items():
        monkeypatch.setattr(sp, name, hurried(getattr(sp, name), quick))


def hurried(function, quick):
    return lambda *arguments, **settings: function(*arguments, **settings | quick)


@pytest.mark.usefixtures("workspace")
@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name)
def test_the_pages_commands_work(page, cli):
    for language, code in blocks(page):
        if language == "python":
            exec(code, {})
        for line in re.findall(r"^stickerproof (.*)", code, re.MULTILINE):
            run = cli(*shlex.split(line, comments=True))
            assert run.code == 0 or "over the allowed" in run.err, f"{line}: {run.err}"
            assert run.out


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
