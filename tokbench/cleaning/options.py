"""The options of `clean`, and the rules that run only on request."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields
from functools import cache, partial
from typing import Any, Self

import regex

from tokbench.checks import match_choice, unknown
from tokbench.cleaning.changes import Changes
from tokbench.cleaning.rules import SENTENCE_ENDS, EachLine, Edit, Rule, apply_edits
from tokbench.errors import TokbenchError
from tokbench.extras import require
from tokbench.scripts import UNSPACED

# OpenCC's names for the conversion to each script, and for the one back.
_CONVERSIONS = {"simplified": ("t2s", "s2t"), "traditional": ("s2t", "t2s")}
_CHOICES = {"normalize": ("NFC", "NFKC", "NFD", "NFKD"), "convert": tuple(_CONVERSIONS)}

_LINE = re.compile(r"[^\n]+")
_WRAPPED_WIDTHS = range(50, 200)
_NOT_LETTERS = regex.compile(r"[^\p{L}\p{M}]+")
_PUNCTUATION = regex.compile(r"\p{P}+")
_SPACED_LETTER = rf"[[\p{{L}}\p{{N}}]--[{UNSPACED}]]"
_BETWEEN_WORDS = regex.compile(rf"(?V1)(?<={_SPACED_LETTER})(?!['’]\w)\p{{P}}++(?={_SPACED_LETTER})")


@dataclass(frozen=True)
class Options:
    # None leaves it to the evidence in each file.
    web: bool | None = None
    near_duplicates: bool = False
    drop_from: str | None = None
    drop_until: str | None = None
    min_length: int = 0
    normalize: str | None = None
    convert: str | None = None
    lowercase: bool = False
    letters_only: bool = False
    no_punctuation: bool = False

    @classmethod
    def parse(cls, given: dict[str, Any]) -> Self:
        declared = {field.name: field for field in fields(cls)}
        values: dict[str, Any] = {}
        for name, value in given.items():
            if name not in declared:
                raise unknown("cleaning rule", name, declared)
            if value is None or value == declared[name].default:
                continue
            flag = "--" + name.replace("_", "-")
            if name in _CHOICES:
                values[name] = match_choice(f"{flag} value", value, _CHOICES[name])
            else:
                from tokbench.validation import parse_option

                values[name] = parse_option(flag, value, declared[name].type)
        options = cls(**values)
        if options.convert:
            require("opencc", "opencc")
        if options.near_duplicates:
            require("rensa", "minhash")
        return options

    def list_rewriting_rules(self) -> list[Rule]:
        """The rules that change words and letters, rather than debris and layout."""
        fixes: dict[str, Callable[[str], str]] = {}
        if self.normalize:
            fixes["normalize"] = partial(unicodedata.normalize, self.normalize)  # type: ignore[arg-type]
        if self.convert:
            fixes["convert"] = partial(_convert, *_CONVERSIONS[self.convert])
        if self.lowercase:
            fixes["lowercase"] = str.lower
        if self.letters_only:
            fixes["letters-only"] = _keep_letters
        if self.no_punctuation:
            fixes["no-punctuation"] = _strip_punctuation
        return [Rule(name, "lines changed", EachLine(fix, _LINE)) for name, fix in fixes.items()]


class BlockDropper:
    """Drops from each line that matches `start` up to one that matches `end`, which stays."""

    def __init__(self, start: str | None, end: str | None) -> None:
        self.opens, self.closes = _compile("--drop-from", start), _compile("--drop-until", end)
        # Whether the last text ended inside a block.
        self.inside = False

    def apply(self, text: str, changes: Changes) -> str:
        blocks: list[Edit] = []
        start: int | None = 0 if self.inside else None
        if self.inside:
            changes.counts["drop-block"] -= 1  # That block has been counted already.
        for line in _LINE.finditer(text):
            if start is not None and self.closes.search(line[0].strip()):
                blocks.append((start, line.start() - 1, None))
                start = None
            if start is None and self.opens.search(line[0].strip()):
                start = line.start()
        self.inside = start is not None
        if start is not None:
            blocks.append((start, len(text), None))
        for first, end, _ in blocks:
            changes.record_drop("drop-block", text[first : end + 1].rstrip("\n"))
        return apply_edits(text, blocks)


def drop_short_lines(least: int, text: str) -> Iterator[Edit]:
    """The last line of a wrapped paragraph is no document of its own, so it stays."""
    continued = False
    for match in _LINE.finditer(text):
        line = match[0].strip()
        goes_on = text[match.end() + 1 : match.end() + 2] not in ("", "\n")
        wraps = goes_on and len(line) in _WRAPPED_WIDTHS and line[-1:] not in SENTENCE_ENDS
        if len(line) < least and not (continued or wraps):
            yield match.start(), match.end(), None
        continued = wraps


def _compile(flag: str, pattern: str | None) -> re.Pattern[str]:
    if not pattern:
        raise TokbenchError(f"{flag} is missing: a block needs both --drop-from and --drop-until.")
    try:
        return re.compile(pattern)
    except re.error as error:
        raise TokbenchError(
            f"{flag} is not a regular expression ({error}). Put a backslash before any of * + ? ( ) [ ]."
        ) from None


def _keep_letters(line: str) -> str:
    return _NOT_LETTERS.sub(" ", line).strip()


def _strip_punctuation(line: str) -> str:
    return _PUNCTUATION.sub("", _BETWEEN_WORDS.sub(" ", line)).rstrip(" ")


def _convert(forward: str, backward: str, line: str) -> str:
    if line.isascii():
        return line
    there, back = _open_converter(forward).convert, _open_converter(backward).convert
    converted: str = there(line)
    # OpenCC spoils text that it has already converted (鄰里 becomes 鄰裏), so such a line is left as it is.
    return line if converted == line or there(back(line)) == line else converted


@cache
def _open_converter(direction: str) -> Any:
    return require("opencc", "opencc").OpenCC(direction)
