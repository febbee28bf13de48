"""A mixture: a corpus whose parts keep their names and weights.

Its stream is all of its text, once. Work that counts text multiplies each part's counts by its factor.
Work that needs the text itself in the right shares takes it from `balance`, or from `interleaving`.
"""

import logging
from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from itertools import chain
from numbers import Real
from operator import add
from typing import Any, TypeVar

import numpy as np

from tokbench.arrays import LONGEST_WHOLE, Counts, Offsets, TextBlock
from tokbench.corpus.corpus import Corpus
from tokbench.corpus.shards import Shard, join_small
from tokbench.corpus.summary import Summary
from tokbench.display import excerpt
from tokbench.errors import TokbenchError
from tokbench.progress import log

Result = TypeVar("Result")

# Beyond this ratio between two weights, weighted counts could overflow.
WIDEST_RATIO = 1_000_000
# Text is cut into about this many passages, of at least so many bytes, before it is drawn or interleaved.
_PASSAGES, _LEAST_PASSAGE = 100, 2048
# From this factor on, what a part holds only once outranks much of what the others hold often.
_HIGH_FACTOR = 20


class Mixture(Corpus):
    """`weights` are the parts' shares of the bytes. Without them, each part weighs what it holds."""

    def __init__(
        self, parts: Sequence[Corpus], weights: Sequence[float] | None = None, name: str | None = None
    ) -> None:
        if not parts or not all(isinstance(part, Corpus) for part in parts):
            raise TokbenchError("A Mixture's parts are corpora. Open each with read_corpus.")
        if weights is not None and len(weights) != len(parts):
            raise TokbenchError(f"A Mixture of {len(parts)} parts needs as many weights, not {len(weights)}.")
        for part in parts:
            if isinstance(part, Mixture):
                raise TokbenchError(
                    f"{part.name} is a mixture, so it can't be a part. List all parts together."
                )
        whole = Corpus.join(parts)

        def shards() -> Iterator[Shard]:
            return chain.from_iterable(part.shards() for part in parts)

        super().__init__(name or whole.name, shards, whole.sources, whole.known_size, whole.document, parts)
        checked = None if weights is None else check_weights(list(weights))
        self.weights = [float(weight / sum(checked)) for weight in checked] if checked else None

    @property
    def factors(self) -> list[float]:
        """How many times each part must count, to have its share. The least factor is 1."""
        if self.weights is None:
            return [1.0] * len(self.parts)
        ratios = [
            weight / max(part.summary.bytes, 1) for part, weight in zip(self.parts, self.weights, strict=True)
        ]
        return [ratio / min(ratios) for ratio in ratios]

    @property
    def weighted_parts(self) -> list[tuple[Corpus, float]]:
        return list(zip(self.parts, self.factors, strict=True))

    def uses(self, repeat: bool = False) -> list[float]:
        """How much of each part gives the shares: at most all of it or, with `repeat`, at least all."""
        factors = self.factors
        return factors if repeat else [factor / max(factors) for factor in factors]

    @property
    def summary(self) -> Summary:
        return reduce(add, (part.summary for part in self.parts))

    @property
    def size(self) -> int:
        return sum(part.size for part in self.parts)

    def map(
        self, function: Callable[[TextBlock], Result], description: str = "Reading", **flags: bool
    ) -> Iterator[Result]:
        for part in self.parts:
            yield from part.map(function, description, **flags)

    def changed(
        self, change_for: Callable[[int], Callable[[TextBlock], TextBlock]], share: float = 1.0
    ) -> "Mixture":
        return self.with_parts([part.changed(change_for, share) for part in self.parts])

    def with_parts(self, parts: Sequence[Corpus]) -> "Mixture":
        return Mixture(parts, self.weights, self.name)

    def sample(self, max_bytes: int, seed: int = 0) -> "Mixture":
        """Each part gets its share of `max_bytes`. What a small one can't use goes to the others."""
        sizes = [part.summary.bytes for part in self.parts]
        weights, factors = self.weights or sizes, self.factors
        parts, room, weight_left = list(self.parts), float(max_bytes), sum(weights)
        for index in sorted(range(len(parts)), key=lambda index: -factors[index]):
            allowed = min(sizes[index], room * weights[index] / weight_left)
            parts[index] = _sample(parts[index], allowed / max(sizes[index], 1), seed)
            room, weight_left = room - allowed, weight_left - weights[index]
        return self.with_parts(parts)

    def describe(self, uses: Sequence[float]) -> list[dict[str, Any]]:
        """Each part's name, weight and size, and how many times its text was used."""
        weights: Sequence[float | None] = self.weights or [None for _ in self.parts]
        return [
            {"name": part.name, "weight": weight, "bytes": part.summary.bytes, "used": float(f"{used:.6g}")}
            for part, weight, used in zip(self.parts, weights, uses, strict=True)
        ]

    def note_left_out(self, user: str, level: int = logging.WARNING, advice: str = "") -> None:
        """Say what `user` leaves out by meeting the weights without repeats."""
        left_out = " and ".join(
            f"{round(part.summary.bytes * (1 - used)):,} bytes ({1 - used:.1%}) of {part.name}"
            for part, used in zip(self.parts, self.uses(), strict=True)
            if used < 1
        )
        if left_out:
            log.log(level, "To meet the weights, %s leaves out about %s.%s", user, left_out, advice)

    def note_high_factors(self) -> None:
        for part, factor in self.weighted_parts:
            if factor >= _HIGH_FACTOR:
                log.warning(
                    "To meet the weights, %s is counted %s times, so even its one-off phrases can become "
                    "tokens. Add such text, or lower its weight.",
                    part.name,
                    f"{factor:,.0f}",
                )


