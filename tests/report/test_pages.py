import json
import os
import re
import shutil
import subprocess

import pytest

import stickerproof as sp

HOSTILE = '<b id="x">$\\frac{$ & ..'
# Loads the page at two widths, and writes what a reader would get into its own title.
PROBE = """<iframe src="report.html" width="1200"></iframe><iframe src="report.html" width="380"></iframe>
<script>onload = () => { document.title = JSON.stringify([...frames_()].map(page => ({
  overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
  pictures: [...page.images].filter(image => image.naturalWidth).length,
  broken: [...page.images].filter(image => !image.naturalWidth).length,
  injected: !!page.getElementById("x"),
  first: page.querySelector("section").id,
}))) };
const frames_ = () => [...document.querySelectorAll("iframe")].map(frame => frame.contentDocument)</script>"""


def in_browser(folder):
    browser = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not browser:
        pytest.skip("needs Chromium on the PATH")
    (folder / "probe.html").write_text(PROBE)
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync"
    flags += " allow-file-access-from-files dump-dom" + " no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [
        browser,
        *(f"--{flag}" for flag in flags.split()),
        f"--user-data-dir={folder / 'profile'}",
        (folder / "probe.html").as_uri(),
    ]
    page = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    return json.loads(re.search("<title>(.*?)</title>", page)[1])


def test_the_report_works_wide_and_narrow_and_keeps_names_as_text(model, folder, restorer, tmp_path):
    shutil.copytree(folder, tmp_path / "photos")
    (tmp_path / "photos/stop").rename(tmp_path / "photos" / HOSTILE)
    renamed = sp.load("bundled", classes=[HOSTILE if name == "stop" else name for name in model.classes])
    sp.audit(
        renamed,
        tmp_path / "photos",
        tmp_path,
        defenses=["oracle-remapt", "ol-reconst-par6-mv"],
        effort=0.05,
        adaptive=1,
        adaptive_photos=6,
    )
    html = (tmp_path / "report.html").read_text()
    assert "&lt;b id=" in html
    assert "simulated" in html
    assert not re.search(r"""(src|href)=["'](?!data:)""", html)
    for view in in_browser(tmp_path):
        assert view.pop("pictures") > 40
        assert view == {"overflow": 0, "broken": 0, "injected": False, "first": "verdict"}
