"""The child process of a training job: runs the main job, and tells of it in lines of JSON."""

import json
import logging
import os
import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import psutil

import tokbench
from tokbench.progress import Advance, log, shown_by


@dataclass(frozen=True)
class Order:
    """What to do with an upload. `name` is only shown."""

    name: str
    kinds: list[str]
    vocab_size: int | None
    encoding: str | None
    field: str | None


def kill_tree(process: psutil.Process) -> None:
    """End a process and its workers."""
    with suppress(psutil.NoSuchProcess):
        for member in [*process.children(recursive=True), process]:
            with suppress(psutil.NoSuchProcess):
                member.kill()


def _tell(**event: Any) -> None:
    sys.stdout.write(json.dumps(event) + "\n")
    sys.stdout.flush()


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        _tell(note=record.getMessage())


@contextmanager
def _task(description: str, total: int | None) -> Iterator[Advance]:
    done = 0

    def advance(amount: int, new_total: int | None = None, /) -> None:
        nonlocal done, total
        done, total = done + amount, new_total or total
        _tell(task=description, share=min(done / total, 1) if total else None)

    advance(0)
    try:
        yield advance
    finally:
        _tell(ended=description)


def _die_with(server: int) -> None:
    with suppress(psutil.NoSuchProcess):
        psutil.Process(server).wait()
    kill_tree(psutil.Process())


def main(server: int, file: str, order: Order) -> None:
    threading.Thread(target=_die_with, args=(server,), daemon=True).start()
    # Typing in the page comes first.
    if sys.platform == "win32":
        psutil.Process().nice(psutil.BELOW_NORMAL_PRIORITY_CLASS)
    else:
        os.nice(10)
    log.addHandler(_Notes())
    log.setLevel(logging.INFO)
    try:
        with shown_by(_task):
            corpus = tokbench.read_corpus(file, encoding=order.encoding, field=order.field)
            corpus.name = order.name
            tokbench.run(corpus, output=".", kinds=order.kinds, vocab_size=order.vocab_size)
    except tokbench.TokbenchError as error:
        _tell(error=str(error))
    except MemoryError:
        _tell(error="Training ran out of memory. Use a smaller file or fewer kinds.")
    except OSError as error:
        _tell(error=f"Training failed: {error.strerror or error}.")
    except Exception as error:
        traceback.print_exc()
        _tell(error=f"Training failed unexpectedly ({error!r}). The terminal of `tokbench serve` says more.")
    else:
        _tell(finished=True)


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2], Order(**json.loads(sys.argv[3])))
