"""The one check of users' values against declared types: options, studies, recipes and requests.

Pydantic takes a fifth of a second to load, so a quick command imports this only when it has a value to check.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
    model_validator,
)

from tokbench.checks import invalid, unknown
from tokbench.errors import TokbenchError

# A list, for which one string may stand.
Strings = Annotated[list[str], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]

_NUMBERS: dict[Any, Any] = {
    int: Annotated[int, Field(ge=0, lt=2**63)],
    float: Annotated[float, Field(ge=0, allow_inf_nan=False)],
}
# By the first word of the type of Pydantic's error.
_EXPECTED = {
    "bool": "true or false",
    "int": "a whole number",
    "float": "a number",
    "string": "text in quotes",
}


class Table(BaseModel):
    """A table that users write. Keys may be in any letter case, and a string stands for the first one."""

    model_config = ConfigDict(strict=True, frozen=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, table: Any) -> Any:
        if isinstance(table, str):
            return {next(iter(cls.model_fields)): table}
        if not isinstance(table, dict):
            raise ValueError("it must be a name or a table")
        for key in table:
            if key.lower() not in cls.model_fields:
                raise unknown("key", key, cls.model_fields)
        return {key.lower(): value for key, value in table.items()}


def parse_option(name: str, value: Any, type: Any) -> Any:
    """`value` as a `type`. It may be a string from the command line. A number can't be negative."""
    with validating(name):
        return TypeAdapter(_NUMBERS.get(type, type)).validate_python(value)


@contextmanager
def validating(name: str = "input") -> Iterator[None]:
    """Turn Pydantic's list of errors into a sentence on the first."""
    try:
        yield
    except ValidationError as errors:
        error = errors.errors()[0]
        key = next((part for part in reversed(error["loc"]) if isinstance(part, str)), name)
        family, _, fault = error["type"].partition("_")
        if family == "missing":
            raise TokbenchError(f'"{key}" is missing.') from None
        if family in _EXPECTED and fault in ("type", "parsing"):
            raise invalid(key, error["input"], f"it should be {_EXPECTED[family]}") from None
        reason = error["msg"].removeprefix("Value error, ").replace("Input should", "it should")
        raise invalid(key, error["input"], reason) from None
