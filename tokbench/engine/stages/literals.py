"""Find added tokens, or strings to replace: at each place the longest, from left to right."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from tokbench.engine.jit import Array, inlined, kernel, signed, unsigned
from tokbench.engine.stages.editing import END, SIZE, SOURCE, START, Edits, Text, allocate_edits
from tokbench.engine.stages.spaces import flag_spaces, skip_spaces, skip_spaces_back
from tokbench.engine.strings import ByteStrings, Lookup, cover_with_ranges, find, skip_outside

# The id of a token that stays text. It still hides any other that overlaps it.
AS_TEXT = -1


class Added(NamedTuple):
    text: bytes
    id: int
    # Whether it takes the white space before it, and that after it.
    lstrip: bool = False
    rstrip: bool = False


class Names(NamedTuple):
    """Distinct strings to look for in a text."""

    lookup: Lookup
    # The ranges of their first bytes; and by the first two bytes, the size of the longest.
    openers: Array
    longest: Array

    @classmethod
    def of(cls, names: Sequence[bytes]) -> "Names":
        longest = np.zeros((256, 256), np.uint16)
        for name in sorted(names, key=len):
            longest[tuple(name[:2])] = len(name)
        return cls(Lookup.of(ByteStrings.of(names)), cover_with_ranges(longest.max(axis=1)), longest)


class AddedTokens:
    """The stage that takes tokens out of the text."""

    def __init__(self, tokens: Sequence[Added]) -> None:
        self._names = Names.of([token.text for token in tokens])
        self._rules = np.array([token[1:] for token in tokens], np.int32)

    def __call__(self, text: Text) -> Edits:
        rows = allocate_edits(text)
        rows = rows[: _find_added(self._names, self._rules, flag_spaces(), text.data, text.edges, rows)]
        ids = rows[:, SOURCE].astype(np.int32)
        rows[:, SOURCE] = 0
        return Edits(rows, ids=ids)


class Replacements:
    """The stage that replaces each of some strings by another."""

    def __init__(self, replacements: Mapping[str, str]) -> None:
        self._find = AddedTokens([Added(text.encode(), number) for number, text in enumerate(replacements)])
        self._contents = ByteStrings.of([content.encode() for content in replacements.values()])

    def __call__(self, text: Text) -> Edits:
        rows, _, numbers = self._find(text)
        data, offsets = self._contents
        rows[:, SOURCE], rows[:, SIZE] = offsets[numbers], np.diff(offsets)[numbers]
        return Edits(rows, data)


@inlined
def match_name(names: Names, data: Array, at: int, end: int) -> tuple[int, int]:
    """The number and the size of the longest name that starts at `at`. The size is 0 if none does."""
    size = min(signed(names.longest[data[unsigned(at)], data[unsigned(at + 1)]]), end - at)
    while size:
        number = find(names.lookup, data, at, size)
        if number >= 0:
            return number, size
        size -= 1
    return -1, 0


@kernel
def _find_added(names: Names, rules: Array, is_space: Array, data: Array, edges: Array, rows: Array) -> int:
    """Write an edit for each token, with its id in place of a source. Returns their number."""
    count = 0
    for part in range(len(edges) - 1):
        taken, end = edges[part], edges[part + 1]
        at = skip_outside(names.openers, data, taken, end)
        while at < end:
            number, size = match_name(names, data, at, end)
            if size and rules[number, 0] != AS_TEXT:
                start = skip_spaces_back(is_space, data, taken, at) if rules[number, 1] else at
                stop = skip_spaces(is_space, data, at + size, end) if rules[number, 2] else at + size
                rows[count, START], rows[count, END] = start, stop
                rows[count, SOURCE], rows[count, SIZE] = rules[number, 0], 0
                count, taken, size = count + 1, stop, stop - at
            at = skip_outside(names.openers, data, at + max(size, 1), end)
    return count
