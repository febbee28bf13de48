"""Quick checks of single arguments, so that each kind of mistake is worded once."""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from numbers import Integral
from typing import Any

from tokbench.display import excerpt
from tokbench.errors import TokbenchError


def unknown(what: str, name: Any, valid: Iterable[str]) -> TokbenchError:
    """The error for a mistyped name, with the list of valid ones."""
    valid = list(valid)
    matches = get_close_matches(str(name).lower(), valid, 1)
    guess = f' Did you mean "{matches[0]}"?' if matches else ""
    return TokbenchError(
        f'Unknown {what} "{name}".{guess} Valid ones: {", ".join(valid) or "there are none"}.'
    )


def invalid(name: str, value: Any, reason: str) -> TokbenchError:
    return TokbenchError(f'"{name}" can\'t be {excerpt(repr(value))}: {reason}.')


def match_choice(what: str, value: Any, choices: Iterable[str]) -> str:
    """The one of `choices` that `value` names, in any letter case."""
    by_folded = {name.casefold(): name for name in choices}
    if str(value).casefold() not in by_folded:
        raise unknown(what, value, by_folded.values())
    return by_folded[str(value).casefold()]


def as_list(values: Any) -> list[Any]:
    """For an argument that takes one value or several."""
    return list(values) if isinstance(values, Iterable) and not isinstance(values, str) else [values]


def check_whole(least: int, most: int = 2**62, /, **values: int) -> None:
    for name, value in values.items():
        if not isinstance(value, Integral) or not least <= value <= most:
            bounds = f"{least} or more" if value < least else f"from {least} to {most:,}"
            raise TokbenchError(
                f"{name.replace('_', ' ').capitalize()} must be whole and {bounds}, not {value}."
            )


def parse_size(flag: str, size: int | str) -> int:
    """In bytes."""
    match = re.fullmatch(r"(\d{1,18}(?:\.\d+)?) ?([kmgt]?)(i?)b?", str(size).strip().lower())
    if not match:
        raise TokbenchError(f'{flag} takes a size such as 800MB or 4GB, not "{size}".')
    number, prefix, binary = match.groups()
    base = 1024 if binary else 1000
    return int(float(number) * base ** ["", "k", "m", "g", "t"].index(prefix))


def check_version(found: int, supported: int, path: Any) -> None:
    if found > supported:
        raise TokbenchError(
            f"{path} has format version {found}, which is newer than this tokbench reads ({supported}). "
            "Upgrade tokbench."
        )
