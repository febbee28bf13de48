"""Cut pre-tokens further, between characters that no token spans.

A clause of Chinese is one pre-token and seldom repeats. But it falls into runs of a few characters that are
encoded independently, and those repeat as words do, so the cache can hold them.
"""

from typing import NamedTuple

import numpy as np

from tokbench.arrays import MIX
from tokbench.engine.jit import Array, inlined, kernel, signed, unsigned
from tokbench.engine.strings import ByteStrings, character_at

_HASH_BITS = 20
_LONGEST_MEAN_RUN = 12
# Characters beyond the basic plane share one entry, and are never cut off.
_ASTRAL = 0x10000
_LAST_BITS, _HOLDS_NEXT, _HOLDS_ALL = 31, 32, (1 << 33) - 1


class Junctions(NamedTuple):
    # A bit for the hash of each two whole characters that meet in a token. A clash only loses a cut.
    pairs: Array
    # For tokens that hold only part of either: by the second character, a bit for each value that the
    # first one's last five bits may have. One more bit says that a character keeps whatever follows it.
    holds: Array


def find_junctions(tokens: ByteStrings, dropped_bytes: Array | None = None) -> Junctions:
    """Merges reach across a byte that has no token, so characters with `dropped_bytes` are never cut off."""
    junctions = Junctions(np.zeros(1 << _HASH_BITS - 3, np.uint8), np.zeros(_ASTRAL + 1, np.int64))
    junctions.holds[_ASTRAL] = _HOLDS_ALL
    if dropped_bytes is not None and dropped_bytes.any():
        plane = np.frombuffer("".join(map(chr, range(_ASTRAL))).encode(errors="surrogatepass"), np.uint8)
        has_dropped = np.logical_or.reduceat(dropped_bytes[plane], np.flatnonzero(plane & 0xC0 != 0x80))
        junctions.holds[:_ASTRAL][has_dropped] = _HOLDS_ALL
    _note_tokens(junctions, tokens)
    return junctions


def cut_apart(junctions: Junctions, pre_tokens: ByteStrings) -> tuple[ByteStrings, Array]:
    """The runs; and each pre-token's first run, then the number of runs."""
    offsets = np.empty(pre_tokens.bytes + pre_tokens.size + 1, np.uint32)
    firsts = np.empty(pre_tokens.size + 1, np.uint32)
    _cut(junctions, pre_tokens, offsets, firsts)
    return ByteStrings(pre_tokens.data, offsets[: firsts[-1] + 1]), firsts


def runs_repeat(runs: ByteStrings) -> bool:
    """Whether they are short enough for the cache to pay."""
    return runs.bytes < _LONGEST_MEAN_RUN * runs.size


@inlined
def _place(left: int, right: int) -> np.uint64:
    return np.uint64(left << 21 | right) * MIX >> np.uint64(64 - _HASH_BITS)


@kernel
def _note_tokens(junctions: Junctions, tokens: ByteStrings) -> None:
    data, offsets = tokens
    for token in range(len(offsets) - 1):
        start, end, left = signed(offsets[token]), signed(offsets[token + 1]), -1
        for at in range(start, end):
            if data[at] & 0xC0 == 0x80:
                continue
            right, size = character_at(data, at)
            missing_bits = 6 * max(at + size - end, 0)
            if left >= 0 and not missing_bits:
                place = _place(left, right)
                junctions.pairs[place >> unsigned(3)] |= 1 << (signed(place) & 7)
            elif at > start:
                least = right >> missing_bits << missing_bits
                for code in range(least, min(least + (1 << missing_bits), _ASTRAL)):
                    junctions.holds[code] |= 1 << (data[at - 1] & _LAST_BITS)
            left = right


@kernel
def _cut(junctions: Junctions, pre_tokens: ByteStrings, runs: Array, firsts: Array) -> None:
    data, offsets = pre_tokens
    count = 0
    for index in range(unsigned(len(offsets) - 1)):
        at, end = signed(offsets[index]), signed(offsets[unsigned(index + 1)])
        firsts[index], runs[unsigned(count)] = count, at
        left, size = character_at(data, at)
        before, at, count = junctions.holds[unsigned(min(left, _ASTRAL))], at + size, count + 1
        while at < end:
            right, size = character_at(data, at)
            after, place = junctions.holds[unsigned(min(right, _ASTRAL))], _place(left, right)
            is_held = before >> _HOLDS_NEXT | after >> (left & _LAST_BITS)
            is_joined = is_held | junctions.pairs[place >> unsigned(3)] >> (signed(place) & 7)
            runs[unsigned(count)] = at
            left, before, at, count = right, after, at + size, count + (~is_joined & 1)
    firsts[-1], runs[count] = count, offsets[-1]
