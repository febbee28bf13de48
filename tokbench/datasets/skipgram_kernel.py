"""The compiled loops that draw skip-gram examples. Importing this module imports Numba."""

from typing import NamedTuple

import numpy as np

from tokbench.engine.jit import Array, inlined, kernel, unsigned

NO_NEGATIVE = -1

_STEP, _MIX, _MIX_AGAIN = map(np.uint64, (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB))
_HALF, _LOW = np.uint64(32), np.uint64(2**32 - 1)
# After this many negatives in a row that are in the context, it is quicker to go through the vocabulary.
_REDRAWS = 64


class Noise(NamedTuple):
    """Walker's alias table: a row is a 32-bit chance, the id that it stands for, and the id otherwise."""

    table: Array
    weights: Array

    @classmethod
    def of(cls, weights: Array) -> "Noise":
        ids = np.flatnonzero(weights)
        shares = weights[ids] * (len(ids) / weights.sum())
        order = np.argsort(shares, kind="stable")
        ids, shares, aliases = ids[order], shares[order], np.arange(len(ids))
        _fill_aliases(shares, aliases)
        chances = np.clip(shares * 2**32, 0, 2**32 - 1)
        return cls(np.column_stack([chances, ids, ids[aliases]]).astype(np.uint32), weights)


class Plan(NamedTuple):
    # By id: the chance, out of 2**32, that subsampling keeps it.
    keep: Array
    window: int
    negatives: int
    # Subsampling is a function of this and a token's place, so every centre sees the same neighbours kept.
    epoch_key: np.uint64


@kernel
def _fill_aliases(shares: Array, aliases: Array) -> None:
    """Fill each of the sorted shares up to 1 from the largest. Once that falls short, the next fills it."""
    giver = len(shares) - 1
    for taker in range(len(shares)):
        if taker >= giver:
            break
        aliases[taker] = giver
        shares[giver] -= 1 - shares[taker]
        while shares[giver] < 1 and giver > taker + 1:
            aliases[giver] = giver - 1
            shares[giver - 1] -= 1 - shares[giver]
            giver -= 1


@inlined
def _draw_bits(key: np.uint64, index: int) -> np.uint64:
    """Number `index` of the SplitMix64 sequence that starts at `key`."""
    bits = key + np.uint64(index) * _STEP
    bits = (bits ^ bits >> np.uint64(30)) * _MIX
    bits = (bits ^ bits >> np.uint64(27)) * _MIX_AGAIN
    return bits ^ bits >> np.uint64(31)


@inlined
def _scale_below(bits: np.uint64, count: int) -> np.uint64:
    return (bits >> _HALF) * np.uint64(count) >> _HALF


@inlined
def _is_kept(ids: Array, place: int, plan: Plan) -> bool:
    return bool(_draw_bits(plan.epoch_key, place) >> _HALF < plan.keep[unsigned(ids[unsigned(place)])])


@inlined
def _draw_negative(noise: Noise, marks: Array, mark: int, key: np.uint64) -> int:
    """An id whose entry in `marks` is not `mark`."""
    table, weights = noise
    for attempt in range(_REDRAWS):
        bits = _draw_bits(key, attempt << 40)
        row = _scale_below(bits, len(table))
        id = table[row, np.uint64(1) + np.uint64(bits & _LOW >= table[row, 0])]
        if marks[id] != mark:
            return np.int64(id)  # type: ignore[return-value]
    chosen, total = NO_NEGATIVE, 0.0
    for other in range(len(weights)):
        if weights[other] and marks[other] != mark:
            total += weights[other]
            if _draw_bits(key, (_REDRAWS << 40) + other) * 2.0**-64 * total <= weights[other]:
                chosen = other
    return chosen


@kernel
def draw(
    ids: Array,
    offsets: Array,
    runs: Array,
    plan: Plan,
    noise: Noise,
    key: np.uint64,
    marks: Array,
    out: Array,
) -> int:
    """Fill `out` with the examples whose centres lie in `runs`: rows of start, end and first document.

    Returns their number, even if they don't all fit, or `NO_NEGATIVE`. `marks` is a zero for each id.
    An example is its centre in the high 32 bits, then its target, and its label in the lowest bit.
    """
    size, centres = 0, 0
    for run in range(len(runs)):
        document = runs[run, 2]
        for place in range(runs[run, 0], runs[run, 1]):
            if not _is_kept(ids, place, plan):
                continue
            while offsets[document + 1] <= place:
                document += 1
            start, end = offsets[document], offsets[document + 1]
            centres += 1
            centre, first = np.int64(ids[place]) << 32, size
            radius = 1 + np.int64(_scale_below(_draw_bits(~key, place), plan.window))
            for step in range(-1, 2, 2):
                other, wanted = place + step, radius
                while wanted and start <= other < end:
                    if _is_kept(ids, other, plan):
                        context = ids[unsigned(other)]
                        marks[unsigned(context)] = centres
                        out[unsigned(min(size, len(out) - 1))] = centre | np.int64(context) << 1 | 1
                        size, wanted = size + 1, wanted - 1
                    other += step
            for _ in range((size - first) * plan.negatives):
                target = _draw_negative(noise, marks, centres, key + np.uint64(size) * _STEP)
                if target == NO_NEGATIVE:
                    return NO_NEGATIVE
                out[unsigned(min(size, len(out) - 1))] = centre | target << 1
                size += 1
    return size


@kernel
def shuffle_into_columns(
    examples: Array, key: np.uint64, centres: Array, targets: Array, labels: Array
) -> None:
    """Shuffle the examples, by Fisher and Yates's method, into their three columns."""
    for last in range(len(examples) - 1, -1, -1):
        chosen = _scale_below(_draw_bits(key, last), last + 1)
        example, examples[chosen] = examples[chosen], examples[last]
        centres[last], targets[last], labels[last] = example >> 32, (example & 0xFFFFFFFF) >> 1, example & 1
