"""Train a small model with each tokenizer on the same text, and rank them by its bits per byte."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tokbench.arrays import LONGEST_WHOLE, Offsets, TextBlock, TokenBatch
from tokbench.corpus import Corpus
from tokbench.errors import TokbenchError
from tokbench.evaluation import ranking
from tokbench.evaluation.comparison import record_costs
from tokbench.evaluation.measuring import LEAST_BLOCK_BYTES
from tokbench.evaluation.model_shape import ModelShape
from tokbench.evaluation.results import Evaluation
from tokbench.evaluation.sampling import regroup
from tokbench.evaluation.scoring import EncodedText, Floats, Goal
from tokbench.neural.jobs import Job
from tokbench.neural.results import TRIAL_GOAL, SizeResult, TrainedModels, Trend, TrialResult
from tokbench.neural.runner import Runner
from tokbench.neural.scorer import DecoderScorer
from tokbench.neural.settings import TrialSettings
from tokbench.parallel import ordered_map
from tokbench.progress import log
from tokbench.tokenizers import Tokenizer

# With no budget given, a trial reads the text once, but no more of it than this.
DEFAULT_BUDGET = 3_000_000
# A sample's size is only approximate, and must not fall short of the budget. A small sample varies most.
_SAMPLE_MARGIN = 1.3
# The held-out text is sampled if it is larger than this, and than an eighth of the budget.
_LEAST_SCORED_BYTES = 400_000


class ScorerInputs(NamedTuple):
    """A scorer's arguments."""

    tokenizer: Tokenizer
    train: EncodedText
    test: EncodedText


class HeldOut(NamedTuple):
    """The held-out documents, the same bytes in rows, each row's block, and each block's corpus."""

    documents: TextBlock
    rows: TextBlock
    blocks: Offsets
    owners: Offsets

    @property
    def block_sizes(self) -> Floats:
        return np.bincount(self.blocks, self.rows.lengths, len(self.owners)).astype(np.float64)


