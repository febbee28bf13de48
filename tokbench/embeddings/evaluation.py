"""Score embeddings on similarity and analogy sets, and so compare the tokenizers behind them."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tokbench.arrays import Mask, Offsets
from tokbench.checks import as_list
from tokbench.datasets.names import encode_word
from tokbench.embeddings.vectors import Embeddings, Vectors, load_embeddings, normalize
from tokbench.embeddings.word_sets import WordSet, read_word_sets
from tokbench.files import PathLike
from tokbench.scripts import HAN

EmbeddingsLike = Embeddings | PathLike
Several = Mapping[str, EmbeddingsLike] | Iterable[EmbeddingsLike] | EmbeddingsLike

_QUESTIONS_AT_ONCE = 1024


@dataclass(frozen=True)
class SetScore:
    """A score is Spearman's correlation or an accuracy, and None if too few items are covered."""

    set: str
    task: str
    embeddings: str
    items: int
    covered: int
    coverage: float
    score: float | None
    # The items that all the embeddings cover. Only scores on these compare fairly.
    shared: int
    shared_score: float | None


def evaluate_embeddings(
    embeddings: Several, sets: PathLike | Iterable[PathLike], *, encoding: str | None = None
) -> list[SetScore]:
    """One result for each set and embeddings. A word is covered if all its tokens have vectors."""
    word_sets = read_word_sets(sets, encoding)
    named = {name: load_embeddings(one) for name, one in _name_each(embeddings).items()}
    return [result for word_set in word_sets for result in _evaluate(word_set, named)]


def _name_each(given: Several) -> dict[str, EmbeddingsLike]:
    if isinstance(given, Mapping):
        return dict(given)
    named: dict[str, EmbeddingsLike] = {}
    for one in as_list(given):
        name = one.tokenizer.kind if isinstance(one, Embeddings) else os.fspath(one)
        named[f"{name} #{len(named) + 1}" if name in named else name] = one
    return named


def _evaluate(word_set: WordSet, named: dict[str, Embeddings]) -> list[SetScore]:
    words = {word: index for index, word in enumerate(dict.fromkeys(chain.from_iterable(word_set.items)))}
    items = np.array([[words[word] for word in item] for item in word_set.items])
    vectors = {name: np.stack([_embed_word(one, word) for word in words]) for name, one in named.items()}
    everywhere = np.logical_and.reduce([table.any(axis=1) for table in vectors.values()])

    def score_items(table: Vectors, known: Any) -> tuple[int, float | None]:
        covered = known[items].all(axis=1)
        if word_set.scores:
            cosines = np.sum(table[items[covered, 0]] * table[items[covered, 1]], axis=1)
            return int(covered.sum()), _correlate_ranks(cosines, np.array(word_set.scores)[covered])
        return int(covered.sum()), _score_analogies(table, known, items[covered])

    results = []
    for name, table in vectors.items():
        covered, score = score_items(table, table.any(axis=1))
        head = (word_set.name, word_set.task, name, len(items))
        results.append(SetScore(*head, covered, covered / len(items), score, *score_items(table, everywhere)))
    return results


def _embed_word(embeddings: Embeddings, word: str) -> Vectors:
    """The direction of a word as it stands in running text, or else in lower case; or zeros."""
    space = "" if re.match(f"[{HAN}]", word) else " "
    for spelling in (word, word.lower()):
        ids = encode_word(embeddings.tokenizer, space + spelling)
        if ids and embeddings.counts[ids].all():
            return normalize(embeddings.vectors[ids].mean(axis=0))
    return np.zeros(embeddings.vectors.shape[1], np.float32)


def _correlate_ranks(cosines: Vectors, scores: NDArray[np.float64]) -> float | None:
    from scipy.stats import spearmanr

    # A word's cosine with itself is 1 but for rounding, which must not decide a rank.
    cosines = cosines.round(6)
    if len(scores) < 3 or not np.ptp(cosines) or not np.ptp(scores):
        return None
    return float(spearmanr(cosines, scores).statistic)


def _score_analogies(table: Vectors, known: Mask, questions: Offsets) -> float | None:
    """How often the set's word that is nearest to b - a + c, those three aside, is d."""
    right = 0
    for start in range(0, len(questions), _QUESTIONS_AT_ONCE):
        part = questions[start : start + _QUESTIONS_AT_ONCE]
        a, b, c, d = part.T
        cosines = np.where(known, (table[b] - table[a] + table[c]) @ table.T, -np.inf)
        np.put_along_axis(cosines, part[:, :3], -np.inf, axis=1)
        right += int(np.sum(cosines.argmax(axis=1) == d))
    return right / len(questions) if len(questions) else None
