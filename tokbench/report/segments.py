"""Segmentations and merges in the terminal. Nothing is shown by colour alone."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from rich.cells import cell_len, set_cell_size
from rich.console import Console, ConsoleOptions, Group, RenderResult
from rich.segment import Segment
from rich.style import Style
from rich.text import Text

from tokbench.display import counted, visible
from tokbench.inspection.merge_replay import Replay
from tokbench.inspection.segments import Row, Segmentation
from tokbench.report.columns import Column, lay_out_columns, legible, quote_change
from tokbench.report.tables import draw_table

_DIM, _SPLIT = Style(dim=True), Style(color="magenta")
_DISPUTED, _LOST = Style(color="yellow"), Style(color="red")
_STYLES = {"split": _SPLIT, "unknown": _LOST, "dropped": _LOST, "altered": _LOST, "implied": _DIM}
_LEGEND = {
    "split": "E7|BA|A2 the bytes of a split character, token by token",
    "altered": "=> what the text becomes",
    "added": "+ a token that stands for no text",
}
_DIFFER = "differ"
_CONTEXT_TOKENS = 3


@dataclass(frozen=True)
class SegmentView:
    """A Rich renderable: the rows under each other, wrapped to the terminal, and then a line on each."""

    segmentation: Segmentation
    # Whether to print each row's whole decoded text, and the ids under the tokens.
    decoded: bool = False
    ids: bool = False

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        text, rows = self.segmentation.text, self.segmentation.rows
        columns = lay_out_columns(self.segmentation)
        margin = min(max(cell_len(visible(name)) for name in [_DIFFER, *(row.name for row in rows)]), 24) + 1
        ids = [_group_ids(row) if self.ids else {} for row in rows]
        for line in _wrap(text, _measure_columns(columns, ids), options.max_width - margin - 1):
            for index, row in enumerate(rows):
                yield from _draw_row(row.name, margin, line, index, ids[index])
            if any(column.disputed for column, _ in line):
                carets = [("^" * width if each.disputed else "", width) for each, width in line]
                yield from _draw_notes(_DIFFER, margin, carets, _DISPUTED)
            yield Segment.line()
        for row in rows:
            verdict, colour = ("✓ round trip", "green") if row.round_trip else ("✗ text changed", "red")
            summary = f"{counted(len(row.ids), 'token')}, {verdict}"
            yield Text.assemble(_label(row.name, margin), (summary, colour))
            if self.decoded or not row.round_trip:
                decoded = visible(row.decoded) if self.decoded else quote_change(text, row)
                yield Text.assemble((" " * margin + "decodes to ", "dim"), decoded, overflow="fold")
        states = {mark.kind for row in rows for mark in row.marks} | {"split" for row in rows if row.splits}
        if legend := [meaning for state, meaning in _LEGEND.items() if state in states]:
            yield Text(f"\nUnder a token: {'; '.join(legend)}.", "dim")


def draw_merges(name: str, replay: Replay) -> Group:
    """A line for each merge, with the tokens around the first place where it applies."""
    names, rows = replay.tokenizer.tokens, []
    size, states = len(replay.text.encode()), islice(replay.states(), 1, None)
    for number, (step, tokens) in enumerate(zip(replay.steps, states, strict=True), 1):
        start, end = step.places[0]
        before, after = (
            _find_neighbours(tokens, range(start - 1, -1, -1)),
            _find_neighbours(tokens, range(end, size)),
        )
        around = [legible(names[tokens[at]]) for at in [*reversed(before), start, *after]]
        around[len(before)] = f"[{around[len(before)]}]"
        merge = " + ".join(legible(names[part]) for part in step.parts)
        rows.append(
            (number, merge, step.id, step.vocab_size, len(step.places), len(tokens), " ".join(around))
        )
    summary = f"{len(replay.start):,} tokens become {len(replay.ids):,} in {len(rows):,} merges"
    header = ("Step", "Merge", "Id", "From size", "Places", "Tokens", "Result, in its first place")
    heading = Text(f"\n{visible(name)}: {summary}", "bold")
    return Group(heading, draw_table(header, rows)) if rows else Group(heading)


def _find_neighbours(tokens: dict[int, int], places: range) -> list[int]:
    return list(islice(filter(tokens.__contains__, places), _CONTEXT_TOKENS))


def _group_ids(row: Row) -> dict[int, str]:
    ids = defaultdict(list)
    for id, start in zip(row.ids, row.starts, strict=True):
        ids[min(start, row.cuts[-1] - 1)].append(str(id))
    return {start: "|".join(each) for start, each in ids.items()}


Line = list[tuple[Column, int]]


def _measure_columns(columns: list[Column], ids: list[dict[int, str]]) -> Iterator[tuple[Column, int, int]]:
    """Each column's width, and the room that it needs: a note may run on under the rest of its token."""
    overhangs = [0] * len(ids)
    for column, following in zip(columns, [*columns[1:], None], strict=False):
        width = cell_len(_escape_bars(column))
        for index, slot in enumerate(column.slots):
            under = max(cell_len(slot.note), len(ids[index].get(column.start, "")))
            overhangs[index] = max(overhangs[index], under)
            if slot.closes or (following and (following.slots[index].note or following.start in ids[index])):
                width = max(width, overhangs[index])
        yield column, width, max(width, *overhangs)
        overhangs = [max(overhang - width - 1, 0) for overhang in overhangs]


def _wrap(text: str, columns: Iterable[tuple[Column, int, int]], room: int) -> Iterator[Line]:
    """Lines of columns with their widths. A full line breaks at its last cut that all rows share."""
    line: Line = []
    used = shared = 0
    for column, width, needed in columns:
        if all(slot.opens for slot in column.slots):
            shared = len(line)
        while line and used + needed + 1 > room:
            yield line[: shared or None]
            line, shared = line[shared:] if shared else [], 0
            used = sum(width + 1 for _, width in line)
        line.append((column, width))
        used += width + 1
        if text[column.end - 1] == "\n":
            yield line
            line, used, shared = [], 0, 0
    if line:
        yield line


def _draw_row(name: str, margin: int, line: Line, index: int, ids: dict[int, str]) -> Iterator[Segment]:
    yield Segment(_label(name, margin))
    for column, width in line:
        slot = column.slots[index]
        yield Segment("|" if slot.opens else " ", _DIM)
        yield Segment(set_cell_size(_escape_bars(column), width), _STYLES.get(slot.state))
    if line[-1][0].slots[index].closes:
        yield Segment("|", _DIM)
    yield Segment.line()
    yield from _draw_notes("", margin, [(column.slots[index].note, width) for column, width in line], _DIM)
    yield from _draw_notes("", margin, [(ids.get(column.start, ""), width) for column, width in line], _DIM)


def _draw_notes(name: str, margin: int, notes: list[tuple[str, int]], style: Style) -> Iterator[Segment]:
    """A line with each note at the start of its column."""
    drawn, gap = "", 1
    for note, width in notes:
        if note:
            drawn, gap = drawn + " " * gap + note, -cell_len(note)
        gap += width + 1
    if drawn:
        yield Segment(_label(name, margin) + drawn, style)
        yield Segment.line()


def _escape_bars(column: Column) -> str:
    return column.text.replace("|", "\\|")


def _label(name: str, margin: int) -> str:
    """A long name loses its beginning: names that are paths differ at the end."""
    label = visible(name)
    while cell_len(label) >= margin:
        label = "~" + label[2:]
    return set_cell_size(label, margin)
