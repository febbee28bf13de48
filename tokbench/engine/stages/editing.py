"""Text on its way to the pre-tokenizer, and the edits that each stage makes to it."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from tokbench.arrays import TextBlock, TokenBatch
from tokbench.engine.jit import Array, kernel, signed
from tokbench.engine.strings import SPARE, check_size, copy_items, pad

END_OF_DOCUMENT = -1
# The columns of an edit: it replaces `data[START:END]` by `SIZE` bytes from `SOURCE` on.
START, END, SOURCE, SIZE = range(4)
NOTHING = np.zeros(SPARE, np.uint8)


class Text(NamedTuple):
    """Documents in parts, which added tokens separate. Part `i` is `data[edges[i]:edges[i + 1]]`."""

    data: Array
    edges: Array
    # What follows each part: an added token's id, or END_OF_DOCUMENT.
    closers: Array

    @classmethod
    def of(cls, data: Array, documents: Array) -> "Text":
        return cls(pad(data), documents.astype(np.int64), np.full(len(documents) - 1, END_OF_DOCUMENT))

    @classmethod
    def of_block(cls, block: TextBlock) -> "Text":
        return cls.of(block.array, block.offsets)

    def to_block(self) -> TextBlock:
        """The parts, as documents."""
        return TextBlock(self.data[: self.edges[-1]].tobytes(), self.edges)

    def join_parts(self, parts: TokenBatch) -> TokenBatch:
        """Each document's ids, given each part's."""
        is_token = self.closers != END_OF_DOCUMENT
        if not is_token.any():
            return parts
        ends = parts.offsets[1:].astype(np.int64)
        ids = np.insert(parts.ids, ends[is_token], self.closers[is_token])
        return TokenBatch(ids, np.append(0, (ends + np.cumsum(is_token))[~is_token]))


class Edits(NamedTuple):
    """Rows in the order of the text. An edit belongs to the part that holds the byte at its start."""

    rows: Array
    replacements: Array = NOTHING
    # If the edits take out added tokens, their ids.
    ids: Array | None = None


Stage = Callable[[Text], Edits]


def allocate_edits(text: Text) -> Array:
    return np.empty((len(text.data), 4), np.uint32)


def make_edits(starts: Array, ends: Array, size: int = 0) -> Array:
    """Rows that all put in the first `size` bytes of the replacements."""
    rows = np.zeros((len(starts), 4), np.uint32)
    rows[:, START], rows[:, END], rows[:, SIZE] = starts, ends, size
    return rows


def edit(text: Text, stages: Sequence[Stage]) -> Text:
    for stage in stages:
        text = apply_edits(text, stage(text))
    return text


def edit_strings(strings: Sequence[bytes], stages: Sequence[Stage]) -> list[bytes]:
    return edit(Text.of_block(TextBlock.of_bytes(strings)), stages).to_block().documents()


def apply_edits(text: Text, edits: Edits) -> Text:
    if not len(edits.rows):
        return text
    edges, closers = text.edges, text.closers
    if edits.ids is not None:
        starts = edits.rows[:, START]
        parts = np.searchsorted(edges, starts, "right") - 1
        edges, closers = np.insert(edges, parts + 1, starts), np.insert(closers, parts, edits.ids)
    most = len(text.data) + int(edits.rows[:, SIZE].sum())
    check_size(most)
    data, new_edges = np.empty(most, np.uint8), np.empty_like(edges)
    _rewrite(text.data, edges, edits.rows, edits.replacements, data, new_edges)
    return Text(data[: new_edges[-1] + SPARE], new_edges, closers)


@kernel
def _rewrite(
    data: Array, edges: Array, rows: Array, replacements: Array, new: Array, new_edges: Array
) -> None:
    at = written = index = 0
    for part in range(len(edges)):
        while index < len(rows) and rows[index, START] < edges[part]:
            row = rows[index]
            written = copy_items(data, at, row[START] - at, new, written)
            written = copy_items(replacements, signed(row[SOURCE]), signed(row[SIZE]), new, written)
            at, index = signed(row[END]), index + 1
        written = new_edges[part] = copy_items(data, at, edges[part] - at, new, written)
        at = edges[part]
