"""The rows of CSV, TSV and Parquet files, with only the columns to read."""

import csv
import io
import operator
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import chain, islice
from typing import Any

from tokbench.arrays import TextBlock
from tokbench.corpus import records
from tokbench.corpus.decoding import CHUNK_BYTES
from tokbench.corpus.lines import FilePart, drop_blank_texts, split_into_lines
from tokbench.corpus.records import ParsedRow
from tokbench.corpus.sources import Source, open_unpacked
from tokbench.errors import TokbenchError
from tokbench.extras import require
from tokbench.progress import log

_TITLE_ROWS = 10
_NO_SEPARATOR = "\x1f"


@dataclass(frozen=True)
class TableRows(FilePart):
    # Where each row starts.
    lines: Sequence[int]
    columns: dict[str, list[Any]]

    def load(self) -> TextBlock:
        cells, *others = self.columns.values()
        if (
            not others
            and records.find_column(self.columns, self.source.text_key)
            and {*map(type, cells)} == {str}
        ):
            return drop_blank_texts(cells)  # One column of text needs no records.
        return super().load()

    def _parse_rows(self) -> Iterable[ParsedRow]:
        for line, *cells in zip(self.lines, *self.columns.values(), strict=True):
            yield line, dict(zip(self.columns, cells, strict=True))


@dataclass(frozen=True)
class _Header:
    line: int
    separator: str
    cells: list[str]

    def open_reader(self, source: Source, **dialect: Any) -> Any:
        """The rows below it."""
        # If a space follows each separator of the header, it is layout in the rows too, and not text.
        spaced = len(self.cells) > 1 and all(name.startswith(" ") for name in self.cells[1:])
        body = islice(_read_lines(source), self.line, None)
        return csv.reader(body, delimiter=self.separator, skipinitialspace=spaced, strict=True, **dialect)


def read_table(source: Source) -> Iterator[TableRows]:
    csv.field_size_limit(records.LONGEST_RECORD)
    header = _find_header(source)
    indices = {name: header.cells.index(name) for name in _choose_columns(header.cells, source)}
    width = len(header.cells)

    def as_part() -> TableRows:
        return TableRows(source, size, lines, {name: held[index::width] for name, index in indices.items()})

    is_tsv = header.separator == "\t" or (width == 1 and source.format == "tsv")
    quoting = csv.QUOTE_NONE if is_tsv and not _is_quoted(source) else csv.QUOTE_MINIMAL
    reader = header.open_reader(source, quoting=quoting)
    held: list[str] = []  # The rows end to end. A list for each would keep the garbage collector busy.
    lines: list[int] = []
    line, size = header.line + 1, 0
    try:
        for cells in reader:
            text = "".join(cells)
            if text.strip():
                if len(cells) != width:
                    if len(cells) <= min(indices.values()) or "".join(cells[width:]).strip():
                        raise csv.Error(f"{len(cells)} cells, where the header has {width}")
                    cells = (cells + [""] * width)[:width]
                held += cells
                lines.append(line)
                size += len(text.encode()) + width
                if size >= CHUNK_BYTES // 2:
                    yield as_part()
                    held, lines, size = [], [], 0
            line = header.line + reader.line_num + 1
    except csv.Error as error:
        raise TokbenchError(
            f"{source.name}, line {line}: malformed row ({error}). "
            "A cell that holds a separator or a quote must be quoted, with its quotes doubled."
        ) from None
    if held:
        yield as_part()


def read_parquet(source: Source) -> Iterator[TableRows]:
    arrow, parquet = require("pyarrow", "parquet"), require("pyarrow.parquet", "parquet")
    try:
        with open_unpacked(source.path, source.name) as stream:
            file = parquet.ParquetFile(stream, buffer_size=1 << 20, pre_buffer=False)
            names = file.schema_arrow.names
            columns = _choose_columns(names, source)
            if not columns:
                raise _no_column(names, source)
            row = 1
            for batch in file.iter_batches(batch_size=512, columns=columns):
                yield TableRows(source, batch.nbytes, range(row, row + len(batch)), batch.to_pydict())
                row += len(batch)
    except (arrow.ArrowException, UnicodeDecodeError) as error:
        raise TokbenchError(f"{source.name} is not a readable Parquet file: {error}") from error


@lru_cache(maxsize=1024)  # It takes two passes over the file, and a corpus is read many times.
def _is_quoted(source: Source) -> bool:
    """Spreadsheets quote the cells of a TSV file; most programs don't, and then a quote is just text."""
    if not any(b'"' in part.read() for part in split_into_lines(source)):
        return False
    header = _find_header(source)
    read = partial(header.open_reader, source)
    try:
        quoted, plain = (
            Counter(map(len, filter(None, rows))) for rows in (read(), read(quoting=csv.QUOTE_NONE))
        )
        if quoted == plain or set(plain) != {len(header.cells)}:
            return True
        # Every line is a whole row, and quotes would join some. Only a doubled quote shows that they should.
        if any(map(operator.ne, read(), read(doublequote=False))):
            return True
    except csv.Error:
        return False
    log.warning(
        "Each line of %s is a whole row, so its quotes are read as text. "
        "If they mark cells of several lines, save the table as CSV.",
        source.name,
    )
    return False


def _choose_columns(header: Sequence[str], source: Source) -> list[str]:
    fields = source.fields or [field for layout in records.match_layouts(header) for field in layout]
    if "messages" in fields or "conversations" in fields:
        fields = [*fields, "tools"]  # It holds no text to train on, but a chat template needs it.
    return list(dict.fromkeys(filter(None, (records.find_field_column(header, field) for field in fields))))


def _no_column(header: Sequence[str], source: Source) -> TokbenchError:
    return TokbenchError(f"{source.name}: {records.no_such_field(source.text_key, header)}")


def _read_lines(source: Source) -> Iterator[str]:
    return map(
        bytes.decode, chain.from_iterable(io.BytesIO(part.read()) for part in split_into_lines(source))
    )


def _find_header(source: Source) -> _Header:
    """The first line that names a column to read. A title or a `sep=;` line may stand above it."""
    separators = "\t,;|" if source.format == "tsv" else ",;\t|"
    widest: list[str] = []
    for number, line in enumerate(islice(_read_lines(source), _TITLE_ROWS), 1):
        for separator in separators:
            cells = next(csv.reader([line[:65536]], delimiter=separator), [])
            if _choose_columns(cells, source):
                # In a file of one column, nothing separates cells: a comma there is text.
                return _Header(number, separator if len(cells) > 1 else _NO_SEPARATOR, cells)
            if not widest or (number == 1 and len(cells) > len(widest)):
                widest = cells
    if not widest:
        raise TokbenchError(f"{source.name} is empty.")
    raise _no_column(widest, source)
