"""The parts of a file, such as runs of whole lines, which any worker can read by itself."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain, filterfalse, islice, takewhile

from tokbench.arrays import TextBlock
from tokbench.corpus import decoding, records
from tokbench.corpus.decoding import CHUNK_BYTES, LONGEST_DOCUMENT, to_unix_line_ends
from tokbench.corpus.records import ParsedRow, Record
from tokbench.corpus.sources import Source, open_unpacked
from tokbench.errors import TokbenchError


@dataclass(frozen=True)
class FilePart(ABC):
    """A part of one file: whole lines, or rows of a table."""

    source: Source
    size: int

    @abstractmethod
    def _parse_rows(self) -> Iterable[ParsedRow]: ...

    def first_line(self) -> int:
        return 1

    def place(self, line: int) -> str:
        """Where a record's `line` is, for a message. Finding out may take a pass over the file."""
        unit = "row" if self.source.format == "parquet" else "line"
        return f"{self.source.name}, {unit} {self.first_line() + line - 1}"

    def parsed_rows(self) -> Iterator[ParsedRow]:
        """The records as they were parsed, whatever their fields hold."""
        with self._locating_errors():
            yield from self._parse_rows()

    def records(self) -> Iterator[Record]:
        """The records of a file of any format but text."""
        with self._locating_errors():
            yield from (Record(row, self.source.fields, line) for line, row in self._parse_rows())

    def load(self) -> TextBlock:
        with self._locating_errors():
            return drop_blank_texts(records.extract_texts(self._parse_rows(), self.source.fields))

    @contextmanager
    def _locating_errors(self) -> Iterator[None]:
        try:
            yield
        except records.BadRecordError as error:
            raise TokbenchError(f"{self.place(error.line)}: {error.reason}") from None


@dataclass(frozen=True)
class Lines(FilePart):
    """A run of whole lines of a file."""

    @abstractmethod
    def read(self, checked: bool = True) -> bytes:
        """The lines in UTF-8 with LF line ends, blank ones too. Unless `checked`, they may not decode."""

    def load(self) -> TextBlock:
        if self.source.format == "text":
            return replace(TextBlock.of_bytes([self.read()]), running=True).non_blank_lines()
        return super().load()

    def _parse_rows(self) -> Iterable[ParsedRow]:
        return records.parse_json_rows(self.read(), self.source.fields)


@dataclass(frozen=True)
class DecodedLines(Lines):
    """Lines of a file that can only be read from its start: a packed one, or one in another encoding."""

    data: bytes
    line: int

    def read(self, checked: bool = True) -> bytes:
        return self.data

    def first_line(self) -> int:
        return self.line


@dataclass(frozen=True)
class FileRange(Lines):
    """Lines of a plain UTF-8 file, which the worker reads for itself."""

    start: int

    def read(self, checked: bool = True) -> bytes:
        try:
            with self.source.path.open("rb") as file:
                file.seek(self.start)
                data = file.read(self.size)
            if checked:
                data.decode()
        except OSError as error:
            raise TokbenchError(
                f"Can't read {self.source.path}: {error.strerror}. "
                "On a cluster, every worker must see the file at that same path."
            ) from None
        except UnicodeDecodeError as error:
            line = self.first_line() + to_unix_line_ends(data[: error.start]).count(b"\n")
            raise decoding.undecodable(self.source.name, "UTF-8", line, self.start + error.start) from None
        if len(data) < self.size:
            raise TokbenchError(f"{self.source.name} changed while it was being read. Run this again.")
        return to_unix_line_ends(data)

    def first_line(self) -> int:
        earlier = takewhile(lambda part: part.start < self.start, _find_ranges(self.source))
        return 1 + sum(part.read().count(b"\n") for part in earlier)


def split_into_lines(source: Source) -> Iterator[Lines]:
    """A file of any format but Parquet, as runs of whole lines."""
    parts: Iterator[Lines] = _decode_parts(source) if source.streamed else _find_ranges(source)
    first = list(islice(parts, 1))
    if not (source.format == "jsonl" and first and records.is_multiline_json(first[0].read())):
        yield from chain(first, parts)
        return
    data = bytearray()
    for part in chain(first, parts):
        data += part.read()
        if len(data) > records.LONGEST_RECORD:
            break  # Parsing it will refuse it as too long.
    yield DecodedLines(source, len(data), bytes(data), line=1)


def _find_ranges(source: Source) -> Iterator[FileRange]:
    """Cut where `decoding.decode_lines` would, without reading what lies between the cuts."""
    with open_unpacked(source.path, source.name) as file:
        start, size = 0, source.path.stat().st_size
        while start < size:
            file.seek(min(start + CHUNK_BYTES, size))
            while (rest := file.readline(CHUNK_BYTES)) and not rest.endswith(b"\n"):
                pass
            part = FileRange(source, file.tell() - start, start)
            if part.size > LONGEST_DOCUMENT:
                raise decoding.too_long(source.name, part.first_line())
            start += part.size
            yield part


def _decode_parts(source: Source) -> Iterator[DecodedLines]:
    with open_unpacked(source.path, source.name) as stream:
        for data, line in decoding.decode_lines(stream, source.encoding, source.name):
            yield DecodedLines(source, len(data), data, line)


def drop_blank_texts(texts: Iterable[str]) -> TextBlock:
    return TextBlock.of(filterfalse(str.isspace, filter(None, texts)))
