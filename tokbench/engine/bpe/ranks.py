"""Recover merges from tiktoken's ranks, or from SentencePiece's scores.

Both join any two neighbours that spell a token, the one of lowest rank first. Whatever surrounds a token, its
parts come together in the same order as they do alone. So only one pair ever makes it: the last of those.
"""

import numpy as np

from tokbench.engine.jit import Array, kernel
from tokbench.engine.strings import ByteStrings, Lookup, find

_NONE = 2**31 - 1


def recover_merges(tokens: ByteStrings, ids: Array, ranks: Array, byte_level: bool = True) -> Array:
    """Rows of left, right and result for the tokens that merging can reach. `ranks` ascend, and may tie."""
    lookup = Lookup.of(tokens)
    if lookup.strings.size < tokens.size:
        raise ValueError("A token is listed twice.")
    parts = np.full((tokens.size, 2), -1, np.int32)
    edges, joined = np.empty((2, int(np.diff(tokens.offsets).max(initial=0)) + 2), np.int64)
    _find_parts(lookup, ranks.astype(np.int32), byte_level, edges, joined, parts)
    reached = np.flatnonzero(parts.min(axis=1) >= 0)
    return np.column_stack([ids[parts[reached]], ids[reached]]).astype(np.int32)


@kernel
def _find_parts(
    tokens: Lookup, ranks: Array, byte_level: bool, edges: Array, joined: Array, parts: Array
) -> None:
    """`edges` holds where a token's parts start, and `joined` the rank of each with the next."""
    data, offsets = tokens.strings
    for token in range(len(parts)):
        count = 0
        for at in range(offsets[token], offsets[token + 1]):
            edges[count], joined[count] = at, -1
            count += byte_level or data[at] & 0xC0 != 0x80
        edges[count], joined[count] = offsets[token + 1], -1
        while count > 2:
            best = 0
            for part in range(count - 1):
                if joined[part] < 0:
                    number = find(tokens, data, edges[part], edges[part + 2] - edges[part])
                    joined[part] = ranks[number] if number >= 0 else _NONE
                if joined[part] < joined[best]:
                    best = part
            if joined[best] == _NONE:
                break
            for part in range(best + 1, count):
                edges[part], joined[part] = edges[part + 1], joined[part + 1]
            joined[best] = joined[max(best - 1, 0)] = -1
            count -= 1
        if count == 2:
            for side in range(2):
                parts[token, side] = find(tokens, data, edges[side], edges[side + 1] - edges[side])
