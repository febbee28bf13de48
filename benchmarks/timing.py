"""What the benchmarks share: corpora, timers and a table printer."""

import lzma
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import psutil

SHARED = Path(os.environ.get("TOKBENCH_CORPORA", Path(__file__).resolve().parents[2] / "shared" / "data"))
SCRATCH = Path(tempfile.gettempdir()) / "tokbench-benchmarks"
TOKBENCH = [sys.executable, "-m", "tokbench"]


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    output: str


def corpus(name: str) -> Path:
    """The path of a shared corpus such as `zh/classics.txt`, unpacked if it is only there as .xz."""
    if (SHARED / name).exists():
        return SHARED / name
    path = SCRATCH / name
    if not path.exists():
        if not (SHARED / f"{name}.xz").exists():
            sys.exit(f"{name} is not in {SHARED}. Set TOKBENCH_CORPORA to the folder of corpora.")
        path.parent.mkdir(parents=True, exist_ok=True)
        with lzma.open(SHARED / f"{name}.xz") as packed, path.with_suffix(".part").open("wb") as file:
            shutil.copyfileobj(packed, file)
        path.with_suffix(".part").replace(path)
    return path


def best_of(function: Callable[[], Any], runs: int = 3) -> float:
    """The least wall time of several calls, in seconds."""
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)


def run_command(*arguments: Any, **popen: Any) -> Cost:
    """Run a command to its end. Memory is the peak resident size of it and its children, polled."""
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        start, peak = time.perf_counter(), 0
        process = psutil.Popen([str(argument) for argument in arguments], stdout=out, stderr=err, **popen)
        while True:
            with suppress(psutil.Error):
                peak = max(
                    peak, sum(p.memory_info().rss for p in [process, *process.children(recursive=True)])
                )
            with suppress(psutil.TimeoutExpired):
                code = process.wait(0.02)
                break
        seconds = time.perf_counter() - start
        out.seek(0)
        err.seek(0)
        if code:
            sys.stderr.buffer.write(err.read())
            raise subprocess.CalledProcessError(code, process.args)
        return Cost(seconds, peak / 1e6, out.read().decode())


def print_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Print a Markdown table, each row as soon as it is measured."""
    print("| " + " | ".join(header) + " |\n|" + " --- |" * len(header))
    for row in rows:
        print(
            "| " + " | ".join(f"{cell:,.2f}" if isinstance(cell, float) else str(cell) for cell in row) + " |"
        )
        sys.stdout.flush()
    print()
