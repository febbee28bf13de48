"""Compile a split pattern into a deterministic automaton over classes of characters.

A state is the list of ways in which a backtracking matcher could go on, in the order in which it would try
them. So the automaton finds the match that the libraries find, which is not always the longest.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from tokbench.arrays import Mask, code_points
from tokbench.engine import unicode
from tokbench.engine.patterns import Patterns
from tokbench.engine.syntax import (
    Character,
    Choice,
    Lookahead,
    Nodes,
    Parser,
    UnsupportedPatternError,
    may_be_empty,
)

DEAD, START = 0, 1
_MOST_CLASSES, _MOST_STATES = 63, 512
_CUT_WINDOW = 1024

# For each node that looks at a character, a bit for each class that passes.
Masks = dict[Character | Lookahead, int]


@dataclass(frozen=True, eq=False)
class Automaton:
    """Tables have a row for each state and a column for each class. The last column is the text's end."""

    classes: NDArray[np.uint8]  # By code point.
    transitions: NDArray[np.int64]
    accepts: Mask  # Whether a match ends here, before a character of this class.

    @cached_property
    def ends_match(self) -> Mask:
        """For two classes in a row, whether the first is sure to be in a match."""
        return self.accepts[self.transitions[START, :-1], :-1]

    @cached_property
    def separable(self) -> Mask:
        """For two classes in a row, whether matching goes just as if the text ended between them."""
        as_at_end = (self.transitions == DEAD) & (self.accepts == self.accepts[:, -1:])
        return np.asarray(as_at_end[self.transitions[:, :-1], :-1].all(axis=0))


@lru_cache(maxsize=32)
def compile_pattern(pattern: str) -> Automaton | None:
    """The pattern's automaton, or None if only the libraries can run it."""
    try:
        parser = Parser(pattern)
        if may_be_empty(parser.nodes):
            return None
        classes, masks = _classify(parser.tests)
        return Automaton(classes, *_explore(parser.nodes, masks, int(classes.max()) + 2))
    except (UnsupportedPatternError, RecursionError):
        return None


def is_compiled(split: Patterns) -> bool:
    return all(map(compile_pattern, split))


def matches_everything(pattern: str) -> bool:
    """Whether the pattern is known to leave no text unmatched."""
    automaton = compile_pattern(pattern)
    return automaton is not None and bool(automaton.accepts[automaton.transitions[START, :-1]].all())


def find_safe_cut(split: Patterns, data: bytes, start: int, end: int) -> int:
    """A place soon after `start` where cutting the UTF-8 text in two changes no pre-token, or else `end`."""
    automata = [automaton for automaton in map(compile_pattern, split) if automaton]
    if not split or len(automata) < len(split):
        return end
    for window in range(start, end, _CUT_WINDOW):
        while window < end and data[window] & 0xC0 == 0x80:
            window += 1
        text = data[window : min(window + _CUT_WINDOW, end)].decode(errors="ignore")
        codes = code_points(text)
        # A place is safe if one pattern cuts there, and none up to that one looks across it.
        separable = np.ones(max(len(codes) - 1, 0), np.bool_)
        for automaton in automata:
            classes = automaton.classes[codes]
            separable &= automaton.separable[classes[:-1], classes[1:]]
            safe = separable & automaton.ends_match[classes[:-1], classes[1:]]
            if safe.any():
                return window + len(text[: safe.argmax() + 1].encode())
    return end


def _classify(tests: list[Character | Lookahead]) -> tuple[NDArray[np.uint8], Masks]:
    """Put the characters that no test tells apart into one class."""
    edges = unicode.merge_edges([test.characters for test in tests])
    edges = edges[edges < unicode.CODE_POINTS]
    passes = np.array([unicode.contains(test.characters, edges) for test in tests])
    numbers: dict[bytes, int] = {}
    labels = np.array([numbers.setdefault(column.tobytes(), len(numbers)) for column in passes.T])
    if len(numbers) > _MOST_CLASSES:
        raise UnsupportedPatternError
    masks = {}
    for test, passing in zip(tests, passes, strict=True):
        masks[test] = sum(1 << label for label in set(labels[passing].tolist()))
        if isinstance(test, Lookahead) and test.at_end:
            masks[test] |= 1 << len(numbers)
    return np.repeat(labels.astype(np.uint8), np.diff(edges, append=unicode.CODE_POINTS)), masks


def _explore(pattern: Nodes, masks: Masks, columns: int) -> tuple[NDArray[np.int64], Mask]:
    """The transitions and the accepting entries of every state that can be reached."""
    states: list[tuple[Nodes, ...]] = [(), (pattern,)]
    numbers = {state: number for number, state in enumerate(states)}
    transitions = np.zeros((_MOST_STATES, columns), np.int64)
    accepts = np.zeros((_MOST_STATES, columns), np.bool_)
    for number, state in enumerate(states):  # The loop appends the states that it finds.
        seen: set[tuple[Nodes, int]] = set()
        steps = [step for nodes in state for step in _list_steps(nodes, (1 << columns) - 1, masks, seen)]
        for column in range(columns):
            rests = [rest for mask, rest in steps if mask >> column & 1]
            if None in rests:  # A backtracking matcher would never try what comes after a match.
                accepts[number, column], rests = True, rests[: rests.index(None)]
            following = tuple(dict.fromkeys(rest for rest in rests if rest is not None))
            if following not in numbers:
                numbers[following] = len(states)
                states.append(following)
            transitions[number, column] = numbers[following]
        if len(states) > _MOST_STATES:
            raise UnsupportedPatternError
    return transitions[: len(states)], accepts[: len(states)]


def _list_steps(
    nodes: Nodes, allowed: int, masks: Masks, seen: set[tuple[Nodes, int]]
) -> Iterator[tuple[int, Nodes | None]]:
    """The ways to go on, best first: the classes that allow each, and what it leaves (None is a match)."""
    if (nodes, allowed) in seen:
        return
    seen.add((nodes, allowed))
    if not nodes:
        yield allowed, None
        return
    first, rest = nodes[0], nodes[1:]
    if isinstance(first, Choice):
        for alternative in first.alternatives:
            yield from _list_steps(alternative + rest, allowed, masks, seen)
    elif isinstance(first, Lookahead):
        yield from _list_steps(rest, allowed & masks[first], masks, seen)
    else:
        yield allowed & masks[first], rest
