"""Split patterns: the named ones, and how the libraries' dialects differ.

Patterns are held as tiktoken reads them: `$` is the end of the text, and `{1,3}+` is possessive.
"""

import re
from functools import lru_cache
from typing import Any

from tokbench.errors import TokbenchError

# Patterns that are applied in turn. Each match is a pre-token, and so is each stretch between two matches.
# With no pattern, a document is one pre-token.
Patterns = tuple[str, ...]

# All of these mean the same to tiktoken and to Hugging Face's Oniguruma.
GPT2 = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
# The same split, as tiktoken writes it.
TIKTOKEN_GPT2 = r"'(?:[sdmt]|ll|ve|re)| ?\p{L}++| ?\p{N}++| ?[^\s\p{L}\p{N}]++|\s++$|\s+(?!\S)|\s"
_CONTRACTION = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_PREFIX = r"[^\r\n\p{L}\p{N}]?"
_UPPER, _LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"
CL100K = _CONTRACTION + "|" + _PREFIX + r"\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|" + _SPACES
# tiktoken's own differs from it in white space at the end of a text.
TIKTOKEN_CL100K = (
    r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}+| ?[^\s\p{L}\p{N}]++[\r\n]*+"
    r"|\s++$|\s*[\r\n]|\s+(?!\S)|\s"
)
QWEN = CL100K.replace("{1,3}", "")
QWEN35 = _CONTRACTION + "|" + _PREFIX + r"[\p{L}\p{M}]+|\p{N}| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|" + _SPACES
O200K = (
    f"{_PREFIX}{_UPPER}*{_LOWER}+{_CONTRACTION}?|{_PREFIX}{_UPPER}+{_LOWER}*{_CONTRACTION}?"
    r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|" + _SPACES
)
TEKKEN = O200K.replace(f"{_CONTRACTION}?", "").replace("{1,3}", "")
_CJK = "\u4e00-\u9fa5\u3040-\u309f\u30a0-\u30ff"
_SIGN_AND_LETTERS = "[!\"#$%&'()*+,\\-./:;<=>?@\\[\\\\\\]^_`{|}~][A-Za-z]+"
DEEPSEEK = (
    r"\p{N}{1,3}",
    f"[{_CJK}]+",
    _SIGN_AND_LETTERS
    + "|[^\r\n\\p{L}\\p{P}\\p{S}]?[\\p{L}\\p{M}]+| ?[\\p{P}\\p{S}]+[\r\n]*|\\s*[\r\n]+|\\s+(?!\\S)|\\s+",
)
# What DEEPSEEK does between numbers, in one pattern: its last, once inside runs of CJK and once outside.
_IN, _OUT = f"&&[{_CJK}]", rf"&&[^{_CJK}\p{{N}}]"
_DEEPSEEK_IN_ONE = "|".join(
    [
        _SIGN_AND_LETTERS,
        *(rf"[[^\r\n\p{{L}}\p{{P}}\p{{S}}]{side}]?[\p{{L}}\p{{M}}{side}]+" for side in (_IN, _OUT)),
        rf"[\p{{P}}\p{{S}}{_IN}]+| ?[\p{{P}}\p{{S}}{_OUT}]+[\r\n]*|\s*[\r\n]+|\s+(?![\S{_OUT}])|\s+",
        # What it leaves unmatched, such as control characters.
        *(rf"(?:[\p{{C}}&&\S{side}](?![\p{{L}}\p{{M}}{side}]))+" for side in (_IN, _OUT)),
        r"[\s\S]",  # It is never reached, and shows that nothing is left unmatched.
    ]
)
# Whole lines, but with numbers apart. Digits go in threes from the right, as in llama.cpp's superbpe.
_BETWEEN_NUMBERS = r"[^\r\n\p{N}]+[\r\n]*|[\r\n]+|"
_LINE_PARTS = _BETWEEN_NUMBERS + r"[^\P{N}0-9]+|"
_THREES_FROM_THE_RIGHT = "(?:[0-9]{3})+(?![0-9])", "[0-9]{3}"
LINES = (_LINE_PARTS + "[0-9]+", *_THREES_FROM_THE_RIGHT)
# The same for tiktoken, which takes one pattern. Its look-ahead is too long to compile.
LINES_IN_ONE = _LINE_PARTS + "[0-9]{1,3}(?=(?:[0-9]{3})*(?![0-9]))"

NAMED: dict[str, Patterns] = {
    "gpt2": (GPT2,),
    "cl100k": (CL100K,),
    "llama3": (CL100K,),
    "o200k": (O200K,),
    "qwen": (QWEN,),
    "qwen35": (QWEN35,),
    "deepseek": DEEPSEEK,
    "lines": LINES,
}
CHOICES = ", ".join(NAMED) + " or a regular expression"
DIGITS = {"single": r"\p{N}", "three": r"\p{N}{1,3}"}

# The alternative of a named pattern that matches numbers.
_NUMBERS = re.compile(r"(?<![^|])( \?)?\\p\{N\}(\{1,3\}|\+)?(?![^|])")
# A split's rule for digits is read from how it cuts this.
_NUMBER = "1234567890"

