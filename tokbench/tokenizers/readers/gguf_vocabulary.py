"""The tokenizer that a GGUF file's header describes."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from tokbench.engine import patterns
from tokbench.errors import TokbenchError
from tokbench.progress import log
from tokbench.tokenizers.base import Tokenizer
from tokbench.tokenizers.byte_level import make_byte_level_steps
from tokbench.tokenizers.config import DEFAULT_TEMPLATE, Config
from tokbench.tokenizers.hf import HuggingFaceTokenizer
from tokbench.tokenizers.llama_cpp import BY_NAME, KEY, ROLE_KEYS, TEMPLATE_KEY, TokenType
from tokbench.tokenizers.model import BPE, SPACE_MARK, AddedToken, WordPiece
from tokbench.tokenizers.readers.gguf_header import read_header
from tokbench.tokenizers.readers.vocab_files import build_bert_model
from tokbench.tokenizers.steps import FUSE, ByteLevel, Named, Replace, SentencePieceRules

_ADDED_TYPES = (TokenType.UNKNOWN, TokenType.CONTROL, TokenType.USER_DEFINED)


def read_gguf(chunks: Iterator[bytes], name: str, pattern: str | None = None) -> Tokenizer:
    header = read_header(chunks)
    fields = {key.removeprefix(KEY): value for key, value in header.items() if key.startswith(KEY)}
    if "tokens" not in fields:
        raise TokbenchError(f"{name} holds no vocabulary. Of a model in several files, name the first.")
    vocab, types = _read_tokens(fields)
    match fields["model"]:
        case "gpt2":
            model = _as_byte_level(_read_bpe(fields, vocab, types), fields.get("pre"), name, pattern)
            tokenizer: Tokenizer = HuggingFaceTokenizer.of(model)
        case "gemma4":
            tokenizer = HuggingFaceTokenizer.of(_as_character_level(_read_bpe(fields, vocab, types)))
        case "bert":
            tokenizer = HuggingFaceTokenizer.of(_read_wordpiece(fields, vocab, types))
        case "llama" | "t5" | "plamo2":
            tokenizer = _read_sentencepiece(fields, vocab, types)
        case other:
            raise TokbenchError(
                f'{name} has a tokenizer of the type "{other}", which tokbench can\'t run. '
                "It reads gpt2, llama, gemma4, t5, plamo2 and bert."
            )
    tokenizer.config = _read_config(header, tokenizer.model.tokens if tokenizer.model else vocab)
    return tokenizer


def _read_tokens(fields: dict[str, Any]) -> tuple[list[str], list[int]]:
    """Without the fillers at the end, which only match the vocabulary to the model's embedding matrix."""
    vocab = fields["tokens"]
    types = fields.get("token_type") or [TokenType.NORMAL] * len(vocab)
    size = len(vocab)
    while types[size - 1] == TokenType.UNUSED and vocab[size - 1].startswith("[PAD"):
        size -= 1
    return vocab[:size], types[:size]


def _read_config(header: dict[str, Any], tokens: list[str]) -> Config:
    roles = {
        role: tokens[header[key]] for role, key in ROLE_KEYS.items() if 0 <= header.get(key, -1) < len(tokens)
    }
    templates = {
        key.removeprefix(TEMPLATE_KEY).removeprefix(".") or DEFAULT_TEMPLATE: source
        for key, source in header.items()
        if key == TEMPLATE_KEY or key.startswith(f"{TEMPLATE_KEY}.")
    }
    settings = {
        flag: header[KEY + flag] for flag in ("add_bos_token", "add_eos_token") if KEY + flag in header
    }
    return Config(roles, templates, settings)


def _read_bpe(fields: dict[str, Any], vocab: list[str], types: list[int]) -> BPE:
    added = tuple(
        AddedToken(id, vocab[id], special=type != TokenType.USER_DEFINED)
        for id, type in enumerate(types)
        if type in _ADDED_TYPES
    )
    vocab = ["" if type == TokenType.UNUSED else token for token, type in zip(vocab, types, strict=True)]
    known = set(vocab)
    pairs = (merge.partition(" ")[::2] for merge in fields.get("merges", ()))
    return BPE(vocab=vocab, added_tokens=added, merges=[pair for pair in pairs if "".join(pair) in known])


def _as_byte_level(model: BPE, pre_tokenizer: str | None, name: str, pattern: str | None) -> BPE:
    known = BY_NAME.get(pre_tokenizer or "default")
    if pattern:
        split = patterns.resolve(pattern)
    elif known is None:
        raise TokbenchError(
            f'{name} names the pre-tokenizer "{pre_tokenizer}", whose pattern tokbench doesn\'t know. '
            f"Load the model's tokenizer.json, or give the split with --pattern: {patterns.CHOICES}."
        )
    else:
        split = known.split
        if not pre_tokenizer:
            log.warning(
                "%s names no pre-tokenizer. It gets llama.cpp's default, unless you give --pattern.", name
            )
    ignore_merges = known is not None and known.ignore_merges
    return replace(
        model, pre_tokenizer=make_byte_level_steps(split), decoder=(ByteLevel(),), ignore_merges=ignore_merges
    )


def _as_character_level(model: BPE) -> BPE:
    decoder = (Replace(SPACE_MARK, " "), Named("ByteFallback"), FUSE)
    return replace(model, byte_fallback=True, normalizer=(Replace(" ", SPACE_MARK),), decoder=decoder)


def _read_wordpiece(fields: dict[str, Any], vocab: list[str], types: list[int]) -> WordPiece:
    """llama.cpp marks the tokens that start a word, where BERT marks the others."""

    def respell(token: str, type: int) -> str:
        if type in _ADDED_TYPES or (token.startswith("[") and token.endswith("]")):
            return token
        return token.removeprefix(SPACE_MARK) if token.startswith(SPACE_MARK) else f"##{token}"

    vocab = list(map(respell, vocab, types))
    keys = {"unk": "unknown_token_id", "cls": "bos_token_id", "sep": "seperator_token_id"}
    roles = {role: vocab[fields[key]] for role, key in keys.items() if key in fields}
    return build_bert_model(vocab, roles, {})


def _read_sentencepiece(fields: dict[str, Any], vocab: list[str], types: list[int]) -> Tokenizer:
    from tokbench.tokenizers.sp import from_pieces

    is_unigram = fields["model"] != "llama"
    rules = SentencePieceRules(
        charsmap=bytes(byte & 0xFF for byte in fields.get("precompiled_charsmap", ())),
        add_dummy_prefix=fields.get("add_space_prefix", not is_unigram),
        remove_extra_whitespaces=is_unigram and fields.get("remove_extra_whitespaces", False),
        escape_whitespaces=True,
    )
    # SentencePiece wants exactly one unknown piece, and no piece twice. llama.cpp takes the last of two.
    unk_id = (
        types.index(TokenType.UNKNOWN) if TokenType.UNKNOWN in types else fields.get("unknown_token_id", 0)
    )
    pieces = [token.replace(" ", SPACE_MARK) for token in vocab]
    ids = dict(zip(pieces, range(len(pieces)), strict=True))
    scores, rows = fields.get("scores") or [0.0] * len(vocab), []
    for id, (piece, type) in enumerate(zip(pieces, types, strict=True)):
        if not piece or ids[piece] != id:
            piece, type = f"[PAD{id}]", TokenType.CONTROL
        elif id == unk_id:
            type = TokenType.UNKNOWN
        elif type == TokenType.UNKNOWN:
            type = TokenType.CONTROL
        rows.append((piece, scores[id], type))
    return from_pieces(rows, is_unigram, rules)
