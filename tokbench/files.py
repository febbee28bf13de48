"""The one way to write outputs: whatever happens, an output is the old one or the new one, whole.

An output is a main file and its side files. A file system renames one file at a time, so the rename of the
main file is the commit:

1. Every file is written under a hidden `.new` name, the main one first.
2. The old side files move to hidden `.old` names.
3. The main file takes its place.
4. The new side files take theirs, and the old ones are deleted.

While the main file's `.new` exists the old output counts, and after that the new one. Readers find the side
files with `find_committed`, and the next writer recovers them. Other tools never see old beside new.
"""

import filecmp
import json
import os
import shutil
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tokbench.errors import TokbenchError
from tokbench.ownership import FILE, OutputType, is_input
from tokbench.progress import log

PathLike = str | os.PathLike[str]


def expand_home(path: PathLike) -> Path:
    """With `~` as the home folder, which Windows shells and Python leave to the program."""
    return Path(os.path.expanduser(path))  # noqa: PTH111 (Path's own raises for "~notes.txt")


def make_scratch_folder(purpose: str) -> Path:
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
    return expand_home(os.fspath(prefix) + ending)


def json_bytes(value: Any, indent: int | None = 2) -> bytes:
    """`value` as a JSON file that people can read."""
    # A file name that isn't Unicode holds surrogates; escaped, they are still valid JSON.
    text = json.dumps(value, ensure_ascii=False, indent=indent, allow_nan=False) + "\n"
    return text.encode(errors="backslashreplace")


@dataclass(frozen=True)
class Output:
    type: OutputType
    # The main file comes last.
    paths: Sequence[Path]
    # Side files that may be left unwritten. An earlier output's are then removed.
    optional: Collection[Path] = ()


def check_outputs(*paths: PathLike, type: OutputType = FILE) -> None:
    """Refuse now what a write would refuse. Call it once the inputs are open, and before long work."""
    files = [expand_home(path) for path in paths]
    _check_writable(files)
    for path in reversed(files):
        type.check_replaceable(path)


def write_files(contents: Mapping[Path, bytes], type: OutputType = FILE) -> None:
    """Write files that belong together, the main one last."""
    if contents:
        with replacing_outputs(Output(type, [expand_home(path) for path in contents])) as drafts:
            for path, data in contents.items():
                drafts[expand_home(path)].write_bytes(data)


def write_text(path: PathLike, text: str, type: OutputType = FILE) -> None:
    write_files({Path(path): text.encode(errors="backslashreplace")}, type)


@contextmanager
def replacing(*paths: PathLike, type: OutputType = FILE) -> Iterator[list[Path]]:
    """Check one output's files, the main one last, and yield a draft path for each."""
    check_outputs(*paths, type=type)
    with replacing_outputs(Output(type, [expand_home(path) for path in paths])) as drafts:
        yield list(drafts.values())


@contextmanager
def replacing_outputs(*outputs: Output) -> Iterator[dict[Path, Path]]:
    """Yield the draft path of each file. If the block ends well, all outputs are replaced, and else none.

    Writers of one file take turns under a lock, so a draft can have a fixed name.
    """
    paths = [path for output in outputs for path in output.paths]
    _check_writable(paths)
    targets = [path.resolve() for path in paths]
    try:
        with ExitStack() as stack:
            for target in sorted(targets):
                stack.enter_context(_locking(target))
            for output in outputs:
                _recover(output)
                stack.callback(_recover, output)
                _new(output.paths[-1]).touch()
            yield {path: _new(path) for path in paths}
            _commit(outputs)
    except BrokenPipeError:
        raise
    except OSError as error:
        if error.filename and Path(os.fsdecode(error.filename)).parent not in {t.parent for t in targets}:
            raise  # The block failed on some other file.
        raise _unwritable(paths[-1], error.strerror or str(error)) from error


def find_committed(side: Path, main: Path) -> Path:
    """Where to read the side file that goes with `main`, even if its writer was killed."""
    hidden = _old(side) if _new(main).exists() else _new(side)
    return hidden if hidden.exists() else side


def _commit(outputs: Sequence[Output]) -> None:
    outgoing = [path for output in outputs for path in _prepare(output)]
    mains = [output.paths[-1].resolve() for output in outputs]
    for main in filter(Path.exists, mains[:-1]):
        shutil.copy2(main, _old(main))  # To go back to, should a later output fail.
    done: list[Path] = []
    try:
        for path in outgoing:
            path.resolve().replace(_old(path))
        for path in mains:
            _new(path).replace(path)
            done.append(path)
    except BaseException as error:
        for main in done:
            main.replace(_new(main))
        if isinstance(error, PermissionError):  # Windows can't rename or replace a file that is open.
            raise _unwritable(path, f"{error.strerror}; another program may have it open") from error
        raise


def _prepare(output: Output) -> list[Path]:
    """Check and flush the drafts, and return the old side files that must make way."""
    outgoing = []
    for path in output.paths:
        draft = _new(path)
        if path in output.optional and not draft.exists():
            if output.type.made(path) and not is_input(path):
                outgoing.append(path)
            continue
        with draft.open("r+b") as file:
            os.fsync(file.fileno())  # A full disk may show only now.
        output.type.sign(draft)
        if path.exists():
            is_ours = output.type.has_signed(path) and not is_input(path)
            if not (is_ours or filecmp.cmp(draft, path, shallow=False)):
                output.type.check_replaceable(path)
            shutil.copymode(path, draft)
            outgoing.append(path)
    return [path for path in outgoing if path != output.paths[-1]]


def _recover(output: Output) -> None:
    """Undo a replacement that stopped before its commit, or finish one that stopped after."""
    wanted = _old if _new(output.paths[-1]).exists() else _new
    for path in output.paths:
        if wanted(path).exists() and not path.exists():
            wanted(path).replace(path.resolve())
        _old(path).unlink(missing_ok=True)
        _new(path).unlink(missing_ok=True)


def _new(path: Path) -> Path:
    target = path.resolve()
    return target.with_name(f".{target.name}.new")


def _old(path: Path) -> Path:
    return _new(path).with_suffix(".old")


def _check_writable(paths: Sequence[Path]) -> None:
    if len({path.resolve() for path in paths}) < len(paths):
        raise TokbenchError(f"Two outputs would be written to one file ({paths[-1]}). Give each its own.")
    for path in paths:
        if os.fspath(path) == "-" or (path.exists() and not path.is_file()):
            raise _unwritable(path, "it is a folder, a device or a pipe, not a file")
        folder = next(filter(Path.exists, path.resolve().parents), None)
        if folder is None:
            raise _unwritable(path, "there is no such drive")
        if not folder.is_dir():
            raise _unwritable(path, f"{folder} is a file, not a folder")
        if not os.access(folder, os.W_OK):
            raise _unwritable(path, f"no permission to write in {folder}")


def _unwritable(path: PathLike, reason: str) -> TokbenchError:
    return TokbenchError(f"Can't write {path}: {reason}. Mend that, or choose another place for the output.")


@contextmanager
def _locking(target: Path) -> Iterator[None]:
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
