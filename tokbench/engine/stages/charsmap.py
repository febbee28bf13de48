"""SentencePiece's character map: at each place, the longest rule that matches.

The map is the size of a trie, the trie as a Darts double array, and replacements that each end in a zero.
"""

from collections.abc import Sequence

import numpy as np

from tokbench.engine.jit import Array, inlined, kernel, signed, unsigned
from tokbench.engine.stages.editing import END, SIZE, SOURCE, START, Edits, Text, allocate_edits
from tokbench.engine.stages.literals import Names, match_name
from tokbench.engine.strings import cover_with_ranges, pad, skip_outside

_LABEL, _HAS_LEAF, _VALUE = 1 << 31 | 0xFF, 1 << 8, (1 << 31) - 1


class Charsmap:
    """The stage that applies a map. It leaves `symbols` as they are."""

    def __init__(self, charsmap: bytes, symbols: Sequence[bytes]) -> None:
        size = int.from_bytes(charsmap[:4], "little")
        self._units = np.frombuffer(charsmap, "<u4", size // 4, 4).copy()
        self.replacements = charsmap[4 + size :]
        self._padded = pad(np.frombuffer(self.replacements, np.uint8))
        self._symbols = Names.of(symbols)
        openers = self._symbols.longest.max(axis=1) > 0
        _flag_openers(self._units, openers)
        self._openers = cover_with_ranges(openers)

    def __call__(self, text: Text) -> Edits:
        rows, tables = allocate_edits(text), (self._units, self._padded, self._symbols, self._openers)
        return Edits(rows[: _find_rules(*tables, text.data, text.edges, rows)], self._padded)


@inlined
def _read_offset(unit: int) -> int:
    return unit >> 10 << ((unit & 1 << 9) >> 6)


@inlined
def _find_child(units: Array, base: int, byte: int) -> int:
    """The node that `byte` leads to, or -1."""
    node = base ^ byte
    return node if byte and node < len(units) and units[unsigned(node)] & _LABEL == byte else -1


@kernel
def _flag_openers(units: Array, openers: Array) -> None:
    for byte in range(256):
        openers[byte] |= _find_child(units, _read_offset(signed(units[0])), byte) >= 0


@inlined
def _match_rule(units: Array, data: Array, start: int, end: int) -> tuple[int, int]:
    """Where the longest rule's replacement is, and the size of what it matches: 0 if there is none."""
    base, source, size = _read_offset(signed(units[0])), 0, 0
    for at in range(start, end):
        node = _find_child(units, base, signed(data[unsigned(at)]))
        if node < 0:
            break
        unit = signed(units[unsigned(node)])
        base = node ^ _read_offset(unit)
        if unit & _HAS_LEAF and base < len(units):
            source, size = units[unsigned(base)] & _VALUE, at + 1 - start
    return source, size


@kernel
def _find_rules(
    units: Array, replacements: Array, symbols: Names, openers: Array, data: Array, edges: Array, rows: Array
) -> int:
    count = 0
    for part in range(len(edges) - 1):
        end = edges[part + 1]
        at = skip_outside(openers, data, edges[part], end)
        while at < end:
            size = match_name(symbols, data, at, end)[1]
            if not size:
                source, size = _match_rule(units, data, at, end)
                if size and source < len(replacements):
                    length = 0
                    while replacements[source + length]:
                        length += 1
                    rows[count, START], rows[count, END] = at, at + size
                    rows[count, SOURCE], rows[count, SIZE] = source, length
                    count += 1
            at = skip_outside(openers, data, at + max(size, 1), end)
    return count
