"""Which characters the encoder may start from whole, rather than from their bytes.

That skips most of the merges in Chinese. It is exact unless, before the character is complete, a merge
joins its first or last bytes to a neighbour. So each character has two masks of the neighbours that could.
"""

from collections.abc import Mapping

import numpy as np

from tokbench.engine.bpe.pairs import NO_RANK, PairTable, rank_of
from tokbench.engine.jit import Array, inlined, kernel, signed, unsigned
from tokbench.engine.strings import ByteStrings, character_at

# Row 0 stands for every character that is no token: all of its neighbours are risky.
CHARACTER = np.dtype([("before", np.uint64), ("after", np.uint64), ("token", np.uint64)])
MOST_CHARACTERS = (1 << 16) - 1
_ALL = 2**64 - 1


def build_character_table(
    tokens: ByteStrings, merges: Array, pairs: PairTable, byte_ids: Array
) -> tuple[Array, Array]:
    """Each code point's row, and the rows."""
    rows, characters = np.zeros(0x110000, np.uint16), np.zeros(1 << 16, CHARACTER)
    characters[0] = _ALL, _ALL, 0
    # Where a byte is left out, a neighbour in the text need not be the neighbour in merging.
    if (byte_ids < tokens.size).all() and _builds_in_order(merges, tokens.size):
        risks = np.zeros((tokens.size, 2), np.uint64)
        _find_risks(tokens, merges, np.zeros_like(risks), risks)
        _list_characters(tokens, pairs, byte_ids, risks, rows, characters)
    return rows, characters


def build_alphabet_table(ids: Mapping[int, int], unk_id: int | None) -> tuple[Array, Array]:
    """The same for BPE over characters, from their `ids`. Any other is `unk_id`, or else starts as bytes."""
    rows, characters = np.zeros(0x110000, np.uint16), np.zeros(len(ids) + 1, CHARACTER)
    characters[0] = (_ALL, _ALL, 0) if unk_id is None else (0, 0, unk_id)
    rows[list(ids)], characters["token"][1:] = np.arange(1, len(ids) + 1), list(ids.values())
    return rows, characters


def _builds_in_order(merges: Array, token_count: int) -> bool:
    """Whether each token has one merge, later than those of its parts. Then merges happen in rank order."""
    ranks, made = np.arange(len(merges)), np.full(token_count, -1)
    made[merges[:, 2]] = ranks
    return bool((made[merges[:, 2]] == ranks).all() and (made[merges[:, :2]] < ranks[:, None]).all())


@inlined
def byte_bit(value: int) -> np.uint64:
    return np.uint64(1) << np.uint64(value & 63)


@inlined
def opening_bits(data: Array, at: int) -> np.uint64:
    """The bits of a mask `after` that stand for the text at `at`: one for its first byte, one for two."""
    return byte_bit(signed(data[unsigned(at)])) | byte_bit(data[unsigned(at)] * 11 + data[unsigned(at + 1)])


@kernel
def _find_risks(tokens: ByteStrings, merges: Array, joined: Array, risks: Array) -> None:
    """Go through the merges in order. Column 0 is for neighbours before a token, and 1 for those after it.

    `joined` holds the neighbours that each token has been merged with so far. A new token's risks are those
    that its first part has met on the left, and its last part on the right, up to now.
    """
    data, offsets = tokens
    for rank in range(len(merges)):
        left, right, result = merges[rank, 0], merges[rank, 1], merges[rank, 2]
        risks[result, 0] = risks[left, 0] | joined[left, 0]
        risks[result, 1] = risks[right, 1] | joined[right, 1]
        start = signed(offsets[right])
        if data[start] & 0xC0 != 0x80:  # The two meet at a character's edge.
            joined[right, 0] |= byte_bit(signed(data[offsets[left + 1] - 1]))
            if offsets[right + 1] - start == 1:
                joined[left, 1] |= byte_bit(signed(data[start]))
            else:
                joined[left, 1] |= byte_bit(data[start] * 11 + data[start + 1])


@kernel
def _list_characters(
    tokens: ByteStrings, pairs: PairTable, byte_ids: Array, risks: Array, rows: Array, characters: Array
) -> None:
    """Give a row to each character of two or three bytes that merges turn into one token."""
    data, offsets = tokens
    count = 1
    for token in range(len(offsets) - 1):
        start = signed(offsets[token])
        code, size = character_at(data, start)
        if not (0xC0 <= data[start] < 0xF0 and offsets[token + 1] - start == size):
            continue
        if data[start + 1] & 0xC0 != 0x80 or data[start + size - 1] & 0xC0 != 0x80:
            continue
        if (size == 3 and code < 0x800) or code < 0x80:  # Overlong, so not UTF-8.
            continue
        first, second, third = byte_ids[data[start]], byte_ids[data[start + 1]], byte_ids[data[start + 2]]
        rank = rank_of(pairs, first, second)
        if size == 3:
            later = rank_of(pairs, second, third)
            if later < rank:
                rank = rank_of(pairs, first, pairs.results[later])
            elif rank != NO_RANK:
                rank = rank_of(pairs, pairs.results[rank], third)
        if rank != NO_RANK and pairs.results[rank] == token:
            row = characters[count]
            row["before"], row["after"], row["token"] = risks[token, 0], risks[token, 1], token
            rows[code] = count
            count += 1
