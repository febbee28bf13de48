"""Byte strings in flat arrays, such as pre-tokens or a vocabulary, and a hash table that numbers them."""

import builtins
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tokbench.arrays import MIX, MIX_AGAIN, lengths_of, offsets_of
from tokbench.engine.intrinsics import SCAN, copy_16_bytes, find_between, load_uint64, prefetch
from tokbench.engine.jit import Array, inlined, kernel, signed, unsigned
from tokbench.errors import TokbenchError

# Kernels read and write whole words, so arrays have this many items to spare at their end.
SPARE = 64
# Places are 32-bit numbers.
MOST_BYTES = 2**32 - 2 * SPARE

_RANGES = 4
_HALF = np.uint64(32)
# Entry n of each keeps what lies within the first n bytes of two 64-bit words.
_KEEP_LOW = np.array([2 ** (8 * min(n, 8)) - 1 for n in range(17)], np.uint64)
_KEEP_HIGH = np.array([2 ** (8 * max(n - 8, 0)) - 1 for n in range(17)], np.uint64)


class ByteStrings(NamedTuple):
    """String `i` is `data[offsets[i]:offsets[i + 1]]`."""

    data: Array
    offsets: Array

    @classmethod
    def of(cls, strings: Sequence[bytes]) -> "ByteStrings":
        data = np.frombuffer(b"".join(strings), np.uint8)
        return cls(pad(data), offsets_of(lengths_of(strings)).astype(np.uint32))

    @property
    def size(self) -> int:
        return len(self.offsets) - 1

    @property
    def bytes(self) -> int:
        return int(self.offsets[-1] - self.offsets[0])

    def select(self, numbers: Array) -> "ByteStrings":
        return gather(self.data, self.offsets[numbers], self.offsets[numbers + 1])

    def tolist(self, first: int = 0) -> list[builtins.bytes]:
        """The strings from number `first` on."""
        offsets = self.offsets[first:]
        data = self.data[offsets[0] : offsets[-1]].tobytes()
        return [data[start:end] for start, end in pairwise((offsets - offsets[0]).tolist())]


def gather(data: Array, starts: Array, ends: Array) -> ByteStrings:
    """The strings `data[starts[i]:ends[i]]`."""
    offsets = offsets_of(ends - starts).astype(np.uint32)
    strings = ByteStrings(np.empty(offsets[-1] + SPARE, np.uint8), offsets)
    _gather(data, np.ascontiguousarray(starts), strings)
    return strings


def allocate_ids(pre_tokens: ByteStrings) -> tuple[Array, Array]:
    """Room for their ids, which are at most one for each byte, and for where each one's ids start."""
    return np.empty(pre_tokens.bytes + SPARE, np.int32), np.empty(pre_tokens.size + 1, np.uint32)


def pad(data: Array) -> Array:
    check_size(len(data))
    return np.concatenate([data, np.zeros(SPARE, np.uint8)])


class StringTable:
    """Distinct strings, numbered in the order in which they were first added."""

    def __init__(self, slots: int = 1 << 16) -> None:
        self._store = ByteStrings(np.empty(SPARE, np.uint8), np.zeros(1, np.uint32))
        # Open addressing. A slot holds 32 bits of a string's hash above its number plus one; 0 is free.
        self.slots = np.zeros(slots, np.uint64)
        self.size = 0

    @property
    def strings(self) -> ByteStrings:
        data, offsets = self._store
        return ByteStrings(data[: int(offsets[self.size]) + SPARE], offsets[: self.size + 1])

    def add(self, strings: ByteStrings) -> Array:
        """The number of each of `strings`."""
        most_bytes = self.strings.bytes + strings.bytes
        check_size(most_bytes)
        self._store = ByteStrings(
            with_room(self._store.data, most_bytes + SPARE),
            with_room(self._store.offsets, self.size + strings.size + 1),
        )
        numbers, done = np.empty(strings.size, np.uint32), 0
        _hash_all(strings, numbers)
        while True:
            done, self.size = _insert_all(strings, numbers, done, self.slots, self._store, self.size)
            if done == strings.size:
                return numbers
            full, self.slots = self.slots, np.zeros(4 * len(self.slots), np.uint64)
            _move_slots(full, self.slots)


