"""What cleaning did: counts and examples by rule, and all that was dropped."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from tokbench.arrays import count_shared

_EXAMPLES = 3
_EXAMPLE_LENGTH = 80
_LEAD_IN = 8


@dataclass(frozen=True)
class Example:
    """An excerpt around a change. `after` is None if the text was dropped."""

    before: str
    after: str | None = None


@dataclass(frozen=True)
class RuleCount:
    rule: str
    count: int
    unit: str
    examples: list[Example]


@dataclass(frozen=True)
class CleaningReport:
    """Sizes are those of the text in UTF-8. `rules` holds only the rules that changed something."""

    corpus: str
    output: str
    rejects: str | None
    bytes_in: int
    bytes_out: int
    rules: list[RuleCount]
    # How many files were taken for "web", "prose" and "other".
    origins: dict[str, int]

    @property
    def counts(self) -> dict[str, int]:
        return {rule.rule: rule.count for rule in self.rules}

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"counts": self.counts}


@dataclass
class Changes:
    """The changes to a chunk. They add up, in order, to those of the corpus."""

    counts: Counter[str] = field(default_factory=Counter)
    examples: dict[str, list[Example]] = field(default_factory=dict)
    rejects: list[dict[str, Any]] = field(default_factory=list)

    def record_rewrite(self, rule: str, before: str, after: str, lossy: bool) -> None:
        self.counts[rule] += 1
        if lossy:
            self.rejects.append({"rule": rule, "text": before, "became": after})
        if self.counts[rule] <= _EXAMPLES:
            start = max(count_shared(before, after) - _LEAD_IN, 0)
            excerpt = slice(start, start + _EXAMPLE_LENGTH)
            self._add_example(rule, Example(before[excerpt], after[excerpt]))

    def record_drop(self, rule: str, text: str, **details: Any) -> None:
        self.counts[rule] += 1
        if text or details:
            self.rejects.append({"rule": rule, "text": text, **details})
        if text:
            self._add_example(rule, Example(text[:_EXAMPLE_LENGTH]))

    def add(self, other: "Changes") -> None:
        """Take in the counts and examples. The rejects are written out instead."""
        self.counts.update(other.counts)
        for rule, examples in other.examples.items():
            for example in examples:
                self._add_example(rule, example)

    def count_by_rule(self, units: Mapping[str, str]) -> list[RuleCount]:
        return [
            RuleCount(rule, self.counts[rule], unit, self.examples.get(rule, []))
            for rule, unit in units.items()
            if self.counts[rule]
        ]

    def _add_example(self, rule: str, example: Example) -> None:
        examples = self.examples.setdefault(rule, [])
        if len(examples) < _EXAMPLES and example not in examples:
            examples.append(example)
