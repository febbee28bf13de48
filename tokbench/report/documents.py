"""A comparison as CSV, Markdown and LaTeX. Users' text stays text in each."""

import csv
import io
import re
from collections.abc import Iterator
from typing import Any

from tokbench.display import visible
from tokbench.report import advice
from tokbench.report.content import Report
from tokbench.report.numbers import extent
from tokbench.report.result_tables import ResultTable, tabulate_comparison, tabulate_sweep

# How many characters of a table fit across the article class's page.
_LATEX_COLUMNS = 74
_LATEX = {
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    "–": r"\textendash{}",
    "†": r"\dag{}",
    "α": r"$\alpha$",
    "◆": r"$\diamond$",
}
# After a row's end, a bare [ or * would be read as its argument.
_LATEX |= {mark: f"{{{mark}}}" for mark in "[]*"} | {mark: f"\\{mark}" for mark in "&%$#_{}"}
_QUOTED = re.compile("`(.[^`]*)`")


def to_csv(data: dict[str, Any]) -> str:
    """From the JSON: a row for each tokenizer over all the text, and then on each corpus and language."""
    rows = [dict(_flatten(row)) for row in _list_csv_rows(data)]
    out = io.StringIO()
    writer = csv.DictWriter(out, list({key: None for row in rows for key in row}), lineterminator="\n")
    writer.writeheader()
    writer.writerows({key: _escape_formula(value) for key, value in row.items()} for row in rows)
    return out.getvalue()


def to_markdown(report: Report) -> str:
    blocks = [f"# Tokenizers on {_escape_markdown(report.title)}", f"{extent(report.evaluation.extent)}."]
    blocks += [_escape_markdown(text) for text in (report.description, *_list_advice(report)) if text]
    for table in _list_tables(report):
        lines = [
            [_escape_markdown(heading.label) for heading in table.headings],
            [":--" if heading.is_text else "--:" for heading in table.headings],
            *([_escape_markdown(cell.text) for cell in row] for row in table.rows),
        ]
        grid = "\n".join(f"| {' | '.join(line)} |" for line in lines)
        blocks += [f"## {table.title}", grid, _escape_markdown(table.note)]
    return "\n\n".join(filter(None, blocks)) + "\n"


def to_latex(report: Report) -> str:
    """A fragment to `\\input`."""
    blocks = [r"% Needs \usepackage{booktabs}, and XeLaTeX or LuaLaTeX with ctex for any Chinese."]
    blocks += (_escape_latex(_QUOTED.sub(_as_code_points, text)) for text in _list_advice(report))
    for table in _list_tables(report):
        caption = f"{table.title}. {table.note}"
        for panel in table.panels(_LATEX_COLUMNS):
            blocks.append(_write_latex_table(panel, caption))
            caption = f"{table.title}, continued."
    return "\n\n".join(blocks) + "\n"


def _write_latex_table(table: ResultTable, caption: str) -> str:
    header = [heading.short or heading.label for heading in table.headings]
    rows = [header, *([cell.text for cell in row] for row in table.rows)]
    first, *rest = (" & ".join(map(_escape_latex, row)) + r" \\" for row in rows)
    columns = "".join("l" if heading.is_text else "r" for heading in table.headings)
    lines = [
        r"\begin{table}[htbp]\centering\footnotesize",
        rf"\caption{{{_escape_latex(caption)}}}",
        rf"\begin{{tabular}}{{{columns}}}",
        *(r"\toprule", first, r"\midrule", *rest, r"\bottomrule"),
        r"\end{tabular}",
        r"\end{table}",
    ]
    return "\n".join(lines)


def _list_tables(report: Report) -> Iterator[ResultTable]:
    yield from tabulate_comparison(report).values()
    if report.sweep:
        yield tabulate_sweep(report.sweep)


def _list_advice(report: Report) -> Iterator[str]:
    yield advice.recommend(report.evaluation)
    yield from advice.advise_sizes(report.sweep)
    yield from (f"Note: {caution.text}" for caution in advice.list_cautions(report.evaluation))
    for result in report.evaluation.tokenizers:
        if reason := advice.explain_unranked(result, report.evaluation.goal):
            yield f"Not ranked: {result.name}. {reason}"


def _list_csv_rows(data: dict[str, Any]) -> Iterator[dict[str, Any]]:
    costs = {each["name"]: each for each in data["parallel"]["tokenizers"]} if data["parallel"] else {}
    for row in data["tokenizers"]:
        yield {"corpus": data["corpus"]["name"]} | row | costs.get(row["name"], {})
    languages = {
        (language, name): {"corpus": language, "name": name, "language": language} | cost
        for name, each in costs.items()
        for language, cost in each["languages"].items()
    }
    corpora = data["corpora"] if len(data["corpora"]) > 1 else []
    for corpus in corpora:
        for row in corpus["tokenizers"]:  # A corpus that is a parallel file gets one row, not two.
            yield {"corpus": corpus["name"]} | row | languages.pop((corpus["name"], row["name"]), {})
    yield from languages.values()


def _flatten(row: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for key, value in row.items():
        if key.endswith("_interval"):
            stem = key.removesuffix("_interval")
            yield from zip((f"{stem}_low", f"{stem}_high"), value or (None, None), strict=True)
        elif key in ("normalizes", "runs_in"):
            yield key, ", ".join(value)
        elif key not in ("losses", "loss_example", "probes", "languages"):
            yield key, value


def _escape_formula(value: Any) -> Any:
    """A spreadsheet runs a cell that starts like a formula, and may part cells at semicolons."""
    return re.sub(r"(^|;)(?=\s*[=+\-@＝＋－＠])", r"\1'", visible(value)) if isinstance(value, str) else value


def _escape_markdown(text: str) -> str:
    escaped = re.sub(r"[\\`*_\[\]|~#$!]", r"\\\g<0>", visible(text))
    return escaped.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def _as_code_points(quoted: re.Match[str]) -> str:
    """The characters that a tokenizer lost can be of any script, and no font of TeX's has them all."""
    text = quoted[1]
    return f"‘{text}’" if text.isascii() else " ".join(f"U+{ord(character):04X}" for character in text)


def _escape_latex(text: str) -> str:
    return "".join(_LATEX.get(character, character) for character in visible(text)).replace("--", "-{}-")
