"""Prune a byte-level vocabulary: segment the text, drop the tokens that it would miss least, and repeat."""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tokbench.engine.counting import PreTokenCounts
from tokbench.engine.jit import Array, kernel, signed, unsigned
from tokbench.engine.sharding import find_shard_edges
from tokbench.engine.strings import ByteStrings
from tokbench.engine.unigram.context import measure_context_gains
from tokbench.engine.unigram.matching import NO_TOKEN, build_automaton, find_longest
from tokbench.engine.unigram.paths import (
    SCORE_STEP,
    Paths,
    build_token_table,
    find_best_ending,
    find_best_path,
    trace_back,
)
from tokbench.parallel import ordered_map
from tokbench.progress import task

# The most that one round drops. Tokens that stand in for one another must not all go at once.
_DROPPED_SHARE = 0.21
# A token was chosen for having occurred, so other text uses it less often than this text does, by about this.
_DISCOUNT = 2
# Likelihood always has this much weight, so that it settles ties between paths of equal length.
_LEAST_LIKELIHOOD = 0.01
# At a likelihood of 1, a token's fit with its neighbours counts so many times as much as its own score.
_CONTEXT_WEIGHT = 6


class Segmented(NamedTuple):
    # Each distinct pre-token's tokens, and after them the number of tokens as a boundary.
    ids: Array
    # How often each token occurs in the whole text.
    uses: Array


class Pruner:
    """Shrinks a vocabulary. Its tokens keep their order, and single bytes are never dropped.

    A token's score is its log probability if `likelihood` is 1, and the same for all tokens if it is 0.
    """

    def __init__(self, counted: PreTokenCounts, candidates: list[bytes], likelihood: float) -> None:
        self.tokens, self.scores = candidates, np.full(len(candidates), -1.0)
        self._likelihood = max(likelihood, _LEAST_LIKELIHOOD)
        spellings = ByteStrings.of(candidates)
        states, lengths, shorter = build_automaton(spellings, byte_level=True)
        self._lengths, self._shorter = lengths[:-1], shorter[:-1]
        # The text is matched only once. Dropping a token then replaces it by its longest suffix.
        self._text, self._counts = Lattice(states, counted.pre_tokens), counted.counts
        self._spellings, self._spelling_starts = Lattice(states, spellings), spellings.offsets[:-1]
        self._estimate_scores()

    def prune_to(self, size: int) -> None:
        start = len(self.tokens)
        rounds = max(math.ceil(math.log(size / start, 1 - _DROPPED_SHARE)), 0)
        with task("Pruning", rounds) as advance:
            for target in np.geomspace(start, size, rounds + 1)[1:]:
                self._keep(np.sort(np.argsort(-self._measure_losses(), kind="stable")[: round(target)]))
                advance(1)
        self._estimate_scores()

    def segment(self) -> Segmented:
        return self._text.segment(self._build_table(), self._counts)

    def _build_table(self) -> Array:
        return build_token_table(self.scores, self._lengths, self._shorter)

    def _estimate_scores(self) -> Segmented:
        """Segment the text, and score the tokens by their uses in it."""
        segmented = self.segment()
        uses = segmented.uses
        log_chances = np.log((uses + 0.5) / (uses + 0.5).sum())
        scores = self._likelihood * log_chances + (1 - self._likelihood) * np.average(log_chances, None, uses)
        self.scores = np.round(scores / SCORE_STEP) * SCORE_STEP
        return segmented

    def _measure_losses(self) -> Array:
        """What the text would lose without each token, if others spelt it wherever it is used."""
        (ids, uses), table = self._estimate_scores(), self._build_table()
        gains, (firsts, lasts) = np.zeros(len(uses)), np.zeros((2, len(uses)), np.int64)
        paths = Paths.up_to(int(self._lengths.max()), table)
        _respell(table, self._spellings.longest, self._spelling_starts, paths, gains, firsts, lasts)
        # Only the first occurrence of a pre-token adds to this, so it counts for little inside common words.
        in_context = measure_context_gains(ids, firsts, lasts) / np.maximum(uses, 1)
        gains += _CONTEXT_WEIGHT * self._likelihood * in_context
        return np.where(self._lengths == 1, np.inf, np.maximum(uses - _DISCOUNT, 0) * gains)

    def _keep(self, kept: Array) -> None:
        new_ids = np.full(len(self.tokens), NO_TOKEN, np.int32)
        new_ids[kept] = np.arange(len(kept))
        while len(unplaced := np.flatnonzero(new_ids == NO_TOKEN)):
            new_ids[unplaced] = new_ids[self._shorter[unplaced]]
        self._text.renumber(new_ids)
        self._spellings.renumber(new_ids)
        self._shorter = np.where(self._lengths == 1, NO_TOKEN, new_ids[self._shorter])[kept]
        self._lengths, self._spelling_starts = self._lengths[kept], self._spelling_starts[kept]
        self.tokens, self.scores = [self.tokens[id] for id in kept.tolist()], self.scores[kept]


