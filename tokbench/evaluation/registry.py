"""The metrics and goals of a comparison: the built-in ones, and then those of plug-ins."""

from functools import cache
from typing import Any

from tokbench.errors import TokbenchError
from tokbench.evaluation.metrics import BUILT_IN_METRICS, Metric
from tokbench.evaluation.ngram import score_with_ngrams
from tokbench.evaluation.scoring import Goal
from tokbench.plugins import find_entry_points, load_plugin
from tokbench.progress import log

GROUP = "tokbench.metrics"

FEWEST_TOKENS = Goal(
    "tokens",
    "fewest tokens",
    None,
    meaning="What the text costs to store, train on and serve",
    caveat="Fewer tokens are cheaper to run but don't prove a better model.",
)
LOWEST_BITS = Goal(
    "bits",
    "lowest bits per byte",
    score_with_ngrams,
    meaning="How well an n-gram model predicts it, after equal compute on other text",
    caveat="Bits per byte is an n-gram's quick estimate of what a trial of small models would find.",
    equal_compute=True,
)
# The other keys of a tokenizer's row in JSON, which no plug-in may replace.
_RESERVED = {
    *("name", "kind", "corpus", "rank", "vocab_size", "losses", "unranked_because", "loss_example", "probes"),
    *("fidelity", "normalizes", "flops_per_byte", "embedding_share"),
    *("embedding_parameters", "training_seconds", "training_overlap", "sha256", "encoding_speed", "bits"),
    *(LOWEST_BITS.figure, "tokens_gap", "bits_gap", "tokens_rank", "bits_rank", "trial_bits"),
    *(metric.name for metric in BUILT_IN_METRICS),
}


def list_metrics() -> list[Metric[Any]]:
    return [*BUILT_IN_METRICS, *(each for each in _load_plugins() if isinstance(each, Metric))]


def list_goals() -> dict[str, Goal]:
    return {
        each.name: each for each in (FEWEST_TOKENS, LOWEST_BITS, *_load_plugins()) if isinstance(each, Goal)
    }


@cache
def _load_plugins() -> list[Metric[Any] | Goal]:
    """A broken plug-in is left out, with a note."""
    found = []
    for name in find_entry_points(GROUP):
        if name in _RESERVED:
            log.warning('Ignored the metric "%s" of a plug-in: tokbench has a figure of that name.', name)
            continue
        try:
            found.append(load_plugin(GROUP, "metric", name, lambda each: isinstance(each, Metric | Goal)))
        except TokbenchError as error:
            log.warning("%s", error)
    return found
