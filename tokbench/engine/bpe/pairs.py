"""The encoder's table from a pair of ids to the rank of its merge: a perfect hash, read without a branch.

A pair's hash picks a bucket and a slot. Each bucket has a shift, chosen so that no two pairs share a slot.
"""

from typing import NamedTuple

import numpy as np

from tokbench.arrays import offsets_of
from tokbench.engine.jit import Array, allocate_large_pages, inlined, kernel, signed, unsigned

# A slot packs two ids and a rank into 64 bits.
ID_BITS = 21
NO_RANK = (1 << ID_BITS) - 1

_RANK_BITS = np.uint64(ID_BITS)


class PairTable(NamedTuple):
    shifts: Array
    slots: Array
    multiplier: np.uint64
    bucket_shift: np.uint64
    results: Array  # The id that each rank's merge makes, or NO_RANK where several merges share the rank.
    tied_results: Array  # Then, the result by the pair's slot.


def build_pair_table(merges: Array, scores: Array | None = None) -> PairTable:
    """The table of `merges`: rows of left, right and result in rank order, with no pair twice.

    Merges that have the same one of `scores` share a rank, so that the leftmost in the text is made first.
    """
    keys = merges[:, 0].astype(np.uint64) << _RANK_BITS | merges[:, 1].astype(np.uint64)
    if not np.diff(np.sort(keys)).all():
        raise ValueError("A pair is merged twice.")
    bits, random = (len(keys) * 33 // 32 + 16).bit_length(), np.random.default_rng(0)
    results = merges[:, 2].astype(np.uint32)
    while True:
        multiplier = random.integers(2**64, dtype=np.uint64) | np.uint64(1)
        shifts, slots = np.zeros(1 << bits - 2, np.uint16), allocate_large_pages(8 << bits).view(np.uint64)
        slots[:] = 2**64 - 1
        table = PairTable(shifts, slots, multiplier, np.uint64(66 - bits), results, results[:0])
        buckets = (keys * multiplier >> table.bucket_shift).astype(np.int64)
        sizes = np.bincount(buckets)
        # The fullest buckets choose first, while there is most room.
        if _place(table, keys, np.argsort(buckets), offsets_of(sizes), np.argsort(-sizes)):
            return table if scores is None or np.diff(scores).all() else _share_ranks(table, scores)


def _share_ranks(table: PairTable, scores: Array) -> PairTable:
    shared_ranks = np.searchsorted(-scores, -scores)
    used = np.flatnonzero(table.slots != 2**64 - 1)
    ranks, tied_results = table.slots[used] & np.uint64(NO_RANK), np.zeros(len(table.slots), np.uint32)
    tied_results[used] = table.results[ranks]
    table.slots[used] -= ranks - shared_ranks[ranks].astype(np.uint64)
    table.results[shared_ranks[shared_ranks < np.arange(len(scores))]] = NO_RANK
    return table._replace(tied_results=tied_results)


@inlined
def _pack_key(left: int, right: int) -> np.uint64:
    return np.uint64(left) << _RANK_BITS | np.uint64(right)


@inlined
def _locate(table: PairTable, key: np.uint64) -> tuple[np.uint64, np.uint64]:
    hashed = key * table.multiplier
    bucket = hashed >> table.bucket_shift
    return bucket, ((hashed >> np.uint64(24)) + table.shifts[bucket]) & np.uint64(len(table.slots) - 1)


@inlined
def rank_of(table: PairTable, left: int, right: int) -> int:
    """The rank of the merge of two ids, or NO_RANK."""
    key = _pack_key(left, right)
    # Only if the slot holds this key is nothing left above its rank. LLVM would turn an `if` into a branch.
    left_over = table.slots[_locate(table, key)[1]] ^ key << _RANK_BITS
    all_ones_if_other = np.uint64(0) - (left_over >> _RANK_BITS) >> np.uint64(64 - ID_BITS)
    return signed(left_over | all_ones_if_other) & NO_RANK


@inlined
def result_of(table: PairTable, rank: int, left: int, right: int) -> int:
    """The id that the merge of two ids makes, given its rank."""
    result = table.results[unsigned(rank)]
    if result == NO_RANK:
        result = table.tied_results[_locate(table, _pack_key(left, right))[1]]
    return signed(result)


@kernel
def _place(table: PairTable, keys: Array, ranks: Array, starts: Array, buckets: Array) -> bool:
    """Give each bucket the first shift that fits. Its merges lie in `ranks` from `starts[bucket]` on."""
    free = ~np.uint64(0)
    for bucket in buckets:
        at = starts[bucket]
        while at < starts[bucket + 1]:
            slot = _locate(table, keys[ranks[at]])[1]
            if table.slots[slot] == free:
                table.slots[slot] = keys[ranks[at]] << _RANK_BITS | np.uint64(ranks[at])
                at += 1
                continue
            while at > starts[bucket]:
                at -= 1
                table.slots[_locate(table, keys[ranks[at]])[1]] = free
            if table.shifts[bucket] == 0xFFFF:
                return False
            table.shifts[bucket] += 1
    return True
