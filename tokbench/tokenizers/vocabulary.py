"""What `char` and `word` share: cut the text into units, count them, and look each one up."""

import re
from abc import abstractmethod
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from tokbench.arrays import AlignedBatch, Ids, Offsets, TextBlock, TokenBatch, offsets_of
from tokbench.corpus import Corpus, read_entries
from tokbench.errors import TokbenchError
from tokbench.tokenizers.base import JsonTokenizer
from tokbench.tokenizers.kind import Option, too_small

SHARED_OPTIONS = {
    "lowercase": Option(bool, False, "Lower-case the text first"),
    "letters_only": Option(bool, False, "Treat all but letters as spaces"),
    "stop_words": Option(read_entries, (), "A file of tokens to leave out, one a line"),
    "min_freq": Option(int, 1, "Leave out of the vocabulary what is rarer than this"),
}
LEFT_OUT = -1


@dataclass(frozen=True)
class Rules:
    """How text is prepared and cut. `dictionary` holds lines of a jieba user dictionary."""

    lowercase: bool = False
    letters_only: bool = False
    left_out: Sequence[str] = ()
    dictionary: Sequence[str] = ()

    def prepare(self, text: str) -> str:
        """Character for character, so that a position in the result is a position in `text`."""
        if self.lowercase:
            text = text.replace("İ", "i").lower()  # The only letter whose lower case is longer.
        if self.letters_only:
            import regex

            text = regex.sub(r"[^\p{L}\p{M} ]", " ", text)
        return text


@dataclass(frozen=True)
class Units:
    """A block cut into units. `batch` holds indices into `types`, which are in order of first appearance."""

    types: list[str]
    batch: TokenBatch


@dataclass(frozen=True)
class Vocabulary:
    """By id: each token, its uses, and the documents that hold it. The first special is the unknown token."""

    tokens: list[str] = field(default_factory=list)
    frequencies: list[int] = field(default_factory=list)
    document_frequencies: list[int] = field(default_factory=list)
    special_ids: list[int] = field(default_factory=list)
    documents: int = 0


