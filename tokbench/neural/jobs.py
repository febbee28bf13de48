"""One training of a trial, with all that decides its outcome. Nothing here needs PyTorch."""

import hashlib
import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tokbench.arrays import Ids, Offsets, TokenBatch, spans_to_indices
from tokbench.evaluation.model_shape import ModelShape
from tokbench.evaluation.scoring import EncodedText, Floats
from tokbench.tokenizers import Tokenizer
from tokbench.version import __version__

CURVE_POINTS = 6
# Raise it when the model or its training changes, so that saved outcomes are not reused.
_RECIPE = 1
# The fixed cost of a step's calls to PyTorch, as the FLOPs that a core does in that time.
_OVERHEAD_PER_LAYER = 60_000_000


@dataclass(frozen=True)
class Outcome:
    # The bits of each block of the held-out text.
    bits: Floats
    # The bits of all of it, after each of `CURVE_POINTS` equal parts of the training.
    curve: Floats


@dataclass(frozen=True)
class Job:
    """`train` and `test` have a row for each context. `order` lists the rows of `train` as they are read."""

    shape: ModelShape
    seed: int
    vocab_size: int
    train: TokenBatch
    order: Offsets
    contexts_per_step: int
    test: TokenBatch
    # The block of each token of `test`.
    blocks: Offsets
    block_count: int

    @cached_property
    def key(self) -> str:
        """Equal for jobs that have the same outcome."""
        arrays: list[Ids | Offsets] = [
            self.train.ids,
            self.train.offsets,
            self.order,
            self.test.ids,
            self.test.offsets,
            self.blocks,
        ]
        settings = [self.shape, self.seed, self.vocab_size, self.contexts_per_step, self.block_count]
        digest = hashlib.sha256(str([__version__, _RECIPE, *settings, *map(len, arrays)]).encode())
        for array in arrays:
            digest.update(array.tobytes())
        return digest.hexdigest()

    def steps(self) -> list[Offsets]:
        """The contexts of each step. One that lies inside a long token is empty, and is left out."""
        lengths, size = self.train.lengths, self.contexts_per_step
        steps = (self.order[start : start + size] for start in range(0, len(self.order), size))
        return [rows[lengths[rows] > 0] for rows in steps if lengths[rows].any()]

    @cached_property
    def token_counts(self) -> Offsets:
        """How often each token occurs in the contexts that are read."""
        rows = np.unique(self.order)
        read = spans_to_indices(self.train.offsets[rows], self.train.lengths[rows])
        return np.bincount(self.train.ids[read], minlength=self.vocab_size)

    @property
    def tokens(self) -> int:
        return int(self.train.lengths[self.order].sum())

    @property
    def flops(self) -> int:
        """What the training is charged: the cost of the plain model, with its whole output layer."""
        return self.tokens * self.shape.flops_per_token(self.vocab_size)

    @property
    def sampled_tokens(self) -> int:
        """How many tokens join a step's own in its softmax. A larger model can afford more."""
        return 4 * self.shape.width * self.shape.layers

    # The work that is really done, in FLOPs. It only serves to show progress.

    def step_work(self, tokens: int) -> int:
        columns = min(2 * self.sampled_tokens, self.vocab_size)
        return tokens * self.shape.flops_per_token(columns) + _OVERHEAD_PER_LAYER * self.shape.layers

    @property
    def scoring_work(self) -> int:
        seen = int(np.count_nonzero(self.token_counts))
        return len(self.test.ids) * self.shape.flops_per_token(seen) // 3

    @cached_property
    def work(self) -> int:
        lengths = self.train.lengths
        return sum(self.step_work(int(lengths[rows].sum())) for rows in self.steps()) + self.scoring_work


def cut_into_contexts(tokenizer: Tokenizer, text: EncodedText, context_bytes: int) -> TokenBatch:
    """Context `i` holds the tokens that end in the `i`th run of `context_bytes` bytes of the text."""
    spelled = np.append(0, np.cumsum(tokenizer.token_lengths[text.tokens.ids]))
    # Tokens may spell more than their row, such as a space put before it, so each row is fitted to its bytes.
    ends = np.interp(spelled[1:], spelled[text.tokens.offsets], text.text.offsets).round()
    firsts = np.searchsorted(ends, np.arange(context_bytes, len(text.text.data), context_bytes), "right")
    return TokenBatch(text.tokens.ids, np.concatenate([[0], firsts, [len(ends)]]))


def draw_order(costs: Offsets, budget: int, seed: int) -> Offsets:
    """Shuffled passes over the contexts, for as long as the `budget` pays for their `costs`.

    The shuffle depends on the seed and the number of contexts alone, so all tokenizers follow the same one.
    """
    random = np.random.default_rng(seed)
    passes = max(math.ceil(budget / costs.sum()), 1)
    order = np.concatenate([random.permutation(len(costs)) for _ in range(passes)])
    return order[: np.searchsorted(np.cumsum(costs[order]), budget, "right")]
