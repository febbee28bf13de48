"""Bits that a token bigram model, with interpolated Kneser-Ney smoothing, spends on text it hasn't seen."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from tokbench.arrays import Offsets, TokenBatch

DISCOUNT = 0.75


@dataclass(frozen=True)
class Pairs:
    """How often each pair of neighbouring tokens occurs in each block, sorted by pair."""

    vocab_size: int
    keys: Offsets
    blocks: Offsets
    counts: Offsets

    @classmethod
    def of(cls, batch: TokenBatch, vocab_size: int, blocks: Offsets | None = None) -> Self:
        """`blocks` gives each row's block. A row's first token follows a start mark, the id `vocab_size`."""
        keys = np.roll(batch.ids, 1).astype(np.int64)
        keys[batch.offsets[:-1][batch.lengths > 0]] = vocab_size
        keys <<= vocab_size.bit_length()
        keys |= batch.ids
        shift = 0 if blocks is None else int(blocks.max(initial=0)).bit_length()
        if blocks is not None:  # Packed with its pair, the block needs no sort of its own.
            keys <<= shift
            keys |= np.repeat(blocks, batch.lengths)
        keys.sort()
        firsts = _firsts(keys)
        packed = keys[firsts]
        return cls(
            vocab_size, packed >> shift, packed & ((1 << shift) - 1), np.diff(firsts, append=len(keys))
        )

    def select(self, keep: NDArray[np.bool_]) -> "Pairs":
        indices = np.flatnonzero(keep)
        return Pairs(self.vocab_size, self.keys[indices], self.blocks[indices], self.counts[indices])


def probabilities(fitted: Pairs, keys: Offsets) -> NDArray[np.float64]:
    """For each pair in `keys`, the chance of its second token given its first."""
    size, shift = fitted.vocab_size, fitted.vocab_size.bit_length()
    firsts, low = _firsts(fitted.keys), (1 << shift) - 1
    known, counts = fitted.keys[firsts], np.add.reduceat(fitted.counts, firsts)

    # The lower order asks after how many different tokens a token came, and falls back on all ids alike.
    contexts = np.bincount(known & low, minlength=size)
    alone = ((contexts - DISCOUNT).clip(0) + DISCOUNT * np.count_nonzero(contexts) / size) / len(known)
    totals = np.bincount(known >> shift, counts, size + 1)
    spared = np.where(totals > 0, DISCOUNT * np.bincount(known >> shift, minlength=size + 1), 1)

    found = np.searchsorted(known, keys).clip(max=len(known) - 1)
    kept = np.where(known[found] == keys, counts[found] - DISCOUNT, 0)
    previous = keys >> shift
    chances: NDArray[np.float64] = (kept + spared[previous] * alone[keys & low]) / totals.clip(1)[previous]
    return chances


def bits_by_block(fitted: Pairs, scored: Pairs, blocks: int) -> NDArray[np.float64]:
    bits = -np.log2(probabilities(fitted, scored.keys)) * scored.counts
    return np.bincount(scored.blocks, bits, blocks).astype(np.float64)


def cross_fitted_bits(pairs: Pairs, second_half: NDArray[np.bool_]) -> NDArray[np.float64]:
    """Each half of the blocks scored by a model of the other half."""
    in_second = second_half[pairs.blocks]
    first, second = pairs.select(~in_second), pairs.select(in_second)
    return bits_by_block(first, second, len(second_half)) + bits_by_block(second, first, len(second_half))


def _firsts(ordered: Offsets) -> Offsets:
    """Where each run of equal values starts."""
    new = np.ones(len(ordered), np.bool_)
    np.not_equal(ordered[1:], ordered[:-1], out=new[1:])
    return np.flatnonzero(new)
