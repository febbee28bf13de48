"""Encode a corpus block by block, with the ids that each whole document would get."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from itertools import pairwise
from operator import attrgetter
from typing import Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from tokbench.arrays import LONGEST_WHOLE, Ids, Offsets, TextBlock, TokenBatch, count_shared
from tokbench.corpus import Corpus
from tokbench.parallel import ordered_map
from tokbench.tokenizers import Tokenizer
from tokbench.tokenizers.sampling import Sampling, resample

Result = TypeVar("Result")

# So many bytes on either side of a seam are encoded again, together.
_CONTEXT = 1024
# So many bytes of each block are searched for special tokens' names. All of it would slow encoding down.
_WATCHED_BYTES = 1 << 16


@dataclass(frozen=True)
class EncodedBlock(TokenBatch):
    """A block's tokens. In running text, a line ends before each token in `line_ends`."""

    line_ends: Offsets | None = None
    # For chats: 1 for each token that a model should learn, and 0 for the others.
    mask: NDArray[np.uint8] | None = None
    # One of the watched names that the text was seen to hold.
    seen_name: str | None = None


class _Part(NamedTuple):
    """A block that shares a document with a neighbour, with its text next to each seam."""

    tokens: EncodedBlock
    head: str | None
    tail: str | None


def encode_corpus(
    tokenizer: Tokenizer,
    corpus: Corpus,
    function: Callable[[EncodedBlock], Result],
    description: str,
    special: bool = False,
    watched: Iterable[str] = (),
    sampling: Sampling | None = None,
) -> Iterator[tuple[Result, bool]]:
    """Yield `function(tokens)` for each block, and whether its last document ends there or in a later one."""
    encoder = _Encoder(tokenizer, function, special, list(map(str.encode, watched)), sampling)
    holds_gil = tokenizer.holds_gil

    def results() -> Iterator[Result | _Part]:
        for result in corpus.map(encoder.encode_unless_long, description, holds_gil=holds_gil):
            if isinstance(result, TextBlock):
                yield from ordered_map(encoder.encode, _cut_long(result), holds_gil=holds_gil)
            else:
                yield result

    def encode_seam(text: str) -> list[int]:
        pipeline = tokenizer.pipeline_for(LONGEST_WHOLE)  # The blocks used it, so no library need be opened.
        return pipeline.encode([text], special).tolist()[0] if pipeline else tokenizer.encode(text, special)

    return _stitch(encode_seam, function, results())


def encode_whole(
    tokenizer: Tokenizer, text: str, special: bool = False, sampling: Sampling | None = None
) -> Iterator[Ids]:
    """One text's ids, in parts if the text is too long for an engine to hold."""
    if len(text) <= 8 * LONGEST_WHOLE:
        yield tokenizer.encode_batch([text], special, **(asdict(sampling) if sampling else {})).ids
    else:
        corpus = Corpus.from_texts([text])
        parts = encode_corpus(tokenizer, corpus, attrgetter("ids"), "Encoding", special, sampling=sampling)
        yield from (ids for ids, _ in parts)


