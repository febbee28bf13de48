"""A segmentation as HTML, for the report and the playground."""

import zlib
from dataclasses import dataclass
from functools import lru_cache
from html import escape
from typing import NamedTuple

from markupsafe import Markup

from tokbench.display import visible
from tokbench.inspection.segments import Row, Segmentation
from tokbench.report.columns import Column, Slot, lay_out_columns, shorten_apart
from tokbench.report.rendering import load_macros

# The classes h0 to h7 of segments.css.
HUES = 8
# In pixels, as in segments.css.
_ROW_HEIGHT, _NOTE_HEIGHT, _LINE_GAP, _BASELINE = 30, 10, 20, 29
_LONGEST_LABEL = 13


class RowLabel(NamedTuple):
    name: str
    short: str
    hue: str
    baseline: int


@dataclass(frozen=True)
class HtmlSegments:
    """What the macro `cuts` of templates/segments.html draws."""

    labels: list[RowLabel]
    line_height: int
    # Each column's HTML, already escaped.
    columns: list[str]
    # Where each column starts in the text, and then the text's end.
    edges: list[int]

    @property
    def key(self) -> str:
        """An id that two views on one page share only if their labels are alike."""
        return f"names-{zlib.crc32(ascii((self.labels, self.line_height)).encode()):x}"

    def __html__(self) -> Markup:
        return Markup(load_macros("segments.html").cuts(self))


def lay_out_segments(segmentation: Segmentation) -> HtmlSegments:
    """Put the result in a template as `{{ view }}`, on a page that has segments.css."""
    labels, styles, top = [], [], 0
    shorts = shorten_apart([row.name for row in segmentation.rows], _LONGEST_LABEL)
    for hue, (row, short) in enumerate(zip(segmentation.rows, shorts, strict=True)):
        labels.append(RowLabel(visible(row.name), short, f"h{hue % HUES}", top + _BASELINE))
        styles.append(labels[-1].hue)
        top += _ROW_HEIGHT
        if _has_notes(row):
            styles[-1] += " tall"
            top += _NOTE_HEIGHT
    columns, text = lay_out_columns(segmentation), segmentation.text
    drawn = [_render_column(column, styles, text[column.end - 1] == "\n") for column in columns]
    return HtmlSegments(labels, top + _LINE_GAP, drawn, [*(column.start for column in columns), len(text)])


def render_key() -> Markup:
    """What the colours mean."""
    return Markup(load_macros("segments.html").key())


def _render_column(column: Column, styles: list[str], ends_line: bool) -> str:
    """Not in the macro: a page has tens of thousands of slots, and Jinja would escape each anew."""
    text = escape(column.text)
    slots = "".join(map(text.join, map(_render_slot, styles, column.slots)))
    html = f"<div class=disputed>{slots}</div>" if column.disputed else f"<div>{slots}</div>"
    return f"{html}<hr>" if ends_line else html


@lru_cache(maxsize=1 << 15)
def _render_slot(style: str, slot: Slot) -> tuple[str, str]:
    """What goes before a slot's text, and after it."""
    classes = [style, "opens" if slot.opens else "", "closes" if slot.closes else "", slot.state]
    note = f"<small>{escape(slot.note)}</small>" if slot.note else ""
    return f'<span class="{" ".join(filter(None, classes))}">', f"{note}</span>"


def _has_notes(row: Row) -> bool:
    return bool(row.splits) or any(mark.kind != "implied" for mark in row.marks)
