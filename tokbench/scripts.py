"""Ranges of Unicode scripts, and which script a token is written in."""

from collections.abc import Iterable
from functools import cache, cached_property
from typing import Any

import regex

# Each range goes between the brackets of a character class, in `re` or in `regex`.
# Saved `word` tokenizers segment by HAN and CJK_PUNCTUATION, so changing either would change their ids.
HAN = "\u3007\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
# With the full-width and half-width forms.
CJK_PUNCTUATION = "\u3000-\u303f\uff00-\uffef"
KANA = "\u3041-\u3096\u309d-\u309f\u30a1-\u30fa\u30fc-\u30ff\u31f0-\u31ff\uff66-\uff9f"
# Chinese and Japanese letters, their punctuation, and the blocks of symbols between them.
CJK = f"{HAN}{CJK_PUNCTUATION}\u2e80-\u4dff"
# The letters of Chinese and Japanese by their Unicode scripts, which only `regex` knows.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー"
# Thai, Lao, Myanmar and Khmer, which are also written without spaces between words.
SOUTHEAST_ASIAN = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"
# What takes a dictionary to cut into words, and tokbench has none: those and Japanese, and then Tibetan,
# the Tai scripts, Balinese, Yi and Javanese.
UNSEGMENTED = KANA + SOUTHEAST_ASIAN
UNSEGMENTED += "\u0f00-\u0fff\u1950-\u19df\u1a20-\u1aaf\u1b00-\u1b7f\ua000-\ua48f\ua980-\ua9df"

PARTIAL = "Partial character"

_SCRIPTS = (
    *("Han", "Latin", "Hangul", "Cyrillic", "Greek", "Arabic", "Hebrew", "Thai", "Devanagari", "Bengali"),
    *("Tamil", "Telugu", "Kannada", "Malayalam", "Gujarati", "Gurmukhi", "Oriya", "Sinhala", "Myanmar"),
    *("Khmer", "Lao", "Tibetan", "Mongolian", "Georgian", "Armenian", "Ethiopic", "Bopomofo"),
)
# The first that matches a character names it.
_WRITING = {name: rf"(?=[\p{{L}}\p{{M}}\p{{Nl}}])\p{{Script={name}}}" for name in _SCRIPTS} | {
    "Kana": r"[\p{Hiragana}\p{Katakana}ー]",
    "Other script": r"(?!\p{Common})\p{L}",
}
# A token without letters takes the first of these that it holds.
_REST = {"Digits": r"\p{N}", "Symbols": r"[^\p{P}\s]", "Punctuation": r"\p{P}", "White space": r"\s"}
_NAMES = [PARTIAL, *_WRITING, *_REST]
_CLASSES = "|".join(f"({each})" for each in [r"\p{Cs}", *_WRITING.values(), *_REST.values()])


class _ScriptTable(dict[int, int]):
    """A table for `str.translate` that fills itself: from a code point to its place in `_NAMES`."""

    @cached_property
    def _pattern(self) -> Any:
        return regex.compile(_CLASSES)

    def __missing__(self, code: int) -> int:
        self[code] = self._pattern.match(chr(code)).lastindex - 1
        return self[code]


_CLASS_OF = _ScriptTable()


def name_scripts(tokens: Iterable[bytes]) -> list[str]:
    """Each token's script. Spaces, digits and punctuation beside letters don't count."""
    return [
        _name_script(frozenset(token.decode(errors="surrogateescape").translate(_CLASS_OF)))
        for token in tokens
    ]


@cache
def _name_script(classes: frozenset[str]) -> str:
    names = [_NAMES[code] for code in sorted(map(ord, classes))]
    writing = [name for name in names if name in _WRITING]
    if PARTIAL in names or len(writing) < 2:
        return names[0] if names else "Empty"
    return "Kana" if writing == ["Han", "Kana"] else "Mixed scripts"
