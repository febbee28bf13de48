"""A plain byte-level BPE, in the arrays that the compiled engine takes.

Numba is imported only by the methods that run a kernel.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from tokbench.arrays import TextBlock, TokenBatch, lengths_of
from tokbench.corpus import Corpus
from tokbench.engine import automaton, patterns
from tokbench.errors import TokbenchError
from tokbench.tokenizers.alphabet import (
    BYTE_ALPHABET,
    BYTE_ORDER,
    all_to_alphabet,
    from_alphabet,
)
from tokbench.tokenizers.model import BPE, Model, as_added_tokens, list_by_id, pausing_garbage_collection
from tokbench.tokenizers.steps import ByteLevel, Digits, Split, Step

if TYPE_CHECKING:
    from tokbench.engine.bpe.encoding import BPEEncoder

Merge = tuple[int, int, int]

# The engine packs an id or a rank into 21 bits, and keeps two values for itself.
MOST_TOKENS = 2**21 - 2


class NotCompiledError(Exception):
    """The engine can't give exactly the library's ids, so the model is left to the library."""


@dataclass(frozen=True, eq=False)
class ByteLevelBPE:
    # By id. An id that ordinary text can't give, such as most special tokens', is empty.
    tokens: list[bytes]
    # Rows of left, right and result, in rank order.
    merges: NDArray[np.int32]
    split: patterns.Patterns
    # Whether a pre-token that is a token gets that id even where the merges don't lead to it.
    ignore_merges: bool = False
    # Special tokens' texts, which no new token may be spelt like.
    reserved: tuple[str, ...] = ()

    @classmethod
    def of_bytes(cls, split: patterns.Patterns, reserved: Iterable[str] = ()) -> "ByteLevelBPE":
        """Where training starts: the 256 bytes and no merges."""
        tokens = [bytes([byte]) for byte in BYTE_ORDER]
        return cls(tokens, np.zeros((0, 3), np.int32), split, reserved=tuple(reserved))

    @classmethod
    def from_model(cls, model: Model | None) -> "ByteLevelBPE | None":
        """None unless `encode` would give exactly the library's ids.

        Those are its ids with no special tokens added or matched, no truncation and no padding.
        """
        if not isinstance(model, BPE) or model.scores or model.normalizer or model.ordinary_added_tokens:
            return None
        split, special = find_plain_split(model), model.special_tokens
        if split is None or len(model.tokens) > MOST_TOKENS or not model.ids.keys() >= set(BYTE_ALPHABET):
            return None
        tokens, merges = model.vocab_bytes + [b""] * (len(model.tokens) - len(model.vocab)), model.merge_ids
        is_spelt = lengths_of(tokens) > 0
        # A token outside the alphabet would be missing from what `to_model` gives.
        outside = {model.tokens[id] for id in np.flatnonzero(~is_spelt).tolist()} - {"", *special}
        if outside or merges is None or not is_spelt[merges].all():
            return None
        return cls(tokens, merges, split, model.ignore_merges, tuple(special))

    @classmethod
    def from_ranks(cls, ranks: dict[bytes, int], pattern: str) -> "ByteLevelBPE":
        """tiktoken's vocabulary, in which a token's id is its rank."""
        from tokbench.engine.bpe.ranks import recover_merges
        from tokbench.engine.strings import ByteStrings

        tokens = list_by_id(ranks, b"")
        ids = np.flatnonzero(lengths_of(tokens))
        if len(ids) < len(ranks) or not all(bytes([byte]) in ranks for byte in range(256)):
            raise TokbenchError("A rank file needs a token for each of the 256 bytes, and no rank twice.")
        merges = recover_merges(ByteStrings.of(tokens).select(ids), ids, ids)
        return cls(tokens, merges, (pattern,), ignore_merges=256 + len(merges) < len(ranks))

    @pausing_garbage_collection()
    def to_model(self, special_tokens: dict[str, int]) -> BPE:
        vocab = all_to_alphabet(self.tokens)
        merges = list(zip(*np.array(vocab, object)[self.merges[:, :2].T].tolist(), strict=True))
        ordinary = set(vocab)
        vocab += [""] * (max(special_tokens.values(), default=0) + 1 - len(vocab))
        for text, id in special_tokens.items():
            if text in ordinary and vocab[id] != text:
                raise TokbenchError(f'The special token "{text}" is also an ordinary token. Choose another.')
            vocab[id] = text
        return BPE(
            vocab=vocab,
            added_tokens=as_added_tokens(special_tokens),
            pre_tokenizer=make_byte_level_steps(self.split),
            decoder=(ByteLevel(),),
            merges=merges,
            ignore_merges=self.ignore_merges,
        )

    def encode(self, block: TextBlock) -> TokenBatch:
        """Each document's ids, on `parallel.worker_count()` threads."""
        from tokbench.engine.sharding import encode_block

        return encode_block(block, self.split, self.encoder.encode_shard)

    @property
    def reserved_spellings(self) -> list[bytes]:
        """Each special token as text, and as a tokenizer.json's byte alphabet would read it."""
        return [spelling for text in self.reserved for spelling in (text.encode(), from_alphabet(text))]

    def extended(
        self, corpus: Corpus, count: int, *, min_frequency: int = 1, max_token_length: int | None = None
    ) -> list[Merge]:
        """Go on training: the next `count` merges, or as many as the text supports.

        Their results are numbered from `len(tokens)`. None is spelt like an old token or a special one.
        """
        if count <= 0:
            return []
        from tokbench.engine.bpe.training import Limits, learn_merges
        from tokbench.engine.counting import count_pre_tokens
        from tokbench.engine.sharding import encode_pre_tokens

        reserved = self.reserved_spellings
        limits = Limits(min(count, MOST_TOKENS - len(self.tokens)), min_frequency, max_token_length)
        encode = None
        if len(self.merges) or self.ignore_merges:
            encode = partial(encode_pre_tokens, encode=self.encoder.encode_shard)
        merges = learn_merges(count_pre_tokens(corpus, self.split), self.tokens, encode, reserved, limits)
        lefts, rights = merges.T.tolist()
        return list(zip(lefts, rights, range(len(self.tokens), MOST_TOKENS), strict=False))

    def with_merges(self, merges: Sequence[Merge]) -> "ByteLevelBPE":
        """This vocabulary with what `extended` returned."""
        tokens = self.tokens.copy()
        for left, right, _ in merges:
            tokens.append(tokens[left] + tokens[right])
        rows = np.array(merges, np.int32).reshape(-1, 3)
        return replace(self, tokens=tokens, merges=np.concatenate([self.merges, rows]))

    @cached_property
    def encoder(self) -> "BPEEncoder":
        from tokbench.engine.bpe.encoding import BPEEncoder
        from tokbench.engine.strings import ByteStrings

        return BPEEncoder.over_bytes(ByteStrings.of(self.tokens), self.merges, self.ignore_merges)

    def __getstate__(self) -> dict[str, Any]:
        """Another process makes the encoder's tables more quickly than it could receive them."""
        return {name: value for name, value in vars(self).items() if name != "encoder"}


