"""What a model expects of its tokenizer besides the ids: roles, chat templates and other settings."""

from collections.abc import Container, Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

END_OF_TEXT = "<|endoftext|>"
# In the order in which transformers adds them.
ROLES = ("bos", "eos", "unk", "sep", "pad", "cls", "mask")
DEFAULT_TEMPLATE = "default"

_USUAL_NAMES = {
    "bos": ("<s>", "<|begin_of_text|>", "<|startoftext|>", "<bos>", "<BOS>", "[BOS]"),
    "eos": (END_OF_TEXT, "</s>", "<|end_of_text|>", "<eos>", "<EOS>", "[EOS]"),
    "unk": ("<unk>", "[UNK]"),
    "sep": ("[SEP]",),
    "pad": ("<pad>", "<|pad|>", "<PAD>", "[PAD]", "<|finetune_right_pad_id|>", "<|finetune_right_pad|>"),
    "cls": ("[CLS]",),
    "mask": ("<mask>", "[MASK]"),
}


@dataclass(frozen=True)
class Config:
    # Each role's token, or None for none. A role that isn't listed is left to the tokenizer's own file.
    roles: Mapping[str, str | None] = field(default_factory=dict)
    # Jinja sources by name.
    chat_templates: Mapping[str, str] = field(default_factory=dict)
    # The rest of `tokenizer_config.json`, such as `model_max_length`, `padding_side` and `add_bos_token`.
    settings: Mapping[str, Any] = field(default_factory=dict)
    # The transformers class that the source names. Such a class builds its own pipeline around the
    # vocabulary, so it is kept only while the model is unchanged.
    tokenizer_class: str | None = None

    @classmethod
    def from_entry(cls, file: Mapping[str, Any]) -> Self:
        """What `as_entry` put in a JSON file."""
        if "config" not in file:
            return cls()
        saved = file["config"]
        return cls(
            {role: str(name) if name else None for role, name in saved["roles"].items()},
            {name: str(source) for name, source in saved["chat_templates"].items()},
            dict(saved["settings"]),
            saved["tokenizer_class"],
        )

    def as_entry(self) -> dict[str, Any]:
        return {} if self == Config() else {"config": asdict(self)}

    def for_tokens(self, tokens: Container[str]) -> Self:
        """The configuration of a changed model, which has these tokens."""
        roles = {role: name if name and name in tokens else None for role, name in self.roles.items()}
        return replace(self, roles=roles, tokenizer_class=None)


def guess_roles(special_tokens: Container[str]) -> dict[str, str]:
    """The roles that names suggest, for a tokenizer whose files don't state them."""
    found = {role: [name for name in names if name in special_tokens] for role, names in _USUAL_NAMES.items()}
    return {role: names[0] for role, names in found.items() if names}
