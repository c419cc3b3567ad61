"""An output folder holds one whole run; a command replaces only what it wrote; nothing lands among inputs."""

import json
import os
import shutil
import subprocess
import sys

import pytest

import stickerproof as sp
from stickerproof.files import RUN_MARKER, write
from stickerproof.outputs import LOCK, checkpoints_beside, output_run
from stickerproof.scene.artwork import US_SIGNS


def contents(folder):
    files = (file for file in folder.rglob("*") if file.is_file() and file.name not in (RUN_MARKER, LOCK))
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in files}


def run(folder, files, command="attack", inputs=(), failure=None):
    with output_run(folder, command, {name.split("/")[0] for name in files}, inputs) as staged:
        for name, text in files.items():
            write(staged.folder / name, text)
        if failure:
            raise failure


def test_a_rerun_leaves_nothing_of_the_earlier_one_and_all_of_the_users(tmp_path):
    run(tmp_path, {"report": "1", "bank": "1", "photos/stop/a": "1"})
    (tmp_path / "notes").write_text("mine")
    run(tmp_path, {"report": "2", "photos/yield/b": "2"})
    assert contents(tmp_path) == {"report": b"2", "photos/yield/b": b"2", "notes": b"mine"}
    assert not (tmp_path / "photos/stop").exists()


def test_a_failed_run_leaves_the_earlier_one_whole(tmp_path):
    run(tmp_path, {"report": "1", "results": "1"})
    with pytest.raises(OSError, match="No space"):
        run(tmp_path, {"results": "2"}, failure=OSError(28, "No space left on device"))
    assert contents(tmp_path) == {"report": b"1", "results": b"1"}


def test_a_second_run_is_refused_until_the_first_is_dead(tmp_path):
    script = f"""
from stickerproof.outputs import output_run
with output_run({str(tmp_path)!r}, "attack", ["report"]) as run:
    (run.folder / "report").write_text("1")
    (run.work / "job").write_text("done")
    input("started\\n")
"""
    with subprocess.Popen([sys.executable, "-uc", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as first:
        first.stdout.readline()
        with pytest.raises(sp.UsageError, match="another run is writing there"):
            run(tmp_path, {"report": "2"})
        assert contents(tmp_path) == {".work/staging/report": b"1", ".work/job": b"done"}
        first.kill()
        first.wait()
    run(tmp_path, {"report": "2"})
    assert contents(tmp_path) == {"report": b"2", ".work/job": b"done"}


def test_two_trainings_never_share_checkpoints(cli, folder, tmp_path):
    with checkpoints_beside(tmp_path / "model.safetensors"):
        refused = cli("train", folder, "-o", tmp_path / "model.safetensors", "--effort", "0.002")
    assert (refused.code, "another run is writing there" in refused.err) == (2, True)
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("theirs", ["report", "photos/stop/mine.png"])
def test_what_the_command_did_not_write_is_never_replaced(theirs, tmp_path):
    run(tmp_path, {"report": "1", "photos/stop/a": "1"})
    write(tmp_path / theirs, "mine")
    before = contents(tmp_path)
    with pytest.raises(sp.UsageError, match=f"{theirs}: was not written by attack"):
        run(tmp_path, {"report": "2", "photos/stop/a": "2"})
    assert contents(tmp_path) == before


def test_another_commands_folder_is_refused(tmp_path):
    run(tmp_path, {"layouts": "1"})
    with pytest.raises(sp.UsageError, match="holds a run of attack"):
        run(tmp_path, {"report": "2"}, "audit")


def test_an_earlier_output_that_is_now_an_input_stays(tmp_path):
    run(tmp_path, {"report": "1", "restorer": "1"})
    run(tmp_path, {"report": "2"}, inputs=[tmp_path / "restorer", None, len])
    assert contents(tmp_path) == {"report": b"2", "restorer": b"1"}


def test_a_manifest_cannot_point_outside_its_folder(tmp_path):
    run(tmp_path / "out", {"report": "same"})
    (tmp_path / "other").write_text("same")
    manifest = json.loads((tmp_path / "out" / RUN_MARKER).read_text())
    manifest["files"] += [[name, manifest["files"][0][1]] for name in ("../other", str(tmp_path / "other"))]
    (tmp_path / "out" / RUN_MARKER).write_text(json.dumps(manifest))
    run(tmp_path / "out", {"report": "2"})
    assert (tmp_path / "other").exists()


def test_photos_that_a_table_lists_in_the_output_folder_stay(cli, folder, tmp_path):
    files = sorted(folder.glob("*/*.png"))
    names = [f"photos/{file.parent.name}/{file.name}" for file in files]
    with output_run(tmp_path / "out", "attack", ["photos"]) as staged:
        shutil.copytree(folder, staged.folder / "photos")
    write(tmp_path / "t.csv", "path,label\n" + "".join(f"out/{name},{name.split('/')[1]}\n" for name in names))
    before = contents(tmp_path)
    for output in ("out", "out/photos", "out/photos/stop", "out/photos/stop/new"):
        assert cli("attack", "bundled", tmp_path / "t.csv", "-o", tmp_path / output).code == 2
    assert contents(tmp_path) == before


def test_harden_leaves_an_audits_restorer(cli, folder, restorer, tmp_path):
    run(tmp_path, {"restorer.safetensors": restorer.read_bytes()}, "audit")
    refused = cli("harden", "bundled", folder, "-o", tmp_path / "restorer.safetensors")
    assert (refused.code, "is part of a run of audit" in refused.err) == (2, True)


def test_a_run_from_before_manifests_is_replaced_but_not_what_the_user_added_or_edited(tmp_path):
    record = {"format": "attack", "version": 1, "pairs": [{"source": "a", "target": "b", "u_asr": {"total": 1}}]}
    for name in ("layouts.json", "stickers.pdf", "bank.safetensors", "masks/a/b.png", "photos/a/b.1.png", "notes"):
        write(tmp_path / name, json.dumps(record))
    os.utime(tmp_path / "stickers.pdf", (0, (tmp_path / "layouts.json").stat().st_mtime + 3600))
    with pytest.raises(sp.UsageError, match=r"stickers\.pdf: was not written"):
        run(tmp_path, {"stickers.pdf": "2"})
    with pytest.raises(OSError, match="No space"):
        run(tmp_path, {"layouts.json": "2"}, failure=OSError(28, "No space left on device"))
    run(tmp_path, {"layouts.json": "2", "photos/c": "2"})
    assert sorted(contents(tmp_path)) == ["layouts.json", "notes", "photos/c", "stickers.pdf"]


@pytest.mark.parametrize(
    "line",
    [
        "demo -o .",
        "attack bundled photos -o photos",
        "attack bundled photos -o photos/stop/out",
        "attack bundled photos -o .",
        "design art -o art",
        "design art -o .",
        "audit bundled photos -o .",
        "harden bundled photos -o model.safetensors",
        "train photos -o restorer.safetensors",
        "export bundled -o model.onnx",
        "classify bundled photos -o photos",
    ],
)
def test_no_command_harms_a_project(line, cli, folder, restorer, tmp_path, monkeypatch):
    shutil.copytree(folder, tmp_path / "photos")
    shutil.copy(restorer, tmp_path)
    for name in ("stop", "yield"):
        write(tmp_path / "art" / f"{name}.svg", (US_SIGNS / f"{name}.svg").read_bytes())
    for name in ("model.safetensors", "model.onnx"):
        write(tmp_path / name, "mine")
    monkeypatch.chdir(tmp_path)
    before = contents(tmp_path)
    assert cli(*line.split()).code == 2
    assert contents(tmp_path) == before
