"""The one error that users see."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager


class TokbenchError(Exception):
    """A mistake that the user can mend. The message says what is wrong and how to mend it."""


@contextmanager
def explaining(explain: Callable[[str], Exception]) -> Iterator[None]:
    """Raise `explain(its message)` for whatever a library raises. A Rust panic isn't even an Exception."""
    try:
        yield
    except (TokbenchError, KeyboardInterrupt, MemoryError):
        raise
    except BaseException as error:
        raise explain(str(error)) from error
