"""Windows, skip-gram examples, neighbours and evaluations in the terminal."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from rich.console import RenderableType
from rich.table import Table

from tokbench.display import excerpt
from tokbench.report.tables import draw_table
from tokbench.tokenizers import Tokenizer

if TYPE_CHECKING:
    from tokbench.embeddings.evaluation import SetScore
    from tokbench.embeddings.vectors import Neighbour


def draw_windows(windows: Iterable[Mapping[str, list[int]]], tokenizer: Tokenizer | None) -> Table:
    def shown(ids: list[int]) -> str:
        if tokenizer is None or max(ids) >= tokenizer.vocab_size:
            return excerpt(" ".join(map(str, ids)))
        return excerpt(tokenizer.decode(ids))

    rows = ([index, shown(window["x"]), shown(window["y"])] for index, window in enumerate(windows))
    return draw_table(["Window", "x", "y"], rows)


def draw_parts(parts: Sequence[Mapping[str, Any]]) -> Table:
    """What each part of a mixture gave to a token file."""
    size, tokens = (sum(part[key] for part in parts) for key in ("packed_bytes", "tokens"))
    rows = (
        [
            part["name"],
            f"{part['packed_bytes'] / part['bytes']:.1%}",
            f"{part['packed_bytes'] / size:.1%}",
            part["tokens"],
            f"{part['tokens'] / tokens:.1%}",
        ]
        for part in parts
    )
    return draw_table(
        ["Part", "Of its text", "Share of bytes", "Tokens", "Share of tokens"], rows, right=(1, 2, 4)
    )


def draw_examples(centres: list[int], targets: list[int], labels: list[float], tokenizer: Tokenizer) -> Table:
    names = ([_quote(tokenizer.tokens[id]) for id in ids] for ids in (centres, targets))
    return draw_table(["Center", "Target", "Label"], zip(*names, map(int, labels), strict=True))


def draw_neighbours(tokens: Sequence[str], neighbours: Iterable["Neighbour"]) -> list[RenderableType]:
    query = excerpt(" ".join(map(_quote, tokens)))
    if len(tokens) > 1:
        query = f"the mean of {query}"
    return [f"Nearest to {query}:", draw_cosines(neighbours)]


def draw_cosines(neighbours: Iterable["Neighbour"]) -> RenderableType:
    return draw_table(
        ["Token", "Id", "Cosine"], ([_quote(token), id, cosine] for token, id, cosine in neighbours)
    )


def draw_evaluation(results: Sequence["SetScore"]) -> list[RenderableType]:
    header = ["Set", "Task", "Embeddings", "Covered", "Score"]
    notes = ["Similarity is Spearman's correlation; analogy is accuracy, choosing among the set's own words."]
    if len({result.embeddings for result in results}) > 1:
        header += ["Shared", "Shared score"]
        notes.append("Compare shared scores: they count only the items that all the embeddings cover.")
    rows = []
    for each in results:
        covered = f"{each.covered:,} of {each.items:,} ({each.coverage:.0%})"
        scores = [_format_score(each.score), each.shared, _format_score(each.shared_score)]
        rows.append([each.set, each.task, each.embeddings, covered, *scores])
    return [draw_table(header, rows, right=(3, 4, 6)), "", *notes]


def _quote(token: str) -> str:
    """A space at a token's edge would not show."""
    return f'"{token}"' if token != token.strip() else token


def _format_score(score: float | None) -> float | str:
    return "-" if score is None else score
