"""What `char` and `word` share: cut the text into units, count them, and look each one up."""

import pickle
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property, lru_cache
from itertools import count, repeat
from typing import Any, Self

import numpy as np

from tokbench.arrays import AlignedBatch, Ids, Mask, Offsets, TextBlock, TokenBatch, offsets_of
from tokbench.parallel import ordered_map
from tokbench.tokenizers.json_tokenizer import JsonTokenizer

LEFT_OUT = -1

# The arrays for this much text stay in the processor's cache.
_PART_BYTES = 1 << 20


class _LettersOnly(dict[int, int]):
    """A table for `str.translate`, filled as it is used. Marks stay, since many scripts spell with them."""

    @cached_property
    def _letter(self) -> Any:
        import regex  # Its Unicode doesn't change with Python's version.

        return regex.compile(r"[\p{L}\p{M}]")

    def __missing__(self, code: int) -> int:
        self[code] = code if self._letter.match(chr(code)) else ord(" ")
        return self[code]


_LETTERS_ONLY = _LettersOnly()


@dataclass(frozen=True)
class Preprocessing:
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
            text = text.translate(_LETTERS_ONLY)
        return text


@dataclass(frozen=True)
class Units:
    """A block cut into units. `batch` holds indices into `types`, which are in order of first appearance."""

    types: list[str]
    batch: TokenBatch


@dataclass(frozen=True)
class TokenCounts:
    """By id: each token, its uses, and the documents that hold it. The first special is the unknown token."""

    tokens: list[str] = field(default_factory=list)
    frequencies: list[int] = field(default_factory=list)
    document_frequencies: list[int] = field(default_factory=list)
    special_ids: list[int] = field(default_factory=list)
    documents: int = 0


class VocabularyTokenizer(JsonTokenizer):
    def __init__(self, rules: Preprocessing, vocabulary: TokenCounts) -> None:
        self.rules = rules
        self.vocabulary = vocabulary

    @abstractmethod
    def split(self, text: str) -> Iterable[str]:
        """One prepared text's units. `cut` gives the same for many texts, at a higher fixed cost."""

    @abstractmethod
    def cut(self, block: TextBlock) -> Units: ...

    @abstractmethod
    def spans(self, block: TextBlock, units: Units) -> tuple[Offsets, Offsets]:
        """The byte at which each unit starts, and at which it ends."""

    @classmethod
    def restore(cls, state: dict[str, Any]) -> Self:
        rules, vocabulary = Preprocessing(**state["rules"]), TokenCounts(**state["vocabulary"])
        # This raises for any entry that is not valid text.
        "".join([*vocabulary.tokens, *rules.left_out, *rules.dictionary]).encode()
        counts = np.array([vocabulary.frequencies, vocabulary.document_frequencies], np.int64)
        ids = range(len(vocabulary.tokens))
        specials = [type(id) is int and id in ids for id in vocabulary.special_ids]
        if counts.shape != (2, len(ids)) or not specials or not all(specials):
            raise ValueError("its lists don't agree")
        return cls(rules, vocabulary)

    def state(self) -> dict[str, Any]:
        return {"rules": asdict(self.rules), "vocabulary": vars(self.vocabulary)}

    def encode_text(self, text: str) -> list[int]:
        ids = list(map(self._unit_ids.get, self.split(self.rules.prepare(text)), repeat(self.unk_id)))
        return [id for id in ids if id != LEFT_OUT] if self.rules.left_out else ids

    def encode_block(self, block: TextBlock) -> TokenBatch:
        if len(block.data) <= 2 * _PART_BYTES:
            return self._encode_part(block)
        batches = ordered_map(
            self._encode_part, block.parts(_PART_BYTES), holds_gil=self.holds_gil, local=True
        )
        return TokenBatch.join(list(batches))

    def _encode_part(self, block: TextBlock) -> TokenBatch:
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
        return self._look_up_count(self.vocabulary.frequencies, token)

    def document_count(self, token: str | int) -> int:
        """How many training documents hold the token."""
        return self._look_up_count(self.vocabulary.document_frequencies, token)

    def __reduce__(self) -> tuple[Any, ...]:
        """It is sent with every shard. Packed, a large vocabulary is unpickled once in each worker."""
        return _unpack, (self._packed, pickle.dumps((self.meta, self.config)))

    @cached_property
    def _packed(self) -> bytes:
        return pickle.dumps((type(self), self.rules, self.vocabulary))

    def _look_up_count(self, values: list[int], token: str | int) -> int:
        id = self.token_to_id(token) if isinstance(token, str) else token
        if id is None:
            return 0
        self._check_id(id)
        return values[id]

    @cached_property
    def _unit_ids(self) -> dict[str, int]:
        """A special token's name is not here: in a text it is ordinary characters."""
        tokens = self.vocabulary.tokens.copy()
        for id in self.vocabulary.special_ids:
            tokens[id] = ""
        ids = dict(zip(tokens, count()))
        ids.update(dict.fromkeys(self.rules.left_out, LEFT_OUT))
        return ids

    def _look_up(self, units: Units) -> tuple[TokenBatch, Mask | slice]:
        """The ids, and which of the units they are."""
        found = map(self._unit_ids.get, units.types, repeat(self.unk_id))
        table = np.fromiter(found, np.int32, len(units.types))
        ids = table.take(units.batch.ids)
        if LEFT_OUT not in table:
            return TokenBatch(ids, units.batch.offsets), slice(None)
        kept = ids != LEFT_OUT
        return TokenBatch(ids[kept], offsets_of(kept)[units.batch.offsets]), kept


@lru_cache(maxsize=2)
def _unpack(packed: bytes, described: bytes) -> Any:
    kind, rules, vocabulary = pickle.loads(packed)
    tokenizer = kind(rules, vocabulary)
    tokenizer.meta, tokenizer.config = pickle.loads(described)
    return tokenizer


def start_numbering() -> dict[Any, int]:
    """A dictionary that gives each new key the next number."""
    return defaultdict(count().__next__)


def number_keys(numbers: dict[Any, int], keys: Iterable[Any], size: int) -> Ids:
    return np.fromiter(map(numbers.__getitem__, keys), np.int32, size)


def count_distinct_ids(batch: TokenBatch) -> tuple[Offsets, Ids, Ids]:
    """How many distinct ids each text has; those ids, each text's in rising order; and their counts."""
    bits = int(batch.ids.max(initial=0)).bit_length()
    # Narrow keys sort twice as fast.
    dtype: Any = np.uint32 if (len(batch) + 1) << bits <= 2**32 and bits < 32 else np.uint64
    texts = np.arange(len(batch) + 1, dtype=dtype) << bits
    keys = texts[:-1].repeat(batch.lengths) | batch.ids.astype(dtype)
    keys.sort()
    is_edge = np.ones(len(keys) + 1, np.bool_)
    is_edge[1:-1] = keys[1:] != keys[:-1]
    edges = np.flatnonzero(is_edge)
    keys = keys.take(edges[:-1])
    ids = keys & (1 << bits) - 1
    return np.diff(keys.searchsorted(texts)), ids.astype(np.int32), np.diff(edges).astype(np.int32)
