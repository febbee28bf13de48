"""Atomic writes: whatever happens, an output is the old one or the new one, whole."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from tokbench.errors import TokbenchError
from tokbench.progress import log

PathLike = str | os.PathLike[str]


def expanded(path: PathLike) -> Path:
    """With `~` as the home folder, which Windows shells and Python leave to the program."""
    return Path(os.path.expanduser(path))  # noqa: PTH111 (Path's own raises for "~notes.txt")


def scratch_folder(purpose: str) -> Path:
    """A new temporary folder, for the caller to remove. Those of killed processes are removed now."""
    import tempfile

    from psutil import pid_exists

    for folder in Path(tempfile.gettempdir()).glob(f"tokbench-{purpose}-*"):
        owner = folder.name.split("-")[2]
        if owner.isdecimal() and not pid_exists(int(owner)):
            shutil.rmtree(folder, ignore_errors=True)
    return Path(tempfile.mkdtemp(prefix=f"tokbench-{purpose}-{os.getpid()}-"))


def with_ending(prefix: PathLike, ending: str) -> Path:
    """`prefix` plus `ending`. `Path.with_suffix` would eat the `.5` of `models/v1.5`."""
    return expanded(os.fspath(prefix) + ending)


def json_bytes(value: Any, indent: int | None = 2) -> bytes:
    """`value` as a JSON file that people can read."""
    # A file name that isn't Unicode holds surrogates; escaped, they are still valid JSON.
    text = json.dumps(value, ensure_ascii=False, indent=indent, allow_nan=False) + "\n"
    return text.encode(errors="backslashreplace")


def write_files(contents: dict[Path, bytes]) -> None:
    """Write files that belong together. Name the one that readers trust last."""
    with replacing(*contents) as drafts:
        for draft, data in zip(drafts, contents.values(), strict=True):
            draft.write_bytes(data)


def write_text(path: PathLike, text: str) -> None:
    write_files({Path(path): text.encode(errors="backslashreplace")})


@contextmanager
def replacing(*paths: PathLike) -> Iterator[list[Path]]:
    """Yield a draft path for each output. If the block ends well, the drafts replace them, in order.

    Writers of one output take turns under a lock. So a draft can have a fixed name, and the next run
    clears the one that a killed run left.
    """
    targets = [expanded(path).resolve() for path in paths]
    if len(set(targets)) < len(targets):
        raise TokbenchError(f"Two outputs would be written to one file ({paths[-1]}). Give each its own.")
    check_writable(*paths)
    drafts = list(map(draft_of, targets))
    try:
        with ExitStack() as stack:
            for target in sorted(targets):
                stack.enter_context(turn_to_write(target))
            for draft in drafts:
                draft.unlink(missing_ok=True)
                stack.callback(draft.unlink, missing_ok=True)
            yield drafts
            for draft, target in zip(drafts, targets, strict=True):
                settle(draft, target)
            for draft, target in zip(drafts, targets, strict=True):
                draft.replace(target)
    except BrokenPipeError:
        raise
    except OSError as error:
        if error.filename and Path(os.fsdecode(error.filename)).parent not in {t.parent for t in targets}:
            raise  # The block failed on some other file.
        raise unwritable(paths[-1], error.strerror or str(error)) from error


def draft_of(target: Path) -> Path:
    return target.with_name(f".{target.name}.draft")


def check_writable(*paths: PathLike) -> None:
    """Refuse outputs that can't be written. Call it before long work, to fail early."""
    for path in map(expanded, paths):
        target = path.resolve()
        if os.fspath(path) == "-" or (path.exists() and not path.is_file()):
            raise unwritable(path, "it is a folder, a device or a pipe, not a file")
        folder = next(parent for parent in target.parents if parent.exists())
        if not folder.is_dir():
            raise unwritable(path, f"{folder} is a file, not a folder")
        if not os.access(folder, os.W_OK):
            raise unwritable(path, f"no permission to write in {folder}")


def unwritable(path: PathLike, reason: str) -> TokbenchError:
    return TokbenchError(f"Can't write {path}: {reason}. Mend that, or choose another place for the output.")


@contextmanager
def turn_to_write(target: Path) -> Iterator[None]:
    from filelock import FileLock, Timeout

    new_folders = [folder for folder in target.parents if not folder.exists()]
    target.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(target.with_name(f".{target.name}.lock"))
    if not os.path.lexists(lock.lock_file):
        Path(lock.lock_file).touch()  # Where no file can be made, filelock would try for ever.
    try:
        lock.acquire(timeout=1)
    except Timeout:
        log.warning("Waiting for another command that is writing %s.", target)
        lock.acquire()
    try:
        yield
    finally:
        # filelock leaves the file behind on POSIX, but checks that the one it locked is still linked.
        with suppress(OSError):
            Path(lock.lock_file).unlink()
        lock.release()
        for folder in new_folders:
            with suppress(OSError):
                folder.rmdir()  # It is empty only if the write failed.


def settle(draft: Path, target: Path) -> None:
    """Put the draft on the disk, where a full disk shows, and give it the old file's permissions."""
    with draft.open("r+b") as file:
        os.fsync(file.fileno())
    if target.exists():
        shutil.copymode(target, draft)
