"""The trial's language model: a small decoder with Llama's architecture and a bias on its output layer."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from tokbench.evaluation.model_shape import ModelShape

NORM_EPSILON = 1e-6
ROTARY_BASE = 10_000.0
_EMBEDDING_SCALE = 0.3


def head_width(width: int) -> int:
    return math.gcd(width, 32)


def hidden_width(width: int) -> int:
    """Three matrices of 8/3 × width² hold as many weights as the usual two of 4 × width²."""
    return 8 * round(width / 3)


class Layer(nn.Module):
    def __init__(self, width: int, generator: torch.Generator) -> None:
        super().__init__()
        hidden = hidden_width(width)
        self.attention_norm = nn.Parameter(torch.ones(width))
        self.query_key = _draw_weights(2 * width, width, width**-0.5, generator)
        self.value = _draw_weights(width, width, width**-0.5, generator)
        self.feed_forward_norm = nn.Parameter(torch.ones(width))
        self.gate = _draw_weights(hidden, width, width**-0.5, generator)
        self.up = _draw_weights(hidden, width, width**-0.5, generator)
        # These two start at zero, so that a new layer passes its input on unchanged.
        self.attention_out = nn.Parameter(torch.zeros(width, width))
        self.down = nn.Parameter(torch.zeros(width, hidden))

    def forward(self, x: Tensor, rotations: Tensor) -> Tensor:
        contexts, length, width = x.shape
        by_head = (contexts, length, -1, head_width(width))

        normed = _normalize(x, self.attention_norm)
        query_key = _rotate(functional.linear(normed, self.query_key).view(by_head), rotations)
        query, key = query_key.transpose(1, 2).chunk(2, dim=1)
        value = functional.linear(normed, self.value).view(by_head).transpose(1, 2)
        attended = functional.scaled_dot_product_attention(query, key, value, is_causal=True)
        x = x + functional.linear(attended.transpose(1, 2).flatten(2), self.attention_out)

        normed = _normalize(x, self.feed_forward_norm)
        gated = functional.silu(functional.linear(normed, self.gate)) * functional.linear(normed, self.up)
        return x + functional.linear(gated, self.down)


class Transformer(nn.Module):
    """Before any training, it predicts each token in proportion to its count in `prior`."""

    def __init__(self, shape: ModelShape, prior: Tensor, seed: int) -> None:
        super().__init__()
        generator = torch.Generator().manual_seed(seed)
        # The layers are drawn first, so that a seed gives every tokenizer the same ones.
        self.layers = nn.ModuleList(Layer(shape.width, generator) for _ in range(shape.layers))
        self.embeddings = _draw_weights(len(prior), shape.width, _EMBEDDING_SCALE, generator)
        self.final_norm = nn.Parameter(torch.ones(shape.width))
        self.output = nn.Parameter(torch.zeros(len(prior), shape.width))
        self.output_bias = nn.Parameter((prior / prior.sum()).log().float())

    def forward(self, ids: Tensor) -> Tensor:
        """The state at each position of each context. `logits` turns states into predictions."""
        x = functional.embedding(ids, self.embeddings)
        rotations = _build_rotations(ids.shape[1], head_width(x.shape[2]), ids.device)
        for layer in self.layers:
            x = layer(x, rotations)
        return _normalize(x, self.final_norm)

    def logits(self, states: Tensor) -> Tensor:
        return functional.linear(states, self.output, self.output_bias)


def _draw_weights(rows: int, columns: int, scale: float, generator: torch.Generator) -> nn.Parameter:
    return nn.Parameter(scale * torch.randn(rows, columns, generator=generator))


def _normalize(x: Tensor, weight: Tensor) -> Tensor:
    return functional.rms_norm(x, weight.shape, weight, NORM_EPSILON)


def _build_rotations(length: int, width: int, device: torch.device) -> Tensor:
    """Rotary position embeddings, as a complex number for each position and pair of coordinates."""
    frequencies = ROTARY_BASE ** -(torch.arange(0, width, 2, device=device) / width)
    angles = torch.outer(torch.arange(length, device=device), frequencies)
    return torch.polar(torch.ones_like(angles), angles).unsqueeze(1)


def _rotate(x: Tensor, rotations: Tensor) -> Tensor:
    return torch.view_as_real(torch.view_as_complex(x.unflatten(-1, (-1, 2))) * rotations).flatten(-2)
