"""Bits per byte of a checkpoint, with one of its layers in memory at a time."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import nn

from tokbench.corpus import Corpus
from tokbench.errors import TokbenchError
from tokbench.neural.adaptation.architecture import MASKED, TOKENS_AT_ONCE, Architecture
from tokbench.progress import task
from tokbench.tokenizers import Tokenizer

IGNORED = -100
# One token in this many is masked, which is about the 15% of BERT's training.
_MASK_EVERY = 7


class ModelBatch(NamedTuple):
    inputs: torch.Tensor
    attention_mask: torch.Tensor
    # At each position, the id that the logits there should give, or `IGNORED`.
    targets: torch.Tensor

    def logits(self, model: Any) -> torch.Tensor:
        logits: torch.Tensor = model(input_ids=self.inputs, attention_mask=self.attention_mask).logits
        return logits


class Objective:
    """Turns rows of ids into what the model reads and should predict."""

    def __init__(self, architecture: Architecture, tokenizer: Tokenizer) -> None:
        self.is_masked, self._device = architecture.objective == MASKED, architecture.device
        self._mask, self._pad_id = tokenizer.role_id("mask"), tokenizer.pad_id or 0
        if self.is_masked and self._mask is None:
            raise TokbenchError("This masked model's tokenizer has no mask token. Give --sample 0.")
        first_roles = ("cls", "bos") if self.is_masked else ("bos", "eos")
        self._start, self._end = (self._find_id(tokenizer, roles) for roles in (first_roles, ("sep", "eos")))
        self.context = architecture.context

    def _find_id(self, tokenizer: Tokenizer, roles: Sequence[str]) -> int:
        return next((id for id in map(tokenizer.role_id, roles) if id is not None), self._pad_id)

    def batch(self, rows: Sequence[list[int]], phase: int = 0) -> ModelBatch:
        """`phase` shifts which tokens are masked."""
        inputs, targets = [], []
        for number, row in enumerate(rows, phase):
            if self.is_masked:
                first = number % min(_MASK_EVERY, len(row))
                hidden = [place % _MASK_EVERY == first for place in range(len(row))]
                shown = [self._mask if hide else id for id, hide in zip(row, hidden, strict=True)]
                wanted = [id if hide else IGNORED for id, hide in zip(row, hidden, strict=True)]
                inputs.append([self._start, *shown, self._end])
                targets.append([IGNORED, *wanted, IGNORED])
            else:
                inputs.append([self._start, *row[:-1]])
                targets.append(row)
        ones = [[1] * len(row) for row in inputs]
        return ModelBatch(self._pad(inputs, self._pad_id), self._pad(ones, 0), self._pad(targets, IGNORED))

    def batches(self, rows: Sequence[list[int]]) -> Iterator[ModelBatch]:
        windows = [
            row[start : start + self.context] for row in rows for start in range(0, len(row), self.context)
        ]
        windows.sort(key=len, reverse=True)
        done = 0
        while done < len(windows):
            count = max(TOKENS_AT_ONCE // len(windows[done]), 1)
            yield self.batch(windows[done : done + count], done)
            done += count

    def _pad(self, rows: Sequence[Sequence[Any]], fill: int) -> torch.Tensor:
        width = max(map(len, rows))
        return torch.tensor([[*row, *[fill] * (width - len(row))] for row in rows], device=self._device)


def score(
    architecture: Architecture, tokenizer: Tokenizer, samples: dict[str, Corpus], model: Any = None
) -> dict[str, float]:
    """The bits per byte of each sample, by the checkpoint or by an open `model` of its kind.

    A masked model's unmasked tokens count as much as its masked ones.
    """
    if not samples:
        return {}
    model = _open_by_layers(architecture) if model is None else model
    objective, results = Objective(architecture, tokenizer), {}
    for role, sample in samples.items():
        encoded = tokenizer.encode_batch(list(sample))
        batches, nats, predicted = list(objective.batches(encoded.tolist())), 0.0, 0
        with torch.no_grad(), task(f"Scoring {sample.name}", len(batches)) as advance:
            for batch in batches:
                logits, targets = batch.logits(model).flatten(0, 1), batch.targets.flatten()
                nats += nn.functional.cross_entropy(logits, targets, reduction="sum").item()
                predicted += int((targets != IGNORED).sum())
                advance(1)
        results[role] = nats / math.log(2) * len(encoded.ids) / max(predicted, 1) / sample.summary.bytes
    return results


def _open_by_layers(architecture: Architecture) -> Any:
    """The model, whose layers read their weights when they run and drop them afterwards."""
    model, device = architecture.build_outline(architecture.config), architecture.device
    model.config.use_cache = False
    tensors = model.state_dict(keep_vars=True)
    stored = {
        name: architecture.find(name) or architecture.stored_name(model, tensors[name]) for name in tensors
    }
    if any(tensor.is_meta and stored[name] is None for name, tensor in tensors.items()):
        return architecture.open_whole()  # transformers rearranges its weights, as it does experts.
    sources = {name: source for name, source in stored.items() if source}

    def load(names: list[str], *_: Any) -> None:
        read = {}
        for source in {sources[name] for name in names}:
            tensor = architecture.checkpoint.read(source)
            read[source] = tensor.to(device, torch.float32 if tensor.is_floating_point() else None)
        model.load_state_dict({name: read[sources[name]] for name in names}, strict=False, assign=True)

    def drop(names: list[str], *_: Any) -> None:
        model.load_state_dict({name: tensors[name] for name in names}, strict=False, assign=True)

    resident = list(sources)
    for prefix, layers in model.named_modules():
        for number, layer in enumerate(layers if isinstance(layers, nn.ModuleList) else ()):
            names = [name for name in resident if name.startswith(f"{prefix}.{number}.")]
            resident = [name for name in resident if name not in names]
            layer.register_forward_pre_hook(partial(load, names))
            layer.register_forward_hook(partial(drop, names))
    load(resident)
    for module in model.modules():
        for name, buffer in module.named_buffers(recurse=False):
            setattr(module, name, buffer.to(device))
    return model
