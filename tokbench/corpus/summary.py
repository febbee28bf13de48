"""What identifies a corpus: its size, its hash, and a sketch that shows overlap with another."""

import base64
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import xxhash
from numpy.typing import NDArray

from tokbench.arrays import MIX, Offsets, TextBlock

SKETCH_SIZE = 512
# Shorter lines recur by chance, so sharing them proves nothing.
_TAIL_BYTES = 40
# The bits of a line's hash that come from all of it. The higher ones come from its tail.
_LINE_BITS = np.uint64(2**24 - 1)
_INDENT = " \t\u3000".encode()


@dataclass(frozen=True, eq=False)
class Summary:
    """Summaries of shards add up, in order, to the summary of their corpus."""

    documents: int = 0
    bytes: int = 0
    hash: str = ""
    # The smallest hashes of its lines: a sample that any corpus draws the same way.
    sketch: NDArray[np.uint64] = field(default_factory=lambda: np.zeros(0, np.uint64))
    # False in the first release's files, where only the tails' bits can be compared.
    whole_lines: bool = True

    @classmethod
    def of(cls, block: TextBlock) -> Self:
        digest = xxhash.xxh3_128(block.data)
        digest.update(block.offsets.astype("<i8").tobytes())
        documents = len(block) if block.starts else len(block) - 1
        return cls(documents, len(block.data), digest.hexdigest(), _draw_sketch(block))

    def __add__(self, other: "Summary") -> "Summary":
        return Summary(
            self.documents + other.documents,
            self.bytes + other.bytes,
            xxhash.xxh3_128_hexdigest((self.hash + other.hash).encode()),
            _keep_smallest(np.concatenate([self.sketch, other.sketch])),
        )

    def share_in(self, other: "Summary") -> float:
        """An estimate of the share of this corpus's lines that `other` holds too."""
        if self.hash == other.hash:
            return 1.0
        full = len(other.sketch) == SKETCH_SIZE
        comparable = self.sketch[self.sketch <= other.sketch[-1]] if full else self.sketch
        ignored = np.uint64(0) if other.whole_lines else _LINE_BITS
        return float(np.isin(comparable | ignored, other.sketch | ignored).mean()) if len(comparable) else 0.0

    def to_json(self) -> dict[str, Any]:
        sketch = base64.b64encode(self.sketch.astype("<u8").tobytes()).decode()
        return vars(self) | {"sketch": sketch}

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self:
        sketch = np.frombuffer(base64.b64decode(saved["sketch"]), "<u8")
        whole_lines = bool(saved.get("whole_lines"))
        return cls(int(saved["documents"]), int(saved["bytes"]), str(saved["hash"]), sketch, whole_lines)


def hash_each(texts: list[bytes]) -> NDArray[np.uint64]:
    return np.fromiter(map(xxhash.xxh3_64_intdigest, texts), np.uint64, len(texts))


def view_as_words(data: bytes) -> NDArray[np.uint64]:
    """Item `i` is `data[i : i + 8]` as one number. Nothing is copied."""
    return np.ndarray((max(len(data) - 7, 0),), "<u8", data, strides=(1,))


def _draw_sketch(block: TextBlock) -> NDArray[np.uint64]:
    """Hashing every line would slow each pass, so only lines with the smallest tail hashes are read whole."""
    lines = block.every_line()
    long = np.flatnonzero(lines.lengths > _TAIL_BYTES)
    starts, ends = lines.offsets[long], lines.offsets[long + 1]
    tails = _hash_tails(block, ends - (block.array[ends - 1] == ord("\n"))) & ~_LINE_BITS
    drawn = tails <= _keep_smallest(tails).max(initial=0)
    spans = zip(starts[drawn].tolist(), ends[drawn].tolist(), strict=True)
    # Stripped, so that a line matches itself indented, or inside a record.
    wholes = hash_each([block.data[start:end].lstrip(_INDENT).rstrip() for start, end in spans])
    return _keep_smallest(tails[drawn] | wholes & _LINE_BITS)


def _hash_tails(block: TextBlock, ends: Offsets) -> NDArray[np.uint64]:
    words = view_as_words(block.data)
    hashes = np.zeros(len(ends), np.uint64)
    for back in (8, 16, 28, _TAIL_BYTES):
        hashes = (hashes ^ (hashes >> np.uint64(29)) ^ words[ends - back]) * MIX
    return hashes


def _keep_smallest(hashes: NDArray[np.uint64]) -> NDArray[np.uint64]:
    hashes = np.sort(hashes)
    first = np.ones(len(hashes), np.bool_)
    first[1:] = hashes[1:] != hashes[:-1]
    return hashes[first][:SKETCH_SIZE]
