"""The one encoding pass: workers measure shards, and the totals add up in order."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from tokbench.arrays import LONGEST_WHOLE, Counts, Offsets, TextBlock, TokenBatch
from tokbench.corpus import Corpus
from tokbench.evaluation import sampling
from tokbench.evaluation.blocks import SharedText, TokenizedBlock
from tokbench.evaluation.fidelity import Damage
from tokbench.evaluation.metrics import LOSSLESS, Metric
from tokbench.evaluation.ranking import BLOCKS
from tokbench.evaluation.results import Figures
from tokbench.evaluation.sampling import Sample
from tokbench.evaluation.scoring import Floats
from tokbench.tokenizers import Tokenizer

# Neighbouring words are not independent evidence, however short the text.
LEAST_BLOCK_BYTES = 128

Metrics = Sequence[Metric[Any]]


@dataclass
class Totals:
    """What one tokenizer's metrics have measured so far, by name."""

    by_metric: dict[str, Any] = field(default_factory=dict)

    def add(self, metric: Metric[Any], measured: Any) -> None:
        if metric.name in self.by_metric:
            measured = metric.add(self.by_metric[metric.name], measured)
        self.by_metric[metric.name] = measured

    def figures(self, metrics: Metrics) -> Figures:
        figures: Figures = dict.fromkeys(metric.name for metric in metrics)
        for metric in metrics:
            if metric.name in self.by_metric:
                # NumPy's numbers become Python's, which JSON can hold.
                figures[metric.name] = np.asarray(metric.value(self.by_metric[metric.name])).item()
        return figures

    @property
    def damage(self) -> Damage:
        damage: Damage = self.by_metric[LOSSLESS.name]
        return damage


@dataclass(frozen=True)
class Measurements:
    """The bootstrap's blocks are numbered across the corpora. `sizes`, `owners` and `shares` go by block."""

    # For each tokenizer, over all the text and on each corpus.
    totals: list[Totals]
    by_corpus: list[list[Totals]]
    # A block's bytes in the first row, and then each tokenizer's tokens.
    sizes: Counts
    # Its corpus, and the share of that which is in the sample.
    owners: Offsets
    shares: Floats
    sample: Sample


def measure(tokenizers: Sequence[Tokenizer], metrics: Metrics, corpora: Sequence[Corpus]) -> Measurements:
    """Encode and decode the corpora. Blocks go by position in the text, so shards leave no trace."""
    lengths = np.array([corpus.summary.bytes for corpus in corpora])
    shares = sampling.choose_shares(lengths.tolist())
    block_bytes = max(lengths.sum() // BLOCKS + 1, LEAST_BLOCK_BYTES)
    owners = np.repeat(np.arange(len(corpora)), lengths // block_bytes + 1)
    sizes = np.zeros((len(tokenizers) + 1, len(owners)), np.int64)
    totals, by_corpus, samples = [Totals() for _ in tokenizers], [], []
    seen: set[int] = set()
    for index, (corpus, share) in enumerate(zip(corpora, shares, strict=True)):
        own, position = [Totals() for _ in tokenizers], owners.searchsorted(index) * block_bytes
        for of_shard, parts in corpus.map(partial(_measure_shard, tokenizers, metrics, share), "Comparing"):
            _merge(own, of_shard, metrics)
            for unit_sizes, sample in parts:
                ends = position + np.cumsum(unit_sizes[0], dtype=np.int64)
                blocks, position = (ends - unit_sizes[0]) // block_bytes, ends[-1]
                firsts = np.flatnonzero(np.diff(blocks, prepend=-1))
                sizes[:, blocks[firsts]] += np.add.reduceat(unit_sizes, firsts, axis=1)
                sample = replace(sample, places=blocks[sample.places])
                samples.append(sample.select(sampling.flag_unseen(sample.hashes, seen)))
        _merge(totals, own, metrics, share)
        by_corpus.append(own)
    return Measurements(totals, by_corpus, sizes, owners, np.array(shares)[owners], Sample.join(samples))


def _merge(totals: list[Totals], others: list[Totals], metrics: Metrics, sampled_share: float = 1.0) -> None:
    """What was measured on a sample is weighted to stand for the whole of its text."""
    for total, other in zip(totals, others, strict=True):
        for metric in metrics:
            if metric.name in other.by_metric:
                measured = other.by_metric[metric.name]
                total.add(metric, measured * (1 / sampled_share) if metric.sampled else measured)


def _measure_shard(
    tokenizers: Sequence[Tokenizer], metrics: Metrics, share: float, shard: TextBlock
) -> tuple[list[Totals], list[tuple[Offsets, Sample]]]:
    totals = [Totals() for _ in tokenizers]
    return totals, [_measure_block(tokenizers, metrics, share, text, totals) for text in _cut_shard(shard)]


def _cut_shard(shard: TextBlock) -> Iterator[SharedText]:
    """The shard in blocks that an engine can hold."""
    lines, start = shard.lines(), 0
    # A file goes on from the shard before: within its document, or with the blank lines after a line.
    continues = not shard.starts and (not shard.running or lines[0].isspace())
    beginnings = lines.offsets[1:] if continues else lines.offsets
    for part in shard.cut(2 * LONGEST_WHOLE).parts(2 * LONGEST_WHOLE):
        rows = lines if np.array_equal(part.offsets, shard.offsets) else part.lines()
        documents = replace(part, starts=shard.starts and not start)
        yield SharedText(documents, rows, np.isin(start + rows.offsets[:-1], beginnings))
        start += len(part.data)


def _measure_block(
    tokenizers: Sequence[Tokenizer], metrics: Metrics, share: float, text: SharedText, totals: list[Totals]
) -> tuple[Offsets, Sample]:
    """Add to `totals`. Returns the bytes and tokens of each sampling unit, and the sample."""
    units = text.rows.cut(sampling.UNIT_BYTES)
    hashes = sampling.hash_units(units)
    drawn = sampling.draw_units(hashes, share)
    sample = SharedText.of_rows(units.select(drawn))

    sizes, batches = [units.lengths], []
    for tokenizer, total in zip(tokenizers, totals, strict=True):
        whole = TokenizedBlock(tokenizer, text, tokenizer.align(text.documents))
        by_unit = sampling.regroup(whole.tokens, text.documents, units)
        sampled = TokenizedBlock(tokenizer, sample, sampling.select_aligned(by_unit, units, drawn))
        for metric in metrics:
            block = sampled if metric.sampled else whole
            if len(block.text):
                total.add(metric, metric.measure(block))
        sizes.append(by_unit.lengths)
        batches.append(TokenBatch(sampled.tokens.ids, sampled.tokens.offsets))
    return np.array(sizes), Sample(sample.rows, hashes[drawn], np.flatnonzero(drawn), batches)
