"""What `tokbench list` shows: kinds, sites, encodings and saved tokenizers."""

from pathlib import Path
from typing import Any

import crawlers
from tokbench.conversion.exporting import list_runtimes
from tokbench.corpus.charsets import ENCODINGS
from tokbench.errors import TokbenchError
from tokbench.tokenizers import list_saved_models, load
from tokbench.trainers import Kind, kinds


def build_catalogue() -> dict[str, Any]:
    import tiktoken

    return {
        "kinds": [describe_kind(kind) for kind in kinds().values()],
        "sites": [{"name": site.name, "title": site.title, "url": site.url} for site in crawlers.sites()],
        "encodings": list(ENCODINGS),
        "tiktoken": tiktoken.list_encoding_names(),
        "models": [_describe_model(path) for path in list_saved_models()],
    }


def describe_kind(kind: Kind) -> dict[str, Any]:
    options = [
        {"name": name, "default": option.default, "help": option.help, "choices": option.choices}
        for name, option in kind.options.items()
    ]
    return {"name": kind.name, "summary": kind.summary, "lossless": kind.lossless, "options": options}


def _describe_model(path: Path) -> dict[str, Any]:
    name = path.with_suffix("").as_posix()
    try:
        tokenizer = load(path)
    except TokbenchError as error:
        return {"name": name, "kind": None, "vocab_size": None, "runs_in": [], "error": str(error)}
    return {
        "name": name,
        "kind": tokenizer.kind,
        "vocab_size": tokenizer.vocab_size,
        "runs_in": list_runtimes(tokenizer),
        "error": None,
    }
