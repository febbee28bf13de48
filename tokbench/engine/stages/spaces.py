"""Stages that add and remove spaces."""

from functools import cache

import numpy as np

from tokbench.engine import unicode
from tokbench.engine.jit import Array, inlined, kernel, signed, unsigned
from tokbench.engine.stages.editing import Edits, Text, make_edits
from tokbench.engine.strings import SPARE, character_at, previous_character

SPACE = ord(" ")
_SPACES = np.full(SPARE, SPACE, np.uint8)


@cache
def flag_spaces(ascii_only: bool = False) -> Array:
    """Whether each code point is white space or, with `ascii_only`, the space itself."""
    return unicode.as_table(unicode.between(" ", " ") if ascii_only else unicode.with_property("White_Space"))


def add_prefix(text: Text, *, if_missing: bool = False, first_only: bool = False) -> Edits:
    """Put a space before each part that isn't empty or, with `first_only`, before each document."""
    wanted = np.diff(text.edges) > 0
    if first_only:
        wanted[1:] &= text.closers[:-1] < 0
    starts = text.edges[:-1][wanted]
    if if_missing:
        starts = starts[text.data[starts] != SPACE]
    return Edits(make_edits(starts, starts, 1), _SPACES)


def collapse(text: Text) -> Edits:
    """Keep only the last space of each run."""
    size = text.edges[-1]
    is_space = text.data[:size] == SPACE
    # Entry i is whether the bytes before and after place i are spaces of one part.
    is_inside = np.zeros(size + 1, np.bool_)
    np.logical_and(is_space[1:], is_space[:-1], out=is_inside[1:size])
    is_inside[text.edges] = False
    changes = np.flatnonzero(is_inside[1:] != is_inside[:-1])
    return Edits(make_edits(changes[::2], changes[1::2]))


def strip(text: Text, *, left: bool = True, right: bool = True, ascii_only: bool = False) -> Edits:
    """Remove the white space at the ends of each part."""
    spans = np.repeat(text.edges, 4)[2:-2].reshape(-1, 4)
    _find_margins(flag_spaces(ascii_only), text.data, left, right, spans)
    starts, ends = spans.reshape(-1, 2).T
    return Edits(make_edits(starts[starts < ends], ends[starts < ends]))


@inlined
def skip_spaces(is_space: Array, data: Array, at: int, end: int) -> int:
    while at < end:
        code, size = character_at(data, at)
        if not is_space[unsigned(code)]:
            break
        at += size
    return at


@inlined
def skip_spaces_back(is_space: Array, data: Array, start: int, at: int) -> int:
    while at > start:
        previous = previous_character(data, at)
        if not is_space[unsigned(character_at(data, previous)[0])]:
            break
        at = previous
    return at


@kernel
def _find_margins(is_space: Array, data: Array, left: bool, right: bool, spans: Array) -> None:
    """Each row comes as a part's start twice and its end twice. Move the inner two past the spaces."""
    for part in range(len(spans)):
        start, end = signed(spans[part, 0]), signed(spans[part, 3])
        if left:
            start = spans[part, 1] = skip_spaces(is_space, data, start, end)
        if right:
            spans[part, 2] = skip_spaces_back(is_space, data, start, end)
