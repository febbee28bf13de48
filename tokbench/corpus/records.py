"""Records: the rows of JSON Lines files and tables, and the fields that hold their text."""

import codecs
import copy
import json
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import jiter

from tokbench.display import excerpt

LONGEST_RECORD = 256 << 20
DEEPEST_NESTING = 200  # jiter's own limit

# The columns that identify a layout of records, and the fields that hold its text.
_LAYOUTS = {
    ("text",): ("text",),
    ("messages",): ("system", "messages"),
    ("conversations",): ("system", "conversations"),
    ("instruction", "output"): ("system", "history", "instruction", "input", "output"),
    ("prompt", "completion"): ("system", "prompt", "completion"),
}
_MESSAGE_FIELDS = ("reasoning_content", "thinking", "content", "value", "text", "parts")

# A line number, and what that line holds.
ParsedRow = tuple[int, dict[str, Any]]
# One for all records, since `json.dumps` would build an encoder for each.
_ENCODER = json.JSONEncoder(ensure_ascii=False, default=str)

# A place in a record: the object or list, and the key or index in it.
FieldPlace = tuple[Any, str | int]


@dataclass
class BadRecordError(Exception):
    """A fault in a record. The file part that catches it adds the file's name."""

    line: int
    reason: str


class Record:
    """A row as parsed, and `texts`: every string that its fields hold. No fields means the usual ones.

    `line` counts from the start of the record's file part, whose `place(line)` gives the place in the file.
    """

    __slots__ = ("fields", "line", "texts", "value")

    def __init__(self, value: dict[str, Any], fields: Sequence[str] = (), line: int = 1) -> None:
        self.value, self.fields, self.line = value, fields, line
        text = value.get(fields[0] if fields else "text")
        if isinstance(text, str) and len(fields) <= 1:
            self.texts = [text]  # The commonest layout needs no search.
        else:
            self.texts = [holder[key] for holder, key in self._find_texts()]

    def __reduce__(self) -> tuple[Any, ...]:
        # Records travel between processes, and the default way to pickle slots is slow.
        return Record, (self.value, self.fields, self.line)

    @property
    def text(self) -> str:
        """The record as one document: its texts, with a line end between them."""
        return self.texts[0] if len(self.texts) == 1 else "\n".join(filter(None, self.texts))

    @property
    def messages(self) -> str:
        """Its chat messages as JSON, with what `text` leaves out: roles, tool calls and images."""
        if not any(isinstance(each, list) for each in self.value.values()):
            return ""
        values = [self.value.get(find_column(self.value, field) or "") for field in self._choose_fields()]
        chats = [each for each in values if isinstance(each, list) and each and isinstance(each[0], dict)]
        return json.dumps(chats, sort_keys=True, default=str) if chats else ""

    def with_texts(self, texts: Iterable[str]) -> "Record":
        """A copy with each of `texts` replaced, and all else as it is."""
        record = Record(copy.deepcopy(self.value), self.fields, self.line)
        record.texts = list(texts)
        for (holder, key), text in zip(record._find_texts(), record.texts, strict=True):
            holder[key] = text
        return record

    def to_json(self) -> bytes:
        """A line of JSON Lines. A lone surrogate, which UTF-8 can't hold, goes back to its escape."""
        line = _ENCODER.encode(self.value) + "\n"
        return line.encode(errors="backslashreplace")

    def has(self, field: str) -> bool:
        return any(self._find_under(self.value, field))

    def _choose_fields(self) -> Sequence[str]:
        # Where datasets were merged, each record has the others' columns too, as nulls.
        filled = [column for column, value in self.value.items() if value is not None]
        return self.fields or find_usual_fields(filled) or find_usual_fields(self.value) or ("text",)

    def _find_texts(self) -> list[FieldPlace]:
        fields = self._choose_fields()
        slots = [slot for field in fields for slot in self._find_under(self.value, field)]
        if not slots:
            raise BadRecordError(self.line, no_such_field(fields[0], list_fields(self.value)))
        return [(holder, key) for holder, key in slots if isinstance(holder[key], str)]

    def _find_under(self, holder: dict[str, Any], field: str) -> Iterator[FieldPlace]:
        if (key := find_field_column(holder, field)) is not None:
            rest = "" if "." in key else field.partition(".")[2]
            yield from self._find_at(holder, key, rest, field)

    def _find_at(self, holder: Any, key: str | int, rest: str, field: str) -> Iterator[FieldPlace]:
        """The places that `rest`, the remainder of a dotted field, leads to from `holder[key]`."""
        value = holder[key]
        if value in (None, []) or (isinstance(value, str) and not rest):
            yield holder, key
        elif isinstance(value, list):
            for index in range(len(value)):
                yield from self._find_at(value, index, rest, field)
        elif rest:
            if isinstance(value, dict):
                yield from self._find_under(value, rest)
        elif isinstance(value, dict) and value.keys() & {"role", "from", "type", *_MESSAGE_FIELDS}:
            # A chat message, or a part of one. A tool call or an image has no text.
            for name in _MESSAGE_FIELDS:
                yield from self._find_under(value, name)
        else:
            raise BadRecordError(self.line, f'"{field}" holds {excerpt(str(value))}, which is not text.')


