"""Lay a segmentation out in columns of text that are the same in every row, for a terminal or a page."""

import re
import unicodedata
from functools import lru_cache
from itertools import chain, pairwise, repeat
from typing import NamedTuple

from rich.cells import cell_len

from tokbench.arrays import count_shared
from tokbench.display import excerpt, visible
from tokbench.inspection.segments import Mark, Row, Segmentation

# Longer runs without a cut are divided, so that a line can wrap there.
_WIDEST_COLUMN = 12
_SPACE_SYMBOLS = str.maketrans({" ": "␣", "\n": "↵", "\t": "⇥"})
# What takes no room, or room that can't be seen.
_HIDDEN = re.compile("[^\\S ]|[\xad\u2060-\u2065\ufe00-\ufe0f\U000e0000-\U000e01ef]")
_WORD = re.compile(r"[^\W_]+")


class Slot(NamedTuple):
    """One row of one column."""

    opens: bool
    closes: bool
    # "split", a mark's kind, or empty.
    state: str
    note: str


class Column(NamedTuple):
    start: int
    end: int
    text: str
    disputed: bool
    slots: tuple[Slot, ...]


def lay_out_columns(segmentation: Segmentation) -> list[Column]:
    text, rows = segmentation.text, segmentation.rows
    split = set(chain.from_iterable(row.splits for row in rows))
    line_ends = (match.end() for match in re.finditer("\n", text))
    cuts = sorted(split.union((at + 1 for at in split), line_ends, *(row.cuts for row in rows)))
    edges = [*(at for start, end in pairwise(cuts) for at in range(start, end, _WIDEST_COLUMN)), len(text)]
    disputed = set(chain.from_iterable(range(*span) for span in segmentation.disagreements))
    slots = zip(*(_fill_slots(row, edges) for row in rows), strict=True)
    return [
        Column(start, end, legible(text[start:end]), start in disputed, column)
        for (start, end), column in zip(pairwise(edges), slots, strict=True)
    ]


@lru_cache(maxsize=1 << 15)
def legible(text: str) -> str:
    """`text` with its white space and invisible characters in plain sight."""
    shown = _HIDDEN.sub(lambda match: ascii(match[0])[1:-1], visible(text.translate(_SPACE_SYMBOLS)))
    return "◌" + shown if shown and unicodedata.category(shown[0])[0] == "M" else shown


def legible_start(text: str, length: int) -> str:
    return legible(text[:length]) + "…" if len(text) > length else legible(text)


def shorten(name: str, cells: float) -> str:
    """At most so wide. The middle goes, since names of one family differ at their ends."""
    short = visible(name)
    while cell_len(short) > cells:
        middle = len(short) // 2
        short = short[: middle - 1] + "…" + short[middle + 1 :]
    return short


def shorten_apart(names: list[str], cells: int) -> list[str]:
    """Names of at most this width that can be told apart. Those that would read alike lose the words
    that they share, and if that is not enough, each is numbered."""
    plain = [shorten(name, cells) for name in names]
    short = []
    for name, label in zip(names, plain, strict=True):
        alike = [set(_WORD.findall(other)) for other, same in zip(names, plain, strict=True) if same == label]
        shared = set.intersection(*alike) if len(alike) > 1 else set()
        short.append(shorten(_omit_words(name, shared), cells) if shared else label)
    if len(set(short)) == len(short):
        return short
    return [f"{number} {shorten(name, cells - 3)}" for number, name in enumerate(names, 1)]


def _omit_words(name: str, words: set[str]) -> str:
    omitted = _WORD.sub(lambda word: "…" if word[0] in words else word[0], name)
    return re.sub(r"[\W_]*…[\W_]*", "…", omitted)


def quote_change(text: str, row: Row, lead: int = 30) -> str:
    """What a row decodes to, from `lead` characters before the first place where that is not `text`."""
    start = max(count_shared(text, row.decoded) - lead, 0)
    return "…" + excerpt(row.decoded[start:]) if start else excerpt(row.decoded)


_slot = lru_cache(maxsize=1 << 15)(Slot)


def _fill_slots(row: Row, edges: list[int]) -> list[Slot]:
    is_cut = list(map(set(row.cuts).__contains__, edges))
    states = dict.fromkeys(row.splits, "split")
    notes = {position: _format_bytes(parts) for position, parts in row.splits.items()}
    for mark in row.marks:
        if mark.kind != "added":
            states.update(dict.fromkeys(range(mark.start, mark.end), mark.kind))
        notes[mark.start] = f"{_format_mark(mark)} {notes.get(mark.start, '')}".strip()
    blank = repeat("")
    return list(map(_slot, is_cut, is_cut[1:], map(states.get, edges, blank), map(notes.get, edges, blank)))


@lru_cache(maxsize=1 << 15)
def _format_bytes(parts: tuple[bytes, ...]) -> str:
    return "|".join(part.hex().upper() for part in parts)


def _format_mark(mark: Mark) -> str:
    becomes = legible_start(mark.becomes, _WIDEST_COLUMN)
    notes = {"altered": f"=>{becomes}", "added": f"+{becomes}", "implied": ""}
    return notes.get(mark.kind, mark.kind)
