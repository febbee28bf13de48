"""Shape a batch of ids for a model: cut its rows, mark their ends, and fill them to one length."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tokbench.arrays import TokenBatch, offsets_of, spans_to_indices
from tokbench.checks import match_choice


class PaddedBatch(NamedTuple):
    """Both have a row for each text, in the type that `torch.from_numpy` makes a `LongTensor` of."""

    ids: NDArray[np.int64]
    # 1 on a text's tokens, and 0 on padding.
    mask: NDArray[np.int64]


def truncate(batch: TokenBatch, length: int) -> TokenBatch:
    lengths = np.minimum(batch.lengths, length)
    return TokenBatch(batch.ids[spans_to_indices(batch.offsets[:-1], lengths)], offsets_of(lengths))


def surround(batch: TokenBatch, before: list[int], after: list[int]) -> TokenBatch:
    edges = np.column_stack([batch.offsets[:-1], batch.offsets[1:]])
    places = edges.repeat([len(before), len(after)], axis=1).ravel()
    ids = np.insert(batch.ids, places, np.tile(before + after, len(batch)))
    return TokenBatch(ids, offsets_of(batch.lengths + len(before + after)))


def pad(batch: TokenBatch, pad_id: int, side: str) -> PaddedBatch:
    lengths = batch.lengths
    is_token = np.arange(lengths.max(initial=0)) < lengths[:, None]
    if match_choice("padding side", side, ("right", "left")) == "left":
        is_token = is_token[:, ::-1]
    ids = np.full(is_token.shape, pad_id, np.int64)
    ids[is_token] = batch.ids
    return PaddedBatch(ids, is_token.astype(np.int64))
