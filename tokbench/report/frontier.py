"""The chart of tokens against bits per byte, with its frontier and a name beside each mark."""

from dataclasses import dataclass

from rich.cells import cell_len

from tokbench.display import visible
from tokbench.evaluation.results import Evaluation
from tokbench.report.charts import Chart, Marker, Series
from tokbench.report.columns import shorten

# By CSS class, the least width and the height that report.css gives a plot, in pixels.
_PLOT_SIZES = {"narrow": (198, 240), "wide": (487, 300)}
# In pixels. The names are set in a monospaced font, so their widths are known.
_CELL_WIDTH, _LINE_HEIGHT, _MARK_RADIUS, _GAP = 7, 16, 7, 11
# With a baseline such as `byte` on a linear axis, the rest would fall on one spot.
_WIDEST_LINEAR_RANGE = 3


@dataclass(frozen=True)
class MarkLabel:
    """A name, `dx` and `dy` pixels from its mark. With a negative `dx`, it ends there."""

    text: str
    mark: Marker
    dx: int
    dy: int


@dataclass(frozen=True)
class FrontierChart:
    chart: Chart
    # The marks that no other beats on both axes, from left to right.
    frontier: list[Marker]
    # By the CSS class of the page width that they are laid out for.
    labels: dict[str, list[MarkLabel]]


@dataclass(frozen=True)
class _Box:
    left: float
    right: float
    middle: float
    half_height: float

    def overlaps(self, other: "_Box") -> bool:
        is_level = abs(self.middle - other.middle) < self.half_height + other.half_height
        return is_level and self.left < other.right and other.left < self.right


def plot_frontier(evaluation: Evaluation, hues: dict[str, int]) -> FrontierChart | None:
    """By the deciding goal's scorer, or else the first goal that has one. None with under two marks."""
    goal = next(each for each in (evaluation.goal, *evaluation.goals) if each.scorer)
    points = {
        each.name: (each.figures["tokens"] or 0, each.standings[goal.name].cost)
        for each in evaluation.ranked(goal)
    }
    if len(points) < 2:
        return None
    marks, unit = {}, f"{goal.unit} per byte"
    for name, (x, y) in points.items():
        is_beaten = any(other != (x, y) and other[0] <= x and other[1] <= y for other in points.values())
        marks[name] = Marker(x, y, f"{visible(name)}: {x:,} tokens, {y:.3f} {unit}", not is_beaten)
    tokens = [x for x, _ in points.values()]
    series = [Series(name, hues[name], [mark]) for name, mark in marks.items()]
    chart = Chart.of(series, "Tokens", unit.capitalize(), max(tokens) > _WIDEST_LINEAR_RANGE * min(tokens))
    frontier = sorted((mark for mark in marks.values() if mark.highlighted), key=lambda mark: mark.x)
    labels = {layout: _place_labels(chart, *size) for layout, size in _PLOT_SIZES.items()}
    return FrontierChart(chart, frontier, labels)


def _place_labels(chart: Chart, width: int, height: int) -> list[MarkLabel]:
    """Each name takes the nearest free place, the frontier's first. One that finds none has only a tooltip.

    A wider plot only moves the marks apart, so names that are clear at this width are clear at any larger.
    """
    spots = [
        (each, chart.x.position(mark.x) * width / 100, height - chart.y.position(mark.y) * height / 100)
        for each in chart.series
        for mark in each.marks
    ]
    taken = [_Box(x - _MARK_RADIUS, x + _MARK_RADIUS, y, _MARK_RADIUS) for _, x, y in spots]
    labels = []
    for series, x, y in sorted(spots, key=lambda spot: not spot[0].marks[0].highlighted):
        text = shorten(series.name, (max(x, width - x) - _GAP) // _CELL_WIDTH)
        length = _CELL_WIDTH * cell_len(text)
        places = (
            (dx, dy, _Box(left, left + length, y + dy, _LINE_HEIGHT / 2))
            for dy in sorted(range(-height, height, 4), key=abs)
            for dx, left in ((_GAP, x + _GAP), (-_GAP, x - _GAP - length))
            if 0 <= left <= width - length and 0 <= y + dy <= height - _LINE_HEIGHT / 2
        )
        for dx, dy, box in places:
            if not any(map(box.overlaps, taken)):
                taken.append(box)
                labels.append(MarkLabel(text, series.marks[0], dx, dy))
                break
    return labels
