"""Run a trial's jobs side by side, and keep each outcome so that no finished training is done again."""

import json
import math
import os
import threading
import time
from collections.abc import Iterable
from concurrent.futures import FIRST_EXCEPTION, CancelledError, ThreadPoolExecutor, wait
from pathlib import Path

import numpy as np
import torch
from platformdirs import user_cache_path

from tokbench.display import counted
from tokbench.errors import TokbenchError
from tokbench.files import expand_home, json_bytes, write_files
from tokbench.neural.jobs import Job, Outcome
from tokbench.neural.training import run_job
from tokbench.parallel import machine_memory, worker_count
from tokbench.progress import log, task

# A weight, its gradient and Adam's two averages.
_BYTES_PER_PARAMETER = 16
# What a layer keeps of a token for the backward pass, for each unit of width.
_BYTES_PER_ACTIVATION = 120
_USABLE_MEMORY = 0.6
# The time left is estimated once training has run this long, or has come this far.
_ESTIMATE_AFTER_SECONDS = 3
_ESTIMATE_AFTER_SHARE = 0.05


def open_device(name: str) -> torch.device:
    try:
        device = torch.device(name)
        torch.zeros(1, device=device).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:  # Each kind of device fails in its own way.
        reason = str(error).splitlines()[0].partition(". ")[0].rstrip(".")
        raise TokbenchError(f'PyTorch can\'t use the device "{name}": {reason}. Try --device cpu.') from error
    return device


def cache_folder() -> Path:
    return expand_home(os.environ.get("TOKBENCH_CACHE") or user_cache_path("tokbench", False)) / "trials"


class Runner:
    def __init__(self, device: str = "cpu") -> None:
        self.device = open_device(device)
        self._outcomes: dict[str, Outcome] = {}

    def outcome(self, job: Job) -> Outcome:
        if job.key not in self._outcomes:
            self.run([job])
        return self._outcomes[job.key]

    def run(self, jobs: Iterable[Job]) -> None:
        distinct = {job.key: job for job in jobs}
        self._outcomes |= {key: saved for key in distinct if (saved := self._load(key))}
        waiting = [job for key, job in distinct.items() if key not in self._outcomes]
        if reused := len(distinct) - len(waiting):
            log.info("Reusing %s from %s.", counted(reused, "finished training"), cache_folder())
        if not waiting:
            return
        # The longest first: no core is left idle for long at the end, and their pace decides the estimate.
        waiting.sort(key=lambda job: -job.work)
        at_once = self._choose_concurrency(list(distinct.values()))
        own_threads = torch.get_num_threads()
        try:
            self._run_on_threads(waiting, at_once, threads_each=worker_count() // at_once)
        except torch.OutOfMemoryError as error:
            raise TokbenchError(f"{self.device} ran out of memory. Use a smaller --model.") from error
        finally:
            torch.set_num_threads(own_threads)

    def _choose_concurrency(self, jobs: list[Job]) -> int:
        """A small model gains far more from a core for each job than from sharing out its arithmetic."""
        if self.device.type != "cpu":
            return 1
        largest, usable = max(jobs, key=_estimate_memory), _USABLE_MEMORY * machine_memory()
        needed = _estimate_memory(largest)
        if needed > usable:
            raise TokbenchError(
                f"A {largest.shape} model needs about {needed / 1e9:,.0f} GB to train, which "
                "this machine can't spare. Use a smaller --model or --context."
            )
        return min(len(jobs), worker_count(), int(usable // needed))

    def _run_on_threads(self, jobs: list[Job], at_once: int, threads_each: int) -> None:
        progress = _Progress(jobs, at_once)

        def work(job: Job) -> None:
            torch.set_num_threads(threads_each)
            # The optimizer's averages for rare tokens decay into denormal numbers, which are slow.
            torch.set_flush_denormal(True)
            self._save(job.key, run_job(job, self.device, progress.add))

        pool = ThreadPoolExecutor(at_once)
        try:
            with task(f"Training {counted(len(jobs), 'model')}", progress.total) as advance:
                pending = {pool.submit(work, job) for job in jobs}
                while pending:
                    finished, pending = wait(pending, timeout=0.2, return_when=FIRST_EXCEPTION)
                    for future in finished:
                        future.result()
                    advance(progress.take())
        finally:
            progress.stopped = True
            pool.shutdown(cancel_futures=True)

    def _path(self, key: str) -> Path:
        return cache_folder() / f"{key}.{self.device.type}.json"

    def _load(self, key: str) -> Outcome | None:
        try:
            saved = json.loads(self._path(key).read_bytes())
            return Outcome(np.array(saved["bits"], np.float64), np.array(saved["curve"], np.float64))
        except (OSError, ValueError, KeyError, TypeError):
            return None

    def _save(self, key: str, outcome: Outcome) -> None:
        if not np.isfinite(outcome.curve).all():
            raise TokbenchError("A model's training diverged. Try another --model or --seed.")
        self._outcomes[key] = outcome
        saved = {"bits": outcome.bits.tolist(), "curve": outcome.curve.tolist()}
        try:
            write_files({self._path(key): json_bytes(saved, indent=None)})
        except TokbenchError as error:
            log.warning("A finished training was not saved for reuse. %s", error)


class _Progress:
    """The work that the training threads have done. The main thread shows it, and can stop them."""

    def __init__(self, jobs: list[Job], at_once: int) -> None:
        self.total = sum(job.work for job in jobs)
        self.stopped = False
        self._jobs = len(jobs)
        # The last round takes as long as any, even if it leaves workers idle.
        at_once = min(at_once, len(jobs))
        self._rounds_factor = math.ceil(len(jobs) / at_once) * at_once / len(jobs)
        self._lock = threading.Lock()
        self._done = self._shown = 0
        self._started: float | None = None
        self._estimated = False

    def add(self, work: int) -> None:
        if self.stopped:
            raise CancelledError
        with self._lock:
            self._started = self._started or time.monotonic()
            self._done += work

    def take(self) -> int:
        """The work done since the last call."""
        done = self._done
        if self._started and done and not self._estimated:
            seconds = time.monotonic() - self._started
            if seconds > _ESTIMATE_AFTER_SECONDS or done > _ESTIMATE_AFTER_SHARE * self.total:
                self._estimated = True
                whole = _format_duration(seconds * self._rounds_factor * self.total / done)
                log.info("Training %s will take about %s.", counted(self._jobs, "model"), whole)
        new, self._shown = done - self._shown, done
        return new


def _format_duration(seconds: float) -> str:
    if seconds < 100:
        return counted(math.ceil(seconds), "second")
    if seconds < 2 * 3600:
        return counted(round(seconds / 60), "minute")
    return counted(round(seconds / 3600), "hour")


def _estimate_memory(job: Job) -> int:
    tokens_per_step = job.contexts_per_step * int(job.train.lengths.max())
    activations = tokens_per_step * job.shape.width * job.shape.layers
    parameters = job.shape.parameters(int(np.count_nonzero(job.token_counts)))
    return _BYTES_PER_PARAMETER * parameters + _BYTES_PER_ACTIVATION * activations
