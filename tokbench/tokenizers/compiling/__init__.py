"""Turn a typed model into the engine's tables. All here imports Numba, so keep it for bulk work."""

from tokbench.engine.pipeline import Pipeline
from tokbench.tokenizers.byte_level import ByteLevelBPE, NotCompiledError, require
from tokbench.tokenizers.compiling.models import compile_encoder
from tokbench.tokenizers.compiling.steps import CompiledSteps, OpenNormalizer, open_normalizer
from tokbench.tokenizers.model import Model


def compile_model(
    model: Model, byte_bpe: ByteLevelBPE | None = None, open_normalizer: OpenNormalizer = open_normalizer
) -> Pipeline | None:
    """None unless the engine would give exactly the ids of the model's own library.

    `byte_bpe` is the same vocabulary in arrays, if that is at hand.
    """
    try:
        require(not model.disabled)
        steps = CompiledSteps(model, open_normalizer)
        split, encode_shard, sample_shard = compile_encoder(model, steps, byte_bpe)
        stages = steps.stages(special=False), steps.stages(special=True)
        return Pipeline(*stages, split, encode_shard, sample_shard, steps.drops_spaces)
    except NotCompiledError:
        return None
