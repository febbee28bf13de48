"""The trial's model as a `Scorer`."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from tokbench.arrays import Offsets
from tokbench.evaluation.model_shape import ModelShape
from tokbench.evaluation.scoring import EncodedText, Floats
from tokbench.neural.jobs import Job, cut_into_contexts, draw_order
from tokbench.neural.runner import Runner
from tokbench.tokenizers import Tokenizer


@dataclass(frozen=True)
class DecoderScorer:
    """Trains a decoder for each seed on `text_bytes` of text or, if `flops` is given, for that compute."""

    shape: ModelShape
    seeds: Sequence[int]
    context_bytes: int
    text_bytes: int
    flops: int | None = None
    runner: Runner = field(default_factory=Runner)

    def __call__(self, tokenizer: Tokenizer, train: EncodedText, test: EncodedText) -> Floats:
        return np.array([self.runner.outcome(job).bits for job in self.jobs(tokenizer, train, test)])

    def jobs(self, tokenizer: Tokenizer, train: EncodedText, test: EncodedText) -> list[Job]:
        contexts = cut_into_contexts(tokenizer, train, self.context_bytes)
        test_contexts = cut_into_contexts(tokenizer, test, self.context_bytes)
        blocks = np.repeat(test.blocks, test.tokens.lengths)
        if self.flops is None:
            costs, budget = self.context_sizes(train), self.text_bytes
        else:
            costs, budget = contexts.lengths, self.flops // self.shape.flops_per_token(tokenizer.vocab_size)
        return [
            Job(
                shape=self.shape,
                seed=seed,
                vocab_size=tokenizer.vocab_size,
                train=contexts,
                order=draw_order(costs, budget, seed),
                contexts_per_step=self.contexts_per_step,
                test=test_contexts,
                blocks=blocks,
                block_count=test.block_count,
            )
            for seed in self.seeds
        ]

    def context_sizes(self, text: EncodedText) -> Offsets:
        """The bytes of each context. Only the last can be shorter."""
        size = len(text.text.data)
        return np.diff(np.arange(0, size, self.context_bytes), append=size)

    @property
    def contexts_per_step(self) -> int:
        """A longer training has both more steps and larger ones: 8 contexts for 2.4 MB, 165 for 1 GB."""
        return max(round(math.sqrt(self.text_bytes / self.context_bytes) / 12), 2)
