"""The report's charts. Colours come from the stylesheet, so they follow its theme."""

import math
import xml.etree.ElementTree as ET
from dataclasses import dataclass
from typing import Any

import leather
from markupsafe import Markup

from tokbench.display import visible

# A gap beyond this would squeeze the close contest, which is the one worth seeing, into a dot.
_WIDEST_GAP = 0.25
_CURVE_SIZES = {"wide": (980, 360), "narrow": (380, 320)}


@dataclass(frozen=True)
class Whisker:
    """One row of an interval chart. Places are percentages of the axis."""

    row: dict[str, Any]
    gap: float
    at: float
    low: float
    high: float
    beyond: bool


@dataclass(frozen=True)
class Intervals:
    whiskers: list[Whisker]
    ticks: list[tuple[float, str]]
    zero: float


def gap_intervals(rows: list[dict[str, Any]], goal: str) -> Intervals | None:
    """Each tokenizer's distance from the best. The page lays it out, so names stay text at any width."""
    key = f"{goal}_gap"
    rows = sorted((row for row in rows if row[key] is not None), key=lambda row: row[key])
    if len(rows) < 2:
        return None
    spans = [row[f"{key}_interval"] or [row[key]] * 2 for row in rows]
    widest = max(_WIDEST_GAP, rows[1][key])
    near = [span for row, span in zip(rows, spans, strict=True) if row[key] <= widest]
    high = max(0.001, *(span[1] for span in near)) * 1.06
    low = min(-0.03 * high, *(span[0] - 0.03 * high for span in near))

    def place(gap: float) -> float:
        return round(100 * (min(max(gap, low), high) - low) / (high - low), 2)

    whiskers = [
        Whisker(row, row[key], place(row[key]), place(span[0]), place(span[1]), row[key] > high)
        for row, span in zip(rows, spans, strict=True)
    ]
    ticks = [(place(tick), f"{100 * tick:+g}%" if tick else "0") for tick in _ticks(low, high, 4)]
    return Intervals(whiskers, ticks, place(0))


def size_curve(sweep: dict[str, Any], hues: dict[str, int]) -> Markup:
    """Tokens against vocabulary size, drawn once for wide pages and once for narrow ones."""
    return Markup("".join(_curve(sweep, hues, name, *size) for name, size in _CURVE_SIZES.items()))


def _curve(sweep: dict[str, Any], hues: dict[str, int], name: str, width: int, height: int) -> str:
    points, chart = sorted(sweep["points"], key=lambda point: point["vocab_size"]), leather.Chart()
    sizes, tokens = [math.log2(p["vocab_size"]) for p in points], [p["tokens"] for p in points]
    margin = max((max(tokens) - min(tokens)) * 0.08, max(tokens) * 0.005, 1)
    x, y = _Scale(sizes[0] - 0.2, sizes[-1] + 0.2), _Scale(min(tokens) - margin, max(tokens) + margin)
    labelled: list[float] = []
    for size in sizes:
        if not labelled or (size - labelled[-1]) / (x.high - x.low) * width > 62:
            labelled.append(size)
    chart.set_x_scale(x)
    chart.set_y_scale(y)
    chart.add_x_axis(labelled, lambda value, *_: _brief(round(2**value)), "Vocabulary size (log scale)")
    chart.add_y_axis(_ticks(y.low, y.high, 6), lambda value, *_: _brief(value), "Held-out tokens")
    for kind in dict.fromkeys(point["kind"] for point in sweep["points"]):
        own = [point for point in points if point["kind"] == kind]
        series = leather.Series([(math.log2(point["vocab_size"]), point["tokens"]) for point in own])
        chart.add_series(series, _Curve(own, hues[kind], sweep["knees"].get(kind)))
    attributes = {"class": f"curve {name}", "viewBox": f"0 0 {width} {height}", "role": "img"}
    svg = ET.Element("svg", attributes | {"aria-label": "Tokens against vocabulary size"})
    # The library leaves a margin of 5% of the width on all sides, which the page has no use for.
    full = width / 0.91
    shift = f"translate({-full * 0.05:.1f} {-full * 0.05 + 6:.1f})"
    ET.SubElement(svg, "g", transform=shift).append(chart.to_svg_group(full, height + full * 0.1 - 12))
    return ET.tostring(svg, encoding="unicode")


class _Curve(leather.Line):  # type: ignore[misc]
    """A line with a dot at each size and a diamond at the knee. The page draws the legend."""

    def __init__(self, points: list[dict[str, Any]], hue: int, knee: int | None) -> None:
        super().__init__("var(--hue)", 2, None if all(point["lossless"] for point in points) else "5 4")
        self.points, self.hue, self.knee = points, hue, knee

    def to_svg(
        self, width: float, height: float, x_scale: Any, y_scale: Any, series: Any, palette: Any
    ) -> Any:
        group = super().to_svg(width, height, x_scale, y_scale, series, palette)
        group.set("class", f"series h{self.hue}")
        for point, datum in zip(self.points, series.data(), strict=True):
            x, y = x_scale.project(datum.x, 0, width), y_scale.project(datum.y, height, 0)
            if point["vocab_size"] == self.knee:
                mark = ET.SubElement(
                    group, "polygon", points=f"{x - 7},{y} {x},{y - 7} {x + 7},{y} {x},{y + 7}"
                )
            else:
                mark = ET.SubElement(group, "circle", cx=str(x), cy=str(y), r="3.5")
            tip = f"{visible(point['kind'])} at {point['vocab_size']:,}: {point['tokens']:,} tokens"
            ET.SubElement(mark, "title").text = tip
        return group

    def legend_to_svg(self, series: Any, palette: Any) -> list[Any]:
        return []


class _Scale(leather.Scale):  # type: ignore[misc]
    """Exactly this range. The library's own widens it to round numbers, which leaves a chart half empty."""

    def __init__(self, low: float, high: float) -> None:
        self.low, self.high = low, high

    def contains(self, value: float) -> bool:
        return self.low <= value <= self.high

    def project(self, value: float, start: float, end: float) -> float:
        return round(start + (end - start) * (value - self.low) / (self.high - self.low), 1)


def _ticks(low: float, high: float, most: int) -> list[float]:
    unit = 10.0 ** math.floor(math.log10((high - low) / most))
    step = next(unit * factor for factor in (1, 2, 5, 10) if (high - low) / (unit * factor) <= most)
    return [round(n * step, 12) for n in range(math.ceil(low / step), math.floor(high / step) + 1)]


def _brief(number: float) -> str:
    for size, mark in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if number >= size:
            return f"{number / size:.3g}{mark}"
    return f"{number:g}"
