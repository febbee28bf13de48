"""Read similarity and analogy sets."""

import csv
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from tokbench.checks import as_list
from tokbench.corpus import read_lines
from tokbench.corpus.finding import find_files
from tokbench.display import excerpt
from tokbench.errors import TokbenchError
from tokbench.files import PathLike, expand_home
from tokbench.progress import log

_FORMS = (
    "Every line must hold two words and a score, or every line an analogy's four words; # starts a comment"
)


@dataclass(frozen=True)
class WordSet:
    """Pairs of words with their scores, or analogies "a is to b as c is to d", which have none."""

    name: str
    items: list[list[str]]
    scores: list[float]

    @property
    def task(self) -> str:
        return "similarity" if self.scores else "analogy"


def read_word_sets(places: PathLike | Iterable[PathLike], encoding: str | None = None) -> list[WordSet]:
    """The sets in these files. A folder or a glob stands for the files in it."""
    files = []
    for path in map(expand_home, as_list(places)):
        files += [path] if path.is_file() else find_files(path, str(path))
    if not files:
        raise TokbenchError("No evaluation set was found. Name a file, or a folder that holds some.")
    return [_read_set(file, encoding) for file in files]


def _read_set(path: Path, encoding: str | None) -> WordSet:
    lines = {number: line.strip() for number, line in enumerate(read_lines(path, encoding), 1)}
    rows = {number: cells for number, line in lines.items() if (cells := _split_cells(line))}
    if not rows:
        raise TokbenchError(f"{path} holds no words. {_FORMS}.")
    rows = _with_score_last(rows)
    scored = any(len(cells) == 3 and _parse_score(cells[2]) is not None for cells in rows.values())
    first = min(rows)
    if scored and len(rows[first]) == 3 and not re.search(r"^\W*\d", rows[first][2]):
        log.warning("%s, line %d has no score, so it is taken for the columns' names.", path, first)
        del rows[first]
    for number, cells in rows.items():
        if not all(cells) or (len(cells), _parse_score(cells[-1]) is not None) != (
            3 if scored else 4,
            scored,
        ):
            raise TokbenchError(f'{path}, line {number}: can\'t read "{excerpt(lines[number])}". {_FORMS}.')
    scores = [score for cells in rows.values() if (score := _parse_score(cells[-1])) is not None]
    return WordSet(path.name, [cells[: 2 if scored else 4] for cells in rows.values()], scores)


def _with_score_last(rows: dict[int, list[str]]) -> dict[int, list[str]]:
    """Where just one column holds numbers, it is the score: it may stand first, or have remarks after it."""
    width = max(map(len, rows.values()))
    counts = Counter(
        at for cells in rows.values() for at, cell in enumerate(cells) if _parse_score(cell) is not None
    )
    numeric = [at for at, count in counts.items() if count > len(rows) / 2]
    if numeric == [2]:
        return {number: cells[:3] for number, cells in rows.items()}
    if len(numeric) == 1 and width == 3:
        at = numeric[0]
        return {number: cells[:at] + cells[at + 1 :] + cells[at : at + 1] for number, cells in rows.items()}
    return rows


def _split_cells(line: str) -> list[str]:
    """Nothing for a blank line, a comment or a `: section` title."""
    cells = line.split()
    for separator in "\t;|,":
        if separator in line and len(line) < csv.field_size_limit():
            (parted,) = csv.reader([line], delimiter=separator, skipinitialspace=True)
            if len(parted) > 2:
                cells = [cell.strip() for cell in parted]
                break
    while cells and not cells[-1]:
        cells.pop()
    return [] if not cells or cells[0].startswith(("#", ":")) else cells


def _parse_score(cell: str) -> float | None:
    try:
        score = float(unicodedata.normalize("NFKC", cell).replace(",", "."))
    except ValueError:
        return None
    return score if math.isfinite(score) else None
