"""Encode with a BPE, over bytes or characters: its tables, and the kernel that puts the cache first."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from tokbench.engine.bpe.applying import (
    BATCH,
    DROPPED,
    MergeBatch,
    MergeTables,
    apply_merges,
    apply_with_dropout,
)
from tokbench.engine.bpe.characters import build_alphabet_table, build_character_table
from tokbench.engine.bpe.pairs import build_pair_table
from tokbench.engine.cache import ROUND, Cache, CachePool, cache_pays, find_missing, finish_round
from tokbench.engine.jit import Array, kernel, signed, unsigned
from tokbench.engine.junctions import cut_apart, find_junctions, runs_repeat
from tokbench.engine.strings import SPARE, ByteStrings, Lookup, allocate_ids, find


class BPEEncoder:
    """One vocabulary's tables. Threads can share it.

    `tokens` are the bytes of each id. With `ignore_merges`, a pre-token that is a token gets that id,
    whatever the merges would make of it.
    """

    def __init__(self, tokens: ByteStrings, tables: MergeTables, ignore_merges: bool) -> None:
        self._tables = self._dropout_tables = tables
        self._junctions = find_junctions(tokens, tables.byte_ids == DROPPED)
        self._caches = CachePool()
        self._none = Lookup.of(ByteStrings.of([]))
        self._unreachable = self._find_unreachable(tokens) if ignore_merges else self._none
        # A run that spells an unreachable token keeps its parts, so it can't share that pre-token's entry.
        self._run_caches = CachePool() if len(self._unreachable.ids) else self._caches

    @classmethod
    def over_bytes(cls, tokens: ByteStrings, merges: Array, ignore_merges: bool) -> "BPEEncoder":
        """A byte that is no token is left out, as tokenizers does."""
        pairs, singles = build_pair_table(merges), find_byte_ids(tokens)
        tables = MergeTables(pairs, singles, *build_character_table(tokens, merges, pairs, singles))
        encoder = cls(tokens, tables, ignore_merges)
        # With dropout, even the merges that make a character may be skipped.
        encoder._dropout_tables = tables._replace(rows=np.zeros(len(tables.rows), tables.rows.dtype))
        return encoder

    @classmethod
    def over_characters(
        cls,
        tokens: ByteStrings,
        merges: Array,
        scores: Array | None,
        alphabet: Mapping[int, int],
        unknown: int | Sequence[int],
    ) -> "BPEEncoder":
        """`alphabet` has each code point's id. `unknown` is the id of any other, or one for each byte."""
        singles = np.full(256, unknown, np.uint32)
        for code in alphabet.keys() & range(128):
            singles[code] = alphabet[code]
        characters = build_alphabet_table(alphabet, unknown if isinstance(unknown, int) else None)
        return cls(tokens, MergeTables(build_pair_table(merges, scores), singles, *characters), False)

    def encode_shard(self, pre_tokens: ByteStrings) -> tuple[Array, Array]:
        if cache_pays(pre_tokens):
            return self._look_up(pre_tokens, self._caches, self._unreachable)
        runs, firsts = cut_apart(self._junctions, pre_tokens)
        if runs_repeat(runs):
            ids, offsets = self._look_up(runs, self._run_caches, self._none)
        else:
            ids, offsets = self._merge(runs)
        offsets = offsets.take(firsts)
        if len(self._unreachable.ids):
            data, edges = pre_tokens
            _replace_unreachable(self._unreachable, data, edges[:-1], edges[1:], ids, offsets)
        return ids[: offsets[-1]], offsets

    def sample_shard(
        self, dropout: float, random: np.random.Generator, pre_tokens: ByteStrings
    ) -> tuple[Array, Array]:
        """As `encode_shard`, but each merge is skipped with the chance `dropout`."""
        batch, ids, id_offsets = _allocate(pre_tokens)
        # Each byte starts at most one pair and is merged away at most once, which makes two more.
        skips = random.random(3 * pre_tokens.bytes, np.float32) < dropout
        apply_with_dropout(self._dropout_tables, pre_tokens, skips, batch, ids, id_offsets)
        return ids[: id_offsets[-1]], id_offsets

    def _look_up(self, pre_tokens: ByteStrings, pool: CachePool, unreachable: Lookup) -> tuple[Array, Array]:
        batch, ids, offsets = _allocate(pre_tokens)
        with pool.borrow() as cache:
            _encode_cached(
                self._tables, unreachable, cache, pre_tokens, batch, np.empty_like(ids), ids, offsets
            )
        return ids[: offsets[-1]], offsets

    def _merge(self, pre_tokens: ByteStrings) -> tuple[Array, Array]:
        batch, ids, id_offsets = _allocate(pre_tokens)
        data, offsets = pre_tokens
        apply_merges(self._tables, data, offsets[:-1], offsets[1:], batch, ids, id_offsets)
        return ids[: id_offsets[-1]], id_offsets

    def _find_unreachable(self, tokens: ByteStrings) -> Lookup:
        """The tokens that merging would leave in parts."""
        # Only tokens of whole characters can be pre-tokens, and the kernel must be given no others.
        ids = np.flatnonzero([text.decode(errors="ignore").encode() == text for text in tokens.tolist()])
        _, offsets = self._merge(tokens.select(ids))
        ids = ids[np.diff(offsets) > 1]
        return Lookup.of(tokens.select(ids), ids)


