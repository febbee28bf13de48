"""What transformers' classes say of a checkpoint: its objective, and which tensors follow the vocabulary."""

from copy import deepcopy
from functools import cached_property
from typing import Any

import torch
import transformers
from torch import nn

from tokbench.display import excerpt
from tokbench.errors import TokbenchError, explaining
from tokbench.neural.adaptation.checkpoint import Checkpoint
from tokbench.tokenizers.side_files import MODEL_CONFIG

CAUSAL, MASKED = "causal", "masked"
TOKENS_AT_ONCE = 512

_OLD_NAMES = {"LayerNorm.weight": "LayerNorm.gamma", "LayerNorm.bias": "LayerNorm.beta"}


class Architecture:
    def __init__(self, checkpoint: Checkpoint, device: torch.device) -> None:
        self.checkpoint, self.device = checkpoint, device
        path, settings = checkpoint.folder / MODEL_CONFIG, checkpoint.settings[MODEL_CONFIG]
        model_type = settings.get("model_type")
        if not isinstance(model_type, str) or model_type not in transformers.CONFIG_MAPPING:
            raise TokbenchError(
                f'{path} names the model type "{excerpt(str(model_type))}", which transformers '
                f"{transformers.__version__} doesn't have. A repository's own code is never run."
            )
        with explaining(lambda why: TokbenchError(f"transformers can't build {path}: {excerpt(why, 200)}")):
            self.config = transformers.CONFIG_MAPPING[model_type].from_dict(deepcopy(settings))
            self.rows: int = self.config.get_text_config().vocab_size
            self.objective, self.model_class = self._choose_class()
            self.outline = self.build_outline(self.config)
            self.input = self.stored_name(self.outline, self.outline.get_input_embeddings().weight)
        if self.input is None or checkpoint.tensors[self.input].shape[0] != self.rows:
            raise TokbenchError(f"The weights lack the {self.rows:,} embeddings that {path} describes.")

    @property
    def context(self) -> int:
        """The most tokens of text in a row. Two more surround them, and RoBERTa leaves two places unused."""
        positions = getattr(self.config.get_text_config(), "max_position_embeddings", None) or 0
        return min(positions - 4, TOKENS_AT_ONCE) if positions > 4 else TOKENS_AT_ONCE

    def open_whole(self) -> Any:
        folder = self.checkpoint.folder
        model = self.model_class.from_pretrained(folder, dtype=torch.float32, use_safetensors=True)
        model.config.use_cache = False
        return model.to(self.device).eval().requires_grad_(False)

    def build_outline(self, config: Any) -> Any:
        """The model with parameters that take no memory. Buffers, such as rotary frequencies, are real."""

        def without_data(module: nn.Module, name: str, parameter: nn.Parameter) -> Any:
            return parameter if parameter.is_meta else nn.Parameter(parameter.to("meta"), requires_grad=False)

        with nn.modules.module.register_module_parameter_registration_hook(without_data):
            return self.model_class._from_config(deepcopy(config), dtype=torch.float32).eval()

    def stored_name(self, model: Any, tensor: torch.Tensor) -> str | None:
        """The checkpoint's name for one of the model's tensors, which a tie gives several names."""
        names = (name for name, each in model.state_dict(keep_vars=True).items() if each is tensor)
        return next(filter(None, map(self.find, names)), None)

    def find(self, name: str) -> str | None:
        """Files name a tensor with or without the base model's prefix, and old ones as TensorFlow did."""
        prefix = f"{self.model_class.base_model_prefix}."
        names = [name, name.removeprefix(prefix), prefix + name]
        names += [each.replace(new, old) for each in names for new, old in _OLD_NAMES.items()]
        return next((each for each in names if each in self.checkpoint.tensors), None)

    @cached_property
    def vocabulary_axes(self) -> dict[str, int]:
        """The stored tensors that have an entry for each token, and the axis along which they do."""
        config = deepcopy(self.config)
        config.get_text_config().vocab_size += 1
        shapes = {name: tensor.shape for name, tensor in self.build_outline(config).state_dict().items()}
        growing = {
            self.find(name): shapes[name].index(self.rows + 1)
            for name, tensor in self.outline.state_dict().items()
            if tensor.shape != shapes[name]
        }
        # A file may hold heads that the class lacks. Their shape tells, unless the size is also a width.
        if not any(self.rows in shape for shape in shapes.values()):
            stored = self.checkpoint.tensors
            growing |= {name: 0 for name in stored if stored[name].shape[:1] == (self.rows,)}
        return {name: axis for name, axis in growing.items() if name}

    @cached_property
    def input_names(self) -> set[str]:
        """The input embeddings, with any stored copy of them, such as a tied output matrix."""
        assert self.input
        stored, embeddings = self.checkpoint.tensors, self.checkpoint.read(self.input)
        alike = (name for name in self.vocabulary_axes if stored[name].shape == embeddings.shape)
        return {name for name in alike if name == self.input or self.checkpoint.read(name).equal(embeddings)}

    def _choose_class(self) -> tuple[str | None, Any]:
        """A classifier or a sentence encoder has no objective by which its vocabulary could be judged."""
        config = type(self.config)
        heads: dict[str, Any] = {
            MASKED: transformers.MODEL_FOR_MASKED_LM_MAPPING.get(config, None),
            CAUSAL: transformers.MODEL_FOR_CAUSAL_LM_MAPPING.get(config, None),
        }
        declared = (self.config.architectures or [""])[0]
        for objective, head in heads.items():
            fits = head and (declared in ("", head.__name__) or declared.endswith("ForPreTraining"))
            if fits and not self.config.is_encoder_decoder:
                return objective, head
        named = getattr(transformers, declared, None)
        is_model = isinstance(named, type) and issubclass(named, transformers.PreTrainedModel)
        return None, named if is_model else transformers.MODEL_MAPPING[config]
