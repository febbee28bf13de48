"""The kinds that our own engine trains."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from tokbench.corpus import Corpus
from tokbench.engine import patterns
from tokbench.engine.patterns import Patterns
from tokbench.errors import TokbenchError
from tokbench.tokenizers.alphabet import BYTE_ALPHABET
from tokbench.tokenizers.byte_level import ByteLevelBPE
from tokbench.tokenizers.config import END_OF_TEXT
from tokbench.tokenizers.hf import HuggingFaceTokenizer
from tokbench.trainers.kind import Kind, Option, too_small

# Of the splits that keep marks on their letters and that llama.cpp knows, it gives the best model in a trial.
DEFAULT_SPLIT = "deepseek"

# Measured on text that never repeats a pre-token, which is the worst case.
_MEMORY_PER_BYTE = 16
_MEMORY_PER_PRE_TOKEN = 16
_MEMORY_PER_TOKEN = 900


def _train_bpe(
    corpus: Corpus,
    vocab_size: int,
    *,
    split: str,
    digits: str | None,
    special_tokens: Sequence[str],
    **limits: Any,
) -> HuggingFaceTokenizer:
    start = start_vocabulary(resolve_split(split, digits), special_tokens, limits["max_token_length"])
    return _as_tokenizer(_merge_up_to(start, corpus, count_ordinary(start, vocab_size), limits))


def _train_superword(
    corpus: Corpus,
    vocab_size: int,
    *,
    split: str,
    digits: str | None,
    transition: float,
    special_tokens: Sequence[str],
    **limits: Any,
) -> HuggingFaceTokenizer:
    if transition > 1:
        raise TokbenchError(f"transition is a share of the vocabulary, from 0 to 1, not {transition:g}.")
    first = resolve_split(split, digits)
    second = patterns.split_by_lines(first)
    # No token may span a cut of the second stage: it could never be used, and llama.cpp would use it.
    start = start_vocabulary(second + first, special_tokens, limits["max_token_length"])
    size = count_ordinary(start, vocab_size)
    words = _merge_up_to(start, corpus, round(transition * size), limits)
    return _as_tokenizer(_merge_up_to(replace(words, split=second), corpus, size, limits))


def start_vocabulary(split: Patterns, special_tokens: Sequence[str], longest: int | None) -> ByteLevelBPE:
    """The bytes alone."""
    special = list(dict.fromkeys(special_tokens))
    if clash := set(special) & set(BYTE_ALPHABET):
        raise TokbenchError(f'The special token "{min(clash)}" is the name of a byte. Choose a longer one.')
    if longest == 0:
        raise TokbenchError("max_token_length must be at least 1.")
    return ByteLevelBPE.of_bytes(split, special)


def count_ordinary(start: ByteLevelBPE, vocab_size: int) -> int:
    """How many tokens there is room for, beside the special ones."""
    if vocab_size < (least := len(start.tokens) + len(start.reserved)):
        raise too_small(vocab_size, least)
    return vocab_size - len(start.reserved)


def resolve_split(name: str, digits: str | None = None) -> Patterns:
    """The split that the options name, if a tokenizer.json can hold it."""
    split = patterns.resolve(name)
    for pattern in split:
        patterns.open_in_library(pattern)
        if not patterns.is_portable(patterns.to_oniguruma(pattern)):
            raise TokbenchError(
                f"Hugging Face and tiktoken would read the split pattern {pattern} in different ways. "
                r"Write it without \h, \Z, [[:name:]], [--], [~~], (?m) and {n}?."
            )
    return patterns.with_digits(split, digits) if digits else split


def _merge_up_to(bpe: ByteLevelBPE, corpus: Corpus, size: int, limits: dict[str, Any]) -> ByteLevelBPE:
    return bpe.with_merges(bpe.extended(corpus, size - len(bpe.tokens), **limits))


def _as_tokenizer(bpe: ByteLevelBPE) -> HuggingFaceTokenizer:
    special = {text: id for id, text in enumerate(bpe.reserved, len(bpe.tokens))}
    tokenizer = HuggingFaceTokenizer.of(bpe.to_model(special))
    # Known already, so it need not be worked out from the model.
    tokenizer.byte_bpe = replace(bpe, tokens=bpe.tokens + [b""] * len(special))
    return tokenizer


def _estimate_memory(sample: Corpus, options: Mapping[str, Any]) -> float:
    from tokbench.engine.counting import count_pre_tokens

    pre_tokens, _ = count_pre_tokens(sample, resolve_split(options["split"], options["digits"]))
    return _MEMORY_PER_BYTE * pre_tokens.bytes + _MEMORY_PER_PRE_TOKEN * pre_tokens.size


SHARED_OPTIONS = {
    "digits": Option(
        str, None, "How numbers are cut, in place of the split's own rule", tuple(patterns.DIGITS)
    ),
    "special_tokens": Option(list, (END_OF_TEXT,), "They take the last ids"),
}
_OPTIONS = {
    "split": Option(str, DEFAULT_SPLIT, f"Merges stay inside its pre-tokens: {patterns.CHOICES}"),
    "min_frequency": Option(int, 0, "Merge no pair that is rarer than this"),
    "max_token_length": Option(int, None, "The longest token, in bytes"),
} | SHARED_OPTIONS

BPE = Kind(
    "bpe",
    "Byte-level BPE on tokbench's own engine: Hugging Face's merges, sooner",
    _train_bpe,
    _OPTIONS,
    lossless=True,
    memory_per_byte=_MEMORY_PER_BYTE,
    memory_per_token=_MEMORY_PER_TOKEN,
    memory_for=_estimate_memory,
    weights_counts=True,
)
SUPERWORD = Kind(
    "superword",
    "BPE whose later merges cross spaces and punctuation, as in SuperBPE",
    _train_superword,
    _OPTIONS
    | {
        "split": Option(str, DEFAULT_SPLIT, f"The first stage's split: {patterns.CHOICES}"),
        "transition": Option(float, 0.5, "The share of the vocabulary that the first stage learns"),
        "max_token_length": Option(int, 48, "The longest token, in bytes"),
    },
    lossless=True,
    memory_per_byte=_MEMORY_PER_BYTE,
    memory_per_token=_MEMORY_PER_TOKEN,
    weights_counts=True,
)
