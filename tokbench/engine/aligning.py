"""Find the bytes that each token stands for: first in the edited text, and then back through each edit."""

from collections.abc import Sequence

import numpy as np

from tokbench.engine.jit import Array, inlined, kernel, signed, unsigned
from tokbench.engine.stages.editing import END, SIZE, START, Edits
from tokbench.engine.stages.spaces import SPACE, flag_spaces, skip_spaces
from tokbench.engine.strings import ByteStrings, character_at, holds_at


def find_spans(
    pre_tokens: ByteStrings,
    ids: Array,
    id_offsets: Array,
    tokens: ByteStrings,
    drops_spaces: bool,
    edits: Sequence[Edits],
) -> tuple[Array, Array]:
    """Each id's start and end in the text as it was before `edits`. An unknown token is empty in `tokens`.

    If the tokenizer `drops_spaces`, the white space before a word lies in no span.
    """
    starts, ends = np.empty((2, len(ids)), np.int64)
    id_offsets = id_offsets.astype(np.uint32, copy=False)
    _find_tokens(pre_tokens, ids, id_offsets, tokens, drops_spaces, flag_spaces(), starts, ends)
    for rows, _, _ in reversed(edits):
        if len(rows):
            _undo_edits(rows, starts, START)
            _undo_edits(rows, ends, END)
    # Where two tokens share one replacement, the later one stands for what it replaced.
    np.minimum(ends[:-1], starts[1:], out=ends[:-1])
    return starts, np.maximum(starts, ends)


@inlined
def _search(tokens: ByteStrings, start: int, size: int, data: Array, at: int, end: int) -> int:
    """Where `size` bytes of `tokens` next stand in `data[at:end]`, or -1."""
    while at + size <= end:
        if holds_at(tokens.data, start, data, at, size):
            return at
        at += 1
    return -1


@kernel
def _find_tokens(
    pre_tokens: ByteStrings,
    ids: Array,
    id_offsets: Array,
    tokens: ByteStrings,
    drops_spaces: bool,
    is_space: Array,
    starts: Array,
    ends: Array,
) -> None:
    """A token that isn't found stands for at least a character, and for all up to the next token."""
    data, offsets = pre_tokens
    for number in range(len(offsets) - 1):
        at, end, follows_unknown = signed(offsets[number]), signed(offsets[number + 1]), False
        if drops_spaces:
            at = skip_spaces(is_space, data, at, end)
        for index in range(unsigned(id_offsets[number]), unsigned(id_offsets[number + 1])):
            start, stop = signed(tokens.offsets[ids[index]]), signed(tokens.offsets[ids[index] + 1])
            is_known = start < stop
            start += drops_spaces and is_known and tokens.data[start] == SPACE
            found = _search(tokens, start, stop - start, data, at, end) if is_known else -1
            starts[index] = max(found, at)
            if follows_unknown:
                ends[signed(index) - 1] = starts[index]
            follows_unknown = found < 0
            if follows_unknown:
                at, ends[index] = min(at + character_at(data, at)[1], end), end
            else:
                at = ends[index] = found + stop - start


@kernel
def _undo_edits(rows: Array, places: Array, side: int) -> None:
    """Move ascending starts or ends. One inside a replacement goes to that `side` of what was replaced."""
    row = growth = 0
    for index in range(len(places)):
        byte = places[index] - (side == END)
        while row < len(rows) and rows[row, START] + growth + rows[row, SIZE] <= byte:
            growth += signed(rows[row, SIZE]) - signed(rows[row, END]) + signed(rows[row, START])
            row += 1
        if row < len(rows) and rows[row, START] + growth <= byte:
            places[index] = rows[row, side]
        else:
            places[index] -= growth
