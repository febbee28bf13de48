"""`tokbench.compare`, and its result, which prints, saves and shows itself in a notebook."""

import io
import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tokbench.corpus import Corpus, CorpusLike, Mixture, balance, read_corpus
from tokbench.corpus.sources import Source
from tokbench.errors import TokbenchError
from tokbench.evaluation.comparison import evaluate
from tokbench.evaluation.gold import read_gold, score_boundaries
from tokbench.evaluation.model_shape import ModelShape
from tokbench.evaluation.scoring import Goal
from tokbench.evaluation.size_curve import Sweep
from tokbench.evaluation.translations import measure_languages, read_translations
from tokbench.files import PathLike, json_bytes, write_files
from tokbench.ownership import REPORT, protecting_inputs
from tokbench.report import documents
from tokbench.report.content import Report
from tokbench.tokenizers import Tokenizer, TokenizersLike, load_named
from tokbench.version import __version__

if TYPE_CHECKING:
    from rich.console import RenderableType

FORMATS = {
    ".html": "html",
    ".htm": "html",
    ".json": "json",
    ".csv": "csv",
    ".md": "markdown",
    ".tex": "latex",
}


@dataclass(frozen=True, repr=False)
class Comparison:
    """`data` is what `compare --json` prints. `result["bpe"]` is one tokenizer's figures."""

    report: Report
    # What was read, which `save` won't overwrite.
    sources: list[Source] = field(default_factory=list)

    @cached_property
    def data(self) -> dict[str, Any]:
        return self.report.to_json()

    @cached_property
    def models(self) -> dict[str, Tokenizer]:
        """The tokenizers themselves, by name."""
        return {each.name: each.tokenizer for each in self.report.evaluation.tokenizers}

    @property
    def recommended(self) -> str | None:
        """The best tokenizer's name, or None if all of them lose text."""
        best = self.report.evaluation.best
        return best.name if best else None

    @property
    def tokenizers(self) -> list[dict[str, Any]]:
        """Each one's figures, the best first."""
        return list(self.data["tokenizers"])

    def __getitem__(self, name: str) -> dict[str, Any]:
        return {row["name"]: row for row in self.tokenizers}[name]

    def with_report(self, **changes: Any) -> "Comparison":
        return replace(self, report=replace(self.report, **changes))

    def to_json(self) -> dict[str, Any]:
        return self.data

    def to_html(self) -> str:
        from tokbench.report.page import render_comparison

        return render_comparison(self.report)

    def to_csv(self) -> str:
        return documents.to_csv(self.data)

    def to_markdown(self) -> str:
        return documents.to_markdown(self.report)

    def to_latex(self) -> str:
        return documents.to_latex(self.report)

    def to_bytes(self, format: str) -> bytes:
        """The contents of a file in one of the `FORMATS`."""
        if format == "json":
            return json_bytes(self.data)
        text: str = getattr(self, f"to_{format}")()
        # Without the mark, Excel reads UTF-8 as the system's code page.
        return text.encode("utf-8-sig" if format == "csv" and not text.isascii() else "utf-8")

    def save(self, path: PathLike) -> Path:
        """Write the format that the name's ending calls for: .html, .json, .csv, .md or .tex."""
        with protecting_inputs(source.path for source in self.sources):
            write_files({Path(path): self.to_bytes(format_of(path))}, REPORT)
        return Path(path)

    def view(self, full: bool = True) -> Iterator["RenderableType"]:
        """For a Rich console. Unless `full`, just the ranking and the advice."""
        from tokbench.report.comparison import draw_comparison

        return draw_comparison(self.report, full)

    def __str__(self) -> str:
        from rich.console import Console

        out = io.StringIO()
        console = Console(file=out, width=100, color_system=None, force_jupyter=False)
        for part in self.view():
            console.print(part)
        return "\n".join(line.rstrip() for line in out.getvalue().rstrip().split("\n"))

    __repr__ = __str__

    def _repr_html_(self) -> str:
        from tokbench.report.rendering import wrap_in_frame

        return wrap_in_frame(self.to_html())


def compare(
    tokenizers: TokenizersLike,
    corpus: CorpusLike | None = None,
    *,
    goal: str | Goal = "tokens",
    fit_on: CorpusLike | None = None,
    parallel: CorpusLike | None = None,
    reference: str | None = None,
    gold: CorpusLike | None = None,
    model: str | None = None,
    width: int = 768,
    seed: int = 0,
    title: str | None = None,
    description: str | None = None,
    settings: Mapping[str, Any] | None = None,
    sweep: Sweep | None = None,
) -> Comparison:
    """Score tokenizers on a corpus, rank those that keep or only normalize it, and recommend one.

    Each place in a list, or part of a mixture, has its own figures. `goal` is "tokens", "bits" or a `Goal`.
    `fit_on` is other text for the n-gram model. `parallel` names files that translate each other,
    which are also the corpus if there is no other. `reference` is the language that costs 1, `gold` is
    segmented text, and `width` is that of the embeddings. A `model` such as "512x8" sets it, and adds FLOPs.
    `title`, `description`, `settings` (its "command" is shown first) and `sweep` only go into the report.
    """
    if reference and not parallel:
        raise TokbenchError("A reference language needs parallel files. Name them with --parallel.")
    shape = None if model is None else ModelShape.parse(model)
    width = shape.width if shape else width
    corpora, named = read_parts(corpus, seed) if corpus else [], load_named(tokenizers)
    fit = None if fit_on is None else balance(read_corpus(fit_on), seed, "the scoring model", logging.INFO)
    parallel, gold = (read_corpus(files, format="text") if files else None for files in (parallel, gold))
    translations = read_translations(parallel, reference) if parallel else None
    gold_words = read_gold(gold) if gold else None
    if translations and not corpora:
        corpora = list(translations.texts.values())
        title = title or f"{len(corpora)} languages"

    evaluation = evaluate(named, corpora, goal=goal, fit_on=fit, model=shape, width=width, seed=seed)
    own = {
        "corpus": [each.name for each in corpora],
        "fit_on": fit.name if fit else None,
        "goal": evaluation.goal.name,
        "model": str(shape) if shape else None,
        "width": width,
        "seed": seed,
    }
    report = Report(
        evaluation,
        title or evaluation.extent.name,
        description,
        settings=own | dict(settings or {}) | {"tokbench": __version__},
        parallel=measure_languages(named, translations, seed) if translations else None,
        gold=score_boundaries(named, gold_words) if gold_words else None,
        sweep=sweep,
    )
    sources = [source for each in [*corpora, fit, parallel, gold] if each for source in each.sources]
    return Comparison(report, sources)


def read_parts(corpus: CorpusLike, seed: int) -> list[Corpus]:
    """The corpora that get figures of their own: a list's places, or a mixture's parts in their shares."""
    whole = read_corpus(corpus)
    if isinstance(whole, Mixture):
        return list(balance(whole, seed, "scoring").parts)
    is_one = whole is corpus or (isinstance(corpus, Sequence) and len(corpus) == 1)
    return [whole] if is_one else list(whole.parts)


def format_of(path: PathLike) -> str:
    if (ending := Path(path).suffix.lower()) not in FORMATS:
        raise TokbenchError(
            f"Can't tell which format {path} is to have. End it in one of: {', '.join(FORMATS)}."
        )
    return FORMATS[ending]
