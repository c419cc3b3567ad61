import importlib
import json
import os
import subprocess
import sys
import threading
import time
from functools import partial

import psutil
import pytest
import torch
from distributed import Client, LocalCluster

import stickerproof as sp
from stickerproof.files import write
from stickerproof.jobs import runner
from stickerproof.jobs.fingerprint import fingerprint
from stickerproof.jobs.runner import Jobs

AUDIT = [
    "--effort",
    "0.0004",
    "--adaptive",
    "1",
    "--adaptive-photos",
    "4",
    "--pairs",
    "4",
    "--defense",
    "reconst-seq-rank2",
    "--defense",
    "restorer",
]


def results_in(folder):
    """Everything but timings, and the name of the folder."""
    found = json.loads((folder / "results.json").read_text().replace(str(folder), "out"))
    for row in (found["bare"], *found["defenses"]):
        del row["milliseconds"]
    del found["provenance"]["date"]
    found["verdict"]["advice"] = found["verdict"]["advice"].split("one image takes")[0]
    return found


def finished_jobs(folder):
    return len(list(folder.glob(".work/*.safetensors")))


def audit_killed_twice(folder, output):
    command = [sys.executable, "-m", "stickerproof", "audit", "bundled", folder, "-o", output, *AUDIT]
    for reached in (
        lambda: any(output.glob(".work/*.checkpoint")),
        lambda: finished_jobs(output) >= 12,
    ):
        with subprocess.Popen(command) as process:
            while not reached() and process.poll() is None:
                time.sleep(0.02)
            process.kill()
        assert not (output / "results.json").exists()
    assert b"leaked" not in subprocess.run(command, check=True, capture_output=True).stderr  # Triton's, at exit


def audit_on_a_cluster_that_loses_a_worker(folder, output, cli):
    settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**settings) as cluster, Client(cluster) as client:
        workers = {
            address: psutil.Process(pid) for address, pid in client.run(lambda: __import__("os").getpid()).items()
        }
        killed, done = [], threading.Event()

        def kill_a_busy_worker():
            while not killed and not done.wait(0.02):
                for address in [address for address, tasks in client.processing().items() if tasks][:1]:
                    workers[address].kill()
                    killed.append(address)

        killer = threading.Thread(target=kill_a_busy_worker)
        killer.start()
        try:
            run = cli("audit", "bundled", folder, "-o", output, *AUDIT, "--scheduler", cluster.scheduler_address)
        finally:
            done.set()
            killer.join()
    assert (run.code, len(killed)) == (0, 1)


def test_kills_and_a_lost_worker_leave_an_audits_results_the_same(folder, tmp_path, cli):
    local, clustered = tmp_path / "local", tmp_path / "clustered"
    audit_killed_twice(folder, local)
    audit_on_a_cluster_that_loses_a_worker(folder, clustered, cli)
    assert results_in(local) == results_in(clustered)
    assert finished_jobs(local) == finished_jobs(clustered)


def stamped(value):
    return {"value": value, "time": torch.tensor(time.monotonic_ns())}


def test_only_unchanged_jobs_are_reused(tmp_path):
    first, again, other = (
        Jobs(tmp_path).run("", [partial(stamped, torch.tensor(value))], "cpu")[0] for value in (1, 1, 2)
    )
    assert first["time"] == again["time"] != other["time"]
    assert other["value"] == 2


def test_any_change_changes_the_fingerprint(model, photos):
    nudged = sp.load("bundled")
    assert fingerprint(nudged) == fingerprint(model)
    next(nudged.parameters()).data[0, 0, 0, 0] += 1e-6
    things = [
        model,
        nudged,
        sp.load("bundled", bgr=True),
        sp.load("bundled", classes=model.classes[::-1]),
        photos,
        photos[1:],
        sp.Threat(),
        sp.Threat(area=0.17),
        *(sp.defend(model, name) for name in ("jpeg10", "jpeg11", "nol-remapw-seq2", "nol-remapb-seq2")),
        sp.defend(model, "nol-remapw-seq2", seed=1),
        lambda images: images * 2,
        lambda images: images * 3,
    ]
    assert len({fingerprint(thing) for thing in things}) == len(things)


@pytest.mark.parametrize("ending", [b"", b"\x07" * 8])
def test_a_damaged_job_is_done_again(ending, tmp_path):
    job = partial(stamped, torch.tensor(1))
    Jobs(tmp_path).run("", [job], "cpu")
    (file,) = tmp_path.iterdir()
    file.write_bytes(file.read_bytes()[:-8] + ending)
    assert Jobs(tmp_path).run("", [job], "cpu")[0]["value"] == 1


@pytest.mark.parametrize(
    ("line", "helper"),
    [
        ("import my_helper", "my_helper.py"),
        ("from my_package.parts import helper", "my_package/parts/helper.py"),
        ("from . import helper", "my_package/helper.py"),
    ],
)
def test_editing_a_module_that_a_users_code_imports_changes_the_fingerprint(line, helper, tmp_path, monkeypatch):
    write(tmp_path / "my_package/method.py", f"def attack(request):\n    {line}\n")
    write(tmp_path / helper, "STRENGTH = 1")
    monkeypatch.syspath_prepend(tmp_path)
    for name in ("my_package", "my_package.method"):
        monkeypatch.delitem(sys.modules, name, raising=False)
    method = importlib.import_module("my_package.method").attack
    before = fingerprint(method)
    assert fingerprint(method) == before
    write(tmp_path / helper, "STRENGTH = 2")
    os.utime(tmp_path / helper, (0, 0))
    assert fingerprint(method) != before


def test_a_scheduler_without_workers_says_so(monkeypatch, caplog):
    monkeypatch.setattr(runner, "WORKERS_SECONDS", 0.2)
    with (
        LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None) as cluster,
        caplog.at_level("INFO", "stickerproof"),
        pytest.raises(sp.StickerproofError, match="no worker joined"),
        runner.open_jobs(None, cluster.scheduler_address),
    ):
        pass
    assert "has no workers yet" in caplog.text
