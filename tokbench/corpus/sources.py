"""What a user names (files, folders, globs, URLs, standard input) becomes a list of files to read."""

import atexit
import bz2
import codecs
import gzip
import hashlib
import json
import lzma
import os
import re
import shutil
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import IO, Any
from urllib.parse import unquote, urlsplit

from crawlers import CrawlError
from tokbench.corpus.charsets import HEAD_BYTES, BinaryFileError, check_encoding, detect_encoding
from tokbench.corpus.finding import find_files
from tokbench.corpus.records import find_column, find_usual_fields
from tokbench.display import excerpt, list_first
from tokbench.errors import TokbenchError
from tokbench.files import PathLike, expand_home, make_scratch_folder, replacing
from tokbench.ownership import record_inputs
from tokbench.progress import log, task

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_LARGEST_SETTINGS = 1 << 20
# No system allows a longer name for one file or folder.
_LONGEST_NAME = 255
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
# `zstd --long=31` needs a larger window than the library allows by default.
_WINDOW = zstd.DecompressionParameter.window_log_max
_UNPACKERS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    rb"\x1f\x8b\x08": gzip.open,
    rb"BZh[1-9](1AY&SY|\x17rE8P)": bz2.open,
    rb"\xfd7zXZ\x00": lzma.open,
    rb"\x28\xb5\x2f\xfd|[P-_]\*M\x18": partial(zstd.open, options={_WINDOW: _WINDOW.bounds()[1]}),
}


@dataclass(frozen=True, eq=False)
class Source:
    """One file, and how to read it. A file that is named twice is two sources."""

    path: Path
    name: str
    format: str
    encoding: str
    # Whether it can be read only from its start, or only here. If not, workers read their own parts.
    streamed: bool
    # The fields that hold a record's text. None are named if the usual ones are meant.
    fields: tuple[str, ...]
    # What a text file is cut into. None leaves it whole, as running text.
    documents: str | None

    @property
    def text_key(self) -> str:
        return self.fields[0] if self.fields else "text"


@contextmanager
def open_unpacked(path: Path, name: str) -> Iterator[IO[bytes]]:
    """Open a file, through its decompressor if it has one."""
    try:
        with path.open("rb") as file:
            unpack = next(
                (each for magic, each in _UNPACKERS.items() if re.match(magic, file.peek())), nullcontext
            )
            with unpack(file) as stream:
                yield stream
    except (OSError, EOFError, zlib.error, lzma.LZMAError, zstd.ZstdError) as error:
        reason = getattr(error, "strerror", None) or f"it is damaged or cut short ({error})"
        raise TokbenchError(f"Can't read {name}: {reason}.") from error


def find_sources(
    place: PathLike,
    encoding: str | None,
    format: str | None,
    field: tuple[str, ...] = (),
    documents: str | None = None,
    exclude: Callable[[Path], bool] | None = None,
) -> list[Source]:
    """The files that `place` names, which are then protected as inputs."""
    encoding, name = check_encoding(encoding) if encoding else None, os.fspath(place)

    def describe(path: Path, name: str, spooled: bool = False) -> Source:
        with open_unpacked(path, name) as stream:
            head = stream.read(HEAD_BYTES)
        named = "parquet" if head.startswith(b"PAR1\x15") else FORMATS.get(_find_ending(name), "text")
        codec = "utf-8" if (format or named) == "parquet" else encoding or detect_encoding(head, name)
        if named == "text" and not format:
            start = codecs.decode(head[:8192], codec, "ignore").lstrip("\ufeff \r\n")
            named = _guess_format(_find_ending(name), re.split("[\r\n]", start)[0], field)
        streamed = spooled or codec != "utf-8" or not _is_plain(path, head)
        return Source(path.resolve(), name, format or named, codec, streamed, field, documents)

    if isinstance(place, str) and _is_prose(name):
        raise TokbenchError(
            f'"{excerpt(name)}" is text, where the name of a file was expected. '
            "In Python, pass text through Corpus.from_texts; in a shell, pipe it in and name the corpus -."
        )
    try:
        sources = _describe_files(name, describe, exclude, format_is_given=bool(format or field))
    except (OSError, ValueError) as error:  # A name that is too long, say, or holds a NUL.
        raise TokbenchError(f"Can't open {name[:100]}: {getattr(error, 'strerror', error)}.") from error
    for guess in sorted({source.encoding for source in sources} - {"utf-8", encoding}):
        guessed = [source for source in sources if source.encoding == guess]
        log.warning("Reading %s as %s. If that is wrong, give --encoding.", _name_sources(guessed), guess)
    record_inputs(source.path for source in sources)
    return sources


