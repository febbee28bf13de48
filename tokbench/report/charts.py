"""Where the marks of the report's charts go. templates/charts.html draws them.

Positions are percentages, so a chart fits any width while its text keeps its size.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from tokbench.display import visible
from tokbench.evaluation.ranking import Standing
from tokbench.evaluation.results import Evaluation
from tokbench.evaluation.scoring import Goal
from tokbench.evaluation.size_curve import Sweep
from tokbench.neural.results import TrialResult
from tokbench.report.numbers import brief, flops

# A gap beyond this would squeeze the close contest, which is the one worth seeing, into a dot.
_WIDEST_GAP = 0.25
# The least distance between the labels of a logarithmic axis, in percent.
_LABEL_ROOM = 9


@dataclass(frozen=True)
class Axis:
    label: str
    low: float
    high: float
    ticks: list[float]
    format: Callable[[float], str]
    scale: Callable[[float], float] = float

    def position(self, value: float) -> float:
        """From 0 to 100. A value beyond the axis lies at its end."""
        share = (self.scale(value) - self.scale(self.low)) / (self.scale(self.high) - self.scale(self.low))
        return round(100 * min(max(share, 0), 1), 2)


@dataclass(frozen=True)
class Marker:
    x: float
    y: float
    tooltip: str
    # Drawn as a diamond rather than a dot.
    highlighted: bool = False


@dataclass(frozen=True)
class Series:
    """Marks joined by a line. A scatter chart has a series for each mark."""

    name: str
    hue: int
    marks: list[Marker]
    dashed: bool = False


@dataclass(frozen=True)
class Chart:
    x: Axis
    y: Axis
    series: list[Series]

    @classmethod
    def of(cls, series: list[Series], x_label: str, y_label: str, is_log: bool = False) -> "Chart":
        """With axes that hold all the marks. `is_log` is for the x axis."""
        xs, ys = zip(*((mark.x, mark.y) for each in series for mark in each.marks), strict=True)
        x_axis = _fit_log_axis(x_label, xs) if is_log else _fit_linear_axis(x_label, xs)
        return cls(x_axis, _fit_linear_axis(y_label, ys), series)


@dataclass(frozen=True)
class IntervalChart:
    goal: Goal
    axis: Axis
    # By name, the best first.
    standings: dict[str, Standing]


def _fit_linear_axis(label: str, values: Sequence[float]) -> Axis:
    low, high = min(values), max(values)
    margin = max(0.08 * (high - low), 0.005 * abs(high)) or 1
    low, high = low - margin, high + margin
    return Axis(label, low, high, _choose_ticks(low, high, 6), partial(brief, digits=5))


def _fit_log_axis(label: str, values: Sequence[float]) -> Axis:
    """Its ticks are those of the values that have room for a label."""
    axis = Axis(f"{label} (log scale)", min(values) / 1.15, max(values) * 1.15, [], brief, math.log)
    for value in sorted(values):
        if not axis.ticks or axis.position(value) - axis.position(axis.ticks[-1]) > _LABEL_ROOM:
            axis.ticks.append(value)
    return axis


def plot_gaps(evaluation: Evaluation, goal: Goal) -> IntervalChart | None:
    """Each tokenizer's distance from the best."""
    standings = {each.name: each.standings[goal.name] for each in evaluation.ranked(goal)}
    if len(standings) < 2:
        return None
    widest = max(_WIDEST_GAP, list(standings.values())[1].gap)
    ends = [
        end for each in standings.values() if each.gap <= widest for end in each.gap_interval or [each.gap]
    ]
    high = 1.06 * max(0.001, *ends)
    low = min(0, *ends) - 0.03 * high
    return IntervalChart(goal, Axis("", low, high, _choose_ticks(low, high, 4), _format_gap), standings)


def plot_sizes(sweep: Sweep, hues: dict[str, int]) -> Chart:
    """Tokens against vocabulary size or, for a model, its FLOPs per byte."""
    series, marked = [], sweep.recommended_sizes if sweep.model else sweep.knees
    for kind, points in sweep.curves.items():
        marks = []
        for point in points:
            y, tooltip = point.tokens, f"{visible(kind)} at {point.vocab_size:,}: {point.tokens:,} tokens"
            if sweep.model:
                y = sweep.figures(point)["flops_per_byte"] or 0
                tooltip += f", {flops(y)} FLOPs per byte"
            marks.append(Marker(point.vocab_size, y, tooltip, point.vocab_size == marked.get(kind)))
        series.append(Series(kind, hues[kind], marks, dashed=not all(point.lossless for point in points)))
    label = f"FLOPs per byte in a {sweep.model} model" if sweep.model else "Held-out tokens"
    return Chart.of(series, "Vocabulary size", label, is_log=True)


def plot_learning(trial: TrialResult, hues: dict[str, int]) -> Iterator[Chart]:
    """For each size of model, held-out bits per byte against whatever the models had equal amounts of."""
    by_compute = trial.settings.equal == "compute"
    for size in trial.sizes:
        series = []
        for name, models in size.tokenizers.items():
            step = (models.flops / 1e12 if by_compute else models.bytes_read) / len(models.curve)
            points = enumerate(models.curve, 1)
            marks = [Marker(step * part, bits, f"{visible(name)}: {bits:.3f}") for part, bits in points]
            series.append(Series(name, hues[name], marks))
        x_label = "Training TFLOPs" if by_compute else "Bytes read"
        yield Chart.of(series, x_label, f"Bits per byte, {size.shape}")


def _choose_ticks(low: float, high: float, most: int) -> list[float]:
    unit = 10.0 ** math.floor(math.log10((high - low) / most))
    step = next(unit * factor for factor in (1, 2, 5, 10) if (high - low) / (unit * factor) <= most)
    return [round(n * step, 12) for n in range(math.ceil(low / step), math.floor(high / step) + 1)]


def _format_gap(share: float) -> str:
    return f"{100 * share:+g}%" if share else "0"
