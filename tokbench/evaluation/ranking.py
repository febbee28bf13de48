"""Ranks and intervals from a paired bootstrap over blocks of text."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

BLOCKS = 100
RESAMPLES = 2000
CONFIDENCE = 0.95
# With fewer blocks, a bootstrap's intervals are far too narrow.
LEAST_BLOCKS = 10
# With fewer degrees of freedom left, pairing the runs widens intervals more than it narrows them.
_LEAST_PAIRED_DEGREES = 3

# The lower end and the upper.
Interval = list[float]


@dataclass(frozen=True)
class Standing:
    """A cost per byte, and the `gap` by which it exceeds the best one's, as a share of that."""

    rank: int
    cost: float
    interval: Interval | None
    gap: float
    gap_interval: Interval | None


@dataclass(frozen=True)
class Resamples:
    """The bytes of each resample of the blocks, and each tokenizer's total cost on it."""

    block_count: int
    sizes: NDArray[Any]
    costs: dict[str, NDArray[Any]]

    def gaps(self, name: str, other: str) -> NDArray[Any]:
        """How much more `name` costs than `other`, as a share of that."""
        gaps: NDArray[Any] = self.costs[name] / np.where(self.costs[other], self.costs[other], 1) - 1
        return gaps

    def interval(self, values: NDArray[Any]) -> Interval | None:
        return find_interval(values, self.block_count)


def rank_costs(costs: Mapping[str, NDArray[Any]], sizes: NDArray[Any], seed: int) -> dict[str, Standing]:
    """Rank by total cost, lowest first, given each block's size and its cost in each run.

    One that can't be told from the first of the rank above shares that rank.
    """
    if not costs:
        return {}
    totals = {name: float(np.atleast_2d(cost).sum(axis=1).mean()) for name, cost in costs.items()}
    order = sorted(totals, key=totals.__getitem__)
    drawn = resample({name: costs[name] for name in order}, sizes, seed)
    found: dict[str, Standing] = {}
    for place, name in enumerate(order, 1):
        total, best, rank = totals[name], order[0], place
        if found:
            leader = order[found[order[place - 2]].rank - 1]
            behind = drawn.interval(drawn.costs[name] - drawn.costs[leader])
            if total == totals[leader] or (behind and behind[0] <= 0):
                rank = found[leader].rank
        found[name] = Standing(
            rank,
            float(total / sizes.sum()),
            drawn.interval(drawn.costs[name] / drawn.sizes),
            (total - totals[best]) / (totals[best] or 1),
            drawn.interval(drawn.gaps(name, best)),
        )
    return found


def resample(costs: Mapping[str, NDArray[Any]], sizes: NDArray[Any], seed: int, stream: int = 0) -> Resamples:
    """All are resampled on the same blocks, so what makes a block hard for all of them cancels out.

    Runs, such as a model's seeds, are averaged, and the error of that mean is drawn too. The `seed` alone
    decides the blocks; another `stream` draws other errors.
    """
    filled = sizes > 0
    count = int(filled.sum())
    draws = draw_blocks(count, np.random.default_rng(seed))
    runs = {name: np.atleast_2d(cost)[:, filled] for name, cost in costs.items()}
    errors = _draw_errors([cost.sum(axis=1) for cost in runs.values()], [seed, stream + 1])
    totals = {
        name: cost.mean(axis=0)[draws].sum(axis=-1) * np.exp(error)
        for (name, cost), error in zip(runs.items(), errors, strict=True)
    }
    return Resamples(count, sizes[filled][draws].sum(axis=-1), totals)


def draw_blocks(count: int, random: np.random.Generator) -> NDArray[np.int64]:
    """A row of block numbers for each resample."""
    return random.integers(count, size=(RESAMPLES, count))


def find_interval(resampled: NDArray[Any], blocks: int) -> Interval | None:
    low, high = np.quantile(resampled, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2]).tolist()
    return [low, high] if blocks >= LEAST_BLOCKS else None


def _draw_errors(totals: list[NDArray[Any]], seed: list[int]) -> NDArray[Any]:
    """A row of draws of each mean's relative error, given each tokenizer's total in each run.

    Resampling two or three runs would understate their spread several times over. So the spread is pooled
    over the tokenizers, and the errors follow Student's t, which allows for how little is known of it.
    """
    random, counts = np.random.default_rng(seed), np.array([len(runs) for runs in totals])

    def draw(deviations: NDArray[Any], degrees: int, rows: int) -> NDArray[Any]:
        spreads = np.sqrt(np.square(deviations).sum() / random.chisquare(degrees, RESAMPLES))
        errors: NDArray[Any] = (
            spreads * random.standard_normal((rows, RESAMPLES)) / np.sqrt(counts[:rows, None])
        )
        return errors.clip(-1, 1)

    deviations = [(runs - runs.mean()) / (runs.mean() or 1) for runs in totals]
    degrees, paired_degrees = int((counts - 1).sum()), (len(totals) - 1) * (counts[0] - 1)
    if not degrees:
        return np.zeros((len(totals), RESAMPLES))
    if paired_degrees < _LEAST_PAIRED_DEGREES or counts.min() < counts.max():
        return draw(np.concatenate(deviations), degrees, len(totals))
    # What a seed does to all tokenizers alike moves their costs, but not the gaps between them.
    shared = np.mean(deviations, axis=0)
    errors: NDArray[Any] = draw(deviations - shared, paired_degrees, len(totals))
    errors += draw(shared, counts[0] - 1, 1)
    return errors
