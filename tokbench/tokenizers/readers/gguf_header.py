"""The keys and values at the start of a GGUF file. The weights after them are never read.

The `gguf` package makes several arrays for each string, which takes seconds over a large vocabulary.
"""

import struct
from collections.abc import Iterator
from typing import Any

MAGIC = b"GGUF"
CHUNK = 1 << 20

_LARGEST_HEADER = 512 << 20
_STRING, _ARRAY = 8, 9
# The `struct` code of each of the other value types.
_CODES = {0: "B", 1: "b", 2: "H", 3: "h", 4: "I", 5: "i", 6: "f", 7: "?", 10: "Q", 11: "q", 12: "d"}


def read_header(chunks: Iterator[bytes]) -> dict[str, Any]:
    """Takes only as many of the file's `chunks` as it needs."""
    reader = _Reader(chunks)
    magic, version, _, count = reader.unpack("<4sIQQ")
    if magic != MAGIC or version not in (2, 3):
        raise ValueError("it is not little-endian GGUF of version 2 or 3")
    header = {}
    for _ in range(count):
        key = reader.read_value(_STRING)
        header[key] = reader.read_value(*reader.unpack("<I"))
    return header


class _Reader:
    def __init__(self, chunks: Iterator[bytes]) -> None:
        self.chunks, self.data, self.position = chunks, bytearray(), 0

    def read_value(self, type: int) -> Any:
        if type == _ARRAY:
            return self._read_values(*self.unpack("<IQ"))
        return self._read_values(type, 1)[0]

    def unpack(self, layout: str) -> tuple[Any, ...]:
        start = self.position
        self.position += struct.calcsize(layout)
        self._read_up_to(self.position)
        return struct.unpack_from(layout, self.data, start)

    def _read_values(self, type: int, count: int) -> list[Any]:
        if type == _STRING:
            return self._read_strings(count)
        if type == _ARRAY:
            return [self.read_value(_ARRAY) for _ in range(count)]
        return list(self.unpack(f"<{count}{_CODES[type]}"))

    def _read_strings(self, count: int) -> list[str]:
        """There are half a million of these, so the loop calls no method until the data runs out."""
        data, end, strings = self.data, self.position, []
        read_length = struct.Struct("<Q").unpack_from
        for _ in range(count):
            start = end + 8
            if start > len(data):
                self._read_up_to(start)
            end = start + read_length(data, end)[0]
            if end > len(data):
                self._read_up_to(end)
            strings.append(data[start:end].decode("utf-8", "replace"))
        self.position = end
        return strings

    def _read_up_to(self, end: int) -> None:
        if end > _LARGEST_HEADER:
            raise ValueError(f"its header is over {_LARGEST_HEADER >> 20} MiB")
        while len(self.data) < end:
            if (chunk := next(self.chunks, None)) is None:
                raise ValueError("it ends early")
            self.data += chunk
