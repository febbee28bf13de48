"""What the common tokenizer classes of transformers assume where `tokenizer_config.json` is silent."""

from typing import Any

from tokbench.tokenizers.config import END_OF_TEXT, ROLES


def _assign_roles(**names: str) -> dict[str, str | None]:
    return {f"{role}_token": names.get(role) for role in ROLES}


_BERT = _assign_roles(unk="[UNK]", sep="[SEP]", pad="[PAD]", cls="[CLS]", mask="[MASK]")
_ROBERTA = _assign_roles(
    bos="<s>", eos="</s>", unk="<unk>", sep="</s>", pad="<pad>", cls="<s>", mask="<mask>"
)
_BERT_WITH_ENDS = _BERT | {"bos_token": "[CLS]", "eos_token": "[SEP]"}
_WITH_SEGMENTS = {"model_input_names": ["input_ids", "token_type_ids", "attention_mask"]}
_ON_THE_LEFT = {"padding_side": "left"}

_DEFAULTS: dict[str, dict[str, Any]] = {
    "AlbertTokenizer": _BERT_WITH_ENDS | {"unk_token": "<unk>", "pad_token": "<pad>"},
    "BertTokenizer": _BERT | _WITH_SEGMENTS,
    "CamembertTokenizer": _ROBERTA,
    "DebertaV2Tokenizer": _BERT_WITH_ENDS | _WITH_SEGMENTS,
    "DistilBertTokenizer": _BERT,
    "GPT2Tokenizer": _assign_roles(bos=END_OF_TEXT, eos=END_OF_TEXT, unk=END_OF_TEXT),
    "GemmaTokenizer": _assign_roles(bos="<bos>", eos="<eos>", unk="<unk>", pad="<pad>", mask="<mask>")
    | _ON_THE_LEFT,
    "LlamaTokenizer": _assign_roles(bos="<s>", eos="</s>", unk="<unk>") | _ON_THE_LEFT,
    "MPNetTokenizer": _ROBERTA | {"unk_token": "[UNK]"},
    "Qwen2Tokenizer": _assign_roles(eos=END_OF_TEXT, unk=END_OF_TEXT, pad=END_OF_TEXT),
    "RobertaTokenizer": _ROBERTA,
    "T5Tokenizer": _assign_roles(eos="</s>", unk="<unk>", pad="<pad>"),
    "XLMRobertaTokenizer": _ROBERTA,
    "PreTrainedTokenizerFast": _assign_roles(),
    "TokenizersBackend": _assign_roles(),
}
# The class of a model type, for settings that name none.
_MODEL_TYPES = {
    "AlbertTokenizer": ("albert",),
    "BertTokenizer": ("bert", "distilbert", "electra", "ernie"),
    "CamembertTokenizer": ("camembert",),
    "DebertaV2Tokenizer": ("deberta-v2",),
    "GPT2Tokenizer": ("gpt2", "gpt_neo", "gptj", "opt"),
    "MPNetTokenizer": ("mpnet",),
    "Qwen2Tokenizer": ("qwen2", "qwen3"),
    "RobertaTokenizer": ("roberta", "bart", "longformer"),
    "T5Tokenizer": ("t5", "mt5"),
    "XLMRobertaTokenizer": ("xlm-roberta",),
}
# What a class puts around a text when no tokenizer.json says so.
ADDED_ENDS = {
    "gemma": {"add_bos_token": True},
    "llama": {"add_bos_token": True},
    "mt5": {"add_eos_token": True},
    "t5": {"add_eos_token": True},
    "xlmroberta": {"add_bos_token": True, "add_eos_token": True},
}


def find_class(model_type: str) -> str | None:
    return next((name for name, types in _MODEL_TYPES.items() if model_type in types), None)


def find_class_defaults(name: str | None) -> dict[str, Any]:
    name = name or ""
    return _DEFAULTS.get(name) or _DEFAULTS.get(name.removesuffix("Fast"), {})