class Lattice:
    """The longest token that ends at each byte of some strings. Threads work on it a shard at a time."""

    def __init__(self, states: Array, strings: ByteStrings) -> None:
        self.longest, self._offsets = np.empty(strings.bytes, np.int32), strings.offsets
        self._shards = [slice(first, last + 1) for first, last in pairwise(find_shard_edges(strings))]

        def match(rows: slice) -> None:
            _match(states, strings.data, self._offsets[rows], self.longest)

        list(ordered_map(match, self._shards, local=True))

    def renumber(self, new_ids: Array) -> None:
        def renumber(rows: slice) -> None:
            _renumber(self.longest[self._offsets[rows.start] : self._offsets[rows.stop - 1]], new_ids)

        list(ordered_map(renumber, self._shards, local=True))

    def segment(self, table: Array, counts: Array) -> Segmented:
        """The best paths, where string `i` occurs `counts[i]` times."""

        def segment(rows: slice) -> Segmented:
            offsets, uses = self._offsets[rows], np.zeros(len(table), np.int64)
            paths = Paths.up_to(int(np.diff(offsets).max()), table)
            ids = np.empty(offsets[-1] - offsets[0] + len(offsets), np.int32)
            written = _segment(table, self.longest, offsets, counts[rows], paths, ids, uses)
            return Segmented(ids[:written].copy(), uses)

        ids, uses = [], np.zeros(len(table), np.int64)
        for shard in ordered_map(segment, self._shards, local=True):
            ids.append(shard.ids)
            uses += shard.uses
        return Segmented(np.concatenate(ids), uses)


@kernel
def _match(states: Array, data: Array, offsets: Array, longest: Array) -> None:
    for index in range(len(offsets) - 1):
        start = signed(offsets[index])
        find_longest(states, True, data, start, signed(offsets[index + 1]), longest[start:])


@kernel
def _renumber(longest: Array, new_ids: Array) -> None:
    for at in range(unsigned(len(longest))):
        longest[at] = new_ids[unsigned(longest[at])]


@kernel
def _segment(
    table: Array, longest: Array, offsets: Array, counts: Array, paths: Paths, ids: Array, uses: Array
) -> int:
    written = 0
    for index in range(len(offsets) - 1):
        start = signed(offsets[index])
        length = offsets[index + 1] - start
        find_best_path(table, longest[start:], length, paths)
        for id in paths.lasts[trace_back(table, paths.lasts, length) : length + 1]:
            uses[unsigned(id)] += counts[index]
            ids[unsigned(written)] = id
            written += 1
        ids[written] = len(table)
        written += 1
    return written


@kernel
def _respell(
    table: Array, longest: Array, starts: Array, paths: Paths, gains: Array, firsts: Array, lasts: Array
) -> None:
    """The best other way to spell each token: how much lower it scores, and its first and last token."""
    for id in range(len(table)):
        length, shorter = signed(table[id]["length"]), signed(table[id]["shorter"])
        if length > 1:
            find_best_path(table, longest[starts[id] :], length - 1, paths)
            total, last = find_best_ending(table, paths.totals, length, shorter)
            gains[id], lasts[id], paths.lasts[length] = table[id]["score"] - total, last, last
            firsts[id] = paths.lasts[trace_back(table, paths.lasts, length)]
