"""The `.idx` of Megatron's indexed datasets, in which each document is one sequence.

After a header come each sequence's length (int32), each one's first byte in the `.bin` (int64), and the
number of the sequence that starts each document and of the one after the last (int64).
"""

import struct
from typing import BinaryIO

import numpy as np

from tokbench.arrays import Offsets, offsets_of
from tokbench.errors import TokbenchError

# The magic, the version, the code of the ids' type, and how many sequences and document numbers follow.
_HEADER = struct.Struct("<9sQBQQ")
_MAGIC, _VERSION = b"MMIDIDX\0\0", 1
_TYPE_CODES = {"uint16": 8, "int32": 4}
_AT_ONCE = 1 << 18


def choose_id_type(vocab_size: int) -> str:
    """As Megatron chooses, so that these files can be merged with its own."""
    return "uint16" if vocab_size < 65500 else "int32"


def write_index(file: BinaryIO, offsets: Offsets, dtype: str) -> None:
    """`offsets`, which may be a memory map, holds where each document starts and where the last ends."""
    count = len(offsets) - 1
    parts = [offsets[start : start + _AT_ONCE + 1] for start in range(0, count, _AT_ONCE)]
    file.write(_HEADER.pack(_MAGIC, _VERSION, _TYPE_CODES[dtype], count, count + 1))
    for edges in parts:
        if np.diff(edges).max() >= 2**31:
            raise TokbenchError("Megatron takes no document of 2³¹ tokens. Cut it with --documents.")
        file.write(np.diff(edges).astype("<i4").data)
    for edges in parts:
        file.write((edges[:-1] * np.dtype(dtype).itemsize).astype("<i8").data)
    for start in range(0, count + 1, _AT_ONCE):
        file.write(np.arange(start, min(start + _AT_ONCE, count + 1), dtype="<i8").data)


def read_offsets(file: BinaryIO) -> Offsets:
    count = _HEADER.unpack(file.read(_HEADER.size))[3]
    return offsets_of(np.frombuffer(file.read(4 * count), "<i4"))