def make_byte_level_steps(split: patterns.Patterns, add_prefix_space: bool = False) -> tuple[Step, ...]:
    """The pre-tokenizer that makes this split."""
    # ByteLevel has GPT-2's pattern built in.
    ends_in_gpt2 = bool(split) and split[-1] in (patterns.GPT2, patterns.TIKTOKEN_GPT2)
    others = split[:-1] if ends_in_gpt2 else split
    steps = [Split(patterns.to_oniguruma(pattern)) for pattern in others]
    return *steps, ByteLevel(add_prefix_space, use_regex=ends_in_gpt2)


def require(condition: Any) -> None:
    if not condition:
        raise NotCompiledError


def find_plain_split(model: BPE) -> patterns.Patterns | None:
    """The split of a byte-level BPE that has a plain one, whatever its normalizer and added tokens."""
    match model.pre_tokenizer:
        case [*steps, ByteLevel(add_prefix_space=False) as byte_level] if not model.has_affixes:
            with suppress(NotCompiledError, TokbenchError):
                return read_split(steps, byte_level)
    return None


def read_split(steps: Sequence[Step], byte_level: ByteLevel) -> patterns.Patterns:
    split = tuple(map(read_pattern, steps))
    return (*split, patterns.GPT2) if byte_level.use_regex else split


def read_pattern(step: Step) -> str:
    match step:
        case Digits():
            return r"\p{N}" if step.individual_digits else r"\p{N}+"
        case Split(is_regex=True) if patterns.is_portable(step.pattern):
            if step.behavior == "Isolated":
                return step.pattern
            # Keeping only the matches is the same thing, if no text is left unmatched.
            if step.behavior == "Removed" and step.invert and automaton.matches_everything(step.pattern):
                return step.pattern
    raise NotCompiledError
