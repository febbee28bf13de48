"""Split text into pre-tokens. One kernel runs the automaton of any pattern that compiles.

Nearly always, a match ends just where the automaton can go no further, and the next one starts there. Those
steps are worked into tables that take two characters at a time, and so is giving back one space. Where a
match has to give back more, the tables lead to DEAD, and that match is found again the plain way.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from tokbench.arrays import TextBlock, lengths_of, offsets_of
from tokbench.engine import patterns
from tokbench.engine.automaton import DEAD, START, Automaton, compile_pattern
from tokbench.engine.intrinsics import add_8, find_between, load_uint64
from tokbench.engine.jit import Array, inlined, kernel, signed, unsigned
from tokbench.engine.patterns import Patterns
from tokbench.engine.strings import ByteStrings, character_at, pad

_HIGH_BITS = np.uint64(0x8080808080808080)
# For each byte, how many of its bits are set, and a row of eight that starts with their places.
_BITS = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1, bitorder="little")
_BIT_COUNTS = _BITS.sum(axis=1, dtype=np.uint8)
_BIT_PLACES = np.argsort(1 - _BITS, axis=1, kind="stable").astype(np.uint32).ravel()


class SplitTables(NamedTuple):
    classes: Array
    # The automaton's own tables, with one more state for unmatched text.
    transitions: Array
    accepts: Array
    # Flat tables by state and two classes, where the end of the text as a class means no character. They give
    # the next state's first entry, and a bit for each start of a pre-token: at a space just before the two
    # characters, at the first, and at the second.
    pair_transitions: Array
    pair_starts: Array
    # Whether the text may end in each state of those tables.
    may_end: Array
    # The two classes of two ASCII bytes, as one index.
    ascii_pairs: Array


def pre_tokenize(text: Array, documents: Array, split: Patterns) -> tuple[ByteStrings, Array]:
    """The pre-tokens of UTF-8 text; and each document's first pre-token, then the number of pre-tokens.

    `documents` holds the documents' edges, from 0 to the length of `text`.
    """
    return split_padded(pad(text), documents, split)


def split_padded(data: Array, documents: Array, split: Patterns) -> tuple[ByteStrings, Array]:
    """`pre_tokenize`, for text that has room to spare at its end."""
    offsets, firsts = _drop_empty(documents)
    for pattern in patterns.fuse(split):
        automaton = compile_pattern(pattern)
        if automaton is None:
            offsets = _split_in_library(data, offsets, pattern)
            firsts = np.searchsorted(offsets, documents)
        else:
            parts, offsets = offsets, np.empty(len(data), np.uint32)
            first_of_part = np.empty(len(parts), np.uint32)
            count = _split(_build_tables(automaton), data, parts, offsets, first_of_part)
            offsets, firsts = offsets[: count + 1], first_of_part[firsts]
    return ByteStrings(data, offsets), firsts


def _drop_empty(documents: Array) -> tuple[Array, Array]:
    """The edges of the documents that hold text, and where each of `documents` is among them."""
    is_new = np.diff(documents, prepend=-1) > 0
    return documents[is_new].astype(np.uint32), np.cumsum(is_new) - 1


def _split_in_library(text: Array, parts: Array, pattern: str) -> Array:
    texts = TextBlock(text.tobytes(), parts).texts()
    pre_tokens = [found.encode() for part in texts for found in patterns.split_text(part, (pattern,))]
    return offsets_of(lengths_of(pre_tokens)).astype(np.uint32)


@lru_cache(maxsize=32)
def _build_tables(automaton: Automaton) -> SplitTables:
    unmatched, columns = automaton.transitions.shape
    transitions = np.pad(automaton.transitions, ((0, 1), (0, 0)))
    accepts = np.pad(automaton.accepts, ((0, 1), (0, 0)))
    accepts[[START, unmatched], -1] = True

    # A step of one character. After a match or unmatched text, the character starts the automaton again.
    opening = np.where(transitions[START] == DEAD, unmatched, transitions[START])
    starts = (transitions == DEAD) & accepts
    steps = np.where(starts, opening, transitions)
    steps[[START, unmatched]] = opening
    starts[START], starts[unmatched] = True, opening != unmatched
    steps[:, -1], starts[:, -1] = np.arange(len(steps)), False

    bits, may_end = 2 * starts, accepts[:, -1]

    space = automaton.classes[ord(" ")]
    if np.count_nonzero(automaton.classes == space) == 1 and opening[space] != unmatched:
        # A match could have ended before this space, so the state after it gets a copy that remembers that.
        could_end = accepts[:, space] & (transitions[:, space] != DEAD)
        copied, numbers = np.unique(transitions[could_end, space], return_inverse=True)
        steps[could_end, space] = len(steps) + numbers
        is_stuck = steps[copied] == DEAD
        bits = np.vstack([bits, np.where(is_stuck, bits[opening[space]] | 1, bits[copied])])
        steps = np.vstack([steps, np.where(is_stuck, steps[opening[space]], steps[copied])])
        steps[:, -1], may_end = np.arange(len(steps)), np.append(may_end, may_end[copied])

    pair_transitions = (steps[steps] * columns**2).astype(np.uint32)
    pair_starts = (bits[:, :, None] | bits[steps] << 1).astype(np.uint8)
    by_byte = automaton.classes[:256].astype(np.uint16)
    ascii_pairs = by_byte[:128, None] + by_byte * np.uint16(columns)
    flat = pair_transitions.ravel(), pair_starts.ravel(), may_end.copy(), ascii_pairs.ravel()
    return SplitTables(automaton.classes, transitions.astype(np.uint32), accepts, *flat)


@inlined
def _find_match_end(tables: SplitTables, data: Array, at: int, end: int) -> int:
    """Where the match that starts at `at` ends, or `at` if there is none."""
    state, match_end = START, at
    while at < end and state != DEAD:
        code, size = character_at(data, at)
        column = tables.classes[unsigned(code)]
        following = tables.transitions[unsigned(state), column]
        if following == state and size == 1:  # Pass over an indent at once.
            at = min(at + find_between(data, at + 1, code + 1, code - 1), end - 1)
        if tables.accepts[unsigned(state), column]:
            match_end = at
        state, at = following, at + size
    return end if tables.accepts[state, -1] else match_end


@inlined
def _run(
    tables: SplitTables, data: Array, at: int, end: int, state: int, offsets: Array, count: int
) -> tuple[int, bool]:
    """Note where pre-tokens start, for as long as the pair tables can.

    Returns the new `count`, and whether the last pre-token is known to end at `end`.
    """
    columns = tables.accepts.shape[1]
    row = state * columns**2
    while at < end and row != DEAD:
        word = load_uint64(data, at)
        if not word & _HIGH_BITS and at + 8 <= end:
            starts = 0
            for step in range(0, 8, 2):
                entry = unsigned(row) + tables.ascii_pairs[word >> unsigned(8 * step) & unsigned(0xFFFF)]
                starts |= tables.pair_starts[entry] << step
                row = tables.pair_transitions[entry]
            offsets[unsigned(count)] = at - 1
            count, starts = count + (starts & 1), starts >> 1
            add_8(_BIT_PLACES, 8 * starts, at, offsets, count)
            at, count = at + 8, count + _BIT_COUNTS[unsigned(starts)]
        else:
            code, size = character_at(data, at)
            first, second = signed(tables.classes[unsigned(code)]), columns - 1
            start, middle = at, at + size
            at = middle
            if at < end:
                code, size = character_at(data, at)
                second, at = tables.classes[unsigned(code)], at + size
            entry = unsigned(row + first * columns + second)
            starts, row = signed(tables.pair_starts[entry]), tables.pair_transitions[entry]
            offsets[unsigned(count)] = start - 1
            count += starts & 1
            offsets[unsigned(count)] = start
            count += starts >> 1 & 1
            offsets[unsigned(count)] = middle
            count += starts >> 2
    return count, row != DEAD and tables.may_end[row // columns**2]


@kernel
def _split(tables: SplitTables, data: Array, parts: Array, offsets: Array, firsts: Array) -> int:
    """Write where each pre-token starts to `offsets`, and each part's first pre-token to `firsts`.

    Both close with an entry for the end. Returns the number of pre-tokens.
    """
    count, unmatched = 0, len(tables.accepts) - 1
    for part in range(len(parts) - 1):
        at, end, state = signed(parts[part]), signed(parts[part + 1]), START
        firsts[part] = count
        while True:
            count, finished = _run(tables, data, at, end, state, offsets, count)
            if finished:
                break
            start = signed(offsets[count - 1])
            at, state = _find_match_end(tables, data, start, end), START
            if at == start:
                at, state = start + character_at(data, start)[1], unmatched
                # Unmatched text is one pre-token, so this joins any that came just before.
                if count - 1 > firsts[part]:
                    before = signed(offsets[count - 2])
                    count -= _find_match_end(tables, data, before, end) == before
    firsts[-1], offsets[count] = count, parts[-1]
    return count
