"""Encode with WordPiece: the longest token that matches, from left to right, or else one unknown token."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from tokbench.engine.cache import ROUND, Cache, CachePool, find_missing, finish_round
from tokbench.engine.jit import Array, inlined, kernel, signed, unsigned
from tokbench.engine.stages.spaces import flag_spaces, skip_spaces
from tokbench.engine.strings import ByteStrings, Lookup, allocate_ids, find, previous_character


class WordPieceTables(NamedTuple):
    # The tokens that can open a word, and those that go on with one, without their prefix.
    opening: Lookup
    continuing: Lookup
    longest_token: int
    is_space: Array
    unk_id: int
    max_word_length: int


class WordPieceEncoder:
    """One vocabulary's tables. A pre-token is a word, after any white space. Threads can share it."""

    def __init__(self, ids: Mapping[bytes, int], prefix: bytes, unk_id: int, max_word_length: int) -> None:
        continuing = {token[len(prefix) :]: id for token, id in ids.items() if token.startswith(prefix)}
        opening, rest = (Lookup.of(ByteStrings.of([*each]), [*each.values()]) for each in (ids, continuing))
        self._tables = WordPieceTables(
            opening, rest, max(map(len, ids)), flag_spaces(), unk_id, max_word_length
        )
        self._caches = CachePool()

    def encode_shard(self, pre_tokens: ByteStrings) -> tuple[Array, Array]:
        ids, offsets = allocate_ids(pre_tokens)
        with self._caches.borrow() as cache:
            _encode_cached(self._tables, cache, pre_tokens, np.empty_like(ids), ids, offsets)
        return ids[: offsets[-1]], offsets


@inlined
def _find_longest(tokens: Lookup, data: Array, start: int, end: int) -> tuple[int, int]:
    """The id of the longest token that starts at `start`, and where it ends: at `start` if there is none."""
    while end > start:
        id = find(tokens, data, start, end - start)
        if id >= 0:
            return id, end
        end = previous_character(data, end)
    return 0, start


@inlined
def _encode_word(tables: WordPieceTables, data: Array, start: int, end: int, ids: Array, first: int) -> int:
    """Write a word's ids from `ids[first]` on. Returns where they end."""
    length = 0
    if end - start > tables.max_word_length:
        for byte in data[start:end]:
            length += byte & 0xC0 != 0x80
    at, written = start, first
    while at < end:
        tokens = tables.opening if at == start else tables.continuing
        id, stop = _find_longest(tokens, data, at, min(end, at + tables.longest_token))
        if stop == at or length > tables.max_word_length:
            ids[first] = tables.unk_id
            return first + 1
        ids[unsigned(written)] = id
        at, written = stop, written + 1
    return written


@kernel
def _encode_cached(
    tables: WordPieceTables,
    cache: Cache,
    pre_tokens: ByteStrings,
    found: Array,
    ids: Array,
    id_offsets: Array,
) -> None:
    """Write the ids of pre-token `i` to `ids[id_offsets[i]:id_offsets[i + 1]]`. `found` is scratch."""
    data, offsets = pre_tokens
    id_offsets[0] = cache.id_offsets[0] = 0
    for first in range(0, len(offsets) - 1, ROUND):
        for index in range(find_missing(cache, data, offsets[first : first + ROUND + 1])):
            end = signed(cache.ends[index])
            start = skip_spaces(tables.is_space, data, signed(cache.starts[index]), end)
            written = signed(cache.id_offsets[index])
            cache.id_offsets[index + 1] = _encode_word(tables, data, start, end, found, written)
        finish_round(cache, data, found, ids, id_offsets[first : first + ROUND + 1])
