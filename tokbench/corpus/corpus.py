"""A corpus: a stream of documents that can be read any number of times."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import TypeVar

import numpy as np

from tokbench.arrays import TextBlock
from tokbench.corpus.shards import Shard, join_small, shard_texts
from tokbench.corpus.sources import Source
from tokbench.corpus.summary import Summary
from tokbench.parallel import ordered_map
from tokbench.progress import task

Result = TypeVar("Result")

# Up to this much text stays in memory once it has been measured, rather than being unpacked again.
_KEPT_BYTES = 48 << 20


@dataclass(eq=False, repr=False)
class Corpus:
    """`map` over its blocks for bulk work on whole texts, or iterate over it for records and lines."""

    name: str
    shards: Callable[[], Iterable[Shard]]
    sources: Sequence[Source] = ()
    # `size`, unless finding it would take a pass over the corpus.
    known_size: int | None = None
    # What one document is, in a word or two.
    document: str = "text"
    _parts: Sequence["Corpus"] = ()
    _summary: Summary | None = None

    @classmethod
    def from_texts(cls, texts: Iterable[str], name: str = "text in memory") -> "Corpus":
        """Each string is one document. Blank ones are left out."""
        shards = list(shard_texts([texts] if isinstance(texts, str) else texts))
        return cls(name, lambda: shards, known_size=sum(shard.size for shard in shards))

    @classmethod
    def join(cls, corpora: Sequence["Corpus"]) -> "Corpus":
        sizes = [corpus.known_size for corpus in corpora if corpus.known_size is not None]
        return cls(
            " + ".join(dict.fromkeys(corpus.name for corpus in corpora)),
            lambda: join_small(chain.from_iterable(corpus.shards() for corpus in corpora)),
            [source for corpus in corpora for source in corpus.sources],
            sum(sizes) if len(sizes) == len(corpora) else None,
            " or ".join(dict.fromkeys(corpus.document for corpus in corpora)),
            corpora,
        )

    @property
    def parts(self) -> Sequence["Corpus"]:
        """The corpora that were joined to make this one, or else this one alone."""
        return self._parts or [self]

    @property
    def weighted_parts(self) -> list[tuple["Corpus", float]]:
        """What to count separately, and how many times each counts. Only a mixture has several."""
        return [(self, 1.0)]

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r})"

    def __iter__(self) -> Iterator[str]:
        blocks = (shard.load().non_blank_lines() for shard in self.shards())
        return chain.from_iterable(join_documents(blocks))

    def lines(self) -> "Corpus":
        """For work that needs small documents: running text becomes its non-blank lines."""
        return self.changed(lambda _: TextBlock.non_blank_lines)

    def blocks(self, description: str = "Reading") -> Iterator[TextBlock]:
        """The documents in blocks of about a megabyte, read ahead on this machine."""
        return self.map(lambda block: block, description, local=True)

    def map(
        self,
        function: Callable[[TextBlock], Result],
        description: str = "Reading",
        *,
        holds_gil: bool = False,
        local: bool = False,
    ) -> Iterator[Result]:
        """Yield `function(block)` for each block, in order. See `parallel.ordered_map` for the flags."""
        total = Summary()
        work = partial(_apply, function, self._summary is None)
        with task(description, self.known_size) as advance:
            for size, summary, results in ordered_map(work, self.shards(), holds_gil=holds_gil, local=local):
                if summary:
                    total += summary
                yield from results
                advance(size)
        self._summary = self._summary or total

    @property
    def summary(self) -> Summary:
        """Counts and hash. Any whole pass of `map` collects them on the way."""
        if self._summary is None:
            for _ in self.map(len):
                pass
        assert self._summary is not None
        return self._summary

    @property
    def size(self) -> int:
        """About how many bytes of text it holds, found without parsing it where that is possible."""
        if self.known_size is None:
            size, kept = 0, []
            for shard in self.shards():
                size += shard.size
                kept.append(shard)
                if size > _KEPT_BYTES:
                    kept.clear()
            if size <= _KEPT_BYTES:
                self.shards = lambda: kept
            self.known_size = size
        return self.known_size

    def changed(
        self, change_for: Callable[[int], Callable[[TextBlock], TextBlock]], share: float = 1.0
    ) -> "Corpus":
        """This corpus with `change_for(i)` applied to its block `i`, which leaves about `share` of it."""

        def shards() -> Iterator[Shard]:
            for index, shard in enumerate(self.shards()):
                yield shard.changed(change_for(index), share)

        size = None if self.known_size is None else round(self.known_size * share)
        parts = [part.changed(change_for, share) for part in self._parts]
        return Corpus(self.name, shards, self.sources, size, self.document, parts)

    def cut(self, longest: int) -> "Corpus":
        """The same text with each document over `longest` bytes in parts."""
        return self.changed(lambda _: partial(TextBlock.cut, longest=longest))

    def fits(self, max_bytes: int) -> bool:
        """Whether the text is at most this long. Only in doubt is it read to find out."""
        return self.size <= max_bytes or self.summary.bytes <= max_bytes

    def sample(self, max_bytes: int, seed: int = 0) -> "Corpus":
        """A seeded sample of about `max_bytes`, drawn evenly from the whole corpus."""
        if self.fits(max_bytes):
            return self
        share = max_bytes / self.summary.bytes
        # Parts much smaller than the sample, so that a few huge documents can't decide its size.
        parts = self.cut(max(max_bytes // 256, 4096))
        return parts.changed(lambda index: partial(_draw, share, (seed, index)), share)


def join_documents(blocks: Iterable[TextBlock]) -> Iterator[TextBlock]:
    """The same blocks, joined wherever a document runs from one into the next, unless it is running text."""
    unfinished = []
    for block in blocks:
        unfinished.append(block)
        if block.ends or block.running:
            yield TextBlock.join(unfinished)
            unfinished.clear()


def _apply(
    function: Callable[[TextBlock], Result], summarise: bool, shard: Shard
) -> tuple[int, Summary | None, list[Result]]:
    block = shard.load()
    if not len(block):
        return shard.size, None, []
    return shard.size, Summary.of(block) if summarise else None, [function(block)]


def _draw(share: float, seed: tuple[int, int], block: TextBlock) -> TextBlock:
    return block.select(np.random.default_rng(seed).random(len(block)) < share)
