"""The tokenizers that the page may use. Requests choose among them by name, never by path."""

import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from tokbench.corpus import sample_path
from tokbench.display import excerpt, visible
from tokbench.errors import TokbenchError
from tokbench.inspection.audit import Statistics, VocabularyIndex
from tokbench.inspection.merge_replay import has_merges
from tokbench.progress import log
from tokbench.tokenizers import Tokenizer, list_saved_models, load
from tokbench.trainers import train

# Each with its chat template, if any.
_SAMPLE_KINDS = {"sp-bpe": None, "hf-bpe": "chatml", "char": None}
_SAMPLE_SIZE = 3000


@dataclass
class StoredTokenizer:
    tokenizer: Tokenizer
    # "named", "saved", "sample" or "trained".
    origin: str

    def __post_init__(self) -> None:
        self.vocabulary = VocabularyIndex(self.tokenizer)
        self.tokenizer.segment("宝玉 a")  # Builds its tables now, rather than at the first keystroke.

    @cached_property
    def statistics(self) -> Statistics:
        return self.vocabulary.statistics()


class TokenizerStore:
    def __init__(self, named: Mapping[str, Tokenizer], folder: Path) -> None:
        self._folder = folder
        self._lock = threading.Lock()
        self._named = {name: StoredTokenizer(tokenizer, "named") for name, tokenizer in named.items()}
        self._trained: dict[str, StoredTokenizer] = {}
        # For each saved file: when it was written, and its tokenizer or why it has none.
        self._saved: dict[Path, tuple[int, StoredTokenizer | str]] = {}
        self._entries: dict[str, StoredTokenizer] = {}
        # Changes with the entries, which tells the page to repeat its requests.
        self._revision = 0
        self.refresh()

    def __getitem__(self, name: str) -> StoredTokenizer:
        if (entry := self._entries.get(name)) is None:
            raise TokbenchError(f'No tokenizer called "{excerpt(name)}" is on offer.')
        return entry

    def refresh(self) -> None:
        """Take in what has been saved, replaced or removed since the last look."""
        with self._lock:
            known, self._saved = self._saved, {}
            for path in list_saved_models(self._folder):
                with suppress(FileNotFoundError):
                    written = path.stat().st_mtime_ns
                    unchanged = path in known and known[path][0] == written
                    self._saved[path] = known[path] if unchanged else (written, _load_entry(path))
            entries = dict(self._named)
            for path, (_, entry) in self._saved.items():
                name = visible(path.stem)
                if isinstance(entry, StoredTokenizer) and not _is_same(entry, entries.get(name)):
                    entries[f"{self._folder.name}/{name}" if name in entries else name] = entry
            entries = (entries or self._samples) | self._trained
            if entries != self._entries:
                self._entries, self._revision = entries, time.time_ns() // 1000

    def set_trained(self, tokenizers: Mapping[str, Tokenizer]) -> None:
        """Replace the tokenizers that the page trained before."""
        self._trained = {
            name: StoredTokenizer(tokenizer, "trained") for name, tokenizer in tokenizers.items()
        }
        self.refresh()

    def to_json(self) -> dict[str, Any]:
        with self._lock:
            problems = [entry for _, entry in self._saved.values() if isinstance(entry, str)]
            offered, revision = self._entries, self._revision
        entries = [
            {
                "name": name,
                "kind": entry.tokenizer.kind,
                "vocab_size": entry.tokenizer.vocab_size,
                "origin": entry.origin,
                "has_merges": has_merges(entry.tokenizer),
                "has_template": entry.tokenizer.chat_template is not None,
            }
            for name, entry in offered.items()
        ]
        return {"tokenizers": entries, "problems": problems, "revision": revision}

    @cached_property
    def _samples(self) -> dict[str, StoredTokenizer]:
        log.info("No tokenizers are saved in %s, so the page offers some trained on a sample.", self._folder)
        return {
            f"sample-{kind}": StoredTokenizer(train(kind, sample_path(), _SAMPLE_SIZE, chat=chat), "sample")
            for kind, chat in _SAMPLE_KINDS.items()
        }


def _load_entry(path: Path) -> StoredTokenizer | str:
    try:
        return StoredTokenizer(load(path), "saved")
    except TokbenchError as error:
        log.warning("Left out: %s", error)
        return visible(str(error))


def _is_same(entry: StoredTokenizer, other: StoredTokenizer | None) -> bool:
    return (
        other is not None
        and entry.tokenizer.token_bytes == other.tokenizer.token_bytes  # Quicker to tell than a fingerprint.
        and entry.tokenizer.fingerprint == other.tokenizer.fingerprint
    )
