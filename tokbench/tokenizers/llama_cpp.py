"""What llama.cpp makes of a GGUF vocabulary. The file names its pre-tokenizer, and holds no pattern."""

from dataclasses import dataclass
from enum import IntEnum

from tokbench.engine import patterns

KEY = "tokenizer.ggml."
TEMPLATE_KEY = "tokenizer.chat_template"
# GGUF's name for each role. "seperator" is its own spelling.
_WORDS = {"bos": "bos", "eos": "eos", "unk": "unknown", "sep": "seperator", "pad": "padding", "mask": "mask"}
ROLE_KEYS = {role: f"{KEY}{word}_token_id" for role, word in _WORDS.items()}


class TokenType(IntEnum):
    """The numbers are those of SentencePiece's types too."""

    NORMAL, UNKNOWN, CONTROL, USER_DEFINED, UNUSED, BYTE = range(1, 7)


@dataclass(frozen=True)
class PreTokenizer:
    # An export uses the first of these names.
    names: tuple[str, ...]
    split: patterns.Patterns
    ignore_merges: bool = False


def _define(names: str, *split: str, ignore_merges: bool = False) -> PreTokenizer:
    return PreTokenizer(tuple(names.split()), split, ignore_merges)


_BLOOM = r" ?[^(\s|.,!?…。，、।۔،)]+"
_SIGNS = r"\p{P}$+<=>^~|"
PRE_TOKENIZERS = (
    _define(
        "gpt-2 phi-2 mpt olmo jais gigachat mellum modern-bert roberta-bpe exaone4 trillion granite-docling "
        "a.x-4.0 jina-es jina-de jina-v1-en jina-v2-es jina-v2-de jina-v2-code",
        patterns.GPT2,
    ),
    _define("dbrx smaug-bpe chatglm-bpe", patterns.CL100K),
    _define(
        "llama-bpe llama3 llama-v3 falcon3 falcon-h1 lfm2 midm-2.0 jina-v5-nano glm4 glm5",
        patterns.CL100K,
        ignore_merges=True,
    ),
    _define("qwen2 deepseek-r1-qwen stablelm2 hunyuan solar-open megrez kormo grok-2", patterns.QWEN),
    _define("qwen35", patterns.QWEN35),
    _define("deepseek-v3 hunyuan-dense joyai-llm", *patterns.DEEPSEEK),
    _define("gpt-4o llama4 kanana2 minimax-m2", patterns.O200K),
    _define("tekken pixtral", patterns.TEKKEN, ignore_merges=True),
    _define("smollm starcoder refact command-r codeshell exaone minerva-7b", r"\p{N}", patterns.GPT2),
    _define("superbpe", r"\p{N}+", "(?=(?:[0-9]{3})+(?![0-9]))"),
    _define("bloom poro-chat gpt3-finnish", _BLOOM),
    _define("viking", _BLOOM, r"\p{N}"),
    _define("falcon", f"[{_SIGNS}`]+", patterns.GPT2, "[0-9]{3}"),
    _define("default", f"[{_SIGNS}]+", patterns.GPT2, r"\p{N}+", "[0-9]{3}"),
)
BY_NAME = {name: each for each in PRE_TOKENIZERS for name in each.names}
