"""Results on standard output, and notes and progress bars on standard error."""

import logging
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from tokbench.display import visible
from tokbench.files import json_bytes
from tokbench.progress import Advance, log, shown_by

_PLAIN_INTERVAL = 5.0


def say(line: str) -> None:
    print(visible(line), flush=True)


def print_json(value: Any, indent: int | None = 2) -> None:
    print_exactly(json_bytes(value, indent).decode())


def print_exactly(text: str) -> None:
    """Write to standard output with no line end added or translated."""
    sys.stdout.flush()
    sys.stdout.buffer.write(text.encode())
    sys.stdout.buffer.flush()


def show(*renderables: Any) -> None:
    """Print strings and Rich objects. Markup is off, but users' text still needs `display.visible`."""
    from rich.console import Console

    # A file or a pipe has no right margin to squeeze a table into.
    width = None if sys.stdout.isatty() else 200
    console = Console(markup=False, emoji=False, highlight=False, width=width)
    for renderable in renderables:
        console.print(renderable, soft_wrap=isinstance(renderable, str))


def tell(message: str) -> None:
    print("\n".join(map(visible, message.split("\n"))), file=sys.stderr, flush=True)


@contextmanager
def narrating() -> Iterator[None]:
    """Show the library's notes and progress while a command runs."""
    handler = _Notes()
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        with shown_by(_Bars().task if sys.stderr.isatty() else _plain_task):
            yield
    finally:
        log.removeHandler(handler)


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        tell(("Note: " if record.levelno >= logging.WARNING else "") + record.getMessage())


class _Bars:
    """One bar for each task under way. They vanish when the last one ends."""

    def __init__(self) -> None:
        self._bars: Any = None

    @contextmanager
    def task(self, description: str, total: int | None) -> Iterator[Advance]:
        from rich import console, progress

        bars = self._bars = self._bars or progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TimeElapsedColumn(),
            console=console.Console(stderr=True),
            transient=True,
            redirect_stdout=False,
        )
        bar = bars.add_task(visible(description), total=total)
        bars.start()
        try:
            yield lambda amount, total=None: bars.update(bar, advance=amount, total=total)
        finally:
            bars.remove_task(bar)
            if not bars.tasks:
                bars.stop()


@contextmanager
def _plain_task(description: str, total: int | None) -> Iterator[Advance]:
    """In a log file, a long task leaves a line now and then."""
    done, told = 0, time.monotonic()

    def advance(amount: int, new_total: int | None = None, /) -> None:
        nonlocal done, told, total
        done, total = done + amount, new_total or total
        if time.monotonic() - told > _PLAIN_INTERVAL:
            told = time.monotonic()
            tell(f"{description}: {min(done / total, 1):.0%}" if total else f"{description}...")

    yield advance
