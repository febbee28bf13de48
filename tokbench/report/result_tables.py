"""A comparison's tables, laid out once for the terminal, the page, Markdown and LaTeX."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from rich.cells import cell_len

from tokbench.conversion.exporting import explain_missing_runtime
from tokbench.display import counted, visible
from tokbench.evaluation.metrics import TOKENS, Metric
from tokbench.evaluation.ranking import CONFIDENCE, Interval
from tokbench.evaluation.results import Evaluation, Figures, TokenizerResult
from tokbench.evaluation.scoring import Goal
from tokbench.evaluation.size_curve import Sweep
from tokbench.evaluation.translations import STARRED_UNKNOWN_RATE, ParallelCosts
from tokbench.neural.results import TrialResult
from tokbench.report.advice import describe_changes
from tokbench.report.content import Report
from tokbench.report.numbers import flops, gap, megabytes, percent
from tokbench.report.trial import write_trial_notes

MISSING = "–"
_MODEL_NOTE = "FLOPs are those of training. The embeddings are the input and output matrices, untied."


@dataclass(frozen=True)
class Cell:
    text: str
    # What it sorts by.
    value: float | None = None


@dataclass(frozen=True)
class Heading:
    label: str
    # For a terminal of 80 columns.
    short: str = ""
    meaning: str = ""
    format: Callable[[Any], str] = "{:,}".format
    is_text: bool = False

    def cell(self, value: float | None) -> Cell:
        return Cell(MISSING if value is None else self.format(value), value)


@dataclass(frozen=True)
class ResultTable:
    title: str
    note: str
    headings: list[Heading]
    rows: list[list[Cell]]

    def prepend(self, heading: Heading, cells: Iterable[Cell]) -> "ResultTable":
        rows = [[cell, *row] for cell, row in zip(cells, self.rows, strict=True)]
        return ResultTable(self.title, self.note, [heading, *self.headings], rows)

    def panels(self, room: int) -> Iterator["ResultTable"]:
        """Parts that fit in `room` characters, each with the columns up to the first of text."""
        shared = 1 + next((index for index, each in enumerate(self.headings) if each.is_text), 0)
        widths = [
            2 + max(cell_len(head.short or head.label), *(cell_len(cell.text) for cell in cells))
            for head, *cells in zip(self.headings, *self.rows, strict=True)
        ]
        panels: list[list[int]] = []
        for index in range(shared, len(widths)):
            if not panels or sum(widths[each] for each in [*panels[-1], index]) > room:
                panels.append(list(range(shared)))
            panels[-1].append(index)
        for panel in panels:
            rows = [[row[index] for index in panel] for row in self.rows]
            yield replace(self, headings=[self.headings[index] for index in panel], rows=rows)


_NAME = Heading("Tokenizer", is_text=True)
_VOCABULARY = Heading("Vocabulary", "Vocab", "How many ids it has")
_COSTS = {
    "embedding_parameters": Heading(
        "Parameters", "", "In one embedding matrix", lambda n: f"{n / 1e6:,.1f} M"
    ),
    "training_seconds": Heading("Training", "", "Known if it was trained in this run", "{:,.2f} s".format),
    "encoding_speed": Heading("Encoding", "", "Timed on a small sample", lambda n: f"{n / 1e6:,.1f} MB/s"),
}
_MODEL_COSTS = {
    "flops_per_byte": Heading("FLOPs per byte", "FLOPs/B", "To train on a byte of this text", flops),
    "embedding_share": Heading("Embedding share", "Embeddings", "Of the model's parameters", percent),
}
_GOLD = {
    "precision": Heading("Precision", "", "Token boundaries that are word boundaries", percent),
    "recall": Heading("Recall", "", "Word boundaries that are token boundaries", percent),
    "f1": Heading("F1", "", "The harmonic mean of the two", percent),
}


def tabulate_comparison(report: Report) -> dict[str, ResultTable]:
    """The tables that this comparison has, by topic."""
    evaluation, method = report.evaluation, report.evaluation.method
    rows = [(each.name, each.figures) for each in evaluation.tokenizers]
    tables = {"ranking": _tabulate_ranking(evaluation)}
    if report.trial:
        tables["trial"] = _tabulate_trial(report.trial)
        if report.trial.trends:
            tables["trends"] = _tabulate_trends(report.trial)
    if report.parallel:
        tables["parallel"] = _tabulate_languages(report.parallel, [name for name, _ in rows])
    if method.model:
        tables["model"] = _tabulate(f"Cost in a {method.model} model", _MODEL_NOTE, rows, _MODEL_COSTS)
    if len(evaluation.corpora) > 1 and not report.is_by_language:
        tables["corpora"] = _tabulate_corpora(evaluation)
    note = "Fertility is tokens per word, with Chinese words found by a segmenter."
    if (coverage := rows[0][1]["word_coverage"]) is not None and coverage < 1:
        note += (
            " Word figures leave out lines in scripts that tokbench can't cut into words, such as Japanese "
            f"and Thai: {percent(1 - coverage)} of this text."
        )
    if method.sampled_share < 1:
        note += f" Taken on a {percent(method.sampled_share)} sample."
    tables["words"] = _tabulate("Words and characters", note, rows, _list_headings(evaluation, "words"))
    note = (
        f"Rényi efficiency is at α = {method.renyi_alpha}, over the whole vocabulary. Parameters are for "
        f"embeddings of width {method.embedding_width:,}. Timings are rough."
    )
    tables["costs"] = _tabulate(
        "Vocabulary use and cost", note, rows, _list_headings(evaluation, "costs") | _COSTS
    )
    if headings := _list_headings(evaluation, "more"):
        tables["more"] = _tabulate("More metrics", "These don't affect the ranking.", rows, headings)
    if gold := report.gold:
        scores = {each.name: vars(each) for each in gold.tokenizers}
        note = f"Against the {counted(gold.words, 'gold word')} of {visible(gold.name)}."
        tables["gold"] = _tabulate("Word boundaries", note, [(name, scores[name]) for name, _ in rows], _GOLD)
    return tables | {
        "runtimes": _tabulate_runtimes(report),
        "probes": _tabulate_probes(evaluation.tokenizers),
    }


def tabulate_sweep(sweep: Sweep) -> ResultTable:
    """A row for each kind and size."""
    marked = sweep.recommended_sizes if sweep.model else sweep.knees
    size = replace(_VOCABULARY, short="Size")
    headings = {
        "tokens": Heading("Tokens"),
        "bytes_per_token": Heading("Bytes/token", format="{:.3f}".format),
    }
    headings |= _MODEL_COSTS if sweep.model else {}
    rows = []
    for kind, points in sweep.curves.items():
        for point in points:
            figures, mark = sweep.figures(point), "◆ " if marked.get(kind) == point.vocab_size else ""
            cells = [heading.cell(figures[key]) for key, heading in headings.items()]
            rows.append([Cell(visible(kind)), Cell(f"{mark}{point.vocab_size:,}", point.vocab_size), *cells])
    note = "Held-out tokens at each size."
    if sweep.model:
        note += f" {_MODEL_NOTE}" + (" ◆ marks the fewest FLOPs per byte." if any(marked.values()) else "")
    elif marked:
        note += " ◆ marks the knee, which moves with the range swept. For a size that doesn't, give --model."
    if lossy := dict.fromkeys(point.kind for point in sweep.points if not point.lossless):
        note += f" Text is lost by {visible(', '.join(lossy))}, which flatters the count."
    return ResultTable(
        "Vocabulary size", note, [Heading("Kind", is_text=True), size, *headings.values()], rows
    )


def _as_heading(metric: Metric[Any]) -> Heading:
    hints = [metric.meaning, f"{metric.direction.title()} is better" if metric.direction else ""]
    format = percent if metric.format == "%" else f"{{:{metric.format}}}".format
    return Heading(metric.label, metric.short, ". ".join(filter(None, hints)), format)


def _list_headings(evaluation: Evaluation, table: str) -> dict[str, Heading]:
    return {metric.name: _as_heading(metric) for metric in evaluation.metrics if metric.table == table}


def _list_ranking_headings(evaluation: Evaluation) -> dict[str, Heading]:
    """Costs come first, and then the figures that say whether to trust them."""
    headings = _list_headings(evaluation, "ranking")
    costs = {name: headings[name] for name in (TOKENS.name, "bytes_per_token")}
    for goal in evaluation.goals:
        if goal.scorer:
            unit = goal.unit.capitalize()
            costs[goal.figure] = Heading(
                f"{unit} per byte", f"{_abbreviate(goal)}/B", goal.meaning, "{:.3f}".format
            )
    return costs | headings


def _tabulate(
    title: str, note: str, rows: Sequence[tuple[str, Figures]], headings: dict[str, Heading]
) -> ResultTable:
    """A figure that no row has gets no column."""
    keys = [key for key in headings if any(figures[key] is not None for _, figures in rows)]
    cells = [
        [Cell(visible(name)), *(headings[key].cell(figures[key]) for key in keys)] for name, figures in rows
    ]
    return ResultTable(title, note, [_NAME, *(headings[key] for key in keys)], cells)


def _tabulate_ranking(evaluation: Evaluation) -> ResultTable:
    goal, results = evaluation.goal, evaluation.tokenizers
    ranks = [each.rank(goal) for each in results]
    tied = {rank for rank in ranks if rank and ranks.count(rank) > 1}
    notes = []
    if tied:
        notes.append("= marks a tie: the difference is inside its interval.")
    marked = [each for each in evaluation.ranked() if not each.damage.lossless]
    if marked:
        changed = "; ".join(f"{visible(each.name)} {describe_changes(each)}" for each in marked)
        notes.append(f"† Not exact: {changed}.")
    if None in ranks:
        notes.append("A tokenizer that loses text gets no rank.")
    notes += [each.caveat for each in evaluation.goals if each.scorer and evaluation.ranked(each)]

    gaps = {each.name: each.standings[goal.name].gap for each in evaluation.ranked()}
    rows = [(r.name, r.figures | {"+gap": gaps.get(r.name), "vocab_size": r.vocab_size}) for r in results]
    extra = Heading(f"Extra {goal.unit}", f"+{_abbreviate(goal)}", "Against the best", _format_gap)
    headings = {TOKENS.name: _as_heading(TOKENS), "+gap": extra, "vocab_size": _VOCABULARY}
    table = _tabulate("Ranking", " ".join(notes), rows, headings | _list_ranking_headings(evaluation))
    cells = []
    for result, rank in zip(results, ranks, strict=True):
        tie, dagger = "=" if rank in tied else "", "" if result.damage.lossless else "†"
        cells.append(Cell(f"{rank}{tie}{dagger}" if rank else MISSING, rank))
    return table.prepend(Heading("Rank", "#"), cells)


def _abbreviate(goal: Goal) -> str:
    return goal.unit.split()[0].title()


def _format_gap(share: float) -> str:
    return gap(share) if share else "best"


def _tabulate_trial(trial: TrialResult) -> ResultTable:
    rows: list[list[Cell]] = []
    for name, models in trial.largest.tokenizers.items():
        seeds, standing = models.bits_per_byte_by_seed, models.standing
        rows.append(
            [
                Cell(visible(name)),
                Cell("–".join(f"{bits:.3f}" for bits in sorted({min(seeds), max(seeds)})), standing.cost),
                _format_range(standing.gap_interval if rows else None),
                Cell(megabytes(models.bytes_read), models.bytes_read),
                Cell(f"{models.flops / 1e12:,.3g}", models.flops),
            ]
        )
    headings = [
        _NAME,
        Heading("Over the seeds", "Seeds", "The lowest and highest bits per byte of its models"),
        Heading("Interval of the gap", "Gap", "Against the best, over both seeds and text"),
        Heading("Text read", "", "By each model in training"),
        Heading("TFLOPs", "", "The compute that each model was charged, its output layer included"),
    ]
    return ResultTable("The trial", " ".join(write_trial_notes(trial)), headings, rows)


def _tabulate_trends(trial: TrialResult) -> ResultTable:
    rows = []
    for name, trend in trial.trends.items():
        gaps = [Cell(gap(each), each) for each in trend.gaps]
        rows.append([Cell(visible(name)), *gaps, _format_range(trend.change_interval), Cell(trend.verdict)])
    sizes = [Heading(str(size.shape)) for size in trial.sizes]
    change = Heading("Change", "", "The interval of the last gap less the first")
    best = next(iter(trial.largest.tokenizers))
    note = (
        f"Extra bits against {visible(best)}, the best with the largest model. "
        "A change whose interval reaches zero is unclear."
    )
    return ResultTable(
        "As the model grows", note, [_NAME, *sizes, change, Heading("Gap", is_text=True)], rows
    )


def _format_range(interval: Interval | None) -> Cell:
    return Cell(" to ".join(map(gap, interval)), interval[0]) if interval else Cell(MISSING)


def _tabulate_corpora(evaluation: Evaluation) -> ResultTable:
    pairs = [(corpus, each.name) for corpus in evaluation.corpora for each in evaluation.tokenizers]
    rows = [(name, corpus.figures[name]) for corpus, name in pairs]
    note = "The ranking is over all of these together."
    table = _tabulate("By corpus", note, rows, _list_ranking_headings(evaluation))
    return table.prepend(Heading("Corpus", is_text=True), (Cell(visible(c.extent.name)) for c, _ in pairs))


def _tabulate_languages(parallel: ParallelCosts, order: list[str]) -> ResultTable:
    columns = sorted(parallel.tokenizers, key=lambda each: order.index(each.name))
    rows = []
    for language in columns[0].languages:
        costs = [column.languages[language] for column in columns]
        is_reference = language == parallel.reference
        cells = [
            _format_estimate(c.cost, None if is_reference else c.cost_interval, c.starred, 2) for c in costs
        ]
        rows.append([Cell(visible(language)), *cells])
    # With no value, these stay last when the table is sorted.
    rows.append(
        [Cell("Gini"), *(Cell(_format_estimate(c.gini, c.gini_interval, c.starred, 3).text) for c in columns)]
    )
    note = (
        f"Tokens for the same {counted(parallel.lines, 'line')}, as a multiple of those for "
        f"{visible(parallel.reference)}. Gini is 0 when all languages cost the same."
    )
    if columns[0].gini_interval:
        note += f" In brackets: {CONFIDENCE:.0%} intervals."
    if any(column.starred for column in columns):
        note += f" * Distorted, since over {STARRED_UNKNOWN_RATE:.0%} of a language's characters are unknown."
    headings = [Heading("Language", is_text=True), *(Heading(visible(each.name)) for each in columns)]
    return ResultTable("Cost by language", note, headings, rows)


def _format_estimate(value: float | None, interval: Interval | None, starred: bool, decimals: int) -> Cell:
    if value is None:
        return Cell(MISSING)
    bounds = f" ({interval[0]:.{decimals}f}–{interval[1]:.{decimals}f})" if interval else ""
    return Cell(f"{'* ' if starred else ''}{value:.{decimals}f}{bounds}", value)


def _tabulate_runtimes(report: Report) -> ResultTable:
    rows = [
        [Cell(visible(name)), Cell(", ".join(places) or "only tokbench")]
        for name, places in report.runtimes.items()
    ]
    note = "With the same ids, once exported. The export checks them, or says what stands in its way."
    for each in report.evaluation.tokenizers:
        if reason := explain_missing_runtime(each.tokenizer):
            note += (
                f" {visible(each.name)} is not listed for {each.tokenizer.library_name}, because {reason}."
            )
    return ResultTable("Where it runs", note, [_NAME, Heading("Runs in", is_text=True)], rows)


def _tabulate_probes(results: Sequence[TokenizerResult]) -> ResultTable:
    rows = []
    for result in results:
        numbers, indents = result.probes.numbers.values(), result.probes.indents.values()
        row = [Cell("|".join(groups), len(groups)) if groups else Cell("lost") for groups in numbers]
        row += [Cell("lost" if cost is None else str(cost), cost) for cost in indents]
        rows.append([Cell(visible(result.name)), *row])
    headings = [_NAME, *map(Heading, [*results[0].probes.numbers, *results[0].probes.indents])]
    note = "Where numbers are cut, and how many tokens a line of code spends on its indent alone."
    return ResultTable("Digits and indentation", note, headings, rows)
