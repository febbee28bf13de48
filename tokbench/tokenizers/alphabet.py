"""GPT-2's alphabet, in which byte-level vocabularies are written: a visible character for each byte."""

import codecs
from collections.abc import Sequence
from itertools import pairwise

from tokbench.arrays import lengths_of, offsets_of

_VISIBLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
# The bytes in the order of their stand-ins, which is how Hugging Face's trainer numbers them.
BYTE_ORDER = _VISIBLE + sorted(set(range(256)) - set(_VISIBLE))
_STAND_INS = dict(zip(BYTE_ORDER, map(chr, [*_VISIBLE, *range(256, 512 - len(_VISIBLE))]), strict=True))

# GPT-2's visible stand-in for each byte.
BYTE_ALPHABET = "".join(_STAND_INS[byte] for byte in range(256))

_FROM_ALPHABET = codecs.charmap_build(BYTE_ALPHABET)
_AT_ONCE = 2048


def to_alphabet(token: bytes) -> str:
    return codecs.charmap_decode(token, "strict", BYTE_ALPHABET)[0]


def all_to_alphabet(tokens: Sequence[bytes]) -> list[str]:
    """`to_alphabet` for a whole vocabulary, in one call of the codec."""
    joined = to_alphabet(b"".join(tokens))
    return [joined[start:end] for start, end in pairwise(offsets_of(lengths_of(tokens)).tolist())]


def parse_spellings(tokens: Sequence[str]) -> list[bytes]:
    """`parse_spelling` for a whole vocabulary. Few tokens are outside the alphabet, so it goes in parts."""
    spelt: list[bytes] = []
    for first in range(0, len(tokens), _AT_ONCE):
        part = tokens[first : first + _AT_ONCE]
        if joined := parse_spelling("".join(part)):
            spelt += [joined[start:end] for start, end in pairwise(offsets_of(lengths_of(part)).tolist())]
        else:
            spelt += map(parse_spelling, part)
    return spelt


def from_alphabet(token: str) -> bytes:
    """The bytes that a token stands for. As in Hugging Face, one outside the alphabet is plain text."""
    return parse_spelling(token) or token.encode()


def parse_spelling(token: str) -> bytes:
    """Empty for a token outside the alphabet."""
    try:
        return codecs.charmap_encode(token, "strict", _FROM_ALPHABET)[0]
    except UnicodeEncodeError:
        return b""
