"""How much better each token fits its neighbours than its parts would.

A Unigram sees no neighbours, but a language model does. It learns more from a token that narrows down what
comes next, and less from one that only divides a common word's contexts among rare spellings.
"""

import math

import numpy as np

from tokbench.arrays import offsets_of
from tokbench.engine.jit import Array, inlined, kernel, signed, unsigned
from tokbench.parallel import ordered_map

# A pair can't be learnt from the occurrence that is being predicted, nor from a single other one.
_DISCOUNT = 2


def measure_context_gains(ids: Array, firsts: Array, lasts: Array) -> Array:
    """For each token, the nats that its uses gain with the tokens on its two sides.

    Without token `i`, its spelling would start with `firsts[i]` and end with `lasts[i]`. In `ids`, the
    number after the last token parts one pre-token from the next.
    """
    boundary = len(firsts)
    uses = np.bincount(ids, minlength=boundary + 1)

    def measure_side(side: tuple[Array, Array, Array]) -> Array:
        tokens, neighbours, parts = side
        starts, grouped = offsets_of(uses), np.empty(len(ids), np.int32)
        ends, gains = starts[:-1].copy(), np.zeros(len(uses))
        _group(tokens, neighbours, ends, grouped)
        counts, met = np.zeros((2, len(uses) + 1), np.uint32)
        _add_gains(grouped, starts, ends, uses, np.append(parts, boundary), counts, met, gains)
        return gains

    before, after = ordered_map(
        measure_side, [(ids[1:], ids[:-1], firsts), (ids[:-1], ids[1:], lasts)], local=True
    )
    gains: Array = before + after
    return gains[:boundary]


@kernel
def _group(tokens: Array, neighbours: Array, cursors: Array, grouped: Array) -> None:
    """The last pass of a counting sort of the tokens by their neighbours."""
    for index in range(unsigned(len(tokens))):
        neighbour = unsigned(neighbours[index])
        grouped[unsigned(cursors[neighbour])] = tokens[index]
        cursors[neighbour] += 1


@inlined
def _association(count: int, expected: float) -> float:
    """How much likelier a pair is than by chance, under an even mix of a bigram and a unigram model."""
    return 1 + max(count - _DISCOUNT, 0) / expected


@kernel
def _add_gains(
    grouped: Array,
    starts: Array,
    ends: Array,
    uses: Array,
    parts: Array,
    counts: Array,
    met: Array,
    gains: Array,
) -> None:
    """`grouped[starts[i]:ends[i]]` are the tokens beside token `i`. `counts` and `met` are scratch."""
    for neighbour in range(len(uses)):
        distinct, share = 0, uses[neighbour] / len(grouped)
        for token in grouped[starts[neighbour] : ends[neighbour]]:
            met[unsigned(distinct)] = token
            distinct += counts[unsigned(token)] == 0
            counts[unsigned(token)] += 1
        for token in met[:distinct]:
            part, count = parts[token], signed(counts[token])
            if count + counts[part] > _DISCOUNT:
                whole = _association(count, share * uses[token])
                in_parts = _association(count + counts[part], share * (uses[token] + uses[part]))
                gains[token] += count * math.log(whole / in_parts)
        for token in met[:distinct]:
            counts[token] = 0
