"""A Dask cluster behind the same `submit` that local workers have."""

import pickle
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from tokbench.errors import TokbenchError
from tokbench.extras import require
from tokbench.version import __version__

_CONNECT_SECONDS = 4
# How long a cluster may be without workers: at the start, and in mid-job, when they may be restarting.
_START_SECONDS = 10
_RESTART_SECONDS = 30


@dataclass(frozen=True)
class Cluster:
    client: Any
    threads: int

    def make_submit(self, function: Callable[[Any], Any]) -> Callable[[Any], "_RemoteCall"]:
        # As bytes, Dask neither searches our objects for futures nor rebuilds them. The function is a task's
        # result, so it crosses the network once for each worker, and outlives the worker that holds it.
        dumps = require("cloudpickle", "cluster").dumps
        shared = self.client.submit(bytes, dumps(function), pure=False)
        return lambda item: _RemoteCall(
            self.client, self.client.submit(_call, shared, dumps(item), pure=False)
        )


@dataclass(frozen=True)
class _RemoteCall:
    client: Any
    future: Any

    def result(self) -> Any:
        from distributed import KilledWorker
        from distributed.client import FutureCancelledError

        workers_seen = time.monotonic()
        try:
            while time.monotonic() - workers_seen < _RESTART_SECONDS:
                with suppress(TimeoutError):
                    result, failure = self.future.result(timeout=2)
                    if failure:
                        raise failure
                    return result
                if self.client.nthreads():
                    workers_seen = time.monotonic()
        except KilledWorker as error:
            raise TokbenchError(
                "One shard killed several Dask workers in a row. Give them more memory."
            ) from error
        except (FutureCancelledError, OSError) as error:
            raise TokbenchError("Lost the Dask scheduler. Restart it and run this again.") from error
        raise TokbenchError("The Dask cluster has no workers left. Start some and run this again.")

    def cancel(self) -> None:
        self.future.release()


@contextmanager
def connect(address: str) -> Iterator[Cluster]:
    distributed = require("distributed", "cluster")
    try:
        distributed.comm.get_address_host_port(address)  # A Client fails on a bad one slowly and loudly.
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise TokbenchError(
            f"Can't reach a Dask scheduler at {address}. Start one with `dask scheduler`, and give the "
            "address that it prints, such as tcp://127.0.0.1:8786."
        ) from error
    with client:
        try:
            client.wait_for_workers(1, timeout=_START_SECONDS)
        except TimeoutError:
            raise TokbenchError(
                f"The scheduler has no workers. Start some with `dask worker {address}`."
            ) from None
        _check_versions(client)
        yield Cluster(client, sum(client.nthreads().values()))


def _check_versions(client: Any) -> None:
    # A lambda travels by value, so it also runs on a worker that lacks tokbench.
    answers = client.run(lambda: __import__("tokbench").__version__, on_error="return")
    for worker, answer in answers.items():
        if answer != __version__ and not isinstance(answer, OSError):
            raise TokbenchError(
                f"Install tokbench {__version__} on the Dask worker {worker}. It answered: {answer}"
            )


def _call(function: bytes, item: bytes) -> tuple[Any, TokbenchError | None]:
    try:
        return _unpickle(function)(pickle.loads(item)), None
    except TokbenchError as error:  # Returned, so that the worker logs no traceback for a user's mistake.
        return None, error


@lru_cache(maxsize=2)
def _unpickle(function: bytes) -> Any:
    return pickle.loads(function)
