"""Encode on threads, with any model: cut the text into shards, split each, and join their ids."""

from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np

from tokbench.arrays import TextBlock, TokenBatch
from tokbench.engine.automaton import find_safe_cut
from tokbench.engine.jit import Array
from tokbench.engine.patterns import Patterns
from tokbench.engine.pre_tokenizer import pre_tokenize
from tokbench.engine.strings import ByteStrings, with_room
from tokbench.parallel import ordered_map, worker_count

# What a model supplies: given pre-tokens, their ids end to end and the offsets of each one's ids.
EncodeShard = Callable[[ByteStrings], tuple[Array, Array]]
# The same for a random segmentation, given first how random it is and where to draw from.
SampleShard = Callable[[float, np.random.Generator, ByteStrings], tuple[Array, Array]]

_LEAST_SHARD, MOST_SHARD = 1 << 17, 1 << 20


def encode_block(block: TextBlock, split: Patterns, encode: EncodeShard) -> TokenBatch:
    """Each document's ids."""
    cuts = np.fromiter(_find_cuts(block, split), np.int64)
    # A cut counts as a document's edge until the ids are joined.
    before = np.searchsorted(block.offsets, cuts)
    edges, places = np.insert(block.offsets, before, cuts), before + np.arange(len(cuts))

    def encode_rows(first: int, last: int) -> tuple[Array, Array]:
        documents = edges[first : last + 1]
        text = block.array[documents[0] : documents[-1]]
        pre_tokens, firsts = pre_tokenize(text, documents - documents[0], split)
        ids, offsets = encode(pre_tokens)
        return ids, offsets[firsts]

    joined = _encode_on_threads(encode_rows, [0, *places, len(edges) - 1], len(block.data))
    return TokenBatch(joined.ids, np.delete(joined.offsets, places))


def encode_pre_tokens(pre_tokens: ByteStrings, encode: EncodeShard) -> TokenBatch:
    """Each pre-token's ids."""

    def encode_rows(first: int, last: int) -> tuple[Array, Array]:
        offsets = pre_tokens.offsets[first : last + 1]
        return encode(ByteStrings(pre_tokens.data[offsets[0] :], offsets - offsets[0]))

    return _encode_on_threads(encode_rows, find_shard_edges(pre_tokens), pre_tokens.bytes)


def find_shard_edges(strings: ByteStrings) -> list[int]:
    """The first string of each shard, and then the number of strings. The workers don't change them."""
    cuts = np.searchsorted(strings.offsets, np.arange(0, strings.bytes, MOST_SHARD, dtype=np.uint32))
    return sorted({*cuts.tolist(), strings.size})


def encode_documents(encode: Callable[[int, int], tuple[Array, Array]], offsets: Array) -> TokenBatch:
    """Each document's ids, given a function that encodes those from one number up to another."""
    size = int(offsets[-1])
    cuts = np.searchsorted(offsets, range(_choose_shard_size(size), size, _choose_shard_size(size)))
    return _encode_on_threads(encode, sorted({0, *cuts.tolist(), len(offsets) - 1}), size)


def _choose_shard_size(size: int) -> int:
    if worker_count() == 1:
        return MOST_SHARD
    return min(max(size // (8 * worker_count()), _LEAST_SHARD), MOST_SHARD)


def _find_cuts(block: TextBlock, split: Patterns) -> Iterator[int]:
    """Where the shards after the first start: at a document's end if that is near, or else inside it."""
    at, size, shard = 0, len(block.data), _choose_shard_size(len(block.data))
    while size - at > 3 * shard // 2:
        aim = at + shard
        at = int(block.offsets[np.searchsorted(block.offsets, aim)])
        if at - aim > _LEAST_SHARD // 4:
            at = find_safe_cut(split, block.data, aim, at)
        yield at


def _encode_on_threads(
    encode: Callable[[int, int], tuple[Array, Array]], edges: list[int], size: int
) -> TokenBatch:
    """Encode the rows between each two `edges` on a thread. Copying each part at once frees its memory."""
    ids, offsets = np.empty(0, np.int32), np.zeros(edges[-1] + 1, np.int64)
    parts = list(pairwise(edges))
    encoded = ordered_map(lambda part: encode(*part), parts, local=True)
    for (first, last), (part_ids, part_offsets) in zip(parts, encoded, strict=True):
        used = offsets[first]
        # The first part shows about how many ids there will be. Room that stays unused costs no memory.
        estimate = min(2 * len(parts) * len(part_ids), size + len(part_ids))
        ids = with_room(ids, used + len(part_ids) if first else estimate)
        ids[used : used + len(part_ids)] = part_ids
        offsets[first : last + 1] = part_offsets + used
    return TokenBatch(ids[: offsets[-1]], offsets)
