"""From a command's flags to the corpora, texts and keywords that its Python function takes."""

import inspect
import logging
import os
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import wraps
from typing import TYPE_CHECKING, Annotated, Any, overload

import tokbench
from tokbench.cli.flags import Encoding, option
from tokbench.errors import TokbenchError

if TYPE_CHECKING:
    from tokbench import Corpus, Tokenizer

Command = Callable[..., None]
# A command's keyword-only flags, which its Python function takes under the same names. See `reads_corpus`.
Keywords = dict[str, Any]

_FIELD = "A field with text, such as body or data.text. Repeatable.  [default: text, or a chat]"
_DOCUMENTS = "What one document of a text file is.  [default: the file, or a line where one is needed]"
_FORMAT = "text, jsonl, csv, tsv or parquet.  [default: by file name]"


@dataclass(frozen=True)
class Reading:
    """The flags that say how to read a corpus."""

    encoding: Encoding = None
    field: Annotated[list[str] | None, option("NAME", _FIELD)] = None
    documents: Annotated[str | None, option("line|paragraph|file", _DOCUMENTS)] = None
    format: Annotated[str | None, option("NAME", _FORMAT)] = None

    @overload
    def __call__(self, places: list[str]) -> "Corpus": ...
    @overload
    def __call__(self, places: None) -> None: ...
    def __call__(self, places: list[str] | None) -> "Corpus | None":
        for place in places or ():
            # A shell expands `-t models/*.model` to one tokenizer, and the others land here.
            if place.lower().endswith((".model", ".tiktoken", "tokenizer.json")) and not self.format:
                raise TokbenchError(
                    f"{place} is a tokenizer, where a corpus was expected. Give each tokenizer its own -t. "
                    "To read this file as text, add --format text."
                )
        return tokbench.read_corpus(places, **asdict(self)) if places else None


@dataclass(frozen=True)
class _Workers:
    workers: Annotated[int | None, option("N", "Local workers.  [default: all cores]")] = None
    scheduler: Annotated[str | None, option("ADDRESS", "Run the heavy stages on this Dask scheduler.")] = None


def reads_corpus(command: Command) -> Command:
    """Give a command the reading flags and the worker flags.

    Two of its parameters are no flags: `reading` gets the reading flags, and `keywords`, if it has that,
    gets the flags that it declares after its `*`.
    """
    declared = inspect.signature(command).parameters
    own = [p for p in declared.values() if p.name not in ("reading", "keywords")]
    # --help lists what is required first, and the flags that all commands have last.
    own.sort(key=lambda p: (p.default is not p.empty, p.name in ("pattern", "as_json")))
    groups = [inspect.signature(group).parameters for group in (Reading, _Workers)]
    parameters = [p.replace(kind=p.KEYWORD_ONLY) for p in [*own, *groups[0].values(), *groups[1].values()]]

    @wraps(command)
    def with_flags(**arguments: Any) -> None:
        reading, workers = ({name: arguments.pop(name) for name in group} for group in groups)
        if "keywords" in declared:
            arguments["keywords"] = {p.name: arguments[p.name] for p in own if p.kind is p.KEYWORD_ONLY}
        with tokbench.using(**workers):
            logging.getLogger("distributed").setLevel(logging.CRITICAL)  # Our own error says it in a line.
            if workers["workers"]:  # Hugging Face's threads can be limited only through the environment.
                os.environ["RAYON_NUM_THREADS"] = str(workers["workers"])
            command(**arguments, reading=Reading(**reading))

    with_flags.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_flags.__annotations__ = {p.name: p.annotation for p in parameters}
    return with_flags


def parse_settings(settings: list[str] | None) -> dict[str, str]:
    pairs = [setting.partition("=") for setting in settings or []]
    for key, equals, _ in pairs:
        if not equals:
            raise TokbenchError(f'--set takes KEY=VALUE, not "{key}". `tokbench list KIND` shows the keys.')
    return {key.strip(): value for key, _, value in pairs}


def read_given_text(text: str | None, file: str | None = None, encoding: str | None = None) -> str:
    """The TEXT argument, or else the whole text of --file or of standard input."""
    if text is None:
        from tokbench.corpus import read_text

        return read_text(file or "-", encoding)
    if file is not None:
        raise TokbenchError("Give a TEXT or --file, not both.")
    return text


def load_models(models: list[str] | None, pattern: str | None) -> dict[str, "Tokenizer"]:
    """The tokenizers named with -t, under short distinct labels."""
    from tokbench.tokenizers import load_named

    if not models:
        raise TokbenchError(
            "Name at least one tokenizer with -t, such as -t models/bpe. See `tokbench list`."
        )
    return load_named(models, pattern=pattern)
