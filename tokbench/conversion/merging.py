"""BPE's merging, for the spelling of one token."""

import math

from tokbench.tokenizers.model import BPE


class Merger:
    def __init__(self, model: BPE) -> None:
        self._model = model
        self._ranks: dict[str | tuple[str, ...], float]
        if model.scores is None:
            self._ranks = {tuple(pair): rank for rank, pair in enumerate(model.merges)}
        else:
            self._ranks = {token: -model.scores[id] for token, id in model.ordinary_ids.items()}
        self._last_rank = max(self._ranks.values(), default=0)

    def split_characters(self, token: str) -> list[str]:
        """What merging starts from, each with the marks that it has at its place in a word."""
        prefix, suffix = self._model.subword_prefix, self._model.word_suffix
        bare = token.removeprefix(prefix).removesuffix(suffix)
        if len(bare) < 2:
            return [token]
        characters = [prefix + character for character in bare]
        if not token.startswith(prefix):
            characters[0] = bare[0]
        if token.endswith(suffix):
            characters[-1] += suffix
        return characters

    def join(self, left: str, right: str) -> str:
        return left + right.removeprefix(self._model.subword_prefix)

    def rank(self, left: str, right: str) -> float:
        """The lowest merges first. It is infinite for a pair that never merges."""
        return self._ranks.get(self._key(left, right), math.inf)

    def merge(self, token: str) -> tuple[list[str], list[str]]:
        """The tokens that merging ends with, and all that it makes on the way."""
        parts, made = self.split_characters(token), []
        while len(parts) > 1:
            ranks = list(map(self.rank, parts, parts[1:]))
            if (lowest := min(ranks)) == math.inf:
                break
            index = ranks.index(lowest)
            made.append(self.join(parts[index], parts[index + 1]))
            parts[index : index + 2] = [made[-1]]
        return parts, made

    def append(self, left: str, right: str) -> None:
        """Add a merge that ranks after all others."""
        self._last_rank += 1
        self._ranks[self._key(left, right)] = self._last_rank

    def _key(self, left: str, right: str) -> str | tuple[str, str]:
        return (left, right) if self._model.scores is None else left + right
