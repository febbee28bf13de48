"""The kinds that only count: `byte`, `char` and `word`."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from tokbench.arrays import Offsets, TextBlock
from tokbench.corpus import Corpus, read_entries
from tokbench.errors import TokbenchError
from tokbench.tokenizers.byte import ByteTokenizer
from tokbench.tokenizers.char import CharTokenizer
from tokbench.tokenizers.config import END_OF_TEXT
from tokbench.tokenizers.vocabulary import (
    Preprocessing,
    TokenCounts,
    VocabularyTokenizer,
    count_distinct_ids,
    number_keys,
    start_numbering,
)
from tokbench.tokenizers.word import WordTokenizer, is_chinese
from tokbench.trainers.kind import Kind, Option, too_small

Splitter = TypeVar("Splitter", bound=VocabularyTokenizer)

_MEMORY_PER_WORD = 300
_SHARED_OPTIONS = {
    "lowercase": Option(bool, False, "Lower-case the text first"),
    "letters_only": Option(bool, False, "Treat all but letters as spaces"),
    "stop_words": Option(read_entries, (), "A file of tokens to leave out, one a line"),
    "min_freq": Option(int, 1, "Leave out of the vocabulary what is rarer than this"),
}


def _fit(
    splitter: Splitter,
    corpus: Corpus,
    specials: Sequence[str],
    size: int | None,
    min_freq: int,
    *,
    order: str = "frequency",
    specials_at: str = "start",
    holds_gil: bool = False,
) -> Splitter:
    """A tokenizer that cuts text as `splitter` does, with the commonest units as its vocabulary."""
    if not specials or len(set(specials)) < len(specials):
        raise TokbenchError("Special tokens must differ, and there must be at least one: the unknown token.")
    if size is not None and size <= len(specials):
        raise too_small(size, len(specials) + 1)
    rules = splitter.rules
    left_out = sorted({unit.lower() if rules.lowercase else unit for unit in rules.left_out})
    types, (uses, documents), weighted, document_count = _count(splitter, corpus, holds_gil)
    uses[[types[unit] for unit in left_out if unit in types]] = 0
    # The sort is stable, so ties stay in order of first appearance.
    chosen = np.argsort(-weighted, kind="stable")
    chosen = chosen[uses[chosen] >= max(min_freq, 1)]
    if size is not None:
        chosen = chosen[: size - len(specials)]
    if not len(chosen):
        raise TokbenchError(f"These options leave no token of {corpus.name}. Loosen them.")
    units = np.array(list(types), object)
    if order == "sorted":
        chosen = chosen[np.argsort(units[chosen])]
    at = 0 if specials_at == "start" else len(chosen)

    def with_specials(values: NDArray[Any], inserted: Sequence[Any]) -> list[Any]:
        return [*values[chosen[:at]].tolist(), *inserted, *values[chosen[at:]].tolist()]

    zeros = [0] * len(specials)
    vocabulary = TokenCounts(
        with_specials(units, specials),
        with_specials(uses, zeros),
        with_specials(documents, zeros),
        list(range(at, at + len(specials))),
        document_count,
    )
    return type(splitter)(replace(rules, left_out=left_out), vocabulary)


def _count(
    splitter: VocabularyTokenizer, corpus: Corpus, holds_gil: bool
) -> tuple[dict[str, int], Offsets, NDArray[np.float64], int]:
    """The distinct units' numbers, rows of their uses and documents, weighted uses, and all documents."""
    types, totals, document_count = start_numbering(), np.zeros((2, 0), np.int64), 0
    weighted = np.zeros(0)
    for part, factor in corpus.weighted_parts:
        counted = part.map(partial(_count_block, splitter), "Counting", holds_gil=holds_gil)
        for units, counts, documents in counted:
            document_count += documents
            numbers = number_keys(types, units, len(units))
            if len(types) > len(weighted):
                totals = np.pad(totals, ((0, 0), (0, len(types))))
                weighted = np.pad(weighted, (0, len(types)))
            for total, added in zip(totals, counts, strict=True):
                total[numbers] += added
            weighted[numbers] += factor * counts[0]
    return types, totals[:, : len(types)], weighted[: len(types)], document_count


