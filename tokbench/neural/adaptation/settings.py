"""Make the ids in `config.json` and `generation_config.json` follow their tokens."""

import re
from typing import Any

from tokbench.neural.adaptation.matching import Matching
from tokbench.progress import log

_ID = re.compile(r".*_token_(id|ids|index)|(bos|eos|pad|unk|mask)_index|(begin_)?suppress_tokens")
# These describe the source's tokenizer files and code, which don't come along.
_LEFT_BEHIND = ("tokenizer_class", "auto_map", "_name_or_path")


class Renumbering:
    def __init__(self, matching: Matching, rows: int) -> None:
        self._tokenizer, self._rows = matching.tokenizer, rows
        self._new_ids = {old_id: id for id, old_id in reversed(matching.kept.items())}

    def apply(self, settings: dict[str, Any], defaults: dict[str, Any]) -> dict[str, Any]:
        """`defaults` are all values as transformers reads them. A file may leave an id to its class."""
        unstated = {
            key: value
            for key, value in defaults.items()
            if key not in settings and value is not None and (_ID.fullmatch(key) or key == "vocab_size")
        }
        return {
            key: self._renumber(key, value, defaults.get(key))
            for key, value in (settings | unstated).items()
            if key not in _LEFT_BEHIND
        }

    def _renumber(self, key: str, value: Any, default: Any) -> Any:
        if value is None:
            return None
        if key in ("vocab_size", "decoder_vocab_size") and value == self._rows:
            return self._tokenizer.vocab_size
        if _ID.fullmatch(key) and isinstance(value, int):
            return self._follow(key, value)
        if _ID.fullmatch(key) and isinstance(value, list):
            ids = [self._new_ids[id] for id in value if id in self._new_ids]
            return ids or (self._follow(key, value[0]) if key == "eos_token_id" and value else [])
        if key == "bad_words_ids":
            return list(filter(None, map(self._renumber_sequence, value))) or None
        if key == "sequence_bias":
            return [[found, bias] for ids, bias in value if (found := self._renumber_sequence(ids))] or None
        if key == "forced_decoder_ids":
            return [[position, self._new_ids.get(id)] for position, id in value]
        if key in ("lang_to_id", "task_to_id"):
            return {name: self._new_ids[id] for name, id in value.items() if id in self._new_ids}
        if isinstance(value, dict):
            return self.apply(value, default if isinstance(default, dict) else {})
        return value

    def _renumber_sequence(self, ids: list[int]) -> list[int]:
        return [self._new_ids[id] for id in ids] if all(id in self._new_ids for id in ids) else []

    def _follow(self, key: str, id: int) -> int | None:
        if id < 0 or id in self._new_ids:
            return self._new_ids.get(id, id)
        tokenizer = self._tokenizer
        substitute = tokenizer.role_id(key.removeprefix("forced_").partition("_")[0])
        if substitute is None and key.startswith(("pad", "bos", "eos", "decoder_start")):
            substitute = tokenizer.pad_id if key.startswith("pad") else tokenizer.eot_id
        now = "none" if substitute is None else tokenizer.tokens[substitute]
        log.warning(
            "The token of the model's %s (%d) is not in the new vocabulary. It is now %s.", key, id, now
        )
        return substitute
