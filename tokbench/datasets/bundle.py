"""Files that belong together, replaced as one: after a kill they are all old or all new.

A file system renames one file at a time, so the rename of the main file decides:

1. Every file is written under a hidden `.new` name, the main one first.
2. The old side files move to hidden `.old` names.
3. The main file takes its place.
4. The new side files take theirs, and the old ones are deleted.

While the main file's `.new` exists the old dataset counts, and after that the new one. Our reader follows
the hidden names, and the next writer tidies them. Other tools never see files of two datasets side by side.
"""

import json
import os
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

import xxhash

from tokbench.checks import check_version
from tokbench.corpus import Corpus, refuse_to_overwrite
from tokbench.errors import TokbenchError
from tokbench.files import (
    PathLike,
    check_writable,
    json_bytes,
    settle,
    turn_to_write,
    unwritable,
    with_ending,
)

Opened = TypeVar("Opened")
Record = dict[str, Any]
Files = Mapping[str, BinaryIO]

FORMAT_VERSION = 1

_SAMPLES, _SAMPLE_BYTES = 64, 1 << 16
_TRIES = 4


@dataclass(frozen=True)
class Layout:
    """The endings of one kind of dataset's files, and the command that makes it."""

    command: str
    main: str
    record: str
    others: tuple[str, ...]

    def prefix(self, name: PathLike) -> str:
        """The prefix itself, when it is given as the path of the main file or of the record."""
        prefix = os.fspath(name).removesuffix(self.record).removesuffix(self.main)
        if prefix.endswith(("/", os.sep)) or Path(prefix).name in ("", ".."):
            raise TokbenchError(f'"{name}" names a folder. Add the dataset\'s own name, as in data/mine.')
        return prefix

    def paths(self, prefix: PathLike) -> dict[str, Path]:
        endings = (self.main, *self.others, self.record)
        return {ending: with_ending(self.prefix(prefix), ending) for ending in endings}

    def check_outputs(self, prefix: PathLike, corpus: Corpus) -> None:
        """Fail before the work, rather than after it."""
        refuse_to_overwrite(corpus, *self.paths(prefix).values())
        check_writable(*self.paths(prefix).values())


@dataclass
class Draft:
    """A dataset being written. `record` takes whatever describes it."""

    paths: dict[str, Path]
    stack: ExitStack
    record: Record = field(default_factory=dict)
    files: dict[str, BinaryIO] = field(default_factory=dict)

    def file(self, ending: str) -> BinaryIO:
        if ending not in self.files:
            self.files[ending] = self.stack.enter_context(_new(self.paths[ending]).open("w+b"))
        return self.files[ending]


@contextmanager
def writing(layout: Layout, prefix: PathLike) -> Iterator[Draft]:
    """Yield a draft. If the block ends well, the draft replaces the dataset at `prefix`."""
    check_writable(*layout.paths(prefix).values())
    paths = _resolved(layout, prefix)
    main, *sides = paths.values()
    try:
        with turn_to_write(main):
            _tidy(main, sides)
            try:
                with ExitStack() as stack:
                    draft = Draft(paths, stack)
                    draft.file(layout.main)
                    yield draft
                    seals = {ending: _seal(file) for ending, file in draft.files.items()}
                    record = {"format_version": FORMAT_VERSION, **draft.record, "files": seals}
                    draft.file(layout.record).write(json_bytes(record))
                for ending in draft.files:
                    settle(_new(paths[ending]), paths[ending])
                outgoing = {*draft.files, *_listed(paths[layout.record])} - {layout.main}
                for ending, path in paths.items():
                    if ending in outgoing and path.exists():
                        path.replace(_old(path))
                _new(main).replace(main)
            finally:
                _tidy(main, sides)
    except OSError as error:
        if error.filename and Path(os.fsdecode(error.filename)).parent != main.parent:
            raise  # The block failed on some other file.
        raise unwritable(layout.paths(prefix)[layout.main], error.strerror or str(error)) from error


def read(layout: Layout, prefix: PathLike, parse: Callable[[Record, Files], Opened]) -> Opened:
    """`parse(record, files)` of the dataset at `prefix`, once the files are known to be the recorded ones."""
    for _ in range(_TRIES - 1):
        with suppress(TokbenchError):
            return _read(layout, prefix, parse)
        time.sleep(0.02)  # A writer may be between two renames.
    return _read(layout, prefix, parse)


def _read(layout: Layout, prefix: PathLike, parse: Callable[[Record, Files], Opened]) -> Opened:
    names, paths = layout.paths(prefix), _resolved(layout, prefix)
    hidden = _old if _new(paths[layout.main]).exists() else _new
    places = {ending: hidden(path) if hidden(path).exists() else path for ending, path in paths.items()}
    mend = f"Make it with `tokbench {layout.command}`"
    try:
        record = json.loads(places[layout.record].read_bytes())
        check_version(record["format_version"], FORMAT_VERSION, names[layout.record])
        with ExitStack() as stack:
            files = {ending: stack.enter_context(places[ending].open("rb")) for ending in record["files"]}
            for ending, file in files.items():
                if fault := _fault(_seal(file), record["files"][ending]):
                    raise TokbenchError(f"{names[ending]} {fault}. {mend} again, or copy it again.")
            return parse(record, files)
    except OSError as error:
        raise TokbenchError(
            f"Can't read {error.filename or prefix}: {error.strerror}. {mend}, and name it by its -o PREFIX."
        ) from error
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        raise TokbenchError(f"{names[layout.record]} is damaged. {mend} again.") from error


def _tidy(main: Path, sides: list[Path]) -> None:
    """Undo a replacement that stopped before the main file's rename, or finish one that stopped after."""
    undo = _new(main).exists()
    wanted, unwanted = (_old, _new) if undo else (_new, _old)
    for path in sides:
        unwanted(path).unlink(missing_ok=True)
        if wanted(path).exists():
            wanted(path).replace(path)
    _new(main).unlink(missing_ok=True)


def _listed(record: Path) -> list[str]:
    """The endings of an earlier dataset's files. A file that merely has such a name is not ours to delete."""
    try:
        return list(map(str, json.loads(record.read_bytes())["files"]))
    except (OSError, ValueError, LookupError, TypeError):
        return []


def _seal(file: BinaryIO) -> Record:
    """A file's size, and a hash of evenly spread samples, so that a terabyte opens as fast as a megabyte."""
    size, hashed = file.seek(0, os.SEEK_END), xxhash.xxh3_64()
    for start in range(0, size, max(size // _SAMPLES, _SAMPLE_BYTES)):
        file.seek(start)
        hashed.update(file.read(_SAMPLE_BYTES))
    file.seek(0)
    return {"bytes": size, "sampled_xxh3": hashed.hexdigest()}


def _fault(found: Record, recorded: Record) -> str | None:
    if found["bytes"] < recorded["bytes"]:
        return f"is truncated: it has {found['bytes']:,} of {recorded['bytes']:,} bytes"
    return None if found == recorded else "was changed, or belongs to another dataset"


def _resolved(layout: Layout, prefix: PathLike) -> dict[str, Path]:
    return {ending: path.resolve() for ending, path in layout.paths(prefix).items()}


def _new(path: Path) -> Path:
    return path.with_name(f".{path.name}.new")


def _old(path: Path) -> Path:
    return path.with_name(f".{path.name}.old")