class VocabularyTokenizer(JsonTokenizer):
    def __init__(self, rules: Rules, vocabulary: Vocabulary) -> None:
        self.rules = rules
        self.vocabulary = vocabulary

    @abstractmethod
    def cut(self, block: TextBlock) -> Units: ...

    @abstractmethod
    def spans(self, block: TextBlock, units: Units) -> tuple[Offsets, Offsets]:
        """The byte at which each unit starts, and at which it ends."""

    @classmethod
    def train(
        cls,
        corpus: Corpus,
        rules: Rules,
        specials: Sequence[str],
        *,
        size: int | None,
        min_freq: int,
        order: str = "frequency",
        specials_at: str = "start",
    ) -> Self:
        if not specials or len(set(specials)) < len(specials):
            raise TokbenchError(
                "Special tokens must differ, and there must be at least one: the unknown token."
            )
        if size is not None and size <= len(specials):
            raise too_small(size, len(specials) + 1)
        rules = replace(
            rules, left_out=sorted({unit.lower() if rules.lowercase else unit for unit in rules.left_out})
        )
        uses, holders = cls(rules, Vocabulary())._count(corpus)
        for unit in rules.left_out:
            del uses[unit]
        # The sort is stable, so ties stay in order of first appearance.
        units = [unit for unit, count in uses.most_common() if count >= min_freq][
            : size and size - len(specials)
        ]
        if not units:
            raise TokbenchError(f"These options leave no token of {corpus.name}. Loosen them.")
        if order == "sorted":
            units.sort()
        at = 0 if specials_at == "start" else len(units)

        def with_specials(values: list[Any], inserted: Sequence[Any]) -> list[Any]:
            return [*values[:at], *inserted, *values[at:]]

        zeros = [0] * len(specials)
        vocabulary = Vocabulary(
            with_specials(units, specials),
            with_specials([uses[unit] for unit in units], zeros),
            with_specials([holders[unit] for unit in units], zeros),
            list(range(at, at + len(specials))),
            corpus.summary.documents,
        )
        return cls(rules, vocabulary)

    @classmethod
    def restore(cls, state: dict[str, Any]) -> Self:
        rules, vocabulary = Rules(**state["rules"]), Vocabulary(**state["vocabulary"])
        "".join([*vocabulary.tokens, *rules.left_out, *rules.dictionary]).encode()  # All must be text.
        counts = np.array([vocabulary.frequencies, vocabulary.document_frequencies], np.int64)
        ids = range(len(vocabulary.tokens))
        if counts.shape != (2, len(ids)) or not all(
            type(id) is int and id in ids for id in vocabulary.special_ids
        ):
            raise ValueError("its lists don't agree")
        return cls(rules, vocabulary)

    def state(self) -> dict[str, Any]:
        return {"rules": asdict(self.rules), "vocabulary": vars(self.vocabulary)}

    def encode_text(self, text: str) -> list[int]:
        ids: list[int] = self.encode_block(TextBlock.of([text])).ids.tolist()
        return ids

    def encode_block(self, block: TextBlock) -> TokenBatch:
        return self._look_up(self.cut(block))[0]

    def locate(self, block: TextBlock) -> AlignedBatch:
        units = self.cut(block)
        (batch, kept), (starts, ends) = self._look_up(units), self.spans(block, units)
        return AlignedBatch(batch.ids, batch.offsets, starts[kept], ends[kept])

    def align(self, block: TextBlock) -> AlignedBatch:
        return self.locate(block)

    def list_token_bytes(self) -> list[bytes]:
        return list(map(str.encode, self.vocabulary.tokens))

    def list_tokens(self) -> list[str]:
        return self.vocabulary.tokens

    def list_scores(self) -> Sequence[float]:
        return self.vocabulary.frequencies

    @property
    def vocab_size(self) -> int:
        return len(self.vocabulary.tokens)

    @property
    def special_tokens(self) -> dict[str, int]:
        return {self.vocabulary.tokens[id]: id for id in self.vocabulary.special_ids}

    @property
    def unk_id(self) -> int:
        return self.vocabulary.special_ids[0]

    def token_count(self, token: str | int) -> int:
        return self._statistic(self.vocabulary.frequencies, token)

    def document_count(self, token: str | int) -> int:
        """How many training documents hold the token."""
        return self._statistic(self.vocabulary.document_frequencies, token)

    def _statistic(self, values: list[int], token: str | int) -> int:
        id = self.token_to_id(token) if isinstance(token, str) else token
        if id is None:
            return 0
        self._check_id(id)
        return values[id]

    @cached_property
    def _unit_ids(self) -> dict[str, int]:
        """A special token's name is not here: in a text it is ordinary characters."""
        specials = set(self.vocabulary.special_ids)
        ids = {token: id for id, token in enumerate(self.vocabulary.tokens) if id not in specials}
        return ids | dict.fromkeys(self.rules.left_out, LEFT_OUT)

    def _look_up(self, units: Units) -> tuple[TokenBatch, NDArray[np.bool_] | slice]:
        """The ids, and which of the units they are."""
        known, unknown = self._unit_ids.get, self.unk_id
        table: Ids = np.array([known(unit, unknown) for unit in units.types], np.int32)
        ids = table[units.batch.ids]
        if LEFT_OUT not in table:
            return TokenBatch(ids, units.batch.offsets), slice(None)
        kept = ids != LEFT_OUT
        return TokenBatch(ids[kept], offsets_of(kept)[units.batch.offsets]), kept

    def _count(self, corpus: Corpus) -> tuple[Counter[str], Counter[str]]:
        uses: Counter[str] = Counter()
        holders: Counter[str] = Counter()
        for types, *counts in corpus.map(self._count_block, "Counting", holds_gil=self.holds_gil):
            for total, count in zip((uses, holders), counts, strict=True):
                total.update(dict(zip(types, count.tolist(), strict=True)))
        return uses, holders

    def _count_block(self, block: TextBlock) -> tuple[list[str], Offsets, Offsets]:
        units = self.cut(block)
        ids, size = units.batch.ids, len(units.types)
        pairs = np.sort(np.repeat(np.arange(len(block)) << 32, units.batch.lengths) | ids)
        distinct = pairs[np.diff(pairs, prepend=-1) != 0] & 0xFFFFFFFF
        return units.types, np.bincount(ids, minlength=size), np.bincount(distinct, minlength=size)


def code_points(text: str) -> NDArray[np.uint32]:
    return np.frombuffer(text.encode("utf-32-le"), "<u4")


def unescape(value: Any) -> str:
    r"""Characters for an option, where a shell makes `\n`, `\r` and `\t` hard to type."""
    escapes = {"n": "\n", "r": "\r", "t": "\t", "\\": "\\"}
    return re.sub(r"\\([nrt\\])", lambda match: escapes[match[1]], "".join(value))
