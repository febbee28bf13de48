"""Train the new tokens' rows, with all else frozen."""

import time
from collections.abc import Iterator
from functools import reduce
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from tokbench.errors import TokbenchError
from tokbench.neural.adaptation.architecture import Architecture
from tokbench.neural.adaptation.checkpoint import Tensors
from tokbench.neural.adaptation.matching import Matching
from tokbench.neural.adaptation.result import Effort
from tokbench.neural.adaptation.scoring import IGNORED, ModelBatch, Objective
from tokbench.neural.adaptation.texts import Budget, Texts
from tokbench.neural.adaptation.updates import Bigrams, InputRows, OutputRows, States
from tokbench.progress import task

_WINDOW, _TOKENS_PER_STEP = 128, 256
_PROGRESS_STEPS = 1000


def train_rows(
    architecture: Architecture, matching: Matching, texts: Texts, budget: Budget
) -> tuple[Tensors, Effort]:
    """The checkpoint's embedding matrices, with the rows of `matching.parts` trained."""
    started, tokenizer, corpus = time.monotonic(), matching.tokenizer, texts.training()
    has_eos = "eos" in tokenizer.roles
    ids = np.concatenate(
        [tokenizer.encode_batch(block, eos=has_eos and not block.running).ids for block in corpus.blocks()]
    )
    if len(ids) < 2:
        raise TokbenchError(f"{corpus.name} is too short to train on.")
    objective = Objective(architecture, tokenizer)
    trainer = _Trainer(architecture.open_whole(), matching, ids, objective.is_masked)
    guard = tokenizer.encode_batch(texts.guard(objective.context)).tolist()
    trainer.guard(objective.batches(guard))

    bytes_per_token, tokens, progress = corpus.summary.bytes / len(ids), 0, 0.0
    with task("Training the new rows", _PROGRESS_STEPS) as advance:
        for step, rows in enumerate(_draw_windows(ids, min(_WINDOW, objective.context), texts.seed)):
            trainer.step(objective.batch(rows, step), rate=min(1, 3 * (1 - progress)))
            tokens += sum(map(len, rows))
            effort = Effort(round(tokens * bytes_per_token), tokens, time.monotonic() - started)
            shown, progress = progress, min(budget.share_used(effort.bytes, effort.seconds), 1)
            advance(int(progress * _PROGRESS_STEPS) - int(shown * _PROGRESS_STEPS))
            if progress == 1:
                break

    new_ids, outline = list(matching.parts), architecture.outline
    output = architecture.stored_name(outline, outline.get_output_embeddings().weight)
    assert output
    trained = dict.fromkeys(architecture.input_names, trainer.embeddings) | {output: trainer.head}
    tensors = {name: architecture.checkpoint.read(name) for name in trained}
    for name, tensor in tensors.items():
        tensor[new_ids] = trained[name].weight[new_ids].to("cpu", tensor.dtype)
    return tensors, effort


def _draw_windows(ids: NDArray[np.int32], length: int, seed: int) -> Iterator[list[list[int]]]:
    """Each step's rows, for ever. No text comes twice before all has come once."""
    random, per_step = np.random.default_rng(seed), _TOKENS_PER_STEP // length
    while True:
        starts = random.permutation(max(len(ids) // length, 1)) * length
        for first in range(0, len(starts), per_step):
            yield [ids[start : start + length].tolist() for start in starts[first : first + per_step]]


class _Trainer:
    def __init__(self, model: Any, matching: Matching, ids: NDArray[np.int32], is_masked: bool) -> None:
        self._model, size = model, matching.tokenizer.vocab_size
        self.embeddings, self.head = model.get_input_embeddings(), model.get_output_embeddings()
        self.embeddings.register_forward_hook(self._watch_inputs)
        self.head.register_forward_hook(self._watch_head)
        self._new = new = torch.tensor(list(matching.parts), device=model.device)
        counts = torch.from_numpy(np.bincount(ids, minlength=size)).to(model.device)
        self._frequencies: torch.Tensor | None = (counts[new] + 0.1) / len(ids)
        self._bigrams = None if is_masked else Bigrams(ids, size)
        self._outputs = OutputRows(self.head.weight, self.head.bias, new)
        tied_to = self._outputs if self.head.weight is self.embeddings.weight else None
        self._inputs = InputRows(
            self.embeddings.weight, new, _group_tokens(matching).to(model.device), tied_to
        )
        self._control: list[States] = []

    @torch.no_grad()
    def guard(self, batches: Iterator[ModelBatch]) -> None:
        """Keep the states of some control text, on which the new tokens must stay unlikely."""
        for batch in batches:
            logits, wanted = self._run(batch)
            self._control.append(self._collect_states(batch, logits, (wanted[:, None] == self._new).float()))

    def step(self, batch: ModelBatch, rate: float) -> None:
        logits, wanted = self._run(batch)
        with torch.no_grad():
            errors = logits.softmax(1)
            if self._bigrams:
                targets, noise = self._bigrams.blend(batch.inputs[batch.targets != IGNORED], wanted, errors)
            else:
                targets, noise = torch.zeros_like(errors).scatter_(1, wanted[:, None], 1), 1.0
            errors -= targets
            states = self._collect_states(batch, logits, targets[:, self._new])
        (by_position,) = torch.autograd.grad(logits, self._embedded, errors)
        with torch.no_grad():
            is_token = (batch.inputs.flatten() == self._new[:, None]).float()
            self._outputs.observe(states.hidden)
            control = reduce(States.join, self._control, States(*(part[:0] for part in states)))
            if self._frequencies is not None:
                self._outputs.match_frequencies(states, control, self._frequencies)
                self._frequencies = None
            self._outputs.step(states.join(control), noise, rate)
            self._inputs.step(is_token @ by_position.flatten(0, 1), rate)

    def _run(self, batch: ModelBatch) -> tuple[torch.Tensor, torch.Tensor]:
        """The logits and the right ids at the positions that are predicted."""
        predicted = batch.targets != IGNORED
        return batch.logits(self._model)[predicted], batch.targets[predicted]

    def _collect_states(self, batch: ModelBatch, logits: torch.Tensor, targets: torch.Tensor) -> States:
        predicted = batch.targets != IGNORED
        # Some models scale the output layer's logits.
        raw = self._raw_logits[predicted.nonzero()[0].unbind()]
        scale = raw @ logits[0] / (raw @ raw)
        rest = logits.index_fill(1, self._new, -torch.inf).logsumexp(1)
        return States(scale * self._hidden[predicted], rest, targets)

    def _watch_inputs(self, layer: Any, ids: Any, embedded: torch.Tensor) -> torch.Tensor:
        self._embedded = embedded.detach().requires_grad_()
        return self._embedded.clone()  # Some models add to it in place.

    def _watch_head(self, layer: Any, hidden: tuple[torch.Tensor], logits: torch.Tensor) -> None:
        self._hidden, self._raw_logits = hidden[0].detach(), logits.detach()


def _group_tokens(matching: Matching) -> torch.Tensor:
    """All new tokens, and those that hold part of a character."""
    texts = (matching.tokenizer.token_bytes[id] for id in matching.parts)
    is_partial = [text.decode(errors="ignore").encode() != text for text in texts]
    return torch.tensor([[True] * len(is_partial), is_partial]).float()