# An escape, a character class, or any one character; then a possessive count, if one follows.
_ELEMENT = re.compile(
    r"(\\[pPx]\{[^}]*\}|\\x\w\w|\\u\w{4}|\\.|\[\^?\]?(?:\\.|\[[^\[\]\\]*(?:\\.[^\[\]\\]*)*\]|[^\]\\])*\]|.)"
    r"(\{\d*,?\d*\}\+)?",
    re.DOTALL,
)


def resolve(name: str) -> Patterns:
    """The split of this name, or of `name` itself if it is a pattern. A bare word is a mistyped name."""
    key = name.lower().removesuffix("_base")
    if key not in NAMED and re.fullmatch(r"[\w-]*", name):
        raise TokbenchError(f'A split is {CHOICES}, not "{name}".')
    return NAMED.get(key, (name,))


def fuse(split: Patterns) -> Patterns:
    """An equal split in fewer patterns, if one is known. Each pattern costs the engine a pass."""
    if split[-2:] == DEEPSEEK[1:] and split[-3:-2] in [(rule,) for rule in DIGITS.values()]:
        return (*split[:-3], f"{split[-3]}|{_DEEPSEEK_IN_ONE}")
    return split


def to_one_pattern(split: Patterns) -> Patterns:
    """For tiktoken, which takes one. Any other split of several patterns comes back as it is."""
    return (LINES_IN_ONE,) if split == LINES else fuse(split)


def with_digits(split: Patterns, digits: str) -> Patterns:
    """`split` with one of the rules in `DIGITS` in place of its own."""
    if split == LINES:
        return split_by_lines((DIGITS[digits],))
    if split in NAMED.values():
        return tuple(_NUMBERS.sub(lambda _: DIGITS[digits], pattern) for pattern in split)
    split = (DIGITS[digits], *split)
    if _measure_digit_run(split) != _measure_digit_run(split[:1]):
        raise TokbenchError(
            f"The split pattern cuts numbers shorter than digits={digits} asks. Leave one out."
        )
    return split


def split_by_lines(split: Patterns) -> Patterns:
    """Whole lines, with numbers apart and in runs as long as `split` has them."""
    run = _measure_digit_run(split)
    if run == 3:
        return LINES
    return (_BETWEEN_NUMBERS + (r"\p{N}+" if run is None else rf"\p{{N}}{{1,{run}}}"),)


def extract_digit_cuts(split: Patterns) -> Patterns:
    """Patterns that cut 0 to 9 as `split` does, and nothing else. They mean the same in the byte alphabet."""
    if split_text(_NUMBER, split) == split_text(_NUMBER, _THREES_FROM_THE_RIGHT):
        return _THREES_FROM_THE_RIGHT
    run = _measure_digit_run(split)
    return () if run is None else (f"[0-9]{{1,{run}}}",)


def _measure_digit_run(split: Patterns) -> int | None:
    """None if numbers stay whole."""
    runs = split_text(_NUMBER, split)
    return max(map(len, runs)) if len(runs) > 1 else None


def to_oniguruma(pattern: str) -> str:
    """`pattern` for a tokenizer.json. Oniguruma reads `{1,3}+` as a repeat, and `^` and `$` by lines."""
    written: list[str] = []
    open_groups: list[int] = []
    anchors = {} if re.search(r"\(\?[a-z]*m", pattern) else {"^": r"\A", "$": r"\z"}
    for element, count in _ELEMENT.findall(pattern):
        start = open_groups.pop() if element == ")" and open_groups else len(written)
        if element == "(":
            open_groups.append(start)
        written.append(anchors.get(element, element))
        if count:
            written[start:] = ["(?>", *written[start:], count[:-1], ")"]
    return "".join(written)


def is_portable(pattern: str) -> bool:
    """Whether a tokenizer.json's pattern is free of all that Oniguruma reads in a way of its own."""
    own_syntax = re.search(r"\\[hHZ]|\[:|\[[^\]]*(--|~~)|\(\?[a-z]*m|\{\d+\}\?", pattern)
    return not own_syntax and to_oniguruma(pattern) == pattern


def split_text(text: str, split: Patterns) -> list[str]:
    """One text's pre-tokens, by Hugging Face's regular expressions. It is slow, but needs no Numba."""
    pre_tokens = [text] if text else []
    for step in map(open_in_library, split):
        pre_tokens = [found for part in pre_tokens for found, _ in step.pre_tokenize_str(part)]
    return pre_tokens


@lru_cache(maxsize=32)
def open_in_library(pattern: str) -> Any:
    """`pattern` as one of Hugging Face's pre-tokenizers."""
    from tokenizers import Regex, pre_tokenizers

    try:
        return pre_tokenizers.Split(Regex(to_oniguruma(pattern)), "isolated")
    except Exception as error:
        raise TokbenchError(
            f"The split pattern {pattern} is not a regular expression that tokenizers reads: {error}."
        ) from None
