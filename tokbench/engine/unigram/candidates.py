"""The tokens that pruning chooses from: those of a larger BPE."""

from functools import partial
from itertools import pairwise

import numpy as np

from tokbench.engine.bpe.encoding import BPEEncoder
from tokbench.engine.bpe.training import Limits, learn_merges
from tokbench.engine.counting import PreTokenCounts, add_counts
from tokbench.engine.jit import Array
from tokbench.engine.pre_tokenizer import pre_tokenize
from tokbench.engine.sharding import encode_pre_tokens, find_shard_edges
from tokbench.engine.strings import ByteStrings
from tokbench.parallel import ordered_map

# A space leads its word. Left to itself, BPE hangs it on the word before, which no prompt ends with.
_WORDS = (r" ?[\p{L}\p{M}]+|\p{N}+| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+",)


def find_candidates(
    counted: PreTokenCounts, alphabet: list[bytes], reserved: list[bytes], count: int, longest: int | None
) -> list[bytes]:
    """The `alphabet` and up to `count` merged tokens: half within words, then half within pre-tokens."""
    pairs = learn_merges(_count_words(counted), alphabet, None, reserved, Limits(count // 2, longest=longest))
    tokens = _with_merged(alphabet, pairs)
    merges = np.column_stack([pairs, np.arange(len(alphabet), len(tokens), dtype=np.int32)])
    encoder = BPEEncoder.over_bytes(ByteStrings.of(tokens), merges, ignore_merges=False)
    encode = partial(encode_pre_tokens, encode=encoder.encode_shard)
    limits = Limits(count - len(pairs), longest=longest)
    return _with_merged(tokens, learn_merges(counted, tokens, encode, reserved, limits))


def _count_words(counted: PreTokenCounts) -> PreTokenCounts:
    (data, offsets), counts = counted

    def count_shard(rows: tuple[int, int]) -> PreTokenCounts:
        edges = offsets[rows[0] : rows[1] + 1].astype(np.int64)
        words, firsts = pre_tokenize(data[edges[0] : edges[-1]], edges - edges[0], _WORDS)
        return add_counts([PreTokenCounts(words, np.repeat(counts[rows[0] : rows[1]], np.diff(firsts)))])

    return add_counts(ordered_map(count_shard, pairwise(find_shard_edges(counted.pre_tokens)), local=True))


def _with_merged(tokens: list[bytes], pairs: Array) -> list[bytes]:
    tokens = tokens.copy()
    for left, right in pairs.tolist():
        tokens.append(tokens[left] + tokens[right])
    return tokens
