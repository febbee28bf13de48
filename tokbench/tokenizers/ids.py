"""Ids as people type and paste them."""

import re
from collections.abc import Iterable, Iterator

from tokbench.arrays import Ids
from tokbench.display import excerpt
from tokbench.errors import TokbenchError

_AT_ONCE = 1 << 16
_PUNCTUATION = re.compile(r"[\[\],，;]")
_FOR_TOKEN_FILES = (
    "A token file from `pack` opens in Python, where tokbench.load_tokens(FILE)[0] is its first document's "
    "ids, and tokbench.load(MODEL).decode(ids) is their text."
)


def format_ids(parts: Iterable[Ids], separator: str = " ") -> Iterator[str]:
    """Ids as text, a little at a time: a string for every id at once would take twenty times their memory."""
    chunks = (ids[start : start + _AT_ONCE] for ids in parts for start in range(0, len(ids), _AT_ONCE))
    for number, chunk in enumerate(chunks):
        text = str(chunk.tolist())[1:-1].replace(", ", separator)  # Quicker than joining each id.
        yield separator + text if number else text


def parse_ids(text: str) -> list[int]:
    """Read `1 2 3`, `1,2,3` or `[1, 2, 3]`."""
    words = _PUNCTUATION.sub(" ", text).split()
    try:
        return list(map(int, words))
    except ValueError:
        bad = next(word for word in words if not re.fullmatch(r"-?\d{1,18}", word))
        advice = _FOR_TOKEN_FILES if bad.endswith(".bin") else "Ids are whole numbers, such as: 12 7 305"
        raise TokbenchError(f'"{excerpt(bad, 30)}" is not an id. {advice}') from None
