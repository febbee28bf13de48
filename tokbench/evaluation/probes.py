"""Small fixed texts that show how digits and code indentation are cut."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from tokbench.arrays import TextBlock
from tokbench.tokenizers import Tokenizer

NUMBERS = ("2024", "1234567", "3.14159")
INDENTS = {"4 spaces": " " * 4, "8 spaces": " " * 8, "16 spaces": " " * 16, "2 tabs": "\t\t"}
_ABOVE, _STATEMENT = "if x:\n", "return x"


@dataclass(frozen=True)
class Probes:
    """Each number's tokens, and the tokens spent on each indent alone. None where text is lost."""

    numbers: dict[str, list[str] | None]
    indents: dict[str, int | None]


def probe(tokenizer: Tokenizer) -> Probes:
    return Probes(
        {number: _cut_number(tokenizer, number) for number in NUMBERS},
        {name: _measure_indent(tokenizer, indent) for name, indent in INDENTS.items()},
    )


def _cut_number(tokenizer: Tokenizer, number: str) -> list[str] | None:
    aligned = tokenizer.align(TextBlock.of([number]))
    if "".join(tokenizer.decode(aligned.ids).split()) != number:
        return None
    cuts = np.union1d(aligned.starts, [0, len(number)]).tolist()
    return [number[start:end] for start, end in pairwise(cuts)]


def _measure_indent(tokenizer: Tokenizer, indent: str) -> int | None:
    """Subtracting the tokens of a line with no indent would count how differently the statement is cut."""
    aligned = tokenizer.align(TextBlock.of([_ABOVE + indent + _STATEMENT]))
    if "\n" + indent not in tokenizer.decode(aligned.ids):
        return None
    inside = (aligned.starts >= len(_ABOVE)) & (aligned.ends <= len(_ABOVE + indent))
    return int(inside.sum())
