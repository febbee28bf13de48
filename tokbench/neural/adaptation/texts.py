"""The texts that an adaptation trains and is scored on, and how much training it may do."""

import logging
import math
import re
from dataclasses import dataclass
from typing import Self

import numpy as np

from tokbench.checks import parse_size
from tokbench.corpus import Corpus, balance
from tokbench.errors import TokbenchError

_SECONDS = {"s": 1, "min": 60, "h": 3600}
# The training text is held in memory, as ids.
_MOST_TRAINING_BYTES = 100_000_000
_GUARD_BYTES = 2000
_LEAST_PASSAGE = 16


@dataclass(frozen=True)
class Budget:
    bytes: float = math.inf
    seconds: float = math.inf

    @classmethod
    def parse(cls, budget: int | str) -> Self:
        text = str(budget).strip().lower()
        if time := re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?(s|min|h)", text):
            parsed = cls(seconds=float(time[1]) * _SECONDS[time[2]])
        elif isinstance(budget, int) or text.endswith("b"):  # "10m" might be minutes or megabytes.
            parsed = cls(bytes=parse_size("--budget", budget))
        else:
            parsed = cls(bytes=0)
        if not (parsed.bytes and parsed.seconds):
            raise TokbenchError(f'--budget takes a time or text, such as 10min or 200kB, not "{budget}".')
        return parsed

    def share_used(self, bytes: int, seconds: float) -> float:
        return max(bytes / self.bytes, seconds / self.seconds)


@dataclass(frozen=True)
class Texts:
    # None unless the new rows are to be trained.
    train: Corpus | None
    test: Corpus | None
    control: Corpus
    sample_bytes: int
    seed: int

    def scored(self, context: int) -> dict[str, Corpus]:
        """The samples of `held_out` and `control`, in passages that are the same for any tokenizer."""
        if not self.sample_bytes:
            return {}
        control = self._draw_passages(self.control, context)[len(self.guard(context)) :]
        samples = {"control": Corpus.from_texts(_take_bytes(control, self.sample_bytes), self.control.name)}
        if self.test:
            held_out = _take_bytes(self._draw_passages(self.test, context), self.sample_bytes)
            samples["held_out"] = Corpus.from_texts(held_out, self.test.name)
        return samples

    def guard(self, context: int) -> list[str]:
        """The part of the control, at most half, that training sees and that is therefore not scored."""
        passages = self._draw_passages(self.control, context) if self.train else []
        return _take_bytes(passages[: len(passages) // 2], _GUARD_BYTES)

    def training(self) -> Corpus:
        assert self.train
        return balance(self.train, self.seed, "the training").sample(_MOST_TRAINING_BYTES, self.seed)

    def _draw_passages(self, corpus: Corpus, context: int) -> list[str]:
        """Passages from all over the text, shuffled. Each fits `context` even with a token for each byte."""
        longest = max(context, _LEAST_PASSAGE)
        corpus = balance(corpus, self.seed, "scoring", logging.INFO)
        blocks = corpus.sample(max(4 * self.sample_bytes, 1 << 20), self.seed).cut(longest).blocks()
        passages = [text for block in blocks for text in block if text.strip()]
        return [passages[index] for index in np.random.default_rng(self.seed).permutation(len(passages))]


def _take_bytes(passages: list[str], size: int) -> list[str]:
    """As many as it takes to reach `size` bytes."""
    ends = np.cumsum([len(passage.encode()) for passage in passages])
    return passages[: int(np.searchsorted(ends, size)) + 1]
