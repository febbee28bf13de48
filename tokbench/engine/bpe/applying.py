"""Apply merges: in each pre-token, make the one of lowest rank, the leftmost first, until none is left.

One merge waits on several reads from memory, and the last merge is a branch that can't be predicted.
So a batch of pre-tokens takes turns, one merge each, and the processor overlaps their work.
"""

from typing import NamedTuple

from tokbench.engine.bpe.characters import byte_bit, opening_bits
from tokbench.engine.bpe.pairs import NO_RANK, PairTable, rank_of, result_of
from tokbench.engine.intrinsics import WINDOW, find_least_key
from tokbench.engine.jit import Array, inlined, kernel, signed, unsigned
from tokbench.engine.strings import ByteStrings, character_at

# Cells in a batch: few enough to stay in the processor's nearest caches.
BATCH = 1024
# A key is a rank with room below it for a place in a pre-token. Longer pre-tokens use a tree of keys.
_PLACE_BITS = 8
LONG = 1 << _PLACE_BITS
_NO_KEY = NO_RANK << _PLACE_BITS
# What a cell holds between two pre-tokens, and inside a token. Neither is an id, so neither has a merge.
_GAP, _INSIDE = NO_RANK - 1, NO_RANK
# The id of a byte that has no token, and is left out.
DROPPED = NO_RANK


class MergeTables(NamedTuple):
    pairs: PairTable
    byte_ids: Array
    rows: Array
    characters: Array


class MergeBatch(NamedTuple):
    """A cell for each starting token, and a gap around each pre-token."""

    cells: Array  # A token's id, at its first cell.
    spans: Array  # A token's number of cells, at its first cell and its last.
    keys: Array  # The key of the pair that starts here.
    starts: Array  # The first cells of the pre-tokens that may have merges left,
    sizes: Array  # their sizes,
    bests: Array  # and their least keys, each plus its place in the pre-token.
    tree: Array


@inlined
def _write_symbols(tables: MergeTables, data: Array, at: int, end: int, cells: Array, place: int) -> int:
    """Write a pre-token's starting tokens from `cells[place]` on. Returns where they end."""
    while at < end:
        if data[unsigned(at)] >= 0xC0:
            code, size = character_at(data, at)
            whole = tables.characters[tables.rows[unsigned(code)]]
            risk_before = whole["before"] & byte_bit(signed(data[unsigned(max(at - 1, 0))]))
            risk_after = whole["after"] & opening_bits(data, at + size)
            if not (risk_before | risk_after):
                cells[unsigned(place)] = whole["token"]
                at, place = at + size, place + 1
                continue
        id = cells[unsigned(place)] = tables.byte_ids[data[unsigned(at)]]
        at, place = at + 1, place + (id != DROPPED)
    return place


@inlined
def _merge_at(pairs: PairTable, batch: MergeBatch, place: int, rank: int) -> tuple[int, int]:
    """Merge the pair at `place`. Returns the other two places whose keys have changed."""
    cells, spans, keys = batch.cells, batch.spans, batch.keys
    first = unsigned(place)
    before, second = first - spans[unsigned(place - 1)], first + spans[first]
    after, token = second + spans[second], result_of(pairs, rank, cells[first], cells[second])
    cells[first], cells[second] = token, _INSIDE
    spans[first] = spans[after - unsigned(1)] = after - first
    keys[before] = rank_of(pairs, cells[before], token) << _PLACE_BITS
    keys[first] = rank_of(pairs, token, cells[after]) << _PLACE_BITS
    keys[second] = _NO_KEY
    return signed(before), signed(second)


@inlined
def _merge_short(pairs: PairTable, batch: MergeBatch, active: int) -> None:
    starts, sizes, bests = batch.starts, batch.sizes, batch.bests
    while active:
        kept = 0
        for index in range(unsigned(active)):
            start, size = starts[index], signed(sizes[index])
            best = signed(find_least_key(batch.keys, start, size))
            step = WINDOW
            while step < size:
                best = min(best, find_least_key(batch.keys, start + step, size - step) + step)
                step += WINDOW
            slot = unsigned(kept)
            starts[slot], sizes[slot], bests[slot] = start, size, best
            kept += best < _NO_KEY
        active = kept
        for index in range(unsigned(active)):
            best = signed(bests[index])
            _merge_at(pairs, batch, starts[index] + (best & (LONG - 1)), best >> _PLACE_BITS)


