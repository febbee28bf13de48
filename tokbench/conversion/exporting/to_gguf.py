"""A GGUF file that holds only a vocabulary, which llama.cpp opens."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from tokbench.conversion.exporting.gguf_fit import Fit, find_fit
from tokbench.conversion.exporting.gguf_simulation import simulate
from tokbench.conversion.exporting.target import Remarks, Target, Ties, place_files
from tokbench.tokenizers import Tokenizer
from tokbench.tokenizers.config import DEFAULT_TEMPLATE
from tokbench.tokenizers.hf import HuggingFaceTokenizer
from tokbench.tokenizers.llama_cpp import KEY, ROLE_KEYS, TEMPLATE_KEY, TokenType
from tokbench.tokenizers.model import BPE, SPACE_MARK, Inexact, Model
from tokbench.tokenizers.tokenizer_json import open_steps

# llama.cpp wants at least one merge. This one never applies, as a byte-level text is spelt without CJK.
_IDLE_MERGE = "无 无"
# plamo2 would find a special token's name in ordinary text, unless its score rules that out.
_NEVER_MATCHED = -10_000.0


def _check(tokenizer: Tokenizer) -> None:
    if find_fit(tokenizer).type == "plamo2":
        raise Ties(
            "llama.cpp's only Unigram with byte fallback, plamo2, chooses otherwise between cuts that score "
            "the same. No text is lost by that. Accept it with --allow-ties, or train sp-bpe, or sp-unigram "
            "with --set byte_fallback=false"
        )


def _convert(tokenizer: Tokenizer) -> list[bytes]:
    fit, model = find_fit(tokenizer), tokenizer.model
    assert model is not None
    types = _classify_tokens(model, fit.symbols)
    tokens = [token or f"[PAD{id}]" for id, token in enumerate(model.tokens)]
    fields: dict[str, Any] = {"model": fit.type, "pre": fit.name, "tokens": tokens, "token_type": types}
    fields |= (
        _describe_merges(tokenizer, fit) if fit.pre_tokenizer else _describe_pieces(model, fit, tokens, types)
    )
    header = {KEY + name: value for name, value in fields.items()}
    return [_write(header | _describe_config(tokenizer, model))]


def _classify_tokens(model: Model, symbols: tuple[str, ...]) -> list[int]:
    types = {
        "": TokenType.UNUSED,
        **dict.fromkeys(model.fallback_tokens, TokenType.BYTE),
        **dict.fromkeys([*symbols, *model.ordinary_added_tokens], TokenType.USER_DEFINED),
        **dict.fromkeys(model.special_tokens, TokenType.CONTROL),
    }
    if model.unk_id is not None:
        types[model.tokens[model.unk_id]] = TokenType.UNKNOWN
    return [int(types.get(token, TokenType.NORMAL)) for token in model.tokens]


def _describe_merges(tokenizer: Tokenizer, fit: Fit) -> dict[str, Any]:
    model = tokenizer.model
    assert isinstance(model, BPE) and fit.pre_tokenizer
    if model.scores is not None:
        model = tokenizer.with_model(model).model  # Ranks become a list of merges.
        assert isinstance(model, BPE)
    if model.ignore_merges != fit.pre_tokenizer.ignore_merges:
        other = HuggingFaceTokenizer.of(replace(model, ignore_merges=not model.ignore_merges))
        texts = [token.decode(errors="ignore") for token in tokenizer.token_bytes]
        if other.encode_batch(texts).tolist() != tokenizer.encode_batch(texts).tolist():
            raise Inexact(f"it has tokens that no merge leads to, which {fit.name} treats in the other way")
    return {"merges": list(map(" ".join, model.merges)) or [_IDLE_MERGE]}


def _describe_pieces(model: Model, fit: Fit, tokens: list[str], types: list[int]) -> dict[str, Any]:
    assert fit.rules
    scores = model.scores_by_id()
    # These are matched against the text as it is, spaces and all.
    raw = [TokenType.USER_DEFINED, TokenType.NORMAL] if fit.type == "plamo2" else [TokenType.USER_DEFINED]
    fields: dict[str, Any] = {
        "tokens": [
            token.replace(SPACE_MARK, " ") if type in raw else token
            for token, type in zip(tokens, types, strict=True)
        ],
        "scores": scores,
        "add_space_prefix": fit.rules.add_dummy_prefix,
        "remove_extra_whitespaces": fit.rules.remove_extra_whitespaces,
    }
    if fit.type == "plamo2":
        for id in model.special_tokens.values():
            scores[id] = _NEVER_MATCHED
    return fields | ({"precompiled_charsmap": fit.rules.charsmap} if fit.rules.charsmap else {})


def _describe_config(tokenizer: Tokenizer, model: Model) -> dict[str, Any]:
    ids = {role: tokenizer.role_id(role) for role in ROLE_KEYS}
    if ids["bos"] is None:  # llama.cpp would take an ordinary token for it.
        ids["bos"] = ids["eos"]
    fields: dict[str, Any] = {ROLE_KEYS[role]: id for role, id in ids.items() if id is not None}
    fields[f"{KEY}add_bos_token"], fields[f"{KEY}add_eos_token"] = _find_added_ends(tokenizer, model)
    templates = dict(tokenizer.config.chat_templates)
    if default := templates.pop(DEFAULT_TEMPLATE, None):
        fields[TEMPLATE_KEY] = default
    if templates:
        fields[f"{TEMPLATE_KEY}s"] = list(templates)
    return fields | {f"{TEMPLATE_KEY}.{name}": source for name, source in templates.items()}


def _find_added_ends(tokenizer: Tokenizer, model: Model) -> tuple[bool, bool]:
    """Whether transformers puts `bos` before a text, and `eos` after it."""
    bos, eos = tokenizer.role_id("bos"), tokenizer.role_id("eos")
    if model.post_processor:
        encoded = open_steps(post_processor=model.post_processor).encode("a")
        added = [
            id if is_added else -1
            for id, is_added in zip(encoded.ids, encoded.special_tokens_mask, strict=True)
        ]
        return added[0] == bos, added[-1] == eos
    adds_bos, adds_eos = (bool(tokenizer.config.settings.get(f"add_{role}_token")) for role in ("bos", "eos"))
    return adds_bos and bos is not None, adds_eos and eos is not None


def _write(header: dict[str, Any]) -> bytes:
    from gguf import GGUFValueType, GGUFWriter

    types = {int: GGUFValueType.UINT32, bytes: GGUFValueType.ARRAY}
    with TemporaryDirectory() as folder:
        path = Path(folder, "vocabulary.gguf")
        # llama.cpp asks for an architecture that it knows, even where there are no weights.
        writer = GGUFWriter(path, "llama")
        for key, value in header.items():
            writer.add_key_value(key, value, types.get(type(value)) or GGUFValueType.get_type(value))
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()
        return path.read_bytes()


def _write_remarks(tokenizer: Tokenizer) -> Remarks:
    fit = find_fit(tokenizer)
    if fit.pre_tokenizer:
        advice = (
            f'Its pre-tokenizer is "{fit.name}". If convert_hf_to_gguf.py says "BPE pre-tokenizer was not '
            f'recognized" of your model, replace the line that raises that with: res = "{fit.name}"'
        )
    else:
        advice = (
            f'Its tokenizer type is "{fit.type}", which has no pre-tokenizer. convert_hf_to_gguf.py may '
            "choose another type or add a leading space, so copy this file's tokenizer.* keys into your "
            "converted model, as docs/llama-cpp.md shows."
        )
    return Remarks([advice, *fit.caveats], fit.make_comparable)


TARGET = Target(
    "a simulation of llama.cpp",
    _convert,
    partial(place_files, endings=(".gguf",)),
    simulate,
    runtime="llama.cpp",
    check=_check,
    remark=_write_remarks,
)
