"""Learn embeddings with gensim's word2vec."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from tokbench.arrays import TokenBatch
from tokbench.checks import check_whole
from tokbench.datasets.packing import CorpusOrIds, encode_and_count
from tokbench.embeddings.vectors import Embeddings
from tokbench.errors import TokbenchError
from tokbench.extras import require
from tokbench.parallel import MOST_WORKERS, run_interruptibly
from tokbench.progress import Advance, task
from tokbench.tokenizers import TokenizerLike, load

# gensim silently ignores what a sentence holds beyond this many tokens.
_LONGEST_SENTENCE = 10_000


def train_embeddings(
    model: TokenizerLike,
    text: CorpusOrIds,
    *,
    dimensions: int = 100,
    window: int = 5,
    negatives: int = 5,
    subsample: float = 1e-3,
    min_count: int = 5,
    epochs: int = 5,
    cbow: bool = False,
    seed: int = 0,
    threads: int = 1,
) -> Embeddings:
    """Train word2vec on a corpus, a token file or a batch of ids.

    More `threads` are faster, but race with each other: only one gives the same vectors every time.
    """
    check_whole(1, 10_000, dimensions=dimensions, window=window, negatives=negatives, epochs=epochs)
    check_whole(1, min_count=min_count)
    check_whole(1, MOST_WORKERS, threads=threads)
    check_whole(0, 2**32 - 1, seed=seed)
    if not 0 <= subsample < 1:
        raise TokbenchError(f"Subsample must be from 0 (keep every token) to under 1, not {subsample}.")
    gensim, tokenizer = require("gensim.models.word2vec", "embed"), load(model)
    tokens, counts = encode_and_count(tokenizer, text)
    counts = counts[: tokenizer.vocab_size]
    counts[counts < min_count] = 0
    ids = np.flatnonzero(counts).tolist()
    if len(ids) < 2:
        raise TokbenchError(
            f"Under two known tokens occur {min_count} times or more. Use more text, or a lower --min-count."
        )

    # Keys are ids as strings: names may repeat, and gensim takes a number for a position.
    keys = np.full(tokenizer.vocab_size + 1, None)
    keys[ids] = list(map(str, ids))
    learner = gensim.Word2Vec(
        vector_size=dimensions,
        window=window,
        negative=negatives,
        sample=subsample,
        min_count=min_count,
        sg=int(not cbow),
        seed=seed,
        workers=threads,
    )
    learner.build_vocab_from_freq(dict(zip(keys[ids], counts[ids].tolist(), strict=True)))
    with task("Training embeddings", epochs * len(tokens.ids)) as advance:
        sentences = _Sentences(tokens, keys, advance)
        run_interruptibly(lambda: learner.train(sentences, total_words=len(tokens.ids), epochs=epochs))

    vectors = np.zeros((tokenizer.vocab_size, dimensions), np.float32)
    vectors[list(map(int, learner.wv.index_to_key))] = learner.wv.vectors
    settings = {
        "method": "cbow" if cbow else "skip-gram",
        "window": window,
        "negatives": negatives,
        "subsample": subsample,
        "min_count": min_count,
        "epochs": epochs,
        "seed": seed,
        "threads": threads,
    }
    return Embeddings(tokenizer, vectors, counts, settings)


@dataclass(frozen=True)
class _Sentences:
    """The documents as lists of keys, long ones in parts. gensim passes over the tokens without a key."""

    tokens: TokenBatch
    keys: NDArray[np.object_]
    advance: Advance

    def __iter__(self) -> Iterator[list[str | None]]:
        ids, offsets, start = self.tokens.ids, self.tokens.line_offsets, 0
        while start < len(ids):
            reach = start + _LONGEST_SENTENCE
            first, last = offsets.searchsorted([start, reach], "right")
            ends = (offsets[first:last] - start).tolist() or [_LONGEST_SENTENCE]
            words = self.keys[ids[start : start + ends[-1]]].tolist()
            yield from (words[begin:end] for begin, end in pairwise([0, *ends]))
            start += ends[-1]
            self.advance(ends[-1])