def _describe_files(
    name: str, describe: Callable[..., Source], exclude: Callable[[Path], bool] | None, format_is_given: bool
) -> list[Source]:
    path = expand_home(name)
    if name == "-":
        return [describe(_spool_standard_input(sys.stdin), "standard input", spooled=True)]
    if is_url(name):
        path = _download(name)
        return [describe(path, str(path))]
    if path.is_file():
        return [describe(path, name)]
    if path.exists() and not path.is_dir():  # A pipe can be read only once.
        with path.open("rb") as stream:
            return [describe(_spool(stream), name, spooled=True)]

    sources = []
    for file in find_files(path, name):
        try:
            if not (exclude and exclude(file.resolve())):
                sources.append(describe(file, str(file)))
        except BinaryFileError:
            log.warning("Skipped %s: it is a binary file.", file)
    if not sources:
        raise TokbenchError(f"{name} holds no text files.")
    if not format_is_given and any(source.format == "text" for source in sources):
        if settings := dict.fromkeys(filter(_is_settings, sources)):
            log.warning("Reading %s as text. For records, give --field.", _name_sources(list(settings)))
        sources = [replace(source, format="text") if source in settings else source for source in sources]
    return sources


def _name_sources(sources: list[Source]) -> str:
    return list_first([source.name for source in sources])


def _is_prose(name: str) -> bool:
    is_unlikely = "\n" in name or any(len(part) > _LONGEST_NAME for part in re.split(r"[/\\]", name))
    return is_unlikely and not is_url(name) and not os.path.exists(name)  # noqa: PTH110 (never raises)


def _is_settings(source: Source) -> bool:
    """Whether this is a file such as package.json: one small JSON object, with none of the usual fields."""
    if source.path.suffix.lower() != ".json" or source.path.stat().st_size > _LARGEST_SETTINGS:
        return False
    try:
        value = json.loads(source.path.read_bytes())
    except (ValueError, RecursionError):
        return False
    return isinstance(value, dict) and not find_usual_fields(value)


def is_url(name: str) -> bool:
    return name.lower().startswith(("http://", "https://"))


def is_file_url(name: str) -> bool:
    """Whether `name` is the address of a corpus file, rather than of a page."""
    return is_url(name) and _parse_url_path(name).lower().endswith((*FORMATS, *PACKED_ENDINGS))


def _is_plain(path: Path, head: bytes) -> bool:
    """Whether a UTF-8 file's bytes are just its text: unpacked, whole, and with no BOM or CR."""
    with path.open("rb") as file:
        is_packed = not head.startswith(file.read(10))
        file.seek(max(path.stat().st_size - 3, 0))
        tail = file.read()
    is_cut = codecs.utf_8_decode(tail, "ignore", False)[1] < len(tail)
    return not (is_packed or is_cut or b"\r" in head or head.startswith(codecs.BOM_UTF8))


def _guess_format(ending: str, first_line: str, fields: tuple[str, ...]) -> str:
    """For a file whose name doesn't settle it. Excel, for one, saves a table as .txt."""
    if (fields or not ending) and re.match(r'\{ ?"[^"]*" ?:', first_line):
        return "jsonl"
    cells = re.split("[\t,;|]", first_line)
    return "csv" if any(find_column(cells, field) or not ending for field in fields) else "text"


def _find_ending(name: str) -> str:
    path = Path(name.lower())
    return path.with_suffix("").suffix if path.suffix in PACKED_ENDINGS else path.suffix


@cache
def _spool_standard_input(stdin: Any) -> Path:
    if stdin.isatty():
        log.info("Reading standard input. End it with Ctrl-D (on Windows, Ctrl-Z and Enter).")
    return _spool(stdin.buffer)


def _spool(stream: IO[bytes]) -> Path:
    """Keep a stream in a temporary file until exit, since a corpus is read more than once."""
    folder = make_scratch_folder("input")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    try:
        with (folder / "input").open("wb") as file:
            shutil.copyfileobj(stream, file)
    except OSError as error:
        raise TokbenchError(
            f"Can't keep the input in {folder}: {error.strerror}. Name a file instead."
        ) from error
    return folder / "input"


def _parse_url_path(url: str) -> str:
    try:
        return unquote(urlsplit(url).path)
    except ValueError as error:
        raise TokbenchError(f"{url} is not a valid address: {error}.") from None


def _download(url: str) -> Path:
    from crawlers.transfer import download

    name = re.sub(r"[^\w.-]", "_", _parse_url_path(url).rpartition("/")[2])[-60:]
    path = DOWNLOADS / f"{hashlib.sha256(url.encode()).hexdigest()[:8]}-{name}"
    if path.exists():
        log.info("Using %s, downloaded earlier. Delete it to download it again.", path)
        return path
    with replacing(path) as (draft,), draft.open("wb") as file, task(f"Downloading {name}") as advance:
        try:
            download(url, file, advance)
        except CrawlError as error:
            raise TokbenchError(str(error)) from error
    return path
