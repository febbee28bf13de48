"""What a tokenizer is, apart from any library or file format.

Text is cut at added tokens, normalized and cut into pre-tokens, and the model turns each pre-token into ids.
Change a model with `dataclasses.replace`, and run the result with `Tokenizer.with_model`.
"""

import gc
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from operator import add
from typing import AnyStr

import numpy as np
from numpy.typing import NDArray

from tokbench.tokenizers.alphabet import parse_spellings
from tokbench.tokenizers.steps import FUSE, ByteLevel, SentencePieceRules, Step

LARGEST_VOCABULARY = 2_000_000
SPACE_MARK = "▁"
# Sums of scores that are multiples of this are exact even as float32, so all libraries break ties alike.
EXACT_STEP = 1 / 128
BYTE_TOKENS = [f"<0x{byte:02X}>" for byte in range(256)]

_BYTE_OF = {token: bytes([byte]) for byte, token in enumerate(BYTE_TOKENS)}


class Inexact(Exception):
    """A format can't give the same ids. The message is the reason, worded to follow "because"."""


@dataclass(frozen=True)
class AddedToken:
    """Matched in the text before the model sees it; a special one only on request."""

    id: int
    content: str
    single_word: bool = False
    lstrip: bool = False
    rstrip: bool = False
    normalized: bool = False
    special: bool = True


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Model:
    # By id, as the model spells them: `▁cat`, `##ing`, or `Ġcat` in a byte-level one. An unused id is empty.
    vocab: list[str]
    # Their ids may lie inside `vocab` or beyond it.
    added_tokens: tuple[AddedToken, ...] = ()
    normalizer: tuple[Step, ...] = ()
    pre_tokenizer: tuple[Step, ...] = ()
    # tokbench never runs it, and only passes it on.
    post_processor: tuple[Step, ...] = ()
    decoder: tuple[Step, ...] = (FUSE,)
    unk_id: int | None = None
    # Whether a run of unknown characters or words is one unknown token. In Unigram it always is.
    fuse_unk: bool = False
    # Whether an unknown character is spelt in `BYTE_TOKENS` instead.
    byte_fallback: bool = False
    # What marks a token inside a word, and one at a word's end.
    subword_prefix: str = ""
    word_suffix: str = ""
    # SentencePiece's user-defined symbols, which stay whole in normalized text, and its disabled tokens.
    symbols: tuple[str, ...] = ()
    disabled: tuple[str, ...] = ()

    @cached_property
    def tokens(self) -> list[str]:
        """`vocab` with the added tokens at their ids."""
        size = max((token.id + 1 for token in self.added_tokens), default=0)
        tokens = self.vocab + [""] * (size - len(self.vocab))
        for token in self.added_tokens:
            tokens[token.id] = token.content
        return tokens

    @cached_property
    def ids(self) -> dict[str, int]:
        """The id of each token of `vocab`."""
        ids = dict(zip(self.vocab, range(len(self.vocab)), strict=True))
        ids.pop("", None)
        return ids

    @cached_property
    def ordinary_ids(self) -> dict[str, int]:
        """`ids` without special tokens, symbols, disabled tokens and fallback bytes."""
        others = {*self.special_tokens, *self.symbols, *self.disabled, *self.fallback_tokens}
        return {token: id for token, id in self.ids.items() if token not in others}

    @cached_property
    def vocab_bytes(self) -> list[bytes]:
        """What a byte-level `vocab` stands for. A token outside the alphabet is empty."""
        return parse_spellings(self.vocab)

    @property
    def special_tokens(self) -> dict[str, int]:
        return {token.content: token.id for token in self.added_tokens if token.special}

    @property
    def ordinary_added_tokens(self) -> dict[str, int]:
        return {token.content: token.id for token in self.added_tokens if not token.special}

    @property
    def fallback_tokens(self) -> list[str]:
        return BYTE_TOKENS if self.byte_fallback else []

    @property
    def is_byte_level(self) -> bool:
        """Whether the characters of `vocab` stand for bytes."""
        steps = self.normalizer + self.pre_tokenizer + self.decoder
        return any(isinstance(step, ByteLevel) for step in steps)

    @property
    def has_affixes(self) -> bool:
        return bool(self.subword_prefix or self.word_suffix)

    @property
    def sentencepiece_rules(self) -> SentencePieceRules | None:
        """The normalizer of a SentencePiece model, which is one step."""
        match self.normalizer:
            case [SentencePieceRules() as rules]:
                return rules
        return None

    def scores_by_id(self) -> list[float]:
        """A score for each of `tokens`, which is 0 where the model has none."""
        scores = getattr(self, "scores", None) or []
        return scores + [0.0] * (len(self.tokens) - len(scores))

    def token_bytes(self) -> list[bytes]:
        """The bytes of text that each id spells."""
        if self.has_affixes:
            bare = [
                each.removeprefix(self.subword_prefix).removesuffix(self.word_suffix) for each in self.vocab
            ]
            return replace(self, vocab=bare, subword_prefix="", word_suffix="").token_bytes()
        if self.is_byte_level:
            table = [data or token.encode() for data, token in zip(self.vocab_bytes, self.vocab, strict=True)]
        else:
            table = [token.replace(SPACE_MARK, " ").encode() for token in self.vocab]
        if self.byte_fallback:
            table = list(map(_BYTE_OF.get, self.vocab, table))
        table += [b""] * (len(self.tokens) - len(table))
        for token in self.added_tokens:
            table[token.id] = token.content.encode()
        return table


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class BPE(Model):
    """Merges either the listed pairs or, like SentencePiece and tiktoken, whatever spells a token."""

    # Pairs of tokens, in rank order.
    merges: Sequence[Sequence[str]] = ()
    # By id, in place of `merges`: any neighbours that spell an ordinary token merge, the highest score first.
    scores: list[float] | None = None
    # Whether a pre-token that is a token gets that id, even where the merges don't lead to it.
    ignore_merges: bool = False

    @cached_property
    def merge_ids(self) -> NDArray[np.int32] | None:
        """Rows of left, right and the two joined. None unless each is a token, and no pair comes twice."""
        halves = list(chain.from_iterable(self.merges))
        if len(halves) != 2 * len(self.merges):
            return None
        lefts, rights = halves[::2], halves[1::2]
        try:
            columns = [
                np.fromiter(map(self.ids.__getitem__, tokens), np.int32)
                for tokens in (lefts, rights, map(add, lefts, rights))
            ]
        except KeyError:
            return None
        pairs = np.sort(columns[0].astype(np.int64) << 32 | columns[1])
        return np.column_stack(columns) if np.diff(pairs).all() else None


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Unigram(Model):
    """Takes the segmentation whose scores have the highest sum."""

    scores: list[float]

    def scores_with_symbols(self) -> list[float]:
        """SentencePiece ignores the saved score of a user's symbol, and favours it by its length."""
        scores = self.scores.copy()
        for symbol in self.symbols:
            scores[self.ids[symbol]] = 0.1 * (len(symbol.encode()) - 1)
        return scores

    def scores_with_added_tokens(self) -> list[float]:
        """A score for each of `tokens`. An added token's loses to any other way of spelling it."""
        lowest = min(self.scores) - 1
        return self.scores + [lowest * len(token) for token in self.tokens[len(self.scores) :]]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class WordPiece(Model):
    """Takes the longest token that matches, from left to right."""

    # A longer word is unknown.
    max_word_length: int = 100


class CharLevel(Model):
    """Looks each character up."""


class WordLevel(Model):
    """Looks each pre-token up."""


def as_added_tokens(special_tokens: dict[str, int]) -> tuple[AddedToken, ...]:
    return tuple(AddedToken(id, content) for content, id in special_tokens.items())


def list_by_id(ids: dict[AnyStr, int], unused: AnyStr) -> list[AnyStr]:
    size = max(ids.values(), default=-1) + 1
    if min(ids.values(), default=0) < 0 or size > LARGEST_VOCABULARY:
        raise ValueError(f"its ids go past {LARGEST_VOCABULARY:,}")
    tokens = [unused] * size
    for token, id in ids.items():
        tokens[id] = token
    return tokens


@contextmanager
def pausing_garbage_collection() -> Iterator[None]:
    """Each merge or scored token is a new container. The collector would walk them all, again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
