"""A training job's process: runs the main job, and writes its status as a line of JSON at each change."""

import json
import logging
import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import psutil

import tokbench
from tokbench.parallel import exit_with_parent
from tokbench.progress import Advance, log, shown_by

_tasks: dict[str, float | None] = {}
_notes: list[str] = []


def _emit(**outcome: Any) -> None:
    sys.stdout.write(json.dumps({"tasks": list(_tasks.items()), "notes": _notes, **outcome}) + "\n")
    sys.stdout.flush()


class _NoteHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        _notes.append(record.getMessage())
        _emit()


@contextmanager
def _report_task(description: str, total: int | None) -> Iterator[Advance]:
    done = 0

    def advance(amount: int, new_total: int | None = None, /) -> None:
        nonlocal done, total
        done, total = done + amount, new_total or total
        _tasks[description] = min(done / total, 1) if total else None
        _emit()

    advance(0)
    try:
        yield advance
    finally:
        _tasks.pop(description, None)
        _emit()


def main(
    server: int, place: str, title: str, encoding: str | None, field: str | None, **keywords: Any
) -> None:
    """`keywords` are those of `tokbench.run`."""
    exit_with_parent(server)
    # A low priority keeps the page responsive.
    if sys.platform == "win32":
        psutil.Process().nice(psutil.BELOW_NORMAL_PRIORITY_CLASS)
    else:
        os.nice(10)
    log.addHandler(_NoteHandler())
    log.setLevel(logging.INFO)
    try:
        with shown_by(_report_task):
            corpus = tokbench.read_corpus(place, encoding=encoding, field=field)
            corpus.name = title
            tokbench.run(corpus, ".", **keywords)
    except tokbench.TokbenchError as error:
        _emit(error=str(error))
    except MemoryError:
        _emit(error="Training ran out of memory. Use a smaller file or fewer kinds.")
    except OSError as error:
        _emit(error=f"Training failed: {error.strerror or error}.")
    except Exception as error:
        traceback.print_exc()
        _emit(error=f"Training failed unexpectedly ({error!r}). The terminal of `tokbench serve` says more.")
    else:
        _emit(finished=True)


if __name__ == "__main__":
    main(**json.loads(sys.argv[1]))
