"""What a rule is. The default rules are those in the `RULES` list of each module in this folder."""

import importlib
import pkgutil
import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from itertools import accumulate

from tokbench.cleaning.changes import Changes

# The start and end of some whole lines, less the last line feed, and their new text. None drops them.
Edit = tuple[int, int, str | None]

# What a finished sentence ends with.
SENTENCE_ENDS = frozenset(".!?\"'。．！？…”’」』）】»।؟۔")
CHAPTER_TITLE = re.compile(r"\W*(?:(?:\w卷\s*)?第.{1,12}[章回节節卷]|chapter\b)", re.IGNORECASE)
_SHORT_TEXT = 1000


class Origin(IntEnum):
    """What a file is known to hold. Each gets its own rules and those of the ones before it."""

    OTHER = 0  # Code, Markdown, logs, and anything in doubt.
    PROSE = 1
    WEB = 2  # Prose from a web page or an e-book site.


@dataclass(frozen=True)
class Rule:
    """`edits` gets a text with a line feed before and after every line, and yields its edits in order."""

    name: str
    # What follows its count in the summary, such as "lines dropped".
    unit: str
    edits: Callable[[str], Iterable[Edit]]
    origin: Origin = Origin.WEB
    # Lower ones run first.
    order: int = 50
    # Such a rule runs after `--drop-from`, and spares the inner lines of a record of prose.
    drops_lines: bool = False
    # Whether a rewritten line can lose words, so that the rejects must keep it.
    lossy: bool = False

    def apply(self, text: str, changes: Changes) -> str:
        edits = list(self.edits(text))
        if not edits:
            return text
        for start, end, new in edits:
            if new is None:
                changes.record_drop(self.name, text[start:end])
            else:
                changes.record_rewrite(self.name, text[start:end], new, self.lossy)
        return apply_edits(text, edits)


class EachLine:
    """The edits that `fix` makes to each line in which a match of one of the `patterns` ends.

    A pattern that starts with a literal character, such as the line feed, is searched for much faster.
    """

    def __init__(self, fix: Callable[[str], str | None], *patterns: str | re.Pattern[str]) -> None:
        self.fix = fix
        self.patterns = [re.compile(pattern) for pattern in patterns]

    def __call__(self, text: str) -> Iterator[Edit]:
        end = 0
        for place in sorted([match.end() - 1 for each in self.patterns for match in each.finditer(text)]):
            if place > end:
                start, end = text.rfind("\n", 0, place) + 1, text.index("\n", place)
                line = text[start:end]
                if (new := self.fix(line)) != line:
                    yield start, end, new


def drop(line: str) -> None:
    """The fix that drops a line."""


def load_default_rules() -> list[Rule]:
    modules = (importlib.import_module(f"{__name__}.{each.name}") for each in pkgutil.iter_modules(__path__))
    return sorted((rule for module in modules for rule in module.RULES), key=lambda rule: rule.order)


def apply_rules(rules: Iterable[Rule], text: str, changes: Changes) -> str:
    closed = text.endswith("\n")
    padded = f"\n{text}" if closed else f"\n{text}\n"
    result = padded
    for rule in rules:
        result = rule.apply(result, changes)
    if result is padded:
        return text
    return result[1:] if closed else result[1:-1]


def find_affected(rules: Iterable[Rule], texts: Sequence[str]) -> set[int]:
    """The indices of the texts that a rule may change. Short texts are much quicker to search all at once."""
    short = ["." if len(text) > _SHORT_TEXT else text.removesuffix("\n") for text in texts]
    joined = "\n" + "\n\n".join(short) + "\n"
    ends = list(accumulate(len(text) + 2 for text in short))
    found = {index for index, text in enumerate(texts) if len(text) > _SHORT_TEXT or "\r" in text}
    for rule in rules:
        for start, end, _ in rule.edits(joined):
            found.add(bisect_left(ends, start))
            if start == end:  # A spare blank line may belong to the text on either side.
                found.update([bisect_left(ends, start - 1), bisect_left(ends, start + 1)])
    return found


def apply_edits(text: str, edits: Iterable[Edit]) -> str:
    """`text` with the edits made. A paragraph that is dropped takes one blank line along."""
    parts: list[str] = []
    done = 0
    for start, end, new in edits:
        if start > done:
            parts.append(text[done:start])
        if new is not None:
            parts.append(new + "\n")
        done = end + 1
        if new is None and start < end and (not parts or parts[-1] == "\n" or parts[-1].endswith("\n\n")):
            if text.startswith("\n", done):
                done += 1
            elif done >= len(text) and parts and start > 1:
                parts[-1] = parts[-1][:-1]
    return "".join([*parts, text[done:]])
