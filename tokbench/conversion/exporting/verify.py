"""Compare an export, opened in its own library, with the tokenizer that it came from."""

import math
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import NamedTuple

from tokbench.arrays import TextBlock, count_shared
from tokbench.conversion.exporting.edge_cases import make_edge_cases
from tokbench.conversion.exporting.target import Opened
from tokbench.display import excerpt
from tokbench.errors import TokbenchError, explaining
from tokbench.tokenizers import Tokenizer
from tokbench.tokenizers.model import Inexact, Model, Unigram

_SHOWN_IDS = 6


class Mismatch(Exception):
    """The message says what differs, worded to follow the library's name."""


class Compared(NamedTuple):
    texts: int
    # How many of them got other tokens that score the same.
    ties: int


@dataclass(frozen=True)
class Verifier:
    """Threads can share it."""

    source: Tokenizer
    export: Opened
    allow_ties: bool
    make_comparable: Callable[[str], str] = str

    def check_edge_cases(self) -> Compared:
        texts = make_edge_cases(self.source)
        for name, id in self.source.special_tokens.items():
            if (found := self.export.special_id(name)) != id:
                raise Mismatch(f'gives the special token "{excerpt(name)}" the id {found}, not {id}.')
        compared = self.check_ids(texts)
        self._check_decoding(TextBlock.of(map(self.make_comparable, texts)))
        return compared

    def check_ids(self, candidates: Iterable[str]) -> Compared:
        texts, ties = list(map(self.make_comparable, candidates)), 0
        expected = self.source.encode_batch(TextBlock.of(texts)).tolist()
        with library_faults():
            found = self.export.encode(texts)
        for text, ours, theirs in zip(texts, expected, found, strict=True):
            if ours != theirs:
                tie = self._is_tie(ours, theirs)
                if not (tie and self.allow_ties):
                    raise Mismatch(self._describe_difference(text, ours, theirs, tie))
                ties += 1
        return Compared(len(texts), ties)

    def _is_tie(self, ours: list[int], theirs: list[int]) -> bool:
        """Whether both spell the same text, at the same score."""
        source = self.source
        if max(theirs, default=0) >= source.vocab_size or source.decode(ours) != source.decode(theirs):
            return False
        if sorted(ours) == sorted(theirs):
            return True
        model = source.model
        if not isinstance(model, Unigram) or max(ours + theirs) >= len(model.scores):
            return False
        return math.fsum(model.scores[id] for id in ours) == math.fsum(model.scores[id] for id in theirs)

    def _check_decoding(self, block: TextBlock) -> None:
        """What tokbench gives back whole, the library must too."""
        batch = self.source.encode_batch(block)
        for text, ids, ours in zip(block, batch.tolist(), self.source.decode_batch(batch), strict=True):
            with library_faults():
                theirs = self.export.decode(ids)
            if ours == text != theirs:
                raise Mismatch(f'decodes "{excerpt(text)}" as "{excerpt(theirs)}".')

    def _describe_difference(self, text: str, ours: list[int], theirs: list[int], tie: bool) -> str:
        first = count_shared(ours, theirs)
        tokens = self.source.segment(text)
        start = max(tokens[min(first, len(tokens) - 1)].start - 20, 0) if tokens else 0
        shown = slice(first, first + _SHOWN_IDS)
        quoted = f"…{excerpt(text[start:])}" if start else excerpt(text)
        message = (
            f'gives other ids for "{quoted}": '
            f"from token {first} on it has {theirs[shown]}, where tokbench has {ours[shown]}."
        )
        if not tie:
            return message
        return message + (
            " The two cuts score the same, and the libraries break ties differently. "
            "To accept that, add --allow-ties."
        )


def as_library_tokenizer(source: Tokenizer, model: Model) -> Tokenizer:
    """A library's tokenizer for `model`, checked against `source`, which encodes by its own code."""
    try:
        copy = source.with_model(model)
        Verifier(source, Opened.of(copy), allow_ties=False).check_edge_cases()
    except (Inexact, Mismatch) as fault:
        raise TokbenchError(f"The kind {source.kind} encodes unlike its own `model`: {fault}") from None
    return copy


def library_faults() -> AbstractContextManager[None]:
    return explaining(lambda why: Mismatch(f"fails on the export ({excerpt(why, 200)})."))
