"""Many texts, and many texts' tokens, as flat arrays: the form that all bulk work takes."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from io import BytesIO
from itertools import chain, pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from tokbench.display import utf8

# Engines take up to a hundred times a text's size in memory, so a longer document is handled in parts.
LONGEST_WHOLE = 1 << 20

Ids = NDArray[np.int32]
Offsets = NDArray[np.int64]
Counts = NDArray[np.int64]
Mask = NDArray[np.bool_]

# Odd multipliers, which spread a hash's low bits over its high ones. Saved sketches depend on the first.
MIX, MIX_AGAIN = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xD6E8FEB86659FD93)

_SPACES = [chr(code).encode() for code in range(0x3001) if chr(code).isspace()]
_OPENS_SPACE = np.isin(np.arange(256), [space[0] for space in _SPACES])
_CLOSES_SPACE = np.isin(np.arange(256), [space[-1] for space in _SPACES])


def offsets_of(lengths: NDArray[Any]) -> Offsets:
    """Where each run starts, and then where the last one ends."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def lengths_of(runs: Sequence[Any]) -> Offsets:
    return np.fromiter(map(len, runs), np.int64, len(runs))


def code_points(text: str) -> NDArray[np.uint32]:
    return np.frombuffer(text.encode("utf-32-le"), "<u4")


def spans_to_indices(starts: NDArray[Any], lengths: NDArray[Any]) -> Offsets:
    """Every index of every span, in order: `range(start, start + length)` for each, end to end."""
    offsets = offsets_of(lengths)
    indices: Offsets = np.repeat(starts - offsets[:-1], lengths) + np.arange(offsets[-1])
    return indices


def count_shared(first: Sequence[Any], second: Sequence[Any]) -> int:
    """The length of the common start of two texts, or of two lists of ids."""
    for index, (one, other) in enumerate(zip(first, second, strict=False)):
        if one != other:
            return index
    return min(len(first), len(second))


