"""What a user chooses about a trial."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from tokbench.checks import as_list, check_whole, match_choice, parse_size
from tokbench.errors import TokbenchError
from tokbench.evaluation.model_shape import SMALL_MODEL, ModelShape
from tokbench.extras import require

DEFAULT_SEEDS = 2
DEFAULT_CONTEXT = 256
_MOST_SEEDS = 100
_MOST_MODELS = 5
# The text is held in memory, with every tokenizer's ids.
_LARGEST_BUDGET = 2_000_000_000


@dataclass(frozen=True)
class TrialSettings:
    # "compute" or "text".
    equal: str
    # The smallest first.
    shapes: list[ModelShape]
    seeds: list[int]
    # Bytes of training text. With None, the trial chooses.
    budget: int | None
    context_bytes: int
    device: str

    @classmethod
    def parse(
        cls,
        *,
        equal: str = "compute",
        model: str | Sequence[str] | None = None,
        seeds: int = DEFAULT_SEEDS,
        budget: int | str | None = None,
        context: int = DEFAULT_CONTEXT,
        device: str = "cpu",
        seed: int = 0,
    ) -> Self:
        """Refuses what can be refused before any text is read, a missing PyTorch included."""
        check_whole(1, _MOST_SEEDS, seeds=seeds)
        check_whole(16, 65_536, context=context)
        check_whole(0, seed=seed)
        size = None if budget is None else parse_size("--budget", budget)
        if size is not None and not context <= size <= _LARGEST_BUDGET:
            raise TokbenchError(
                f"--budget is an amount of text, from one context ({context:,} bytes) to "
                f"{_LARGEST_BUDGET / 1e9:g}GB, not {budget}."
            )
        equal, shapes = match_choice("value of --equal", equal, ("compute", "text")), _parse_shapes(model)
        require("tokbench.neural.runner", "neural").open_device(device)
        return cls(equal, shapes, list(range(seed, seed + seeds)), size, context, device)


def _parse_shapes(model: str | Sequence[str] | None) -> list[ModelShape]:
    texts = as_list(() if model is None else model)
    shapes = {ModelShape.parse(part) for text in texts for part in re.split("[,，]", text)} or {SMALL_MODEL}
    if len(shapes) > _MOST_MODELS:
        raise TokbenchError(f"A trial takes at most {_MOST_MODELS} model sizes, not {len(shapes)}.")
    for shape in shapes:
        if shape.width % 8:
            raise TokbenchError(f"The width of a trial's model must be a multiple of 8, not {shape.width}.")
    return sorted(shapes, key=lambda shape: (shape.layer_parameters, shape.width))
