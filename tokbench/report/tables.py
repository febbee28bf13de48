"""The one look of tables in the terminal."""

from collections.abc import Iterable, Sequence
from typing import Any

from rich import box
from rich.table import Column, Table
from rich.text import Text

from tokbench.display import visible


def draw_table(header: Sequence[str], rows: Iterable[Iterable[Any]], right: Iterable[int] = ()) -> Table:
    """Cells stay text whatever they hold. Columns of numbers, and those in `right`, align right.

    A row's cells beyond the header are left out.
    """
    cells = [list(row)[: len(header)] for row in rows]
    numeric = {index for row in cells for index, cell in enumerate(row) if isinstance(cell, int | float)}
    numeric.update(right)
    columns = (
        Column(Text(visible(name)), justify="right" if index in numeric else "left", overflow="fold")
        for index, name in enumerate(header)
    )
    drawn = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for row in cells:
        drawn.add_row(*map(_format_cell, row))
    return drawn


def _format_cell(value: Any) -> Text:
    if isinstance(value, Text):
        return value
    if isinstance(value, int | float):
        return Text(f"{value:,}" if isinstance(value, int) else f"{value:,.3f}")
    return Text("" if value is None else visible(str(value)))
