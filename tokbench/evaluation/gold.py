"""How well token boundaries match the word boundaries of a segmented corpus."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import chain, pairwise

import numpy as np

from tokbench.arrays import Offsets, TextBlock, offsets_of
from tokbench.corpus import CorpusLike, read_corpus, read_lines
from tokbench.errors import TokbenchError
from tokbench.evaluation.ratios import ratio
from tokbench.scripts import CJK, UNSEGMENTED
from tokbench.tokenizers import Tokenizer

_CONLLU_ROW = re.compile(r"(\d+)(?:([-.])(\d+))?\t")
_UNSPACED = re.compile(f"[{CJK}{UNSEGMENTED}]").match


@dataclass(frozen=True)
class GoldWords:
    """Sentences as they are written, and the byte offset at which each word ends."""

    name: str
    sentences: TextBlock
    ends: Offsets


@dataclass(frozen=True)
class BoundaryScore:
    name: str
    precision: float | None
    recall: float | None
    f1: float | None


@dataclass(frozen=True)
class GoldScores:
    name: str
    sentences: int
    words: int
    tokenizers: list[BoundaryScore]


def read_gold(places: CorpusLike) -> GoldWords:
    """CoNLL-U, or a sentence a line with spaces between its words."""
    corpus = read_corpus(places, format="text")
    sentences: list[list[str]] = []
    for source in corpus.sources:
        lines = list(read_lines(source.path, source.encoding))
        conllu = ".conll" in source.name.lower() or any(_is_conllu_row(line) for line in lines[:200])
        sentences += filter(None, _parse_conllu(lines, source.name) if conllu else map(_parse_spaced, lines))
    if all(len(words) < 2 for words in sentences):
        raise TokbenchError(
            f"{corpus.name} marks no word boundary. Gold words are CoNLL-U, or words separated by spaces."
        )
    sentences = [[*words[:-1], words[-1].rstrip(" ")] for words in sentences]
    ends = TextBlock.of(chain.from_iterable(sentences)).offsets[1:]
    return GoldWords(corpus.name, TextBlock.of(map("".join, sentences)), ends)


def score_boundaries(tokenizers: Mapping[str, Tokenizer], gold: GoldWords) -> GoldScores:
    block = gold.sentences
    # Offsets count no spaces, so that a cut before a space and one after it are the same boundary.
    solid = offsets_of(block.array != ord(" "))

    def boundaries(cuts: Offsets) -> Offsets:
        return np.setdiff1d(solid[cuts], solid[block.offsets])

    true, rows = boundaries(gold.ends), []
    for name, tokenizer in tokenizers.items():
        made = boundaries(np.concatenate(list(_find_cuts(tokenizer, block))))
        right = len(np.intersect1d(made, true, assume_unique=True))
        f1 = ratio(2 * right, len(made) + len(true))
        rows.append(BoundaryScore(name, ratio(right, len(made)), ratio(right, len(true)), f1))
    return GoldScores(gold.name, len(block), len(gold.ends), rows)


def _find_cuts(tokenizer: Tokenizer, block: TextBlock) -> Iterator[Offsets]:
    position = 0
    for part in block.parts(1 << 20):
        yield position + tokenizer.align(part).starts
        position += len(part.data)


def _is_conllu_row(line: str) -> bool:
    return line.count("\t") >= 9 and bool(_CONLLU_ROW.match(line))


def _parse_spaced(line: str) -> list[str]:
    """The words, each with the space that ordinary writing would put after it."""
    words = line.split()
    spaced = [f"{word} " if _needs_space(word, following) else word for word, following in pairwise(words)]
    return spaced + words[-1:]


def _needs_space(word: str, following: str) -> bool:
    return (
        following[0].isalnum()
        and not (_UNSPACED(word[-1]) or _UNSPACED(following[0]))
        and word[-1] not in "“‘(["
    )


def _parse_conllu(lines: list[str], name: str) -> Iterator[list[str]]:
    words: list[str] = []
    covered = last = 0
    for number, line in enumerate(map(str.strip, lines), 1):
        if not line or line.startswith("#"):
            continue
        row, fields = _CONLLU_ROW.match(line), line.split("\t")
        if not row or len(fields) != 10:
            raise TokbenchError(
                f"{name}, line {number}: a CoNLL-U row has ten fields separated by tabs, the first a number."
            )
        if row[2] == ".":  # An empty node is not in the text.
            continue
        # Numbering, unlike blank lines, survives an editor.
        if int(row[1]) <= last:
            yield words
            words, covered = [], 0
        last = int(row[1]) - 1 if row[2] else int(row[1])
        if int(row[1]) > covered:  # A range such as 3-4 gives the written form of the words that it covers.
            words.append(fields[1] if "spaceafter=no" in fields[9].lower() else f"{fields[1]} ")
            covered = int(row[3] or row[1])
    yield words
