"""Rows of JSON Lines, CSV, TSV and Parquet files. One column of each row is its document."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

import jiter

from tokbench.corpus.decoding import whole_lines
from tokbench.corpus.sources import Source, unpacked
from tokbench.display import excerpt
from tokbench.errors import TokbenchError
from tokbench.extras import require

LONGEST_RECORD = 256 << 20
DEEPEST_NESTING = 200  # jiter's own limit
_TITLE_ROWS = 10
_NO_SEPARATOR = "\x1f"


@dataclass
class BadRecordError(Exception):
    """A fault in the line at `index` of a run of lines. The shard knows where in the file that is."""

    index: int
    reason: str


def find_column(columns: Iterable[str], field: str | None) -> str | None:
    """The column called `field`, or `text`, in any letter case."""
    wanted, columns = field or "text", list(columns)
    if wanted in columns:
        return wanted
    return next((name for name in columns if name.strip(' "\t\xa0').casefold() == wanted.casefold()), None)


def json_records(data: bytes, field: str | None) -> Iterator[tuple[dict[str, Any], str]]:
    """Each record of some JSON Lines, with the key of its text. A line may also be an array of records."""
    wanted = field or "text"
    for index, line in enumerate(_json_lines(data)):
        if not line or line.isspace():
            continue
        if len(line) > LONGEST_RECORD:
            raise BadRecordError(index, f"the record is over the limit of {LONGEST_RECORD >> 20} MiB.")
        try:
            value = jiter.from_json(line, cache_mode="keys")
        except ValueError as error:
            raise _bad_json(index, str(error)) from None
        for item in value if isinstance(value, list) else (value,):
            record = {wanted: item} if isinstance(item, str) else item
            if not isinstance(record, dict):
                raise BadRecordError(index, f'expected an object such as {{"{wanted}": "..."}}.')
            key = wanted if wanted in record else find_column(record, field)
            if key is None:
                raise BadRecordError(index, _no_column(list(record), field))
            if not isinstance(record[key], str | None):
                raise BadRecordError(index, f'"{key}" holds {excerpt(str(record[key]))}, which is not text.')
            yield record, key


def table_texts(source: Source) -> Iterator[str]:
    """The chosen column of a CSV or TSV file."""
    csv.field_size_limit(LONGEST_RECORD)
    header_index, separator, header, column = _find_header(source)
    width = len(header)
    # If a space follows each separator of the header, it is layout in the rows too, and not text.
    spaced = width > 1 and all(name.startswith(" ") for name in header[1:])

    def texts(quoting: Any) -> Iterator[str]:
        lines = islice(_lines(source), header_index + 1, None)
        rows = csv.reader(lines, delimiter=separator, quoting=quoting, skipinitialspace=spaced, strict=True)
        line = 1
        try:
            for row in rows:
                if "".join(row[width:]).strip() or (len(row) <= column and "".join(row).strip()):
                    raise csv.Error(f"{len(row)} cells, where the header has {width}")
                yield "".join(row[column : column + 1])
                line = rows.line_num + 1
        except csv.Error as error:
            raise TokbenchError(
                f"{source.name}, line {header_index + 1 + line}: malformed row ({error}). "
                "A cell that holds a separator or a quote must be quoted, with its quotes doubled."
            ) from None

    # Spreadsheets quote the cells of a TSV file; most programs don't, and then a quote is just text.
    quoted = separator != "\t" or _runs_through(texts(csv.QUOTE_MINIMAL))
    return texts(csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE)


def parquet_texts(source: Source) -> Iterator[str]:
    arrow, parquet = require("pyarrow", "parquet"), require("pyarrow.parquet", "parquet")
    try:
        with unpacked(source.path, source.name) as stream:
            file = parquet.ParquetFile(stream, buffer_size=1 << 20, pre_buffer=False)
            names = file.schema_arrow.names
            column = find_column(names, source.field)
            if column is None:
                raise TokbenchError(f"{source.name}: {_no_column(names, source.field)}")
            for batch in file.iter_batches(batch_size=512, columns=[column]):
                for value in batch.column(0).to_pylist():
                    if not isinstance(value, str | None):
                        raise TokbenchError(f'{source.name}: "{column}" is not text. Pick another --field.')
                    yield value or ""
    except (arrow.ArrowException, UnicodeDecodeError) as error:
        raise TokbenchError(f"{source.name} is not a readable Parquet file: {error}") from error


def _json_lines(data: bytes) -> Iterable[bytes]:
    return [data] if is_laid_out(data) else data.split(b"\n")


def is_laid_out(data: bytes) -> bool:
    """Whether `data` begins one JSON value that is laid out over many lines."""
    return bool(re.match(rb"\s*(\{|\[([^\n]*[^\]\s])?)[ \t]*\n", data[:4096]))


def _bad_json(index: int, message: str) -> BadRecordError:
    reason, _, place = message.rpartition(" at line ")
    line, _, column = place.partition(" column ")
    if "recursion" in reason:
        reason = f"nested deeper than the limit of {DEEPEST_NESTING}"
    return BadRecordError(
        index + int(line) - 1,
        f"malformed JSON at column {column} ({reason}). Each line must be one JSON object.",
    )


def _no_column(columns: Sequence[str], field: str | None) -> str:
    names = ", ".join(excerpt(name, 30) for name in columns[:40])
    return f'there is no column "{field or "text"}". Pick one with --field: {names}.'


def _lines(source: Source) -> Iterator[str]:
    with unpacked(source.path, source.name) as stream:
        runs = whole_lines(stream, source.encoding, source.name)
        yield from chain.from_iterable(io.StringIO(run.decode(), newline="\n") for run, _ in runs)


def _find_header(source: Source) -> tuple[int, str, list[str], int]:
    """The header's line, separator and cells, and the text's column.

    The header is the first line that names the column, so a title or a `sep=;` line may stand above it.
    """
    separators = "\t,;|" if source.format == "tsv" else ",;\t|"
    widest: list[str] = []
    for index, line in enumerate(islice(_lines(source), _TITLE_ROWS)):
        for separator in separators:
            cells = next(csv.reader([line[:65536]], delimiter=separator), [])
            if (name := find_column(cells, source.field)) is not None:
                # In a file of one column, nothing separates cells: a comma there is text.
                return index, separator if len(cells) > 1 else _NO_SEPARATOR, cells, cells.index(name)
            if not widest or (index == 0 and len(cells) > len(widest)):
                widest = cells
    if not widest:
        raise TokbenchError(f"{source.name} is empty.")
    raise TokbenchError(f"{source.name}: {_no_column(widest, source.field)}")


def _runs_through(texts: Iterator[str]) -> bool:
    try:
        for _ in texts:
            pass
    except TokbenchError:
        return False
    return True
