"""Shards: parts of a corpus, that any worker can load by itself. They travel by cloudpickle."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, groupby, pairwise
from operator import attrgetter
from typing import TypeVar

import numpy as np

from tokbench.arrays import TextBlock
from tokbench.corpus import decoding, tables
from tokbench.corpus.decoding import CHUNK_BYTES, LONGEST_DOCUMENT
from tokbench.corpus.lines import FilePart, Lines, drop_blank_texts, split_into_lines
from tokbench.corpus.sources import Source

Item = TypeVar("Item")


@dataclass(frozen=True)
class Shard:
    # About how many bytes of text it holds.
    size: int
    load: Callable[[], TextBlock]
    # Whether it holds running text: see `TextBlock`.
    running: bool = False
    # The part of a file that it loads unchanged, for work that needs more than the text.
    part: FilePart | None = None
    # The small shards that were joined to make it.
    joined: Sequence["Shard"] = ()

    @classmethod
    def of(cls, block: TextBlock) -> "Shard":
        """Documents that are already in memory."""
        return cls(len(block.data), lambda: block, block.running)

    @property
    def source(self) -> Source | None:
        return self.part.source if self.part else None

    def changed(self, change: Callable[[TextBlock], TextBlock], share: float) -> "Shard":
        return Shard(round(self.size * share), lambda: change(self.load()), self.running)


def shard_source(source: Source) -> Iterator[Shard]:
    if source.format != "text" or source.documents == "line":
        return (Shard(part.size, part.load, part=part) for part in split_source(source))
    if source.documents == "paragraph":
        return shard_texts(_read_paragraphs(source))
    return _shard_whole_file(source)


def split_source(source: Source) -> Iterator[FilePart]:
    if source.format in ("text", "jsonl"):
        return split_into_lines(source)
    return tables.read_parquet(source) if source.format == "parquet" else tables.read_table(source)


def shard_texts(texts: Iterable[str]) -> Iterator[Shard]:
    return (Shard.of(drop_blank_texts(group)) for group in group_by_size(texts, CHUNK_BYTES // 2, len))


def join_small(shards: Iterable[Shard]) -> Iterator[Shard]:
    """Small shards as one, so that a folder of little files costs no more than one large file."""
    for running, alike in groupby(shards, attrgetter("running")):
        for group in group_by_size(alike, CHUNK_BYTES // 2, attrgetter("size")):
            if len(group) == 1:
                yield group[0]
            else:
                size = sum(shard.size for shard in group)
                yield Shard(size, partial(_load_all, group), running, joined=group)


def unjoin(shards: Iterable[Shard]) -> Iterator[Shard]:
    for shard in shards:
        yield from unjoin(shard.joined) if shard.joined else [shard]


def group_by_size(items: Iterable[Item], least: int, size_of: Callable[[Item], int]) -> Iterator[list[Item]]:
    """Neighbouring items, until their sizes add up to `least`."""
    held, size = [], 0
    for item in items:
        held.append(item)
        size += size_of(item)
        if size >= least:
            yield held
            held, size = [], 0
    if held:
        yield held


def _load_all(shards: list[Shard]) -> TextBlock:
    return TextBlock.join([shard.load() for shard in shards])


def _shard_whole_file(source: Source) -> Iterator[Shard]:
    """A text file as one document, which runs on from shard to shard."""
    running = source.documents is None
    for index, (lines, following) in enumerate(pairwise(chain(split_into_lines(source), [None]))):
        assert lines is not None
        yield Shard(
            lines.size, partial(_load_text, lines, running, index == 0, following is None), running, lines
        )


def _load_text(lines: Lines, running: bool, starts: bool, ends: bool) -> TextBlock:
    data = lines.read()
    block = TextBlock(data, np.array([0, len(data)], np.int64), running, starts, ends)
    is_blank_file = starts and ends and (not data or block.blank()[0])
    return TextBlock.of([]) if is_blank_file else block


def _read_paragraphs(source: Source) -> Iterator[str]:
    """Runs of lines, each with the blank lines that follow it."""
    held: list[str] = []
    size, ended = 0, False
    for lines in split_into_lines(source):
        for line in re.findall(r"[^\n]*\n|[^\n]+", lines.read().decode()):
            blank = line.isspace()
            if ended and not blank:
                yield "".join(held)
                held, size = [], 0
            if held or not blank:
                held.append(line)
                size += len(line)
            ended = blank and bool(held)
        if size > LONGEST_DOCUMENT:
            raise decoding.too_long(source.name, lines.first_line())
    yield "".join(held)
