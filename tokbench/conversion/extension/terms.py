"""Add a user's own terms, so that each is one token in running text."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import pairwise

import regex

from tokbench.conversion.derived import strip_steps
from tokbench.conversion.extension.appending import NewToken, append_tokens
from tokbench.conversion.merging import Merger
from tokbench.corpus import read_entries
from tokbench.errors import TokbenchError
from tokbench.files import PathLike
from tokbench.scripts import UNSPACED
from tokbench.tokenizers import Tokenizer
from tokbench.tokenizers.alphabet import to_alphabet
from tokbench.tokenizers.model import BPE, SPACE_MARK, AddedToken, Unigram

LONGEST_TERM = 100

# jieba's columns: a frequency, a part of speech, or both. A lone tag counts only after Chinese.
_COLUMNS = regex.compile(rf"\t.*|\s+[0-9]+(\s+[a-zA-Z]+)?$|(?<=[{UNSPACED}])\s+[a-z]{{1,4}}$")
_HAS_UNSPACED = regex.compile(f"[{UNSPACED}]")


@dataclass(frozen=True)
class Terms:
    added: list[str] = field(default_factory=list)
    # Those that were one token already.
    known: list[str] = field(default_factory=list)
    # Those that the split cuts apart, so that no token can hold them.
    refused: list[str] = field(default_factory=list)


def read_terms(words: PathLike | Iterable[str]) -> list[str]:
    terms, is_file = read_entries(words), isinstance(words, str | os.PathLike)
    name = words if is_file else "The list of words"
    if is_file:
        terms = [_COLUMNS.sub("", term).strip() for term in terms]
    if not terms:
        raise TokbenchError(f"{name} holds no terms. Write one on each line.")
    if max(map(len, terms)) > LONGEST_TERM:
        raise TokbenchError(f"{name} has a term of over {LONGEST_TERM} characters. Write one on each line.")
    return list(dict.fromkeys(terms))


def add_terms(base: Tokenizer, terms: list[str]) -> tuple[Tokenizer, list[list[int]], Terms]:
    """The extended tokenizer, the old ids that spell each new token, and what became of the terms."""
    if base.library_name == "tiktoken" and base.model:
        base = base.with_model(base.model)  # New merges are pairs, so the old ones must be listed too.
    model = base.model
    assert isinstance(model, BPE | Unigram)
    adder = _Adder(base, model)
    outcome = Terms()
    for term in terms:
        spellings = adder.spell(term)
        if not spellings:
            outcome.refused.append(term)
        elif term in model.ordinary_added_tokens or all(map(adder.was_token, spellings)):
            outcome.known.append(term)
        elif adder.add(term, spellings):
            outcome.added.append(term)
        else:
            outcome.refused.append(term)
    spelt = [token.text for token in adder.tokens] + list(adder.whole.values())
    return base.with_model(adder.build_model()), adder.bare.encode_batch(spelt).tolist(), outcome


class _Adder:
    def __init__(self, base: Tokenizer, model: BPE | Unigram) -> None:
        self._base, self._model = base, model
        self._names = set(model.tokens)
        self._mark = to_alphabet(b" ") if model.is_byte_level else SPACE_MARK
        self._merger = Merger(model) if isinstance(model, BPE) else None
        scores = model.scores if isinstance(model, Unigram) else None
        self._top_score = max(scores[id] for id in model.ordinary_ids.values()) if scores else 0.0
        self._has_symbols = base.library_name == "sentencepiece"
        # A tokenizer.json that puts a space before a text would put one after each added token too.
        adds_space = "".join(base.pre_tokenize("a")).startswith(self._mark)
        self._can_match_whole = self._has_symbols or not adds_space
        self.bare = strip_steps(base, model)
        self.tokens: list[NewToken] = []
        # The terms that are matched in the text before any merge, and how the model would spell each.
        self.whole: dict[str, str] = {}

    def spell(self, term: str) -> list[str]:
        """The term as the model sees it and, if it is a word among spaces, after a space as well."""
        pre_tokens = [each for each in self._base.pre_tokenize(term) if each != self._mark]
        if len(pre_tokens) != 1 or term in self._model.special_tokens:
            return []
        spelling = pre_tokens[0].strip(self._mark)
        after_space = self._base.pre_tokenize(f" {term}")
        if _HAS_UNSPACED.search(term) or len(after_space) > 1 or self._mark not in after_space[0]:
            return [spelling]
        return [self._mark + spelling, spelling]

    def was_token(self, spelling: str) -> bool:
        return spelling in self._model.ids and len(self.bare.encode(spelling)) == 1

    def add(self, term: str, spellings: list[str]) -> bool:
        if self._merger is None:
            for spelling in spellings:
                self._append(NewToken(spelling, score=self._top_score))
            return True
        # No space ends such a term, so old merges would join its first or last character to a neighbour.
        if self._can_match_whole and len(term) > 1 and _HAS_UNSPACED.search(term):
            self.whole[spellings[0] if self._has_symbols else term] = spellings[0]
            return True
        return all(self._add_merges(self._merger, spelling) for spelling in spellings)

    def _add_merges(self, merger: Merger, spelling: str) -> bool:
        for character in spelling:
            self._append(NewToken(character))
        while len(parts := merger.merge(spelling)[0]) > 1:
            halves = next((pair for pair in pairwise(parts) if "".join(pair) not in self._names), None)
            if halves is None:
                return self.was_token(spelling)
            merger.append(*halves)
            self._append(NewToken("".join(halves), halves))
        return True

    def _append(self, token: NewToken) -> None:
        if token.text not in self._names:
            self._names.add(token.text)
            self.tokens.append(token)

    def build_model(self) -> BPE | Unigram:
        if self._has_symbols:
            model = append_tokens(self._model, [*self.tokens, *map(NewToken, self.whole)])
            return replace(model, symbols=(*model.symbols, *self.whole))
        model = append_tokens(self._model, self.tokens)
        numbered = enumerate(self.whole, len(model.tokens))
        added = (AddedToken(id, term, normalized=True, special=False) for id, term in numbered)
        return replace(model, added_tokens=(*model.added_tokens, *added))
