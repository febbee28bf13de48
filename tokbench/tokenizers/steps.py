"""The steps around a model: normalizers, pre-tokenizers and decoders.

Names and meanings are those of Hugging Face tokenizers, and patterns are in its dialect, Oniguruma's.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Replace:
    pattern: str
    content: str
    is_regex: bool = False


@dataclass(frozen=True)
class Prepend:
    prepend: str


@dataclass(frozen=True)
class Split:
    pattern: str
    behavior: str = "Isolated"
    invert: bool = False
    is_regex: bool = True


@dataclass(frozen=True)
class Digits:
    individual_digits: bool


@dataclass(frozen=True)
class ByteLevel:
    """Spells bytes in GPT-2's alphabet. With `use_regex`, it first splits as GPT-2 does."""

    add_prefix_space: bool = False
    trim_offsets: bool = False
    use_regex: bool = True


@dataclass(frozen=True)
class SentencePieceRules:
    """SentencePiece's normalizer, or in a decoder its undoing. A tokenizer.json has no such step."""

    charsmap: bytes = b""
    add_dummy_prefix: bool = False
    remove_extra_whitespaces: bool = False
    escape_whitespaces: bool = False
    whitespace_as_suffix: bool = False


@dataclass(frozen=True)
class Named:
    """Any other step of Hugging Face's, such as `Named("NFC")`. Its options are only passed on."""

    type: str
    options: Mapping[str, Any] = field(default_factory=dict)


Step = Replace | Prepend | Split | Digits | ByteLevel | SentencePieceRules | Named

# The decoder that joins tokens with nothing between them.
FUSE = Named("Fuse")
NFC = Named("NFC")


def substitute(pattern: str, content: str) -> Replace:
    return Replace(pattern, content, is_regex=True)


def escape(text: str) -> str:
    """A pattern that matches just `text`, in or out of a character class."""
    return "".join(char if char.isalnum() else f"\\x{{{ord(char):X}}}" for char in text)


def match_any(characters: Iterable[str]) -> str:
    return f"[{escape(''.join(sorted(characters)))}]"
