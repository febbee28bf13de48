"""Token files: flat ids on disk, mapped into memory."""

import os
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tokbench.arrays import Offsets, TokenBatch
from tokbench.datasets import bundle, megatron
from tokbench.datasets.windows import Windows
from tokbench.errors import TokbenchError
from tokbench.files import PathLike
from tokbench.tokenizers import TokenizerLike


class Endings(NamedTuple):
    """One split's files: its ids, the offsets of its documents and of running text's lines, and its mask."""

    ids: str
    offsets: str
    lines: str
    mask: str


SPLITS = {
    "train": Endings(".bin", ".idx", ".lines.idx", ".mask.bin"),
    "validation": Endings(".val.bin", ".val.idx", ".val.lines.idx", ".val.mask.bin"),
}
LAYOUT = bundle.Layout(
    "pack", ".bin", ".pack.json", (".idx",), optional=(".lines.idx", ".mask.bin", *SPLITS["validation"])
)
ID_TYPES = {"uint16": "<u2", "uint32": "<u4", "int32": "<i4"}
OFFSET_TYPE = "<i8"


@dataclass(frozen=True, eq=False, repr=False)
class TokenFile(TokenBatch):
    """One split of what `pack` wrote. `ids` and `offsets` are memory maps; `[i]` is one document's ids."""

    prefix: Path
    split: str
    record: bundle.Manifest
    made_by: bundle.TokenizerIdentity
    # How many ids a model must allow for: one more than the tokenizer's, if the end of text had to be added.
    vocab_size: int
    eot_id: int | None
    _line_offsets: Offsets
    # For chats: 1 for each id that a model should learn, and 0 for the others.
    mask: NDArray[np.uint8] | None = None

    @property
    def line_offsets(self) -> Offsets:
        return self._line_offsets

    def windows(self, length: int, stride: int = 1, across: bool = False) -> Windows:
        return Windows(self, length, stride, across)

    def __repr__(self) -> str:
        return f"<{len(self.ids):,} tokens in {len(self):,} documents>"

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker maps the files for itself. NumPy would pickle a copy of their contents."""
        return _reopen, (self.prefix, self.split, self.record)


def load_tokens(prefix: PathLike, tokenizer: TokenizerLike | None = None, split: str = "train") -> TokenFile:
    """Open the "train" or "validation" split of a token file. A `tokenizer` must be the one that made it."""
    return bundle.read(LAYOUT, prefix, partial(_parse, Path(LAYOUT.prefix(prefix)), split), tokenizer)


def map_file(file: BinaryIO, dtype: str) -> NDArray[Any]:
    """A file's contents as an array, which outlives the open file."""
    return np.memmap(file, dtype, "r") if file.seek(0, os.SEEK_END) else np.zeros(0, dtype)


def _parse(
    prefix: Path, split: str, record: bundle.Manifest, files: bundle.Files, made_by: bundle.TokenizerIdentity
) -> TokenFile:
    if split not in record["splits"]:
        raise TokbenchError(
            f'{prefix} has no split "{split}", only: {", ".join(record["splits"])}. '
            "`tokbench pack --validation 0.1` makes a validation split."
        )
    endings = SPLITS[split]
    ids = map_file(files[endings.ids], ID_TYPES[record["dtype"]])
    index, is_megatron = files[endings.offsets], record.get("format") == "megatron"
    offsets = megatron.read_offsets(index) if is_megatron else map_file(index, OFFSET_TYPE)
    lines = map_file(files[endings.lines], OFFSET_TYPE) if endings.lines in files else offsets
    mask = map_file(files[endings.mask], "u1") if endings.mask in files else None
    if offsets[-1] != len(ids) or lines[-1] != len(ids):
        raise ValueError("the offsets don't fit the ids")
    size, eot_id = int(record["vocab_size"]), None if record["eot_id"] is None else int(record["eot_id"])
    return TokenFile(ids, offsets, prefix.absolute(), split, record, made_by, size, eot_id, lines, mask)


def _reopen(prefix: Path, split: str, record: bundle.Manifest) -> TokenFile:
    tokens = load_tokens(f"{prefix}{LAYOUT.main}", split=split)
    if tokens.record != record:
        raise TokbenchError(f"{prefix} was packed again while it was in use. Open it again.")
    return tokens