def find_column(columns: Collection[str], name: str) -> str | None:
    """The column called `name`, in any letter case."""
    if name in columns:
        return name
    return next((each for each in columns if each.strip(' "\t\xa0').casefold() == name.casefold()), None)


def find_field_column(columns: Collection[str], field: str) -> str | None:
    """The column that holds `field`: the one called `A.B` if there is one, or else `A`."""
    return find_column(columns, field) or find_column(columns, field.partition(".")[0])


def find_usual_fields(columns: Collection[str]) -> Sequence[str]:
    """The fields that hold the text, in the first layout that these columns fit."""
    return next(match_layouts(columns), ())


def match_layouts(columns: Collection[str]) -> Iterator[Sequence[str]]:
    for required, fields in _LAYOUTS.items():
        if all(find_column(columns, name) for name in required):
            yield fields


def list_fields(value: Any, prefix: str = "") -> list[str]:
    """Every field of a record, as --field spells it."""
    if isinstance(value, list) and value:
        # A list of messages is a field itself, and the only one that `pack --chat` takes.
        is_chat = isinstance(value[0], dict) and value[0].keys() & {"role", "from"}
        return ([prefix.removesuffix(".")] if is_chat else []) + list_fields(value[0], prefix)
    if isinstance(value, dict):
        return [name for key in value for name in list_fields(value[key], f"{prefix}{key}.")]
    return [prefix.removesuffix(".")]


def no_such_field(field: str, names: Sequence[str]) -> str:
    listed = ", ".join(excerpt(name, 30) for name in names[:40])
    return f'there is no column "{field}". Pick one with --field: {listed}.'


def parse_json_rows(data: bytes, fields: Sequence[str]) -> Iterator[ParsedRow]:
    """The rows of some JSON Lines, numbered from line 1. A line may also be an array of records."""
    column = fields[0] if fields else "text"
    for number, line in enumerate([data] if is_multiline_json(data) else data.split(b"\n"), 1):
        line = line.removeprefix(codecs.BOM_UTF8)  # Files that were joined each bring their own.
        if not line or line.isspace():
            continue
        if len(line) > LONGEST_RECORD:
            raise BadRecordError(number, f"the record is over the limit of {LONGEST_RECORD >> 20} MiB.")
        try:
            value, has_surrogates = jiter.from_json(line, cache_mode="keys"), False
        except ValueError:
            value, has_surrogates = _parse_with_surrogates(line, number), True
        for item in value if isinstance(value, list) else (value,):
            row = {column: item} if isinstance(item, str) else item
            if not isinstance(row, dict):
                raise BadRecordError(number, f'expected an object such as {{"{column}": "..."}}.')
            if has_surrogates and re.search("[\ud800-\udfff]", Record(row, fields, number).text):
                raise BadRecordError(number, "its text holds half of a surrogate pair, such as \\ud83d.")
            yield number, row


def extract_texts(rows: Iterable[ParsedRow], fields: Sequence[str]) -> Iterator[str]:
    """The `text` of each row's record, which in the commonest layout needs no `Record`."""
    column = fields[0] if fields else "text"
    for line, row in rows:
        text = row.get(column)
        yield text if isinstance(text, str) and len(fields) <= 1 else Record(row, fields, line).text


def is_multiline_json(data: bytes) -> bool:
    """Whether `data` begins one JSON value that is laid out over many lines."""
    return bool(re.match(rb"\s*(\{|\[([^\n]*[^\]\s])?)[ \t]*\n", data[:4096]))


def _parse_with_surrogates(line: bytes, number: int) -> Any:
    """JSON allows lone surrogates, which jiter refuses. They do no harm in a field that isn't read."""
    try:
        # Only the escapes are masked, so that jiter still finds any other fault, and at its true column.
        jiter.from_json(re.sub(rb"\\u[dD]", rb"\\u0", line))
    except ValueError as error:
        reason, _, place = str(error).rpartition(" at line ")
        row, _, column = place.partition(" column ")
        if "recursion" in reason:
            reason = f"nested deeper than the limit of {DEEPEST_NESTING}"
        message = f"malformed JSON at column {column} ({reason}). Each line must be one JSON object."
        raise BadRecordError(number + int(row) - 1, message) from None
    return json.loads(line)
