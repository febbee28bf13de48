"""The kernels of training: find the commonest pair, merge it, and queue the pairs that this makes.

No count is ever updated. A pair can only become rarer, so its count in the queue is an upper bound; the
pair at the top is counted again from its places, and is merged only if that bound still holds.
"""

from typing import NamedTuple

import numpy as np

from tokbench.arrays import MIX
from tokbench.engine.bpe.heap import push, sink_top
from tokbench.engine.intrinsics import prefetch
from tokbench.engine.jit import Array, inlined, kernel, signed, unsigned

# Pre-tokens start at multiples of 2 ** ALIGN cells, so that one weight serves that many cells.
ALIGN = 2
_AHEAD = 96

TOKEN = np.dtype([("cells", np.int64), ("bytes", np.int64), ("hash", np.uint64), ("scale", np.uint64)])
# What a neighbouring token has gathered while pairs are being queued. Zero between uses.
GROUP = np.dtype([("count", np.int64), ("size", np.int64)])
STATE = np.dtype(
    [
        ("tokens", np.int64),  # How many there are, and so the next id.
        ("queued", np.int64),  # The length of the heap.
        ("pooled", np.int64),  # How much of the pool is taken.
        ("floor", np.int64),  # Pairs rarer than this are not queued.
        ("longest", np.int64),  # Nor those of more bytes than this.
        ("gap", np.int64),  # The id in a cell where no token starts or ends.
    ]
)


class CellLayout(NamedTuple):
    """The distinct pre-tokens end to end. A token's id is in its first cell and in its last."""

    cells: Array
    weights: Array  # The last one, which is 1, stands for all the later cells too.


class Queue(NamedTuple):
    heap: Array
    pool: Array  # Places in `Layout.cells`, in one ascending run for each pair.
    tokens: Array
    groups: Array
    neighbours: Array  # The ids whose groups are in use.
    state: Array


class Scratch(NamedTuple):
    """For each place of the pair in hand: the place, and the tokens on its two sides."""

    places: Array
    before: Array
    after: Array


@inlined
def _weight(layout: CellLayout, place: int) -> int:
    block = min(signed(place) >> ALIGN, len(layout.weights) - 1)
    return layout.weights[unsigned(block)]  # type: ignore[no-any-return]


@kernel
def lay_out(
    symbols: Array, ids: Array, offsets: Array, counts: Array, layout: CellLayout, singles_start: int
) -> None:
    """Copy the pre-tokens' ids into cells that hold gaps. Repeated ones go first, as they need weights."""
    repeated, single = 1 << ALIGN, singles_start
    for pre_token in range(len(counts)):
        start, size = signed(offsets[pre_token]), signed(offsets[pre_token + 1] - offsets[pre_token])
        if size < 2:
            continue
        if counts[pre_token] == 1:
            place = single
            single += size + 1
        else:
            place = repeated
            repeated += ((size >> ALIGN) + 1) << ALIGN
            for block in range(place >> ALIGN, repeated >> ALIGN):
                layout.weights[block] = counts[pre_token]
        for step in range(size):
            layout.cells[unsigned(place + step)] = ids[symbols[unsigned(start + step)]]


@kernel
def sort_places(layout: CellLayout, queue: Queue, cursors: Array, write: bool) -> None:
    """One pass of a counting sort, by token, of the places where tokens start."""
    following = 0
    for place in range(unsigned(len(layout.cells))):
        # As a branch rather than a stride, this doesn't wait for the last token.
        if signed(place) == following:
            token = layout.cells[place]
            following += queue.tokens[token]["cells"]
            if write:
                queue.pool[unsigned(cursors[token])] = place
            cursors[token] += 1


@inlined
def _queue_pairs(
    layout: CellLayout, queue: Queue, token: int, places: Array, others: Array, other_first: bool, start: int
) -> int:
    """Queue the pairs of `token`, which is at `places`, with its neighbours `others`.

    Their places go to the pool from `start` on. Returns where they end.
    """
    groups, state, met = queue.groups, queue.state[0], 0
    for index in range(unsigned(len(places))):
        group = groups[others[index]]
        queue.neighbours[unsigned(met)] = others[index]
        met += group["size"] == 0
        group["size"] += 1
        group["count"] += _weight(layout, places[index])
    room = state["longest"] - queue.tokens[token]["bytes"]
    for other in queue.neighbours[:met]:
        group = groups[other]
        count, size = group["count"], group["size"]
        # From here on, `size` is where the group's next place goes and `count` is its step.
        group["size"] = group["count"] = 0
        if count >= state["floor"] and other != state["gap"] and queue.tokens[other]["bytes"] <= room:
            left, right = (signed(other), token) if other_first else (token, signed(other))
            pair = left << 32 | right
            push(queue.heap, state["queued"], count, pair, start, size)
            state["queued"] += 1
            group["size"], group["count"] = start, 1
            start += size
    for index in range(unsigned(len(places))):
        group = groups[others[index]]
        # The places of pairs that aren't queued all go to pool[0], which saves a branch.
        queue.pool[unsigned(group["size"])] = places[index]
        group["size"] += group["count"]
    for other in queue.neighbours[:met]:
        groups[other]["size"] = groups[other]["count"] = 0
    return start


@inlined
def _has_room(queue: Queue) -> bool:
    """Whether the heap can take one token's pairs with every other, on both sides."""
    return bool(queue.state[0]["queued"] + 2 * len(queue.tokens) <= len(queue.heap))