@dataclass(frozen=True)
class TextBlock:
    """Documents end to end in valid UTF-8. Document `i` is `data[offsets[i]:offsets[i + 1]]`."""

    data: bytes
    offsets: Offsets
    # The documents are text files, so their lines serve wherever a small unit is needed.
    running: bool = False
    # False where the first document began in the block before, or the last goes on in the block after.
    starts: bool = True
    ends: bool = True

    @classmethod
    def of(cls, texts: Iterable[str]) -> Self:
        joined = BytesIO()
        try:
            lengths = np.fromiter(map(joined.write, map(str.encode, texts)), np.int64)
        except UnicodeEncodeError as error:
            utf8(error.object)  # Says what is wrong.
            raise
        return cls(joined.getvalue(), offsets_of(lengths))

    @classmethod
    def of_bytes(cls, documents: Sequence[bytes]) -> Self:
        return cls(b"".join(documents), offsets_of(lengths_of(documents)))

    @classmethod
    def join(cls, blocks: Sequence["TextBlock"]) -> Self:
        """Consecutive blocks as one. A document that runs from one into the next becomes whole."""
        blocks = [block for block in blocks if len(block)]
        if not blocks:
            return cls.of([])
        offsets = offsets_of(np.concatenate([block.lengths for block in blocks]))
        firsts = offsets_of(lengths_of(blocks))
        seams = [firsts[index] for index, block in enumerate(blocks) if index and not block.starts]
        data, running = b"".join(block.data for block in blocks), all(block.running for block in blocks)
        return cls(data, np.delete(offsets, seams), running, blocks[0].starts, blocks[-1].ends)

    @property
    def array(self) -> NDArray[np.uint8]:
        """`data` as a read-only array, without a copy."""
        return np.frombuffer(self.data, np.uint8)

    @property
    def lengths(self) -> Offsets:
        return np.diff(self.offsets)

    @property
    def starts_character(self) -> Mask:
        """For each byte, whether it is a character's first."""
        first: Mask = (self.array & 0xC0) != 0x80
        return first

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, index: int) -> str:
        index = range(len(self))[index]
        return self.data[self.offsets[index] : self.offsets[index + 1]].decode()

    def __iter__(self) -> Iterator[str]:
        return iter(self.texts())

    def texts(self) -> list[str]:
        data = self.data
        return [data[start:end].decode() for start, end in pairwise(self.offsets.tolist())]

    def documents(self) -> list[bytes]:
        data = self.data
        return [data[start:end] for start, end in pairwise(self.offsets.tolist())]

    def select(self, keep: Mask) -> "TextBlock":
        """The documents for which `keep` is true, each on its own."""
        if keep.all():
            return TextBlock(self.data, self.offsets, self.running)
        edges = self.offsets[np.flatnonzero(np.diff(keep, prepend=False, append=False))].tolist()
        data = self.data
        runs = [data[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]
        return TextBlock(b"".join(runs), offsets_of(self.lengths[keep]), self.running)

    def parts(self, size: int) -> Iterator["TextBlock"]:
        """The same documents in blocks of about `size` bytes."""
        firsts = np.searchsorted(self.offsets, range(size, len(self.data), size)).tolist()
        for first, last in pairwise(sorted({0, *firsts, len(self)})):
            offsets = self.offsets[first : last + 1]
            yield TextBlock(self.data[offsets[0] : offsets[-1]], offsets - offsets[0], self.running)

    def cut(self, longest: int, whole_up_to: int = 0) -> "TextBlock":
        """The same bytes with each document over `longest` bytes in parts, cut between characters.

        A document of `whole_up_to` bytes or fewer is spared.
        """
        cuts = []
        for index in np.flatnonzero(self.lengths > max(longest, whole_up_to)):
            start, end = self.offsets[index : index + 2].tolist()
            while end - start > longest:
                start = _cut_point(self.data, start + longest // 2, start + longest)
                cuts.append(start)
        return replace(self, offsets=np.sort(np.append(self.offsets, cuts))) if cuts else self

    def every_line(self) -> "TextBlock":
        """The same bytes with each line as a document, blank or not."""
        after_line_ends = np.flatnonzero(self.array == ord("\n")) + 1
        offsets = np.sort(np.concatenate([self.offsets, after_line_ends]), kind="stable")
        return TextBlock(self.data, offsets[np.diff(offsets, prepend=-1) > 0])

    def lines(self) -> "TextBlock":
        """Running text as lines, each with the blank lines after it. Other documents stay as they are."""
        if not self.running:
            return self
        lines = self.every_line()
        keep = np.append(~lines.blank(), True)
        keep[np.searchsorted(lines.offsets, self.offsets)] = True
        return TextBlock(self.data, lines.offsets[keep])

    def non_blank_lines(self) -> "TextBlock":
        """Like `lines`, without the blank ones."""
        if not self.running:
            return self
        lines = self.every_line()
        return lines.select(~lines.blank())

    def blank(self) -> Mask:
        """Which documents hold only white space. None may be empty."""
        array, starts, ends = self.array, self.offsets[:-1], self.offsets[1:]
        blank: Mask = (ends - starts == 1) & (array[starts] == ord("\n"))
        # Only a document that opens and closes like white space needs a closer look.
        unsure = np.flatnonzero(~blank & _OPENS_SPACE[array[starts]])
        last = ends[unsure] - 1
        unsure = unsure[_CLOSES_SPACE[array[last - (array[last] == ord("\n"))]]]
        spans = zip(starts[unsure].tolist(), ends[unsure].tolist(), strict=True)
        blank[unsure] = [self.data[start:end].decode().isspace() for start, end in spans]
        return blank


def _cut_point(data: bytes, first: int, last: int) -> int:
    """A place in `first..last` where a cut is least likely to part a token."""
    for mark, shift in ((b"\n", 1), ("。".encode(), 0), (b" ", 0), ("，".encode(), 0)):
        if (found := data.rfind(mark, first, last)) > first:
            return found + shift
    while data[last] & 0xC0 == 0x80:
        last -= 1
    return last


@dataclass(frozen=True)
class TokenBatch:
    """Many texts' ids end to end. `batch[i]`, one text's ids, is `ids[offsets[i]:offsets[i + 1]]`."""

    ids: Ids
    offsets: Offsets

    @classmethod
    def of(cls, rows: Sequence[Sequence[int]]) -> Self:
        offsets = offsets_of(lengths_of(rows))
        return cls(np.fromiter(chain.from_iterable(rows), np.int32, offsets[-1]), offsets)

    @classmethod
    def join(cls, batches: Sequence["TokenBatch"]) -> Self:
        ids = np.concatenate([np.zeros(0, np.int32), *(batch.ids for batch in batches)])
        lengths = np.concatenate([np.zeros(0, np.int64), *(batch.lengths for batch in batches)])
        return cls(ids, offsets_of(lengths))

    @property
    def lengths(self) -> Offsets:
        return np.diff(self.offsets)

    @property
    def line_offsets(self) -> Offsets:
        """What a context stays inside: each text, or in a token file each line of running text."""
        return self.offsets

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, index: int) -> Ids:
        index = range(len(self))[index]
        return self.ids[self.offsets[index] : self.offsets[index + 1]]

    def __iter__(self) -> Iterator[Ids]:
        return (self.ids[start:end] for start, end in pairwise(self.offsets.tolist()))

    def select(self, keep: Mask) -> "TokenBatch":
        """The texts for which `keep` is true."""
        ids = self.ids if keep.all() else self.ids[np.repeat(keep, self.lengths)]
        return TokenBatch(ids, offsets_of(self.lengths[keep]))

    def tolist(self) -> list[list[int]]:
        ids = self.ids.tolist()
        return [ids[start:end] for start, end in pairwise(self.offsets.tolist())]


@dataclass(frozen=True)
class AlignedBatch(TokenBatch):
    """A block's tokens with the bytes that each stands for: `block.data[starts[i]:ends[i]]`.

    Text that a tokenizer drops lies in no span, and a token that it adds has an empty one.
    """

    starts: Offsets
    ends: Offsets
