"""The kind `word`: cut at spaces, and with rjieba where the text is Chinese."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from itertools import chain, count
from typing import Any

import numpy as np

from tokbench.arrays import Offsets, TextBlock, TokenBatch, lengths_of, offsets_of
from tokbench.corpus import Corpus, read_entries
from tokbench.tokenizers.kind import Kind, Option
from tokbench.tokenizers.spans import character_offsets
from tokbench.tokenizers.vocabulary import SHARED_OPTIONS, Rules, Units, VocabularyTokenizer, code_points

HAN = "\u3007\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"

_HAS_HAN = re.compile(f"[{HAN}]").search
_WIDE = f"{HAN}\u3000-\u303f\uff00-\uffef"
_SPACE_BESIDE_CHINESE = re.compile(f"(?<=[{_WIDE}]) | (?=[{_WIDE}])")
_SPACES = [code for code in range(0x3001) if chr(code).isspace()]


class WordTokenizer(VocabularyTokenizer):
    holds_gil = True

    def cut(self, block: TextBlock) -> Units:
        rows = [self._words(self.rules.prepare(text)) for text in block]
        indices: dict[str, int] = defaultdict(count().__next__)
        offsets = offsets_of(lengths_of(rows))
        ids = np.fromiter(map(indices.__getitem__, chain.from_iterable(rows)), np.int32, offsets[-1])
        return Units(list(indices), TokenBatch(ids, offsets))

    def spans(self, block: TextBlock, units: Units) -> tuple[Offsets, Offsets]:
        # The words, end to end, are the text less its white space.
        in_words = np.flatnonzero(~np.isin(code_points(self.rules.prepare(block.data.decode())), _SPACES))
        edges, characters = offsets_of(lengths_of(units.types)[units.batch.ids]), character_offsets(block)
        return characters[in_words[edges[:-1]]], characters[in_words[edges[1:] - 1] + 1]

    def decode_ids(self, ids: list[int]) -> str:
        return _SPACE_BESIDE_CHINESE.sub("", " ".join(map(self.tokens.__getitem__, ids)))

    def _words(self, text: str) -> list[str]:
        if text.isascii() or not _HAS_HAN(text):
            return text.split()
        cut = _segmenter(tuple(self.rules.dictionary)).cut
        return [word for run in text.split() for word in (cut(run) if _HAS_HAN(run) else (run,))]


@lru_cache(maxsize=4)
def _segmenter(dictionary: tuple[str, ...]) -> Any:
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


def _train(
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
    rules = Rules(
        lowercase, letters_only, stop_words, [line.lower() if lowercase else line for line in dictionary]
    )
    return WordTokenizer.train(corpus, rules, ["<unk>", *reserved], size=vocab_size, min_freq=min_freq)


WORD = Kind(
    "word",
    "Words: cut at spaces, and by rjieba in Chinese",
    _train,
    SHARED_OPTIONS
    | {
        "reserved": Option(list, (), "Special tokens that follow <unk>, such as <pad>,<eos>"),
        "dictionary": Option(read_entries, (), "A user dictionary of Chinese words, one a line"),
    },
    restore=WordTokenizer.restore,
    needs_size=False,
)
