"""What each export target supplies."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from tokbench.files import with_ending
from tokbench.tokenizers import Tokenizer
from tokbench.tokenizers.model import Inexact


@dataclass(frozen=True)
class Opened:
    """An export as its own library sees it."""

    # It adds no special token, and reads the name of one as plain text.
    encode: Callable[[list[str]], list[list[int]]]
    decode: Callable[[list[int]], str]
    special_id: Callable[[str], int | None]

    @classmethod
    def of(cls, tokenizer: Tokenizer) -> "Opened":
        return cls(
            lambda texts: tokenizer.encode_batch(texts).tolist(), tokenizer.decode, tokenizer.token_to_id
        )


class Ties(Inexact):
    """The ids differ only between cuts that score the same, which a user may accept."""


@dataclass(frozen=True)
class Remarks:
    """What a user needs to know about an export."""

    notes: Sequence[str] = ()
    # Takes out of a text whatever the notes say gets other ids. The default changes nothing.
    make_comparable: Callable[[str], str] = str


@dataclass(frozen=True)
class Target:
    library: str
    # The contents of the files. The one that decides what loads comes last, and an empty one is not written.
    convert: Callable[[Tokenizer], list[bytes]]
    # Where those contents go for the user's output path.
    place: Callable[[str], list[Path]]
    open: Callable[[Sequence[bytes]], Opened]
    # A further check, for files whose meaning depends on the folder that they go to. It returns the contents
    # to write there, and the library that tried them.
    try_in_place: Callable[[Tokenizer, list[bytes], Path], tuple[list[bytes], str]] | None = None
    # What reports call the place where the export runs, if that is not `library`.
    runtime: str | None = None
    # Raises `Inexact` for a tokenizer that the format can't hold. Reports call it, so it must be quick.
    check: Callable[[Tokenizer], None] | None = None
    remark: Callable[[Tokenizer], Remarks] = lambda tokenizer: Remarks()


def place_files(output: str, endings: Sequence[str]) -> list[Path]:
    """`output` is the main file, its prefix, or a folder."""
    if not (output.endswith(("/", os.sep)) or Path(output).is_dir()):
        return [with_ending(output.removesuffix(endings[-1]), ending) for ending in endings]
    return [Path(output, f"tokenizer{ending}") for ending in endings]
