"""Cutting a corpus into chunks that workers can clean, and writing them out again."""

import gzip
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import IO, Any

from tokbench.arrays import TextBlock
from tokbench.cleaning.changes import Changes
from tokbench.cleaning.duplicates import Span
from tokbench.cleaning.rules import Origin
from tokbench.corpus import Corpus
from tokbench.corpus.decoding import to_unix_line_ends
from tokbench.corpus.lines import FilePart, Lines, split_into_lines
from tokbench.corpus.records import Record
from tokbench.corpus.shards import Shard, unjoin
from tokbench.corpus.sources import PACKED_ENDINGS, Source
from tokbench.display import visible
from tokbench.errors import TokbenchError
from tokbench.files import PathLike

CHUNK_BYTES = 1 << 20
_BLANK_LINE = re.compile(rb"\n(?:[ \t]|\xc2\xa0|\xe3\x80\x80)*+\n")
_BLOCK = re.compile(r"(?:[^\n]++\n?)++\n*")
# In a longer run of lines with no blank one, each line is a paragraph.
_LONGEST_BLOCK = 1 << 16
_RECORD_ENDINGS = (".jsonl", ".ndjson")
_OTHER_FORMATS = ".json .csv .parquet .arrow .xlsx .xls .docx .doc .pdf .epub .zip .7z .rar .tar .tgz .lz4"


@dataclass
class Chunk:
    """A part of one file: whole lines of `text`, or `records`. It gathers its `changes` on the way."""

    name: str = ""
    text: str = ""
    records: list[Record] = field(default_factory=list)
    # Records that the worker has yet to parse, which takes time.
    unparsed: FilePart | None = None
    size: int = 0
    # Whether it was cut off at a blank line, which the writer puts back. Files have one between them too.
    after_blank_line: bool = True
    before_blank_line: bool = False
    origin: Origin = Origin.OTHER
    # The paragraphs of `text`. There is a fingerprint for each of these, or for each record.
    spans: list[Span] = field(default_factory=list)
    fingerprints: list[bytes] = field(default_factory=list)
    changes: Changes = field(default_factory=Changes)

    def load(self) -> None:
        if self.unparsed:
            self.records, self.unparsed = list(self.unparsed.records()), None
            self.size = sum(len(record.text.encode()) for record in self.records)


@dataclass(frozen=True)
class OutputFormat:
    """What a file's name says of it."""

    records: bool
    packing: str | None

    @classmethod
    def of(cls, place: PathLike, tabular: bool = False) -> "OutputFormat":
        path = Path(str(place).lower())
        packing = path.suffix if path.suffix in PACKED_ENDINGS else None
        ending = path.with_suffix("").suffix if packing else path.suffix
        if str(place) == "-" or ending in _OTHER_FORMATS.split() or (ending == ".tsv" and not tabular):
            raise TokbenchError(
                f'Can\'t write "{place}": name a .txt or .jsonl file, '
                f"with {', '.join(PACKED_ENDINGS)} after that if you want it packed."
            )
        return cls(ending in _RECORD_ENDINGS, packing)

    @contextmanager
    def open(self, path: Path) -> Iterator[IO[bytes]]:
        with path.open("wb") as file:
            stream: Any = nullcontext(file)
            if self.packing == ".gz":
                # By default gzip stores the file's name and the time, and no two runs would be equal.
                stream = gzip.GzipFile("", "wb", 6, file, mtime=0)
            elif self.packing:
                stream = PACKED_ENDINGS[self.packing].open(file, "wb")
            with stream as opened:
                yield opened

    def encode(self, chunk: Chunk, key: str) -> tuple[bytes, int]:
        """The chunk as it is written, and the size of its text. Running text goes under `key`."""
        if not self.records:
            texts = [
                without_last_blank_line(record.text).removesuffix("\n") + "\n" for record in chunk.records
            ]
            data = ("\n".join(texts) or chunk.text).encode()
            return data, len(data)
        records = chunk.records or [Record({key: text}, [key]) for text in _split_documents(chunk)]
        size = sum(len(record.text.encode()) for record in records)
        return b"".join([record.to_json() for record in records]), size

    def encode_reject(self, reject: dict[str, Any]) -> bytes:
        """A line of JSON; or, for reading, the rule, a tab and the text with its line ends escaped."""
        if self.records:
            line = json.dumps(reject, ensure_ascii=False)
        else:
            text = reject["text"] or json.dumps(reject["record"], ensure_ascii=False)
            line = f"{reject['rule']}\t{visible(text)}"
        return f"{line}\n".encode(errors="backslashreplace")


