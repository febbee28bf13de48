"""What a user names (files, folders, globs, URLs, standard input) becomes a list of files to read."""

import atexit
import bz2
import glob
import gzip
import hashlib
import lzma
import os
import re
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import IO, Any
from urllib.parse import unquote, urlsplit

from tokbench.corpus.decoding import CHUNK_BYTES, BinaryFileError, detect_encoding
from tokbench.errors import TokbenchError
from tokbench.files import PathLike, replacing
from tokbench.progress import log, task

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

DOWNLOADS = Path("data", "downloads")
FORMATS = {
    ".txt": "text",
    ".md": "text",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "jsonl",
    ".csv": "csv",
    ".tsv": "tsv",
    ".parquet": "parquet",
}
PACKED_ENDINGS: dict[str, Any] = {".gz": gzip, ".bz2": bz2, ".xz": lzma, ".zst": zstd}
_PACKERS: dict[bytes, Any] = {
    rb"\x1f\x8b\x08": gzip,
    rb"BZh[1-9](1AY&SY|\x17rE8P)": bz2,
    rb"\xfd7zXZ\x00": lzma,
    rb"\x28\xb5\x2f\xfd|[P-_]\*M\x18": zstd,
}
_WINDOWS_LITTER = ("desktop.ini", "thumbs.db")


@dataclass(frozen=True)
class Source:
    """One file, and how to read it."""

    path: Path
    name: str
    format: str
    encoding: str
    packed: bool
    field: str | None


@contextmanager
def unpacked(path: Path, name: str) -> Iterator[IO[bytes]]:
    """Open a file, through its decompressor if it has one."""
    try:
        packer = _packer(path)
        with packer.open(path) if packer else path.open("rb") as stream:
            yield stream
    except (OSError, EOFError, zlib.error, lzma.LZMAError, zstd.ZstdError) as error:
        reason = getattr(error, "strerror", None) or f"it is damaged or cut short ({error})"
        raise TokbenchError(f"Can't read {name}: {reason}.") from error


def find_sources(
    place: PathLike, encoding: str | None, format: str | None, field: str | None
) -> list[Source]:
    def describe(path: Path, name: str) -> Source:
        with unpacked(path, name) as stream:
            head = stream.read(CHUNK_BYTES // 8)
        form = format or _format_of(name, head, field)
        codec = "utf-8" if form == "parquet" else encoding or detect_encoding(head, name)
        return Source(path.resolve(), name, form, codec, _packer(path) is not None, field)

    name = os.fspath(place)
    path = Path(name).expanduser()
    if name == "-":
        return [describe(_standard_input(sys.stdin), "standard input")]
    if is_url(name):
        path = _download(name)
        return [describe(path, str(path))]
    if path.is_file():
        return [describe(path, name)]
    if path.exists() and not path.is_dir():  # A pipe can be read only once.
        with path.open("rb") as stream:
            return [describe(_spool(stream), name)]

    sources = []
    for file in _files_under(path, name):
        try:
            sources.append(describe(file, str(file)))
        except BinaryFileError:
            log.warning("Skipped %s: it is a binary file.", file)
    if not sources:
        raise TokbenchError(f"{name} holds no text files.")
    return sources


def is_url(name: str) -> bool:
    return name.lower().startswith(("http://", "https://"))


def is_file_url(name: str) -> bool:
    """Whether `name` is the address of a corpus file, rather than of a page."""
    return is_url(name) and _url_path(name).lower().endswith((*FORMATS, *PACKED_ENDINGS))


def _files_under(path: Path, name: str) -> list[Path]:
    # Windows shells leave wildcards to the program. glob passes over hidden files.
    matches = [str(path)] if name and path.is_dir() else glob.glob(str(path), recursive=True)  # noqa: PTH207
    if not name or not matches:
        raise TokbenchError(f'No file or folder matches "{name}". Check the path.')
    inside = [glob.glob(f"{glob.escape(match)}/**", recursive=True) for match in matches]  # noqa: PTH207
    files = {Path(file) for found in (matches, *inside) for file in found}
    wanted = [file for file in files if file.is_file() and file.name.lower() not in _WINDOWS_LITTER]
    return sorted(wanted, key=_natural_order)


def _natural_order(path: Path) -> tuple[list[str], str]:
    """Chapter 2 comes before chapter 10, on every system."""
    return [re.sub("[0-9]+", lambda digits: digits[0].zfill(20), part) for part in path.parts], str(path)


def _packer(path: Path) -> Any:
    with path.open("rb") as file:
        start = file.read(10)
    return next((packer for magic, packer in _PACKERS.items() if re.match(magic, start)), None)


def _format_of(name: str, head: bytes, field: str | None) -> str:
    path = Path(name.lower())
    ending = path.with_suffix("").suffix if path.suffix in PACKED_ENDINGS else path.suffix
    if ending in FORMATS:
        return FORMATS[ending]
    if head.startswith(b"PAR1\x15"):
        return "parquet"
    if not ending and re.match(rb'(\xef\xbb\xbf)?\s*\{ ?"[^"\n]*" ?:', head):
        return "jsonl"
    return "csv" if field and not ending else "text"


@cache
def _standard_input(stdin: Any) -> Path:
    if stdin.isatty():
        log.info("Reading standard input. End it with Ctrl-D (on Windows, Ctrl-Z and Enter).")
    return _spool(stdin.buffer)


def _spool(stream: IO[bytes]) -> Path:
    """Keep a stream in a temporary file until exit, since a corpus is read more than once."""
    with tempfile.NamedTemporaryFile(prefix="tokbench-", delete=False) as file:
        path = Path(file.name)
        atexit.register(path.unlink, missing_ok=True)
        shutil.copyfileobj(stream, file)
    return path


def _url_path(url: str) -> str:
    try:
        return unquote(urlsplit(url).path)
    except ValueError as error:
        raise TokbenchError(f"{url} is not a valid address: {error}.") from None


def _download(url: str) -> Path:
    import crawlers

    name = re.sub(r"[^\w.-]", "_", _url_path(url).rpartition("/")[2])[-60:]
    path = DOWNLOADS / f"{hashlib.sha256(url.encode()).hexdigest()[:8]}-{name}"
    if path.exists():
        log.info("Using %s, downloaded earlier. Delete it to download it again.", path)
        return path
    with replacing(path) as (draft,), draft.open("wb") as file, task(f"Downloading {name}") as advance:
        shown = 0

        def on_progress(done: int, total: int | None) -> None:
            nonlocal shown
            advance(done - shown, total)
            shown = done

        try:
            crawlers.download(url, file, on_progress)
        except crawlers.CrawlError as error:
            raise TokbenchError(str(error)) from error
    return path
