"""Held-out tokens against vocabulary size."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from tokbench.corpus import Corpus, CorpusLike, read_corpus
from tokbench.corpus.mixture import balance
from tokbench.corpus.split import hold_out
from tokbench.errors import TokbenchError
from tokbench.evaluation.model_shape import ModelShape
from tokbench.evaluation.ratios import ratio
from tokbench.evaluation.size_curve import STANDARD_SIZES, Point, Sweep
from tokbench.progress import log
from tokbench.report import notebook
from tokbench.report.advice import NOTABLE_OVERLAP
from tokbench.study.plan import Study
from tokbench.tokenizers import Tokenizer
from tokbench.tokenizers.usage import Usage, count_usage
from tokbench.trainers import get_kind
from tokbench.trainers.kind import Kind, TooSmallError, check_size, share_out
from tokbench.trainers.training import Training

DEFAULT_SIZES = (2000, 4000, 8000, 16000, 32000)
# Kinds whose smaller vocabularies are the beginnings of their larger ones.
_NESTED = ("bpe", "hf-bpe")
# A run trains `superword` and `unigram` again for a curve if the text is this short, or a model is given.
_QUICK_TO_TRAIN_BYTES = 8_000_000

# A tokenizer of that size, or None if the size is too small for its kind.
Trainer = Callable[[int], Tokenizer | None]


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
) -> notebook.Sweep:
    """Count the tokens of `test`, or of a held-out tenth of `corpus`, for each kind at each size.

    With a `model` such as "512x8", also find the size at which it spends the fewest FLOPs on a byte.
    """
    shape = None if model is None else ModelShape.parse(model)
    found = [get_kind(name) for name in dict.fromkeys([kinds] if isinstance(kinds, str) else kinds)]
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
    curves = []
    for kind in found:
        plan = partial(
            Training.plan, kind, train, options=settings[kind.name], max_memory=max_memory, seed=seed
        )
        trainer = _make_trainer(kind, plan, {}, steps, shape)
        largest = trainer(steps[-1]) if kind.name in _NESTED else None
        if largest and steps[0] < (least := _least_size(largest)):
            log.warning("Left out %s's sizes under %d, the least that works.", kind.name, least)
        curves.append(_curve(kind.name, kind.name, trainer, steps, scored, shape))
    if not (result := _joined(curves, shape)).points:
        raise TokbenchError("Every size is too small for these kinds. Give larger --sizes.")
    return notebook.Sweep(**vars(result))


def sweep_of_run(
    study: Study,
    trained: Mapping[str, Tokenizer],
    train: Corpus,
    test: Corpus,
    memory: int,
    shape: ModelShape | None,
) -> Sweep:
    """The sizes that a study trained. If that is one, other sizes of its BPEs."""
    curves = []
    for candidate in study.candidates:
        known: dict[int, Tokenizer | None] = {
            trained[name].vocab_size: trained[name]
            for name, each, _ in study.trainings()
            if each is candidate and name in trained
        }
        sizes = sorted(known)
        if len(study.sizes) == 1 and sizes:
            sizes = _sizes_around(trained[candidate.name], train, shape)
        if sizes:
            plan = partial(
                Training.plan,
                get_kind(candidate.kind),
                train,
                options=candidate.options,
                max_memory=memory,
                seed=study.seed,
            )
            trainer = _make_trainer(get_kind(candidate.kind), plan, known, sizes, shape)
            curves.append(_curve(candidate.name, candidate.kind, trainer, sizes, test, shape))
    return _joined(curves, shape)


def _sizes_around(tokenizer: Tokenizer, train: Corpus, shape: ModelShape | None) -> list[int]:
    if tokenizer.kind in _NESTED and tokenizer.byte_bpe:
        factors = [eighths / 8 for eighths in range(1, 9)]
    elif tokenizer.kind in ("superword", "unigram") and (shape or train.fits(_QUICK_TO_TRAIN_BYTES)):
        factors = [0.25, 0.5, 1]  # A smaller one is not the start of a larger, so it has to be trained.
    else:
        return []
    if shape:  # The size that suits the model may well be larger.
        factors += [2, 4]
    sizes = (int(tokenizer.vocab_size * factor) for factor in factors)
    return [size for size in sizes if size >= _least_size(tokenizer)]


def _least_size(tokenizer: Tokenizer) -> int:
    """What is left of a byte-level BPE without its merges, or 0 for any other tokenizer."""
    return tokenizer.vocab_size - len(tokenizer.byte_bpe.merges) if tokenizer.byte_bpe else 0


def _curve(
    name: str, kind: str, trainer: Trainer, sizes: list[int], test: Corpus, shape: ModelShape | None
) -> Sweep:
    largest = trainer(sizes[-1]) if kind in _NESTED else None
    # Its options, a normalizer say, may mean that it is no plain byte-level BPE.
    measure = (
        partial(_by_undoing_merges, largest)
        if largest and largest.byte_bpe
        else partial(_by_training, trainer)
    )
    points, standard = list(measure(sizes, test)), []
    if shape and points:
        between = [size for size in STANDARD_SIZES if points[0].vocab_size < size < points[-1].vocab_size]
        standard = list(measure([size for size in between if size not in sizes], test))
    return Sweep(
        [replace(each, kind=name) for each in points], shape, [replace(each, kind=name) for each in standard]
    )


def _joined(curves: list[Sweep], shape: ModelShape | None) -> Sweep:
    points = [point for curve in curves for point in curve.points]
    return Sweep(points, shape, [point for curve in curves for point in curve.standard_points])


def _by_training(trainer: Trainer, sizes: list[int], test: Corpus) -> Iterator[Point]:
    for size in sizes:
        if (tokenizer := trainer(size)) is not None:
            usage = count_usage(tokenizer, test, round_trip=True)
            yield _point(tokenizer.kind, tokenizer.vocab_size, usage.tokens, usage)
            if tokenizer.vocab_size < size:
                return  # The text supports no more.


def _by_undoing_merges(tokenizer: Tokenizer, sizes: Sequence[int], test: Corpus) -> list[Point]:
    """The points of the smaller vocabularies that a BPE holds, from one encoding.

    Undoing the last merge turns each use of its token into two, which is exactly the next size down.
    """
    assert tokenizer.byte_bpe is not None
    usage = count_usage(tokenizer, test, round_trip=True)
    uses, totals = usage.counts.tolist(), [usage.tokens]
    for left, right, merged in tokenizer.byte_bpe.merges[::-1].tolist():
        uses[left] += uses[merged]
        uses[right] += uses[merged]
        totals.append(totals[-1] + uses[merged])
    largest = tokenizer.vocab_size
    reached = sorted({min(size, largest) for size in sizes if largest - size < len(totals)})
    return [_point(tokenizer.kind, size, totals[largest - size], usage) for size in reached]


def _make_trainer(
    kind: Kind,
    plan: partial[Training],
    known: dict[int, Tokenizer | None],
    sizes: list[int],
    shape: ModelShape | None,
) -> Trainer:
    """A kind that can make all the sizes in one training does so now."""
    standard = [size for size in STANDARD_SIZES if shape and sizes[0] < size < sizes[-1]]
    missing = sorted({*sizes, *standard} - set(known), reverse=True)
    if kind.train_sizes and missing:
        training = plan(missing[0])
        with suppress(TooSmallError):  # Each size that is left is tried again, and reported then.
            known.update(
                zip(missing, kind.train_sizes(training.text, missing, **training.options), strict=True)
            )
    return partial(_train_or_skip, plan, known)


def _train_or_skip(
    plan: partial[Training], known: dict[int, Tokenizer | None], size: int
) -> Tokenizer | None:
    if size not in known:
        try:
            known[size] = plan(size).run()
        except TooSmallError as error:
            log.warning("Left out: %s", error)
            known[size] = None
    return known[size]


def _point(kind: str, size: int, tokens: int, usage: Usage) -> Point:
    return Point(kind, size, tokens, ratio(usage.bytes, tokens), not usage.changed_blocks)
