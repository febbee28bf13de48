"""Count a corpus's distinct pre-tokens. Every trainer on the engine starts from these counts."""

from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

import numpy as np

from tokbench.arrays import TextBlock
from tokbench.corpus import Corpus, Mixture
from tokbench.corpus.mixture import scale_counts
from tokbench.engine.automaton import is_compiled
from tokbench.engine.jit import Array, kernel, unsigned
from tokbench.engine.patterns import Patterns
from tokbench.engine.pre_tokenizer import pre_tokenize
from tokbench.engine.strings import ByteStrings, StringTable, with_room


class PreTokenCounts(NamedTuple):
    """The distinct pre-tokens in order of first appearance, and how often each occurs, as int64."""

    pre_tokens: ByteStrings
    counts: Array


def count_pre_tokens(corpus: Corpus, split: Patterns) -> PreTokenCounts:
    """Count each block by itself, on any worker, and add them up. A mixture's counts are weighted."""
    if isinstance(corpus, Mixture) and corpus.weights:
        counted = ((count_pre_tokens(part, split), factor) for part, factor in corpus.weighted_parts)
        return add_counts(own._replace(counts=scale_counts(own.counts, factor)) for own, factor in counted)
    return add_counts(corpus.map(partial(count_block, split), "Counting", holds_gil=not is_compiled(split)))


def count_block(split: Patterns, block: TextBlock) -> PreTokenCounts:
    table = StringTable()
    pre_tokens, _ = pre_tokenize(block.array, block.offsets, split)
    numbers = table.add(pre_tokens)
    counts = np.zeros(table.size, np.int64)
    _count_numbers(numbers, counts)
    return PreTokenCounts(table.strings, counts)


def add_counts(parts: Iterable[PreTokenCounts]) -> PreTokenCounts:
    """The counts of several texts together."""
    table, totals = StringTable(), np.zeros(0, np.int64)
    for pre_tokens, counts in parts:
        known = table.size
        # Arrays that came from another process may be read-only, which would compile the kernels again.
        numbers = table.add(ByteStrings(*(np.require(array, requirements="W") for array in pre_tokens)))
        totals = with_room(totals, table.size)
        totals[known : table.size] = 0
        np.add.at(totals, numbers, counts)
    return PreTokenCounts(table.strings, totals[: table.size])


@kernel
def _count_numbers(numbers: Array, counts: Array) -> None:
    """As `np.bincount`, which holds the GIL and copies its input."""
    for index in range(unsigned(len(numbers))):
        counts[numbers[index]] += 1