@inlined
def _build_tree(batch: MergeBatch, start: int, size: int) -> None:
    """Each node of the tree holds the least key below it, above that key's place. Node 1 is the root."""
    tree = batch.tree
    for step in range(size):
        tree[size + step] = signed(batch.keys[start + step]) << 32 | start + step
    for node in range(size - 1, 0, -1):
        tree[node] = min(tree[2 * node], tree[2 * node + 1])


@inlined
def _update_tree(batch: MergeBatch, start: int, size: int, changed: int) -> None:
    tree, node, least = batch.tree, size + changed - start, signed(batch.keys[changed]) << 32 | changed
    while node and tree[node] != least:
        tree[node] = least
        least = min(least, tree[node ^ 1])
        node >>= 1


@inlined
def _merge_root(pairs: PairTable, batch: MergeBatch, start: int, size: int) -> None:
    place = batch.tree[1] & 0xFFFFFFFF
    before, second = _merge_at(pairs, batch, place, batch.tree[1] >> (32 + _PLACE_BITS))
    for changed in (max(before, start), place, second):
        _update_tree(batch, start, size, changed)


@inlined
def _merge_long(pairs: PairTable, batch: MergeBatch, start: int, size: int) -> None:
    _build_tree(batch, start, size)
    while batch.tree[1] >> 32 < _NO_KEY:
        _merge_root(pairs, batch, start, size)


@kernel
def apply_merges(
    tables: MergeTables,
    data: Array,
    starts: Array,
    ends: Array,
    batch: MergeBatch,
    ids: Array,
    id_offsets: Array,
) -> None:
    """Write the ids of `data[starts[i]:ends[i]]` to `ids[id_offsets[i]:id_offsets[i + 1]]`."""
    cells, pairs = batch.cells, tables.pairs
    pre_token = written = id_offsets[0] = 0
    cells[0] = _GAP
    while pre_token < len(starts):
        first, used, active, size = pre_token, 1, 0, 0
        # A long pre-token closes its batch.
        while pre_token < len(starts) and used < BATCH and size <= LONG:
            start, end = signed(starts[unsigned(pre_token)]), signed(ends[unsigned(pre_token)])
            size = _write_symbols(tables, data, start, end, cells, used) - used
            batch.starts[unsigned(active)], batch.sizes[unsigned(active)] = used, size
            active += 1 < size <= LONG
            cells[unsigned(used + size)] = _GAP
            pre_token, used = pre_token + 1, used + size + 1
        for place in range(unsigned(used)):
            batch.spans[place] = 1
        for place in range(unsigned(used - 1)):
            left, right = cells[place], cells[unsigned(place + 1)]
            batch.keys[place] = rank_of(pairs, left, right) << _PLACE_BITS
        _merge_short(pairs, batch, active)
        if size > LONG:
            _merge_long(pairs, batch, used - size - 1, size)
        # Always write, and advance only past a token or a gap: a branch here would be unpredictable.
        for place in range(unsigned(1), unsigned(used)):
            cell = cells[place]
            ids[unsigned(written)], id_offsets[unsigned(first + 1)] = cell, written
            written += cell < _GAP
            first += cell == _GAP


@kernel
def apply_with_dropout(
    tables: MergeTables,
    pre_tokens: ByteStrings,
    skips: Array,
    batch: MergeBatch,
    ids: Array,
    id_offsets: Array,
) -> None:
    """As `apply_merges`, but each merge that is due takes the next of `skips`, which may cancel it."""
    (data, offsets), cells = pre_tokens, batch.cells
    drawn = written = id_offsets[0] = 0
    for index in range(len(offsets) - 1):
        end = _write_symbols(tables, data, signed(offsets[index]), signed(offsets[index + 1]), cells, 1)
        cells[0] = cells[end] = _GAP
        for place in range(end):
            batch.spans[place] = 1
            batch.keys[place] = rank_of(tables.pairs, cells[place], cells[place + 1]) << _PLACE_BITS
        _build_tree(batch, 1, end - 1)
        while end > 2 and batch.tree[1] >> 32 < _NO_KEY:
            if skips[drawn]:
                place = batch.tree[1] & 0xFFFFFFFF
                batch.keys[place] = _NO_KEY
                _update_tree(batch, 1, end - 1, place)
            else:
                _merge_root(tables.pairs, batch, 1, end - 1)
            drawn += 1
        for cell in cells[1:end]:
            ids[written] = cell
            written += cell < _GAP
        id_offsets[index + 1] = written
