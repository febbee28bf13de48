"""A study's `.toml` file, and the corpora that it lists."""

import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic import Field

from crawlers.recipe import list_site_names
from tokbench.corpus.corpus import Corpus
from tokbench.corpus.mixture import check_weights, mix
from tokbench.corpus.reading import is_toml, read_corpus, read_text
from tokbench.corpus.sources import is_file_url, is_url
from tokbench.errors import TokbenchError
from tokbench.files import expand_home
from tokbench.progress import log
from tokbench.validation import Strings, Table, validating

_LARGEST_TOML = 1 << 20


class CorpusTable(Table):
    path: str = Field(min_length=1)
    name: str | None = Field(None, min_length=1)
    weight: float | None = Field(None, gt=0, allow_inf_nan=False)
    encoding: str | None = None
    field: Strings | None = None
    documents: str | None = None
    format: str | None = None

    def place(self, folder: Path) -> str:
        is_path = not is_url(self.path) and self.path.lower() not in list_site_names()
        return resolve(self.path, folder) if is_path else self.path

    def reading(self, defaults: Mapping[str, Any]) -> dict[str, Any]:
        """The keywords for `read_corpus`."""
        return {**defaults, **self.model_dump(exclude={"path", "name", "weight"}, exclude_none=True)}


class StudyCorpora(Table):
    """The keys of a study that say what its text is."""

    corpora: list[CorpusTable] = Field(min_length=1)
    clean: bool = False


@contextmanager
def parsing_toml(path: Path) -> Iterator[dict[str, Any]]:
    """Yield the file's table. A fault in it, found here or in the block, names the file."""
    if path.is_file() and path.stat().st_size > _LARGEST_TOML:
        raise TokbenchError(f"{path} is over {_LARGEST_TOML >> 20} MiB, too large for a study or a recipe.")
    text = read_text(path)
    try:
        with validating():
            yield tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        hint = " Write Windows paths with / or in 'single quotes'." if "\\" in text else ""
        raise TokbenchError(f"{path} is not valid TOML: {error}.{hint}") from None
    except TokbenchError as error:
        raise TokbenchError(f"{path}: {error}") from error


def read_mixture(path: Path, reading: Mapping[str, Any]) -> Corpus:
    """A study's corpora as one. `reading` is for those that don't set their own flags."""
    with parsing_toml(path) as table:
        own = {key: value for key, value in table.items() if key.lower() in StudyCorpora.model_fields}
        if "corpora" not in map(str.lower, own):
            raise TokbenchError("It lists no `corpora`. To read it as text, give --format text.")
        study, parts = StudyCorpora.model_validate(own), []
        weights = [each.weight for each in study.corpora]
        check_weights(weights)
        for each in study.corpora:
            place = each.place(path.parent)
            is_page = is_url(place) and not is_file_url(place)
            if is_page or place.lower() in list_site_names() or (is_toml(place) and not each.format):
                raise TokbenchError(
                    f"{each.path} is a site or a study, and only `run` crawls. "
                    "Name the text that a run left, data/NAME.clean.txt, in its place."
                )
            parts.append(read_corpus(place, **each.reading(reading)))
            parts[-1].name = each.name or parts[-1].name
    if study.clean:
        log.warning(
            "Only `run` cleans a study's corpora, so they are read as they are. "
            "For the cleaned text, name the copies that a run left, data/NAME.clean.txt."
        )
    return mix(parts, weights, str(path))


def resolve(path: str, folder: Path) -> str:
    """A path of the study, which may have been written on Windows and may be a glob."""
    return str(folder / expand_home(path.replace("\\", "/")))
