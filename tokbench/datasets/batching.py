"""Shuffled orders and even batches, with neither held in memory whole."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tokbench.arrays import Offsets

Columns = tuple[NDArray[Any], ...]

_AT_ONCE = 1 << 18


def shuffle_indices(count: int, random: "np.random.Generator") -> Iterator[Offsets]:
    """Each of `range(count)` once, in random order, a part at a time."""
    if count <= _AT_ONCE:
        yield random.permutation(count)
        return
    bits = (count - 1).bit_length()
    keys = random.integers(1 << bits, size=(4, 2), dtype=np.uint64)
    for start in range(0, 1 << bits, _AT_ONCE):
        values = np.arange(start, start + _AT_ONCE, dtype=np.uint64)
        # Each step maps the numbers of so many bits onto themselves, one to one.
        for factor, term in keys:
            values = (values * (factor | 1) + term) & ((1 << bits) - 1)
            values ^= values >> bits // 2
        yield values[values < count].astype(np.int64)


def rebatch(parts: Iterable[Columns], size: int) -> Iterator[Columns]:
    """The same rows in batches of `size`, and then whatever is left."""
    held: list[Columns] = []
    room = size
    for part in parts:
        start, rows = 0, len(part[0])
        while rows - start >= room:
            batch = tuple([column[start : start + room] for column in part])
            yield _concatenate([*held, batch]) if held else batch
            held, start, room = [], start + room, size
        if start < rows:
            held.append(tuple(column[start:] for column in part))
            room -= rows - start
    if held:
        yield _concatenate(held)


def _concatenate(parts: list[Columns]) -> Columns:
    return tuple(map(np.concatenate, zip(*parts, strict=True)))
