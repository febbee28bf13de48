"""Which existing files a command may replace: earlier outputs of the same type, unless it has read them.

An output is known by its content or manifest. Plain text has neither, so every output also gets a signature
in the last digits of its modification time. That needs no extra file, and an edit removes it.
"""

import hashlib
import json
import os
import re
import time
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tokbench.errors import TokbenchError

# A signature is a whole number of microseconds under this, so it moves a file's time by less than 0.1 s.
_SIGNATURE_NANOSECONDS = 100_000_000
_LARGEST_MANIFEST = 64 << 20

_inputs: ContextVar[set[Path] | None] = ContextVar("inputs", default=None)


@contextmanager
def protecting_inputs(paths: Iterable[Path] = ()) -> Iterator[None]:
    """Inside this context or decorated function, no write replaces `paths` or a file that has been read."""
    outer = _inputs.get()
    token = _inputs.set(set() if outer is None else outer)
    try:
        record_inputs(paths)
        yield
    finally:
        _inputs.reset(token)


def record_inputs(paths: Iterable[Path]) -> None:
    """Every reader of users' files calls this."""
    inputs = _inputs.get()
    if inputs is not None:
        inputs.update(paths)


def is_input(path: Path) -> bool:
    """Whether `path` has been read, under any name."""
    output = path.stat()
    for other in _inputs.get() or ():
        with suppress(OSError):
            if os.path.samestat(output, other.stat()):
                return True
    return False


