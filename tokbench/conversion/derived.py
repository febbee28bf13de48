"""What extension and pruning share: a checked base, and a result that maps its ids to the base's."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from tokbench.conversion.exporting.verify import as_library_tokenizer
from tokbench.conversion.measuring import Change
from tokbench.errors import TokbenchError
from tokbench.files import PathLike, check_outputs, json_bytes, write_files
from tokbench.ownership import TOKENIZER
from tokbench.tokenizers import Tokenizer
from tokbench.tokenizers.base import model_path, saved_paths
from tokbench.tokenizers.metadata import Metadata
from tokbench.tokenizers.model import Model
from tokbench.trainers.training import read_library_versions

FORMAT_VERSION = 1  # Of PREFIX.new_tokens.json.


@dataclass(frozen=True)
class Derived:
    base: Tokenizer
    tokenizer: Tokenizer
    # For each id that is new or renumbered, the base's ids that spell it.
    parts: dict[int, list[int]]
    # None if there was no text to hold out.
    held_out: Change | None
    control: Change

    def save(self, prefix: PathLike) -> Path:
        """Write the tokenizer's files and `PREFIX.new_tokens.json`, and return the model's path."""
        listing = {
            "format_version": FORMAT_VERSION,
            "base_vocab_size": self.base.vocab_size,
            "model_sha256": self.tokenizer.fingerprint,
            "tokens": [
                {"id": id, "token": self.tokenizer.tokens[id], "old_ids": parts}
                for id, parts in self.parts.items()
            ],
        }
        files = {new_tokens_path(prefix): json_bytes(listing, indent=None)}
        write_files(files | self.tokenizer.saved_files(prefix), TOKENIZER)
        return model_path(prefix)

    def to_json(self) -> dict[str, Any]:
        return {
            "base_vocab_size": self.base.vocab_size,
            "vocab_size": self.tokenizer.vocab_size,
            "held_out": asdict(self.held_out) if self.held_out else None,
            "control": asdict(self.control),
        }


def new_tokens_path(prefix: PathLike) -> Path:
    return model_path(prefix).with_suffix(".new_tokens.json")


def check_output(prefix: PathLike | None) -> None:
    if prefix is not None:
        check_outputs(new_tokens_path(prefix), *saved_paths(prefix), type=TOKENIZER)


def check_base(base: Tokenizer, model: Model) -> Tokenizer:
    """Refuse a base whose ids are in doubt, and return it as a tokenizer that runs a changed model alike."""
    if not base.lists_all_ids:
        raise TokbenchError(
            "Models that use this file's name keep more tokens in their settings, as T5 does <extra_id_0>, "
            "and other tokens would take their ids. Name the whole model: its folder with config.json, or "
            "hf:REPO. To change the file alone, copy it to another name."
        )
    for token in model.added_tokens:
        if token.id < len(model.vocab) and model.vocab[token.id] not in ("", token.content):
            raise TokbenchError(
                f'"{token.content}" and an ordinary token share an id, so this vocabulary can\'t be changed.'
            )
    return as_library_tokenizer(base, model) if base.library_name is None else base


def derive_metadata(base: Tokenizer, result: Tokenizer, origin: str, **fields: Any) -> Metadata:
    """`origin` is the option that records the base's size. The kind stays, unless the format changed."""
    kind = base.kind if base.library_name == result.library_name else result.kind
    return Metadata(
        kind, base.meta.options | {origin: base.vocab_size}, libraries=read_library_versions(), **fields
    )


def strip_steps(tokenizer: Tokenizer, model: Model) -> Tokenizer:
    """The model alone. It takes words that are normalized and split already."""
    special = tuple(token for token in model.added_tokens if token.special)
    return tokenizer.with_model(replace(model, normalizer=(), pre_tokenizer=(), added_tokens=special))
