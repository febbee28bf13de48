"""Measure tokenizers on corpora, and rank them under each goal."""

import time
from collections.abc import Mapping, Sequence
from functools import partial, reduce
from operator import add
from typing import Any

import numpy as np

from tokbench.arrays import Offsets, TextBlock
from tokbench.checks import check_whole, match_choice
from tokbench.corpus import Corpus
from tokbench.display import list_first
from tokbench.errors import TokbenchError
from tokbench.evaluation import ranking, registry, sampling
from tokbench.evaluation.measuring import Measurements, Totals, measure
from tokbench.evaluation.model_shape import SMALL_MODEL, ModelShape
from tokbench.evaluation.normalizing import judge
from tokbench.evaluation.passages import find_disputed
from tokbench.evaluation.probes import probe
from tokbench.evaluation.ratios import ratio
from tokbench.evaluation.results import CorpusResult, Evaluation, Extent, Method, TokenizerResult
from tokbench.evaluation.scoring import EncodedText, Floats, Goal, Scorer, cross_fit, score_on_share
from tokbench.parallel import ordered_map, using
from tokbench.tokenizers import Tokenizer

FIT_BYTES = 2_500_000
_TIMED_BYTES = 100_000
_LEAST_TIMED_BYTES = 20_000


def evaluate(
    tokenizers: Mapping[str, Tokenizer],
    corpora: Sequence[Corpus],
    *,
    goal: str | Goal = "tokens",
    fit_on: Corpus | None = None,
    model: ModelShape | None = None,
    width: int = 768,
    seed: int = 0,
) -> Evaluation:
    """`width` is that of the embeddings whose parameters are counted."""
    goals, metrics = registry.list_goals(), registry.list_metrics()
    if not isinstance(goal, Goal):
        goal = goals[match_choice("goal", goal, goals)]
    goals[goal.name] = goal
    _check(tokenizers, corpora, width, seed)
    # Timed apart from the pass, where workers compete.
    opening = _read_opening(max(corpora, key=lambda corpus: corpus.summary.bytes))
    work = sum(corpus.summary.bytes for corpus in [*corpora, fit_on] if corpus)
    speeds = [_time_encoding(tokenizer, opening, work) for tokenizer in tokenizers.values()]
    measured = measure(list(tokenizers.values()), metrics, corpora)
    by_corpus = [
        CorpusResult(
            _measure_extent(corpus.name, corpus.summary.bytes, totals[0]),
            {name: own.figures(metrics) for name, own in zip(tokenizers, totals, strict=True)},
        )
        for corpus, totals in zip(corpora, measured.by_corpus, strict=True)
    ]

    summary, results = reduce(add, (corpus.summary for corpus in corpora)), []
    for (name, tokenizer), totals, speed in zip(tokenizers.items(), measured.totals, speeds, strict=True):
        figures = totals.figures(metrics) | {
            "embedding_parameters": tokenizer.vocab_size * width,
            "training_seconds": tokenizer.meta.training_seconds,
            "encoding_speed": speed,
        }
        if model:
            for own in [figures, *(corpus.figures[name] for corpus in by_corpus)]:
                own |= model.costs(tokenizer.vocab_size, own["bytes_per_token"])
        overlap = summary.share_in(tokenizer.meta.corpus) if tokenizer.meta.corpus else None
        damage, fidelity = totals.damage, judge(tokenizer, totals.damage)
        results.append(TokenizerResult(name, tokenizer, figures, damage, fidelity, probe(tokenizer), overlap))

    fit_text = sampling.sample_text(fit_on, FIT_BYTES, without=measured.sample.hashes) if fit_on else None
    for each in goals.values():
        _rank(each, results, by_corpus, measured, fit_text, model or SMALL_MODEL, seed)
    if any(result.is_rankable(goal) and not result.rank(goal) for result in results):
        raise TokbenchError(
            "There is too little distinct text to fit a model on one part and score another. "
            "Use more text, or the goal of fewest tokens."
        )

    def order(result: TokenizerResult) -> tuple[float, ...]:
        gap = result.standings[goal.name].gap if result.rank(goal) else np.inf
        return gap, result.fidelity.other_rate, result.damage.lost_rate, result.vocab_size

    extent = _measure_extent(_name_corpora(corpora), int(measured.sizes[0].sum()), measured.totals[0])
    method = Method(
        seed=seed,
        blocks=int(np.count_nonzero(measured.sizes[0])),
        sampled_share=min(sampling.SAMPLE_BYTES / extent.bytes, 1.0),
        bigram_fit_bytes=None if fit_text is None else len(fit_text.data),
        embedding_width=width,
        model=str(model) if model else None,
    )
    return Evaluation(
        goal=goal,
        goals=list(goals.values()),
        metrics=metrics,
        extent=extent,
        tokenizers=sorted(results, key=order),
        corpora=by_corpus,
        passages=find_disputed(tokenizers.values(), measured.sample),
        method=method,
        scored_bytes=len(measured.sample.text.data),
    )


