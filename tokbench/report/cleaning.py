"""What cleaning changed, for the terminal."""

from rich.console import Group, RenderableType
from rich.text import Text

from tokbench.cleaning import CleaningReport
from tokbench.cleaning.changes import Example
from tokbench.display import excerpt, visible
from tokbench.report.tables import draw_table

_SPACE_MARKS = str.maketrans({"\xa0": "⍽", "\u3000": "□"})


def draw_cleaning(report: CleaningReport, examples: bool = True) -> RenderableType:
    """The count of each rule, with a few examples of it."""
    sizes = f"{report.bytes_in:,} bytes of text in, {report.bytes_out:,} out"
    parts: list[RenderableType] = [Text(visible(f"Cleaned {report.corpus} into {report.output}: {sizes}."))]
    if spared := report.origins.get("other"):
        note = f"Files that may be code or data, and so were spared the rules for prose: {spared:,}."
        parts.append(Text(f"{note} For text from the web, add --web."))
    if not report.rules:
        return Group(*parts, Text("No rule found anything to change."))
    header = ["Rule", "Count", "Of", "Examples"] if examples else ["Rule", "Count", "Of"]
    rows = (
        [r.rule, r.count, r.unit, Text("\n".join(map(_format_example, r.examples)))] for r in report.rules
    )
    parts.append(draw_table(header, rows))
    if report.rejects:
        parts.append(Text(visible(f"All that was dropped is in {report.rejects}.")))
    return Group(*parts)


def _format_example(example: Example) -> str:
    if example.after is None:
        return excerpt(example.before, 44)
    return " → ".join(
        f'"{excerpt(text.translate(_SPACE_MARKS), 20)}"' for text in (example.before, example.after)
    )
