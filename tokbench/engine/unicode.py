"""Sets of characters, and the Unicode properties that split patterns name.

The properties are those of Unicode 16, as in tiktoken and tokenizers. Python's own tables and the `regex`
package's follow other versions, and would give other ids.
"""

from functools import cache
from importlib.resources import files

import numpy as np
from numpy.typing import NDArray

from tokbench.arrays import Mask

# The ascending code points at which membership changes. [65, 91] is A to Z, and [0] is every character.
CharacterSet = NDArray[np.int64]

CODE_POINTS = 0x110000
NOTHING: CharacterSet = np.zeros(0, np.int64)


def between(first: str, last: str) -> CharacterSet:
    return np.array([ord(first), ord(last) + 1])


def from_ranges(ends: str) -> CharacterSet:
    """`ends` holds the first and the last character of each range."""
    return union(list(map(between, ends[::2], ends[1::2])))


def as_table(characters: CharacterSet) -> NDArray[np.uint8]:
    """1 at each of their code points, and 0 at the others."""
    lengths = np.diff(characters, prepend=0, append=CODE_POINTS)
    return np.repeat(np.arange(len(lengths), dtype=np.uint8) % 2, lengths)


def contains(characters: CharacterSet, codes: NDArray[np.int64]) -> Mask:
    edges_passed = np.searchsorted(characters, codes, "right")
    return (edges_passed % 2).astype(np.bool_)


def merge_edges(sets: list[CharacterSet]) -> NDArray[np.int64]:
    """Zero, and every code point at which one of `sets` changes."""
    edges = np.sort(np.concatenate([[0], *sets]))
    return edges[np.diff(edges, prepend=-1) > 0]


def union(sets: list[CharacterSet]) -> CharacterSet:
    edges = merge_edges(sets)
    starts = np.sort(np.concatenate([characters[::2] for characters in sets]))
    ends = np.sort(np.concatenate([characters[1::2] for characters in sets]))
    # A code point is inside if more ranges have started by then than have ended.
    inside = np.searchsorted(starts, edges, "right") > np.searchsorted(ends, edges, "right")
    return np.compress(np.diff(inside, prepend=False), edges)


def complement(characters: CharacterSet) -> CharacterSet:
    if len(characters) and characters[0] == 0:
        return characters[1:]
    return np.insert(characters, 0, 0)


def intersection(sets: list[CharacterSet]) -> CharacterSet:
    return complement(union(list(map(complement, sets))))


@cache
def with_property(name: str) -> CharacterSet:
    """A general category such as Lu, a group of them such as L, or a script. KeyError if it isn't listed."""
    table = _read_properties()
    if categories := [other for other in table if len(other) == 2 and other[0] == name]:
        return union(list(map(with_property, categories)))
    return np.array(table[name].split(), np.int64)


@cache
def _read_properties() -> dict[str, str]:
    """Each property's set, as text. tests/engine/write_properties.py writes the file."""
    lines = (files(__package__) / "properties.txt").read_text(encoding="ascii").splitlines()
    return dict(line.split(" ", 1) for line in lines)
