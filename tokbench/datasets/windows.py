"""Windows over tokens, for learning to predict the next one."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from tokbench.arrays import Offsets, TokenBatch, offsets_of
from tokbench.checks import check_whole
from tokbench.datasets.batching import rebatch, shuffle_indices
from tokbench.errors import TokbenchError

# `(x, y)`, or for chats `(x, y, mask)`.
Window = tuple[NDArray[Any], ...]


@dataclass(frozen=True, eq=False)
class Windows:
    """`windows[i]` is `(x, y)`: `length` ids, and the same one step ahead. It is a PyTorch dataset as it is.

    A window starts every `stride` tokens, and stays inside its line or record unless `across` is true.
    Packed chats give `(x, y, mask)`, where `mask` is true for each id of `y` that the model should learn.
    """

    tokens: TokenBatch
    length: int
    stride: int = 1
    across: bool = False

    def __post_init__(self) -> None:
        check_whole(1, length=self.length, stride=self.stride)
        if not len(self):
            longest = int(np.diff(self._edges).max(initial=0))
            hint = "" if self.across else ", or let windows run across lines and documents"
            raise TokbenchError(
                f"A window of length {self.length:,} needs {self.length + 1:,} tokens in a row, "
                f"and there are at most {longest:,}. Use a shorter length{hint}."
            )

    def __len__(self) -> int:
        return int(self._firsts[-1])

    def __getitem__(self, index: int) -> Window:
        return self._take(range(len(self))[index])

    def batches(self, batch_size: int = 32, *, seed: int = 0, epochs: int = 1) -> Iterator[Window]:
        """Every window once an epoch, shuffled. An epoch's last batch may be smaller."""
        check_whole(1, batch_size=batch_size, epochs=epochs)
        check_whole(0, seed=seed)
        random = np.random.default_rng(seed)
        return (
            self._take(indices)
            for _ in range(epochs)
            for (indices,) in rebatch(zip(shuffle_indices(len(self), random)), batch_size)
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return Windows, (self.tokens, self.length, self.stride, self.across)

    def _take(self, indices: int | Offsets) -> Window:
        documents = self._firsts.searchsorted(indices, "right") - 1
        starts = self._edges[documents] + (indices - self._firsts[documents]) * self.stride
        rows = self._rows[starts]
        x, y = rows[..., :-1].astype(np.int64), rows[..., 1:].astype(np.int64)
        return (x, y) if self._masks is None else (x, y, self._masks[starts].astype(np.bool_))

    @cached_property
    def _masks(self) -> NDArray[np.uint8] | None:
        mask = getattr(self.tokens, "mask", None)
        return None if mask is None else sliding_window_view(mask[1:], self.length)

    @cached_property
    def _rows(self) -> NDArray[Any]:
        return sliding_window_view(self.tokens.ids, self.length + 1)

    @cached_property
    def _edges(self) -> Offsets:
        offsets = self.tokens.line_offsets
        return np.asarray(offsets[[0, -1]] if self.across else offsets)

    @cached_property
    def _firsts(self) -> Offsets:
        """The number of each document's first window."""
        last_starts = np.diff(self._edges) - self.length - 1
        return offsets_of(np.maximum(last_starts // self.stride + 1, 0))
