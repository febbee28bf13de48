"""The one way in for users' files: corpora, whole texts and word lists."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from importlib.resources import files
from itertools import chain, islice
from pathlib import Path
from typing import Any

from tokbench.checks import as_list, match_choice
from tokbench.corpus.corpus import Corpus
from tokbench.corpus.lines import split_into_lines
from tokbench.corpus.mixture import Mixture, check_weights, mix
from tokbench.corpus.shards import Shard, join_small, shard_source, split_source, unjoin
from tokbench.corpus.sources import FORMATS, Source, find_sources
from tokbench.errors import TokbenchError
from tokbench.files import PathLike, expand_home
from tokbench.ownership import record_inputs
from tokbench.progress import log

READING_KEYS = ("encoding", "field", "documents", "format")
_DOCUMENT_MODES = ("line", "paragraph", "file")
_RECORDS_CHECKED = 10_000

_WEIGHTED = re.compile(r"(.+)@(-?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e-?[0-9]+)?)", re.DOTALL)
_LISTS_CORPORA = re.compile(r"^\W*corpora\W*[=\]]", re.IGNORECASE | re.MULTILINE)

CorpusLike = Corpus | PathLike | Iterable[PathLike | Corpus] | Mapping[Any, float]


def read_corpus(
    places: CorpusLike,
    *,
    encoding: str | None = None,
    field: str | Iterable[str] | None = None,
    documents: str | None = None,
    format: str | None = None,
    exclude: Callable[[Path], bool] | None = None,
) -> Corpus:
    """Open files, folders, globs, URLs or `-` (standard input) as one corpus. A `Corpus` passes through.

    A study's `.toml`, places written `PATH@WEIGHT`, and a dict of places and weights give a `Mixture`.
    A text file is one text, unless `documents` cuts it into each "line" or "paragraph".
    `exclude` tells which files of a folder or glob to pass over.
    """
    if isinstance(places, Corpus):
        record_inputs(source.path for source in places.sources)
        return places
    reading: dict[str, Any] = {
        "encoding": encoding,
        "field": _as_fields(field),
        "documents": match_choice("--documents value", documents, _DOCUMENT_MODES) if documents else None,
        "format": match_choice("--format", format, FORMATS.values()) if format else None,
        "exclude": exclude,
    }
    listed, weights = list_places(places)
    check_weights(weights)
    parts = []
    for place in listed:
        if not isinstance(place, str | os.PathLike):
            parts.append(read_corpus(place, **reading))
        elif not format and _is_study(place, len(listed) == 1):
            from tokbench.corpus.study_file import read_mixture  # It imports Pydantic.

            parts.append(read_mixture(expand_home(place), reading))
        else:
            parts.append(_as_corpus(place, find_sources(place, **reading)))
    if any(weights) or len(parts) == 1 or any(isinstance(part, Mixture) for part in parts):
        return mix(parts, weights)
    return Corpus.join(parts)


def list_places(places: Any) -> tuple[list[Any], list[Any]]:
    """Each place, and each one's weight or None."""
    if isinstance(places, Corpus | str | os.PathLike):
        places = [places]
    if not isinstance(places, Iterable):
        raise TokbenchError("A corpus is a path, a `Corpus` or a list of those, not ids or other values.")
    pairs = list(places.items() if isinstance(places, Mapping) else map(_split_weight, places))
    if not pairs:
        raise TokbenchError("No corpus was given. Name a file, a folder or a glob.")
    return [place for place, _ in pairs], [weight for _, weight in pairs]


def is_toml(place: PathLike) -> bool:
    return os.fspath(place).lower().endswith(".toml")


def _split_weight(place: Any) -> tuple[Any, float | None]:
    """A file that is really called `logo@2` keeps its name."""
    match = _WEIGHTED.fullmatch(place) if isinstance(place, str) else None
    if not match or os.path.exists(expand_home(place)):  # noqa: PTH110 (never raises)
        return place, None
    return match[1], float(match[2])


