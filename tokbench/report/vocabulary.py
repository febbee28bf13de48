"""A vocabulary's statistics, audits and search results in the terminal."""

from collections import Counter
from collections.abc import Iterator

from rich.console import RenderableType
from rich.text import Text

from tokbench.display import list_first, visible
from tokbench.inspection.audit import Audit, Entry, Found, Statistics
from tokbench.report.columns import legible, legible_start
from tokbench.report.tables import draw_table

_LONGEST_LISTED = 8
_LONGEST_EXAMPLE = 24
_MOST_SPECIAL_TOKENS = 12


def draw_audit(name: str, audit: Audit, other: str | None = None) -> Iterator[RenderableType]:
    """`other` names the vocabulary of the overlap."""
    yield from _draw_statistics(name, audit.statistics)
    yield _draw_finding("Unreachable", audit.unreachable, "that their own text does not give")
    yield _draw_finding("Partial characters", audit.partial_characters, "that are not whole characters")
    if audit.missing_bytes is None:
        yield _draw_line(
            "Missing bytes", "it has no byte tokens, so it can't spell a character that it lacks"
        )
    else:
        listed = " ".join(f"{byte:02X}" for byte in audit.missing_bytes)
        yield _draw_line("Missing bytes", listed or "none, so it can spell any character")
    if use := audit.use:
        share = use.unused.count / audit.statistics.vocab_size
        where = f"({share:.1%}) that are not among the {use.tokens:,} of {visible(use.corpus)}"
        yield _draw_finding("Unused", use.unused, where)
    if overlap := audit.overlap:
        other = visible(other or "the other")
        yield _draw_line(
            "Overlap",
            f"{overlap.shared:,} tokens shared with {other}, {overlap.jaccard:.1%} of the two together",
        )
        yield _draw_finding("Only here", overlap.only_here, f"that {other} lacks")
        yield _draw_finding("Only there", overlap.only_there, f"that only {other} has")


def draw_search(found: Found) -> Iterator[RenderableType]:
    header = ["Id", "Token", "Script", "Bytes"]
    if any(entry.count is not None for entry in found.entries):
        header.append("Count")
    rows = [
        [str(each.id), legible(each.piece), each.script, format_hex(each), each.count]
        for each in found.entries
    ]
    if rows:
        yield draw_table(header, rows, right=[0])
    more = f"; the first {len(rows):,} are shown, and --limit shows more" if found.count > len(rows) else ""
    yield Text(f"{found.count:,} found{more}.")


def format_hex(entry: Entry) -> str:
    return bytes.fromhex(entry.hex).hex(" ").upper()


def _draw_statistics(name: str, statistics: Statistics) -> Iterator[RenderableType]:
    size = statistics.vocab_size
    yield _draw_line(visible(name), f"{visible(statistics.kind)}, {size:,} tokens")
    special = [f"{visible(token)} ({id})" for token, id in statistics.special_tokens.items()]
    yield _draw_line("Special tokens", list_first(special, _MOST_SPECIAL_TOKENS) or "none")
    yield _draw_line(
        "Mean length", f"{statistics.mean_characters:.2f} characters, {statistics.mean_bytes:.2f} bytes"
    )
    lengths: Counter[str] = Counter()
    for length, count in statistics.lengths.items():
        lengths[str(length) if length < _LONGEST_LISTED else f"{_LONGEST_LISTED} or more"] += count
    for title, counts in (("Script", statistics.scripts), ("Characters", lengths)):
        rows = [
            (key, count, f"{count / size:.1%}", "#" * round(30 * count / size))
            for key, count in counts.items()
        ]
        yield Text()
        yield draw_table((title, "Tokens", "Share", ""), rows, right=[2])
    yield Text()
    yield _draw_line("Longest", _list_examples(statistics.longest))


def _draw_finding(title: str, found: Found, meaning: str) -> Text:
    if not found.count:
        return _draw_line(title, "none")
    more = " …" if found.count > len(found.entries) else ""
    return _draw_line(title, f"{found.count:,} {meaning}\n  {_list_examples(found.entries)}{more}")


def _list_examples(entries: list[Entry]) -> str:
    return "  ".join(legible_start(each.piece, _LONGEST_EXAMPLE) for each in entries)


def _draw_line(title: str, text: str) -> Text:
    return Text.assemble((f"{title}: ", "bold"), text, overflow="fold")
