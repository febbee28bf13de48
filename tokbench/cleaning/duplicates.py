"""Repeated records, and repeated paragraphs of prose."""

import re
from collections.abc import Iterable

import numpy as np
from xxhash import xxh3_128_digest

from tokbench.cleaning.rules import CHAPTER_TITLE, SENTENCE_ENDS
from tokbench.extras import require

# Shorter text recurs by right: a couplet, a formula, "What do you mean?". This is 25 Chinese characters.
_LEAST_CHARACTERS, _LEAST_BYTES = 60, 75
# A block of short lines may be a refrain, up to this many characters.
_LONGEST_REFRAIN = 600
# A block with fewer and shorter lines than this may be a stanza or a conversation.
_MOST_LINES, _MEAN_PARAGRAPH_BYTES = 50, 120
_WIDEST_WRAP, _LONGEST_WRAPPED = 160, 4000
_BLANK_LINE = re.compile("\n\n")
_SENTENCE_END = f"[{''.join(sorted(SENTENCE_ENDS))}]"
_FINISHED_LINE = re.compile(f"(?m)^.++(?:(?<={_SENTENCE_END})|(?<=.{{{_WIDEST_WRAP + 1}}}))")
# Verse starts its lines with capitals, and wrapped prose goes on in mid-sentence.
_RUN_ON_LINE = re.compile(r"\n(?<=[\w,]\n) *[a-z]")
_SPEAKER = re.compile(r"""(?:\[[^\]]{1,30}\] ?)?[^\s:：，。,.]{1,12}(?: \w{1,12})?[:：](?! ?["“「『‘'])""")

_SIMILARITY, _PERMUTATIONS, _BANDS = 0.8, 128, 16

_HASH_BYTES = 16

# The start and the end of a part of a text.
Span = tuple[int, int]


def take_fingerprint(text: str, near: bool, messages: str = "") -> bytes:
    """A hash, followed by a MinHash signature if `near` duplicates are wanted. A chat's `messages` count too.

    It is empty for a text that is too short to be a duplicate.
    """
    text = text.strip()
    least = _LEAST_CHARACTERS if text.isascii() else _LEAST_BYTES
    if len(text) < least and len(text.encode()) < least:
        return b""
    # Python holds Chinese text in two bytes a character, so this encoding is a mere copy.
    digest = xxh3_128_digest((text + messages).encode("utf-16"))
    return digest + _compute_minhash(text) if near else digest


def find_paragraphs(text: str) -> list[Span]:
    """A line of a wrapped paragraph, a song or a dialogue is not one."""
    spans, start = [], 0
    last = len(text) - 1 if text.endswith("\n") else len(text)
    ends = [*map(re.Match.start, _BLANK_LINE.finditer(text, 0, last)), last]
    for end in ends:
        if text.find("\n", start, end) < 0:
            if _FINISHED_LINE.match(text, start, end):
                spans.append((start, end))
        elif end - start < _LONGEST_WRAPPED and _RUN_ON_LINE.search(text, start, end):
            spans.append((start, end))
        else:
            spans += _split_block(text, start, end, alone=len(ends) == 1)
        start = end + 2
    return spans


def may_recur(paragraph: str) -> bool:
    """A chapter's title is in the contents too, and a speaker may say the same thing again."""
    return len(paragraph) < _WIDEST_WRAP and bool(CHAPTER_TITLE.match(paragraph) or _SPEAKER.match(paragraph))


class Seen:
    """The fingerprints met so far."""

    def __init__(self) -> None:
        self._hashes: set[bytes] = set()
        # Each bucket keeps only its first signature. Texts that share a template crowd a few buckets, which
        # would make the search quadratic, whereas true near duplicates also meet in buckets of their own.
        self._buckets: dict[int, bytes] = {}

    def find_repeats(self, fingerprints: Iterable[bytes]) -> dict[int, str]:
        """Take these in. Returns the index of each that is not new, with its rule's name."""
        repeats = {}
        for index, found in enumerate(fingerprints):
            if not found:
                continue
            digest, signature = found[:_HASH_BYTES], found[_HASH_BYTES:]
            if digest in self._hashes:
                repeats[index] = "duplicate"
            elif signature and self._resembles_earlier(signature):
                repeats[index] = "near-duplicate"
            else:
                self._hashes.add(digest)
        return repeats

    def _resembles_earlier(self, signature: bytes) -> bool:
        """If it does not, it is kept for comparison with later ones."""
        width = len(signature) // _BANDS
        bands = [hash(signature[start : start + width]) for start in range(0, len(signature), width)]
        if candidates := {self._buckets[band] for band in bands if band in self._buckets}:
            others = np.frombuffer(b"".join(candidates), np.uint32).reshape(-1, _PERMUTATIONS)
            agreements = (others == np.frombuffer(signature, np.uint32)).sum(axis=1)
            if agreements.max() >= _SIMILARITY * _PERMUTATIONS:
                return True
        for band in bands:
            self._buckets.setdefault(band, signature)
        return False


def _split_block(text: str, start: int, end: int, alone: bool) -> list[Span]:
    """Its lines, if most of them are paragraphs; or else the block, unless it may be a refrain."""
    lines = text.count("\n", start, end) + 1
    titled = CHAPTER_TITLE.match(text, start, end) is not None
    large = lines > _MOST_LINES or len(text[start:end].encode()) >= lines * _MEAN_PARAGRAPH_BYTES
    if alone or titled or large:
        finished = list(map(re.Match.span, _FINISHED_LINE.finditer(text, start, end)))
        if 2 * (len(finished) + titled) > lines:
            return finished
    return [(start, end)] if end - start > _LONGEST_REFRAIN else []


def _compute_minhash(text: str) -> bytes:
    text = " ".join(text.lower().split())
    # Three Chinese characters say about as much as five letters.
    length = 3 if len(text.encode()) > 2 * len(text) else 5
    minhash = require("rensa", "minhash").RMinHash(_PERMUTATIONS, 0)
    minhash.update([text[start : start + length] for start in range(len(text) - length + 1)])
    return np.array(minhash.digest(), np.uint32).tobytes()
