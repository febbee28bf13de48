"""A tiktoken encoding or rank file as a Tokenizer."""

import base64
import hashlib
import unicodedata
from dataclasses import replace
from functools import cached_property, partial
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import tiktoken

from tokbench.checks import unknown
from tokbench.engine import automaton, patterns
from tokbench.errors import TokbenchError
from tokbench.files import json_bytes, with_ending
from tokbench.tokenizers import tokenizer_json
from tokbench.tokenizers.alphabet import all_to_alphabet, from_alphabet, to_alphabet
from tokbench.tokenizers.base import Tokenizer
from tokbench.tokenizers.bulk import LibraryTokenizer
from tokbench.tokenizers.byte_level import ByteLevelBPE, make_byte_level_steps
from tokbench.tokenizers.config import Config
from tokbench.tokenizers.metadata import Metadata
from tokbench.tokenizers.model import BPE, AddedToken, Model, as_added_tokens, list_by_id
from tokbench.tokenizers.steps import NFC, ByteLevel

if TYPE_CHECKING:
    from tokbench.engine.pipeline import Pipeline

SIDE_FILE_VERSION = 1


class TiktokenTokenizer(LibraryTokenizer):
    meta = Metadata("tiktoken")
    unk_id = None
    library_name = "tiktoken"

    def __init__(
        self, ranks: dict[bytes, int], pattern: str, special_tokens: dict[str, int], composes: bool = False
    ) -> None:
        """With `composes`, text is put into NFC first, as Qwen's code does."""
        self.ranks = ranks
        self.pattern = pattern
        self._added_tokens = as_added_tokens(special_tokens)
        self._normalizer = (NFC,) if composes else ()

    @classmethod
    def named(cls, name: str) -> Self:
        if name not in tiktoken.list_encoding_names():
            raise unknown("tiktoken encoding", name, tiktoken.list_encoding_names())
        try:
            encoding = tiktoken.get_encoding(name)
        except (OSError, ValueError) as error:
            raise TokbenchError(
                f"Can't fetch tiktoken's {name} ({type(error).__name__}). Check the network, or point "
                "TIKTOKEN_CACHE_DIR at a folder that holds its file."
            ) from error
        # tiktoken's README documents these attributes, underscores and all.
        tokenizer = cls(encoding._mergeable_ranks, encoding._pat_str, encoding._special_tokens)
        tokenizer.library = encoding
        return tokenizer

    @cached_property
    def library(self) -> Any:
        return open_encoding(to_tiktoken_pattern((self.pattern,)), self.ranks)

    @cached_property
    def byte_bpe(self) -> ByteLevelBPE | None:
        return None if self._normalizer else self._merged

    @cached_property
    def pipeline(self) -> "Pipeline | None":
        from tokbench.tokenizers.compiling import compile_model

        # Python knows a later Unicode than tokenizers does.
        return compile_model(self.model, self._merged, lambda steps: partial(unicodedata.normalize, "NFC"))

    @cached_property
    def model(self) -> BPE:
        vocab = all_to_alphabet(self._by_rank)
        return BPE(
            vocab=vocab,
            added_tokens=self._added_tokens,
            normalizer=self._normalizer,
            pre_tokenizer=make_byte_level_steps((self.pattern,)),
            decoder=(ByteLevel(),),
            scores=[*range(0, -len(vocab), -1)],
            ignore_merges=True,
        )

    def check(self) -> None:
        """The reader has checked the ranks, and the library is slow to take them in."""
        open_encoding(self.pattern, {b"a": 0})

    def run_model(self, model: Model) -> Tokenizer:
        """The result is a tokenizer.json, so ranks become a list of merges."""
        if isinstance(model, BPE) and model.scores is not None:
            ranks = {from_alphabet(token): id for token, id in model.ordinary_ids.items()}
            listed = ByteLevelBPE.from_ranks(ranks, self.pattern).to_model({})
            model = replace(model, scores=None, merges=listed.merges, ignore_merges=listed.ignore_merges)
        return super().run_model(model)

    def to_tokenizer_json(self) -> bytes:
        return self.model_bytes()

    def pre_tokenize(self, text: str) -> list[str]:
        pre_tokens = patterns.split_text(self._normalize(text), (self.pattern,))
        return [to_alphabet(pre_token.encode()) for pre_token in pre_tokens]

    def encode_text(self, text: str) -> list[int]:
        try:
            return [*self.library.encode_ordinary(self._normalize(text))]
        except BaseException as error:
            # A panic in Rust is no Exception. tiktoken has one when a match runs to a million characters.
            if type(error).__name__ != "PanicException":
                raise
            raise TokbenchError(f"tiktoken can't split this text with its pattern: {error}") from None

    def list_token_bytes(self) -> list[bytes]:
        special = list_by_id({name.encode(): id for name, id in self.special_tokens.items()}, b"")
        return [name or token for name, token in zip_longest(special, self._by_rank, fillvalue=b"")]

    def list_added_tokens(self) -> tuple[AddedToken, ...]:
        return self._added_tokens

    def _normalize(self, text: str) -> str:
        return unicodedata.normalize("NFC", text) if self._normalizer else text

    @cached_property
    def _by_rank(self) -> list[bytes]:
        return list_by_id(self.ranks, b"")

    @cached_property
    def _merged(self) -> ByteLevelBPE:
        return ByteLevelBPE.from_ranks(self.ranks, self.pattern)

    @cached_property
    def _data(self) -> bytes:  # type: ignore[override]
        listed = self._merged.to_model(self.special_tokens)
        return tokenizer_json.write(replace(listed, normalizer=self._normalizer))


def to_tiktoken_pattern(split: patterns.Patterns) -> str:
    """A split of at most one pattern, written so that tiktoken keeps the text between matches too."""
    if not split:
        return r"[\s\S]+"
    (pattern,) = patterns.to_one_pattern(split)
    if split == patterns.LINES:
        return pattern
    if automaton.matches_everything(pattern):
        return pattern
    if not automaton.is_compiled(split):
        pattern = rf"(?:{pattern})(?!\G)"  # It might match the empty text, on which tiktoken panics.
    return rf"(?:{pattern})|(?:(?!{pattern})[\s\S])+"


def open_encoding(pattern: str, ranks: dict[bytes, int]) -> Any:
    try:
        return tiktoken.Encoding("ranks", pat_str=pattern, mergeable_ranks=ranks, special_tokens={})
    except ValueError as error:
        raise TokbenchError(f"The split pattern {pattern} is not a regular expression: {error}.") from None


def side_file_path(rank_file: Path) -> Path:
    """The JSON file beside a rank file: `{"format_version", "pattern", "special_tokens", "ranks_sha256"}`."""
    return with_ending(rank_file, ".json")


def write_ranks(
    ranks: dict[bytes, int], pattern: str, special_tokens: dict[str, int], config: Config
) -> list[bytes]:
    """The contents of the side file and of the rank file."""
    in_order = sorted(ranks, key=ranks.__getitem__)
    data = b"".join(b"%s %d\n" % (base64.b64encode(token), ranks[token]) for token in in_order)
    side = {
        "format_version": SIDE_FILE_VERSION,
        "pattern": pattern,
        "special_tokens": special_tokens,
        "ranks_sha256": hashlib.sha256(data).hexdigest(),
    }
    return [json_bytes(side | config.as_entry()), data]
