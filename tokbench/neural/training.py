"""Train one decoder, and measure the bits that it spends on held-out text."""

import math
from collections.abc import Callable, Iterator

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from tokbench.arrays import Ids, Mask, Offsets, TokenBatch
from tokbench.evaluation.model_shape import ModelShape
from tokbench.evaluation.scoring import Floats
from tokbench.neural.decoder import Transformer
from tokbench.neural.jobs import CURVE_POINTS, Job, Outcome

# The rates of the output layer and of the layers hold at a width of 64, and fall as the model widens.
_EMBEDDING_RATE = 0.1
_OUTPUT_RATE = 0.012
_LAYER_RATE = 0.001
_BETAS = (0.8, 0.995)
_WARM_UP_SHARE = 0.02
# Tokens are sampled by this power of their counts, as in word2vec.
_SAMPLING_POWER = 0.75
# The learning curve is measured on one held-out context in so many.
_CURVE_STRIDE = 16
_LOGITS_AT_ONCE = 2_000_000


def run_job(job: Job, device: torch.device, advance: Callable[[int], None]) -> Outcome:
    """Train and score. `advance` is told the FLOPs of each step, and may raise to stop the job."""
    classes = TokenClasses(job)
    model = Transformer(job.shape, torch.from_numpy(classes.prior), job.seed).to(device)
    filled = np.flatnonzero(job.test.lengths)
    sample = filled[::_CURVE_STRIDE]
    curve = [score(model, classes, job.test, sample).sum() for _ in train(model, classes, job, advance)]
    bits = np.bincount(job.blocks, score(model, classes, job.test, filled), job.block_count)
    advance(job.scoring_work)
    # The last point is known for all the text, so it corrects the others for the luck of their sample.
    return Outcome(bits.astype(np.float64), np.array(curve) * bits.sum() / curve[-1])


class TokenClasses:
    """What the model tells apart: each token that it trains on, and one class for all the others.

    Tokens that are never seen start with the same output weights and get the same gradients, so a single
    row stands for them exactly. This makes a large ready-made vocabulary affordable.
    """

    def __init__(self, job: Job) -> None:
        counts = job.token_counts
        seen = counts > 0
        self.of_token = np.where(seen, np.cumsum(seen) - 1, seen.sum())
        self.sizes = np.bincount(self.of_token)
        self.prior = np.bincount(self.of_token, counts + 1.0)


def train(
    model: Transformer, classes: TokenClasses, job: Job, advance: Callable[[int], None]
) -> Iterator[None]:
    """Take the job's steps, pausing at each point of the learning curve."""
    steps = job.steps()
    output: list[Tensor] = [model.output, model.output_bias]
    layers: list[Tensor] = [*model.layers.parameters(), model.final_norm]
    optimizer, schedule = make_optimizer([model.embeddings], output, layers, job.shape, len(steps))
    random = np.random.default_rng(job.seed)
    weights: Floats = np.power(classes.prior, _SAMPLING_POWER)
    for part in np.array_split(np.arange(len(steps)), CURVE_POINTS):
        for step in part:
            states, targets = _compute_states(model, classes, job.train, steps[step])
            chances = choose_chances(weights, targets, job.sampled_tokens)
            compute_sampled_loss(model, states, targets, chances, random).backward()
            optimizer.step()
            optimizer.zero_grad()
            schedule.step()
            advance(job.step_work(len(targets)))
        yield


def make_optimizer(
    embeddings: list[Tensor], output: list[Tensor], layers: list[Tensor], shape: ModelShape, steps: int
) -> tuple[torch.optim.Optimizer, torch.optim.lr_scheduler.LRScheduler]:
    """Adam, with a short warm-up and then a linear decay to zero."""
    narrowness = 64 / shape.width
    groups = [
        {"params": embeddings, "lr": _EMBEDDING_RATE},
        {"params": output, "lr": _OUTPUT_RATE * narrowness},
        {"params": layers, "lr": _LAYER_RATE * narrowness},
    ]
    optimizer = torch.optim.Adam(groups, betas=_BETAS, fused=True)

    def share_of_rate(step: int) -> float:
        return min((step + 1) / (_WARM_UP_SHARE * steps + 1), 1 - step / max(steps, 1))

    return optimizer, torch.optim.lr_scheduler.LambdaLR(optimizer, share_of_rate)


def choose_chances(weights: Floats, targets: Offsets, count: int) -> Floats:
    """Each class's chance to be in a step's softmax: the `targets` surely, and up to `count` others."""
    others = weights.copy()
    others[targets] = 0
    if np.count_nonzero(others) <= count:
        return np.ones(len(weights))
    chances: Floats = np.minimum(others * (count / others.sum()), 1)
    chances[targets] = 1
    return chances


def compute_sampled_loss(
    model: Transformer, states: Tensor, targets: Offsets, chances: Floats, random: np.random.Generator
) -> Tensor:
    """Cross-entropy over a sample of the classes, since the full output layer takes most of the time.

    Each class is weighted by the inverse of its chance, so the softmax's denominator is unbiased.
    """
    drawn = np.flatnonzero(random.random(len(chances)) < chances)
    rows = _to_tensor(drawn, model)
    correction = _to_tensor(np.log(chances[drawn], dtype=np.float32), model)
    bias = model.output_bias.index_select(0, rows) - correction
    logits = functional.linear(states, model.output.index_select(0, rows), bias)
    return functional.cross_entropy(logits, _to_tensor(np.searchsorted(drawn, targets), model))


@torch.inference_mode()
def score(model: Transformer, classes: TokenClasses, contexts: TokenBatch, rows: Offsets) -> Floats:
    """The bits of each token of the contexts in `rows`, under the full softmax."""
    batches = math.ceil(contexts.lengths[rows].sum() * len(classes.sizes) / _LOGITS_AT_ONCE)
    bits = []
    for batch in np.array_split(rows, min(batches, len(rows))):
        states, targets = _compute_states(model, classes, contexts, batch)
        nats = functional.cross_entropy(model.logits(states), _to_tensor(targets, model), reduction="none")
        bits.append(nats.cpu().numpy() / math.log(2) + np.log2(classes.sizes[targets]))
    return np.concatenate(bits)


def pad_contexts(contexts: TokenBatch, rows: Offsets) -> tuple[Ids, Ids, Mask]:
    """The inputs and targets of these contexts, in rows of one length, and which places are not padding.

    A context's first token is predicted from the one before it. Padding comes last, so nothing attends to it.
    """
    starts, ends = contexts.offsets[rows], contexts.offsets[rows + 1]
    positions = starts[:, None] + np.arange((ends - starts).max())
    inputs, targets = (contexts.ids.take(places, mode="wrap") for places in (positions - 1, positions))
    return inputs, targets, positions < ends[:, None]


def _compute_states(
    model: Transformer, classes: TokenClasses, contexts: TokenBatch, rows: Offsets
) -> tuple[Tensor, Offsets]:
    """For every token of these contexts, the state that predicts it, and its class."""
    inputs, targets, inside = pad_contexts(contexts, rows)
    states = model(_to_tensor(classes.of_token[inputs], model)).flatten(0, 1)
    return states.index_select(0, _to_tensor(np.flatnonzero(inside), model)), classes.of_token[
        targets[inside]
    ]


def _to_tensor(array: NDArray[np.generic], model: Transformer) -> Tensor:
    return torch.from_numpy(array).to(model.output.device)
