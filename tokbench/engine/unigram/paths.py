"""Choose a path through a pre-token's lattice. `longest` is the lattice, as `matching` writes it."""

from typing import NamedTuple

import numpy as np

from tokbench.engine.jit import Array, inlined, signed, unsigned
from tokbench.engine.unigram.matching import NO_TOKEN

# SentencePiece adds in single precision. Where a total passes this, it counts from zero again.
_LARGEST_SINGLE = 100_000
# Our own scores are multiples of this. Their sums are then exact, and so is every reader of their decimals.
SCORE_STEP = 2**-10


class Paths(NamedTuple):
    """Working space. Entry `i` is about the first `i` symbols."""

    totals: Array  # Their score,
    lasts: Array  # and their last token.

    @classmethod
    def up_to(cls, symbols: int, table: Array) -> "Paths":
        return cls(np.empty(symbols + 1, table["score"].dtype), np.empty(symbols + 1, np.int32))


def build_token_table(scores: Array, lengths: Array, shorter: Array) -> Array:
    """What the kernels read of each token, side by side. Scores are added up in their own precision."""
    fields = [("score", scores.dtype), ("length", np.int32), ("shorter", np.int32)]
    table = np.empty(len(scores), np.dtype(fields, align=True))
    table["score"], table["length"], table["shorter"] = scores, lengths, shorter
    return table


@inlined
def find_best_ending(table: Array, totals: Array, end: int, id: int) -> tuple[float, int]:
    """The best total of a path that ends in `id` or a suffix of it, and that token. Ties go to the longer."""
    token = table[unsigned(id)]
    best, last = totals[unsigned(end - token["length"])] + token["score"], id
    while token["shorter"] != NO_TOKEN:
        id = signed(token["shorter"])
        token = table[unsigned(id)]
        total = totals[unsigned(end - token["length"])] + token["score"]
        last = id if total > best else last
        best = total if total > best else best
    return best, last


@inlined
def _find_best_across(
    table: Array, totals: Array, end: int, id: int, zero: int, drop: float
) -> tuple[float, int]:
    """As `find_best_ending`, where `id` starts before `zero`, at which the totals fell by `drop`."""
    best, last = totals[end - table[id]["length"]] + table[id]["score"], id
    while end - table[id]["length"] < zero:
        total = totals[end - table[id]["length"]] + table[id]["score"]
        if total > best:
            best, last = total, id
        id = signed(table[id]["shorter"])
    total, id = find_best_ending(table, totals, end, id)
    return (total, id) if total > best - drop else (best - drop, last)


@inlined
def find_best_path(table: Array, longest: Array, count: int, paths: Paths) -> None:
    """Viterbi's algorithm, with the sums and ties of tokenizers or, in single precision, of SentencePiece."""
    totals, lasts = paths
    totals[0], is_single = 0, totals.itemsize == 4
    zero, drop = 0, totals[0]
    for end in range(1, count + 1):
        id = signed(longest[unsigned(end - 1)])
        if zero and end - table[id]["length"] < zero:
            total, last = _find_best_across(table, totals, end, id, zero, drop)
        else:
            total, last = find_best_ending(table, totals, end, id)
        totals[unsigned(end)], lasts[unsigned(end)] = total, last
        if is_single and abs(total) > _LARGEST_SINGLE:
            zero, drop, totals[end] = end, total, 0


@inlined
def trace_back(table: Array, lasts: Array, count: int) -> int:
    """Put the path's tokens in order at the end of `lasts[: count + 1]`. Returns where they start."""
    first, end = count + 1, count
    while end:
        id, first = lasts[unsigned(end)], first - 1
        lasts[unsigned(first)] = id
        end -= table[unsigned(id)]["length"]
    return first
