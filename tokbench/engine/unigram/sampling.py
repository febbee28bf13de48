"""Draw a path through a lattice, with a chance that follows its score."""

import math

from tokbench.engine.jit import Array, inlined, signed, unsigned
from tokbench.engine.unigram.matching import NO_TOKEN
from tokbench.engine.unigram.paths import Paths, find_best_ending


@inlined
def _weight(table: Array, totals: Array, end: int, id: int, best: float) -> float:
    token = table[unsigned(id)]
    return math.exp(totals[unsigned(end - token["length"])] + token["score"] - best)


@inlined
def draw_path(table: Array, longest: Array, count: int, paths: Paths, uniforms: Array) -> None:
    """As `find_best_path`, but a path's chance is in proportion to the exponential of its score.

    A total is the log of the sum over all paths to that place. Each place draws its last token in proportion
    to that token's part of the sum, so tracing back gives an exact sample.
    """
    totals, lasts = paths
    totals[0] = 0
    for end in range(1, count + 1):
        id = first = signed(longest[unsigned(end - 1)])
        best, _ = find_best_ending(table, totals, end, id)
        if table[unsigned(id)]["shorter"] == NO_TOKEN:
            totals[unsigned(end)], lasts[unsigned(end)] = best, id
            continue
        weights = 0.0
        while id != NO_TOKEN:
            weights += _weight(table, totals, end, id, best)
            id = signed(table[unsigned(id)]["shorter"])
        id, left = first, weights * uniforms[unsigned(end - 1)]
        while table[unsigned(id)]["shorter"] != NO_TOKEN:
            left -= _weight(table, totals, end, id, best)
            if left < 0:
                break
            id = signed(table[unsigned(id)]["shorter"])
        totals[unsigned(end)], lasts[unsigned(end)] = best + math.log(weights), id