def _count_block(splitter: VocabularyTokenizer, block: TextBlock) -> tuple[list[str], list[Offsets], int]:
    documents = block.lines()
    units = splitter.cut(documents)
    once_a_document = count_distinct_ids(units.batch)[1]
    size = len(units.types)
    counts = [np.bincount(ids, minlength=size) for ids in (units.batch.ids, once_a_document)]
    return units.types, counts, int(np.count_nonzero(~documents.blank()))


def _unescape(value: Any) -> str:
    r"""Characters for an option, where a shell makes `\n`, `\r` and `\t` hard to type."""
    escapes = {"n": "\n", "r": "\r", "t": "\t", "\\": "\\"}
    return re.sub(r"\\([nrt\\])", lambda match: escapes[match[1]], "".join(value))


BYTE = Kind(
    "byte",
    "The 256 bytes of UTF-8: the baseline",
    train=lambda corpus, vocab_size: ByteTokenizer(),
    restore=lambda state: ByteTokenizer(),
    lossless=True,
    needs_size=False,
    weights_counts=True,
)


def _train_char(
    corpus: Corpus,
    vocab_size: int | None,
    *,
    lowercase: bool,
    letters_only: bool,
    stop_words: Sequence[str],
    min_freq: int,
    ignore: str,
    order: str,
    special_tokens: Sequence[str],
    specials_at: str,
) -> CharTokenizer:
    rules = Preprocessing(
        lowercase, letters_only, [*ignore, *(word for word in stop_words if len(word) == 1)]
    )
    splitter = CharTokenizer(rules, TokenCounts())
    return _fit(splitter, corpus, special_tokens, vocab_size, min_freq, order=order, specials_at=specials_at)


CHAR = Kind(
    "char",
    "One token for each character seen in training",
    _train_char,
    _SHARED_OPTIONS
    | {
        "ignore": Option(_unescape, "", r"Characters to leave out; \n is the line end"),
        "order": Option(str, "sorted", "The order of ids", ("sorted", "frequency")),
        "special_tokens": Option(list, ("<|unk|>", END_OF_TEXT), "The first one is the unknown token"),
        "specials_at": Option(str, "end", "Where the special tokens' ids go", ("start", "end")),
    },
    restore=CharTokenizer.restore,
    weights_counts=True,
    needs_size=False,
)


def _train_word(
    corpus: Corpus,
    vocab_size: int | None,
    *,
    lowercase: bool,
    letters_only: bool,
    stop_words: Sequence[str],
    min_freq: int,
    reserved: Sequence[str],
    dictionary: Sequence[str],
) -> WordTokenizer:
    rules = Preprocessing(
        lowercase, letters_only, stop_words, [line.lower() if lowercase else line for line in dictionary]
    )
    splitter = WordTokenizer(rules, TokenCounts())
    holds_gil = is_chinese(next(iter(corpus))[:1000])
    return _fit(splitter, corpus, ["<unk>", *reserved], vocab_size, min_freq, holds_gil=holds_gil)


def _estimate_memory(sample: Corpus, options: Mapping[str, Any]) -> float:
    words = _train_word(sample, None, **{**options, "min_freq": 1}).tokens
    return sum(_MEMORY_PER_WORD + 12 * len(word) for word in words)


WORD = Kind(
    "word",
    "Words: cut at spaces, and by rjieba in Chinese",
    _train_word,
    _SHARED_OPTIONS
    | {
        "reserved": Option(list, (), "Special tokens that follow <unk>, such as <pad>,<eos>"),
        "dictionary": Option(read_entries, (), "A user dictionary of Chinese words, one a line"),
    },
    restore=WordTokenizer.restore,
    needs_size=False,
    memory_per_byte=80,
    memory_for=_estimate_memory,
    weights_counts=True,
)
