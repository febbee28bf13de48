"""Find the phrases on which tokenizers disagree most."""

import re
from collections.abc import Iterable

import numpy as np

from tokbench.arrays import TextBlock
from tokbench.evaluation.sampling import Sample
from tokbench.tokenizers import Tokenizer

PASSAGES = 3
_CANDIDATES = 300
_SHORTEST, _LONGEST = 30, 57  # In bytes: ten to nineteen Han characters, or up to a line of English.
_PHRASE = re.compile(r"[^\s”’」』][^\n。！？；]*[。！？；]?")


def find_disputed(tokenizers: Iterable[Tokenizer], sample: Sample) -> list[str]:
    """Of some phrases from across the sample, those with the most cuts that only some tokenizers make."""
    units = np.argsort(sample.hashes)[:_CANDIDATES].tolist()
    phrases = list(dict.fromkeys(_pick_phrase(sample.text[index]) for index in units))
    phrases = _drop_short([phrase for phrase in phrases if phrase])
    if not phrases:
        return []
    block = TextBlock.of(phrases)
    votes, voters = np.zeros(len(block.data) + 1, np.int64), 0
    for tokenizer in tokenizers:
        votes[tokenizer.align(block).starts] += 1  # An index that repeats still adds just one.
        voters += 1
    # At each place between characters, how many pairs of tokenizers differ.
    begins = block.starts_character
    pairs = (votes * (voters - votes))[:-1] * begins
    pairs[block.offsets[:-1]] = 0
    scores = np.add.reduceat(pairs, block.offsets[:-1]) / np.add.reduceat(begins, block.offsets[:-1])
    return [phrases[index] for index in np.argsort(-scores, kind="stable")[:PASSAGES] if scores[index]]


def _drop_short(phrases: list[str]) -> list[str]:
    """The phrases that are long enough to show, or all of them if none is."""
    return [phrase for phrase in phrases if len(phrase.encode()) >= _SHORTEST] or phrases


def _pick_phrase(text: str) -> str:
    """A sentence from the middle, cut short at a space or a comma if it is too long."""
    found = _drop_short(_PHRASE.findall(text) or [""])
    phrase = found[len(found) // 2]
    short = phrase.encode()[:_LONGEST].decode(errors="ignore")
    end = max(short.rfind(" "), short.rfind("，"))
    return short[:end] if short != phrase and end > len(short) // 2 else short.rstrip()
