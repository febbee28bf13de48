"""What `tokbench list` prints."""

from collections.abc import Iterator
from typing import Any

from rich.console import RenderableType

from tokbench.report.tables import draw_table


def draw_catalogue(catalogue: dict[str, Any]) -> Iterator[RenderableType]:
    kinds = [(k["name"], "yes" if k["lossless"] else "no", k["summary"]) for k in catalogue["kinds"]]
    yield draw_table(("Kind", "Lossless", "What it is"), kinds)
    yield "`tokbench list KIND` shows a kind's options.\n"
    yield draw_table(("Site", "Book", "Address"), [site.values() for site in catalogue["sites"]])
    yield f"\nFile encodings: {', '.join(catalogue['encodings'])}, and any other that Python knows."
    yield f"tiktoken:NAME: {', '.join(catalogue['tiktoken'])}.\n"
    models = [
        (m["name"], m["kind"] or m["error"], m["vocab_size"], ", ".join(m["runs_in"]))
        for m in catalogue["models"]
    ]
    header = ("Saved tokenizer", "Kind", "Size", "Runs in")
    yield draw_table(header, models) if models else "No tokenizers are saved in models/."


def draw_options(kind: dict[str, Any]) -> Iterator[RenderableType]:
    yield f"{kind['name']}: {kind['summary']}\n"
    rows = [
        (o["name"], _as_typed(o["default"]), ": ".join(filter(None, [o["help"], ", ".join(o["choices"])])))
        for o in kind["options"]
    ]
    yield draw_table(("--set KEY=VALUE", "Default", "Meaning"), rows) if rows else "It has no options."


def _as_typed(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, list | tuple):
        return ",".join(map(str, value))
    return "" if value is None else str(value)
