"""Cut a block at ASCII white space and number the distinct pre-tokens, mostly without Python objects."""

import numpy as np

from tokbench.arrays import MIX, MIX_AGAIN, Offsets, TextBlock, TokenBatch, offsets_of, spans_to_indices
from tokbench.tokenizers.vocabulary import Units

_KEY_BYTES = 16
# Entry n overwrites all but a word's first n bytes with 0xFF, which UTF-8 never holds.
_FILL = np.array([2**64 - (1 << 8 * n) for n in range(9)], np.uint64)


def split_at_whitespace(block: TextBlock) -> Units:
    starts, ends = _find_edges(block)
    firsts = _find_first_equals(block.data, starts, ends)
    distinct = np.flatnonzero(firsts == np.arange(len(firsts)))
    numbers = np.empty(len(firsts), np.int32)
    numbers[distinct] = np.arange(len(distinct))
    batch = TokenBatch(numbers.take(firsts), starts.searchsorted(block.offsets))
    return Units(_decode_spans(block, starts[distinct], ends[distinct]), batch)


def _find_edges(block: TextBlock) -> tuple[Offsets, Offsets]:
    """Where each pre-token starts and ends. A document's end ends a pre-token too."""
    data = block.array
    inside = np.zeros(len(data) + 2, np.bool_)
    inside[1:-1] = (data - 9 > 4) & (data - 28 > 4)  # What str.split cuts at: 9 to 13, and 28 to 32.
    edges = np.flatnonzero(inside[1:] != inside[:-1])
    joints = block.offsets[inside[block.offsets] & inside[block.offsets + 1]]
    if len(joints):
        joints = np.unique(joints).repeat(2)
        edges = np.insert(edges, edges.searchsorted(joints), joints)
    return edges[::2].copy(), edges[1::2].copy()


def _find_first_equals(data: bytes, starts: Offsets, ends: Offsets) -> Offsets:
    """For each pre-token, the index of the first pre-token with the same bytes."""
    lengths, indices = ends - starts, np.arange(len(starts))
    words = np.ndarray(len(data) + 9, "<u8", data + bytes(_KEY_BYTES), strides=(1,))
    low = words[starts] | _FILL.take(lengths, mode="clip")
    high = words[starts + 8] | _FILL.take(lengths - 8, mode="clip")

    # A hash table without probing. The first pre-token to claim a slot keeps it, and its equals find it.
    bits = min(len(starts).bit_length() + 1, 24)
    slots = ((low * MIX ^ high) * MIX_AGAIN >> 64 - bits).view(np.int64)
    claims = np.full(1 << bits, len(starts), np.int32)
    np.minimum.at(claims, slots, indices.astype(np.int32))
    firsts: Offsets = claims.take(slots).astype(np.int64)

    # A dictionary handles the few that found their slot taken, and those too long for a key.
    rest = np.flatnonzero((low.take(firsts) != low) | (high.take(firsts) != high) | (lengths >= _KEY_BYTES))
    seen: dict[bytes, int] = {}
    found = map(data.__getitem__, map(slice, starts[rest].tolist(), ends[rest].tolist()))
    firsts[rest] = list(map(seen.setdefault, found, rest.tolist()))
    return firsts


def _decode_spans(block: TextBlock, starts: Offsets, ends: Offsets) -> list[str]:
    if len(starts) * _KEY_BYTES * 2 <= np.sum(ends - starts):  # Long pre-tokens, as in Chinese.
        return [
            block.data[start:end].decode() for start, end in zip(starts.tolist(), ends.tolist(), strict=True)
        ]
    lengths = ends - starts + 1
    spaced = block.array.take(spans_to_indices(starts, lengths), mode="clip")
    spaced[offsets_of(lengths)[1:] - 1] = ord(" ")
    return spaced.tobytes().decode().split(" ")[:-1]
