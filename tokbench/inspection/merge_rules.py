"""What a BPE tokenizer starts from, and which pairs it joins."""

import math
from collections.abc import Iterable, Iterator
from weakref import WeakKeyDictionary, proxy

from tokbench.conversion.merging import Merger
from tokbench.errors import TokbenchError
from tokbench.tokenizers.base import Tokenizer, compile_symbols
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
                        yield self._units([between] if place % 2 else between)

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

    def _units(self, symbols: Iterable[str]) -> list[Unit]:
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


def merge_rules(tokenizer: Tokenizer) -> MergeRules:
    if not (isinstance(tokenizer.model, BPE) and has_merges(tokenizer)):
        raise TokbenchError(
            f"This {tokenizer.kind} tokenizer has no merges that can be replayed. "
            "Use a BPE tokenizer, such as bpe, sp-bpe or hf-bpe."
        )
    if tokenizer not in _known:
        _known[tokenizer] = MergeRules(tokenizer, tokenizer.model)
    return _known[tokenizer]
