"""Give any kind a chat template, roles and spare special tokens, within the size that was asked for."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

from tokbench.arrays import TextBlock
from tokbench.checks import check_whole, match_choice
from tokbench.corpus import Corpus
from tokbench.errors import TokbenchError
from tokbench.files import PathLike
from tokbench.progress import log
from tokbench.tokenizers import Tokenizer
from tokbench.tokenizers.base import compile_symbols
from tokbench.tokenizers.config import ROLES, guess_roles
from tokbench.tokenizers.model import as_added_tokens
from tokbench.trainers.kind import Kind

if TYPE_CHECKING:
    from tokbench.trainers.templates import Template

MOST_RESERVED = 10_000
# The options through which a kind takes special tokens, and keeps its own file format.
_SPECIAL_OPTIONS = ("special_tokens", "control_symbols", "reserved")
_SENTENCEPIECE_ROLES = ("pad", "unk", "bos", "eos")


@dataclass(frozen=True)
class _Markers:
    template: "Template | None"
    roles: dict[str, str]
    tokens: list[str]


def with_markers(
    kind: Kind, chat: PathLike | None = None, roles: Mapping[str, str] | None = None, reserve: int = 0
) -> Kind:
    """`kind`, with special tokens for the template's markers, for `roles`, and `reserve` more."""
    check_whole(0, MOST_RESERVED, reserve=reserve)
    if chat is None and not roles and not reserve:
        return kind
    from tokbench.trainers.templates import read_template  # It imports Jinja.

    given = {
        match_choice("role", role, ROLES): _check_token(role, name) for role, name in (roles or {}).items()
    }
    template = None if chat is None else read_template(os.fspath(chat))
    roles = (template.roles if template else {}) | given
    spare = [f"<|reserved_{number}|>" for number in range(reserve)]
    tokens = list(dict.fromkeys([*(template.markers if template else ()), *roles.values(), *spare]))
    return replace(kind, train=partial(_train, kind, _Markers(template, roles, tokens)))


def _check_token(role: str, name: str) -> str:
    if not isinstance(name, str) or len(name) < 2 or re.search(r"\s", name):
        raise TokbenchError(
            f'"{name}" can\'t be the {role} token. Give two or more characters without white space, '
            f"such as <|{role}|>."
        )
    return name


def _train(kind: Kind, markers: _Markers, corpus: Corpus, size: int | None, /, **options: Any) -> Tokenizer:
    option = next((name for name in _SPECIAL_OPTIONS if name in options), None)
    listed = list(options[option]) if option else []
    own = _list_sentencepiece_tokens(options) + listed
    new = [name for name in markers.tokens if name not in own]
    if markers.template:
        markers.template.check_roles(guess_roles(own + new) | markers.roles)
    pattern = re.compile(compile_symbols(own + new).pattern.encode())
    text = corpus.changed(lambda _: partial(_cut_out, pattern))
    if not any(len(shard.load()) for shard in text.shards()):
        raise TokbenchError(f"{corpus.name} holds nothing but special tokens' names. Add text to learn from.")
    if option:
        tokenizer = kind.train(text, size, **options | {option: listed + new})
    else:
        room = None if size is None else max(size - len(new), 1)
        tokenizer = _append(kind, kind.train(text, room, **options), new)
    return _configure(kind, tokenizer, markers)


def _list_sentencepiece_tokens(options: Mapping[str, Any]) -> list[str]:
    return [options[f"{role}_piece"] for role in _SENTENCEPIECE_ROLES if options.get(f"{role}_id", -1) >= 0]


def _cut_out(markers: re.Pattern[bytes], block: TextBlock) -> TextBlock:
    """Each stretch between markers becomes a document, so that no token is learnt in or across one."""
    if not markers.search(block.data):
        return block
    parts = [part for document in block.documents() for part in markers.split(document)[::2] if part]
    return replace(TextBlock.of_bytes(parts), running=block.running)


def _append(kind: Kind, tokenizer: Tokenizer, names: Sequence[str]) -> Tokenizer:
    if tokenizer.model is None:
        raise TokbenchError(f"{kind.name} takes no special tokens, and offers no model to add them to.")
    new = [name for name in names if name not in tokenizer.special_tokens]
    added = as_added_tokens({name: id for id, name in enumerate(new, tokenizer.vocab_size)})
    return tokenizer.with_model(replace(tokenizer.model, added_tokens=tokenizer.model.added_tokens + added))


def _configure(kind: Kind, tokenizer: Tokenizer, markers: _Markers) -> Tokenizer:
    own, roles = tokenizer.roles, tokenizer.roles | markers.roles
    if tokenizer.unk_id is not None and roles.get("unk") != own.get("unk"):
        raise TokbenchError(
            f'The unknown token of {kind.name} is "{own.get("unk")}". '
            f"`tokbench list {kind.name}` shows the option that renames it."
        )
    # Training code hides padding from the loss, so a model that pads with its end token never learns to stop.
    if "pad" not in roles and "eos" in own and own["eos"] != roles["eos"]:
        roles["pad"] = own["eos"]
    if markers.template is None:
        return tokenizer.with_config(roles=roles)
    if tokenizer.unk_id in tokenizer.encode(markers.template.frame, special=True):
        log.warning(
            "%s has no tokens for some of the template's own text, such as the roles' names. "
            "Add English to the corpus, or train a lossless kind.",
            kind.name,
        )
    return tokenizer.with_config(roles=roles, chat_template=markers.template.source)
