"""Extend a BPE or Unigram model over characters.

The candidates are the characters that it lacks, and the merges that BPE goes on to learn from its own
segmentation of the text. Those that save the most tokens are added.
"""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, compress

import numpy as np
import regex
from numpy.typing import NDArray

from tokbench.arrays import TextBlock, TokenBatch, code_points
from tokbench.conversion.derived import strip_steps
from tokbench.conversion.extension.appending import NewToken, append_tokens
from tokbench.corpus import Corpus
from tokbench.engine.bpe.training import Limits, learn_merges
from tokbench.engine.counting import PreTokenCounts, count_pre_tokens
from tokbench.engine.strings import ByteStrings
from tokbench.progress import task
from tokbench.scripts import UNSPACED
from tokbench.tokenizers import Tokenizer
from tokbench.tokenizers.alphabet import all_to_alphabet
from tokbench.tokenizers.base import compile_symbols
from tokbench.tokenizers.byte_level import find_plain_split
from tokbench.tokenizers.model import BPE, EXACT_STEP, Model, Unigram

_LONGEST_TOKEN = 48  # In bytes: 16 Chinese characters, as in SentencePiece's training.
_FIRST_SCORE = -10.0
_BYTES_AT_ONCE = 1 << 20
# No token may hold this character, so it can stand between pre-tokens.
_BREAK = "\0"
_SCRIPTS = (
    rf"[{UNSPACED}]+",
    r"(?:\p{Latin}\p{M}*)+",
    rf"[[\p{{L}}\p{{M}}\u200c\u200d]--[{UNSPACED}\p{{Latin}}]]+",
    r"[^▁\s\p{L}\p{M}\p{N}\p{Cc}]+",
)


@dataclass(frozen=True)
class _Base:
    tokenizer: Tokenizer
    model: BPE | Unigram

    def build_bare(self, tokens: Sequence[NewToken]) -> Tokenizer:
        return strip_steps(self.tokenizer, append_tokens(self.model, tokens))


@dataclass(frozen=True)
class _Words:
    """The corpus's distinct words, and how often each occurs."""

    block: TextBlock
    counts: NDArray[np.int64]

    def count_characters(self) -> dict[str, float]:
        lengths = np.add.reduceat(self.block.starts_character, self.block.offsets[:-1], dtype=np.int64)
        totals = np.bincount(code_points(self.block.data.decode()), np.repeat(self.counts, lengths))
        return {chr(code): totals[code] for code in np.flatnonzero(totals).tolist()}

    def count_uses(self, model: Tokenizer) -> NDArray[np.float64]:
        """How often the model uses each id."""
        totals, done = np.zeros(model.vocab_size), 0
        for batch in map(model.encode_batch, self.block.parts(_BYTES_AT_ONCE)):
            weights = np.repeat(self.counts[done : done + len(batch)], batch.lengths)
            totals += np.bincount(batch.ids, weights, len(totals))
            done += len(batch)
        return totals


def _segment(base: Tokenizer, words: ByteStrings) -> TokenBatch:
    """The engine starts merging from the base's own tokens."""
    return TokenBatch.join(list(map(base.encode_batch, _as_block(words).parts(_BYTES_AT_ONCE))))


def add_subwords(
    tokenizer: Tokenizer, model: BPE | Unigram, corpus: Corpus, count: int
) -> tuple[Tokenizer, list[list[int]]]:
    """The tokenizer with up to `count` more tokens, and for each of them the old ids that spell it."""
    base, is_unigram = _Base(tokenizer, model), isinstance(model, Unigram)
    counted = _count_words(tokenizer, model, corpus)
    words = _Words(_as_block(counted.pre_tokens), counted.counts)
    known = set(base.model.tokens)
    missing = {char: uses for char, uses in words.count_characters().items() if char not in known}
    characters = [
        NewToken(char, score=_FIRST_SCORE) for char in sorted(missing, key=lambda char: -missing[char])
    ]

    # Unigram has no use for many of the merges, which only lead to longer ones.
    asked = 2 * count if is_unigram else count
    choose = _choose_for_unigram if is_unigram else _choose_for_bpe
    while True:
        merged = _learn_merges(base, characters, counted, asked)
        with task("Choosing tokens"):
            chosen = choose(base, characters + merged, words, count)
        if len(chosen) == count or len(merged) < asked:
            parts = base.build_bare([]).encode_batch([token.text for token in chosen]).tolist()
            return tokenizer.with_model(append_tokens(model, chosen)), parts
        asked *= 2


def _count_words(tokenizer: Tokenizer, model: BPE | Unigram, corpus: Corpus) -> PreTokenCounts:
    symbols = [*model.ordinary_added_tokens, *model.symbols]
    split = find_plain_split(model) if isinstance(model, BPE) and not (model.normalizer or symbols) else None
    if split is not None:  # The engine cuts such text many times sooner than the library.
        pre_tokens, counts = count_pre_tokens(corpus, split)
        spelt = [word.encode() for word in all_to_alphabet(pre_tokens.tolist())]
        return PreTokenCounts(ByteStrings.of(spelt), counts)
    word = regex.compile(_choose_word_pattern(model), regex.V1)
    cut_words = partial(_cut_words, tokenizer, compile_symbols(symbols), word)
    return count_pre_tokens(corpus.changed(lambda _: cut_words), ())


