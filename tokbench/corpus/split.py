"""Hold part of a corpus out of training, so that scores mean something."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import xxhash
from numpy.typing import NDArray

from tokbench.arrays import Offsets, TextBlock, lengths_of, offsets_of
from tokbench.checks import check_whole
from tokbench.corpus.corpus import Corpus
from tokbench.corpus.shards import Shard
from tokbench.errors import TokbenchError
from tokbench.parallel import ordered_map

# The text is cut into this many blocks, and one of every ten in a row is held out.
_BLOCKS = 100
_ONE_IN = 10


@dataclass(frozen=True)
class Split:
    train: Corpus
    test: Corpus
    # Documents that are in neither part, because they repeat an earlier one.
    duplicates: int


def hold_out(corpus: Corpus, seed: int = 0) -> Split:
    """Hold out a seeded tenth of the de-duplicated text, in contiguous blocks.

    Neighbouring lines share names and phrases, so lines drawn one by one would flatter a tokenizer.
    """
    return hold_out_each([corpus], seed)[0]


def hold_out_each(corpora: Sequence[Corpus], seed: int = 0) -> list[Split]:
    """`hold_out` for each corpus. A document that an earlier corpus holds counts as a duplicate too."""
    check_whole(0, seed=seed)
    # A few huge documents could not be shared out. A power of two, so that line ends don't move the cuts.
    corpora = [
        corpus.cut(1 << int(np.clip(np.log2(corpus.size / _BLOCKS + 1), 14, 20))) for corpus in corpora
    ]
    measured = [list(ordered_map(_measure, corpus.shards())) for corpus in corpora]
    hashes = np.concatenate([hashes for shards in measured for hashes, _ in shards])
    distinct = np.zeros(len(hashes), np.bool_)
    distinct[np.unique(hashes, return_index=True)[1]] = True

    splits, random = [], np.random.default_rng(seed)
    for corpus, shards in zip(corpora, measured, strict=True):
        lengths = [lengths for _, lengths in shards]
        kept, distinct = np.split(distinct, [sum(map(len, lengths))])
        if kept.sum() < 2:
            raise TokbenchError(
                f"{corpus.name} has fewer than two documents that are not duplicates, "
                "so nothing can be held out. Use a larger corpus."
            )
        held = kept.copy()
        held[kept] = _held_out(np.concatenate(lengths)[kept], random)
        splits.append(
            Split(_part(corpus, lengths, kept & ~held), _part(corpus, lengths, held), int((~kept).sum()))
        )
    return splits


def _part(corpus: Corpus, lengths: list[Offsets], keep: NDArray[np.bool_]) -> Corpus:
    masks = np.split(keep, offsets_of(lengths_of(lengths))[1:-1])
    share = float(np.average(keep, weights=np.concatenate(lengths)))
    return corpus.changed(lambda index: partial(TextBlock.select, keep=masks[index]), share)


def _measure(shard: Shard) -> tuple[NDArray[np.uint64], Offsets]:
    """Each document's hash, white space around it aside, and its length."""
    block = shard.load()
    hashes = (xxhash.xxh3_64_intdigest(text.strip().encode()) for text in block)
    return np.fromiter(hashes, np.uint64, len(block)), block.lengths


def _held_out(lengths: Offsets, random: np.random.Generator) -> NDArray[np.bool_]:
    starts = offsets_of(lengths)
    # Numbered afresh, since a short text leaves some blocks without a document.
    blocks = np.unique(starts[:-1] * _BLOCKS // starts[-1], return_inverse=True)[1]
    count = int(blocks[-1]) + 1
    if count == 1:  # The last document holds nearly all the text.
        return np.isin(np.arange(len(lengths)), [0])
    groups = np.array_split(np.arange(count), max(round(count / _ONE_IN), 1))
    return np.isin(blocks, [random.choice(group) for group in groups])
