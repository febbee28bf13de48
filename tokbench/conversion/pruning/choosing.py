"""Which tokens a smaller vocabulary keeps.

A vocabulary that holds every token that a text needs cuts that text as the whole one does. So there are two
cases: with too little room the tokens that save least are dropped, and with room to spare the base's most
general ones fill it.
"""

import heapq
import math
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Container, Iterable
from functools import cache

from tokbench.conversion.merging import Merger
from tokbench.tokenizers import Tokenizer
from tokbench.tokenizers.model import BPE, Model, Unigram, WordPiece
from tokbench.tokenizers.tokenizer_json import list_post_processor_ids

Uses = dict[str, float]


class Chooser(ABC):
    def __init__(self, tokenizer: Tokenizer, model: Model) -> None:
        self._tokenizer, self._model = tokenizer, model
        added = (token.id for token in model.added_tokens)
        pinned = {
            model.unk_id,
            *added,
            *map(tokenizer.role_id, tokenizer.roles),
            *list_post_processor_ids(model),
        }
        # The tokens that may be dropped, the most general first.
        self._optional = {
            token: id
            for token, id in model.ordinary_ids.items()
            if id not in pinned
            and len(token.removeprefix(model.subword_prefix).removesuffix(model.word_suffix)) > 1
        }
        self.fixed = {id for id, token in enumerate(model.tokens) if token} - set(self._optional.values())

    def choose(self, counts: Iterable[float], size: int | None) -> list[int]:
        """The ids to keep, in order, for a text that uses each id so often."""
        counted = zip(self._model.tokens, counts, strict=True)
        uses = self._count_needed(
            {token: count for token, count in counted if count and token in self._optional}
        )
        room = len(uses) if size is None else size - len(self.fixed)
        kept = self._pick_most_useful(uses, room) if room < len(uses) else set(uses)
        self._fill(kept, self._order_by_generality(), room)
        return sorted(self.fixed | {self._optional[token] for token in kept})

    def _fill(self, kept: set[str], tokens: Iterable[str], room: int) -> None:
        for token in tokens:
            if len(kept) >= room:
                break
            if token not in kept:
                missing = set(self._list_requirements(token)) - kept
                if len(kept) + len(missing) <= room:
                    kept |= missing

    def _count_needed(self, uses: Uses) -> Uses:
        return uses

    def _order_by_generality(self) -> Iterable[str]:
        return self._optional

    @abstractmethod
    def _list_requirements(self, token: str) -> list[str]:
        """The optional tokens that it takes to reach this one, itself included. Empty if nothing does."""

    @abstractmethod
    def _pick_most_useful(self, uses: Uses, room: int) -> set[str]: ...


class BPEChooser(Chooser):
    def __init__(self, tokenizer: Tokenizer, model: BPE) -> None:
        super().__init__(tokenizer, model)
        self._merge, self._ignore_merges = cache(Merger(model).merge), model.ignore_merges

    def _list_requirements(self, token: str) -> list[str]:
        parts, made = self._merge(token)
        if len(parts) > 1:
            return [token] if self._ignore_merges else []
        return [step for step in made if step in self._optional]

    def _count_needed(self, uses: Uses) -> Uses:
        """How often each token is made, for itself or on the way to a longer one. Each time saves a token."""
        made: Uses = defaultdict(float)
        for token, count in uses.items():
            for step in self._list_requirements(token):
                made[step] += count
        return made

    def _pick_most_useful(self, uses: Uses, room: int) -> set[str]:
        kept: set[str] = set()
        self._fill(kept, sorted(uses, key=lambda token: (-uses[token], self._optional[token])), room)
        return kept


class MatchingChooser(Chooser):
    """For the models that match tokens in the text, so that no token depends on another."""

    @abstractmethod
    def _respell(self, token: str, dropped: Container[str]) -> list[str] | None:
        """The token's text in shorter tokens, if those that are left can spell it."""

    def _pick_most_useful(self, uses: Uses, room: int) -> set[str]:
        """Drop the token that saves least, hand its uses to the tokens that replace it, and repeat.

        Dropping one token seldom makes another save less, so a saving in the queue serves as a lower bound.
        """
        dropped = self._optional.keys() - uses
        queue = [(count, -self._optional[token], token) for token, count in uses.items()]
        heapq.heapify(queue)
        while len(queue) > room:
            bound, rarity, token = heapq.heappop(queue)
            parts = self._respell(token, dropped)
            saving = math.inf if parts is None else uses[token] * (len(parts) - 1)
            if saving > bound:
                heapq.heappush(queue, (saving, rarity, token))
                continue
            dropped.add(token)
            for part in parts or ():
                if part in uses:
                    uses[part] += uses[token]
        return {token for _, _, token in queue}


class UnigramChooser(MatchingChooser):
    def __init__(self, tokenizer: Tokenizer, model: Unigram) -> None:
        super().__init__(tokenizer, model)
        self._scores = {token: model.scores[id] for token, id in model.ordinary_ids.items()}

    def _order_by_generality(self) -> Iterable[str]:
        return sorted(self._optional, key=self._scores.__getitem__, reverse=True)

    def _list_requirements(self, token: str) -> list[str]:
        parts = self._respell(token, ())
        wins = parts is None or sum(map(self._scores.__getitem__, parts)) < self._scores[token]
        return [token] if wins else []

    def _respell(self, token: str, dropped: Container[str]) -> list[str] | None:
        best: dict[int, tuple[float, list[str]]] = {0: (0.0, [])}
        for end in range(1, len(token) + 1):
            paths = [
                (total + self._scores[part], [*parts, part])
                for start, (total, parts) in best.items()
                if (part := token[start:end]) in self._scores and part != token and part not in dropped
            ]
            if paths:
                best[end] = max(paths)
        return best[len(token)][1] if len(token) in best else None


class WordPieceChooser(MatchingChooser):
    def _list_requirements(self, token: str) -> list[str]:
        text = token.removeprefix(self._model.subword_prefix)
        # BERT's split cuts "[unused1]" in three.
        return [token] if self._model.is_byte_level or self._tokenizer.pre_tokenize(text) == [text] else []

    def _respell(self, token: str, dropped: Container[str]) -> list[str] | None:
        prefix, ids, parts, rest = self._model.subword_prefix, self._model.ordinary_ids, [], token
        while rest != prefix:
            shortest = len(prefix) + 1 if rest.startswith(prefix) else 1
            starts = (rest[:end] for end in range(len(rest), shortest - 1, -1))
            usable = (each for each in starts if each in ids and each != token and each not in dropped)
            if not (part := next(usable, None)):
                return None
            parts.append(part)
            rest = prefix + rest[len(part) :]
        return parts


def make_chooser(tokenizer: Tokenizer, model: BPE | Unigram | WordPiece) -> Chooser:
    if isinstance(model, BPE):
        return BPEChooser(tokenizer, model)
    if isinstance(model, Unigram):
        return UnigramChooser(tokenizer, model)
    return WordPieceChooser(tokenizer, model)
