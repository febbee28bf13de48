"""Encode with any model: edit the text in stages, split it, and hand the pre-tokens to the model's kernel."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from tokbench.arrays import AlignedBatch, TextBlock, TokenBatch, lengths_of, offsets_of
from tokbench.engine import sharding
from tokbench.engine.aligning import find_spans
from tokbench.engine.jit import Array
from tokbench.engine.patterns import Patterns
from tokbench.engine.pre_tokenizer import split_padded
from tokbench.engine.stages.editing import Stage, Text, apply_edits, edit
from tokbench.engine.strings import ByteStrings

_SAMPLED_TEXTS, _SAMPLED_CHARACTERS = 16, 200


@dataclass(frozen=True)
class Pipeline:
    """One tokenizer's tables. Threads can share it."""

    stages: Sequence[Stage]
    # The stages where special tokens' names stand for those tokens.
    stages_with_special: Sequence[Stage]
    split: Patterns
    encode_shard: sharding.EncodeShard
    # None for a model that has only one segmentation.
    sample_shard: sharding.SampleShard | None
    # Whether the white space between words is no token's.
    drops_spaces: bool

    def encode(self, texts: Sequence[str] | TextBlock, special: bool = False) -> TokenBatch:
        """Each document's ids. Strings become UTF-8 on the threads, a shard at a time."""
        stages = self.stages_with_special if special else self.stages
        offsets = texts.offsets if isinstance(texts, TextBlock) else _estimate_offsets(texts)
        if np.diff(offsets).max(initial=0) > sharding.MOST_SHARD // 2:
            return self._encode_long(texts if isinstance(texts, TextBlock) else TextBlock.of(texts), stages)

        def encode_rows(first: int, last: int) -> tuple[Array, Array]:
            text = edit(_select(texts, first, last), stages)
            pre_tokens, firsts = split_padded(text.data, text.edges, self.split)
            ids, id_offsets = self.encode_shard(pre_tokens)
            batch = text.join_parts(TokenBatch(ids, id_offsets[firsts]))
            return batch.ids, batch.offsets

        return sharding.encode_documents(encode_rows, offsets)

    def sampled(self, amount: float, random: np.random.Generator) -> "Pipeline":
        """With random segmentations. `amount` is a BPE's dropout, or a Unigram's alpha."""
        assert self.sample_shard is not None
        return replace(self, encode_shard=partial(self.sample_shard, amount, random))

    def align(self, block: TextBlock, tokens: ByteStrings) -> AlignedBatch | None:
        """The ids with their spans, or None if the text holds an added token. `tokens` are what ids spell."""
        text, edits = Text.of_block(block), []
        for stage in self.stages:
            edits.append(stage(text))
            text = apply_edits(text, edits[-1])
        if len(text.closers) > len(block):
            return None
        pre_tokens, firsts = split_padded(text.data, text.edges, self.split)
        ids, offsets = self.encode_shard(pre_tokens)
        spans = find_spans(pre_tokens, ids, offsets, tokens, self.drops_spaces, edits)
        return AlignedBatch(ids.copy(), offsets[firsts].astype(np.int64), *spans)

    def _encode_long(self, block: TextBlock, stages: Sequence[Stage]) -> TokenBatch:
        """Only once the stages are done is it known where a document may be cut for the threads."""
        if not stages:
            return sharding.encode_block(block, self.split, self.encode_shard)
        text = edit(Text.of_block(block), stages)
        return text.join_parts(sharding.encode_block(text.to_block(), self.split, self.encode_shard))


def _estimate_offsets(texts: Sequence[str]) -> Array:
    """About where each text would start in UTF-8, going by a few of them."""
    sample = "".join(text[:_SAMPLED_CHARACTERS] for text in texts[:: len(texts) // _SAMPLED_TEXTS + 1])
    width = len(sample.encode(errors="replace")) / max(len(sample), 1)
    return (offsets_of(lengths_of(texts)) * width).astype(np.int64)


def _select(texts: Sequence[str] | TextBlock, first: int, last: int) -> Text:
    if not isinstance(texts, TextBlock):
        return Text.of_block(TextBlock.of(texts[first:last]))
    offsets = texts.offsets[first : last + 1]
    return Text.of(texts.array[offsets[0] : offsets[-1]], offsets - offsets[0])
