"""The tensors of the new vocabulary: kept rows as they were, and a start for the others."""

from typing import Any

import torch
from torch import nn

from tokbench.neural.adaptation.architecture import CAUSAL, Architecture
from tokbench.neural.adaptation.checkpoint import Tensors
from tokbench.neural.adaptation.matching import Matching

# A causal model foresees a token where it foresaw the token's first part, so its output row favours that.
OUTPUT_DECAY = 0.5


def build_tensors(architecture: Architecture, matching: Matching) -> Tensors:
    tensors = {}
    for name, axis in architecture.vocabulary_axes.items():
        predicts_next = architecture.objective == CAUSAL and name not in architecture.input_names
        old = architecture.checkpoint.read(name).movedim(axis, 0)
        tensors[name] = build_rows(old, matching, OUTPUT_DECAY if predicts_next else 1).movedim(0, axis)
    return tensors


def build_rows(old: torch.Tensor, matching: Matching, decay: float) -> torch.Tensor:
    """A new row is a weighted mean of old ones, so its logit never exceeds the highest old logit.

    Each of a token's parts weighs `decay` times as much as the one before.
    """
    rows = old[[matching.kept.get(id, 0) for id in range(matching.tokenizer.vocab_size)]]
    # The rows that pad a matrix were never trained, so they stay out of the mean.
    trained = old[: max(matching.kept.values(), default=len(old)) + 1]
    average = sum(block.float().sum(0) for block in trained.split(4096)) / len(trained)
    for id, parts in matching.parts.items():
        weights = decay ** torch.arange(len(parts), dtype=torch.float32)
        rows[id] = weights @ old[parts].float() / weights.sum() if parts else average
    return rows


def shift_positions(architecture: Architecture, config: dict[str, Any]) -> Tensors:
    """RoBERTa counts positions from the padding id, so their rows move with it. `config` is updated."""
    for name, module in architecture.outline.named_modules():
        stored = name.endswith("position_embeddings") and architecture.find(f"{name}.weight")
        if not stored or getattr(module, "padding_idx", None) is None:
            continue
        moved = type(architecture.config).from_dict(dict(config))
        moved.max_position_embeddings += moved.vocab_size  # So that any padding id fits the table.
        changed = architecture.build_outline(moved)
        if shift := changed.get_submodule(name).padding_idx - module.padding_idx:
            table = nn.functional.pad(architecture.checkpoint.read(stored), (0, 0, shift, 0))
            config["max_position_embeddings"] = len(table)
            return {stored: table}
    return {}
