"""How tokens fall on a text's words and characters."""

import re
from dataclasses import dataclass
from functools import cache

import numpy as np

from tokbench.arrays import AlignedBatch, Mask, Offsets, TextBlock, code_points, spans_to_indices
from tokbench.evaluation.ratios import Ratio
from tokbench.scripts import HAN, UNSEGMENTED
from tokbench.tokenizers.spans import character_offsets
from tokbench.tokenizers.vocabulary import Preprocessing, TokenCounts
from tokbench.tokenizers.word import WordTokenizer

# With less of a text in lines that can be segmented, its words are mostly stray names and headings.
_LEAST_COVERAGE = 0.25


def find_words(block: TextBlock) -> tuple[Offsets, Offsets]:
    """Words are runs of letters, cut further by a segmenter where they are Chinese."""
    codes = code_points(block.data.decode())
    distinct = np.flatnonzero(np.bincount(codes))
    prepared = Preprocessing(letters_only=True).prepare("".join(map(chr, distinct.tolist())))
    is_letter = np.zeros(distinct.max(initial=0) + 1, np.bool_)
    is_letter[distinct] = code_points(prepared) != ord(" ")
    in_word = np.repeat(is_letter[codes], np.diff(character_offsets(block)))
    if _flag_ranges(HAN)[distinct].any():
        # All other bytes become spaces, so offsets stay as they are.
        letters = TextBlock(np.where(in_word, block.array, ord(" ")).tobytes(), block.offsets)
        segmenter = WordTokenizer(Preprocessing(), TokenCounts())
        return segmenter.spans(letters, segmenter.cut(letters))
    continues = np.append(False, np.append(in_word[:-1] & in_word[1:], False))
    continues[block.offsets] = False
    return np.flatnonzero(in_word & ~continues[:-1]), np.flatnonzero(in_word & ~continues[1:]) + 1


@dataclass(frozen=True)
class WordRatio:
    """A figure about words, with the share of the characters that lie in lines whose words were counted."""

    ratio: Ratio
    coverage: Ratio

    def __add__(self, other: "WordRatio") -> "WordRatio":
        return WordRatio(self.ratio + other.ratio, self.coverage + other.coverage)

    def __mul__(self, weight: float) -> "WordRatio":
        return WordRatio(self.ratio * weight, self.coverage * weight)

    def value(self) -> float | None:
        return self.ratio.value() if (self.coverage.value() or 0) >= _LEAST_COVERAGE else None


@dataclass(frozen=True)
class Boundaries:
    tokens_per_han_character: Ratio
    fertility: WordRatio
    whole_word_rate: WordRatio
    word_coverage: Ratio
    split_character_rate: Ratio


class TextUnits:
    """The words and Han characters of a block, found once for all tokenizers."""

    def __init__(self, block: TextBlock) -> None:
        size, edges = len(block.data), character_offsets(block)
        codes = code_points(block.data.decode())
        han = np.flatnonzero(_flag_ranges(HAN)[codes])
        self._han = _Spans(edges[han], edges[han + 1], size)
        # The whole line goes, since the Han characters of a Japanese one are not Chinese words.
        kept = np.ones(len(block), np.bool_)
        kept[np.searchsorted(block.offsets, edges[:-1][_flag_ranges(UNSEGMENTED)[codes]], "right") - 1] = (
            False
        )
        starts, ends = find_words(block)
        counted = np.repeat(kept, np.diff(np.searchsorted(starts, block.offsets)))
        self._words = _Spans(starts[counted], ends[counted], size)
        self._coverage = Ratio(int(np.diff(np.searchsorted(edges, block.offsets))[kept].sum()), len(codes))
        self._continues = np.append(~block.starts_character, False)
        self._characters = len(edges) - 1

    def boundaries(self, aligned: AlignedBatch, unk_id: int | None) -> Boundaries:
        words, starts, ends = self._words, aligned.starts, aligned.ends
        first, stop = words.ended[starts], words.begun[ends]
        broken = np.zeros(words.count + 1, np.bool_)
        broken[first[words.begun[starts] > first]] = True
        if unk_id is not None:  # A word that became an unknown token was not kept.
            unknown = np.flatnonzero(aligned.ids == unk_id)
            broken[spans_to_indices(first[unknown], (stop - first)[unknown].clip(0))] = True
        holds_han = self._han.begun[ends] > self._han.ended[starts]
        return Boundaries(
            tokens_per_han_character=Ratio(int(np.count_nonzero(holds_han)), self._han.count),
            fertility=self._per_word(int(np.count_nonzero(stop > first))),
            whole_word_rate=self._per_word(words.count - int(np.count_nonzero(broken))),
            word_coverage=self._coverage,
            split_character_rate=Ratio(self._count_split(starts), self._characters),
        )

    def _per_word(self, count: int) -> WordRatio:
        return WordRatio(Ratio(count, self._words.count), self._coverage)

    def _count_split(self, cuts: Offsets) -> int:
        inside = cuts[self._continues[cuts]]
        second = self._continues[inside - 1]
        first_bytes = inside - 1 - second - (second & self._continues[inside - 2])
        return int(np.count_nonzero(np.diff(first_bytes, prepend=-1)))


class _Spans:
    """For each byte offset, how many spans have `begun` before it, and how many have `ended` by it."""

    def __init__(self, starts: Offsets, ends: Offsets, size: int) -> None:
        self.count = len(starts)
        numbers = np.arange(self.count + 1, dtype=np.int32)
        self.begun = np.repeat(numbers, np.diff(starts, prepend=-1, append=size))
        self.ended = np.repeat(numbers, np.diff(ends, prepend=0, append=size + 1))


@cache
def _flag_ranges(ranges: str) -> Mask:
    table = np.zeros(0x110000, np.bool_)
    for first, last in re.findall("(.)(?:-(.))?", ranges):
        table[ord(first) : ord(last or first) + 1] = True
    return table
