"""A comparison, or a sweep, in the terminal."""

from collections.abc import Iterator
from dataclasses import replace

from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from tokbench.display import visible
from tokbench.evaluation.size_curve import Sweep
from tokbench.report import advice, tables
from tokbench.report.content import Report
from tokbench.report.numbers import extent
from tokbench.report.result_tables import Cell, Heading, ResultTable, tabulate_comparison, tabulate_sweep

_COLUMNS = 80
_ALWAYS = ("ranking", "trial", "trends", "model", "corpora", "parallel", "gold", "more")


def draw_comparison(report: Report, full: bool = True) -> Iterator[RenderableType]:
    """The tables, and then the advice. Unless `full`, lesser figures are left out."""
    evaluation = report.evaluation
    yield Text.assemble((visible(report.title), "bold"), f": {extent(evaluation.extent)}")
    for topic, table in tabulate_comparison(report).items():
        if topic in _ALWAYS or (full and topic != "probes"):
            if topic != "ranking":
                yield Text.assemble("\n", (table.title, "bold"))
            for index, panel in enumerate(table.panels(_COLUMNS) if topic == "parallel" else [table]):
                if index or topic == "ranking":
                    yield Text()
                yield _draw_table(panel)
            if table.note:
                yield Text(table.note, "dim")
    if unranked := [each for each in evaluation.tokenizers if not each.rank(evaluation.goal)]:
        yield Text()
        for result in unranked:
            name = (f"{visible(result.name)} is not ranked. ", "red")
            yield Text.assemble(name, visible(advice.explain_unranked(result, evaluation.goal) or ""))
    yield Text.assemble("\n", (visible(advice.recommend(evaluation)), "bold"))
    yield from (Text(visible(text)) for text in advice.advise_sizes(report.sweep))
    for caution in advice.list_cautions(evaluation):
        yield Text.assemble(("Note: ", "yellow"), visible(caution.text))


def draw_sweep(sweep: Sweep) -> Iterator[RenderableType]:
    """A bar for each kind and size, so that the curve shows in their ends."""
    table = tabulate_sweep(sweep)
    key, room = ("flops_per_byte", 12) if sweep.model else ("tokens", 30)
    lengths = [sweep.figures(point)[key] or 0 for points in sweep.curves.values() for point in points]
    bars = [Cell("━" * round(room * length / (max(lengths) or 1))) for length in lengths]
    rows = [[*row, bar] for row, bar in zip(table.rows, bars, strict=True)]
    yield _draw_table(replace(table, headings=[*table.headings, Heading("", is_text=True)], rows=rows))
    yield Text(table.note, "dim")
    yield from (Text(visible(text), "bold") for text in advice.advise_sizes(sweep))


def _draw_table(table: ResultTable) -> Table:
    right = [index for index, heading in enumerate(table.headings) if not heading.is_text]
    header = [heading.short or heading.label for heading in table.headings]
    drawn = tables.draw_table(header, ([cell.text for cell in row] for row in table.rows), right)
    for index in right:  # When room is short, names fold and numbers stay whole.
        drawn.columns[index].no_wrap = True
    return drawn