def _is_study(place: PathLike, alone: bool) -> bool:
    """A shell may turn a glob over source code into a list that holds a `pyproject.toml`."""
    is_file = is_toml(place) and os.path.isfile(expand_home(place))  # noqa: PTH113 (never raises)
    return is_file and (alone or bool(_LISTS_CORPORA.search(read_text(place))))


def _as_corpus(place: PathLike, sources: list[Source]) -> Corpus:
    fields = sources[0].fields
    name = "standard input" if place == "-" else os.fspath(place)
    if fields and all(source.format == "text" for source in sources):
        log.warning('%s is read as plain text, which has no column "%s". See --format.', name, fields[0])
    plain = all(source.format in ("text", "jsonl") and not source.streamed for source in sources)
    units = {(source.documents or "file") if source.format == "text" else "record" for source in sources}
    corpus = Corpus(
        name,
        lambda: join_small(chain.from_iterable(map(shard_source, sources))),
        sources,
        sum(source.path.stat().st_size for source in sources) if plain else None,
        " or ".join(sorted(units)),
    )
    if len(fields) > 1:
        _check_fields(corpus, fields)
    if not any(map(_holds_text, unjoin(corpus.shards()))):
        raise TokbenchError(f"{name} is empty: it holds no text. Check that it is the right file.")
    return corpus


def pop_reading_options(keywords: dict[str, Any]) -> dict[str, Any]:
    """Take the keywords of `read_corpus` out of a call's other options."""
    return {key: keywords.pop(key) for key in READING_KEYS if key in keywords}


def read_text(place: PathLike, encoding: str | None = None) -> str:
    """A file's whole text, blank lines included, with LF line ends."""
    return "".join(_read_parts(place, encoding))


def read_lines(place: PathLike, encoding: str | None = None) -> Iterator[str]:
    """Every line of a file, without its line end. Line N of the file is item N - 1."""
    for part in _read_parts(place, encoding):
        yield from part.removesuffix("\n").split("\n")


def read_entries(place: PathLike | Iterable[str], encoding: str | None = None) -> list[str]:
    """The entries of a stop-word list or dictionary, one a line. A list of entries passes through."""
    lines = read_lines(place, encoding) if isinstance(place, str | os.PathLike) else place
    return [entry for line in lines if (entry := str.strip(line))]


def sample_path() -> Path:
    """The bundled sample: a model-written retelling of the novel's opening."""
    return Path(str(files("tokbench.corpus") / "sample.txt"))


def _holds_text(shard: Shard) -> bool:
    """This stops at the first record with text. The command that reads the others checks them."""
    if shard.part and shard.part.source.format != "text":
        return any(record.text.strip() for record in shard.part.records())
    return len(shard.load()) > 0


def _as_fields(field: Any) -> tuple[str, ...]:
    fields = as_list(field)
    if not all(isinstance(each, str | None) for each in fields):
        raise TokbenchError(f"`field` is a name or a list of names, not {field!r}.")
    return tuple(dict.fromkeys(filter(None, fields)))


def _check_fields(corpus: Corpus, fields: tuple[str, ...]) -> None:
    """A record needs only one of several fields, so a misspelt one would otherwise go unnoticed."""
    unseen, record = list(fields), None
    for source in corpus.sources:
        parts = split_source(source) if source.format != "text" else ()
        for record in islice(chain.from_iterable(part.records() for part in parts), _RECORDS_CHECKED):
            unseen = [field for field in unseen if not record.has(field)]
            if not unseen:
                return
    if record:
        raise TokbenchError(f'{corpus.name}: no record has the field "{unseen[0]}". Check --field.')


def _read_parts(place: PathLike, encoding: str | None) -> Iterator[str]:
    for source in find_sources(place, encoding, "text"):
        for lines in split_into_lines(source):
            yield lines.read().decode()
