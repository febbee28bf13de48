"""Decode by joining each token's bytes. A token may be spelt otherwise where it opens a text."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tokbench.arrays import TokenBatch
from tokbench.engine.jit import Array, kernel, signed, unsigned
from tokbench.engine.strings import SPARE, ByteStrings, copy_items

# What a token does to the next one: makes it an opening token, or lets it be one if this one was.
RESTARTS, STAYS_OPEN = 1, 2


class Spellings(NamedTuple):
    # Each id's bytes inside a text, and then, if they differ, each id's at its start.
    tokens: ByteStrings
    effects: Array

    @classmethod
    def of(cls, inside: Sequence[bytes], opening: Sequence[bytes] = ()) -> "Spellings":
        return cls(ByteStrings.of([*inside, *opening]), np.zeros(len(inside), np.uint8))

    def join(self, batch: TokenBatch) -> tuple[Array, Array]:
        """The texts' bytes end to end, with room to spare, and their offsets. The ids must be in range."""
        # Copies, so that the kernel is compiled for one type of array, whatever the caller has.
        ids, rows = batch.ids.astype(np.int32), batch.offsets.astype(np.int64)
        offsets, room = np.zeros(len(rows), np.int64), 8 * len(ids)
        while True:
            data = np.empty(room + SPARE, np.uint8)
            if _join(self, ids, rows, data, offsets):
                return data, offsets
            room *= 4


@kernel
def _join(spellings: Spellings, ids: Array, rows: Array, data: Array, offsets: Array) -> bool:
    """False if `data` is too short."""
    tokens, effects = spellings
    opening, written, room = len(tokens.offsets) - 1 - len(effects), 0, len(data) - SPARE
    for row in range(len(rows) - 1):
        shift = opening
        for index in range(unsigned(rows[row]), unsigned(rows[row + 1])):
            id = signed(ids[index])
            start = signed(tokens.offsets[unsigned(id + shift)])
            size = tokens.offsets[unsigned(id + shift + 1)] - start
            if written + size > room:
                return False
            written = copy_items(tokens.data, start, size, data, written)
            effect = effects[unsigned(id)]
            shift = opening * (effect == RESTARTS) + shift * (effect == STAYS_OPEN)
        offsets[row + 1] = written
    return True
