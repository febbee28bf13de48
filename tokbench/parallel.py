"""Map a function over shards, in order, on threads, processes or a Dask cluster."""

import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, nullcontext, suppress
from contextvars import ContextVar, copy_context
from dataclasses import dataclass
from functools import cache, partial
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from tokbench.cluster import Cluster, connect
from tokbench.errors import TokbenchError
from tokbench.progress import log

if TYPE_CHECKING:
    import psutil

Item = TypeVar("Item")
Result = TypeVar("Result")

MOST_WORKERS = 1024
# Starting processes costs about as much as working through this many shards.
_FEW_SHARDS = 8


@dataclass(frozen=True)
class _Setting:
    workers: int | None = None
    cluster: Cluster | None = None


_setting: ContextVar[_Setting] = ContextVar("parallel", default=_Setting())  # noqa: B039 (it is frozen)


@contextmanager
def using(workers: int | None = None, scheduler: str | None = None) -> Iterator[None]:
    """Run the bulk work inside this context on so many local workers, or on a Dask scheduler's."""
    if workers is not None and not 1 <= workers <= MOST_WORKERS:
        raise TokbenchError(f"The number of workers must be from 1 to {MOST_WORKERS}, not {workers}.")
    outer = _setting.get()
    with connect(scheduler) if scheduler else nullcontext(outer.cluster) as cluster:
        token = _setting.set(_Setting(workers or outer.workers, cluster))
        try:
            yield
        finally:
            _setting.reset(token)


def worker_count() -> int:
    """How many local workers the current work may use. It is 1 inside a worker."""
    return _setting.get().workers or _count_cores()


@cache
def machine_memory() -> int:
    """In bytes. In a container, it is the container's limit."""
    import psutil

    limits = [psutil.virtual_memory().total]
    for control in ("memory.max", "memory/memory.limit_in_bytes"):
        with suppress(OSError, ValueError):
            limits.append(int(Path("/sys/fs/cgroup", control).read_bytes()))
    return min(limits)


def ordered_map(
    function: Callable[[Item], Result], items: Iterable[Item], *, holds_gil: bool = False, local: bool = False
) -> Iterator[Result]:
    """Yield `function(item)` for each item, in order, with only a few items in flight.

    Work that `holds_gil` goes to processes rather than threads. Unless it is `local`, it goes to the
    cluster if there is one. In both cases the function and the items must pickle.
    """
    cluster, workers = _setting.get().cluster, worker_count()
    work = partial(_as_worker, function)
    if cluster and not local:
        yield from _map_in_order(cluster.make_submit(work), items, 2 * cluster.threads)
        return
    items = iter(items)
    few = _FEW_SHARDS if holds_gil else 1
    first = list(islice(items, few + 1))
    if workers == 1 or len(first) <= few or (holds_gil and _is_daemon()):
        yield from map(function, chain(first, items))
    elif holds_gil:
        yield from _map_in_processes(work, chain(first, items), workers)
    else:
        threads = ThreadPoolExecutor(workers)
        try:
            yield from _map_in_order(partial(threads.submit, work), chain(first, items), 2 * workers)
        finally:
            threads.shutdown(wait=False)


def run_interruptibly(function: Callable[[], Result]) -> Result:
    """Run a long native call on a thread of its own, so that this one still hears Ctrl-C."""
    return run_side_by_side([function], at_once=1)[0]


def run_side_by_side(functions: Sequence[Callable[[], Result]], at_once: int) -> list[Result]:
    """Run long calls on threads, which Ctrl-C doesn't wait for. They start in order, as room is made."""
    futures: list[Future[Result]] = [Future() for _ in functions]

    def work(function: Callable[[], Result], future: Future[Result]) -> None:
        try:
            future.set_result(function())
        except BaseException as error:
            future.set_exception(error)

    def wait_until_running(started: list[Future[Result]], most: int) -> None:
        while len(running := [future for future in started if not future.done()]) > most:
            wait(running, 0.1, FIRST_COMPLETED)  # On Windows, a wait without a time-out can't be interrupted.

    for index, call in enumerate(zip(functions, futures, strict=True)):
        wait_until_running(futures[:index], at_once - 1)
        threading.Thread(target=copy_context().run, args=(work, *call), daemon=True).start()
    wait_until_running(futures, 0)
    return [future.result() for future in futures]


def exit_with_parent(parent: int) -> None:
    """End this process and its workers when the process `parent` ends, however that happens."""
    import psutil

    def watch() -> None:
        with suppress(psutil.Error):
            process = psutil.Process(parent)
            while process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.5)
        kill_tree(psutil.Process())

    threading.Thread(target=watch, daemon=True).start()


def kill_tree(process: "psutil.Process") -> None:
    """End a process and its workers."""
    from psutil import NoSuchProcess

    with suppress(NoSuchProcess):
        for member in [*process.children(recursive=True), process]:
            with suppress(NoSuchProcess):
                member.kill()


def note_undistributed(what: str) -> None:
    if _setting.get().cluster:
        log.warning("%s can't be distributed, so it runs on this machine.", what)


def _is_daemon() -> bool:
    """A daemon, such as a worker of `multiprocessing.Pool`, may not start processes."""
    from multiprocessing import current_process

    return current_process().daemon


def _map_in_processes(
    work: Callable[[Item], Result], items: Iterable[Item], workers: int
) -> Iterator[Result]:
    # Unlike multiprocessing, loky needs no `if __name__ == "__main__"` in the user's script.
    from loky import get_reusable_executor

    pool = get_reusable_executor(workers, initializer=_start_worker, initargs=(os.getpid(),))
    try:
        yield from _map_in_order(partial(pool.submit, work), items, 2 * workers)
    except BrokenExecutor as error:
        raise TokbenchError(
            "A worker process died, perhaps for want of memory. Run this again with fewer --workers."
        ) from error


def _start_worker(parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent handles Ctrl-C.
    exit_with_parent(parent)


def _map_in_order(submit: Callable[[Item], Any], items: Iterable[Item], in_flight: int) -> Iterator[Any]:
    pending: deque[Any] = deque()
    try:
        for item in items:
            pending.append(submit(item))
            if len(pending) > in_flight:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


def _as_worker(function: Callable[[Item], Result], item: Item) -> Result:
    with using(workers=1):
        return function(item)


@cache
def _count_cores() -> int:
    from loky import cpu_count  # It respects a container's quota, which os.cpu_count does not.

    return int(cpu_count())