def mix(parts: Sequence[Corpus], weights: Sequence[float | None], name: str | None = None) -> Corpus:
    """A mixture, or the one part itself. Either all weights are None, or none is."""
    shares = check_weights(weights)
    return parts[0] if len(parts) == 1 else Mixture(parts, shares, name)


def check_weights(weights: Sequence[Any]) -> list[float] | None:
    if all(weight is None for weight in weights):
        return None
    if any(weight is None for weight in weights):
        raise TokbenchError("Give every corpus a weight, or none.")
    for weight in weights:
        if isinstance(weight, bool) or not isinstance(weight, Real) or not 0 < float(weight) < 1e300:
            raise TokbenchError(f"A corpus's weight is a number above 0, not {excerpt(repr(weight))}.")
    if max(weights) > WIDEST_RATIO * min(weights):
        raise TokbenchError(f"One weight is over the limit of {WIDEST_RATIO:,} times another.")
    return list(weights)


def balance(corpus: Corpus, seed: int, user: str, level: int = logging.WARNING) -> Corpus:
    """A mixture's parts sampled down to their shares, with a note on what `user` then leaves out."""
    if not isinstance(corpus, Mixture) or corpus.weights is None:
        return corpus
    corpus.note_left_out(user, level)
    parts = [_sample(part, used, seed) for part, used in zip(corpus.parts, corpus.uses(), strict=True)]
    return Mixture(parts, None, corpus.name)


def scale_counts(counts: Counts, factor: float) -> Counts:
    """Whole counts. Each carries its remainder on, so that 1.4 doesn't round every single count to 1."""
    whole = int(factor)
    carried = np.floor(np.cumsum(counts) * (factor - whole)).astype(np.int64)
    scaled: Offsets = counts * whole + np.diff(carried, prepend=0)
    return scaled


def choose_passage_size(size: float) -> int:
    """How long a passage of so much text may be, if whole passages are to meet a share."""
    return int(np.clip(size / _PASSAGES, _LEAST_PASSAGE, LONGEST_WHOLE))


def draw(blocks: Iterator[TextBlock], share: float, random: "np.random.Generator") -> Iterator[TextBlock]:
    """Documents from all over the text, which add up to `share` of its bytes to within one document."""
    owed = 0.0
    for block in blocks:
        owed += share * len(block.data)
        order = random.permutation(len(block))
        lengths = block.lengths[order]
        keep = np.zeros(len(block), np.bool_)
        keep[order] = np.cumsum(lengths) - lengths < owed
        drawn = block.select(keep)
        owed -= len(drawn.data)
        yield drawn


def _sample(part: Corpus, share: float, seed: int) -> Corpus:
    if share >= 1:
        return part
    cut = partial(TextBlock.cut, longest=choose_passage_size(share * part.summary.bytes))

    def shards() -> Iterator[Shard]:
        blocks = (cut(shard.load()) for shard in part.shards())
        return join_small(map(Shard.of, filter(len, draw(blocks, share, np.random.default_rng(seed)))))

    return Corpus(part.name, shards, part.sources, document=part.document)
