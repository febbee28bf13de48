"""A vocabulary's statistics, search and audits."""

import re
from collections import Counter
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from tokbench.arrays import Offsets, lengths_of
from tokbench.checks import match_choice
from tokbench.conversion.merging import Merger
from tokbench.corpus import CorpusLike, read_corpus
from tokbench.display import readable
from tokbench.scripts import PARTIAL, name_scripts
from tokbench.tokenizers import TokenizerLike, load
from tokbench.tokenizers.alphabet import parse_spelling, to_alphabet
from tokbench.tokenizers.model import BPE
from tokbench.tokenizers.usage import count_usage

SPECIAL, VACANT = "Special", "Not in use"
ORDERS = ("id", "longest", "shortest")

# As our tables show white space, and as byte-level files spell it.
_SHOWN_SPACES = str.maketrans("␣↵⇥ĠĊ", " \n\t \n")
_ESCAPE = re.compile(r"\\(r|x[0-9a-f]{2}|u[0-9a-f]{4}|U000[0-9a-f]{5})")
_NEVER_IN_UTF8 = {0xC0, 0xC1, *range(0xF5, 0x100)}
# A token may need a neighbour: to continue a word, to escape a prefix space, or to keep a space of its own.
_SURROUNDINGS = [
    *(("", ""), ("1", ""), ("。", ""), ("", " x"), ("x", " x"), ("x", "x"), ("\n", "\n"), ("中", "")),
    *((stem, "") for stem in ("x", "qz", "zq1", "ж", "ψ", "の", "©")),
]


@dataclass(frozen=True)
class Entry:
    id: int
    piece: str
    # Its bytes, in hexadecimal.
    hex: str
    script: str
    # How often it occurred in training, if the kind keeps that.
    count: int | None


@dataclass(frozen=True)
class Found:
    """How many tokens answer to something, and the first few."""

    count: int
    entries: list[Entry]


@dataclass(frozen=True)
class Statistics:
    kind: str
    vocab_size: int
    special_tokens: dict[str, int]
    # Lengths leave out special tokens, and those in characters leave out partial characters too.
    mean_bytes: float
    mean_characters: float
    lengths: dict[int, int]
    scripts: dict[str, int]
    longest: list[Entry]


@dataclass(frozen=True)
class Use:
    corpus: str
    tokens: int
    unused: Found


@dataclass(frozen=True)
class Overlap:
    """Tokens are the same if they spell the same bytes."""

    shared: int
    jaccard: float
    only_here: Found
    only_there: Found


@dataclass(frozen=True)
class Audit:
    statistics: Statistics
    unreachable: Found
    partial_characters: Found
    # None for a vocabulary that doesn't spell characters in bytes at all.
    missing_bytes: list[int] | None
    use: Use | None
    overlap: Overlap | None

    def to_json(self) -> dict[str, Any]:
        fields = asdict(self)
        return dict(fields.pop("statistics")) | fields


