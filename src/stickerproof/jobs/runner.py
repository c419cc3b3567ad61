"""Independent jobs that run here or on a Dask cluster. Finished ones are kept, so a killed run resumes."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, as_completed
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor

from stickerproof.compute import release_memory
from stickerproof.errors import StickerproofError, errors_about
from stickerproof.files import write
from stickerproof.jobs.fingerprint import fingerprint
from stickerproof.outputs import Run
from stickerproof.progress import tell, track

type Outcome = dict[str, Tensor]
type Job = Callable[[], Outcome]

WORKERS_SECONDS = 60


@dataclass(frozen=True)
class Jobs:
    """Keeps outcomes in `folder` under a fingerprint of each job, which is a `functools.partial`."""

    folder: Path | None = None
    executor: Executor | None = None

    def run(self, description: str, jobs: Sequence[Job], device: torch.device) -> list[Outcome]:
        files = [self.folder and self.folder / f"{fingerprint(job)}.safetensors" for job in jobs]
        outcomes = {index: kept for index, file in enumerate(files) if file and (kept := _read(file))}
        waiting = [index for index in range(len(jobs)) if index not in outcomes]
        if self.executor:
            futures = {self.executor.submit(_call, jobs[index], torch.get_num_threads()): index for index in waiting}
            finished = ((futures[future], future.result()) for future in as_completed(futures))
        else:
            finished = ((index, jobs[index]()) for index in waiting)
        for index, outcome in track(finished, description, len(waiting)):
            outcomes[index] = outcome
            if file := files[index]:
                _write(file, outcome)
            release_memory()
        return [{name: value.to(device) for name, value in outcomes[index].items()} for index in range(len(jobs))]


def _write(file: Path, outcome: Outcome) -> None:
    tensors = {name: value.cpu().contiguous().clone() for name, value in outcome.items()}
    write(file, safetensors.torch.save(tensors, {"digest": fingerprint(sorted(tensors.items()))}))


def _read(file: Path) -> Outcome | None:
    """A job whose file is missing or damaged is done again."""
    try:
        with safetensors.safe_open(file, "pt") as opened:
            tensors = {name: opened.get_tensor(name).clone() for name in opened.offset_keys()}
            return tensors if opened.metadata() == {"digest": fingerprint(sorted(tensors.items()))} else None
    except OSError, safetensors.SafetensorError:
        return None


def _call(job: Job, threads: int) -> Outcome:
    torch.set_num_threads(threads)  # the number of threads can change how sums round
    return job()


@contextmanager
def open_jobs(run: Run | None, scheduler: str | None = None) -> Iterator[Jobs]:
    """Jobs that are kept with a command's `run`, and run on the Dask scheduler at `scheduler` if there is one."""
    folder = run.work if run else None
    if not scheduler:
        yield Jobs(folder)
        return
    try:
        from distributed import Client
    except ImportError:
        raise StickerproofError('--scheduler needs the cluster extra: pip install ".[cluster]" in a clone') from None
    with errors_about(scheduler, "cannot reach the Dask scheduler"):
        client = Client(scheduler, timeout=15, set_as_default=False)
    with client:
        if not client.nthreads():
            tell(f"{scheduler}: has no workers yet; waiting up to {WORKERS_SECONDS} s for one.")
            with errors_about(scheduler, "no worker joined; start one with `dask worker`, or leave out --scheduler"):
                client.wait_for_workers(1, WORKERS_SECONDS)
        yield Jobs(folder, client.get_executor(pure=False))
