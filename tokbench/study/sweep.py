"""Held-out tokens against vocabulary size."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from tokbench.checks import as_list
from tokbench.corpus import Corpus, CorpusLike, balance, hold_out, read_corpus
from tokbench.errors import TokbenchError
from tokbench.evaluation.model_shape import ModelShape
from tokbench.evaluation.ratios import ratio
from tokbench.evaluation.size_curve import STANDARD_SIZES, Point, Sweep
from tokbench.progress import log, without_repeats
from tokbench.report import notebook
from tokbench.report.advice import NOTABLE_OVERLAP
from tokbench.study.plan import Study
from tokbench.tokenizers import Tokenizer
from tokbench.tokenizers.usage import Usage, count_usage
from tokbench.trainers import Kind, get_kind
from tokbench.trainers.kind import TooSmallError, check_size, share_out
from tokbench.trainers.training import Training

DEFAULT_SIZES = (2000, 4000, 8000, 16000, 32000)
# Kinds whose smaller vocabularies are the beginnings of their larger ones.
_NESTED = ("bpe", "hf-bpe")
# A run trains `superword` and `unigram` again for a curve if the text is this short, or a model is given.
_QUICK_TO_TRAIN_BYTES = 8_000_000


@without_repeats()
def sweep(
    corpus: CorpusLike,
    kinds: Sequence[str] = ("bpe",),
    sizes: Iterable[int | str] = DEFAULT_SIZES,
    *,
    test: CorpusLike | None = None,
    model: str | None = None,
    options: Mapping[str, Any] | None = None,
    max_memory: int | str | None = None,
    seed: int = 0,
) -> notebook.NotebookSweep:
    """Count the tokens of `test`, or of a held-out tenth of `corpus`, for each kind at each size.

    With a `model` such as "512x8", also find the size at which it spends the fewest FLOPs on a byte.
    """
    shape = None if model is None else ModelShape.parse(model)
    found = [get_kind(name) for name in dict.fromkeys(as_list(kinds))]
    settings, steps = share_out(options or {}, found), sorted(set(map(check_size, sizes)))
    if not steps or not found:
        raise TokbenchError("A sweep needs at least one kind and one size, such as --sizes 2000,4000,8000.")
    if test is None:
        split = hold_out(read_corpus(corpus), seed)
        train, scored = split.train, split.test
    else:
        train, scored = read_corpus(corpus), read_corpus(test)
        if (share := scored.summary.share_in(train.summary)) >= NOTABLE_OVERLAP:
            log.warning("About %.0f%% of the test text is in the training text, which flatters.", 100 * share)

    scored = balance(scored, seed, "scoring", logging.INFO)
    result = notebook.NotebookSweep([], shape)
    for kind in found:
        plan = partial(
            Training.plan, kind, train, options=settings[kind.name], max_memory=max_memory, seed=seed
        )
        _Curve(kind.name, kind, plan, scored).add_to(result, steps)
    if not result.points:
        raise TokbenchError("Every size is too small for these kinds. Give larger --sizes.")
    return result


def sweep_run(
    study: Study,
    trained: Mapping[str, Tokenizer],
    train: Corpus,
    test: Corpus,
    memory: int,
    shape: ModelShape | None,
) -> Sweep:
    """The sizes that a study trained. If that is one, other sizes of its own kinds and its BPEs."""
    result = Sweep([], shape)
    for candidate in study.candidates:
        kind, names = get_kind(candidate.kind), (name for name, of, _ in study.trainings() if of is candidate)
        known = {trained[name].vocab_size: trained[name] for name in names if name in trained}
        sizes = sorted(known)
        if len(study.sizes) == 1 and sizes:
            sizes = _choose_sizes(trained[candidate.name], train, shape)
        if sizes:
            plan = partial(
                Training.plan, kind, train, options=candidate.options, max_memory=memory, seed=study.seed
            )
            _Curve(candidate.name, kind, plan, test, known).add_to(result, sizes)
    return result


def _choose_sizes(tokenizer: Tokenizer, train: Corpus, shape: ModelShape | None) -> list[int]:
    if tokenizer.kind in _NESTED and tokenizer.byte_bpe:
        factors = [eighths / 8 for eighths in range(1, 9)]
    elif tokenizer.kind in ("superword", "unigram") and (shape or train.fits(_QUICK_TO_TRAIN_BYTES)):
        factors = [0.25, 0.5, 1]  # A smaller one is not the start of a larger, so it has to be trained.
    else:
        return []
    if shape:  # The size that suits the model may well be larger.
        factors += [2, 4]
    sizes = (int(tokenizer.vocab_size * factor) for factor in factors)
    return [size for size in sizes if size >= _count_unmerged(tokenizer)]


def _count_unmerged(tokenizer: Tokenizer) -> int:
    """What is left of a byte-level BPE without its merges, or 0 for any other tokenizer."""
    return tokenizer.vocab_size - len(tokenizer.byte_bpe.merges) if tokenizer.byte_bpe else 0


@dataclass
class _Curve:
    """One kind's tokens of `test` at several sizes. `known` holds the sizes that are trained already."""

    name: str
    kind: Kind
    plan: Callable[[int], Training]
    test: Corpus
    known: dict[int, Tokenizer] = field(default_factory=dict)

    def add_to(self, sweep: Sweep, sizes: list[int]) -> None:
        """With a model, the standard sizes that lie between `sizes` are measured too."""
        standard = {size for size in STANDARD_SIZES if sweep.model and sizes[0] < size < sizes[-1]}
        for point in self._measure(sorted(standard.union(sizes))):
            if point.vocab_size in standard.difference(sizes):
                sweep.standard_points.append(point)
            else:
                sweep.points.append(point)

    def _measure(self, sizes: list[int]) -> Iterator[Point]:
        # Its options, a normalizer say, may mean that it is no plain byte-level BPE.
        if self.kind.name in _NESTED and (largest := self._train(sizes[-1])) and largest.byte_bpe:
            yield from self._undo_merges(largest, largest.byte_bpe.merges.tolist(), sizes)
            return
        self._train_together([size for size in reversed(sizes) if size not in self.known])
        for size in sizes:
            if (tokenizer := self._train(size)) is not None:
                usage = count_usage(tokenizer, self.test, round_trip=True)
                yield self._make_point(tokenizer.vocab_size, usage.tokens, usage)
                if tokenizer.vocab_size < size:
                    return  # The text supports no more.

    def _undo_merges(self, largest: Tokenizer, merges: list[list[int]], sizes: list[int]) -> Iterator[Point]:
        """The points of the smaller vocabularies that a BPE holds, from one encoding.

        Undoing the last merge turns each use of its token into two, which is exactly the next size down.
        """
        usage, least = count_usage(largest, self.test, round_trip=True), _count_unmerged(largest)
        if sizes[0] < least:
            log.warning("Left out %s's sizes under %d, the least that works.", self.name, least)
        uses, totals = usage.counts.tolist(), [usage.tokens]
        for left, right, merged in reversed(merges):
            uses[left] += uses[merged]
            uses[right] += uses[merged]
            totals.append(totals[-1] + uses[merged])
        for size in sorted({min(size, largest.vocab_size) for size in sizes if size >= least}):
            yield self._make_point(size, totals[largest.vocab_size - size], usage)

    def _train_together(self, sizes: list[int]) -> None:
        """For a kind that can make all the sizes, from the largest down, in one training."""
        if self.kind.train_sizes and sizes:
            training = self.plan(sizes[0])
            with suppress(TooSmallError):  # Each size that is left is tried again, and reported then.
                tokenizers = self.kind.train_sizes(training.text, sizes, **training.options)
                self.known.update(zip(sizes, tokenizers, strict=True))

    def _train(self, size: int) -> Tokenizer | None:
        if size not in self.known:
            try:
                self.known[size] = self.plan(size).run()
            except TooSmallError as error:
                log.warning("Left out: %s", error)
        return self.known.get(size)

    def _make_point(self, size: int, tokens: int, usage: Usage) -> Point:
        return Point(self.name, size, tokens, ratio(usage.bytes, tokens), not usage.changed_blocks)
