"""Several tokenizers' cuts, aligned on the characters of one text."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from functools import lru_cache
from itertools import pairwise
from typing import Any, Literal

import numpy as np

from tokbench.arrays import AlignedBatch, Offsets, TextBlock
from tokbench.errors import TokbenchError
from tokbench.inspection.merge_replay import Replay, has_merges, replay_merges
from tokbench.progress import log
from tokbench.tokenizers import Tokenizer, TokenizersLike, load_named
from tokbench.tokenizers.spans import character_offsets

LONGEST_TEXT = 1_000_000

Span = tuple[int, int]


@dataclass(frozen=True)
class Mark:
    """A stretch of text that its tokens don't simply spell.

    `added` has a token that stands for no text, such as a prefix space. `implied` is a space that has no
    token but that decoding puts back. Neither loses anything.
    """

    kind: Literal["unknown", "dropped", "altered", "added", "implied"]
    start: int
    end: int
    # What its tokens decode to; for `added`, the extra tokens' names.
    becomes: str = ""


@dataclass(frozen=True)
class Row:
    """One tokenizer's view of the text. Token `i` stands for `text[starts[i]:ends[i]]`."""

    name: str
    ids: list[int]
    pieces: list[str]
    starts: list[int]
    ends: list[int]
    # The places between characters where a token begins or ends, and the text's own two ends.
    cuts: list[int]
    # For the position of each character that is split across tokens, the bytes that each of them holds.
    splits: dict[int, tuple[bytes, ...]]
    marks: list[Mark]
    decoded: str
    round_trip: bool

    @classmethod
    def of(cls, name: str, tokenizer: Tokenizer, block: TextBlock, aligned: AlignedBatch) -> "Row":
        """The row of tokens whose places in a block of one text are known."""
        text, characters, ids = block[0], character_offsets(block), aligned.ids.tolist()
        first_bytes = _with_own_spaces(tokenizer, block.data, aligned)
        starts = (np.searchsorted(characters, first_bytes, "right") - 1).tolist()
        ends = np.searchsorted(characters, aligned.ends).tolist()
        is_edge = np.zeros(len(block.data) + 1, bool)
        is_edge[first_bytes] = is_edge[aligned.ends] = is_edge[[0, -1]] = True
        cuts = np.flatnonzero(is_edge[characters]).tolist()
        is_edge[characters] = False
        decoded = tokenizer.decode_ids(ids)
        spelt = b"".join(map(tokenizer.token_bytes.__getitem__, ids)) == block.data
        plain = spelt and tokenizer.unk_id not in ids
        marks = (
            []
            if plain
            else list(_find_marks(tokenizer, text, _group_tokens(ids, starts, ends), decoded == text))
        )
        if decoded != text and all(mark.kind in ("added", "implied") for mark in marks):
            marks += _mark_decoder_changes(text, decoded, _group_tokens(ids, starts, ends))
            marks.sort(key=lambda mark: mark.start)
        pieces = list(map(tokenizer.tokens.__getitem__, ids))
        splits = _find_splits(text, characters, np.flatnonzero(is_edge))
        return cls(name, ids, pieces, starts, ends, cuts, splits, marks, decoded, decoded == text)

    def to_json(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "count": len(self.ids),
            "round_trip": self.round_trip,
            "decoded": self.decoded,
            "ids": self.ids,
            "tokens": [
                {"id": id, "piece": piece, "start": start, "end": end}
                for id, piece, start, end in zip(self.ids, self.pieces, self.starts, self.ends, strict=True)
            ],
            "split_characters": [
                {"position": position, "bytes": [part.hex() for part in parts]}
                for position, parts in self.splits.items()
            ],
            "marks": list(map(asdict, self.marks)),
        }


@dataclass(frozen=True)
class Segmentation:
    text: str
    rows: list[Row]

    @property
    def disagreements(self) -> list[Span]:
        """The stretches, from one cut that all share to the next, inside which the rows differ."""
        cuts = [set(row.cuts) for row in self.rows]
        shared = set.intersection(*cuts)
        disputed = set.union(*cuts) - shared
        first = self.rows[0].splits
        for row in self.rows[1:]:
            disputed.update(position for position, _ in row.splits.items() ^ first.items())
        return [span for span in pairwise(sorted(shared)) if not disputed.isdisjoint(range(*span))]

    def to_json(self) -> dict[str, Any]:
        return {
            "text": self.text,
            "tokenizers": [row.to_json() for row in self.rows],
            "disagreements": [{"start": start, "end": end} for start, end in self.disagreements],
        }


def segment(text: str, tokenizers: TokenizersLike) -> Segmentation:
    """How each tokenizer cuts `text`, where they disagree, and what each one loses."""
    check_length(text)
    block, named = TextBlock.of([text]), load_named(tokenizers)
    if not named:
        raise TokbenchError("Name at least one tokenizer.")
    return Segmentation(text, [Row.of(name, each, block, each.align(block)) for name, each in named.items()])


