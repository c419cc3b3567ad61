import inspect
import json
import re
import shutil
import subprocess
import sys

import pytest
from PIL import Image

import stickerproof as sp
from stickerproof.scene.artwork import US_SIGNS

pytestmark = pytest.mark.usefixtures("hasty")

COMMANDS = [
    "demo",
    "audit",
    "classify",
    "attack",
    "harden",
    "train",
    "design",
    "certify",
    "export",
    "reproduce multi-sticker",
    "reproduce red",
]


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example(command, cli):
    assert f"Example: stickerproof {command}" in cli(*command.split(), "--help").out


def test_help_imports_nothing_heavy():
    run = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "stickerproof", "audit", "--help"],
        capture_output=True,
        text=True,
        check=True,
    )
    imported = {line.split("|")[-1].strip() for line in run.stderr.splitlines()}
    assert "cyclopts" in imported
    assert not imported & {"torch", "cv2", "numpy"}


def test_a_reader_that_leaves_early_is_no_error(folder):
    command = [sys.executable, "-m", "stickerproof", "classify", "bundled", folder / "stop"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        process.stdout.close()
        assert process.stderr.read().splitlines()[-1] == f"{folder / 'stop'}: 16 images, taken whole."


def test_version_and_public_names(cli):
    assert cli("--version").out == f"stickerproof {sp.__version__}\n"
    assert all(callable(getattr(sp, name)) for name in sp.__all__)
    assert all(inspect.signature(getattr(sp, name)) for name in sp.__all__ if not name.endswith("Error"))


def test_classify_answers_for_the_readable_files(cli, folder, restorer, tmp_path):
    (tmp_path / "bad.png").write_text("no")
    run = cli("classify", "bundled", tmp_path / "bad.png", folder / "stop", "--json", "--defense", restorer)
    lines = [json.loads(line) for line in run.out.splitlines()]
    assert run.code == 1
    assert run.err.splitlines()[1:] == [
        "1 image, taken whole.",
        f"{folder / 'stop'}: 16 images, taken whole.",
        f"error: {tmp_path / 'bad.png'}: is not an image, or is damaged",
    ]
    assert run.err.startswith("The model has 16 classes (addedLane, ")
    assert [line["label"] for line in lines] == ["stop"] * 16
    assert list(lines[0]) == ["path", "label", "confidence", "tamper", "trusted"]
    assert sum(line["tamper"] > 0.5 for line in lines) <= 1


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        ("classify bundled EMPTY", 1, "has no images"),
        ("audit bundled EMPTY -o OUT", 1, "has no images in folders named by class"),
        ("audit bundled DATA -o OUT --defense blur", 2, "choose from: .*medianK"),
        ("audit bundled DATA -o OUT --source cat", 2, "unknown class cat; choose from: addedLane"),
        ("audit bundled DATA -o OUT --area 16", 2, "such as 16%"),
        ("audit bundled DATA -o OUT --face blob", 2, "one of: .*circle"),
        ("attack bundled DATA -o OUT --method magic", 2, "choose from: rectangles, rp2, patch"),
        ("classify resnet DATA", 2, "unknown model"),
        ("classify lisa-cnn DATA", 2, "--weights"),
        ("classify absent.onnx DATA", 1, "absent.onnx.*No such file"),
        ("classify bundled DATA --defense absent:defence", 1, "cannot import"),
        ("classify bundled DATA --device tpu", 2, "choose from: auto, cpu"),
        ("certify bundled DATA", 1, "no certificate.*design.*patchcleanser"),
        ("train DATA -o OUT", 1, "must be a .safetensors file"),
        ("design EMPTY -o OUT", 1, "needs 2 to"),
        ("design -o OUT --patch 90%", 2, "at most 50%"),
    ],
)
def test_mistakes_get_one_clear_line_and_write_nothing(arguments, code, message, cli, folder, tmp_path):
    places = {"EMPTY": tmp_path, "DATA": folder, "OUT": tmp_path / "out"}
    run = cli(*(places.get(word, word) for word in arguments.split()))
    assert (run.code, run.out, run.err.count("error: ")) == (code, "", 1)
    assert re.search(message, run.err.splitlines()[-1])
    assert not list(tmp_path.iterdir())


