"""Write Matrix Market text a part at a time. SciPy can only write a matrix that is in memory whole."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray


def format_header(rows: int, columns: int, entries: int) -> bytes:
    # The counts are whole, but "real" is the only field that gensim reads.
    return f"%%MatrixMarket matrix coordinate real general\n{rows} {columns} {entries}\n".encode()


def format_rows(first_row: int, lengths: NDArray[Any], columns: NDArray[Any], values: NDArray[Any]) -> bytes:
    """The `row column value` lines of rows that hold `lengths` entries each. The file counts from 1."""
    rows = _spell_numbers(np.arange(len(lengths)) + first_row + 1, " ").repeat(lengths)
    fields = [rows, _look_up_numbers(columns + 1, " "), _look_up_numbers(values, "\n")]
    table = np.empty(len(rows), [("", field.dtype) for field in fields])
    for name, field in zip(table.dtype.names or (), fields, strict=True):
        table[name] = field
    characters = table.view(np.uint8)
    return bytes(characters[characters != 0].data)


def _spell_numbers(numbers: NDArray[Any], end: str) -> NDArray[np.void]:
    """Each positive number's digits and then `end`, padded in front with zero bytes."""
    width = len(str(numbers.max(initial=0)))
    characters = np.full((len(numbers), width + 1), ord(end), np.uint8)
    for place in reversed(range(width)):
        higher = numbers // 10
        characters[:, place] = (numbers - 10 * higher + ord("0")) * (numbers > 0)
        numbers = higher
    return characters.view(f"V{width + 1}").ravel()


def _look_up_numbers(numbers: NDArray[Any], end: str) -> NDArray[np.void]:
    bits = int(numbers.max(initial=0)).bit_length()
    return _spell_first_numbers(bits, end).take(numbers) if bits <= 20 else _spell_numbers(numbers, end)


@cache
def _spell_first_numbers(bits: int, end: str) -> NDArray[np.void]:
    return _spell_numbers(np.arange(1 << bits), end)