def explain(text: str, tokenizers: Mapping[str, Tokenizer]) -> dict[str, Replay]:
    """The merges of those tokenizers that are BPE. It is an error if none is."""
    merging = [name for name, tokenizer in tokenizers.items() if has_merges(tokenizer)]
    if merging and (others := [name for name in tokenizers if name not in merging]):
        log.warning("There are no merges to replay for %s.", ", ".join(others))
    return {name: replay_merges(tokenizers[name], text) for name in merging or tokenizers}


def check_length(text: str, longest: int = LONGEST_TEXT) -> None:
    if len(text) > longest:
        raise TokbenchError(
            f"The text has {len(text):,} characters, and at most {longest:,} can be shown. "
            "Take a passage, or use `tokbench compare` for figures on the whole."
        )


def _with_own_spaces(tokenizer: Tokenizer, data: bytes, aligned: AlignedBatch) -> Offsets:
    """Where the tokens start, if `▁cat` stands for the space too. T5's spans leave that out."""
    starts = aligned.starts.copy()
    for index in (np.flatnonzero(starts[1:] > aligned.ends[:-1]) + 1).tolist():
        start, spelling = int(starts[index]), tokenizer.token_bytes[aligned.ids[index]]
        if spelling[:1] == data[start - 1 : start] == b" " and not data[start : start + 1].isspace():
            starts[index] -= 1
    return starts


def _find_splits(text: str, characters: Offsets, inner_cuts: Offsets) -> dict[int, tuple[bytes, ...]]:
    owners = np.searchsorted(characters, inner_cuts) - 1
    masks = np.bincount(owners, 1 << (inner_cuts - characters[owners])).astype(np.int64)
    positions = np.flatnonzero(masks)
    pairs = zip(positions.tolist(), masks[positions].tolist(), strict=True)
    return {position: _cut_character(text[position], mask) for position, mask in pairs}


@lru_cache(maxsize=1 << 15)
def _cut_character(character: str, mask: int) -> tuple[bytes, ...]:
    """A character's bytes, cut before each one whose bit is set in `mask`."""
    data = character.encode()
    edges = [0, *(at for at in range(1, len(data)) if mask >> at & 1), len(data)]
    return tuple(data[start:end] for start, end in pairwise(edges))


@dataclass(slots=True)
class _Group:
    """The fewest tokens that together stand for whole characters."""

    start: int
    end: int
    ids: list[int]
    # How many of the first ids stand for no text.
    added: int


def _group_tokens(ids: list[int], starts: list[int], ends: list[int]) -> list[_Group]:
    groups: list[_Group] = []
    waiting: list[int] = []
    for id, start, end in zip(ids, starts, ends, strict=True):
        if groups and start < groups[-1].end:
            groups[-1].ids.append(id)
            groups[-1].end = max(end, groups[-1].end)
        elif start == end:
            waiting.append(id)
        else:
            groups.append(_Group(start, end, [*waiting, id], len(waiting)))
            waiting = []
    if groups:
        groups[-1].ids += waiting
    return groups


def _find_marks(tokenizer: Tokenizer, text: str, groups: list[_Group], whole: bool) -> Iterator[Mark]:
    """If the text came back `whole`, the decoder has undone whatever the tokens seem to change."""
    table, unknown, position, last_id = tokenizer.token_bytes, tokenizer.unk_id, 0, None
    for group in groups:
        if group.start > position:
            gap = text[position : group.start]
            parted = last_id is not None and " " in tokenizer.decode_ids([last_id, group.ids[0]]).strip()
            implied = whole or (gap == " " and parted and not text[group.start].isspace())
            yield Mark("implied" if implied else "dropped", position, group.start)
        position, last_id = group.end, group.ids[-1]
        source = text[group.start : group.end]
        if len(group.ids) == 1 and last_id != unknown and table[last_id] == source.encode():
            continue
        spelling = b"".join(map(table.__getitem__, group.ids)).decode(errors="replace")
        if unknown in group.ids:
            yield Mark("unknown", group.start, group.end, tokenizer.tokens[unknown])
        elif source in (spelling, spelling.removeprefix(" ")):
            if group.added:
                extra = "".join(tokenizer.tokens[id] for id in group.ids[: group.added])
                yield Mark("added", group.start, group.end, extra)
        elif not whole and tokenizer.decode_ids(group.ids) != source:
            shown = spelling if source[0].isspace() else spelling.removeprefix(" ")
            yield Mark("altered", group.start, group.end, shown)
    if position < len(text):
        yield Mark("implied" if whole else "dropped", position, len(text))


def _mark_decoder_changes(text: str, decoded: str, groups: list[_Group]) -> Iterator[Mark]:
    """Where tokens that spell the text come back otherwise. WordPiece, for one, puts spaces between them."""
    position = done = 0
    for group in groups:
        source = text[position : group.end]
        end = done + len(source)
        if group is groups[-1]:
            source, end = text[position:], len(decoded)
        elif not decoded.startswith(source, done):
            found = decoded.find(source.strip(), done)
            end = end if found < 0 else found + len(source.strip())
        if decoded[done:end] != source:
            yield Mark("altered", position, position + len(source), decoded[done:end])
        position, done = group.end, end
