"""A cache of pre-tokens' ids, for any model. Words repeat, and a look-up is quicker than encoding.

A pre-token has two places in the cache. If both are taken it takes the first, so memory stays flat.

A model's kernel works in rounds of `ROUND` pre-tokens. It calls `find_missing`, encodes those that the
`Cache` then lists, and calls `finish_round`.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from tokbench.arrays import MIX
from tokbench.engine.intrinsics import copy_16_bytes, prefetch
from tokbench.engine.jit import Array, allocate_large_pages, inlined, kernel, signed, unsigned
from tokbench.engine.strings import SPARE, ByteStrings, copy_items, hash_of, holds_at, load_16_bytes

# Enough that a round misses a batch of pre-tokens, and few enough that their entries stay near at hand.
ROUND, _STEP = 2048, 128
_PLACE_BITS = 18
# An entry is a key of 16 bytes, and a value of three ids and their count. The key of a short pre-token is
# its bytes and its size. That of a longer one is its hash, so its bytes are kept in the overflow.
# More than three ids are kept there too, and the value then says where.
_ENTRY_BYTES, _SHORT, _FEW = 32, 15, 3
_LONGEST, _OVERFLOW_BYTES = 128, 4 << 20


class Cache(NamedTuple):
    # Two views of the same entries, so that a look-up reads one line of memory. Entry `i` has its key
    # at `keys[4 * i]` and its value at `values[8 * i + 4]`.
    keys: Array
    values: Array
    # Two views of the overflow. Its first number is how many are in use.
    overflow: Array
    overflow_bytes: Array
    # For each pre-token of a round, the halves of its key and the index of its first place in `keys`.
    wanted: Array
    # The ids that the round found, and where each pre-token's ids end.
    found: Array
    found_ends: Array
    # The round's missing pre-tokens, and where the model wrote their ids. `missing` ends with its size.
    missing: Array
    starts: Array
    ends: Array
    id_offsets: Array


class CachePool:
    """One model's caches. A thread borrows one for each shard."""

    def __init__(self) -> None:
        self._idle: list[Cache] = []

    @contextmanager
    def borrow(self) -> Iterator[Cache]:
        try:
            cache = self._idle.pop()
        except IndexError:
            cache = _create_cache()
        if 4 * cache.overflow[0] > 0.9 * _OVERFLOW_BYTES:
            cache.keys[:] = cache.overflow[0] = 0
        yield cache
        self._idle.append(cache)


def _create_cache() -> Cache:
    entries, overflow = allocate_large_pages(_ENTRY_BYTES << _PLACE_BITS), np.zeros(_OVERFLOW_BYTES, np.uint8)
    tables = entries.view(np.uint64), entries.view(np.int32), overflow.view(np.int32), overflow
    found = np.empty(ROUND * _LONGEST + SPARE, np.int32)
    return Cache(*tables, np.empty(3 * ROUND, np.uint64), found, *np.empty((5, ROUND + SPARE), np.uint32))


def cache_pays(pre_tokens: ByteStrings) -> bool:
    """Words repeat; lines, and clauses written without spaces, seldom do."""
    sample = pre_tokens.data[: pre_tokens.bytes : 61]
    are_short = pre_tokens.bytes < 20 * pre_tokens.size
    return are_short and 32 * int(np.count_nonzero(sample == ord(" "))) > len(sample)


@inlined
def _prefetch_entries(cache: Cache, data: Array, offsets: Array, first: int, last: int) -> None:
    """Work out these pre-tokens' keys and prefetch their entries, so that those reads from memory overlap."""
    wanted, start = cache.wanted, signed(offsets[first])
    for index in range(unsigned(first), unsigned(last)):
        end = signed(offsets[unsigned(index + 1)])
        if end - start <= _SHORT:
            low, high = load_16_bytes(data, start, end - start)
            high |= np.uint64(end - start + 1) << np.uint64(56)
        else:
            low, high = hash_of(data, start, min(end - start, _LONGEST)), np.uint64(end - start)
        place = (low ^ high * MIX) * MIX >> np.uint64(64 - _PLACE_BITS) << np.uint64(2)
        slot = 3 * signed(index)
        wanted[unsigned(slot)], wanted[unsigned(slot + 1)], wanted[unsigned(slot + 2)] = low, high, place
        prefetch(cache.keys, place)
        start = end


@inlined
def _differs(cache: Cache, place: int, index: int) -> np.uint64:
    """Zero if the entry at `place` has the key of the round's pre-token `index`."""
    keys, wanted = cache.keys, cache.wanted
    low = keys[unsigned(place)] ^ wanted[unsigned(3 * index)]
    high = keys[unsigned(place + 1)] ^ wanted[unsigned(3 * index + 1)]
    return np.uint64(low | high)


