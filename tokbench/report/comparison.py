"""A comparison in the terminal."""

from collections.abc import Iterator
from typing import Any

from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from tokbench.display import visible
from tokbench.report.sheets import Sheet, extent, sheets_of
from tokbench.report.tables import table

_ALWAYS = ("ranking", "corpora", "parallel", "gold")


def comparison_view(data: dict[str, Any], full: bool = True) -> Iterator[RenderableType]:
    """The tables, and last, where the eye stops, the advice. Unless `full`, lesser figures are left out."""
    corpus = data["corpus"]
    yield Text.assemble((visible(data.get("title") or corpus["name"]), "bold"), f": {extent(corpus)}")
    for topic, sheet in sheets_of(data).items():
        if topic in _ALWAYS or (full and topic != "probes"):
            yield Text() if topic == "ranking" else Text.assemble("\n", (sheet.title, "bold"))
            yield sheet_table(sheet)
            if sheet.note:
                yield Text(sheet.note, "dim")
    if unranked := [row for row in data["tokenizers"] if not row["rank"]]:
        yield Text()
        for row in unranked:
            name = (f"{visible(row['name'])} is not ranked. ", "red")
            yield Text.assemble(name, visible(row["unranked_because"]))
    yield Text.assemble("\n", (visible(data["recommendation"]), "bold"))
    for caution in data["cautions"]:
        yield Text.assemble(("Note: ", "yellow"), visible(caution["text"]))


def sheet_table(sheet: Sheet) -> Table:
    right = [index for index, heading in enumerate(sheet.headings) if not heading.is_text]
    header = [heading.short or heading.label for heading in sheet.headings]
    drawn = table(header, ([cell.text for cell in row] for row in sheet.rows), right)
    if len(right) <= 8:
        for index in right:  # When room is short, names fold and numbers stay whole.
            drawn.columns[index].no_wrap = len(header[index]) <= 12
    return drawn
