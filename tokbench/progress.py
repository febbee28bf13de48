"""Notes and progress. The library only announces them; the command line and the playground show them."""

import logging
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import Protocol

# `info` narrates. `warning` tells of a result that differs from what was asked, so Python users see it too.
log = logging.getLogger("tokbench")


class Advance(Protocol):
    def __call__(self, amount: int, total: int | None = None, /) -> None:
        """Add `amount` to the work done. `total` is for work whose size shows only once it has begun."""


Display = Callable[[str, int | None], AbstractContextManager[Advance]]

_display: ContextVar[Display | None] = ContextVar("display", default=None)


def task(description: str, total: int | None = None) -> AbstractContextManager[Advance]:
    """Announce a stretch of work; the context gives a function that adds to the amount done."""
    display = _display.get()
    return display(description, total) if display else nullcontext(lambda *_: None)


@contextmanager
def shown_by(display: Display | None) -> Iterator[None]:
    """Send the tasks that start inside this context to `display`."""
    token = _display.set(display)
    try:
        yield
    finally:
        _display.reset(token)


@contextmanager
def without_repeats() -> Iterator[None]:
    """Give each warning once. A job of many trainings would otherwise repeat what holds for them all."""
    given = set()

    def is_new(record: logging.LogRecord) -> bool:
        repeated = record.levelno >= logging.WARNING and record.getMessage() in given
        given.add(record.getMessage())
        return not repeated

    log.addFilter(is_new)
    try:
        yield
    finally:
        log.removeFilter(is_new)
