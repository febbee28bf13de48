"""Lay embeddings out on a plane, so that tokens of like meaning lie together."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from tokbench.checks import as_list, check_whole
from tokbench.embeddings.vectors import Embeddings, normalize
from tokbench.errors import TokbenchError

Matrix = NDArray[np.float64]

MOST_POINTS = 1000

_STEPS = 600
_PERPLEXITY = 15


@dataclass(frozen=True)
class Map:
    """`points[i]` is the place of `labels[i]`. The first `chosen` labels are those that were asked for."""

    labels: list[str]
    points: Matrix
    chosen: int


def project(embeddings: Embeddings, texts: Sequence[str] = (), top: int = 150) -> Map:
    """A t-SNE map of `top` points: `texts` and their neighbours, or the most used tokens with a letter."""
    check_whole(2, MOST_POINTS, top=top)
    texts = list(dict.fromkeys(as_list(texts)))
    if len(texts) > MOST_POINTS:
        raise TokbenchError(f"A map has room for {MOST_POINTS:,} texts at most. Name fewer.")
    tokenizer = embeddings.tokenizer
    if texts:
        own = {ids[0] for ids in map(embeddings.ids_of, texts) if len(ids) == 1}
        ranks = zip(*(embeddings.similar(text, top) for text in texts), strict=False)
        ids = list(dict.fromkeys(near.id for rank in ranks for near in rank if near.id not in own))
    else:
        trained = embeddings.trained.tolist()
        table = tokenizer.token_bytes
        words = (id for id in trained if any(map(str.isalpha, table[id].decode(errors="ignore"))))
        ids = list(islice(words, top)) or trained
    ids = ids[: max(top - len(texts), 0)]
    vectors = normalize(np.array([*map(embeddings.vector, texts), *embeddings.vectors[ids]]))
    return Map(
        [*texts, *(tokenizer.tokens[id] for id in ids)], _run_tsne(vectors.astype(np.float64)), len(texts)
    )


def _run_tsne(vectors: Matrix) -> Matrix:
    """Exact t-SNE (van der Maaten and Hinton, 2008). It starts from the principal components."""
    left, singular_values, _ = np.linalg.svd(vectors - vectors.mean(axis=0), full_matrices=False)
    points: Matrix = np.pad(left * singular_values, ((0, 0), (0, 2)))[:, :2]
    if len(points) < 5 or not points.any():
        return points
    points *= 1e-2 / points.std()
    velocity = np.zeros_like(points)
    affinities = _fit_affinities(_square_distances(vectors))
    for step in range(_STEPS):
        kernel = 1 / (1 + _square_distances(points))
        np.fill_diagonal(kernel, 0)
        # Attraction is exaggerated at first, which lets clusters form before they settle.
        pull = ((4 if step < _STEPS // 4 else 1) * affinities - kernel / kernel.sum()) * kernel
        gradient = pull.sum(axis=1, keepdims=True) * points - pull @ points
        velocity = 0.8 * velocity - len(points) / 4 * gradient
        points += velocity
    return points


def _fit_affinities(distances: Matrix) -> Matrix:
    """Each point's Gaussian is narrowed, by bisection, till it has `_PERPLEXITY` neighbours in effect."""
    count = len(distances)
    np.fill_diagonal(distances, np.inf)
    distances -= distances.min(axis=1, keepdims=True)
    log_precision = np.zeros((count, 1))
    for step in 8 * 0.5 ** np.arange(20):
        conditional = np.exp(-distances * np.exp(log_precision))
        conditional /= conditional.sum(axis=1, keepdims=True)
        entropy = -np.sum(conditional * np.log(conditional + 1e-300), axis=1, keepdims=True)
        log_precision += step * np.sign(entropy - np.log(min(_PERPLEXITY, count / 3)))
    affinities: Matrix = (conditional + conditional.T) / (2 * count)
    return affinities


def _square_distances(points: Matrix) -> Matrix:
    squares = np.sum(points**2, axis=1)
    distances: Matrix = squares[:, None] + squares - 2 * points @ points.T
    return distances
