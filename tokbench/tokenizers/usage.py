"""Encode a corpus, and count what came out."""

from dataclasses import dataclass, fields
from functools import partial

import numpy as np

from tokbench.arrays import LONGEST_WHOLE, Counts, TextBlock, TokenBatch
from tokbench.corpus import Corpus
from tokbench.tokenizers.base import Tokenizer


@dataclass(frozen=True)
class Usage:
    # How often each id occurs.
    counts: Counts
    bytes: int = 0
    # The text that unknown tokens stand for.
    unknown_bytes: int = 0
    # Blocks that don't decode to their text, if that was checked.
    changed_blocks: int = 0

    @property
    def tokens(self) -> int:
        return int(self.counts.sum())

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(*(getattr(self, each.name) + getattr(other, each.name) for each in fields(self)))


def count_usage(tokenizer: Tokenizer, corpus: Corpus, round_trip: bool = False) -> Usage:
    """With `round_trip`, the ids are decoded too."""
    count = partial(_count, tokenizer, round_trip)
    blocks = corpus.cut(2 * LONGEST_WHOLE).map(count, "Encoding", holds_gil=tokenizer.holds_gil)
    return sum(blocks, Usage(np.zeros(tokenizer.vocab_size, np.int64)))


def decode_block(tokenizer: Tokenizer, block: TextBlock, batch: TokenBatch) -> list[str]:
    """Some decoders strip a space from the start of a text, which they would keep inside a file."""
    decoded = tokenizer.decode_batch(batch)
    if not block.starts and f" {decoded[0]}" == block[0]:
        decoded[0] = block[0]
    return decoded


def _count(tokenizer: Tokenizer, round_trip: bool, block: TextBlock) -> Usage:
    batch, unknown_bytes = tokenizer.encode_batch(block), 0
    counts = np.bincount(batch.ids, minlength=tokenizer.vocab_size)
    if tokenizer.unk_id is not None and counts[tokenizer.unk_id]:  # Only then are spans worth finding.
        aligned = tokenizer.align(block)
        unknown_bytes = int((aligned.ends - aligned.starts)[aligned.ids == tokenizer.unk_id].sum())
    is_changed = round_trip and decode_block(tokenizer, block, batch) != block.texts()
    return Usage(counts, len(block.data), unknown_bytes, int(is_changed))
