"""Learn merges from counted pre-tokens: lay out the arrays, and drive the kernels of `merging`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from tokbench.arrays import TokenBatch, offsets_of
from tokbench.engine.bpe import merging
from tokbench.engine.bpe.encoding import find_byte_ids
from tokbench.engine.bpe.heap import ENTRY
from tokbench.engine.bpe.merging import ALIGN, GROUP, STATE, TOKEN, CellLayout, Queue, Scratch
from tokbench.engine.counting import PreTokenCounts
from tokbench.engine.jit import Array
from tokbench.engine.strings import ByteStrings, check_size, with_room
from tokbench.parallel import run_interruptibly
from tokbench.progress import task

# Places visited between two returns to Python, which shows progress.
_EFFORT = 1 << 22
# The first floor is the cells for each merge wanted, over this: about half the last count in real text.
_CELLS_PER_COUNT = 64


@dataclass(frozen=True)
class Limits:
    merges: int
    min_frequency: int = 1
    longest: int | None = None  # Bytes in a token.


def learn_merges(
    counted: PreTokenCounts,
    tokens: list[bytes],
    encode: Callable[[ByteStrings], TokenBatch] | None,
    reserved: list[bytes],
    limits: Limits,
) -> Array:
    """The next merges, as rows of two ids. New tokens are numbered on from `tokens`.

    `encode` applies the merges so far, if there are any. No new token is spelt like one of `tokens` or
    `reserved`.
    """
    pre_tokens, counts = counted
    if encode:
        batch, ids = encode(pre_tokens), np.arange(len(tokens), dtype=np.uint32)
        symbols, offsets = batch.ids, batch.offsets.astype(np.uint32)
        del batch
    else:
        (symbols, offsets), ids = pre_tokens, find_byte_ids(ByteStrings.of(tokens))
    gap = len(tokens) + min(limits.merges, len(symbols))
    layout = _lay_out(symbols, ids, offsets, counts, gap)
    del counted, pre_tokens, symbols, offsets, counts
    return _learn(layout, gap, ByteStrings.of(tokens), ByteStrings.of(reserved), limits)


def _learn(layout: CellLayout, gap: int, tokens: ByteStrings, reserved: ByteStrings, limits: Limits) -> Array:
    queue = _create_queue(tokens, gap, limits)
    existing = np.concatenate([queue.tokens[: tokens.size], _describe(reserved, reserved.size)])
    taken = np.sort(existing["hash"])
    parts, state = np.empty((gap, 2), np.int32), queue.state[0]
    # Most pairs are too rare ever to be merged, and leaving them out saves most of the time and memory.
    # If this guess is too high, the queue runs dry and is filled again with a lower floor.
    floor = max(len(layout.cells) // (_CELLS_PER_COUNT * max(limits.merges, 1)), 2)
    with task("Merging", limits.merges) as advance:
        while state["tokens"] < gap:
            state["floor"] = max(floor, limits.min_frequency, 1)
            queue, scratch = _fill_queue(layout, queue)
            while state["queued"] and state["tokens"] < gap:
                queue, before = _grow_heap(queue), int(state["tokens"])
                _run(merging.merge_some, layout, queue, scratch, taken, parts, _EFFORT)
                advance(int(state["tokens"]) - before)
            if floor <= max(limits.min_frequency, 1):
                break
            floor //= 4
    return parts[tokens.size : state["tokens"]]


def _lay_out(symbols: Array, ids: Array, offsets: Array, counts: Array, gap: int) -> CellLayout:
    sizes = np.diff(offsets)
    has_pairs, repeats = sizes > 1, counts != 1
    blocks = 1 + int(((sizes[has_pairs & repeats] >> ALIGN) + 1).sum())
    size = (blocks << ALIGN) + int((sizes[has_pairs & ~repeats] + 1).sum())
    check_size(size)
    cells = np.full(size, gap, np.uint16 if gap < 1 << 16 else np.uint32)
    layout = CellLayout(cells, np.ones(blocks + 1, np.int64))
    _run(merging.lay_out, symbols, ids, offsets, counts, layout, blocks << ALIGN)
    return layout


def _describe(tokens: ByteStrings, room: int) -> Array:
    described = np.zeros(room, TOKEN)
    described["cells"] = 1
    merging.describe_tokens(tokens.data, tokens.offsets, described)
    return described


def _create_queue(tokens: ByteStrings, gap: int, limits: Limits) -> Queue:
    state = np.zeros(1, STATE)
    state["tokens"], state["gap"], state["longest"] = tokens.size, gap, min(limits.longest or 2**62, 2**62)
    heap, pool, neighbours = np.empty(0, ENTRY), np.empty(0, np.uint32), np.empty(gap + 2, np.uint32)
    return Queue(heap, pool, _describe(tokens, gap + 1), np.zeros(gap + 1, GROUP), neighbours, state)


def _grow_heap(queue: Queue) -> Queue:
    return queue._replace(heap=with_room(queue.heap, queue.state[0]["queued"] + 4 * len(queue.tokens)))


def _fill_queue(layout: CellLayout, queue: Queue) -> tuple[Queue, Scratch]:
    """The queue with every pair that the text holds now."""
    sizes = np.zeros(len(queue.tokens), np.int64)
    _run(merging.sort_places, layout, queue, sizes, False)
    starts = 1 + offsets_of(sizes)
    # Each replacement removes a token, and adds at most one place to the pool.
    queue = queue._replace(pool=np.empty(2 * starts[-1], np.uint32))
    queue.state["pooled"] = starts[-2]  # The gaps come last, and their places aren't needed.
    _run(merging.sort_places, layout, queue, starts.copy(), True)
    scratch, token = Scratch(*np.empty((3, sizes[:-1].max()), np.uint32)), 0
    while token < queue.state[0]["tokens"]:
        queue = _grow_heap(queue)
        token = _run(merging.queue_pairs_from, layout, queue, scratch, starts, token)
    return queue, scratch


def _run(kernel: Callable[..., Any], *arguments: Any) -> Any:
    """On gigabytes, a single pass takes longer than Ctrl-C should."""
    return run_interruptibly(partial(kernel, *arguments))
