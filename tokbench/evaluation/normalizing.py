"""Tell a tokenizer that normalizes text from one that loses it."""

import unicodedata
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

import regex

from tokbench.evaluation.fidelity import Damage
from tokbench.tokenizers import Tokenizer

# A share of the characters. What is lost flatters a count of tokens by about as much.
NEGLIGIBLE_LOSS = 0.005

# Each erases one kind of difference. Together they amount to Unicode's NFKC_Casefold, less white space.
_FOLDS: dict[str, Callable[[str], str]] = {
    "Unicode form": partial(unicodedata.normalize, "NFKD"),
    "letter case": str.casefold,
    "white space": partial(regex.compile(r"\s").sub, ""),
    "invisible characters": partial(regex.compile(r"\p{Default_Ignorable_Code_Point}").sub, ""),
}


@dataclass(frozen=True)
class Fidelity:
    level: Literal["exact", "normalizing", "lossy"]
    # What it normalizes, such as "white space".
    normalizes: list[str]
    # The share of the characters that is unknown, or changed in any other way.
    other_rate: float


def judge(tokenizer: Tokenizer, damage: Damage) -> Fidelity:
    if damage.lossless:
        return Fidelity("exact", [], 0.0)
    missing, added, normalizes = damage.missing, damage.added, []
    for name, fold in _FOLDS.items():
        gone, come = _fold_counts(missing, fold), _fold_counts(added, fold)
        # A fold explains a change if it erases a character, or makes one that went equal one that came.
        if (gone & come).total() > (missing & added).total() or not all(map(fold, missing + added)):
            normalizes.append(name)
        missing, added = gone, come
    missing, added = missing - added, added - missing
    other_rate = (damage.unknown.total() + max(missing.total(), added.total())) / damage.characters
    # A vocabulary of whole words can't spell a new one, however few this text happens to have.
    is_closed = tokenizer.has_only_words
    is_lossy = is_closed or other_rate > NEGLIGIBLE_LOSS
    return Fidelity("lossy" if is_lossy else "normalizing", normalizes, other_rate)


def _fold_counts(counts: Counter[str], fold: Callable[[str], str]) -> Counter[str]:
    folded: Counter[str] = Counter()
    for character, count in counts.items():
        for each in fold(character):
            folded[each] += count
    return folded
