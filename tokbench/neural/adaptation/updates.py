"""How the new rows move. The rules are made for few steps, in which most tokens are seen once or never."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import sparse
from torch import Tensor

# Of a Newton step. A whole one overshoots for tokens that follow only a few contexts.
_OUTPUT_STEP = 0.5
# The first step of an input row, as a share of how far the old rows lie from their mean.
_INPUT_STEP = 0.15
# The prior on an output row, as a share of the states' variance: with exact targets, and more for noise.
_LEAST_PRIOR, _NOISE_PRIOR = 0.012, 0.25
_MEMORY_STEPS = 20
_DISCOUNT = 0.75


class States(NamedTuple):
    """What the output layer reads at some positions, which is enough to move its new rows."""

    hidden: Tensor
    # The log of the sum of the old tokens' exponentiated logits.
    rest: Tensor
    # The probability that each new token should get.
    targets: Tensor

    def join(self, other: "States") -> "States":
        return States(*map(torch.cat, zip(self, other, strict=True)))


class Bigrams:
    """A Kneser-Ney model of the whole corpus, which takes far less time to count than to train on."""

    def __init__(self, ids: NDArray[np.int32], size: int) -> None:
        ones = np.ones(len(ids) - 1, np.float32)
        self._counts = sparse.csr_array((ones, (ids[:-1], ids[1:])), shape=(size, size))
        contexts = torch.from_numpy(np.bincount(self._counts.indices, minlength=size)).float()
        self._backoff = contexts / contexts.sum()
        # Its weight in the best mixture with the model that is being trained.
        self._weight = 0.5

    def blend(self, previous: Tensor, wanted: Tensor, predicted: Tensor) -> tuple[Tensor, float]:
        """Targets that mix the right tokens with the bigrams' predictions, and the right tokens' share."""
        right = torch.arange(len(wanted), device=wanted.device), wanted
        targets = self._predict(previous.cpu(), wanted.cpu()).to(wanted.device)
        # The weight takes a step of expectation-maximization.
        own, models = self._weight * targets[right], (1 - self._weight) * predicted[right]
        self._weight = min(max(float((own / (own + models + 1e-30)).mean()), 0.01), 0.99)
        targets *= self._weight
        targets[right] += 1 - self._weight
        return targets, 1 - self._weight

    def _predict(self, previous: Tensor, wanted: Tensor) -> Tensor:
        """A distribution after each of `previous`, without its own pair, as if the text were unseen."""
        counts = torch.from_numpy(self._counts[previous.numpy()].toarray())
        counts[torch.arange(len(wanted)), wanted] -= 1
        totals = counts.clamp_(min=0).sum(1, keepdim=True) + 1e-3
        kept = counts.sub_(_DISCOUNT).clamp_(min=0)
        return kept.addr_((totals - kept.sum(1, keepdim=True))[:, 0], self._backoff).div_(totals)


class OutputRows:
    """Newton's method, with the Hessian taken as a token's expected count times the states' second moment."""

    def __init__(self, weight: Tensor, bias: Tensor | None, ids: Tensor) -> None:
        self._weight, self._ids = weight, ids
        self._bias = 0.0 if bias is None else bias[ids]
        self._counts = weight.new_zeros(len(ids), 1)
        self._moment = weight.new_zeros(weight.shape[1], weight.shape[1])
        self._steps = 0

    def observe(self, hidden: Tensor) -> None:
        self._steps += 1
        self._moment.lerp_(hidden.T @ hidden / len(hidden), max(1 / self._steps, 1 / _MEMORY_STEPS))
        if self._steps <= 4 or self._steps % 8 == 0:
            values, axes = torch.linalg.eigh(self._moment.cpu())
            self._values, self._axes = values.clamp(min=0).to(hidden.device), axes.to(hidden.device)
            # The last axis is mostly the states' mean.
            self._variance = float(self._values[:-1].sum())

    def match_frequencies(self, states: States, control: States, frequencies: Tensor) -> None:
        """Make each token as likely as in the corpus, along a direction that the control's states lack."""
        hidden = states.join(control).hidden
        ridge = self._variance * _LEAST_PRIOR * torch.eye(hidden.shape[1], device=hidden.device)
        direction = torch.linalg.solve(hidden.T @ hidden / len(hidden) + ridge, states.hidden.mean(0))
        direction /= (states.hidden @ direction).mean()
        for _ in range(3):
            shifts = (frequencies / (self._predict_new(states).mean(0) + 1e-12)).log()
            self._weight.index_add_(0, self._ids, torch.outer(shifts, direction))

    def step(self, states: States, noise: float, rate: float) -> None:
        """`noise` is the share of the targets that is a single sample rather than a distribution."""
        probabilities = self._predict_new(states)
        self._counts *= 1 - 1 / (_MEMORY_STEPS + self._steps / 2)
        self._counts += torch.maximum(probabilities.sum(0), states.targets.sum(0))[:, None]
        gradient = (probabilities - states.targets).T @ (states.hidden @ self._axes)
        prior = self._variance * (_LEAST_PRIOR + _NOISE_PRIOR * noise**2)
        change = gradient / (self._counts * self._values + prior) @ self._axes.T
        self._weight.index_add_(0, self._ids, change, alpha=-_OUTPUT_STEP * rate)

    def spare(self, change: Tensor) -> Tensor:
        """The part of a change that barely moves the logits, for rows that are input rows as well."""
        typical = self._variance / len(self._values)
        spared: Tensor = (change @ self._axes) / (1 + self._values / typical) @ self._axes.T
        return spared

    def _predict_new(self, states: States) -> Tensor:
        logits = states.hidden @ self._weight[self._ids].T + self._bias
        return (logits - torch.logaddexp(logits.logsumexp(1), states.rest)[:, None]).exp()


class InputRows:
    """Adagrad by row. Each group of tokens also shares an offset, so tokens that are never seen gain too."""

    def __init__(self, weight: Tensor, ids: Tensor, groups: Tensor, tied_to: OutputRows | None) -> None:
        self._weight, self._ids, self._groups, self._tied_to = weight, ids, groups, tied_to
        self._step = _INPUT_STEP * float(weight.var(0).sum().sqrt())
        self._squares = weight.new_zeros(len(ids) + len(groups), 1)

    def step(self, gradient: Tensor, rate: float) -> None:
        gradient = torch.cat([gradient, self._groups @ gradient])
        if self._tied_to:
            gradient = self._tied_to.spare(gradient)
        self._squares += gradient.square().sum(1, keepdim=True)
        own, shared = (gradient / (self._squares.sqrt() + 1e-12)).split([len(self._ids), len(self._groups)])
        self._weight.index_add_(0, self._ids, own + self._groups.T @ shared, alpha=-self._step * rate)
