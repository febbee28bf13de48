"""Ids as people type and paste them."""

import re

from tokbench.display import excerpt
from tokbench.errors import TokbenchError

_PUNCTUATION = re.compile(r"[\[\],，;]")


def parse_ids(text: str) -> list[int]:
    """Read `1 2 3`, `1,2,3` or `[1, 2, 3]`."""
    words = _PUNCTUATION.sub(" ", text).split()
    try:
        return list(map(int, words))
    except ValueError:
        bad = next(word for word in words if not re.fullmatch(r"-?\d{1,18}", word))
        raise TokbenchError(
            f'"{excerpt(bad, 30)}" is not an id. Ids are whole numbers, such as: 12 7 305'
        ) from None
