"""Put new tokens after a model's last id."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tokbench.corpus import Corpus
from tokbench.tokenizers import Tokenizer
from tokbench.tokenizers.alphabet import to_alphabet
from tokbench.tokenizers.byte_level import ByteLevelBPE
from tokbench.tokenizers.model import BPE, Unigram


class NewToken(NamedTuple):
    text: str
    # The two tokens that it joins; none for a character.
    halves: tuple[str, str] | None = None
    # Its log-probability, for Unigram.
    score: float = 0.0


def append_tokens(model: BPE | Unigram, tokens: Sequence[NewToken]) -> BPE | Unigram:
    """New merges rank after all old ones. Added tokens enter the vocabulary, so that they keep their ids."""
    vocab = model.tokens + [token.text for token in tokens]
    if isinstance(model, Unigram):
        scores = model.scores_with_added_tokens() + [token.score for token in tokens]
        return replace(model, vocab=vocab, scores=scores)
    if model.scores is None:
        merges = [token.halves for token in tokens if token.halves]
        return replace(model, vocab=vocab, merges=[*model.merges, *merges])
    lowest = min(model.scores)
    # Scores are saved as float32, and must still differ then.
    step = max(1.0, 2 * float(np.spacing(np.float32(abs(lowest)))))
    falling = [lowest - step * rank for rank in range(1, len(vocab) - len(model.scores) + 1)]
    return replace(model, vocab=vocab, scores=model.scores + falling)


def add_merges(
    base: Tokenizer, model: BPE, bpe: ByteLevelBPE, corpus: Corpus, count: int
) -> tuple[Tokenizer, list[list[int]]]:
    """A plain byte-level BPE's training simply goes on.

    Returns the base with up to `count` more tokens, and for each of them the base's ids that spell it.
    """
    # A rank file's special tokens lie beyond its ranks, and new ids must start after them.
    padding = [b""] * (base.vocab_size - len(bpe.tokens))
    bpe = replace(bpe, tokens=bpe.tokens + padding, reserved=tuple(base.special_tokens))
    merges = bpe.extended(corpus, count, max_token_length=base.meta.options.get("max_token_length"))
    extended = bpe.with_merges(merges)

    tokens = []
    parts: dict[int, list[int]] = {}
    for left, right, id in merges:
        halves = to_alphabet(extended.tokens[left]), to_alphabet(extended.tokens[right])
        tokens.append(NewToken("".join(halves), halves))
        parts[id] = parts.get(left, [left]) + parts.get(right, [right])
    if model.scores is not None:  # The new merges are pairs, so the old ones must be listed too.
        model = bpe.to_model(base.special_tokens)
    tokenizer = base.with_model(append_tokens(model, tokens))
    tokenizer.byte_bpe = extended  # Known already, so it need not be worked out from the model.
    return tokenizer, list(parts.values())
