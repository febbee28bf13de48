"""A count-based language model whose bits follow those of the trial's transformer, at a fraction of the cost.

A plain n-gram memorises rare sequences, which a small transformer can't, and learns nothing from similar
tokens, which a transformer does. So this one ignores what it saw only once, trusts a two-token context only
when that is common, and lets tokens with the same last byte share what follows them.
docs/trial.md says how well the two agree.
"""

import numpy as np

from tokbench.arrays import Offsets
from tokbench.evaluation.scoring import EncodedText, Floats
from tokbench.tokenizers import Tokenizer

# A two-token context that was seen this often counts about as much as the prediction from one token.
TRIGRAM_PRIOR = 1000


def score_with_ngrams(tokenizer: Tokenizer, train: EncodedText, test: EncodedText) -> Floats:
    """A `Scorer`: interpolated Kneser-Ney smoothing with a discount of 1, over four kinds of context."""
    size = tokenizer.vocab_size
    last_bytes = np.array([data[-1] if data else 0 for data in tokenizer.token_bytes])

    def with_last_byte(pairs: Offsets) -> Offsets:
        keys: Offsets = last_bytes[pairs // size] * size + pairs % size
        return keys

    seen = _encode_triples(train, size)
    trigrams, bigrams = _Counts(seen, size), _Counts(seen % size**2, size)
    # The lower orders count after how many different tokens a token came.
    by_last_byte, unigrams = _Counts(with_last_byte(bigrams.keys), size), _Counts(bigrams.keys % size, size)

    triples, triple_at = np.unique(_encode_triples(test, size), return_inverse=True)
    pairs, pair_of = np.unique(triples % size**2, return_inverse=True)
    chances = unigrams.chances(np.arange(size), np.full(size, 1 / size))[pairs % size]
    chances = by_last_byte.chances(with_last_byte(pairs), chances)
    chances = bigrams.chances(pairs, chances)
    chances = trigrams.chances(triples, chances[pair_of], TRIGRAM_PRIOR)
    blocks = np.repeat(test.blocks, test.tokens.lengths)
    return np.array([np.bincount(blocks, -np.log2(chances)[triple_at], test.block_count)])


def _encode_triples(text: EncodedText, size: int) -> Offsets:
    """Each token with the two before it, as a number in base `size`. The text's start follows its end."""
    ids = text.tokens.ids.astype(np.int64)
    return (np.roll(ids, 2) * size + np.roll(ids, 1)) * size + ids


class _Counts:
    """How often each key occurs. A key is a context and the token after it: `context * size + token`."""

    def __init__(self, keys: Offsets, size: int) -> None:
        self.keys, self.counts = np.unique(keys, return_counts=True)
        self.size = size
        self.contexts, firsts = np.unique(self.keys // size, return_index=True)
        self.followers = np.diff(firsts, append=len(self.keys))
        self.totals = np.add.reduceat(self.counts, firsts)

    def chances(self, keys: Offsets, lower: Floats, prior: int = 0) -> Floats:
        """Each key's chance in its context. One count of each follower, and `prior` more, go by `lower`."""
        (counts,) = _look_up(keys, self.keys, self.counts)
        followers, totals = _look_up(keys // self.size, self.contexts, self.followers, self.totals)
        weight = np.maximum(totals + prior, 1)
        return np.where(totals, (np.maximum(counts - 1, 0) + (followers + prior) * lower) / weight, lower)


def _look_up(wanted: Offsets, keys: Offsets, *columns: Offsets) -> list[Offsets]:
    """Each column's values for the `wanted` ones among the sorted `keys`, and 0 for any that is missing."""
    if not len(keys):
        return [np.zeros_like(wanted) for _ in columns]
    places = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
    found = keys[places] == wanted
    return [column[places] * found for column in columns]
