"""A dataset's files, and the manifest that holds their sizes and hashes and names their tokenizer."""

import json
import os
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, BinaryIO, Self, TypeVar

import xxhash

from tokbench.checks import check_version
from tokbench.errors import TokbenchError
from tokbench.files import (
    Output,
    PathLike,
    check_outputs,
    find_committed,
    json_bytes,
    replacing_outputs,
    with_ending,
)
from tokbench.ownership import OutputType, read_manifest
from tokbench.tokenizers import Tokenizer, TokenizerLike, load

Opened = TypeVar("Opened")
Manifest = dict[str, Any]
Files = Mapping[str, BinaryIO]
ParseFiles = Callable[[Manifest, Files, "TokenizerIdentity"], Opened]

# Version 2 adds a token file's mask and Megatron's index. Any other dataset is written as version 1.
FORMAT_VERSION = 2

_SAMPLES, _SAMPLE_BYTES = 64, 1 << 16
_TRIES = 4


@dataclass(frozen=True)
class TokenizerIdentity:
    """Which tokenizer made a dataset."""

    kind: str
    vocab_size: int
    model_sha256: str

    @classmethod
    def of(cls, tokenizer: Tokenizer) -> Self:
        return cls(tokenizer.kind, tokenizer.vocab_size, tokenizer.fingerprint)

    def __str__(self) -> str:
        return f"{self.kind}, {self.vocab_size:,} tokens, SHA-256 {self.model_sha256:.12}"

    def check(self, tokenizer: Tokenizer) -> None:
        """Refuse any other tokenizer: its ids mean other things."""
        if tokenizer.fingerprint != self.model_sha256:
            raise TokbenchError(
                f"This dataset was made with another tokenizer ({self}), not with this one "
                f"({self.of(tokenizer)}). Use that tokenizer, or make the dataset again."
            )


@dataclass(frozen=True)
class Layout:
    """The endings of one kind of dataset's files, and the command that makes it."""

    command: str
    main: str
    manifest: str
    others: tuple[str, ...]
    # Side files that only some datasets of this kind have.
    optional: tuple[str, ...] = ()

    def prefix(self, name: PathLike) -> str:
        """The prefix itself, when it is given as the path of the main file or of the manifest."""
        prefix = os.fspath(name).removesuffix(self.manifest).removesuffix(self.main)
        if prefix.endswith(("/", os.sep)) or Path(prefix).name in ("", ".."):
            raise TokbenchError(f'"{name}" names a folder. Add the dataset\'s own name, as in data/mine.')
        return prefix

    def paths(self, prefix: PathLike) -> dict[str, Path]:
        endings = (*self.others, *self.optional, self.manifest, self.main)
        return {ending: with_ending(self.prefix(prefix), ending) for ending in endings}

    def names(self, prefix: PathLike, *endings: str) -> list[str]:
        return [str(self.paths(prefix)[ending]) for ending in endings]

    def output(self, prefix: PathLike) -> Output:
        paths = self.paths(prefix)

        def is_listed(path: Path) -> bool:
            manifest = read_manifest(find_committed(paths[self.manifest], paths[self.main]), "format_version")
            listed = manifest["files"]
            if path == paths[self.manifest]:
                return True
            ending = next(ending for ending in paths if paths[ending] == path)
            with path.open("rb") as file:
                return bool(_hash_file(file) == listed[ending])

        type = OutputType(self.command, f"a file from `tokbench {self.command}`", is_listed)
        return Output(type, list(paths.values()), [paths[ending] for ending in self.optional])

    def check_outputs(self, prefix: PathLike) -> None:
        """Fail before the work, rather than after it."""
        output = self.output(prefix)
        check_outputs(*(path for path in output.paths if path not in output.optional), type=output.type)


@dataclass
class Draft:
    """A dataset being written. `manifest` takes whatever describes it."""

    open: Callable[[str], BinaryIO]
    manifest: Manifest = field(default_factory=dict)
    files: dict[str, BinaryIO] = field(default_factory=dict)

    def file(self, ending: str) -> BinaryIO:
        if ending not in self.files:
            self.files[ending] = self.open(ending)
        return self.files[ending]


