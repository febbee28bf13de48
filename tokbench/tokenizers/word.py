"""The kind `word`: cut at spaces, and with rjieba where the text is Chinese."""

import re
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from tokbench.arrays import (
    Offsets,
    TextBlock,
    TokenBatch,
    code_points,
    lengths_of,
    offsets_of,
    spans_to_indices,
)
from tokbench.scripts import CJK_PUNCTUATION, HAN
from tokbench.tokenizers.model import Inexact
from tokbench.tokenizers.spans import character_offsets
from tokbench.tokenizers.vocabulary import Units, VocabularyTokenizer, number_keys, start_numbering
from tokbench.tokenizers.whitespace import split_at_whitespace

_HAS_HAN = re.compile(f"[{HAN}]").search
_WIDE = HAN + CJK_PUNCTUATION
_SPACE_BESIDE_CHINESE = re.compile(f"(?<=[{_WIDE}]) | (?=[{_WIDE}])")
_IN_WORD = np.array([not chr(code).isspace() for code in range(0x3002)])  # U+3000 is the last space.


class WordTokenizer(VocabularyTokenizer):
    has_only_words = True

    @cached_property
    def holds_gil(self) -> bool:  # type: ignore[override]
        """rjieba holds the GIL. Text with spaces is cut in NumPy, which mostly releases it."""
        return not self.vocabulary.tokens or is_chinese("".join(self.vocabulary.tokens[:1000]))

    def split(self, text: str) -> list[str]:
        if text.isascii() or not _HAS_HAN(text):
            return text.split()
        cut = self._segmenter.cut
        return [word for part in text.split() for word in (cut(part) if _HAS_HAN(part) else (part,))]

    def cut(self, block: TextBlock) -> Units:
        # No rule looks past a space, so each distinct pre-token is prepared and split just once.
        pre_tokens = split_at_whitespace(block)
        text = self.rules.prepare(" ".join(pre_tokens.types))
        words = self.split(text)
        if words == pre_tokens.types:
            return pre_tokens
        # The words, end to end, are the text less its white space. That tells which pre-token each is from.
        starts = _find_non_spaces(text).searchsorted(offsets_of(lengths_of(pre_tokens.types) + 1))
        firsts = offsets_of(lengths_of(words)).searchsorted(starts)
        types, lengths = start_numbering(), np.diff(firsts).take(pre_tokens.batch.ids)
        ids = number_keys(types, words, len(words)).take(
            spans_to_indices(firsts.take(pre_tokens.batch.ids), lengths)
        )
        return Units(list(types), TokenBatch(ids, offsets_of(lengths)[pre_tokens.batch.offsets]))

    def spans(self, block: TextBlock, units: Units) -> tuple[Offsets, Offsets]:
        in_words = _find_non_spaces(self.rules.prepare(block.data.decode()))
        edges, characters = offsets_of(lengths_of(units.types)[units.batch.ids]), character_offsets(block)
        return characters[in_words[edges[:-1]]], characters[in_words[edges[1:] - 1] + 1]

    def decode_ids(self, ids: list[int]) -> str:
        return _SPACE_BESIDE_CHINESE.sub("", " ".join(map(self.tokens.__getitem__, ids)))

    def to_tokenizer_json(self) -> bytes:
        raise Inexact("it cuts Chinese into words with rjieba, which Hugging Face doesn't have")

    @cached_property
    def _segmenter(self) -> Any:
        return _open_segmenter(tuple(self.rules.dictionary))


def _find_non_spaces(text: str) -> Offsets:
    """The places of the characters that are not white space."""
    return np.flatnonzero(_IN_WORD.take(code_points(text), mode="clip"))


def is_chinese(text: str) -> bool:
    return len(re.findall(f"[{HAN}]", text)) > len(text) / 20


@lru_cache(maxsize=4)
def _open_segmenter(dictionary: tuple[str, ...]) -> Any:
    import rjieba

    if not dictionary:
        return rjieba
    segmenter = rjieba.Jieba()
    for line in dictionary:
        word, *rest = line.split()
        # A listed frequency that is too low to keep the word whole would defeat the point of listing it.
        listed = int(rest[0][:9]) if rest and rest[0].isdecimal() else 0
        segmenter.add_word(word, max(listed, segmenter.suggest_freq(word)), None)
    return segmenter
