"""A comparison, or a sweep, as one HTML file that needs nothing else."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from tokbench.display import visible
from tokbench.evaluation.results import Evaluation, TokenizerResult
from tokbench.evaluation.size_curve import Sweep
from tokbench.inspection.audit import Statistics, VocabularyIndex
from tokbench.inspection.segments import segment
from tokbench.report import advice, charts, result_tables
from tokbench.report.content import Report
from tokbench.report.frontier import plot_frontier
from tokbench.report.losses import explain_losses
from tokbench.report.rendering import render
from tokbench.report.segments_html import HUES, lay_out_segments, render_key

# Scripts that get a colour of their own in the bars of vocabularies.
_MOST_SCRIPTS = 5


def render_comparison(report: Report) -> str:
    evaluation = report.evaluation
    tokenizers = {each.name: each.tokenizer for each in evaluation.tokenizers}
    hues = _assign_hues([*tokenizers, *(report.sweep.curves if report.sweep else ())])
    looks = {
        visible(each.name): {"hue": hues[each.name], **_style_row(each, evaluation)}
        for each in evaluation.tokenizers
    }
    vocabularies = {name: VocabularyIndex(each).statistics(limit=3) for name, each in tokenizers.items()}
    return render(
        "report.html",
        report=report,
        evaluation=evaluation,
        recommendation=advice.recommend(evaluation),
        cautions=advice.list_cautions(evaluation),
        hues=hues,
        explain_losses=explain_losses,
        frontier=plot_frontier(evaluation, hues),
        looks=looks,
        tables=result_tables.tabulate_comparison(report),
        intervals=[chart for goal in evaluation.goals if (chart := charts.plot_gaps(evaluation, goal))],
        cuts=[lay_out_segments(segment(text, tokenizers)) for text in evaluation.passages],
        cuts_key=render_key(),
        vocabularies=vocabularies,
        scripts=_pick_scripts(vocabularies.values()),
        curve=_describe_curve(report.sweep, hues),
        learning_curves=list(charts.plot_learning(report.trial, hues)) if report.trial else [],
    )


def render_sweep(sweep: Sweep) -> str:
    """A page with the size curve and its table."""
    return render("sweep.html", curve=_describe_curve(sweep, _assign_hues(sweep.curves)))


def _assign_hues(names: Iterable[str]) -> dict[str, int]:
    return {name: index % HUES for index, name in enumerate(dict.fromkeys(names))}


def _style_row(result: TokenizerResult, evaluation: Evaluation) -> dict[str, str | None]:
    """The class of its rows, and the tag beside its name in the ranking."""
    level = result.fidelity.level
    tag = {"normalizing": "not exact", "lossy": "loses text"}.get(level)
    return {"state": f"{level} best" if result is evaluation.best else level, "tag": tag}


def _describe_curve(sweep: Sweep | None, hues: dict[str, int]) -> dict[str, Any] | None:
    if sweep is None or not sweep.points:
        return None
    return {
        "title": f"{'Compute' if sweep.model else 'Tokens'} against vocabulary size",
        "advice": advice.advise_sizes(sweep),
        "chart": charts.plot_sizes(sweep, hues),
        "table": result_tables.tabulate_sweep(sweep),
    }


def _pick_scripts(vocabularies: Iterable[Statistics]) -> list[str]:
    shares: Counter[str] = Counter()
    for vocabulary in vocabularies:
        shares.update({script: count / vocabulary.vocab_size for script, count in vocabulary.scripts.items()})
    return [script for script, _ in shares.most_common(_MOST_SCRIPTS)]