class Lookup(NamedTuple):
    """Distinct strings with their ids, for kernels to `find`."""

    slots: Array
    strings: ByteStrings
    ids: Array

    @classmethod
    def of(cls, strings: ByteStrings, ids: ArrayLike | None = None) -> "Lookup":
        """Without `ids`, each string has its own number."""
        table = StringTable(2 << strings.size.bit_length())
        numbers = table.add(strings)
        return cls(table.slots, table.strings, np.array(numbers if ids is None else ids, np.int32))


def with_room(array: Array, least: int) -> Array:
    """`array` if it has `least` rows, or else a copy with room for at least as many."""
    if len(array) >= least:
        return array
    larger = np.empty((max(least, 2 * len(array)), *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    return larger


def check_size(size: int) -> None:
    if size > MOST_BYTES:
        raise TokbenchError(
            "The engine holds at most 4 GiB of distinct or unbroken text. "
            "Use less text; in training, a lower --max-memory takes a sample."
        )


@inlined
def character_at(data: Array, at: int) -> tuple[int, int]:
    """The code point that starts at `data[at]`, and its size in bytes."""
    word = signed(load_uint64(data, at))
    if not word & 0x80:
        return word & 0x7F, 1
    second, third = word >> 8 & 63, word >> 16 & 63
    if not word & 0x20:
        return (word & 31) << 6 | second, 2
    if not word & 0x10:
        return (word & 15) << 12 | second << 6 | third, 3
    return (word & 7) << 18 | second << 12 | third << 6 | word >> 24 & 63, 4


@inlined
def previous_character(data: Array, at: int) -> int:
    """Where the character that holds `data[at - 1]` starts."""
    at -= 1
    while at and data[unsigned(at)] & 0xC0 == 0x80:
        at -= 1
    return at


def cover_with_ranges(flags: Array) -> Array:
    """A few rows of a least and a most byte, which hold all flagged bytes and as few others as can be."""
    flagged = np.flatnonzero(flags)
    if not len(flagged):
        return np.full((_RANGES, 2), 0xFF)  # No UTF-8 holds it.
    gaps = np.sort(np.argsort(np.diff(flagged), kind="stable")[1 - _RANGES :])
    rows = np.column_stack([flagged[[0, *gaps + 1]], flagged[[*gaps, -1]]])
    return np.resize(rows, (_RANGES, 2))


@inlined
def skip_outside(ranges: Array, data: Array, at: int, end: int) -> int:
    """The place of the next byte that lies in one of the `cover_with_ranges`, or `end` or more."""
    while at < end:
        step = SCAN
        for row in range(_RANGES):
            step = min(step, find_between(data, at, ranges[row, 0], ranges[row, 1]))
        if step < SCAN:
            return at + step
        at += SCAN
    return at


@inlined
def copy_items(source: Array, start: int, size: int, target: Array, place: int) -> int:
    """Copy to `target[place : place + size]`. Returns where that ends.

    Up to 16 bytes more are overwritten, since copying too much is quicker than counting.
    """
    done = copy_16_bytes(source, start, target, place)
    while done < size:
        done += copy_16_bytes(source, start + done, target, place + done)
    return place + size


@kernel
def _gather(data: Array, starts: Array, strings: ByteStrings) -> None:
    for index in range(len(starts)):
        place = signed(strings.offsets[index])
        copy_items(data, signed(starts[index]), strings.offsets[index + 1] - place, strings.data, place)


@inlined
def load_16_bytes(data: Array, start: int, size: int) -> tuple[np.uint64, np.uint64]:
    """Up to sixteen bytes as two numbers. Most strings fit, and so are hashed and compared without a loop."""
    keep = unsigned(min(size, 16))
    return load_uint64(data, start) & _KEEP_LOW[keep], load_uint64(data, start + 8) & _KEEP_HIGH[keep]


@inlined
def hash_of(data: Array, start: int, size: int) -> np.uint64:
    mixed = np.uint64(size)
    while True:
        low, high = load_16_bytes(data, start, size)
        mixed = (mixed ^ low) * MIX
        mixed = (mixed ^ mixed >> _HALF ^ high) * MIX_AGAIN
        if size <= 16:
            return mixed >> _HALF
        start, size = start + 16, size - 16


@kernel
def _hash_all(strings: ByteStrings, hashes: Array) -> None:
    data, offsets = strings
    for index in range(unsigned(len(hashes))):
        start = signed(offsets[index])
        hashes[index] = hash_of(data, start, offsets[unsigned(index + 1)] - start)


@inlined
def holds_at(first: Array, at: int, second: Array, start: int, size: int) -> bool:
    """Whether `first[at : at + size]` is `second[start : start + size]`."""
    while True:
        low, high = load_16_bytes(first, at, size)
        other_low, other_high = load_16_bytes(second, start, size)
        if (low ^ other_low) | (high ^ other_high):
            return False
        if size <= 16:
            return True
        at, start, size = at + 16, start + 16, size - 16


@inlined
def _equals(store: ByteStrings, number: int, data: Array, start: int, size: int) -> bool:
    """Whether the stored string `number` is `data[start:start + size]`."""
    stored = signed(store.offsets[unsigned(number)])
    stored_size = store.offsets[unsigned(number + 1)] - stored
    return bool(stored_size == size and holds_at(store.data, stored, data, start, size))


@inlined
def _first_slot(slots: Array, hashed: np.uint64) -> np.uint64:
    return hashed * np.uint64(len(slots)) >> _HALF


@inlined
def _probe(
    slots: Array, store: ByteStrings, hashed: np.uint64, data: Array, start: int, size: int
) -> np.uint64:
    """The slot that holds a string, or else the free one where it belongs."""
    slot = _first_slot(slots, hashed)
    while slots[slot]:
        entry = slots[slot]
        if entry >> _HALF == hashed and _equals(store, (signed(entry) & 0xFFFFFFFF) - 1, data, start, size):
            break
        slot = (slot + np.uint64(1)) & np.uint64(len(slots) - 1)
    return slot


@inlined
def find(lookup: Lookup, data: Array, start: int, size: int) -> int:
    """The id of `data[start:start + size]`, or -1."""
    entry = lookup.slots[_probe(lookup.slots, lookup.strings, hash_of(data, start, size), data, start, size)]
    return signed(lookup.ids[(signed(entry) & 0xFFFFFFFF) - 1]) if entry else -1


@kernel
def _insert_all(
    strings: ByteStrings, numbers: Array, done: int, slots: Array, store: ByteStrings, count: int
) -> tuple[int, int]:
    """Replace each hash in `numbers[done:]` by its string's number, until the table is half full."""
    data, offsets = strings
    for index in range(unsigned(done), unsigned(len(numbers))):
        ahead = unsigned(min(signed(index) + 16, len(numbers) - 1))
        prefetch(slots, _first_slot(slots, np.uint64(numbers[ahead])))
        start, hashed = signed(offsets[index]), np.uint64(numbers[index])
        size = offsets[unsigned(index + 1)] - start
        slot = _probe(slots, store, hashed, data, start, size)
        if not slots[slot]:
            if 2 * count >= len(slots):
                return signed(index), count
            place = signed(store.offsets[count])
            count += 1
            store.offsets[count] = copy_items(data, start, size, store.data, place)
            slots[slot] = hashed << _HALF | np.uint64(count)
        numbers[index] = slots[slot] - np.uint64(1)
    return len(numbers), count


@kernel
def _move_slots(old: Array, slots: Array) -> None:
    for entry in old:
        if entry:
            slot = _first_slot(slots, entry >> _HALF)
            while slots[slot]:
                slot = (slot + np.uint64(1)) & np.uint64(len(slots) - 1)
            slots[slot] = entry