def _cut_words(
    tokenizer: Tokenizer, symbols: re.Pattern[str], word: "regex.Pattern[str]", block: TextBlock
) -> TextBlock:
    """A block whose documents are the words that a new token must stay inside, as the model sees them."""
    parts = (part for text in block for part in symbols.split(text)[::2])
    pre_tokens = (pre_token for part in parts for pre_token in tokenizer.pre_tokenize(part))
    return TextBlock.of(word.findall(_BREAK.join(pre_tokens)))


def _choose_word_pattern(model: Model) -> str:
    """Much as in SentencePiece's training, a token keeps to one word and one sort of character."""
    if model.is_byte_level:
        return f"[^{_BREAK}]+"
    joins_digits = any(len(token) > 1 and token.isdecimal() for token in model.tokens)
    word = "|".join([*_SCRIPTS, r"\p{N}+"] if joins_digits else _SCRIPTS)
    if model.sentencepiece_rules and model.sentencepiece_rules.whitespace_as_suffix:
        return f"(?:{word})▁?|[^{_BREAK}]"
    return f"▁?(?:{word})|[^{_BREAK}]"


def _learn_merges(
    base: _Base, characters: list[NewToken], counted: PreTokenCounts, count: int
) -> list[NewToken]:
    names = base.model.tokens + [token.text for token in characters]
    segmenter = partial(_segment, base.build_bare(characters))
    # A stand-in for a byte takes up to two bytes itself.
    limits = Limits(count, longest=2 * _LONGEST_TOKEN if base.model.is_byte_level else _LONGEST_TOKEN)
    tokens = []
    merges = learn_merges(counted, list(map(str.encode, names)), segmenter, [], limits)
    for left, right in merges.tolist():
        names.append(names[left] + names[right])
        tokens.append(NewToken(names[-1], (names[left], names[right]), _FIRST_SCORE))
    return tokens


def _choose_for_bpe(base: _Base, tokens: list[NewToken], words: _Words, count: int) -> list[NewToken]:
    tokens, uses = _keep_reachable(base, tokens, words)
    # A token is also made on the way to each longer one that holds it.
    made = Counter(dict(zip((token.text for token in tokens), uses, strict=True)))
    for token in reversed(tokens):
        for half in token.halves or ():
            made[half] += made[token.text]
    # No merge may outrank an earlier one, which it may need.
    merges = accumulate((made[token.text] for token in tokens if token.halves), min)
    uses = [next(merges) if token.halves else made[token.text] for token in tokens]
    return [tokens[index] for index in _pick_most_useful(base, tokens, uses, count)]


def _choose_for_unigram(base: _Base, tokens: list[NewToken], words: _Words, count: int) -> list[NewToken]:
    """Score the tokens by their use, drop the least used, and repeat. Dropping makes no token unreachable."""
    for keep in (len(tokens), count * 3 // 2, count * 6 // 5):
        all_uses = words.count_uses(base.build_bare(tokens))
        uses, total = all_uses[len(base.model.tokens) :].tolist(), all_uses.sum()
        tokens = [
            tokens[index]._replace(score=_score(uses[index], total))
            for index in _pick_most_useful(base, tokens, uses, keep)
        ]
    tokens, uses = _keep_reachable(base, tokens, words)
    return [tokens[index] for index in _pick_most_useful(base, tokens, uses, count)]


def _keep_reachable(base: _Base, tokens: list[NewToken], words: _Words) -> tuple[list[NewToken], list[int]]:
    """The tokens that the engine gives for their own text, and how often it uses each in the corpus."""
    model, first = base.build_bare(tokens), len(base.model.tokens)
    alone = model.encode_batch([token.text for token in tokens]).tolist()
    reached = [ids == [id] for id, ids in enumerate(alone, first)]
    return list(compress(tokens, reached)), list(compress(words.count_uses(model)[first:].tolist(), reached))


def _pick_most_useful(base: _Base, tokens: list[NewToken], uses: list[int], count: int) -> list[int]:
    """Which tokens save the most tokens, in order. A character that would be lost comes before all else."""

    def saving(index: int) -> tuple[bool, float]:
        if tokens[index].halves:
            return False, uses[index]
        return not base.model.byte_fallback, uses[index] * max(len(tokens[index].text.encode()) - 1, 1)

    return sorted(sorted(range(len(tokens)), key=saving, reverse=True)[:count])


def _score(uses: float, total: float) -> float:
    return round(math.log(max(uses, 0.5) / total) / EXACT_STEP) * EXACT_STEP


def _as_block(words: ByteStrings) -> TextBlock:
    return TextBlock(words.data[: words.bytes].tobytes(), words.offsets.astype(np.int64))
