"""Our table of what transformers' classes assume agrees with the classes."""

import pytest

from tokbench.tokenizers import classes
from tokbench.tokenizers.config import ROLES

SPECIFIC = [name for name in classes._DEFAULTS if name.endswith("Tokenizer")]


@pytest.mark.parametrize("name", SPECIFIC)
def test_the_defaults_of_a_class(name):
    import transformers

    theirs, ours = getattr(transformers, name)(), classes.find_class_defaults(f"{name}Fast")
    for role in ROLES:
        assert ours[f"{role}_token"] == getattr(theirs, f"{role}_token")
    assert ours.get("padding_side", "right") == theirs.padding_side
    assert set(ours.get("model_input_names", ["input_ids", "attention_mask"])) == set(
        theirs.model_input_names
    )


def test_each_model_types_class():
    from transformers.models.auto.tokenization_auto import TOKENIZER_MAPPING_NAMES

    for model_types in classes._MODEL_TYPES.values():
        for model_type in model_types:
            assert classes.find_class(model_type) == TOKENIZER_MAPPING_NAMES[model_type]
