"""What a tokenizer does to text that doesn't come back whole, and how often."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from tokbench.arrays import (
    AlignedBatch,
    Mask,
    Offsets,
    TextBlock,
    code_points,
    count_shared,
    lengths_of,
    spans_to_indices,
)
from tokbench.tokenizers import Tokenizer
from tokbench.tokenizers.spans import character_offsets

_CODE_BITS = 21


@dataclass
class Damage:
    """What a round trip did to some text. That of consecutive blocks adds up, in order."""

    unknown: Counter[str] = field(default_factory=Counter)
    missing: Counter[str] = field(default_factory=Counter)
    added: Counter[str] = field(default_factory=Counter)
    # The first place where the text differs: as it was, and as it came back.
    example: tuple[str, str] | None = None
    characters: int = 0
    # The documents that begin in this text. In running text they are lines.
    documents: int = 0
    documents_changed: int = 0
    unit: str = "document"
    # A document that spans blocks must count once, so it matters whether those at the edges changed.
    continuation_changed: bool = False
    last_changed: bool = False

    def count_documents(self, failed: Mask, begins: Mask) -> None:
        """For each row, whether it changed, and whether it begins a document rather than continues one."""
        changed = np.logical_or.reduceat(failed, np.append(0, np.flatnonzero(begins[1:]) + 1))
        self.documents, self.documents_changed = int(begins.sum()), int(changed.sum())
        self.continuation_changed, self.last_changed = bool(changed[0] and not begins[0]), bool(changed[-1])

    def __add__(self, other: "Damage") -> "Damage":
        counted_twice = self.last_changed and other.continuation_changed
        return Damage(
            self.unknown + other.unknown,
            self.missing + other.missing,
            self.added + other.added,
            self.example or other.example,
            self.characters + other.characters,
            self.documents + other.documents,
            self.documents_changed + other.documents_changed - counted_twice,
            self.unit if self.unit == other.unit else "document",
            self.continuation_changed or (other.continuation_changed and not self.documents),
            other.last_changed or (self.last_changed and not other.documents),
        )

    @property
    def lossless(self) -> bool:
        return not self.documents_changed

    @property
    def round_trip_rate(self) -> float:
        return (self.documents - self.documents_changed) / self.documents

    @property
    def unknown_rate(self) -> float:
        return self.unknown.total() / self.characters

    @property
    def characters_lost(self) -> int:
        return self.unknown.total() + self.missing.total()

    @property
    def lost_rate(self) -> float:
        return self.characters_lost / self.characters


def assess(
    tokenizer: Tokenizer, block: TextBlock, texts: list[str], decoded: list[str], aligned: AlignedBatch
) -> tuple[Mask, Damage]:
    """Which of the block's rows, `texts`, differ from what they were decoded to, and how."""
    if decoded == texts:
        return np.zeros(len(texts), np.bool_), Damage()
    failed = np.fromiter(map(str.__ne__, texts, decoded), np.bool_, len(texts))
    indices = np.flatnonzero(failed)
    before, after = ([rows[index] for index in indices.tolist()] for rows in (texts, decoded))
    damage = Damage(example=_find_difference(before[0], after[0]))

    keys = _key_characters(before)
    if tokenizer.unk_id is not None and (unknown := np.flatnonzero(aligned.ids == tokenizer.unk_id)).size:
        hidden = flag_unknown(tokenizer, block, aligned)[np.repeat(failed, lengths_of(texts))]
        damage.unknown, keys = _count_characters(keys[hidden]), keys[~hidden]
        # What an unknown token decodes to is not text that was added.
        mark, marks = tokenizer.decode([tokenizer.unk_id]), np.diff(np.searchsorted(unknown, aligned.offsets))
        after = [text.replace(mark, "", n) for text, n in zip(after, marks[indices].tolist(), strict=True)]
    damage.missing, damage.added = _diff_characters(keys, _key_characters(after))
    return failed, damage


def flag_unknown(tokenizer: Tokenizer, block: TextBlock, aligned: AlignedBatch) -> Mask:
    """Which of the block's characters lie under an unknown token."""
    tokens = np.flatnonzero(aligned.ids == (-1 if tokenizer.unk_id is None else tokenizer.unk_id))
    starts = aligned.starts[tokens]
    hidden = np.zeros(len(block.data), np.bool_)
    hidden[spans_to_indices(starts, aligned.ends[tokens] - starts)] = True
    return hidden[character_offsets(block)[:-1]]


def _key_characters(texts: list[str]) -> Offsets:
    """Each character's code point, under the number of its text."""
    keys: Offsets = np.repeat(np.arange(len(texts)) << _CODE_BITS, lengths_of(texts))
    keys |= code_points("".join(texts))
    return keys


def _diff_characters(before: Offsets, after: Offsets) -> tuple[Counter[str], Counter[str]]:
    """The characters of which a text had more before, and those of which it has more after."""
    sides = np.sort(np.concatenate([before << 1, after << 1 | 1]))
    if not len(sides):
        return Counter(), Counter()
    keys = sides >> 1
    firsts = np.flatnonzero(np.append(True, keys[1:] != keys[:-1]))
    gain = 2 * np.add.reduceat(sides & 1, firsts) - np.diff(firsts, append=len(keys))
    changed = np.flatnonzero(gain)
    keys, gain = keys[firsts[changed]], gain[changed]
    return _count_characters(np.repeat(keys, (-gain).clip(0))), _count_characters(
        np.repeat(keys, gain.clip(0))
    )


def _count_characters(keys: Offsets) -> Counter[str]:
    codes, counts = np.unique(keys & ((1 << _CODE_BITS) - 1), return_counts=True)
    return Counter(dict(zip(map(chr, codes.tolist()), counts.tolist(), strict=True)))


def _find_difference(before: str, after: str) -> tuple[str, str]:
    if before.strip() != after.strip():  # A change among the words shows more than a lost indent does.
        before, after = before.strip(), after.strip()
    at = count_shared(before, after)
    start, end = max(at - 8, 0), at + 12
    return _clip(before, start, end), _clip(after, start, end)


def _clip(text: str, start: int, end: int) -> str:
    return text[start:end] + "…" if len(text) > end else text[start:]
