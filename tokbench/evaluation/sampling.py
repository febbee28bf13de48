"""The sample on which the costlier figures are taken. Content alone decides it, so shards can't."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from tokbench.arrays import AlignedBatch, Mask, Offsets, TextBlock, TokenBatch, offsets_of, spans_to_indices
from tokbench.corpus import Corpus
from tokbench.corpus.summary import hash_each
from tokbench.tokenizers import Tokenizer

SAMPLE_BYTES = 4_000_000
# What gets sampled, and grouped into blocks, is a unit: a line, a record, or a part of a longer one.
UNIT_BYTES = 4096
_LINES_TOGETHER = 64

Hashes = NDArray[np.uint64]


@dataclass(frozen=True)
class Sample:
    """Units, with each one's hash, its place (in a shard, and later its block), and its tokens."""

    text: TextBlock
    hashes: Hashes
    places: Offsets
    batches: list[TokenBatch]

    @classmethod
    def join(cls, samples: Sequence["Sample"]) -> "Sample":
        if len(samples) == 1:
            return samples[0]
        return cls(
            TextBlock.join([sample.text for sample in samples]),
            np.concatenate([sample.hashes for sample in samples]),
            np.concatenate([sample.places for sample in samples]),
            [TokenBatch.join(batches) for batches in zip(*(s.batches for s in samples), strict=True)],
        )

    def select(self, keep: Mask) -> "Sample":
        batches = [batch.select(keep) for batch in self.batches]
        return Sample(self.text.select(keep), self.hashes[keep], self.places[keep], batches)


def choose_shares(sizes: Sequence[int]) -> list[float]:
    """The share to draw from each corpus. A small one beside a large one still gets its turn."""
    return [min(max(SAMPLE_BYTES / sum(sizes), SAMPLE_BYTES / len(sizes) / size), 1.0) for size in sizes]


def hash_units(units: TextBlock) -> Hashes:
    """The white space at a unit's end, such as the blank lines after a line, is no part of its hash."""
    return hash_each([unit.rstrip() for unit in units.documents()])


def draw_units(hashes: Hashes, share: float) -> Mask:
    return hashes <= np.uint64(min(int(share * 2**64), 2**64 - 1))


def flag_unseen(hashes: Hashes, seen: set[int]) -> Mask:
    """Which units repeat no earlier one. Their hashes join `seen`."""
    new = np.zeros(len(hashes), np.bool_)
    for index, value in enumerate(hashes.tolist()):
        if value not in seen:
            seen.add(value)
            new[index] = True
    return new


def sample_text(corpus: Corpus, size: int, without: Hashes) -> TextBlock:
    """About `size` bytes of distinct units, none of them among the hashes `without`."""
    share = size / max(corpus.summary.bytes, 1)
    seen = set(without.tolist())
    blocks = corpus.map(partial(_draw_text, share), "Sampling")
    return TextBlock.join([block.select(flag_unseen(hash_units(block), seen)) for block in blocks])


def encode_units(tokenizer: Tokenizer, units: TextBlock) -> TokenBatch:
    """Lines of running text are encoded many together, since a token can join a line end to an indent."""
    if not units.running:
        return tokenizer.encode_batch(units)
    joined = TextBlock(units.data, np.append(units.offsets[:-1:_LINES_TOGETHER], len(units.data)))
    return regroup(tokenizer.align(joined), joined, units)


def regroup(aligned: AlignedBatch, block: TextBlock, units: TextBlock) -> AlignedBatch:
    """The same tokens, each in the row of the unit where it ends."""
    if len(units) == len(block):
        return aligned
    offsets = np.searchsorted(aligned.ends, units.offsets, "right")
    # A token added at a document's start ends where the document before it does.
    offsets[np.searchsorted(units.offsets, block.offsets)] = aligned.offsets
    return AlignedBatch(aligned.ids, offsets, aligned.starts, aligned.ends)


def select_aligned(aligned: AlignedBatch, units: TextBlock, keep: Mask) -> AlignedBatch:
    """The tokens of `units.select(keep)`, with their spans in it."""
    if keep.all():
        return aligned
    counts = aligned.lengths[keep]
    tokens = spans_to_indices(aligned.offsets[:-1][keep], counts)
    edges: Offsets = offsets_of(units.lengths[keep])
    shift = np.repeat(units.offsets[:-1][keep] - edges[:-1], counts)
    starts = np.maximum(aligned.starts[tokens] - shift, np.repeat(edges[:-1], counts))
    return AlignedBatch(aligned.ids[tokens], offsets_of(counts), starts, aligned.ends[tokens] - shift)


def _draw_text(share: float, block: TextBlock) -> TextBlock:
    units = replace(block.lines().cut(UNIT_BYTES), running=block.running)
    return units.select(draw_units(hash_units(units), share))
