"""The one held-out split: text that scores a tokenizer, or validates a model, is never trained on."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tokbench.arrays import MIX, Counts, Mask, Offsets, TextBlock, lengths_of, offsets_of
from tokbench.checks import check_whole
from tokbench.corpus.corpus import Corpus
from tokbench.corpus.mixture import Mixture
from tokbench.corpus.rewrapping import find_copied_lines, hash_passages, without_white_space
from tokbench.corpus.shards import Shard
from tokbench.corpus.summary import hash_each
from tokbench.errors import TokbenchError
from tokbench.parallel import ordered_map

# The text is cut into at least this many blocks, and into enough for ten to be held out.
_BLOCKS, _HELD_BLOCKS = 100, 10
# A document is a duplicate if this share of its bytes is in lines that came earlier.
_DUPLICATE_SHARE = 0.9
# A line of under this many bytes that follows this many different lines is an idiom, such as `return None`.
_IDIOM_BYTES, _IDIOM_CONTEXTS = 40, 3
# Records with this share of their bytes in common, such as questions on one passage, stay on one side.
_RELATED_SHARE = 0.25
# A line that occurs more often than this, or in over a tenth of the units, is a template and relates nothing.
_MOST_RELATED = 50


@dataclass(frozen=True)
class HeldOutSplit:
    train: Corpus
    test: Corpus
    # How many records, or lines of running text, repeat earlier ones.
    duplicates: int


class _LineTable(NamedTuple):
    """A value for each line. A unit, what one side gets whole, is a short document or a line of any other."""

    hashes: NDArray[np.uint64]
    lengths: NDArray[np.int32]
    short: Mask
    opens_unit: Mask
    # For `rewrapping`: the length of each line without white space, and the passages of that text.
    unspaced_lengths: Offsets
    passage_hashes: NDArray[np.uint64]
    passage_lengths: Offsets


class _UnitSizes(NamedTuple):
    """The most bytes of a record, and of a text file, that are one unit."""

    record: int
    file: int


def hold_out(
    corpus: Corpus, seed: int = 0, share: float = 0.1, *, keep_duplicates: bool = False, whole: bool = False
) -> HeldOutSplit:
    """Hold out a seeded `share` of the de-duplicated text, in contiguous blocks.

    Neighbouring lines share names and phrases, so lines drawn one by one would flatter a tokenizer.
    Duplicates are left out. With `keep_duplicates` they go to the side of their first copy, and a text file
    stays whole if the held-out side has room for it.
    Each part of a mixture gives its own share. With `whole`, even a long record is never cut.
    """
    if not isinstance(corpus, Mixture):
        return _hold_out_each([corpus], seed, share, keep_duplicates, whole)[0]
    splits = _hold_out_each(corpus.parts, seed, share, keep_duplicates, whole)
    train, test = [split.train for split in splits], [split.test for split in splits]
    return HeldOutSplit(
        corpus.with_parts(train), corpus.with_parts(test), sum(each.duplicates for each in splits)
    )


def _hold_out_each(
    corpora: Sequence[Corpus], seed: int, share: float, keep_duplicates: bool, whole: bool
) -> list[HeldOutSplit]:
    """What an earlier corpus holds counts as a duplicate too."""
    check_whole(0, seed=seed)
    limits = [_choose_unit_sizes(corpus, share, keep_duplicates, whole) for corpus in corpora]
    measured = [
        list(ordered_map(partial(_measure, longest), corpus.shards()))
        for corpus, longest in zip(corpora, limits, strict=True)
    ]
    columns = zip(*chain.from_iterable(measured), strict=True)
    lines = _LineTable(*map(np.concatenate, columns))
    units_by_shard = [np.array([shard.opens_unit.sum() for shard in shards]) for shards in measured]
    del measured, columns
    lengths = np.add.reduceat(lines.lengths, np.flatnonzero(lines.opens_unit), dtype=np.int64)
    distinct, leaders = _find_repeats(lines, lengths)
    leads = leaders == np.arange(len(leaders))
    group_lengths = np.bincount(leaders, lengths * distinct, len(leaders)).astype(np.int64)

    splits, random, end = [], np.random.default_rng(seed), 0
    held = np.zeros(len(leaders), np.bool_)
    for corpus, longest, counts in zip(corpora, limits, units_by_shard, strict=True):
        start, end = end, end + int(counts.sum())
        own = slice(start, end)
        if leads[own].any():
            held[own][leads[own]] = _draw_blocks(group_lengths[own][leads[own]], share, random)
        held[own] = held[leaders[own]]
        if not 0 < held[own][distinct[own]].sum() < distinct[own].sum():
            raise TokbenchError(
                f"{corpus.name} has fewer than two lines or records that are not duplicates, "
                "so nothing can be held out. Use a larger corpus."
            )
        kept = distinct[own] | keep_duplicates
        side = partial(_select_side, corpus, longest, counts, lengths[own])
        splits.append(
            HeldOutSplit(side(kept & ~held[own]), side(kept & held[own]), int((~distinct[own]).sum()))
        )
    return splits


def _choose_unit_sizes(corpus: Corpus, share: float, whole_files: bool, whole_records: bool) -> _UnitSizes:
    """Larger units could not be shared out. They are powers of two, so that CRLF doesn't move them."""
    block = 1 << int(np.clip(np.log2(corpus.size / _BLOCKS + 1), 14, 20))
    side = 1 << int(np.log2(corpus.size * min(share, 1 - share) + 1))
    return _UnitSizes(sys.maxsize if whole_records else block, side if whole_files else 0)