def _check(tokenizers: Mapping[str, Tokenizer], corpora: Sequence[Corpus], width: int, seed: int) -> None:
    check_whole(1, width=width)
    check_whole(0, seed=seed)
    if not tokenizers or not corpora:
        raise TokbenchError("A comparison needs at least one tokenizer and one corpus, or --parallel files.")
    for corpus in corpora:
        if not corpus.summary.bytes:
            raise TokbenchError(f"{corpus.name} is empty: it holds no text to compare on.")


def _name_corpora(corpora: Sequence[Corpus]) -> str:
    """A shell may turn one glob into hundreds of places."""
    return Corpus.join(corpora).name if len(corpora) <= 3 else list_first([each.name for each in corpora])


def _measure_extent(name: str, size: int, totals: Totals) -> Extent:
    return Extent(name, totals.damage.documents, size, totals.damage.characters, totals.damage.unit)


def _rank(
    goal: Goal,
    results: list[TokenizerResult],
    by_corpus: list[CorpusResult],
    measured: Measurements,
    fit_text: TextBlock | None,
    model: ModelShape,
    seed: int,
) -> None:
    rankable = {index: result for index, result in enumerate(results) if result.is_rankable(goal)}
    if goal.scorer is None:
        sizes = measured.sizes[0]
        costs = {result.name: measured.sizes[1 + index] for index, result in rankable.items()}
    else:
        sample = measured.sample
        sizes = np.bincount(sample.places, sample.text.lengths, len(measured.owners)) / measured.shares
        scorers = dict.fromkeys(rankable, goal.scorer)
        if goal.equal_compute:
            scorers = _with_equal_compute(goal.scorer, rankable, model)
        costs = _score(scorers, rankable, measured, fit_text)
    record_costs(goal, results, by_corpus, costs, sizes, measured.owners, seed)


def record_costs(
    goal: Goal,
    results: list[TokenizerResult],
    by_corpus: list[CorpusResult],
    costs: Mapping[str, Floats],
    sizes: Floats,
    owners: Offsets,
    seed: int,
) -> None:
    """Add each result's standing under `goal` and, if a scorer gave the costs, its cost per byte.

    `costs`, `sizes` and `owners` go by block. An owner is a block's place in `by_corpus`.
    """

    def per_byte(name: str, blocks: Any) -> float | None:
        return ratio(costs[name].mean(axis=0)[blocks].sum(), sizes[blocks].sum()) if name in costs else None

    standings = ranking.rank_costs(costs, sizes, seed)
    for result in results:
        if result.name in standings:
            result.standings[goal.name] = standings[result.name]
        if goal.scorer:
            result.figures[goal.figure] = per_byte(result.name, slice(None))
            for owner, corpus in enumerate(by_corpus):
                corpus.figures[result.name][goal.figure] = per_byte(result.name, owners == owner)


def _with_equal_compute(
    scorer: Scorer, results: dict[int, TokenizerResult], shape: ModelShape
) -> dict[int, Scorer]:
    """The cheapest learns from all the text, and each other one from as much as the same FLOPs pay for."""
    flops = {
        index: (result.figures["tokens"] or 1) * shape.flops_per_token(result.vocab_size)
        for index, result in results.items()
    }
    return {index: partial(score_on_share, scorer, min(flops.values()) / own) for index, own in flops.items()}


def _score(
    scorers: dict[int, Scorer],
    results: dict[int, TokenizerResult],
    measured: Measurements,
    fit_text: TextBlock | None,
) -> dict[str, Floats]:
    """Each block's cost, estimated from the sample. Empty if there is too little text."""
    sample = measured.sample
    blocks_needed = 2 if fit_text is None else 1
    if len(set(sample.places.tolist())) < blocks_needed or (fit_text is not None and not len(fit_text)):
        return {}

    def score(index: int) -> Floats:
        scorer, tokenizer = scorers[index], results[index].tokenizer
        test = EncodedText(sample.text, sample.batches[index], sample.places, len(measured.owners))
        if fit_text is None:
            return cross_fit(scorer, tokenizer, test) / measured.shares
        tokens = sampling.encode_units(tokenizer, fit_text)
        train = EncodedText(fit_text, tokens, np.zeros(len(fit_text), np.int64), 1)
        return scorer(tokenizer, train, test) / measured.shares

    names = (result.name for result in results.values())
    return dict(zip(names, ordered_map(score, results, local=True), strict=True))


def _time_encoding(tokenizer: Tokenizer, text: TextBlock, work: int) -> float | None:
    """Bytes a second, on the engine that `work` bytes call for: started up, but with nothing in its cache."""
    if len(text.data) < _LEAST_TIMED_BYTES:
        return None
    warm_up = TextBlock.of(["Start up."])
    if pipeline := tokenizer.pipeline_for(work):
        pipeline.encode(warm_up)
    else:
        tokenizer.encode_batch(warm_up)
    with using(workers=1):
        start = time.perf_counter()
        tokenizer.encode_batch(text)
        return ratio(len(text.data), time.perf_counter() - start)


def _read_opening(corpus: Corpus) -> TextBlock:
    block = next(filter(len, (shard.load() for shard in corpus.shards())))
    return next(block.cut(_TIMED_BYTES).parts(_TIMED_BYTES))