class VocabularyIndex:
    """A tokenizer's vocabulary, indexed for questions. `limit` bounds the entries listed, never a count."""

    def __init__(self, tokenizer: TokenizerLike) -> None:
        self.tokenizer = load(tokenizer)

    @cached_property
    def scripts(self) -> list[str]:
        """Each id's script."""
        table = self.tokenizer.token_bytes
        names = [name if data else VACANT for name, data in zip(name_scripts(table), table, strict=True)]
        for id in self.tokenizer.special_tokens.values():
            names[id] = SPECIAL
        return names

    def statistics(self, limit: int = 10) -> Statistics:
        tokenizer, ids = self.tokenizer, self._ordinary
        whole = [len(tokenizer.token_bytes[id].decode()) for id in ids if self.scripts[id] != PARTIAL]
        return Statistics(
            tokenizer.kind,
            tokenizer.vocab_size,
            dict(tokenizer.special_tokens),
            int(tokenizer.token_lengths[ids].sum()) / max(len(ids), 1),
            sum(whole) / max(len(whole), 1),
            dict(sorted(Counter(whole).items())),
            dict(Counter(self.scripts).most_common()),
            list(map(self._describe, self._sort(ids, "longest")[:limit])),
        )

    def search(
        self,
        query: str = "",
        *,
        script: str | None = None,
        order: str = "id",
        offset: int = 0,
        limit: int = 50,
    ) -> Found:
        """The tokens that hold `query`, in any letter case. The token that has it as its id comes first,
        and in the order of ids, so does the token that is the query."""
        order = match_choice("order", order, ORDERS)
        text, ids = self._find_matches(query)
        ids = self._sort(ids, order)
        numbered = int(query.strip()) if re.fullmatch(r"\s*\d{1,9}\s*", query) else None
        exact = [self.tokenizer.token_to_id(text) if order == "id" else None, numbered]
        if first := [id for id in dict.fromkeys(exact) if id is not None and id < self.tokenizer.vocab_size]:
            ids = first + [id for id in ids if id not in first]
        if script:
            scripts, wanted = self.scripts, match_choice("script", script, self.scripts)
            ids = [id for id in ids if scripts[id] == wanted]
        return Found(len(ids), list(map(self._describe, ids[offset : offset + limit])))

    def unreachable(self, limit: int = 10) -> Found:
        """Tokens that their own text doesn't give, alone or among neighbours. Single bytes are exempt."""
        table, pieces = self.tokenizer.token_bytes, self.tokenizer.tokens
        whole = [id for id in self._ordinary if self.scripts[id] != PARTIAL]
        ids = np.array([id for id in whole if len(table[id]) > 1 or pieces[id][:3] != "<0x"], np.int64)
        # A token that training counted has been reached.
        reached = np.array([bool(self.tokenizer.token_count(id)) for id in range(len(table))])
        for before, after in _SURROUNDINGS:
            texts = [before + table[id].decode() + after for id in ids.tolist()]
            reached[self.tokenizer.encode_batch(texts).ids] = True
            ids = ids[~reached[ids]]
        return self._as_found(sorted(ids.tolist() + self._find_unreachable_partial()), limit)

    def partial_characters(self, limit: int = 10) -> Found:
        """Tokens that are not whole characters. The longest come first."""
        return self._as_found(self._sort(self._find_script(PARTIAL), "longest"), limit)

    def missing_bytes(self) -> list[int] | None:
        """The bytes of UTF-8 that have no token, or None if no token is part of a character."""
        if PARTIAL not in self.scripts:
            return None
        return sorted(set(range(256)) - _NEVER_IN_UTF8 - set(self._byte_ids))

    def use(self, corpus: CorpusLike, limit: int = 10) -> Use:
        corpus = read_corpus(corpus)
        counts = count_usage(self.tokenizer, corpus).counts
        # Bytes are a safety net that is seldom used, so they make poor examples.
        unused = sorted(
            (id for id in self._ordinary if not counts[id]), key=set(self._byte_ids.values()).__contains__
        )
        return Use(corpus.name, int(counts.sum()), self._as_found(unused, limit))

    def overlap(self, other: TokenizerLike, limit: int = 10) -> Overlap:
        there = VocabularyIndex(other)
        ours, theirs = self._index_spellings(), there._index_spellings()
        shared = len(ours.keys() & theirs.keys())
        return Overlap(
            shared,
            shared / max(len(ours) + len(theirs) - shared, 1),
            self._as_found([id for data, id in ours.items() if data not in theirs], limit),
            there._as_found([id for data, id in theirs.items() if data not in ours], limit),
        )

    @cached_property
    def _ordinary(self) -> list[int]:
        return [id for id, script in enumerate(self.scripts) if script not in (SPECIAL, VACANT)]

    @cached_property
    def _byte_ids(self) -> dict[int, int]:
        table = self.tokenizer.token_bytes
        return {table[id][0]: id for id in self._ordinary if len(table[id]) == 1}

    @cached_property
    def _searched(self) -> list[str]:
        """Each token's name and its text, so that both `▁the` and ` the` find it."""
        texts = (data.decode(errors="ignore") for data in self.tokenizer.token_bytes)
        return [f"{name}\0{text}".casefold() for name, text in zip(self.tokenizer.tokens, texts, strict=True)]

    @cached_property
    def _characters(self) -> Offsets:
        return lengths_of([data.decode(errors="ignore") for data in self.tokenizer.token_bytes])

    def _find_matches(self, query: str) -> tuple[str, list[int]]:
        """The first reading of `query` that tokens hold, and their ids.

        It is read as typed, then as a table shows a token (`␣the`), then as a byte-level file does (`Ġthe`).
        """
        shown = _ESCAPE.sub(lambda match: match[0].encode().decode("unicode_escape"), query)
        readings = [query, shown.removeprefix("◌").translate(_SHOWN_SPACES)]
        if self._is_in_byte_alphabet:
            readings.append(readable(parse_spelling(query)))
        for text in dict.fromkeys(reading or query for reading in readings):
            folded = text.casefold()
            if ids := [id for id, searched in enumerate(self._searched) if folded in searched]:
                return text, ids
        return query, []

    @cached_property
    def _is_in_byte_alphabet(self) -> bool:
        model, space = self.tokenizer.model, self.tokenizer.token_to_id(" ")
        return model is not None and space is not None and model.tokens[space] == to_alphabet(b" ")

    def _sort(self, ids: list[int], order: str) -> list[int]:
        """Longer means more characters, and then more bytes."""
        if order == "id":
            return ids
        chosen = np.array(ids, np.int64)
        lengths = self._characters[chosen] << 32 | self.tokenizer.token_lengths[chosen]
        return [*chosen[np.argsort(-lengths if order == "longest" else lengths, kind="stable")].tolist()]

    def _find_script(self, script: str) -> list[int]:
        return [id for id, name in enumerate(self.scripts) if name == script]

    def _index_spellings(self) -> dict[bytes, int]:
        return {self.tokenizer.token_bytes[id]: id for id in self._ordinary}

    def _find_unreachable_partial(self) -> list[int]:
        """Part of a character is no text to encode, so the merges are run on its bytes."""
        table, model = self.tokenizer.token_bytes, self.tokenizer.model
        ids = [id for id in self._find_script(PARTIAL) if len(table[id]) > 1]
        if (
            not (ids and isinstance(model, BPE))
            or model.ignore_merges
            or model.has_affixes
            or self.missing_bytes()
        ):
            return []
        merger = Merger(model)
        return [id for id in ids if len(merger.merge(model.tokens[id])[0]) > 1]

    def _as_found(self, ids: list[int], limit: int) -> Found:
        return Found(len(ids), list(map(self._describe, ids[:limit])))

    def _describe(self, id: int) -> Entry:
        tokenizer = self.tokenizer
        data = tokenizer.token_bytes[id]
        return Entry(id, tokenizer.tokens[id], data.hex(), self.scripts[id], tokenizer.token_count(id))


def audit(
    tokenizer: TokenizerLike,
    *,
    corpus: CorpusLike | None = None,
    against: TokenizerLike | None = None,
    limit: int = 10,
) -> Audit:
    """A vocabulary's statistics and faults; also its use on a `corpus` and its overlap with another."""
    vocabulary = VocabularyIndex(tokenizer)
    overlap = None if against is None else vocabulary.overlap(against, limit)
    use = None if corpus is None else vocabulary.use(corpus, limit)
    return Audit(
        vocabulary.statistics(limit),
        vocabulary.unreachable(limit),
        vocabulary.partial_characters(limit),
        vocabulary.missing_bytes(),
        use,
        overlap,
    )