def choose_text_key(corpus: Corpus) -> str:
    """The key of the text in new records, so that the flags that read the input read the output too."""
    return next((source.text_key for source in corpus.sources if source.fields), "text")


def without_last_blank_line(text: str) -> str:
    """A record may be a paragraph, and then the blank line at its end parts it from the next."""
    return text[:-1] if text.endswith("\n\n") else text


def chunk_files(corpus: Corpus, as_records: bool) -> Iterator[Iterator[Chunk]]:
    """The chunks of each file. Documents without a file, such as texts in memory, count as one."""
    key = choose_text_key(corpus) if as_records else None
    for source, shards in groupby(unjoin(corpus.shards()), attrgetter("source")):
        yield _chunk_file(source, shards, key)


def _chunk_file(source: Source | None, shards: Iterator[Shard], key: str | None) -> Iterator[Chunk]:
    """With a `key`, documents become records that hold their text under it."""
    name = source.name if source else ""
    try:
        if source and source.format != "text":
            yield from (Chunk(name, unparsed=shard.part, size=shard.size) for shard in shards)
        elif key and not source:
            yield from (_chunk_as_records(name, shard.load(), key) for shard in shards)
        elif key and source and source.documents == "file":
            yield _chunk_as_records(name, TextBlock.of_bytes([b"".join(_read_running_text(shards))]), key)
        else:
            yield from _chunk_text(name, _read_running_text(shards))
    except UnicodeDecodeError:
        # To save decoding all text twice, it was read unchecked. A checked reading names the place.
        if source:
            for lines in split_into_lines(source):
                lines.read()
        raise


def _chunk_as_records(name: str, block: TextBlock, key: str) -> Chunk:
    return Chunk(name, records=[Record({key: text}, [key]) for text in block], size=len(block.data))


def _read_running_text(shards: Iterable[Shard]) -> Iterator[bytes]:
    """A file's text; or documents, with a blank line between them."""
    gap = b""
    for shard in shards:
        if isinstance(shard.part, Lines):
            yield shard.part.read(checked=False)
            continue
        for document in map(to_unix_line_ends, shard.load().documents()):
            yield gap + document.removesuffix(b"\n") + b"\n"
            gap = b"" if document.endswith(b"\n\n") else b"\n"


def _chunk_text(name: str, parts: Iterable[bytes]) -> Iterator[Chunk]:
    """Cut at a blank line, which the writer puts back; failing that, at the end of a line."""
    waiting, after_blank_line = bytearray(), True
    for part in parts:
        waiting += part
        # The last chunk is never small, so that a rule sees enough of the file in each.
        while len(waiting) > 2 * CHUNK_BYTES:
            blank = _BLANK_LINE.search(waiting, CHUNK_BYTES // 2, 3 * CHUNK_BYTES // 2)
            end = blank.start() + 1 if blank else waiting.find(b"\n", CHUNK_BYTES) + 1
            size = blank.end() if blank else end
            if size in (0, len(waiting)):
                break
            text = waiting[:end].decode()
            yield Chunk(
                name, text, size=size, after_blank_line=after_blank_line, before_blank_line=bool(blank)
            )
            after_blank_line = blank is not None
            del waiting[:size]
    yield Chunk(name, waiting.decode(), size=len(waiting), after_blank_line=after_blank_line)


def _split_documents(chunk: Chunk) -> Iterator[str]:
    """Code and the like stays whole. Prose is cut into paragraphs, each with the blank line after it."""
    text = chunk.text + "\n" if chunk.before_blank_line else chunk.text
    if chunk.origin is Origin.OTHER and text.strip():
        yield text
        return
    for block in _BLOCK.findall(text):
        yield from re.findall(r"[^\n]+\n*", block) if len(block) > _LONGEST_BLOCK else [block]
