"""What tokenizers are ranked by: goals, and the scorers that give their costs."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tokbench.arrays import Mask, Offsets, TextBlock, TokenBatch
from tokbench.tokenizers import Tokenizer

Floats = NDArray[np.float64]

# Neighbouring rows are kept or left out together, so that few lose their context.
_RUN_BYTES = 1024
# The fractional parts of its multiples spread evenly from 0 to 1.
_GOLDEN_RATIO = (5**0.5 - 1) / 2


@dataclass(frozen=True)
class EncodedText:
    """Rows of text with their tokens. Row `i` lies in the block `blocks[i]`, one of `block_count`."""

    text: TextBlock
    tokens: TokenBatch
    blocks: Offsets
    block_count: int

    def select(self, keep: Mask) -> "EncodedText":
        return EncodedText(
            self.text.select(keep), self.tokens.select(keep), self.blocks[keep], self.block_count
        )


# `scorer(tokenizer, train, test)` learns from `train`, and returns the cost of each block of `test`. The
# result has a row for each run, such as a seed, and `test.block_count` columns. An empty block costs 0.
Scorer = Callable[[Tokenizer, EncodedText, EncodedText], Floats]


@dataclass(frozen=True)
class Goal:
    """A cost to minimise. Its name is a plural, as in "5% fewer bits" and `bits_per_byte`."""

    name: str
    # Completes "Ranking by ...".
    label: str
    # With None, a block costs its tokens, which are known for all of the text and not just the sample.
    scorer: Scorer | None
    meaning: str = ""
    # A sentence on what the figure doesn't show.
    caveat: str = ""
    # Whether a tokenizer that takes more compute for a byte gets less of the text to learn from.
    equal_compute: bool = False

    @property
    def unit(self) -> str:
        return self.name.replace("_", " ")

    @property
    def figure(self) -> str:
        """The key of its cost per byte."""
        return f"{self.name}_per_byte"


def score_on_share(
    scorer: Scorer, share: float, tokenizer: Tokenizer, train: EncodedText, test: EncodedText
) -> Floats:
    """`scorer` on about `share` of `train`, taken evenly from all of it. A larger share holds a smaller."""
    runs = train.text.offsets[:-1] // _RUN_BYTES
    return scorer(tokenizer, train.select(runs * _GOLDEN_RATIO % 1 < share), test)


def cross_fit(scorer: Scorer, tokenizer: Tokenizer, text: EncodedText) -> Floats:
    """The blocks go alternately to two halves, and each half is scored by a model of the other."""
    is_odd = np.cumsum(np.diff(text.blocks, prepend=-1) > 0) % 2 == 1
    odd, even = text.select(is_odd), text.select(~is_odd)
    return scorer(tokenizer, odd, even) + scorer(tokenizer, even, odd)
