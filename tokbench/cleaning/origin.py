"""Deciding from the start of a file whether it is prose, and whether that came from the web."""

import re

from tokbench.cleaning.rules import SENTENCE_ENDS, Origin
from tokbench.cleaning.rules.web import find_site_lines
from tokbench.scripts import HAN

_SAMPLE_CHARACTERS = 1 << 16

# Files that can read as prose for pages on end. Other source code shows what it is.
_SOURCE_NAME = re.compile(
    r"\.(md|markdown|mdx|rst|tex|log(\.\d+)?|py|pyi|[cm]?[jt]sx?|sql|sh|xml|html?)(\.(gz|bz2|xz|zst))?$",
    re.IGNORECASE,
)
_CODE_LINE = re.compile(
    r"""\n(?:
        (?<=[{}\\;:(]\n) (?: (?<=[{}\\(]\n) | (?<=[)\]'"];\n) | (?<=\):\n) ) # how code ends a line
      | (?!\n | [A-Za-z]?[a-z,]*+[ ][A-Za-z,]++[ ]\w | [^\0-~]{8})    # for speed, skip plain words
        [ \t]*+ (?:
          (?<=[A-Za-z0-9)]\n) [-=~]{3,}\n                                # an underlined title
        | (?<=[ \t]) <[/A-Za-z]                                          # indented markup
        | [\#|$@] | // | /\* | --[ ] | >[ >] | [-+*][ ][^-+*\s]          # comments, prompts and Markdown
        | \"\"\" | \'\'\' | <[!?] | <(?:script|style|html) | cat[ ].*<< | :?-+:?[ ]?\|
        | (?:import|def|echo|sed|export|function) [ ][^\s(]++ [ ]? [-={('"\n]
        | (?:SELECT|INSERT|CREATE|VALUES|INFO|WARN|WARNING|ERROR|DEBUG)\b | (?:[Ee]rror|[Ww]arning):
        | [^\s=]{1,40}+ [ ]?=                                            # an assignment
        | [\w./-]++ [:\[]\d                                              # a log's file or process
        | \[? (?:\d{2,4}[-/:]\d | \d{4}年\S{4,6}[ ]\d\d: | \w{3}[ ]+\d+[ ]\d\d:)  # a log's time
        | \[ (?:[ ]*\d+\.\d+ | INFO | WARN | ERROR | DEBUG)
      ))""",
    re.VERBOSE | re.ASCII,
)
_INLINE_MARKDOWN = re.compile(r"`[ -&(-_a-~]+`|\]\(\S|\*\*[^*\s][^*\n]*\*\*")
# A long book holds the odd line that looks like code. A short text may hold none.
_LINES_PER_CODE_LINE, _CHARACTERS_PER_CODE_LINE = 200, 30_000
# Code comes in runs, so a look at every so many characters of a long text finds it.
_WINDOW, _WINDOW_STEP = 2000, 10_000

_MARKUP = re.compile(
    r"</(?:p|div|span|font|a|strong|b|em)>|<br ?/?>|&(?:nbsp|[lr]dquo|hellip|quot|#\d+);", re.I
)
_TAGS_AT_END = re.compile(r"(?:<[^<>]*>|&nbsp;|\s)++$")
_EBOOK_INDENT = re.compile(f"[ \t]*[\u3000\xa0]|\t\\W?[{HAN}]")
_LEAST_MARKS = 3
_LINES_PER_MARK = 100
_LONGEST_WRAPPED_PARAGRAPH = 100
# An entry of a log, a list, a table or a settings file. It may end as a sentence does.
_ENTRY = re.compile(r"""\[|\d+[.)]\s|\w+[._]\w|[\w-]+: ["']|["']<|[^\t|]{1,40}[\t|]""", re.ASCII)
# Logs and tables are full of these, even where their lines end in a full stop.
_DATA_CHARACTERS = b"0123456789_=()[]"
_LEAST_SHARE_OF_WORDS = 0.93


def detect_origin(name: str, text: str) -> Origin:
    """The origin of the file called `name`, which starts with `text`."""
    sample = text[:_SAMPLE_CHARACTERS]
    if _SOURCE_NAME.search(name) or holds_code(sample) or holds_code(text):
        return Origin.OTHER
    lines = [line for line in sample.split("\n") if line.strip()]
    if len(_INLINE_MARKDOWN.findall(sample)) * _LINES_PER_CODE_LINE > len(lines) or not _is_prose(sample):
        return Origin.OTHER
    indented = sum(len(line) for line in lines if _EBOOK_INDENT.match(line))
    marks = len(_MARKUP.findall(sample)) + sum(phrases > 1 for _, phrases in find_site_lines(f"\n{sample}\n"))
    if 2 * indented > len(sample) or marks >= max(_LEAST_MARKS, len(lines) / _LINES_PER_MARK):
        return Origin.WEB
    return Origin.PROSE


def holds_code(text: str) -> bool:
    """Whether the text holds a code fence, or more than the odd line of code, Markdown or a log."""
    if "`" in text and "```" in text:
        return True
    if len(text) > _SAMPLE_CHARACTERS:
        text = "\n".join(text[start : start + _WINDOW] for start in range(0, len(text), _WINDOW_STEP))
    allowed = max(text.count("\n") // _LINES_PER_CODE_LINE, len(text) // _CHARACTERS_PER_CODE_LINE)
    return any(number >= allowed for number, _ in enumerate(_CODE_LINE.finditer(f"\n{text}\n")))


def _is_prose(sample: str) -> bool:
    """Whether it is words, mostly in paragraphs that end as a sentence does, wrapped or not."""
    data = sample.encode()
    if len(data.translate(None, _DATA_CHARACTERS)) < len(data) * _LEAST_SHARE_OF_WORDS:
        return False
    in_sentences = 0
    paragraph: list[str] = []
    for line in sample.split("\n"):
        line = "" if _ENTRY.match(line.strip()) else line.strip()
        if line.endswith((">", ";")):
            line = _TAGS_AT_END.sub("", line[-500:]).rjust(len(line))
        paragraph.append(line)
        if line[-1:] in SENTENCE_ENDS:
            if len(paragraph) <= _LONGEST_WRAPPED_PARAGRAPH:
                in_sentences += sum(map(len, paragraph))
            paragraph = []
        elif not line:
            paragraph = []
    return 2 * in_sentences > len(sample)
