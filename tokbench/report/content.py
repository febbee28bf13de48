"""All that the report of a comparison holds, and its JSON, which docs/metrics.md lays out."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

from tokbench.conversion.exporting import list_runtimes
from tokbench.evaluation.gold import GoldScores
from tokbench.evaluation.results import CorpusResult, Evaluation, TokenizerResult
from tokbench.evaluation.size_curve import Sweep
from tokbench.evaluation.translations import ParallelCosts
from tokbench.neural.results import TRIAL_GOAL, TrialResult
from tokbench.report import advice
from tokbench.report.losses import explain_losses
from tokbench.report.trial import describe_trial

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Report:
    evaluation: Evaluation
    title: str
    description: str | None
    settings: dict[str, Any]
    parallel: ParallelCosts | None = None
    gold: GoldScores | None = None
    sweep: Sweep | None = None
    trial: TrialResult | None = None

    @property
    def is_by_language(self) -> bool:
        """Whether the corpora are the parallel files."""
        names = [corpus.extent.name for corpus in self.evaluation.corpora]
        return self.parallel is not None and names == list(self.parallel.tokenizers[0].languages)

    @cached_property
    def runtimes(self) -> dict[str, list[str]]:
        """Where each tokenizer runs, by its name."""
        return {each.name: list_runtimes(each.tokenizer) for each in self.evaluation.tokenizers}

    def to_json(self) -> dict[str, Any]:
        evaluation = self.evaluation
        return {
            "format_version": FORMAT_VERSION,
            "title": self.title,
            "recommended": evaluation.best.name if evaluation.best else None,
            "best_exact": evaluation.best_exact.name if evaluation.best_exact else None,
            "cheapest": evaluation.cheapest.name if evaluation.cheapest else None,
            "goal": evaluation.goal.name,
            "recommendation": advice.recommend(evaluation),
            "cautions": [
                {"topic": each.topic, "text": each.text} for each in advice.list_cautions(evaluation)
            ],
            "corpus": asdict(evaluation.extent),
            "tokenizers": [
                _describe_tokenizer(result, evaluation) | {"runs_in": self.runtimes[result.name]}
                for result in evaluation.tokenizers
            ],
            "corpora": [_describe_corpus(corpus, evaluation) for corpus in evaluation.corpora],
            "passages": evaluation.passages,
            "method": asdict(evaluation.method),
            "description": self.description,
            "parallel": asdict(self.parallel) if self.parallel else None,
            "gold": asdict(self.gold) if self.gold else None,
            "sweep": self.sweep.to_json() if self.sweep else None,
            "trial": describe_trial(self.trial) if self.trial else None,
            "settings": self.settings,
        }


def _describe_corpus(corpus: CorpusResult, evaluation: Evaluation) -> dict[str, Any]:
    rows = [{"name": each.name} | corpus.figures[each.name] for each in evaluation.tokenizers]
    return asdict(corpus.extent) | {"tokenizers": rows}


def _describe_tokenizer(result: TokenizerResult, evaluation: Evaluation) -> dict[str, Any]:
    example = result.damage.example
    row: dict[str, Any] = {
        "name": result.name,
        "kind": result.tokenizer.kind,
        "rank": result.rank(evaluation.goal),
        "vocab_size": result.vocab_size,
        **result.figures,
        "fidelity": result.fidelity.level,
        "normalizes": result.fidelity.normalizes,
        "losses": [asdict(loss) for loss in explain_losses(result)],
        "unranked_because": advice.explain_unranked(result, evaluation.goal),
        "loss_example": {"text": example[0], "decoded": example[1]} if example else None,
        "training_overlap": result.training_overlap,
        "sha256": result.tokenizer.fingerprint,
        "probes": asdict(result.probes),
    }
    for goal in evaluation.goals:
        standing = result.standings.get(goal.name)
        row |= {f"{goal.name}_{key}": getattr(standing, key, None) for key in ("rank", "gap", "gap_interval")}
        interval = standing.interval if standing else None
        if goal.name == TRIAL_GOAL:
            row["trial_interval"] = interval
        elif goal.scorer:
            row[f"{goal.figure}_interval"] = interval
        else:
            row["bytes_per_token_interval"] = [1 / interval[1], 1 / interval[0]] if interval else None
    return row
