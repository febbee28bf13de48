"""The `tokbench` command."""

import atexit
import errno
import gc
import io
import os
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

from tokbench.cli.app import build_app
from tokbench.cli.terminal import narrating, tell
from tokbench.errors import TokbenchError
from tokbench.ownership import protecting_inputs


def main(arguments: Sequence[str] | None = None) -> None:
    if arguments is None and sys.getfilesystemencoding() == "ascii":
        # In a bare C locale, Python can't spell a Chinese argument or file name. Its UTF-8 mode can.
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    if arguments is None:
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # SIGTERM tidies up as Ctrl-C does.
        gc.set_threshold(100_000)  # Or reading a vocabulary sets off the collector hundreds of times.
    # Whatever the locale, Chinese must survive a pipe.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")

    words = sys.argv[1:] if arguments is None else arguments
    app = build_app(*words[:1])
    try:
        with narrating(), protecting_inputs():
            # Left to itself, Typer expands wildcards on Windows, in a text to encode as well.
            app(words, prog_name="tokbench", windows_expand_args=False)
    except TokbenchError as error:
        _fail(str(error))
    except MemoryError:
        _fail("Out of memory. Use a smaller corpus, or a lower --max-memory when training.")
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EFBIG):
            _fail(f"Can't write: {error.strerror}. Free some space, in the system's temporary folder too.")
        _fail(f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror or error}.")
    except SystemExit as exit:
        if exit.code == 130:
            _leave_at_once()
        raise


def _fail(message: str) -> NoReturn:
    tell(f"Error: {message}")
    sys.exit(1)


def _leave_at_once() -> NoReturn:
    """After Ctrl-C, tidy up but don't wait for engines' threads, which can't be stopped."""
    from multiprocessing import active_children

    tell("Interrupted.")
    for worker in active_children():
        worker.terminate()
    atexit._run_exitfuncs()
    os._exit(130)
