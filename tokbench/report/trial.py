"""A trial as JSON and notes."""

from dataclasses import asdict
from typing import Any

from tokbench.display import counted, visible
from tokbench.neural.results import SizeResult, TrialResult
from tokbench.report.numbers import megabytes, percent

# As a share of the budget.
_LITTLE_READ = 0.25


def describe_trial(trial: TrialResult) -> dict[str, Any]:
    settings = trial.settings
    return {
        "equal": settings.equal,
        "seeds": settings.seeds,
        "context_bytes": settings.context_bytes,
        "device": settings.device,
        "training_bytes": trial.training_bytes,
        "budget_bytes": trial.budget_bytes,
        "scored_bytes": trial.scored_bytes,
        "text_repeated": trial.most_passes > 1,
        "notes": write_trial_notes(trial),
        "models": [{"model": str(size.shape), "tokenizers": _describe_models(size)} for size in trial.sizes],
        "trends": [{"name": name} | asdict(trend) for name, trend in trial.trends.items()],
    }


def _describe_models(size: SizeResult) -> list[dict[str, Any]]:
    rows = []
    for name, models in size.tokenizers.items():
        figures = asdict(models)
        standing = figures.pop("standing")
        rows.append({"name": name, "bits_per_byte": standing.pop("cost")} | standing | figures)
    return rows


def write_trial_notes(trial: TrialResult) -> list[str]:
    """How the models were trained, and what that can't tell."""
    settings, largest = trial.settings, trial.largest
    parameters = max(each.parameters for each in largest.tokenizers.values())
    notes = [
        f"Each tokenizer trained {counted(len(settings.seeds), 'model')} of size {largest.shape} with equal "
        f"{settings.equal}, and each model was scored on {megabytes(trial.scored_bytes)}."
    ]
    if trial.most_passes > 1:
        notes.append(
            f"Text was repeated: the budget takes up to {trial.most_passes:.2f} passes over "
            f"{megabytes(trial.training_bytes)}, so the models may have memorised some of it."
        )
    name, least = min(largest.tokenizers.items(), key=lambda item: item[1].bytes_read)
    if (share := least.bytes_read / trial.budget_bytes) < _LITTLE_READ:
        notes.append(
            f"The compute paid for only {percent(share)} of the text with {visible(name)}. "
            "--equal text shows how it does when its cost is left aside."
        )
    if len(settings.seeds) == 1:
        notes.append("With one seed, the intervals leave out the luck of training, and are too narrow.")
    notes.append(
        f"Models of up to {parameters / 1e6:,.1f} M parameters, trained on {megabytes(trial.budget_bytes)}, "
        "are evidence, not proof. They say nothing about tasks such as arithmetic, and a much larger model "
        "on more text may favour larger vocabularies and longer tokens than they do."
    )
    return notes
