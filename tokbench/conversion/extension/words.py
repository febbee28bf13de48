"""Cut text into the words that a new token must stay inside."""

import regex

from tokbench.arrays import TextBlock
from tokbench.tokenizers.base import Tokenizer, compile_symbols
from tokbench.tokenizers.model import Model

# No token may hold this character, so it can stand between pre-tokens.
_BREAK = "\0"
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー"
_SCRIPTS = (
    rf"[{UNSPACED}]+",
    r"(?:\p{Latin}\p{M}*)+",
    rf"[[\p{{L}}\p{{M}}\u200c\u200d]--[{UNSPACED}\p{{Latin}}]]+",
    r"[^▁\s\p{L}\p{M}\p{N}\p{Cc}]+",
)


class WordCutter:
    """Turns a block into one whose documents are words, normalized and spelt as the model sees them."""

    def __init__(self, tokenizer: Tokenizer, model: Model) -> None:
        self._tokenizer = tokenizer
        self._symbols = compile_symbols([*model.ordinary_added_tokens, *model.symbols])
        self._word = regex.compile(_word_pattern(model), regex.V1)

    def __call__(self, block: TextBlock) -> TextBlock:
        parts = (part for text in block for part in self._symbols.split(text)[::2])
        pre_tokens = (pre_token for part in parts for pre_token in self._tokenizer.pre_tokenize(part))
        return TextBlock.of(self._word.findall(_BREAK.join(pre_tokens)))


def _word_pattern(model: Model) -> str:
    """Much as in SentencePiece's training, a token keeps to one word and one sort of character."""
    if model.is_byte_level:
        return f"[^{_BREAK}]+"
    joins_digits = any(len(token) > 1 and token.isdecimal() for token in model.tokens)
    word = "|".join([*_SCRIPTS, r"\p{N}+"] if joins_digits else _SCRIPTS)
    if model.sentencepiece_rules and model.sentencepiece_rules.whitespace_as_suffix:
        return f"(?:{word})▁?|[^{_BREAK}]"
    return f"▁?(?:{word})|[^{_BREAK}]"
