"""Run a library's Unicode normalizer on only what it might change, and on each such cluster only once.

A cluster is a character with the marks and joiners around it. No normal form, and no grapheme, reaches across
a cluster's edge, so a cluster has the same replacement wherever it stands.
"""

import threading
from collections.abc import Callable
from functools import cache

import numpy as np

from tokbench.engine import unicode
from tokbench.engine.jit import Array, inlined, kernel, unsigned
from tokbench.engine.stages.editing import END, SIZE, SOURCE, START, Edits, Text, allocate_edits
from tokbench.engine.strings import (
    SPARE,
    StringTable,
    character_at,
    cover_with_ranges,
    gather,
    previous_character,
    skip_outside,
    with_room,
)

# A character's flags. The first is set until the library is seen to keep that character.
_MAY_CHANGE, _JOINS_PREVIOUS, _JOINS_NEXT = 1, 2, 4
_MOST_REMEMBERED = 1 << 18

# First and last characters of ranges. Hangul's letters in all their forms, and regional indicators.
_JOINING = "\u1100\u11ff\u3131\u318e\ua960\ua97f\ud7b0\ud7ff\uffa0\uffdc\U0001f1e6\U0001f1ff"
# Letters and symbols that act as marks: Thai and Lao AM, half-width voicing, Kirat Rai's vowels, skin tones.
_LIKE_MARKS = "\u0e33\u0e33\u0eb3\u0eb3\uff9e\uff9f\ufffd\ufffd\U00016d63\U00016d6a\U0001f3fb\U0001f3ff"
# A carriage return, the viramas that link two consonants, and letters that are written before a cluster.
_LEADING = (
    "\r\r\u094d\u094d\u09cd\u09cd\u0acd\u0acd\u0b4d\u0b4d\u0c4d\u0c4d\u0d4d\u0d4e\u1039\u1039\u17d2\u17d2"
    "\u1a60\u1a60\u1b44\u1b44\u1bab\u1bab\ua9c0\ua9c0\uaaf6\uaaf6\U00010a3f\U00010a3f\U00011000\U00011fff"
)
# Most normalizers keep all of these, so that one question settles them.
_HAN = slice(0x4E00, 0xA000)


class Normalizer:
    """The stage that applies `normalize`. Threads can share it.

    Unless it goes `by_grapheme`, an ASCII character that it keeps is never part of the cluster before.
    """

    def __init__(self, normalize: Callable[[str], str], by_grapheme: bool) -> None:
        self._normalize, self._lock = normalize, threading.Lock()
        self._flags = flags = _flag_joiners() | _MAY_CHANGE
        han = "".join(map(chr, range(_HAN.start, _HAN.stop)))
        if normalize(han) == han:
            flags[_HAN] = 0
        kept = [code for code in range(128) if normalize(chr(code)) == chr(code)]
        flags[kept] &= _JOINS_NEXT if by_grapheme else 0
        self._openers = cover_with_ranges(np.append(flags[:128], np.ones(128)))
        self._forget()

    def __call__(self, text: Text) -> Edits:
        rows = allocate_edits(text)
        rows = rows[: _find_clusters(self._flags, self._openers, text.data, text.edges, rows)]
        if not len(rows):
            return Edits(rows)
        clusters = gather(text.data, rows[:, START], rows[:, END])
        with self._lock:
            if self._seen.size > _MOST_REMEMBERED:
                self._forget()
            numbers = self._seen.add(clusters)
            self._learn()
            answers, replacements = self._answers, self._replacements
        return Edits(rows[: _keep_changed(answers, numbers, rows)], replacements)

    def _forget(self) -> None:
        self._seen, self._answered, self._used = StringTable(), 0, 0
        # For each cluster seen, its replacement's place and size. The place is -1 if it stays as it is.
        self._answers = np.empty((0, 2), np.int64)
        self._replacements = np.empty(SPARE, np.uint8)

    def _learn(self) -> None:
        """Ask the library about the clusters that are new."""
        answers, replacements = [], bytearray()
        for cluster in map(bytes.decode, self._seen.strings.tolist(self._answered)):
            normal = self._normalize(cluster)
            if normal != cluster:
                answers.append((self._used + len(replacements), len(normal.encode())))
                replacements += normal.encode()
                continue
            answers.append((-1, 0))
            if len(cluster) == 1:
                self._flags[ord(cluster)] &= _JOINS_PREVIOUS | _JOINS_NEXT
        if answers:
            self._answers = with_room(self._answers, self._seen.size)
            self._answers[self._answered : self._seen.size] = answers
            self._replacements = with_room(self._replacements, self._used + len(replacements) + SPARE)
            self._replacements[self._used : self._used + len(replacements)] = replacements
            self._answered, self._used = self._seen.size, self._used + len(replacements)


@cache
def _flag_joiners() -> Array:
    """Too many flags only make clusters longer. What BERT removes joins, since its neighbours then meet."""
    both = unicode.union([unicode.from_ranges(_JOINING), *map(unicode.with_property, ("Cf", "Cn"))])
    previous = [both, unicode.from_ranges(_LIKE_MARKS), *map(unicode.with_property, ("M", "C"))]
    following = [both, unicode.from_ranges(_LEADING)]
    flags = unicode.as_table(unicode.union(previous)) * np.uint8(_JOINS_PREVIOUS)
    flags[list(b"\t\n\r")] = 0
    return flags | unicode.as_table(unicode.union(following)) * np.uint8(_JOINS_NEXT)


@inlined
def _find_flagged(flags: Array, openers: Array, data: Array, at: int, end: int) -> int:
    while at < end:
        code, size = character_at(data, at)
        if flags[unsigned(code)]:
            return at
        at = at + size if size > 1 else skip_outside(openers, data, at + 1, end)
    return end


@kernel
def _find_clusters(flags: Array, openers: Array, data: Array, edges: Array, rows: Array) -> int:
    """Write the start and the end of each cluster that holds a flagged character. Returns their number."""
    count = 0
    for part in range(len(edges) - 1):
        end = edges[part + 1]
        at = _find_flagged(flags, openers, data, edges[part], end)
        while at < end:
            code, size = character_at(data, at)
            flag = flags[unsigned(code)]
            rows[count, START] = at
            if flag & _JOINS_PREVIOUS and at > edges[part]:
                rows[count, START] = previous_character(data, at)
            is_open, at = flag & _JOINS_NEXT, at + size
            while at < end:
                code, size = character_at(data, at)
                flag = flags[unsigned(code)]
                if not flag & _JOINS_PREVIOUS:
                    if not is_open:
                        break
                    is_open = 0
                is_open, at = is_open | flag & _JOINS_NEXT, at + size
            rows[count, END] = at
            at, count = _find_flagged(flags, openers, data, at, end), count + 1
    return count


@kernel
def _keep_changed(answers: Array, numbers: Array, rows: Array) -> int:
    kept = 0
    for index in range(len(rows)):
        source, size = answers[numbers[index], 0], answers[numbers[index], 1]
        rows[kept, START], rows[kept, END] = rows[index, START], rows[index, END]
        rows[kept, SOURCE], rows[kept, SIZE] = source, size
        kept += source >= 0
    return kept
