"""A study: which corpora, kinds, options and sizes to try. It comes from flags or from a `.toml` file."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from tokbench.checks import match_choice
from tokbench.corpus import CorpusLike, Mixture
from tokbench.corpus.mixture import check_weights
from tokbench.corpus.reading import is_toml, list_places
from tokbench.corpus.sources import is_file_url, is_url
from tokbench.corpus.study_file import StudyCorpora, parsing_toml, resolve
from tokbench.errors import TokbenchError
from tokbench.files import expand_home
from tokbench.study.crawl import is_site
from tokbench.trainers import get_kind
from tokbench.trainers.kind import check_size, share_out
from tokbench.validation import Table

DEFAULT_KINDS = ("char", "word", "sp-bpe", "sp-unigram", "hf-bpe", "bpe", "superword", "unigram")

# Options whose value is a file's path, which in a study is relative to the study.
_FILE_OPTIONS = ("stop_words", "dictionary")

SourceType = Literal["sample", "site", "study", "files"]


@dataclass(frozen=True)
class CorpusSource:
    """Where one corpus comes from. `weight` is its share of the text, relative to the others'."""

    places: Any
    type: SourceType
    reading: Mapping[str, Any]
    weight: float | None = None
    name: str | None = None


@dataclass(frozen=True)
class Candidate:
    name: str
    kind: str
    options: Mapping[str, Any]


@dataclass
class Study:
    corpora: Sequence[CorpusSource]
    candidates: Sequence[Candidate]
    sizes: Sequence[int] = ()
    # Ready-made tokenizers to score beside the trained ones.
    tokenizers: Sequence[Any] = ()
    clean: bool = False
    seed: int = 0
    goal: str = "bits"
    from_file: bool = False

    def choose_kinds(self, kinds: Sequence[str], options: Mapping[str, Any]) -> None:
        """Train `kinds`, if any are given, and add `options` to each kind that has them."""
        names = dict.fromkeys(get_kind(kind).name for kind in kinds)
        candidates = [Candidate(name, name, {}) for name in names] or self.candidates
        shares = share_out(options, [get_kind(each.kind) for each in candidates])
        self.candidates = [
            replace(each, options={**each.options, **shares[each.kind]}) for each in candidates
        ]
        for each in self.candidates:
            get_kind(each.kind).resolve(each.options)

    def trainings(self) -> Iterator[tuple[str, Candidate, int | None]]:
        """The name, candidate and size of each tokenizer to train."""
        for candidate in self.candidates:
            if len(self.sizes) > 1 and get_kind(candidate.kind).needs_size:
                yield from ((f"{candidate.name}-{size}", candidate, size) for size in self.sizes)
            else:
                yield candidate.name, candidate, max(self.sizes, default=None)


def plan_study(source: CorpusLike | None, reading: Mapping[str, Any]) -> Study:
    """The study that `source` names, or else the default kinds on that one source."""
    weights: Sequence[float | None]
    if isinstance(source, Mixture):
        weights = source.weights or [None for _ in source.parts]
        places: list[Any] = list(source.parts)
    else:
        places, weights = ([None], [None]) if source in (None, [], ()) else list_places(source)
    if check_weights(weights) or isinstance(source, Mixture):
        corpora = [_identify(place, reading, weight) for place, weight in zip(places, weights, strict=True)]
    else:
        corpora = [_identify(places[0] if len(places) == 1 else places, reading)]
    if len(corpora) == 1 and corpora[0].type == "study":
        return read_study(expand_home(corpora[0].places), reading)
    return Study(corpora, [Candidate(kind, kind, {}) for kind in DEFAULT_KINDS])


def _identify(
    places: Any, reading: Mapping[str, Any], weight: float | None = None, name: str | None = None
) -> CorpusSource:
    """The one place that tells a site, a study and files apart."""
    type: SourceType = "sample" if places is None else "files"
    if isinstance(places, str | os.PathLike) and is_toml(places):
        places, type = os.fspath(places), "study"
    if isinstance(places, str) and (is_site(places) or (is_url(places) and not is_file_url(places))):
        type = "site"
    return CorpusSource(places, type, reading, weight, name)


class _KindTable(Table):
    kind: str
    name: str | None = None
    options: dict[str, Any] = Field(default_factory=dict)


class _StudyFile(StudyCorpora):
    kinds: list[_KindTable] = Field(default_factory=list)
    options: dict[str, dict[str, Any]] = Field(default_factory=dict)
    sizes: list[Annotated[int, BeforeValidator(check_size)]] = Field(default_factory=list)
    tokenizers: list[str] = Field(default_factory=list)
    seed: int = Field(0, ge=0)
    goal: str = "bits"


def read_study(path: Path, reading: Mapping[str, Any] | None = None) -> Study:
    """`reading` holds the reading flags for corpora that don't set their own."""
    with parsing_toml(path) as table:
        return _build_study(_StudyFile.model_validate(table), path.parent, reading or {})


def _build_study(file: _StudyFile, folder: Path, reading: Mapping[str, Any]) -> Study:
    check_weights([table.weight for table in file.corpora])
    corpora = [
        _identify(each.place(folder), each.reading(reading), each.weight, each.name) for each in file.corpora
    ]
    kinds = file.kinds or [_KindTable(kind=kind) for kind in DEFAULT_KINDS]
    by_name = {name.casefold(): options for name, options in file.options.items()}
    candidates = [_build_candidate(table, folder, by_name) for table in kinds]
    names = [candidate.name for candidate in candidates]
    if len({name.casefold() for name in names}) < len(names):
        raise TokbenchError("Two kinds have the same name. Give one of them its own `name`.")
    for name in file.options:
        match_choice("name in [options]", name, names)
    sizes, models = sorted(set(file.sizes)), [_resolve_model(name, folder) for name in file.tokenizers]
    return Study(corpora, candidates, sizes, models, file.clean, file.seed, file.goal, from_file=True)


def _build_candidate(table: _KindTable, folder: Path, by_name: Mapping[str, dict[str, Any]]) -> Candidate:
    kind = get_kind(table.kind)
    name = kind.name if table.name is None else table.name
    if not re.fullmatch(r"\w[\w.+-]{0,60}", name):
        raise TokbenchError(
            f'The name "{name}" becomes a file name: use only letters, digits, "-", "_" and ".".'
        )
    options = by_name.get(name.casefold(), {}) | table.options
    for key in _FILE_OPTIONS:
        if isinstance(options.get(key), str):
            options[key] = resolve(options[key], folder)
    kind.resolve(options)
    return Candidate(name, kind.name, options)


def _resolve_model(name: str, folder: Path) -> str:
    """A tokenizer's name, which may start with `LABEL=`, with its path resolved."""
    label = match[0] if (match := re.match(r"[^/\\=]+=", name)) else ""
    model = name.removeprefix(label)
    return name if model.startswith(("hf:", "tiktoken:")) else label + resolve(model, folder)