@inlined
def _take_hits(cache: Cache, index: int, count: int, written: int) -> tuple[int, int]:
    """Copy ids while each pre-token is in its first place. Returns the new `index` and `written`."""
    while index < count:
        place = signed(cache.wanted[unsigned(3 * index + 2)])
        taken = cache.values[unsigned(2 * place + 7)]
        if _differs(cache, place, index) or taken < 0:
            break
        copy_16_bytes(cache.values, 2 * place + 4, cache.found, written)
        written += taken
        cache.found_ends[unsigned(index)] = written
        index += 1
    return index, written


@inlined
def _look_further(cache: Cache, index: int, data: Array, start: int, size: int, written: int) -> int:
    """Look in the second place and in the overflow. Returns where the ids end, or -1."""
    place = signed(cache.wanted[unsigned(3 * index + 2)])
    if _differs(cache, place, index):
        place ^= 4
        if _differs(cache, place, index):
            return -1
    value = 2 * place + 4
    count, at = signed(cache.values[unsigned(value + 3)]), signed(cache.values[unsigned(value)])
    if count >= 0:
        return copy_items(cache.values, value, count, cache.found, written)
    if size > _SHORT and not holds_at(cache.overflow_bytes, 4 * (at + ~count), data, start, size):
        return -1
    return copy_items(cache.overflow, at, ~count, cache.found, written)


@kernel
def find_missing(cache: Cache, data: Array, offsets: Array) -> int:
    """List the round's pre-tokens that the cache lacks in its `starts` and `ends`. Returns their number."""
    count, missing, written = len(offsets) - 1, 0, 0
    for first in range(0, count, _STEP):
        last = min(first + _STEP, count)
        _prefetch_entries(cache, data, offsets, first, last)
        index, written = _take_hits(cache, first, last, written)
        while index < last:
            start, end = signed(offsets[index]), signed(offsets[index + 1])
            taken = _look_further(cache, index, data, start, end - start, written)
            if taken < 0:
                cache.missing[missing], cache.starts[missing], cache.ends[missing] = index, start, end
                missing += 1
            written = cache.found_ends[index] = max(written, taken)
            index, written = _take_hits(cache, index + 1, last, written)
    cache.missing[missing] = count
    return missing


@inlined
def _store(
    cache: Cache, index: int, data: Array, start: int, size: int, ids: Array, first: int, count: int
) -> None:
    at = cache.overflow[0] + 1
    if max(size, count) > _LONGEST or at + 2 * _LONGEST > len(cache.overflow):
        return
    place = signed(cache.wanted[3 * index + 2])
    if _differs(cache, place, index) and cache.keys[place + 1] and not cache.keys[(place ^ 4) + 1]:
        place ^= 4
    cache.keys[place], cache.keys[place + 1] = cache.wanted[3 * index], cache.wanted[3 * index + 1]
    if size <= _SHORT and count <= _FEW:
        copy_16_bytes(ids, first, cache.values, 2 * place + 4)
        cache.values[2 * place + 7] = count
        return
    cache.values[2 * place + 4], cache.values[2 * place + 7] = at, ~count
    end = copy_items(ids, first, count, cache.overflow, at)
    if size > _SHORT:
        end = copy_items(data, start, size, cache.overflow_bytes, 4 * end) // 4 + 1
    cache.overflow[0] = end - 1


@kernel
def finish_round(cache: Cache, data: Array, missing_ids: Array, ids: Array, id_offsets: Array) -> None:
    """Write the round's ids from `ids[id_offsets[0]]` on, fill in the other offsets, and store what is new.

    Missing pre-token `i` has the ids `missing_ids[cache.id_offsets[i]:cache.id_offsets[i + 1]]`.
    """
    written, read, done = signed(id_offsets[0]), 0, 0
    for number in range(len(id_offsets)):
        index = signed(cache.missing[number])
        for other in range(unsigned(done), unsigned(index)):
            id_offsets[unsigned(other + 1)] = cache.found_ends[other] + written - read
        end = signed(cache.found_ends[index - 1]) if index else 0
        written, read, done = copy_items(cache.found, read, end - read, ids, written), end, index + 1
        if done == len(id_offsets):
            break
        start, first = signed(cache.starts[number]), signed(cache.id_offsets[number])
        count = cache.id_offsets[number + 1] - first
        written = id_offsets[done] = copy_items(missing_ids, first, count, ids, written)
        _store(cache, index, data, start, cache.ends[number] - start, missing_ids, first, count)
