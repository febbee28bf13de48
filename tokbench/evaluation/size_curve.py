"""Tokens against vocabulary size: the knee of that curve, and the size that suits a model."""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal

import numpy as np

from tokbench.evaluation.model_shape import ModelShape

# A recommended size is one of these, so that it doesn't depend on which sizes were swept.
STANDARD_SIZES = (500, 750, *(base << doublings for doublings in range(11) for base in (1000, 1500)))


@dataclass(frozen=True)
class Point:
    kind: str
    vocab_size: int
    tokens: int
    bytes_per_token: float | None
    lossless: bool


@dataclass(frozen=True)
class SizeAdvice:
    """The point with the fewest FLOPs per byte. At an end of the range, the best size may lie beyond."""

    cheapest: Point
    outside: Literal["below", "above"] | None

    @property
    def size(self) -> int | None:
        return None if self.outside else self.cheapest.vocab_size


@dataclass(frozen=True)
class Sweep:
    points: list[Point]
    model: ModelShape | None = None
    # With a model, the standard sizes that lie between those points.
    standard_points: list[Point] = field(default_factory=list)

    @property
    def curves(self) -> dict[str, list[Point]]:
        """Each kind's points, by size."""
        curves: dict[str, list[Point]] = {point.kind: [] for point in self.points}
        for point in sorted(self.points + self.standard_points, key=lambda point: point.vocab_size):
            curves[point.kind].append(point)
        return curves

    @property
    def knees(self) -> dict[str, int]:
        """For each kind with a bend in its curve, the size at which it bends most."""
        knees = {kind: _find_knee(points) for kind, points in Sweep(self.points).curves.items()}
        return {kind: size for kind, size in knees.items() if size}

    @property
    def advice(self) -> dict[str, SizeAdvice]:
        """With a model, for each kind that was measured at more than one size."""
        curves = self.curves.items() if self.model else ()
        return {kind: self._advise(points) for kind, points in curves if len(points) > 1}

    @property
    def recommended_sizes(self) -> dict[str, int | None]:
        """For each kind, the size at which the model spends least on a byte, or None if that lies outside."""
        return {kind: advice.size for kind, advice in self.advice.items()}

    def figures(self, point: Point) -> dict[str, Any]:
        costs = self.model.costs(point.vocab_size, point.bytes_per_token) if self.model else {}
        return asdict(point) | costs

    def to_json(self) -> dict[str, Any]:
        data = {"points": list(map(self.figures, self.points)), "knees": self.knees}
        if self.model is None:
            return data
        return data | {
            "model": str(self.model),
            "standard_points": list(map(self.figures, self.standard_points)),
            "recommended_sizes": self.recommended_sizes,
            "outside_range": {kind: each.outside for kind, each in self.advice.items() if each.outside},
        }

    def _advise(self, points: list[Point]) -> SizeAdvice:
        first, *inner, last = points
        candidates = [first, *(point for point in inner if point.vocab_size in STANDARD_SIZES), last]
        cheapest = min(candidates, key=lambda point: self.figures(point)["flops_per_byte"] or 0)
        if cheapest is first:
            return SizeAdvice(first, "below")
        return SizeAdvice(cheapest, "above" if cheapest is last else None)


def _find_knee(points: list[Point]) -> int | None:
    """The point that lies furthest under the straight line between the curve's ends."""
    sizes, tokens = np.array([(point.vocab_size, point.tokens) for point in points]).T
    gaps = np.interp(sizes, sizes[[0, -1]], tokens[[0, -1]]) - tokens
    return int(sizes[gaps.argmax()]) if gaps.max() > 0 else None
