"""The `Metric` type, and the built-in metrics. docs/metrics.md defines each one."""

import operator
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from operator import attrgetter
from typing import Any, Generic, Literal, TypeVar

import numpy as np

from tokbench.arrays import Counts
from tokbench.evaluation.blocks import TokenizedBlock
from tokbench.evaluation.ratios import Ratio
from tokbench.evaluation.statistics import renyi_efficiency, renyi_entropy

Total = TypeVar("Total")
Direction = Literal["lower", "higher"] | None


@dataclass(frozen=True)
class Metric(Generic[Total]):
    """`measure` is called on each block, `add` joins the results in order, and `value` gives the figure."""

    # Its key in JSON and CSV.
    name: str
    label: str
    # Which is better, if either is.
    direction: Direction
    measure: Callable[[TokenizedBlock], Total]
    _: KW_ONLY
    add: Callable[[Total, Total], Total] = operator.add
    value: Callable[[Any], float | None] = operator.methodcaller("value")
    # A costly metric sees only a sample of a large corpus. It must measure a `Ratio`.
    sampled: bool = False
    meaning: str = ""
    # A label for a terminal of 80 columns.
    short: str = ""
    # A format specification, or "%" for a share.
    format: str = ",.3f"
    # Which of the report's tables shows it. With None, it is only in JSON and CSV.
    table: Literal["ranking", "words", "costs", "more"] | None = "more"


def _tokens(block: TokenizedBlock) -> int:
    return len(block.tokens.ids)


def _bytes_per_token(block: TokenizedBlock) -> Ratio:
    return Ratio(len(block.text.data), _tokens(block))


def _characters_per_token(block: TokenizedBlock) -> Ratio:
    return Ratio(block.shared.characters, _tokens(block))


def _tokens_used(uses: Counts) -> int:
    return int(np.count_nonzero(uses))


def _vocabulary_use(uses: Counts) -> float:
    return _tokens_used(uses) / len(uses)


def _efficiency_over_vocabulary(uses: Counts) -> float | None:
    return renyi_efficiency(uses, size=len(uses))


def _boundary_metric(
    name: str, label: str, direction: Direction, table: Any = "words", **display: Any
) -> Metric[Any]:
    measure = attrgetter(f"boundaries.{name}")
    return Metric(name, label, direction, measure, sampled=True, table=table, **display)


def _damage_metric(
    name: str, label: str, direction: Direction, table: Any = None, **display: Any
) -> Metric[Any]:
    measure = attrgetter("damage")
    return Metric(name, label, direction, measure, value=attrgetter(name), format="%", table=table, **display)


def _usage_metric(name: str, label: str, value: Callable[[Counts], Any], **display: Any) -> Metric[Counts]:
    return Metric(name, label, None, attrgetter("uses"), value=value, **display)


# fmt: off
TOKENS = Metric("tokens", "Tokens", "lower", _tokens, value=int, format=",", table="ranking",
                meaning="Tokens for the whole text")
LOSSLESS = _damage_metric("lossless", "Lossless", "higher")
BUILT_IN_METRICS: tuple[Metric[Any], ...] = (
    TOKENS,
    Metric("bytes_per_token", "Bytes per token", "higher", _bytes_per_token, table="ranking",
           short="B/token", meaning="UTF-8 bytes"),
    Metric("characters_per_token", "Characters per token", "higher", _characters_per_token, table="words",
           short="Chars/token"),
    _boundary_metric("tokens_per_han_character", "Tokens per Han character", "lower", short="Tokens/Han"),
    _boundary_metric("fertility", "Fertility", "lower", meaning="Tokens per word"),
    _boundary_metric("whole_word_rate", "Whole words", "higher", format="%",
                     meaning="Words with no cut inside them"),
    _boundary_metric("word_coverage", "Text cut into words", None, table=None),
    _boundary_metric("split_character_rate", "Split characters", "lower", format="%",
                     short="Split chars", meaning="Characters cut into bytes"),
    LOSSLESS,
    _damage_metric("round_trip_rate", "Round trip", "higher", table="ranking",
                   short="Intact", meaning="Lines or records that come back exactly"),
    _damage_metric("documents_changed", "Documents changed", "lower"),
    _damage_metric("unknown_rate", "Unknown", "lower", table="ranking",
                   short="Unk.", meaning="Characters under an unknown token"),
    _damage_metric("characters_lost", "Characters lost", "lower"),
    _damage_metric("lost_rate", "Lost", "lower"),
    _usage_metric("tokens_used", "Tokens used", _tokens_used, table=None),
    _usage_metric("vocabulary_use", "Vocabulary used", _vocabulary_use, format="%", table="costs",
                  short="Vocab used", meaning="Ids that occur in this text"),
    _usage_metric("entropy", "Entropy", renyi_entropy, format=".2f", table="costs",
                  meaning="Shannon entropy of the token counts, in bits"),
    _usage_metric("renyi_efficiency", "Rényi efficiency", _efficiency_over_vocabulary, table="costs",
                  short="Rényi", meaning="How evenly the ids are used"),
    _usage_metric("renyi_efficiency_seen", "Rényi efficiency of the ids used", renyi_efficiency, table=None),
)
# fmt: on