def _cut_units(block: TextBlock, longest: _UnitSizes) -> tuple[TextBlock, Mask]:
    """The block's lines, and which of them open a unit."""
    lines = TextBlock(block.data, block.offsets, running=True).lines().cut(longest.record)
    whole = block.lengths <= (longest.file if block.running else longest.record)
    whole[:1] &= block.starts
    whole[-1:] &= block.ends
    firsts = np.searchsorted(lines.offsets, block.offsets)
    opens_unit = np.repeat(~whole, np.diff(firsts))
    opens_unit[firsts[:-1]] = True
    return lines, opens_unit


def _measure(longest: _UnitSizes, shard: Shard) -> _LineTable:
    block = shard.load()
    lines, opens_unit = _cut_units(block, longest)
    unspaced = without_white_space(lines)
    lengths = lengths_of(unspaced)
    is_document = np.isin(lines.offsets, block.offsets)
    short = (lengths < _IDIOM_BYTES) & (block.running | ~(is_document[:-1] & is_document[1:]))
    passages = hash_passages(b"".join(unspaced))
    return _LineTable(
        hash_each(unspaced), lines.lengths.astype(np.int32), short, opens_unit, lengths, *passages
    )


def _find_repeats(lines: _LineTable, lengths: Counts) -> tuple[Mask, Offsets]:
    """For each unit, whether it is no duplicate, and the unit whose side it takes, which may be itself."""
    starts = np.flatnonzero(lines.opens_unit)
    units = np.arange(len(starts))
    unit_of = np.cumsum(lines.opens_unit) - 1
    _, first_lines, types = np.unique(lines.hashes, return_index=True, return_inverse=True)
    copied = find_copied_lines(lines.unspaced_lengths, lines.passage_hashes, lines.passage_lengths)
    first_seen_in = unit_of[copied[first_lines]][types]
    repeated = first_seen_in < unit_of
    duplicate = np.add.reduceat(lines.lengths * repeated, starts) >= _DUPLICATE_SHARE * lengths
    # A template's lines are seen early, so the latest line says best which unit was copied.
    originals = np.where(duplicate, np.maximum.reduceat(first_seen_in * repeated, starts), units)

    # An idiom recurs without being copied, so it is a duplicate only where the line before it is one.
    contexts = lines.hashes + np.roll(lines.hashes, 1) * MIX
    new_contexts = np.unique(contexts[lines.short], return_index=True)[1]
    context_counts = np.bincount(types[lines.short][new_contexts], minlength=len(first_lines))
    idiom = np.logical_and.reduceat(lines.short & (context_counts[types] >= _IDIOM_CONTEXTS), starts)
    leaders = np.maximum.accumulate(np.where(idiom, 0, units))
    originals = np.where(duplicate[leaders], originals[leaders], units)

    distinct = originals == units

    is_rare = np.bincount(types) <= min(_MOST_RELATED, len(units) // 10)
    shared = repeated & ~lines.short & is_rare[types]
    related = np.add.reduceat(lines.lengths * shared, starts) >= _RELATED_SHARE * lengths
    originals[related] = np.maximum.reduceat(first_seen_in * shared, starts)[related]

    # An original may be a near copy itself.
    while not np.array_equal(earlier := originals[originals], originals):
        originals = earlier
    return distinct, originals


# The annotation is quoted, or importing this module would load numpy.random.
def _draw_blocks(lengths: Counts, share: float, random: "np.random.Generator") -> Mask:
    """One block from each of several equal runs of blocks, so that they come from all over the text."""
    starts = offsets_of(lengths)
    block_bytes = starts[-1] / max(_BLOCKS, round(_HELD_BLOCKS / share))
    # Numbered afresh, since a short text leaves some blocks without a unit.
    blocks = np.unique(starts[:-1] // block_bytes, return_inverse=True)[1]
    count = int(blocks[-1]) + 1
    if count == 1:  # The last unit holds nearly all the text.
        return np.isin(np.arange(len(lengths)), [0])
    groups = np.array_split(np.arange(count), np.clip(round(count * share), 1, count - 1))
    return np.isin(blocks, [random.choice(group) for group in groups])


def _select_side(corpus: Corpus, longest: _UnitSizes, counts: Counts, lengths: Counts, keep: Mask) -> Corpus:
    """The units for which `keep` is true. Shard `i` has `counts[i]` units."""
    edges, padded = offsets_of(counts), np.pad(keep, 1)
    return corpus.changed(
        lambda index: partial(_select, longest, padded[edges[index] : edges[index + 1] + 2]),
        float(np.average(keep, weights=lengths)),
    )


def _select(longest: _UnitSizes, keep: Mask, block: TextBlock) -> TextBlock:
    """Kept units that are neighbours in a document stay together. `keep` has one more on either side."""
    lines, opens_unit = _cut_units(block, longest)
    units = TextBlock(block.data, lines.offsets[np.append(opens_unit, True)])
    is_seam = ~np.isin(units.offsets, block.offsets)
    is_seam[[0, -1]] = not block.starts, not block.ends
    joined = is_seam & keep[:-1] & keep[1:]
    kept = units.select(keep[1:-1])
    opens_document = np.append(~joined[:-1][keep[1:-1]], True)
    opens_document[0] = True
    return TextBlock(kept.data, kept.offsets[opens_document], block.running, not joined[0], not joined[-1])
