"""Work out which bytes of a text each token stands for."""

from collections.abc import Callable, Sequence
from itertools import chain

import numpy as np

from tokbench.arrays import AlignedBatch, Offsets, TextBlock, TokenBatch, offsets_of


def character_offsets(block: TextBlock) -> Offsets:
    """The byte offset of every character, and then of the block's end."""
    return np.append(np.flatnonzero(block.starts_character), len(block.data))


def align_by_length(
    block: TextBlock, batch: TokenBatch, token_lengths: Offsets, locate: Callable[[TextBlock], AlignedBatch]
) -> AlignedBatch:
    """The spans of tokens that spell their text. `locate` takes the documents whose lengths differ."""
    edges = offsets_of(token_lengths[batch.ids])
    firsts = edges[batch.offsets]
    mismatched = np.diff(firsts) != block.lengths
    if not mismatched.any():
        return AlignedBatch(batch.ids, batch.offsets, edges[:-1], edges[1:])
    shift = np.repeat((block.offsets - firsts)[:-1], batch.lengths)
    starts, ends = edges[:-1] + shift, edges[1:] + shift
    rest = block.select(mismatched)
    located, tokens = locate(rest), np.repeat(mismatched, batch.lengths)
    shift = np.repeat(block.offsets[:-1][mismatched] - rest.offsets[:-1], located.lengths)
    starts[tokens], ends[tokens] = located.starts + shift, located.ends + shift
    return AlignedBatch(batch.ids, batch.offsets, starts, ends)


def align_reported(
    block: TextBlock, batch: TokenBatch, spans: Sequence[Sequence[tuple[int, int]]], unit: str
) -> AlignedBatch:
    """Spans as a library reports them, in "bytes" or "characters" of each document, made not to overlap."""
    flat = chain.from_iterable(chain.from_iterable(spans))
    pairs = np.fromiter(flat, np.int64, 2 * len(batch.ids)).reshape(-1, 2)
    if unit == "characters":
        offsets = character_offsets(block)
        pairs = offsets[
            pairs + np.repeat(np.searchsorted(offsets, block.offsets[:-1]), batch.lengths)[:, None]
        ]
    else:
        pairs += np.repeat(block.offsets[:-1], batch.lengths)[:, None]
    starts = np.maximum.accumulate(pairs[:, 0])
    # Where two tokens claim a character, the earlier one was added: a prefix space, say.
    ends = np.clip(pairs[:, 1], starts, np.append(starts[1:], len(block.data))[: len(starts)])
    return AlignedBatch(batch.ids, batch.offsets, starts, ends)


def align_partial_characters(
    block: TextBlock, aligned: AlignedBatch, table: Sequence[bytes], tails: Offsets
) -> None:
    """Move the cuts inside characters to their bytes; libraries report only whole characters.

    `tails[id]` counts the continuation bytes that a token begins with.
    """
    ids, starts, ends = aligned.ids, aligned.starts, aligned.ends
    inside = np.flatnonzero(tails[ids[1:]]) + 1
    if not len(inside):
        return
    offsets = character_offsets(block)
    character_ends = offsets[np.minimum(np.searchsorted(offsets, starts[inside], "right"), len(offsets) - 1)]
    following, after = 0, -1
    for index, end in zip(inside[::-1].tolist(), character_ends[::-1].tolist(), strict=True):
        tail = int(tails[ids[index]])
        character_goes_on = after == index + 1 and tail == len(table[ids[index]])
        following = tail + following if character_goes_on else tail
        starts[index] = ends[index - 1] = min(max(end - following, starts[index]), ends[index])
        after = index


def align_by_search(block: TextBlock, batch: TokenBatch, table: Sequence[bytes]) -> AlignedBatch:
    """Find each token in its text, for a tokenizer that reports no spans.

    A token that isn't there, an unknown one for instance, stands for what lies between its neighbours.
    """
    spans = []
    for document, ids in zip(block.documents(), batch.tolist(), strict=True):
        row: list[tuple[int, int]] = []
        position, missing = 0, False
        for id in ids:
            found = document.find(table[id], position, position + len(table[id]) + 256) if table[id] else -1
            if found < 0:
                if missing:  # The previous token stands for at least one character.
                    position += _measure_character(document, position)
                missing = True
                row.append((position, len(document)))  # align_reported ends it where the next one starts.
            else:
                position, missing = found + len(table[id]), False
                row.append((found, position))
        spans.append(row)
    return align_reported(block, batch, spans, "bytes")


def _measure_character(data: bytes, start: int) -> int:
    return len(data[start : start + 4].decode(errors="ignore")[:1].encode())
