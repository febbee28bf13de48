"""Replay a BPE tokenizer's merges on a text, one at a time."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from heapq import heappop, heappush
from itertools import accumulate, chain, pairwise
from typing import Any
from weakref import WeakKeyDictionary, proxy

import numpy as np

from tokbench.arrays import AlignedBatch, TextBlock
from tokbench.conversion.merging import Merger
from tokbench.display import utf8
from tokbench.errors import TokbenchError
from tokbench.tokenizers import Tokenizer, TokenizerLike, load
from tokbench.tokenizers.base import compile_symbols
from tokbench.tokenizers.model import BPE, BYTE_TOKENS, SPACE_MARK

# An id, and the bytes of the text that it stands for.
Unit = tuple[int, bytes]


class MergeRules:
    def __init__(self, tokenizer: Tokenizer, model: BPE) -> None:
        # A strong reference would keep the tokenizer in `_known` for ever.
        self._tokenizer: Tokenizer = proxy(tokenizer)
        self._model, self._merger = model, Merger(model)
        self._added_tokens = model.ordinary_added_tokens
        self._added, self._symbols = compile_symbols(self._added_tokens), compile_symbols(model.symbols)
        learnt = dict.fromkeys(model.ids[left + right] for left, right in model.merges)
        if scores := model.scores:
            longer = (id for token, id in model.ordinary_ids.items() if len(token) > 1)
            learnt = dict.fromkeys(sorted(longer, key=lambda id: -scores[id]))
        self.smallest_size = tokenizer.vocab_size - len(learnt)
        # The least vocabulary that holds each learnt token.
        self.sizes = {id: size for size, id in enumerate(learnt, self.smallest_size + 1)}

    def pre_tokens(self, text: str) -> Iterator[list[Unit]]:
        """The normalized text before any merge, in the parts that no merge crosses."""
        for index, part in enumerate(self._added.split(text)):
            if index % 2:
                yield [(self._added_tokens[part], part.encode())]
            elif part:
                for pre_token in self._tokenizer.pre_tokenize(part):
                    for place, between in enumerate(self._symbols.split(pre_token)):
                        yield self._look_up_symbols([between] if place % 2 else between)

    def merge(self, left: int, right: int) -> tuple[float, int] | None:
        """The rank of the merge that joins two ids, and the id that it makes."""
        model = self._model
        first, second = model.tokens[left], model.tokens[right]
        # Where scores decide, a symbol or a fallback byte joins nothing.
        if model.scores and not (first in model.ordinary_ids and second in model.ordinary_ids):
            return None
        rank = self._merger.rank(first, second)
        return None if rank == math.inf else (rank, model.ids[first + second])

    def look_up(self, pre_token: list[Unit]) -> int | None:
        """The id that a pre-token gets whatever the merges make of it, in a model that ignores merges."""
        if not self._model.ignore_merges:
            return None
        return self._model.ids.get("".join(self._model.tokens[id] for id, _ in pre_token))

    def _look_up_symbols(self, symbols: Iterable[str]) -> list[Unit]:
        model, ids = self._model, self._model.ids
        units: list[Unit] = []
        for symbol in symbols:
            if symbol in ids:
                units.append((ids[symbol], self._tokenizer.token_bytes[ids[symbol]]))
            elif model.byte_fallback and all(BYTE_TOKENS[byte] in ids for byte in symbol.encode()):
                units += [(ids[BYTE_TOKENS[byte]], bytes([byte])) for byte in symbol.encode()]
            elif model.unk_id is not None:
                data = symbol.replace(SPACE_MARK, " ").encode()
                if model.fuse_unk and units and units[-1][0] == model.unk_id:
                    data = units.pop()[1] + data
                units.append((model.unk_id, data))
        return units


_known: WeakKeyDictionary[Tokenizer, MergeRules] = WeakKeyDictionary()


def has_merges(tokenizer: Tokenizer) -> bool:
    """Whether it is a BPE tokenizer whose merges can be replayed."""
    model = tokenizer.model
    return isinstance(model, BPE) and bool(model.merges or model.scores) and not model.has_affixes


def read_merge_rules(tokenizer: Tokenizer) -> MergeRules:
    if not (isinstance(tokenizer.model, BPE) and has_merges(tokenizer)):
        raise TokbenchError(
            f"This {tokenizer.kind} tokenizer has no merges that can be replayed. "
            "Use a BPE tokenizer, such as bpe, sp-bpe or hf-bpe."
        )
    if tokenizer not in _known:
        _known[tokenizer] = MergeRules(tokenizer, tokenizer.model)
    return _known[tokenizer]


@dataclass(frozen=True)
class MergeStep:
    """One merge, wherever it applies. It has more than two parts where a whole pre-token is looked up."""

    parts: tuple[int, ...]
    id: int
    # The least vocabulary that holds the new token.
    vocab_size: int
    # The bytes of the text that each new token covers.
    places: list[tuple[int, int]]


@dataclass(frozen=True)
class Replay:
    tokenizer: Tokenizer
    # The text as the merges see it, which is after any normalisation.
    text: str
    smallest_size: int
    vocab_size: int
    # Before any merge: the id of the token that starts at each byte.
    start: dict[int, int]
    steps: list[MergeStep]

    @property
    def ids(self) -> list[int]:
        return list(self.after(len(self.steps)).values())

    def states(self) -> Iterator[dict[int, int]]:
        """The tokens at the start and after each step, like `start`. It is one dict, changed in place."""
        tokens = dict(self.start)
        yield tokens
        for step in self.steps:
            for start, end in step.places:
                tokens[start] = step.id
                for inside in range(start + 1, end):
                    tokens.pop(inside, None)
            yield tokens

    def after(self, steps: int) -> dict[int, int]:
        """The tokens after so many steps."""
        return next(state for done, state in enumerate(self.states()) if done >= min(steps, len(self.steps)))

    def aligned(self, steps: int) -> tuple[TextBlock, AlignedBatch]:
        """The text, and its tokens after so many steps."""
        block, tokens = TextBlock.of([self.text]), self.after(steps)
        edges, ids = np.array([*tokens, len(block.data)]), np.array([*tokens.values()], np.int32)
        return block, AlignedBatch(ids, np.array([0, len(ids)]), edges[:-1], edges[1:])

    def count_after(self, steps: int) -> int:
        """How many tokens are left after so many steps."""
        return len(self.start) - sum((len(step.parts) - 1) * len(step.places) for step in self.steps[:steps])

    def between(self, start: int, end: int) -> "Replay":
        """The same steps on the bytes between two of its `lasting_cuts`."""

        def moved(places: list[tuple[int, int]]) -> list[tuple[int, int]]:
            return [(left - start, right - start) for left, right in places if start <= left < end]

        steps = [MergeStep(step.parts, step.id, step.vocab_size, moved(step.places)) for step in self.steps]
        tokens = {at - start: self.start[at] for at in range(start, end) if at in self.start}
        return replace(self, text=self.text.encode()[start:end].decode(), start=tokens, steps=steps)

    @cached_property
    def lasting_cuts(self) -> set[int]:
        """The places between characters that no merge crosses, in bytes."""
        data = self.text.encode()
        return {*(at for at in self.after(len(self.steps)) if data[at] & 0xC0 != 0x80), len(data)}

    def to_json(self) -> dict[str, Any]:
        names = self.tokenizer.tokens
        steps = [
            {
                "parts": [names[part] for part in step.parts],
                "piece": names[step.id],
                "id": step.id,
                "vocab_size": step.vocab_size,
                "byte_spans": step.places,
            }
            for step in self.steps
        ]
        return {"text": self.text, "start": list(self.start.values()), "steps": steps, "ids": self.ids}


def replay_merges(tokenizer: TokenizerLike, text: str, vocab_size: int | None = None) -> Replay:
    """The merges that lead to `tokenizer.encode(text)`; or only those of a smaller vocabulary."""
    utf8(text)
    tokenizer = load(tokenizer)
    rules = read_merge_rules(tokenizer)
    size = tokenizer.vocab_size if vocab_size is None else vocab_size
    if not rules.smallest_size <= size <= tokenizer.vocab_size:
        raise TokbenchError(
            f"This tokenizer's vocabulary can be cut to between {rules.smallest_size} and "
            f"{tokenizer.vocab_size} tokens, not {size}."
        )
    pre_tokens = list(filter(None, rules.pre_tokens(text)))
    merger = _MergeRecorder(rules, pre_tokens, size)
    start = dict(merger.ids)
    seen = b"".join(data for _, data in chain.from_iterable(pre_tokens))
    replay = Replay(tokenizer, seen.decode(errors="ignore"), rules.smallest_size, size, start, merger.run())
    differs = size == tokenizer.vocab_size and list(merger.ids.values()) != tokenizer.encode(text)
    if differs or replay.text.encode() != seen:
        raise TokbenchError("This tokenizer does more to this text than merge it, so it can't be replayed.")
    return replay


def cut_passage(replays: list[Replay], length: int, holding: tuple[int, int] = (0, 0)) -> list[Replay]:
    """Replays of one text, on the passage that holds some of its bytes.

    Passages start every `length` characters, and grow until they hold whole tokens in every replay.
    """
    text = replays[0].text
    first = len(text.encode()[: holding[0]].decode(errors="ignore")) // length * length
    start, end = len(text[:first].encode()), max(len(text[: first + length].encode()), holding[1])
    cuts = sorted(set.intersection(*(replay.lasting_cuts for replay in replays)))
    start, end = cuts[bisect_right(cuts, start) - 1], cuts[bisect_left(cuts, end)]
    return [replay.between(start, end) for replay in replays]


class _MergeRecorder:
    """Tokens as a linked list, keyed by their first bytes. All pre-tokens share one heap, so that a merge
    happens everywhere in one step; within a pre-token, the order is still the library's."""

    def __init__(self, rules: MergeRules, pre_tokens: list[list[Unit]], size: int) -> None:
        self._rules, self._pre_tokens, self._size = rules, pre_tokens, size
        units = list(chain.from_iterable(pre_tokens))
        edges = list(accumulate((len(data) for _, data in units), initial=0))
        self.ids = {start: id for start, (id, _) in zip(edges, units, strict=False)}
        self._ends = dict(pairwise(edges))
        self._previous = {end: start for start, end in pairwise(edges)}
        self._borders = [edges[count] for count in accumulate(map(len, pre_tokens), initial=0)]
        self._border_set = set(self._borders)
        self._heap: list[tuple[float, int, int, int, int]] = []
        self._steps: list[MergeStep] = []

    def run(self) -> list[MergeStep]:
        for start in self.ids:
            self._push_pair(start)
        while self._heap:
            _, start, left, right, id = heappop(self._heap)
            if self.ids.get(start) == left and self.ids.get(middle := self._ends[start]) == right:
                self._join([start, middle], id)
                self._push_pair(start)
                if start not in self._border_set:
                    self._push_pair(self._previous[start])
        for pre_token, (start, end) in zip(self._pre_tokens, pairwise(self._borders), strict=True):
            whole = self._rules.look_up(pre_token) if self._ends[start] < end else None
            if whole and self._in_vocabulary(whole):
                self._join([at for at in range(start, end) if at in self.ids], whole)
        return self._steps

    def _in_vocabulary(self, id: int) -> bool:
        return self._rules.sizes.get(id, 0) <= self._size

    def _push_pair(self, start: int) -> None:
        if (middle := self._ends[start]) not in self._border_set:
            left, right = self.ids[start], self.ids[middle]
            if (merge := self._rules.merge(left, right)) and self._in_vocabulary(merge[1]):
                heappush(self._heap, (merge[0], start, left, right, merge[1]))

    def _join(self, starts: list[int], id: int) -> None:
        start, end = starts[0], self._ends[starts[-1]]
        parts = (self.ids[start], *map(self.ids.pop, starts[1:]))
        self.ids[start], self._ends[start], self._previous[end] = id, end, start
        if not self._steps or self._steps[-1].parts != parts:
            self._steps.append(MergeStep(parts, id, self._rules.sizes.get(id, self._rules.smallest_size), []))
        self._steps[-1].places.append((start, end))
