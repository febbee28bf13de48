"""Encode with a Unigram, over bytes or characters: its tables, and the kernel that puts the cache first."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tokbench.engine.cache import ROUND, Cache, CachePool, cache_pays, find_missing, finish_round
from tokbench.engine.jit import Array, inlined, kernel, signed, unsigned
from tokbench.engine.junctions import cut_apart, find_junctions, runs_repeat
from tokbench.engine.strings import ByteStrings, allocate_ids
from tokbench.engine.unigram.matching import NO_TOKEN, build_automaton, find_longest, symbol_at
from tokbench.engine.unigram.paths import Paths, build_token_table, find_best_path, trace_back
from tokbench.engine.unigram.sampling import draw_path

# How far an unknown symbol scores below the lowest token, in tokenizers and in SentencePiece.
UNKNOWN_PENALTY = 10
# Its score in sampling, which must never lose a character that a token can spell.
_LAST_RESORT = -1e6


class UnigramTables(NamedTuple):
    states: Array
    tokens: Array
    byte_level: bool
    # Whether any symbol can be unknown.
    has_unknowns: bool
    unk_id: int
    # The id of each byte, or none without byte fallback.
    fallback_ids: Array


class UnigramEncoder:
    """One vocabulary's tables. Threads can share it.

    `tokens` are the bytes that each id matches, and an empty one is never matched. Unless `byte_level`, they
    are whole characters. `scores` are float64 for the ids of tokenizers, and float32 for SentencePiece's.

    A run of symbols that no token spells becomes its bytes' `fallback_ids`, or else one `unk_id`.

    `in_runs` cuts where no token spans. That changes nothing if sums are exact and unknowns aren't fused.
    """

    def __init__(
        self,
        tokens: Sequence[bytes],
        scores: Array,
        *,
        byte_level: bool,
        unk_id: int | None = None,
        fallback_ids: Sequence[int] = (),
        in_runs: bool = False,
    ) -> None:
        has_every_byte = len({token for token in tokens if len(token) == 1}) == 256
        has_unknowns = unk_id is not None
        if not has_unknowns and not has_every_byte:
            raise ValueError("A Unigram needs a token for each byte, or an unknown token.")
        strings = ByteStrings.of(tokens)
        self._junctions = find_junctions(strings) if in_runs else None
        states, lengths, shorter = build_automaton(strings, byte_level)
        table = build_token_table(np.append(scores, scores.min() - UNKNOWN_PENALTY), lengths, shorter)
        unknown = NO_TOKEN if unk_id is None else unk_id
        fallback = np.array(fallback_ids, np.int32)
        self._tables = UnigramTables(states, table, byte_level, has_unknowns, unknown, fallback)
        self._caches = CachePool()

    def encode_shard(self, pre_tokens: ByteStrings) -> tuple[Array, Array]:
        are_words = cache_pays(pre_tokens)
        if are_words or self._junctions is None:
            return self._find_paths(pre_tokens, cached=are_words)
        runs, firsts = cut_apart(self._junctions, pre_tokens)
        ids, offsets = self._find_paths(runs, cached=runs_repeat(runs))
        return ids, offsets.take(firsts)

    def _find_paths(self, pre_tokens: ByteStrings, cached: bool) -> tuple[Array, Array]:
        data, offsets = pre_tokens
        longest, paths, ids, id_offsets = _allocate(self._tables, pre_tokens)
        if cached:
            with self._caches.borrow() as cache:
                _encode_cached(
                    self._tables, cache, pre_tokens, longest, paths, np.empty_like(ids), ids, id_offsets
                )
        else:
            _encode(self._tables, data, offsets[:-1], offsets[1:], longest, paths, ids, id_offsets)
        return ids[: id_offsets[-1]], id_offsets

    def sample_shard(
        self, alpha: float, random: np.random.Generator, pre_tokens: ByteStrings
    ) -> tuple[Array, Array]:
        """As `encode_shard`, but a path is drawn in proportion to its probability to the power `alpha`."""
        tokens = self._tables.tokens
        scores = alpha * tokens["score"].astype(np.float64)
        scores[-1] = _LAST_RESORT
        tables = self._tables._replace(tokens=build_token_table(scores, tokens["length"], tokens["shorter"]))
        longest, paths, ids, id_offsets = _allocate(tables, pre_tokens)
        _sample(tables, pre_tokens, random.random(pre_tokens.bytes), longest, paths, ids, id_offsets)
        return ids[: id_offsets[-1]], id_offsets


def _allocate(tables: UnigramTables, pre_tokens: ByteStrings) -> tuple[Array, Paths, Array, Array]:
    """Working space, and room for the ids and their offsets."""
    most = int(np.diff(pre_tokens.offsets).max(initial=0))
    return np.empty(most, np.int32), Paths.up_to(most, tables.tokens), *allocate_ids(pre_tokens)


@inlined
def _has_unknown(tables: UnigramTables, path: Array) -> bool:
    found = False
    for id in path:
        found |= (id == tables.unk_id) | (id == len(tables.tokens) - 1)
    return found


@inlined
def _write_with_unknowns(
    tables: UnigramTables, path: Array, data: Array, at: int, ids: Array, written: int
) -> int:
    """Write a path that starts at `data[at]`. Returns where its ids end.

    In tokenizers, the unknown token's own name in the text joins a run of unknown symbols.
    """
    unknown, index = len(tables.tokens) - 1, 0
    while index < len(path):
        first, start, is_unknown = index, at, path[index] == unknown or path[index] == tables.unk_id
        while True:
            for _ in range(tables.tokens[path[index]]["length"]):
                at += symbol_at(data, at, tables.byte_level)[1]
            index += 1
            if not (is_unknown and index < len(path) and path[index] in (unknown, tables.unk_id)):
                break
        if index - first == 1 and path[first] != unknown:
            ids[written] = path[first]
            written += 1
        elif len(tables.fallback_ids):
            for byte in data[start:at]:
                ids[written] = tables.fallback_ids[byte]
                written += 1
        else:
            ids[written] = tables.unk_id
            written += 1
    return written


@inlined
def _write_path(tables: UnigramTables, path: Array, data: Array, start: int, ids: Array, written: int) -> int:
    """Write the ids of a path that starts at `data[start]`. Returns where they end."""
    if tables.has_unknowns and _has_unknown(tables, path):
        return _write_with_unknowns(tables, path, data, start, ids, written)
    for id in path:
        ids[unsigned(written)] = id
        written += 1
    return written


@kernel
def _encode(
    tables: UnigramTables,
    data: Array,
    starts: Array,
    ends: Array,
    longest: Array,
    paths: Paths,
    ids: Array,
    id_offsets: Array,
) -> None:
    """Write the ids of `data[starts[i]:ends[i]]` to `ids[id_offsets[i]:id_offsets[i + 1]]`."""
    written = id_offsets[0] = 0
    for index in range(len(starts)):
        start, end = signed(starts[index]), signed(ends[index])
        count = find_longest(tables.states, tables.byte_level, data, start, end, longest)
        find_best_path(tables.tokens, longest, count, paths)
        path = paths.lasts[trace_back(tables.tokens, paths.lasts, count) : count + 1]
        written = id_offsets[index + 1] = _write_path(tables, path, data, start, ids, written)


@kernel
def _encode_cached(
    tables: UnigramTables,
    cache: Cache,
    pre_tokens: ByteStrings,
    longest: Array,
    paths: Paths,
    found: Array,
    ids: Array,
    id_offsets: Array,
) -> None:
    """As `_encode`, for only the pre-tokens that the cache lacks. `found` is scratch."""
    data, offsets = pre_tokens
    id_offsets[0] = 0
    for first in range(0, len(offsets) - 1, ROUND):
        missing = find_missing(cache, data, offsets[first : first + ROUND + 1])
        _encode(tables, data, cache.starts[:missing], cache.ends, longest, paths, found, cache.id_offsets)
        finish_round(cache, data, found, ids, id_offsets[first : first + ROUND + 1])


@kernel
def _sample(
    tables: UnigramTables,
    pre_tokens: ByteStrings,
    uniforms: Array,
    longest: Array,
    paths: Paths,
    ids: Array,
    id_offsets: Array,
) -> None:
    data, offsets = pre_tokens
    written = id_offsets[0] = 0
    for index in range(len(offsets) - 1):
        start, end = signed(offsets[index]), signed(offsets[index + 1])
        count = find_longest(tables.states, tables.byte_level, data, start, end, longest)
        draw_path(tables.tokens, longest, count, paths, uniforms[start:])
        path = paths.lasts[trace_back(tables.tokens, paths.lasts, count) : count + 1]
        written = id_offsets[index + 1] = _write_path(tables, path, data, start, ids, written)