@dataclass(frozen=True)
class OutputType:
    # Part of the signature, so it never changes.
    name: str
    description: str
    # Knows such a file by its content, for when a copy has lost the signature.
    recognise: Callable[[Path], bool] = lambda path: False

    def sign(self, path: Path) -> None:
        now = time.time_ns()
        signed = now - (now - self._compute_signature(path)) % _SIGNATURE_NANOSECONDS
        with suppress(OSError):  # Some network drives let nobody set a time.
            os.utime(path, ns=(now, signed))

    def has_signed(self, path: Path) -> bool:
        return path.stat().st_mtime_ns % _SIGNATURE_NANOSECONDS == self._compute_signature(path)

    def made(self, path: Path) -> bool:
        """Whether `path` is an earlier output of this type."""
        try:
            return self.has_signed(path) or self.recognise(path)
        except (OSError, ValueError, LookupError, TypeError, RecursionError):
            return False  # Its manifest is missing, or isn't one of ours.

    def check_replaceable(self, path: Path) -> None:
        if not path.exists():
            return
        if is_input(path):
            raise TokbenchError(
                f"{path} is an input, and inputs are never overwritten. Choose another output."
            )
        if path.stat().st_size and not self.made(path):
            raise TokbenchError(
                f"{path} is not {self.description}, or has been changed since, so it is never overwritten. "
                "Move or delete it, or choose another output."
            )

    def _compute_signature(self, path: Path) -> int:
        checksum = zlib.crc32(f"{self.name} {path.stat().st_size}".encode())
        # Never zero, which is what a file system that keeps whole seconds gives every file.
        return 1000 * (1 + checksum % (_SIGNATURE_NANOSECONDS // 1000 - 1))


def read_manifest(path: Path, *keys: str) -> dict[str, Any]:
    """The JSON object at `path`. Raises `ValueError` unless it has all of `keys`."""
    manifest = json.loads(_read_start(path, _LARGEST_MANIFEST))
    if not isinstance(manifest, dict) or not all(key in manifest for key in keys):
        raise ValueError(f"{path} is not a manifest")
    return manifest


def record_hashes(texts: Iterable[Path]) -> dict[str, str]:
    """Settings for a run's report, by which its texts are told from edited ones in a copy of its folder."""
    return {f"{path.name} SHA-256": _hash_file(path) for path in texts}


def _is_tokenizer(path: Path) -> bool:
    if path.name.endswith(".new_tokens.json"):
        return bool(read_manifest(path, "format_version", "base_vocab_size", "model_sha256"))
    if _read_start(path, 100).startswith(b'{"format": "tokbench"'):
        return True
    prefix = re.sub(r"\.(model|vocab|meta\.json)$", "", path.name)
    meta = read_manifest(path.with_name(f"{prefix}.meta.json"), "format_version", "model_sha256")
    if path.suffix == ".model":
        return bool(_hash_file(path) == meta["model_sha256"])
    if path.suffix == ".vocab":
        return bool(_count_lines(path) == meta["vocab_size"])
    return True


def _is_export(path: Path) -> bool:
    if path.name.endswith(".tiktoken.json"):
        return bool(read_manifest(path, "format_version", "ranks_sha256"))
    if path.suffix == ".tiktoken":
        return bool(_hash_file(path) == read_manifest(path.with_name(f"{path.name}.json"))["ranks_sha256"])
    if path.name in ("tokenizer.json", "tokenizer_config.json"):
        return bool(read_manifest(path.with_name("tokenizer_config.json"))["exported_by"] == "tokbench")
    return _is_tokenizer(path)


def _is_report(path: Path) -> bool:
    start = _read_start(path, 1000).removeprefix(b"\xef\xbb\xbf")
    if start.startswith(b"<!doctype html>"):
        return b"<footer>Made by tokbench" in _read_start(path, _LARGEST_MANIFEST)
    if start.startswith(b"{"):
        return bool(read_manifest(path, "format_version", "recommended", "tokenizers"))
    csv, markdown = rb"corpus,name,.*bytes_per_token", rb"# Tokenizers on "
    latex = rb"% Needs \\usepackage\{booktabs\}, and XeLaTeX"
    return any(re.match(pattern, start) for pattern in (csv, markdown, latex))


def _is_map(path: Path) -> bool:
    return b"font-family=\"system-ui, 'PingFang SC', 'Microsoft YaHei'" in _read_start(path, 1000)


def _is_journal(path: Path) -> bool:
    # A kill may have cut its first record short.
    opening = b'\n{"format": '
    return opening.startswith(_read_start(path, len(opening)))


def _is_run_text(path: Path) -> bool:
    """Whether the report of a run accounts for this file of its data/ folder."""
    name = re.fullmatch(r"(.+)\.(raw|clean|test)\.(txt|jsonl)", path.name)
    if not name or path.parent.name != "data":
        return False
    stem, stage, ending = name.groups()
    report = read_manifest(path.parent.parent / "report.json", "format_version", "recommended")
    if stage == "test":
        documents, size = report["corpus"]["documents"], report["corpus"]["bytes"]
        if ending == "jsonl":
            return bool(_count_lines(path) == documents) and _read_start(path, 9) == b'{"text": '
        added = path.stat().st_size - size  # A line end for each document that had none.
        return bool(added in (0, 1) or (0 < added <= documents and _count_lines(path) == documents))
    settings: dict[str, Any] = report.get("settings", {})
    if any(key.endswith(" SHA-256") for key in settings):
        return record_hashes([path]).items() <= settings.items()
    # A report of 0.1.0 has no hashes. It names a cleaned corpus "NAME, cleaned", and a crawled one
    # "NAME (N chapters, ...), cleaned".
    suffix = r" \(\d+ chapter.*, cleaned" if stage == "raw" else ".*, cleaned"
    pattern = rf"(.*[/\\])?{stem.replace('_', '.+')}\b{suffix}"
    named = any(re.match(pattern, corpus["name"]) for corpus in report["corpora"])
    return named and path.stat().st_mtime <= (path.parent.parent / "report.json").stat().st_mtime


def _is_run_tokenizer(path: Path) -> bool:
    """A run names its tokenizers itself, so it spares one that the user saved under such a name."""
    return _is_tokenizer(path) and not TOKENIZER.has_signed(path) and not EXPORT.has_signed(path)


def _read_start(path: Path, size: int) -> bytes:
    with path.open("rb") as file:
        return file.read(size)


def _hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _count_lines(path: Path) -> int:
    with path.open("rb") as file:
        return sum(1 for _ in file)


FILE = OutputType("file", "an earlier output of tokbench")
TOKENIZER = OutputType("tokenizer", "a tokenizer that tokbench saved", _is_tokenizer)
EXPORT = OutputType("export", "an export that tokbench made", _is_export)
REPORT = OutputType("report", "a report that tokbench wrote", _is_report)
EMBEDDING_MAP = OutputType("map", "a map that tokbench drew", _is_map)
BOOK = OutputType("book", "a book that tokbench crawled", _is_run_text)
CRAWL_JOURNAL = OutputType("journal", "the journal of a crawl", _is_journal)
CLEANED_TEXT = OutputType("cleaned", "a text that tokbench cleaned", _is_run_text)
HELD_OUT_TEXT = OutputType("held-out", "an earlier run's held-out text", _is_run_text)
RUN_TOKENIZER = OutputType("run", "an earlier run's tokenizer", _is_run_tokenizer)
