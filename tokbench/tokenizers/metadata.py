"""`PREFIX.meta.json`: how a tokenizer came to be, and its configuration. Ids never depend on it."""

import hashlib
import json
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tokbench.checks import check_version
from tokbench.corpus import Summary
from tokbench.files import json_bytes
from tokbench.progress import log
from tokbench.tokenizers.config import Config

# Version 2 adds `config`. A tokenizer that has none is saved as version 1, which every release opens.
FORMAT_VERSION = 2


@dataclass(frozen=True)
class Metadata:
    kind: str
    options: dict[str, Any] = field(default_factory=dict)
    requested_size: int | None = None
    corpus: Summary | None = None
    # Present if training took a sample of the corpus to stay within its memory.
    sampling: dict[str, Any] | None = None
    libraries: dict[str, str] = field(default_factory=dict)
    # Never saved, so that the same training gives the same files.
    training_seconds: float | None = None
    # The parts of a weighted mixture, and how many times each one's text counted.
    mixture: list[dict[str, Any]] | None = None

    def to_bytes(self, vocab_size: int, fingerprint: str, config: Config | None = None) -> bytes:
        configured = config.as_entry() if config else {}
        return json_bytes(
            {
                "format_version": FORMAT_VERSION if configured else 1,
                "kind": self.kind,
                "vocab_size": vocab_size,
                "requested_size": self.requested_size,
                "options": self.options,
                "model_sha256": fingerprint,
                "libraries": self.libraries,
                "sampling": self.sampling,
                "corpus": self.corpus.to_json() if self.corpus else None,
                **({"mixture": self.mixture} if self.mixture else {}),
                **configured,
            }
        )


def read_metadata(path: Path, fingerprint: str) -> tuple[Metadata, Config] | None:
    """What is saved at `path`, if it belongs to the model with this fingerprint."""
    try:
        saved = json.loads(path.read_bytes())
        if saved.get("model_sha256", fingerprint) != fingerprint:
            return None  # A killed save left it, or the model was replaced by hand.
        check_version(saved["format_version"], FORMAT_VERSION, path)
        meta = Metadata(
            str(saved["kind"]),
            dict(saved["options"]),
            int(saved["requested_size"]) if saved["requested_size"] else None,
            Summary.from_json(saved["corpus"]) if saved["corpus"] else None,
            dict(saved["sampling"]) if saved["sampling"] else None,
            dict(saved["libraries"]),
            mixture=list(map(dict, saved.get("mixture", ()))) or None,
        )
        return meta, Config.from_entry(saved)
    except FileNotFoundError:
        return None
    except (OSError, ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError):
        log.warning(
            "Ignored %s, which is damaged. "
            "The ids are the same without it, but any roles and chat template are lost.",
            path,
        )
        return None


def forget_outdated(path: Path, model: bytes) -> None:
    """Remove the metadata of a model that `model` has replaced."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        if json.loads(path.read_bytes())["model_sha256"] != hashlib.sha256(model).hexdigest():
            path.unlink()