def test_attack_writes_a_bank_that_classify_uses(cli, folder, tmp_path):
    assert cli("attack", "bundled", folder, "-o", tmp_path, "--effort", "0.1").code == 0
    layouts = json.loads((tmp_path / "layouts.json").read_text())
    assert len(layouts["pairs"]) == len(list(tmp_path.glob("masks/*/*.png"))) == 12
    fooled = [
        answer for answer in sp.classify("bundled", tmp_path / "photos") if answer.label != answer.path.split("/")[-2]
    ]
    assert len(fooled) == layouts["u_asr"]["hits"]
    run = cli("classify", "bundled", folder, "--defense", "reconst-seq-rank3", "--bank", tmp_path / "bank.safetensors")
    assert (run.code, len(run.out.splitlines())) == (0, 64)


def test_class_names_cannot_steer_a_write(model, folder, tmp_path):
    renamed = sp.load("bundled", classes=["../../../up" if name == "keepRight" else name for name in model.classes])
    sp.attack(renamed, folder, tmp_path / "out", sources=["stop"], targets=["../../../up"], effort=0.02)
    assert [path.name for path in tmp_path.iterdir()] == ["out"]
    assert len(list(tmp_path.glob("out/masks/stop/*.png"))) == 1


def test_fail_under_fails_after_writing_the_report(cli, folder, tmp_path):
    run = cli(
        "audit",
        "bundled",
        folder,
        "-o",
        tmp_path,
        "--defense",
        "jpeg90",
        "--effort",
        "0.1",
        "--pairs",
        "2",
        "--adaptive-photos",
        "8",
        "--fail-under",
        "99%",
    )
    assert run.code == 1
    assert "under the required 0.99" in run.err
    assert (tmp_path / "report.html").exists()


def test_design_then_certify(cli, tmp_path):
    (tmp_path / "art").mkdir()
    for name in ("speedLimit25", "speedLimit35", "stop"):
        shutil.copy(US_SIGNS / f"{name}.svg", tmp_path / "art")
    out = tmp_path / "design"
    run = cli("design", tmp_path / "art", "-o", out, "--effort", "0.03", "--attack-views", "3")
    assert (run.code, "Silent errors" in run.out, "Certified accuracy" in run.out) == (0, True, True)
    results = json.loads((out / "results.json").read_text())
    assert results["views"][0]["certified"]["value"] > 0.9
    assert max(results["views"][0]["untrusted"]["value"], results["strangers_trusted"]["value"]) < 0.1
    assert results["attacks"]["certified_broken"]["hits"] == 0 < results["attacks"]["certified_broken"]["total"]
    sign = Image.open(out / "signs/stop.png")
    assert (sign.mode, sign.getpixel((0, 0))[3], len(list(out.glob("print/*")))) == ("RGBA", 0, 6)

    lines = [
        json.loads(line) for line in cli("certify", out / "model.safetensors", out / "signs", "--json").out.splitlines()
    ]
    assert [line["label"] for line in lines] == ["speedLimit25", "speedLimit35", "stop"]
    assert all(line["certified"] and line["trusted"] for line in lines)
    assert lines[2]["patch_pixels"][0] ** 2 >= 0.2 * 0.83 * sign.width**2
    assert lines[0]["patch_pixels"][0] > lines[0]["patch_pixels"][1]


def test_attacked_photos_are_never_written_among_the_users(cli, folder, tmp_path):
    shutil.copytree(folder, tmp_path / "photos")
    assert cli("attack", "bundled", tmp_path / "photos", "-o", tmp_path).code == 2
    assert len(list(tmp_path.rglob("*.png"))) == 64
