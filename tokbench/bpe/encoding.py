"""Encode blocks of text: split each shard, merge each of its distinct pieces once, and gather the ids."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from tokbench.arrays import TextBlock, TokenBatch
from tokbench.bpe import patterns, unicode
from tokbench.bpe.applying import BATCH, Batch, Model, encode_pieces, gather
from tokbench.bpe.characters import character_table
from tokbench.bpe.jit import Array
from tokbench.bpe.pairs import pair_table
from tokbench.bpe.pieces import SPARE, Pieces, PieceTable, padded, split
from tokbench.bpe.scanners import harmless_cut
from tokbench.parallel import ordered_map

_SHARD_BYTES = 1 << 20


class Encoder:
    """The tables of one vocabulary. They never change, so threads can share it.

    With `whole_pieces`, a piece that is a token gets that id, whatever the merges would make of it.
    """

    def __init__(self, tokens: list[bytes], merges: Array, pattern: str | None, whole_pieces: bool) -> None:
        self._pattern = pattern
        pairs, singles = pair_table(merges), byte_ids(tokens)
        self._model = Model(pairs, singles, *character_table(Pieces.of(tokens), merges, pairs, singles))
        self._whole, self._whole_ids = Pieces.of([]), []
        if whole_pieces:
            texts = [id for id, token in enumerate(tokens) if token.decode(errors="ignore").encode() == token]
            _, offsets = self.encode_pieces(Pieces.of([tokens[id] for id in texts]))
            self._whole_ids = [texts[index] for index in np.flatnonzero(np.diff(offsets) > 1)]
            self._whole = Pieces.of([tokens[id] for id in self._whole_ids])

    def encode(self, block: TextBlock) -> TokenBatch:
        cuts = list(self._cuts(block))
        if len(cuts) <= 2:
            return self._encode_shard(block)
        # A cut inside a document makes two of it, whose ids are then counted as one's again.
        edges = np.insert(block.offsets, np.searchsorted(block.offsets, cuts), cuts)
        places = np.searchsorted(block.offsets, cuts) + np.arange(len(cuts))

        def encode_part(part: tuple[int, int]) -> TokenBatch:
            offsets = edges[part[0] : part[1] + 1]
            return self._encode_shard(TextBlock(block.data[offsets[0] : offsets[-1]], offsets - offsets[0]))

        joined = TokenBatch.join(list(ordered_map(encode_part, pairwise(places.tolist()), local=True)))
        offsets = np.append(joined.offsets, np.full(len(edges) - len(joined.offsets), len(joined.ids)))
        return TokenBatch(joined.ids, np.delete(offsets, places))

    def encode_pieces(self, pieces: Pieces) -> tuple[Array, Array]:
        """The pieces' ids end to end, and where each piece's start."""
        table = PieceTable()
        table.add(self._whole)
        numbers = table.add(pieces)
        distinct, whole = table.pieces, self._whole.size
        known, known_offsets = np.empty(distinct.bytes + SPARE, np.int32), np.empty(table.size + 1, np.uint32)
        rest = Pieces(distinct.data, distinct.offsets[whole:])
        encode_pieces(self._model, rest, _batch_for(rest), known[whole:], known_offsets[whole:])
        known[:whole], known_offsets[:whole] = self._whole_ids, np.arange(whole)
        known_offsets[whole:] += whole
        ids, offsets = np.empty(pieces.bytes + SPARE, np.int32), np.empty(pieces.size + 1, np.uint32)
        return ids[: gather(numbers, known, known_offsets, ids, offsets)], offsets

    def encode_many(self, pieces: Pieces) -> tuple[Array, Array]:
        """As `encode_pieces`, in shards."""
        cuts = np.searchsorted(pieces.offsets, np.arange(0, pieces.bytes, _SHARD_BYTES)).tolist()

        def encode_part(part: tuple[int, int]) -> TokenBatch:
            offsets = pieces.offsets[part[0] : part[1] + 1]
            ids, offsets = self.encode_pieces(Pieces(pieces.data[offsets[0] :], offsets - offsets[0]))
            return TokenBatch(ids.copy(), offsets)

        joined = TokenBatch.join(list(ordered_map(encode_part, pairwise([*cuts, pieces.size]), local=True)))
        return joined.ids, joined.offsets.astype(np.uint32)

    def _encode_shard(self, block: TextBlock) -> TokenBatch:
        pieces, firsts = split(block, self._pattern)
        ids, offsets = self.encode_pieces(pieces)
        return TokenBatch(ids.copy(), offsets[firsts].astype(np.int64))

    def _cuts(self, block: TextBlock) -> Iterator[int]:
        """Where the shards start, and then the block's end."""
        at, size = 0, len(block.data)
        while size - at > 3 * _SHARD_BYTES // 2:
            yield at
            aim = at + _SHARD_BYTES
            at = int(block.offsets[np.searchsorted(block.offsets, aim)])
            while at - aim > _SHARD_BYTES // 4 and self._pattern in patterns.SCANNERS:
                window = _SHARD_BYTES // 4
                data = padded(block.data[aim : aim + window + 4])
                cut = harmless_cut(data, unicode.classes(), 0, window, patterns.SCANNERS[self._pattern])
                at, aim = (aim + cut if cut < window else at), aim + window
        if at < size:
            yield at
        yield size


def byte_ids(tokens: list[bytes]) -> Array:
    """The id of each byte."""
    singles = {token[0]: id for id, token in enumerate(tokens) if len(token) == 1}
    return np.array([singles[byte] for byte in range(256)], np.uint32)


def _batch_for(pieces: Pieces) -> Batch:
    cells = BATCH + int(np.diff(pieces.offsets).max(initial=0)) + SPARE
    return Batch(
        *np.empty((3, cells), np.uint32), *np.empty((2, BATCH), np.uint32), np.empty(2 * cells, np.int64)
    )
