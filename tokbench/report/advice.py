"""The ranking in words: what to use, and what to keep in mind."""

from collections.abc import Sequence
from dataclasses import dataclass

from tokbench.display import counted
from tokbench.evaluation.normalizing import NEGLIGIBLE_LOSS
from tokbench.evaluation.ranking import CONFIDENCE, LEAST_BLOCKS
from tokbench.evaluation.results import Evaluation, TokenizerResult
from tokbench.evaluation.scoring import Goal
from tokbench.evaluation.size_curve import Sweep
from tokbench.report.losses import explain_losses
from tokbench.report.numbers import gap, percent

# Unrelated texts can share a few stock lines.
NOTABLE_OVERLAP = 0.05
_NOTABLE_REVERSAL = 0.05
_UNEQUAL_SIZES = 1.2
# A vocabulary of the bytes and a few special tokens is a baseline, not a rival. So is `char`.
_BASELINE_SIZE = 300
# As a share of the text that is scored.
_LEAST_FIT = 0.25


@dataclass(frozen=True)
class Caution:
    topic: str
    label: str
    text: str


def recommend(evaluation: Evaluation) -> str:
    if (best := evaluation.best) is None:
        return (
            "No tokenizer is recommended: each one here changes or loses some of this text. "
            "Add a lossless one, such as the kind bpe."
        )
    parts = _describe_choice, _describe_exactness, _describe_cheapest
    return " ".join(filter(None, (describe(evaluation, best) for describe in parts)))


def _describe_exactness(evaluation: Evaluation, best: TokenizerResult) -> str:
    if best is (exact := evaluation.best_exact):
        return f"{best.name} brings all of the text back."
    text = f"{best.name} is not exact: it {describe_changes(best)}."
    if exact is None:
        return f"{text} No tokenizer here brings the text back exactly."
    extra = gap(exact.standings[evaluation.goal.name].gap)
    return f"{text} The best exact one is {exact.name} ({extra} {evaluation.goal.unit})."


def describe_changes(result: TokenizerResult) -> str:
    """What a normalizing tokenizer does to the text, to follow its name."""
    fidelity = result.fidelity
    parts = [f"changes {_join_words(fidelity.normalizes)}"] if fidelity.normalizes else []
    if fidelity.other_rate:
        parts.append(f"loses {percent(fidelity.other_rate)} of the characters")
    return ", and ".join(parts) or "changes the order of characters"


def _describe_choice(evaluation: Evaluation, best: TokenizerResult) -> str:
    goal, ranked = evaluation.goal, evaluation.ranked()
    if len(ranked) == 1:
        only = "compared" if len(evaluation.tokenizers) == 1 else "here that can be ranked"
        return f"Use {best.name}: it is the only one {only}."
    opening = f"For the {goal.label}, use"
    if len(tied := [each for each in ranked if each.rank(goal) == 1]) > 1:
        text = f"{opening} {_join_names(tied, 'or')}: this text can't tell them apart."
        smallest = min(tied, key=lambda each: each.vocab_size)
        if _is_larger(best, smallest):
            text += f" Of these, {smallest.name} has the smallest vocabulary."
        return text
    behind = ranked[1].standings[goal.name]
    saving = _format_saving(behind.gap)
    text = f"{opening} {best.name}. It needs {saving} fewer {goal.unit} than {ranked[1].name}"
    if interval := behind.gap_interval:
        text += (
            f" ({CONFIDENCE:.0%} interval: {_format_saving(interval[0])} to {_format_saving(interval[1])})"
        )
    return f"{text}."


def _describe_cheapest(evaluation: Evaluation, best: TokenizerResult) -> str:
    """A sentence to follow a recommendation that was not made for the lowest cost."""
    goal, cheapest, model = evaluation.goal, evaluation.cheapest, evaluation.method.model
    if not (goal.scorer or model) or cheapest is None or len(evaluation.ranked()) == 1:
        return ""
    where = f" in a {model} model" if model else ""
    if cheapest is best:
        return f"{best.name} is also the cheapest to run{where}."
    extra = percent(cheapest.standings[goal.name].gap)
    return f"The cheapest to run{where} is {cheapest.name}, at {extra} more {goal.unit}."


def list_cautions(evaluation: Evaluation) -> list[Caution]:
    """What a reader must know before trusting the recommendation."""
    checks = [
        ("overlap", "Not held out", _check_overlap),
        ("goals", "Two goals", _check_goals),
        ("corpora", "By corpus", _check_corpora),
        ("fit", "Little to fit on", _check_fit),
        ("sizes", "Vocabularies", _check_sizes),
        ("intervals", "Little text", _check_intervals),
    ]
    return [Caution(topic, label, text) for topic, label, check in checks if (text := check(evaluation))]


def explain_unranked(result: TokenizerResult, goal: Goal) -> str | None:
    if result.rank(goal):
        return None
    if result.standings:
        return f"It {describe_changes(result)}, so a model has less to predict. --goal tokens ranks it."
    damage, rate = result.damage, result.fidelity.other_rate
    losses = sorted(explain_losses(result), key=lambda loss: loss.cause != "unknown")
    why = "It has only whole words"
    if rate > NEGLIGIBLE_LOSS:
        why = f"It loses {percent(rate)} of the characters"
    changed = f"{damage.documents_changed:,} of {counted(damage.documents, damage.unit)}"
    return f"{why}, and changes {changed}: {'; '.join(loss.text for loss in losses[:2])}."