def add_trial(
    evaluation: Evaluation, train: Corpus, tests: Sequence[Corpus], settings: TrialSettings
) -> tuple[Evaluation, TrialResult]:
    """`evaluation`, of the corpora `tests`, ranked anew by a trial of its lossless tokenizers."""
    tokenizers = {each.name: each.tokenizer for each in evaluation.tokenizers if each.damage.lossless}
    if not tokenizers:
        raise TokbenchError(
            "There is nothing to try: each of these tokenizers changes or loses some of the text, which "
            "would flatter its model. `tokbench compare` shows how. Add a lossless one, such as the kind bpe."
        )
    seed, most = settings.seeds[0], settings.budget or DEFAULT_BUDGET
    text = _join_blocks(train.sample(round(_SAMPLE_MARGIN * max(most, DEFAULT_BUDGET)), seed))
    held_out = cut_into_blocks(tests, max(most // 8, _LEAST_SCORED_BYTES), seed)
    if len(text.data) < settings.context_bytes:
        raise TokbenchError(
            f"The training text has {len(text.data):,} bytes, which is less than one context. Use more text."
        )
    budget = settings.budget or min(len(text.data), DEFAULT_BUDGET)
    inputs = {name: encode_inputs(tokenizer, text, held_out) for name, tokenizer in tokenizers.items()}

    runner = Runner(settings.device)
    scorers = [make_scorer(runner, shape, settings, budget, inputs) for shape in settings.shapes]
    jobs = [{name: scorer.jobs(*own_inputs) for name, own_inputs in inputs.items()} for scorer in scorers]
    if budget > len(text.data):
        log.warning(
            "The budget is more than the %s bytes of training text, so text is repeated.",
            f"{len(text.data):,}",
        )
    runner.run(job for by_name in jobs for own in by_name.values() for job in own)

    sizes, block_sizes = [], held_out.block_sizes
    costs = [{name: scorer(*own_inputs) for name, own_inputs in inputs.items()} for scorer in scorers]
    for scorer, own_jobs, own_costs in zip(scorers, jobs, costs, strict=True):
        models = {
            name: _summarize(standing, own_jobs[name], scorer, inputs[name])
            for name, standing in ranking.rank_costs(own_costs, block_sizes, seed).items()
        }
        sizes.append(SizeResult(scorer.shape, models))
    trends = find_trends(costs, block_sizes, seed) if len(sizes) > 1 else {}
    result = TrialResult(settings, len(text.data), budget, len(held_out.rows.data), sizes, trends)
    goal = _make_goal(scorers[-1])
    record_costs(
        goal, evaluation.tokenizers, evaluation.corpora, costs[-1], block_sizes, held_out.owners, seed
    )
    return evaluation.decided_by(goal), result


def cut_into_blocks(tests: Sequence[Corpus], most_bytes: int, seed: int) -> HeldOut:
    """The same share of each corpus, in as many blocks as a comparison has."""
    share = min(most_bytes / sum(test.summary.bytes for test in tests), 1.0)
    texts = [_join_blocks(test.sample(round(share * test.summary.bytes), seed)) for test in tests]
    block_bytes = max(sum(len(text.data) for text in texts) // ranking.BLOCKS + 1, LEAST_BLOCK_BYTES)
    parts = [text.cut(block_bytes // 2) for text in texts]
    blocks: list[Offsets] = []
    owners: list[int] = []
    for index, part in enumerate(parts):
        blocks.append(len(owners) + part.offsets[:-1] // block_bytes)
        owners += [index] * (len(part.data) // block_bytes + 1)
    return HeldOut(TextBlock.join(texts), TextBlock.join(parts), np.concatenate(blocks), np.array(owners))


def encode_inputs(tokenizer: Tokenizer, text: TextBlock, held_out: HeldOut) -> ScorerInputs:
    batches = ordered_map(tokenizer.encode_batch, text.parts(LONGEST_WHOLE), local=True)
    train = EncodedText(text, TokenBatch.join(list(batches)), np.zeros(len(text), np.int64), 1)
    tokens = regroup(tokenizer.align(held_out.documents), held_out.documents, held_out.rows)
    return ScorerInputs(
        tokenizer, train, EncodedText(held_out.rows, tokens, held_out.blocks, len(held_out.owners))
    )


def make_scorer(
    runner: Runner,
    shape: ModelShape,
    settings: TrialSettings,
    budget: int,
    inputs: Mapping[str, ScorerInputs],
) -> DecoderScorer:
    """With equal compute, all get what the cheapest tokenizer needs to read `budget` bytes."""
    flops = min(
        len(train.tokens.ids) * shape.flops_per_token(tokenizer.vocab_size) * budget // len(train.text.data)
        for tokenizer, train, _ in inputs.values()
    )
    limit = flops if settings.equal == "compute" else None
    return DecoderScorer(shape, settings.seeds, settings.context_bytes, budget, limit, runner)


def find_trends(costs: Sequence[Mapping[str, Floats]], block_sizes: Floats, seed: int) -> dict[str, Trend]:
    """Given each size's costs, how each tokenizer's gap changes from the smallest model to the largest."""
    totals = [{name: cost.sum(axis=1).mean() for name, cost in own.items()} for own in costs]
    best, *others = sorted(totals[-1], key=totals[-1].__getitem__)
    # The same seed draws the same blocks for both sizes, but each size's runs vary on their own.
    first, last = (ranking.resample(costs[end], block_sizes, seed, stream=end + 1) for end in (0, -1))
    trends = {}
    for name in others:
        gaps = [float(own[name] / own[best] - 1) for own in totals]
        change = last.interval(last.gaps(name, best) - first.gaps(name, best))
        ends = [each.interval(each.gaps(name, best)) for each in (first, last)]
        trends[name] = Trend(gaps, change, _judge_trend(change, *ends))
    return trends


def _judge_trend(
    change: ranking.Interval | None, first: ranking.Interval | None, last: ranking.Interval | None
) -> str:
    if change is None or first is None or last is None or change[0] <= 0 <= change[1]:
        return "unclear"
    if first[1] < 0:  # It was ahead with the smallest model.
        return "reverses" if last[0] > 0 else "shrinks"
    return "grows" if change[0] > 0 else "shrinks"


def _join_blocks(corpus: Corpus) -> TextBlock:
    blocks = (replace(block.cut(LONGEST_WHOLE), starts=True, ends=True) for block in corpus.blocks())
    return TextBlock.join(list(blocks))


def _summarize(
    standing: ranking.Standing, jobs: list[Job], scorer: DecoderScorer, own_inputs: ScorerInputs
) -> TrainedModels:
    context_sizes, scored_bytes = scorer.context_sizes(own_inputs.train), len(own_inputs.test.text.data)
    curves = np.array([scorer.runner.outcome(job).curve for job in jobs]) / scored_bytes
    return TrainedModels(
        standing=standing,
        bits_per_byte_by_seed=curves[:, -1].tolist(),
        parameters=scorer.shape.parameters(own_inputs.tokenizer.vocab_size),
        tokens_read=sum(job.tokens for job in jobs) // len(jobs),
        bytes_read=sum(int(context_sizes[job.order].sum()) for job in jobs) // len(jobs),
        flops=sum(job.flops for job in jobs) // len(jobs),
        curve=curves.mean(axis=0).tolist(),
    )


def _make_goal(scorer: DecoderScorer) -> Goal:
    equal = "text" if scorer.flops is None else "compute"
    return Goal(
        TRIAL_GOAL,
        "best model in the trial",
        scorer,
        meaning=f"How well a {scorer.shape} transformer predicts it, after training with equal {equal}",
    )
