"""Find the tokens that end at each symbol of a text, with an Aho-Corasick automaton.

A symbol is a byte in a byte-level model, and a character in any other. The tokens that end at one place are
the longest one and its suffixes, so one id for each symbol holds the whole lattice.
"""

import numpy as np

from tokbench.arrays import MIX
from tokbench.engine.jit import Array, inlined, kernel, signed, unsigned
from tokbench.engine.strings import ByteStrings, character_at

# The trie is a hash table of its edges, and a state is the slot of the edge that leads to it.
STATE = np.dtype(
    [
        ("edge", np.uint64),  # The parent and the symbol, plus one. 0 is a free slot.
        ("suffix", np.uint32),  # The state of the longest proper suffix.
        ("longest", np.int32),  # The longest token that ends here.
    ],
    align=True,
)
ROOT = 0
NO_TOKEN = -1


def build_automaton(tokens: ByteStrings, byte_level: bool) -> tuple[Array, Array, Array]:
    """The states; and for each token, its length in symbols and the longest token that is a proper suffix.

    The id after the last stands for a symbol that is no token. Of two equal tokens, the later one is found.
    """
    size = 4 * tokens.size + 16
    while True:
        states, ids = np.zeros(size, STATE), np.flatnonzero(np.diff(tokens.offsets))
        lengths, shorter = np.ones(tokens.size + 1, np.int32), np.full(tokens.size + 1, NO_TOKEN, np.int32)
        states[ROOT] = 2**64 - 1, ROOT, tokens.size
        reached = np.zeros(tokens.size, np.uint32)
        if _insert(tokens, byte_level, states, ids, tokens.offsets.copy(), reached, lengths, shorter):
            return states, lengths, shorter
        size *= 2


@inlined
def symbol_at(data: Array, at: int, byte_level: bool) -> tuple[int, int]:
    """The symbol that starts at `data[at]`, and its size in bytes."""
    if byte_level:
        return signed(data[unsigned(at)]), 1
    return character_at(data, at)


@inlined
def _find_edge(states: Array, state: int, symbol: int) -> tuple[int, np.uint64]:
    """The slot that holds an edge, or else the free one where it belongs; and the edge."""
    edge = np.uint64((state << 21 | symbol) + 1)
    slot = signed((edge * MIX >> np.uint64(32)) * np.uint64(len(states)) >> np.uint64(32))
    while states[unsigned(slot)]["edge"] != edge and states[unsigned(slot)]["edge"]:
        slot = slot + 1 if slot + 1 < len(states) else 0
    return slot, edge


@inlined
def _follow_edge(states: Array, state: int, symbol: int) -> int:
    while True:
        slot, _ = _find_edge(states, state, symbol)
        if states[unsigned(slot)]["edge"]:
            return slot
        if state == ROOT:
            return ROOT
        state = signed(states[unsigned(state)]["suffix"])


@kernel
def _insert(
    tokens: ByteStrings,
    byte_level: bool,
    states: Array,
    ids: Array,
    places: Array,
    reached: Array,
    lengths: Array,
    shorter: Array,
) -> bool:
    """Add a symbol of each token in turn, so that suffixes are there already. False if `states` is full."""
    unfinished, used, depth = len(ids), 0, 0
    while unfinished:
        kept, depth = 0, depth + 1
        for id in ids[:unfinished]:
            parent = signed(reached[id])
            symbol, size = symbol_at(tokens.data, signed(places[id]), byte_level)
            slot, edge = _find_edge(states, parent, symbol)
            state = states[slot]
            if not state["edge"]:
                used += 1
                if 2 * used > len(states):
                    return False
                if parent != ROOT:
                    state["suffix"] = _follow_edge(states, signed(states[parent]["suffix"]), symbol)
                state["edge"], state["longest"] = edge, states[state["suffix"]]["longest"]
            reached[id], places[id] = slot, places[id] + size
            if places[id] < tokens.offsets[id + 1]:
                ids[kept] = id
                kept += 1
            else:
                state["longest"], lengths[id] = id, depth
                shorter[id] = states[state["suffix"]]["longest"] if depth > 1 else NO_TOKEN
        unfinished = kept
    return True


@inlined
def find_longest(states: Array, byte_level: bool, data: Array, at: int, end: int, longest: Array) -> int:
    """Write the longest token that ends at each symbol of `data[at:end]`. Returns the number of symbols."""
    state, count = ROOT, 0
    while at < end:
        symbol, size = symbol_at(data, at, byte_level)
        state = _follow_edge(states, state, symbol)
        longest[unsigned(count)] = states[unsigned(state)]["longest"]
        at, count = at + size, count + 1
    return count