@dataclass(frozen=True)
class _Encoder(Generic[Result]):
    tokenizer: Tokenizer
    function: Callable[[EncodedBlock], Result]
    special: bool
    watched: list[bytes]
    sampling: Sampling | None

    def encode_unless_long(self, block: TextBlock) -> Result | _Part | TextBlock:
        """A long document comes back as text, to be shared out among the workers."""
        return block if block.lengths.max() > 2 * LONGEST_WHOLE else self.encode(block)

    def encode(self, block: TextBlock) -> Result | _Part:
        batch, line_ends = self._encode_with_line_ends(block)
        if self.sampling:
            batch, line_ends = resample(self.tokenizer, block, self.special, self.sampling, batch, line_ends)
        tokens = EncodedBlock(batch.ids, batch.offsets, line_ends, seen_name=self._find_name(block))
        if block.starts and block.ends:
            return self.function(tokens)
        # Only the far end of a context can fall inside a character.
        head = block.data[: min(block.offsets[1], _CONTEXT)].decode(errors="ignore")
        tail = block.data[max(block.offsets[-2], len(block.data) - _CONTEXT) :].decode(errors="ignore")
        return _Part(tokens, None if block.starts else head, None if block.ends else tail)

    def _find_name(self, block: TextBlock) -> str | None:
        """The first watched name in the block. The names share few prefixes, so those are sought first."""
        text = block.data[:_WATCHED_BYTES]
        starts = tuple(start for start in {name[:3] for name in self.watched} if start in text)
        seen = [name for name in self.watched if name.startswith(starts) and name in text]
        return min(seen, key=text.find).decode() if seen else None

    def _encode_with_line_ends(self, block: TextBlock) -> tuple[TokenBatch, Offsets | None]:
        tokenizer = self.tokenizer
        if not block.running:
            return tokenizer.encode_batch(block, self.special), None
        line_end_counts = tokenizer.line_end_counts
        if self.special or line_end_counts.any():
            batch = tokenizer.encode_batch(block, self.special)
            found = np.flatnonzero((line_end_counts > 0).take(batch.ids))
            if line_end_counts[batch.ids[found]].sum() == block.data.count(b"\n"):
                return batch, found + 1
            if self.special:  # Such tokens have no spans, so each line is counted by itself.
                by_line = tokenizer.encode_batch(block.every_line(), True)
                return batch, np.minimum(by_line.offsets[1:], len(batch.ids))
        # The tokenizer drops line ends, so only the tokens' spans show where they were.
        aligned = tokenizer.align(block)
        return aligned, np.searchsorted(aligned.ends, block.every_line().offsets[1:], "right")


def _cut_long(block: TextBlock) -> Iterator[TextBlock]:
    cuts = np.setdiff1d(block.cut(LONGEST_WHOLE).offsets, block.offsets).tolist()
    for start, end in pairwise([0, *cuts, len(block.data)]):
        inside = block.offsets[(block.offsets > start) & (block.offsets < end)]
        offsets = np.concatenate([[start], inside, [end]]) - start
        starts, ends = block.starts and start == 0, block.ends and end == len(block.data)
        yield TextBlock(block.data[start:end], offsets, block.running, starts, ends)


def _stitch(
    encode: Callable[[str], list[int]],
    function: Callable[[EncodedBlock], Result],
    results: Iterable[Result | _Part],
) -> Iterator[tuple[Result, bool]]:
    waiting: _Part | None = None
    for result in results:
        if not isinstance(result, _Part):
            yield result, True
            continue
        tokens = result.tokens
        if waiting and waiting.tail and result.head:
            earlier, tokens = _mend_seam(encode, waiting.tokens, waiting.tail, result.head, tokens)
            yield function(earlier), False
        waiting = result._replace(tokens=tokens)
        if result.tail is None:
            yield function(tokens), True


def _mend_seam(
    encode: Callable[[str], list[int]], earlier: EncodedBlock, tail: str, head: str, later: EncodedBlock
) -> tuple[EncodedBlock, EncodedBlock]:
    """Replace the tokens that the cut changed by those that the text around it gets uncut."""
    before, after, uncut = map(encode, (tail, head, tail + head))
    same_start = count_shared(before, uncut)
    same_end = count_shared(after[::-1], uncut[same_start:][::-1])
    wrong_before, wrong_after = before[same_start:], after[: len(after) - same_end]
    kept = len(earlier.ids) - len(wrong_before)
    # In a long run of one character the context may be cut otherwise than the whole. Then the cut stays.
    if earlier.ids[kept:].tolist() != wrong_before or later.ids[: len(wrong_after)].tolist() != wrong_after:
        return earlier, later
    ids = np.append(earlier.ids[:kept], np.array(uncut[same_start : len(uncut) - same_end], np.int32))
    return _replace_ids(earlier, ids, 0), _replace_ids(later, later.ids[len(wrong_after) :], len(wrong_after))


def _replace_ids(tokens: EncodedBlock, ids: Ids, dropped: int) -> EncodedBlock:
    """`tokens` after `dropped` ids went from its start, and its end changed."""

    def move(offsets: Offsets) -> Offsets:
        return np.where(offsets == len(tokens.ids), len(ids), np.clip(offsets - dropped, 0, len(ids)))

    offsets = np.append(0, move(tokens.offsets[1:]))
    line_ends = None if tokens.line_ends is None else move(tokens.line_ends)
    return replace(tokens, ids=ids, offsets=offsets, line_ends=line_ends)
