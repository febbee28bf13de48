"""A model's decoder as a table of what each token spells."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from tokbench.arrays import TextBlock, TokenBatch
from tokbench.engine.decoding import RESTARTS, STAYS_OPEN, Spellings
from tokbench.engine.stages.charsmap import Charsmap
from tokbench.engine.stages.editing import START, Text
from tokbench.tokenizers.base import Tokenizer
from tokbench.tokenizers.compiling.steps import read_prefix_scheme
from tokbench.tokenizers.model import BYTE_TOKENS, SPACE_MARK, Model
from tokbench.tokenizers.steps import ByteLevel, Named, Replace, SentencePieceRules

# What WordPiece's `cleanup` does to each token, in this order.
_CLEANUP = [(f" {text}", text) for text in ".?!,"] + [(" ' ", "'"), (" n't", "n't"), (" 'm", "'m")]
_CLEANUP += [(" do not", " don't"), (" 's", "'s"), (" 've", "'ve"), (" 're", "'re")]
_STRIP_ONE = Named("Strip", {"content": " ", "start": 1, "stop": 0})


@dataclass(frozen=True)
class Decoder:
    spellings: Spellings
    # Whether broken characters are replaced as Python does it. If not, the library gets such a text.
    replaces: bool = False
    # The library also gets a text in which one of these rules applies.
    rules: Charsmap | None = None

    def decode(self, batch: TokenBatch, in_library: Callable[[TokenBatch], list[str]]) -> list[str]:
        data, offsets = self.spellings.join(batch)
        view, errors = data.data, "replace" if self.replaces else "strict"
        texts, for_library = [], np.zeros(len(batch), np.bool_)
        for start, end in pairwise(offsets.tolist()):
            try:
                texts.append(str(view[start:end], "utf-8", errors))
            except UnicodeDecodeError:
                for_library[len(texts)] = True
                texts.append("")
        if self.rules:
            starts = self.rules(Text.of(data[: offsets[-1]], offsets)).rows[:, START]
            for_library[np.searchsorted(offsets, starts, "right") - 1] = True
        if for_library.any():
            decoded = in_library(batch.select(for_library))
            for row, text in zip(np.flatnonzero(for_library), decoded, strict=True):
                texts[row] = text
        return texts

    def spells(self, batch: TokenBatch, block: TextBlock) -> bool:
        """Whether `batch` is sure to decode to `block`. This is quicker than making strings to compare."""
        if self.rules:
            return False
        data, offsets = self.spellings.join(batch)
        return np.array_equal(offsets, block.offsets) and np.array_equal(data[: offsets[-1]], block.array)


def compile_decoder(tokenizer: Tokenizer, model: Model) -> Decoder | None:
    """None unless the texts would be exactly those of `tokenizer.decode_ids`."""
    tokens = model.tokens
    match model.decoder:
        case [ByteLevel()]:
            return Decoder(Spellings.of(tokenizer.token_bytes), replaces=True)
        case _ if model.normalizer and any(token.normalized for token in model.added_tokens):
            return None  # The library decodes such a token as it normalized it.
        case [SentencePieceRules(whitespace_as_suffix=False) as rules] if not model.disabled:
            return _compile_sentencepiece(tokenizer, model, rules)
        case [Named("Metaspace", options)]:
            mark, first = options["replacement"], " " if read_prefix_scheme(options) == "never" else ""
            inside = [token.replace(mark, " ").encode() for token in tokens]
            opening = [token.replace(mark, first).encode() for token in tokens]
        case [Named("WordPiece", options)]:
            spaced = [_join_word_piece(token, options["prefix"]) for token in tokens]
            clean = _clean_up if options["cleanup"] else str
            inside, opening = ([clean(text).encode() for text in texts] for texts in (spaced, tokens))
        case [Replace("▁", " ", is_regex=False), Named("ByteFallback"), Named("Fuse"), *rest]:
            if rest not in ([], [_STRIP_ONE]):
                return None
            inside = _spell_tokens(tokens, BYTE_TOKENS)
            opening = [data.removeprefix(b" ") for data in inside] if rest else []
        case _:
            return None
    spellings = Spellings.of(inside, opening)
    spellings.effects[[id for id, token in enumerate(tokens) if not token]] = STAYS_OPEN
    return Decoder(spellings)


def _compile_sentencepiece(tokenizer: Tokenizer, model: Model, rules: SentencePieceRules) -> Decoder:
    inside = _spell_tokens(model.tokens, model.fallback_tokens)
    opening = inside.copy()
    if rules.add_dummy_prefix or rules.remove_extra_whitespaces:
        pairs = zip(model.tokens, inside, strict=True)
        opening = [data[1:] if token.startswith(SPACE_MARK) else data for token, data in pairs]
    special = list(model.special_tokens.values())
    for id in special:
        inside[id] = opening[id] = tokenizer.decode_ids([id]).encode()
    spellings = Spellings.of(inside, opening)
    if rules.remove_extra_whitespaces:
        spellings.effects[[id for id, data in enumerate(opening) if not data]] = STAYS_OPEN
    spellings.effects[[id for id in special if id != model.unk_id]] = RESTARTS
    return Decoder(spellings, rules=Charsmap(rules.charsmap, []) if rules.charsmap else None)


def _spell_tokens(tokens: Sequence[str], byte_tokens: Sequence[str]) -> list[bytes]:
    byte_of = {token: bytes([byte]) for byte, token in enumerate(byte_tokens)}
    return [byte_of.get(token) or token.replace(SPACE_MARK, " ").encode() for token in tokens]


def _join_word_piece(token: str, prefix: str) -> str:
    """How the token goes on from the one before."""
    return token.removeprefix(prefix) if token.startswith(prefix) or not token else f" {token}"


def _clean_up(token: str) -> str:
    if not token.lstrip().isalnum():
        for old, new in _CLEANUP:
            token = token.replace(old, new)
    return token
