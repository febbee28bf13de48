"""Vocabularies in which ranks decide what merges: rank files, and Mistral's tekken.json."""

import binascii
import json
from functools import partial
from pathlib import Path
from typing import Any

import jiter

from tokbench.checks import check_version
from tokbench.engine import patterns
from tokbench.errors import TokbenchError
from tokbench.files import find_committed
from tokbench.tokenizers.config import Config
from tokbench.tokenizers.model import LARGEST_VOCABULARY
from tokbench.tokenizers.ranks import (
    SIDE_FILE_VERSION,
    TiktokenTokenizer,
    side_file_path,
)
from tokbench.tokenizers.readers.known_ranks import recognise
from tokbench.tokenizers.side_files import read_side_files

# Up to version 7, a tekken.json may leave these to mistral-common's code.
_TEKKEN_SPECIAL_TOKENS = (
    *("<unk>", "<s>", "</s>", "[INST]", "[/INST]", "[AVAILABLE_TOOLS]", "[/AVAILABLE_TOOLS]"),
    *("[TOOL_RESULTS]", "[/TOOL_RESULTS]", "[TOOL_CALLS]", "[IMG]", "<pad>", "[IMG_BREAK]", "[IMG_END]"),
    *("[PREFIX]", "[MIDDLE]", "[SUFFIX]", "[SYSTEM_PROMPT]", "[/SYSTEM_PROMPT]", "[TOOL_CONTENT]"),
)


def read_rank_file(data: bytes, path: Path, pattern: str | None) -> TiktokenTokenizer:
    """The split is `pattern`, or else the side file's, or else the makers' if the file is well known."""
    side_path = find_committed(side_file_path(path), path)
    side: dict[str, Any] = json.loads(side_path.read_bytes()) if side_path.exists() else {}
    check_version(side.get("format_version", 1), SIDE_FILE_VERSION, side_file_path(path))
    fields = data.split()
    tokens, numbers = fields[::2], fields[1::2]
    ranks = dict(
        zip(map(partial(binascii.a2b_base64, strict_mode=True), tokens), map(int, numbers), strict=True)
    )
    special = {str(name): int(id) for name, id in side.get("special_tokens", {}).items()}
    _check_ranks(ranks, len(tokens), special)
    if pattern := _resolve_pattern(pattern) if pattern else side.get("pattern"):
        tokenizer = TiktokenTokenizer(ranks, pattern, special)
        tokenizer.config = Config.from_entry(side)
        return tokenizer
    if not (known := recognise(zip(tokens, numbers, strict=True))):
        raise TokbenchError(
            f"{path} is a rank file, which holds no split pattern. It isn't a well-known one, and "
            f"{side_file_path(path).name} is not beside it. "
            f"Give the split with --pattern: {patterns.CHOICES}."
        )
    special = _read_special_tokens(path, len(ranks)) or known.special_tokens
    return TiktokenTokenizer(ranks, known.pattern, dict(special), known.composes)


def read_tekken(data: bytes) -> TiktokenTokenizer:
    """The special tokens come first. The file lists more tokens than the model has ids for."""
    file = jiter.from_json(data, cache_mode="keys")
    config = file["config"]
    first_id = config["default_num_special_tokens"]
    if not 0 <= first_id < LARGEST_VOCABULARY:
        raise ValueError(f"it has {first_id} special tokens")
    names = [token["token_str"] for token in file.get("special_tokens") or ()] or [*_TEKKEN_SPECIAL_TOKENS]
    names += [f"<SPECIAL_{id}>" for id in range(len(names), first_id)]
    special = {str(name): id for id, name in enumerate(names)}
    used = file["vocab"][: config["default_vocab_size"] - first_id]
    ranks = {binascii.a2b_base64(token["token_bytes"]): first_id + int(token["rank"]) for token in used}
    _check_ranks(ranks, len(used), special)
    return TiktokenTokenizer(ranks, config["pattern"], special)


def _read_special_tokens(path: Path, first_id: int) -> dict[str, int]:
    """Models that share a rank file name its reserved ids differently, and their settings say how."""
    listed = read_side_files(path.parent).tokens if path.name == "tokenizer.model" else ()
    return {token.content: token.id for token in listed if token.special and token.id >= first_id}


def _check_ranks(ranks: dict[bytes, int], count: int, special_tokens: dict[str, int]) -> None:
    if any(bytes([byte]) not in ranks for byte in range(256)):
        raise ValueError("some bytes have no rank")
    special_ids = set(special_tokens.values())
    ids = {*ranks.values(), *special_ids}
    if len(ids) < count + len(special_ids) or not 0 <= min(ids) <= max(ids) < LARGEST_VOCABULARY:
        raise ValueError("a token or a rank is repeated or out of range")


def _resolve_pattern(name: str) -> str:
    (pattern,) = patterns.to_one_pattern(patterns.resolve(name))
    return pattern