@kernel
def queue_pairs_from(layout: CellLayout, queue: Queue, scratch: Scratch, starts: Array, token: int) -> int:
    """Queue the pairs that start with each token, whose places are `pool[starts[token]:starts[token + 1]]`.

    Goes on from `token` while the heap has room. Returns the next token.
    """
    while token < queue.state[0]["tokens"] and _has_room(queue):
        start, size, span = starts[token], starts[token + 1] - starts[token], queue.tokens[token]["cells"]
        for index in range(size):
            prefetch(layout.cells, queue.pool[unsigned(start + min(index + _AHEAD, size - 1))])
            place = scratch.places[unsigned(index)] = queue.pool[unsigned(start + index)]
            scratch.after[unsigned(index)] = layout.cells[unsigned(place + span)]
        _queue_pairs(layout, queue, token, scratch.places[:size], scratch.after[:size], False, start)
        token += 1
    return token


@inlined
def _recount(
    layout: CellLayout, queue: Queue, left: int, right: int, start: int, size: int
) -> tuple[int, int]:
    """Drop the places that the pair has left. Returns its count, and how many places remain."""
    cells, pool, span = layout.cells, queue.pool, queue.tokens[left]["cells"]
    count, kept = 0, start
    for index in range(start, min(start + _AHEAD, start + size)):
        prefetch(cells, pool[index])
    for index in range(start, start + size):
        prefetch(cells, pool[unsigned(min(index + _AHEAD, start + size - 1))])
        place = pool[unsigned(index)]
        is_there = (cells[place] == left) & (cells[unsigned(place + span)] == right)
        pool[unsigned(kept)] = place
        kept += is_there
        count += _weight(layout, place) * is_there
    return count, kept - start


@inlined
def _replace(
    layout: CellLayout, queue: Queue, scratch: Scratch, left: int, right: int, start: int, size: int
) -> int:
    """Write the next token over the pair, and note its neighbours. Returns how many times."""
    cells, token, gap = layout.cells, queue.state[0]["tokens"], queue.state[0]["gap"]
    left_span, span, done = queue.tokens[left]["cells"], queue.tokens[token]["cells"], 0
    for index in range(start, start + size):
        prefetch(cells, queue.pool[unsigned(min(index + _AHEAD, start + size - 1))])
        place = queue.pool[index]
        if cells[place] == left:  # Not so at the second of the two pairs in "aaa".
            cells[unsigned(place + left_span)] = gap
            cells[place] = cells[unsigned(place + span - 1)] = token
            scratch.places[unsigned(done)] = place
            scratch.before[unsigned(done)] = cells[unsigned(signed(place) - 1)]
            scratch.after[unsigned(done)] = cells[unsigned(place + span)]
            done += 1
    return done


@inlined
def _merge(
    layout: CellLayout, queue: Queue, scratch: Scratch, left: int, right: int, start: int, size: int
) -> None:
    state = queue.state[0]
    done = _replace(layout, queue, scratch, left, right, start, size)
    places, before = scratch.places[:done], scratch.before[:done]
    # The merged pair's own run is free now, and is long enough for the pairs on one side.
    _queue_pairs(layout, queue, state["tokens"], places, scratch.after[:done], False, start)
    for index in range(unsigned(done)):
        places[index] -= queue.tokens[before[index]]["cells"]
    state["pooled"] = _queue_pairs(layout, queue, state["tokens"], places, before, True, state["pooled"])


@inlined
def _join(tokens: Array, left: int, right: int, token: int) -> None:
    tokens[token]["cells"] = tokens[left]["cells"] + tokens[right]["cells"]
    tokens[token]["bytes"] = tokens[left]["bytes"] + tokens[right]["bytes"]
    tokens[token]["hash"] = tokens[left]["hash"] * tokens[right]["scale"] + tokens[right]["hash"]
    tokens[token]["scale"] = tokens[left]["scale"] * tokens[right]["scale"]


@inlined
def _contains(ascending: Array, value: np.uint64) -> bool:
    """A kernel that calls `np.searchsorted` takes a fifth of a second longer to load."""
    low, high = 0, len(ascending)
    while low < high:
        middle = (low + high) >> 1
        if ascending[middle] < value:
            low = middle + 1
        else:
            high = middle
    return low < len(ascending) and bool(ascending[low] == value)


@kernel
def merge_some(
    layout: CellLayout, queue: Queue, scratch: Scratch, taken: Array, parts: Array, effort: int
) -> None:
    """Make merges, and write each new token's two ids to its row of `parts`.

    A token whose hash is `taken` is not made. Stops when `parts` is full, the heap is empty or may overflow,
    or about `effort` places have been visited.
    """
    heap, state = queue.heap, queue.state[0]
    while effort > 0 and state["tokens"] < len(parts) and state["queued"] and _has_room(queue):
        top, token = heap[0], state["tokens"]
        left, right, start = top["pair"] >> 32, top["pair"] & 0xFFFFFFFF, top["start"]
        effort -= top["size"]
        count, size = _recount(layout, queue, left, right, start, top["size"])
        is_best = count == top["count"]
        if is_best or count < state["floor"]:
            state["queued"] -= 1
            heap[0] = heap[state["queued"]]
        else:
            top["count"], top["size"] = count, size
        sink_top(heap, state["queued"])
        if is_best:
            _join(queue.tokens, left, right, token)
            if not _contains(taken, queue.tokens[token]["hash"]):
                _merge(layout, queue, scratch, left, right, start, size)
                parts[token, 0], parts[token, 1] = left, right
                state["tokens"] += 1


@kernel
def describe_tokens(data: Array, offsets: Array, tokens: Array) -> None:
    """Describe tokens by their bytes. The hash is a polynomial, so that `_join` needs no bytes."""
    for index in range(len(offsets) - 1):
        token = tokens[index]
        token["bytes"], token["hash"], token["scale"] = offsets[index + 1] - offsets[index], 0, 1
        for byte in data[offsets[index] : offsets[index + 1]]:
            token["hash"] = token["hash"] * MIX + np.uint64(byte + 1)
            token["scale"] *= MIX
