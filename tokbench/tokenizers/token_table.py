"""A tokenizer's vocabulary: its tokens, their ids and their roles."""

import operator
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import repeat
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from tokbench.arrays import Offsets, lengths_of
from tokbench.display import readable
from tokbench.errors import TokbenchError
from tokbench.tokenizers.config import DEFAULT_TEMPLATE, Config, guess_roles

if TYPE_CHECKING:
    from tokbench.engine.strings import ByteStrings

_CONTINUATION_BYTES = bytes(range(0x80, 0xC0))


class TokenTable(ABC):
    config = Config()

    # Hooks for subclasses.

    @abstractmethod
    def list_token_bytes(self) -> list[bytes]:
        """The bytes that each id spells; empty for an id that is not in use."""

    def list_tokens(self) -> list[str]:
        return [readable(data) for data in self.token_bytes]

    def list_scores(self) -> Sequence[float]:
        """The second column of `PREFIX.vocab`. As in SentencePiece's BPE, earlier tokens score higher."""
        return range(0, -self.vocab_size, -1)

    def list_roles(self) -> dict[str, str]:
        """The roles that the model's file gives, or its tokens' names suggest. `config` overrides them."""
        roles = guess_roles(self.special_tokens)
        names = {id: name for name, id in self.special_tokens.items()}
        if self.unk_id in names:
            roles["unk"] = names[self.unk_id]
        return roles

    @property
    def special_tokens(self) -> dict[str, int]:
        return {}

    @property
    def unk_id(self) -> int | None:
        return None

    def token_count(self, token: str | int) -> int | None:
        """How often a token occurred in training, if the kind keeps that."""
        return None

    # What callers use.

    def token_to_id(self, token: str) -> int | None:
        """The id of a token, named as `id_to_token` does or by the text that it spells."""
        special = self.special_tokens
        return special[token] if token in special else self._ids.get(token)

    def id_to_token(self, id: int) -> str:
        self._check_id(id)
        return self.tokens[id]

    def role_id(self, role: str) -> int | None:
        return self.token_to_id(self.roles[role]) if role in self.roles else None

    @cached_property
    def roles(self) -> dict[str, str]:
        """The token for each of `eos`, `bos`, `pad`, `unk`, `cls`, `sep` and `mask` that has one."""
        roles = {**self.list_roles(), **self.config.roles}
        return {role: name for role, name in roles.items() if name}

    @property
    def chat_template(self) -> str | None:
        """The Jinja source of the default template. `config.chat_templates` has the named ones too."""
        return self.config.chat_templates.get(DEFAULT_TEMPLATE)

    @property
    def eot_id(self) -> int | None:
        """The token that ends a document: `eos`, or else `sep`, as in BERT."""
        roles = self.list_roles() | self.roles
        name = roles.get("eos") or roles.get("sep")
        return self.token_to_id(name) if name else None

    @property
    def pad_id(self) -> int | None:
        """The token that fills a batch: `pad`, or else the end or unknown token, which the mask hides."""
        return next((id for id in (self.role_id("pad"), self.eot_id, self.unk_id) if id is not None), None)

    @property
    def vocab_size(self) -> int:
        return len(self.token_bytes)

    @cached_property
    def tokens(self) -> list[str]:
        """Every token's name, by id. A byte of a partial character reads like `<0xE9>`."""
        return self.list_tokens()

    @cached_property
    def token_bytes(self) -> list[bytes]:
        return self.list_token_bytes()

    @cached_property
    def token_lengths(self) -> Offsets:
        return lengths_of(self.token_bytes)

    @cached_property
    def line_end_counts(self) -> NDArray[np.int32]:
        return np.fromiter(map(bytes.count, self.token_bytes, repeat(b"\n")), np.int32)

    def __len__(self) -> int:
        return self.vocab_size

    def _check_id(self, id: int) -> None:
        if not 0 <= id < self.vocab_size:
            hint = "Were the ids made by another one?"
            if id == self.vocab_size and self.eot_id is None:
                hint = "If it is the end-of-text id that `pack --eot` added, leave it out."
            raise TokbenchError(
                f"The id {id} is out of range: this tokenizer's ids run from 0 to {self.vocab_size - 1}. "
                + hint
            )

    def _check_ids(self, ids: Iterable[int], skip_special: bool) -> list[int]:
        checked = ids.tolist() if isinstance(ids, np.ndarray) else list(map(operator.index, ids))
        if checked:
            self._check_id(min(checked))
            self._check_id(max(checked))
        return [id for id in checked if id not in self._special_ids] if skip_special else checked

    def _find_ends(self, bos: bool, eos: bool) -> tuple[list[int], list[int]]:
        """The ids to put before and after a text. BERT's are its `cls` and `sep`."""
        before = [self._require_role("bos", "cls")] if bos else []
        after = [self._require_role("eos", "sep")] if eos else []
        return before, after

    def _require_role(self, role: str, substitute: str) -> int:
        id = self.role_id(role if role in self.roles else substitute)
        if id is None:
            raise TokbenchError(
                f"This tokenizer has no {role} token. Train it with --role {role}=TOKEN, or give one of its "
                f'tokens that role: tokenizer.with_config(roles={{"{role}": TOKEN}}).'
            )
        return id

    @cached_property
    def _special_ids(self) -> frozenset[int]:
        return frozenset(self.special_tokens.values())

    @cached_property
    def _spellings(self) -> "ByteStrings":
        from tokbench.engine.strings import ByteStrings

        tokens = self.token_bytes.copy()
        if self.unk_id is not None:
            tokens[self.unk_id] = b""
        return ByteStrings.of(tokens)

    @cached_property
    def _tail_lengths(self) -> Offsets:
        """How many continuation bytes each token begins with."""
        rests = [data.lstrip(_CONTINUATION_BYTES) for data in self.token_bytes]
        return self.token_lengths - lengths_of(rests)

    @cached_property
    def _ids(self) -> dict[str, int]:
        spellings = (data.decode(errors="surrogateescape") for data in self.token_bytes)
        ids = {text: id for id, text in enumerate(spellings)}
        ids.update(zip(reversed(self.tokens), reversed(range(self.vocab_size)), strict=True))
        ids.pop("", None)
        return ids
