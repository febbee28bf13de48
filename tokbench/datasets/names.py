"""Between tokens and words: names that other tools' files can hold, and the tokens of a word."""

import re
from collections import Counter

from tokbench.tokenizers import Tokenizer

_NEEDS_ESCAPE = re.compile(r"[\s\\\x00-\x1f\x7f-\x9f\ufeff]")


def make_keys(tokenizer: Tokenizer, ids: list[int]) -> list[str]:
    r"""A distinct name without white space for each id. A space reads `\x20`, a line end `\n`."""
    keys = list(map(tokenizer.tokens.__getitem__, ids))
    joined = "".join(keys)
    if " " in joined or "\\" in joined or not joined.isprintable():
        keys = [_NEEDS_ESCAPE.sub(_escape, key) for key in keys]
    if all(keys) and len(set(keys)) == len(keys):
        return keys
    uses = Counter(keys)
    return [key if key and uses[key] == 1 else rf"{key}\#{id}" for key, id in zip(keys, ids, strict=True)]


def encode_word(tokenizer: Tokenizer, word: str) -> list[int]:
    """The ids of `word`, less the tokens of nothing but white space."""
    return [id for id in tokenizer.encode(word) if not tokenizer.token_bytes[id].isspace()]


def _escape(match: re.Match[str]) -> str:
    return r"\x20" if match[0] == " " else match[0].encode("unicode_escape").decode("ascii")
