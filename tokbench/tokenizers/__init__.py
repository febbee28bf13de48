"""The Tokenizer interface, loading, and one adapter for each library."""

from tokbench.tokenizers.base import Token, Tokenizer
from tokbench.tokenizers.config import Config
from tokbench.tokenizers.json_tokenizer import JsonTokenizer
from tokbench.tokenizers.loading import TokenizerLike, TokenizersLike, list_saved_models, load, load_named

__all__ = [
    "Config",
    "JsonTokenizer",
    "Token",
    "Tokenizer",
    "TokenizerLike",
    "TokenizersLike",
    "list_saved_models",
    "load",
    "load_named",
]