@contextmanager
def writing(layout: Layout, prefix: PathLike, tokenizer: Tokenizer) -> Iterator[Draft]:
    """Yield a draft. If the block ends well, the draft replaces the dataset at `prefix`."""
    layout.check_outputs(prefix)
    paths, output = layout.paths(prefix), layout.output(prefix)
    with replacing_outputs(output) as drafts, ExitStack() as stack:

        def open_draft(ending: str) -> BinaryIO:
            output.type.check_replaceable(paths[ending])  # An optional file is checked only if it is used.
            return stack.enter_context(drafts[paths[ending]].open("w+b"))

        draft = Draft(open_draft)
        draft.file(layout.main)
        yield draft
        checksums = {ending: _hash_file(file) for ending, file in draft.files.items()}
        made_by = asdict(TokenizerIdentity.of(tokenizer))
        manifest = {"format_version": 1, **draft.manifest, "tokenizer": made_by, "files": checksums}
        draft.file(layout.manifest).write(json_bytes(manifest))


def read(layout: Layout, prefix: PathLike, parse: ParseFiles[Opened], model: TokenizerLike | None) -> Opened:
    """Parse the dataset at `prefix`, once its files, and any `model`, are known to match its manifest."""
    tokenizer = None if model is None else load(model)
    for _ in range(_TRIES - 1):
        with suppress(TokbenchError):
            return _read(layout, prefix, parse, tokenizer)
        time.sleep(0.02)  # A writer may be between two renames.
    return _read(layout, prefix, parse, tokenizer)


def _read(layout: Layout, prefix: PathLike, parse: ParseFiles[Opened], tokenizer: Tokenizer | None) -> Opened:
    names = layout.paths(prefix)
    places = {ending: find_committed(path, names[layout.main]) for ending, path in names.items()}
    remake = f"make it with `tokbench {layout.command}`"
    try:
        manifest = json.loads(places[layout.manifest].read_bytes())
        check_version(manifest["format_version"], FORMAT_VERSION, names[layout.manifest])
        saved = manifest["tokenizer"]
        made_by = TokenizerIdentity(str(saved["kind"]), int(saved["vocab_size"]), str(saved["model_sha256"]))
        if tokenizer is not None:
            made_by.check(tokenizer)
        with ExitStack() as stack:
            files = {ending: stack.enter_context(places[ending].open("rb")) for ending in manifest["files"]}
            for ending, file in files.items():
                if mismatch := _describe_mismatch(_hash_file(file), manifest["files"][ending]):
                    raise TokbenchError(
                        f"{names[ending]} {mismatch}. Copy it again, or delete it and {remake}."
                    )
            return parse(manifest, files, made_by)
    except OSError as error:
        raise TokbenchError(
            f"Can't read {error.filename or prefix}: {error.strerror}. "
            f"Name a dataset by its -o PREFIX, or {remake}."
        ) from error
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        raise TokbenchError(
            f"{names[layout.manifest]} is damaged. Delete the dataset and {remake}."
        ) from error


def _hash_file(file: BinaryIO) -> Manifest:
    """A file's size, and a hash of evenly spread samples, so that a terabyte opens as fast as a megabyte."""
    size, hashed = file.seek(0, os.SEEK_END), xxhash.xxh3_64()
    for start in range(0, size, max(size // _SAMPLES, _SAMPLE_BYTES)):
        file.seek(start)
        hashed.update(file.read(_SAMPLE_BYTES))
    file.seek(0)
    return {"bytes": size, "sampled_xxh3": hashed.hexdigest()}


def _describe_mismatch(found: Manifest, recorded: Manifest) -> str | None:
    if found["bytes"] < recorded["bytes"]:
        return f"is truncated: it has {found['bytes']:,} of {recorded['bytes']:,} bytes"
    return None if found == recorded else "was changed, or belongs to another dataset"
