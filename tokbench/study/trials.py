"""`tokbench.trial`: a comparison whose ranks come from small language models."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

from tokbench.corpus import Corpus, CorpusLike, balance, hold_out, read_corpus
from tokbench.neural.settings import DEFAULT_CONTEXT, DEFAULT_SEEDS, TrialSettings
from tokbench.study.compare import Comparison, compare, read_parts
from tokbench.tokenizers import TokenizersLike, load_named


def trial(
    tokenizers: TokenizersLike,
    corpus: CorpusLike,
    *,
    test: CorpusLike | None = None,
    equal: str = "compute",
    model: str | Sequence[str] | None = None,
    seeds: int = DEFAULT_SEEDS,
    budget: int | str | None = None,
    context: int = DEFAULT_CONTEXT,
    device: str = "cpu",
    seed: int = 0,
    settings: Mapping[str, Any] | None = None,
) -> Comparison:
    """Train a small decoder for each tokenizer and seed, and rank by its bits per byte on held-out text.

    A tenth of `corpus` is held out, unless `test` is given. `equal` is "compute" or "text". `model` is one
    size or several, such as "64x2". `budget` is how much text to train on, such as "20MB", and `context` is
    in bytes. `settings` only go into the report.
    """
    choices = TrialSettings.parse(
        equal=equal, model=model, seeds=seeds, budget=budget, context=context, device=device, seed=seed
    )
    named, whole = load_named(tokenizers), read_corpus(corpus)
    if test is None:
        split = hold_out(whole, seed)
        train, scored = split.train, split.test
    else:
        train, scored = whole, read_corpus(test)
    train, scored = balance(train, seed, "the trial"), balance(scored, seed, "scoring", logging.INFO)
    description = f"The models learn from {'the rest of it' if test is None else whole.name}."
    comparison = compare(named, scored, fit_on=train, seed=seed, description=description, settings=settings)
    return with_trial(comparison, train, scored, choices)


def with_trial(comparison: Comparison, train: Corpus, test: Corpus, settings: TrialSettings) -> Comparison:
    """A comparison on `test`, ranked anew by models that learn from `train`."""
    from tokbench.neural.trials import add_trial

    seed = settings.seeds[0]
    train, tests = balance(train, seed, "the trial", logging.INFO), read_parts(test, seed)
    evaluation, result = add_trial(comparison.report.evaluation, train, tests, settings)
    shown = comparison.report.settings | {"goal": evaluation.goal.name}
    return comparison.with_report(evaluation=evaluation, trial=result, settings=shown)