def advise_sizes(sweep: Sweep | None) -> list[str]:
    """For each kind, the vocabulary size that suits the user's model."""
    if sweep is None:
        return []
    kinds_by_text: dict[str, list[str]] = {}
    for kind, advice in sweep.advice.items():
        size, figures = advice.cheapest.vocab_size, sweep.figures(advice.cheapest)
        if advice.outside:
            others = "larger" if advice.outside == "above" else "smaller"
            text = (
                f"the best size lies outside the range measured, or at its end: {size:,} or {others}. "
                f"Try {others} sizes with `tokbench sweep`, if the text supports them."
            )
        else:
            text = (
                f"use about {size:,} tokens (--vocab-size {size}): a byte then costs least to train on, and "
                f"the embeddings are {percent(figures['embedding_share'])} of the parameters."
            )
        kinds_by_text.setdefault(text, []).append(kind)
    return [
        f"For {_join_words(kinds)} in a {sweep.model} model, {text}" for text, kinds in kinds_by_text.items()
    ]


def _check_overlap(evaluation: Evaluation) -> str | None:
    trained = [each for each in evaluation.tokenizers if (each.training_overlap or 0) >= NOTABLE_OVERLAP]
    if not trained:
        return None
    most = max(each.training_overlap or 0 for each in trained)
    verb, whose, about = ("were", "their", "up to about") if len(trained) > 1 else ("was", "its", "about")
    share = "this text" if most > 0.95 else f"{about} {most:.0%} of this text"
    return (
        f"{_join_names(trained)} {verb} trained on {share}, which flatters {whose} figures. "
        "Compare on held-out text, as `tokbench run` does."
    )


def _check_goals(evaluation: Evaluation) -> str | None:
    """The first other goal under which the recommended tokenizer is behind."""
    best = evaluation.best
    for other in evaluation.goals:
        if best is None or best.rank(other) in (None, 1):
            continue
        rival, standing = evaluation.ranked(other)[0], best.standings[other.name]
        if other.scorer:
            detail = f"{rival.standings[other.name].cost:.3f} against {standing.cost:.3f} for {best.name}"
        else:
            detail = f"{_format_saving(standing.gap)} fewer than {best.name}"
        is_tied = rival.rank(evaluation.goal) == 1
        opening = "The other goal breaks the tie" if is_tied else "The two goals disagree"
        text = f"{opening}: {rival.name} has the {other.label} ({detail})."
        return " ".join(filter(None, [text, evaluation.goal.caveat, other.caveat]))
    return None


def _check_corpora(evaluation: Evaluation) -> str | None:
    """The corpus on which the overall winner falls furthest behind, under the goal that it won."""
    goal, names = evaluation.goal, [each.name for each in evaluation.ranked()]
    if len(names) < 2 or len(evaluation.corpora) < 2:
        return None
    figure, cases = goal.figure if goal.scorer else "tokens", []
    for corpus in evaluation.corpora:
        costs = {name: cost for name in names if (cost := corpus.figures[name].get(figure))}
        if names[0] in costs:
            rival = min(costs, key=costs.__getitem__)
            cases.append((costs[names[0]] / costs[rival] - 1, corpus.extent.name, rival))
    gap, name, rival = max(cases, default=(0.0, "", ""))
    if gap / (1 + gap) < _NOTABLE_REVERSAL:
        return None
    return (
        f"The winner depends on the text: on {name}, {rival} needs {_format_saving(gap)} fewer "
        f"{goal.unit} than {names[0]}. The overall rank weighs each corpus by its share of the scored text."
    )


def _check_fit(evaluation: Evaluation) -> str | None:
    size = evaluation.method.bigram_fit_bytes
    if size is None or size >= _LEAST_FIT * evaluation.scored_bytes:
        return None
    return (
        f"The n-gram model had only {size:,} B of other text to learn from, so bits per byte says "
        "little here. Give more with --fit-on, or none."
    )


def _check_sizes(evaluation: Evaluation) -> str | None:
    if len(ranked := evaluation.ranked()) < 2:
        return None
    best, second = ranked[:2]
    if _is_larger(best, second):
        return (
            f"The contest is unequal: {best.name} has a vocabulary of {best.vocab_size:,} against "
            f"{second.vocab_size:,} for {second.name}. A larger one saves tokens, and costs parameters."
        )
    sizes = [
        each.vocab_size
        for each in ranked
        if each.vocab_size > _BASELINE_SIZE and each.tokenizer.kind != "char"
    ]
    if sizes and max(sizes) > _UNEQUAL_SIZES * min(sizes):
        return (
            f"Vocabulary sizes are unequal ({min(sizes):,} to {max(sizes):,}), "
            "so the ranks compare these tokenizers, not their methods."
        )
    return None


def _check_intervals(evaluation: Evaluation) -> str | None:
    if (blocks := evaluation.method.blocks) >= LEAST_BLOCKS:
        return None
    return (
        f"The text is too short for intervals to be drawn (it makes {blocks} of the {LEAST_BLOCKS} "
        "blocks needed), so any difference may be chance. Compare on more text."
    )


def _is_larger(result: TokenizerResult, other: TokenizerResult) -> bool:
    return result.vocab_size > _UNEQUAL_SIZES * other.vocab_size


def _format_saving(gap: float) -> str:
    """If the other needs `gap` more, this is how much less the best one needs."""
    saving = gap / (1 + gap)
    return f"{saving:.2%}" if saving < 0.01 else f"{saving:.1%}"


def _join_names(results: Sequence[TokenizerResult], joiner: str = "and") -> str:
    return _join_words([each.name for each in results], joiner)


def _join_words(words: Sequence[str], joiner: str = "and") -> str:
    return f"{', '.join(words[:-1])} {joiner} {words[-1]}" if len(words) > 1 else words[0]
