import json
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

import stickerproof as sp

pytestmark = pytest.mark.usefixtures("hasty")

EXAMPLES = Path(__file__).parent.parent / "examples"


@pytest.fixture
def run(capsys, monkeypatch):
    """Run an example in this process, which has already imported PyTorch."""

    def printed_by(example, *arguments):
        monkeypatch.setattr(sys, "argv", [example, *map(str, arguments)])
        runpy.run_path(str(EXAMPLES / example), run_name="__main__")
        return capsys.readouterr().out

    return printed_by


def test_an_exported_file_runs_without_stickerproof(model, restorer, safe_onnx, folder):
    files = sorted(folder.glob("*/*.png"))[::8]
    lines = subprocess.check_output([sys.executable, EXAMPLES / "run_exported.py", safe_onnx, *files], text=True)
    assert [line.split("\t")[1] for line in lines.splitlines()] == [
        answer.label for answer in sp.classify(model, files, defense=restorer)
    ]


def test_a_new_defence_shows_in_an_audit(cli, folder, tmp_path, monkeypatch):
    monkeypatch.chdir(EXAMPLES)
    quick = ["--effort", "0.05", "--pairs", "2", "--adaptive-photos", "4"]
    assert cli("audit", "bundled", folder, "-o", tmp_path, "--defense", "new_defense:clip_extremes", *quick).code == 0
    (row,) = json.loads((tmp_path / "results.json").read_text())["defenses"]
    assert (row["name"], row["adaptive"]["accuracy"]["total"]) == ("new_defense:clip_extremes", 4)
    assert len((EXAMPLES / "new_defense.py").read_text().splitlines()) < 20


def test_the_toolbox_can_attack_a_defended_model(run, restorer, folder):
    clean, attacked = map(int, re.findall(r"(\d+) of", run("art_attack.py", "bundled", restorer, folder)))
    assert attacked < clean >= 15


def test_a_hub_model_reads_a_stop_sign(run, real):
    heading, bare, defended = run("hub_model.py", real / "data/rp2/clean-256/stop/15.png").splitlines()
    assert heading == "1000 classes at 224x224"
    assert "street sign" in bare
    assert "street sign" in defended