def fuse_unknowns(
    encode: Callable[..., tuple[Array, Array]], unk_id: int, *given: Any
) -> tuple[Array, Array]:
    """As `encode`, with one unknown token for each run of them inside a pre-token."""
    ids, offsets = encode(*given)
    repeats = np.flatnonzero((ids[1:] == unk_id) & (ids[:-1] == unk_id)) + 1
    repeats = repeats[offsets[np.searchsorted(offsets, repeats.astype(offsets.dtype))] != repeats]
    if not len(repeats):
        return ids, offsets
    return np.delete(ids, repeats), offsets - np.searchsorted(repeats, offsets)


def find_byte_ids(tokens: ByteStrings) -> Array:
    """The id of each byte."""
    ids, singles = np.full(256, DROPPED, np.uint32), np.flatnonzero(np.diff(tokens.offsets) == 1)
    ids[tokens.data[tokens.offsets[singles]]] = singles
    return ids


def _allocate(pre_tokens: ByteStrings) -> tuple[MergeBatch, Array, Array]:
    """Working space, and room for the ids and their offsets."""
    cells = BATCH + int(np.diff(pre_tokens.offsets).max(initial=0)) + SPARE
    by_cell, by_pre_token = np.empty((3, cells), np.uint32), np.empty((3, BATCH), np.uint32)
    batch = MergeBatch._make([*by_cell, *by_pre_token, np.empty(2 * cells, np.int64)])
    return batch, *allocate_ids(pre_tokens)


@kernel
def _replace_unreachable(
    unreachable: Lookup, data: Array, starts: Array, ends: Array, ids: Array, id_offsets: Array
) -> None:
    """Where a pre-token that was just merged is an unreachable token, put that id in place of its parts."""
    written = read = 0
    for index in range(len(starts)):
        start, read_end = signed(starts[index]), signed(id_offsets[index + 1])
        if read_end - read > 1:
            id = find(unreachable, data, start, ends[index] - start)
            if id >= 0:
                read = read_end - 1
                ids[read] = id
        if written < read:
            for step in range(read_end - read):
                ids[unsigned(written + step)] = ids[unsigned(read + step)]
        written += read_end - read
        read, id_offsets[index + 1] = read_end, written


@kernel
def _encode_cached(
    tables: MergeTables,
    unreachable: Lookup,
    cache: Cache,
    pre_tokens: ByteStrings,
    batch: MergeBatch,
    merged: Array,
    ids: Array,
    id_offsets: Array,
) -> None:
    """Write the ids of pre-token `i` to `ids[id_offsets[i]:id_offsets[i + 1]]`. `merged` is scratch."""
    data, offsets = pre_tokens
    id_offsets[0] = 0
    for first in range(0, len(offsets) - 1, ROUND):
        starts = cache.starts[: find_missing(cache, data, offsets[first : first + ROUND + 1])]
        apply_merges(tables, data, starts, cache.ends, batch, merged, cache.id_offsets)
        if len(unreachable.ids):
            _replace_unreachable(unreachable, data, starts, cache.ends, merged, cache.id_offsets)
        finish_round(cache, data, merged, ids, id_offsets[first : first + ROUND + 1])
