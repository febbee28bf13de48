"""A mixture as one stream of documents, every stretch of which holds the parts in their shares."""

import heapq
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tokbench.arrays import TextBlock
from tokbench.corpus.corpus import Corpus, join_documents
from tokbench.corpus.decoding import CHUNK_BYTES
from tokbench.corpus.mixture import Mixture, choose_passage_size, draw
from tokbench.corpus.shards import Shard, group_by_size
from tokbench.errors import TokbenchError

MOST_REPEATS = 10_000
# A text file stays whole up to this size, if its part gives at least this many times as much.
_LONGEST_WHOLE_FILE, _FEWEST_FILES = 128_000, 4

# Where a document came from: the number of its part, whether it is running text, and its size.
ORIGIN = np.dtype([("part", np.int32), ("running", np.bool_), ("bytes", np.int64)])


class _Document(NamedTuple):
    # How far through its part's stream it lies, from 0 to 1.
    position: float
    origin: tuple[int, bool, int]
    data: bytes


class Interleaved(Corpus):
    """Records stay whole, and so does a text file unless it is too long to be spread evenly.

    Parts over their share are sampled or, with `repeat`, parts under it are repeated.
    """

    def __init__(self, mixture: Mixture, seed: int, repeat: bool = False, keep_origins: bool = False) -> None:
        self.mixture, self.uses = mixture, mixture.uses(repeat)
        self._seed, self._keep_origins = seed, keep_origins
        self._origins = np.zeros(0, ORIGIN)
        size = 0.0
        for part, used in zip(mixture.parts, self.uses, strict=True):
            size += used * part.summary.bytes
            if used > MOST_REPEATS:
                raise TokbenchError(
                    f"{part.name} would be repeated {used:,.0f} times, and the limit is {MOST_REPEATS:,}. "
                    "Lower its weight."
                )
        super().__init__(mixture.name, self._read_shards, mixture.sources, round(size), mixture.document)

    def take_origins(self, count: int, keep_last: bool) -> NDArray[np.void]:
        """The origins of the next documents of the current pass. The last can be kept to be taken again."""
        taken = self._origins[:count]
        self._origins = self._origins[count - 1 if keep_last else count :]
        return taken

    def _read_shards(self) -> Iterator[Shard]:
        self._origins = np.zeros(0, ORIGIN)
        merged = heapq.merge(*map(self._draw_documents, range(len(self.uses))))
        for group in group_by_size(merged, CHUNK_BYTES, lambda document: len(document.data)):
            origins = np.array([document.origin for document in group], ORIGIN)
            if self._keep_origins:
                self._origins = np.concatenate([self._origins, origins])
            block = TextBlock.of_bytes([document.data for document in group])
            yield Shard.of(replace(block, running=bool(origins["running"].any())))

    def _draw_documents(self, number: int) -> Iterator[_Document]:
        part, used = self.mixture.parts[number], self.uses[number]
        random = np.random.default_rng((self._seed, number))
        given = min(used, 1) * part.summary.bytes
        total, done = used * part.summary.bytes, 0
        for earlier_passes in range(int(np.ceil(used))):
            for block in draw(_cut_passages(part, given), min(used - earlier_passes, 1), random):
                positions = (done + block.offsets[:-1] + random.random(len(block)) * block.lengths) / total
                for position, data in zip(positions.tolist(), block.documents(), strict=True):
                    yield _Document(position, (number, block.running, len(data)), data)
                done += len(block.data)


def interleave(corpus: Corpus, seed: int, user: str) -> Corpus:
    """A mixture interleaved, with a note on what `user` then leaves out. Any other corpus as it is."""
    if not isinstance(corpus, Mixture):
        return corpus
    corpus.note_left_out(user)
    return Interleaved(corpus, seed)


def _cut_passages(part: Corpus, given: float) -> Iterator[TextBlock]:
    """The documents of a part that gives so many bytes, with long text files in passages."""
    whole_up_to = min(_LONGEST_WHOLE_FILE, int(given / _FEWEST_FILES))
    for block in join_documents(shard.load() for shard in part.shards()):
        yield block.cut(choose_passage_size(given), whole_up_to) if block.running else block
