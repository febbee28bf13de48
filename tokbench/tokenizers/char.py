"""The kind `char`: every character is a token."""

import re
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from tokbench.arrays import Mask, Offsets, TextBlock, TokenBatch, code_points, offsets_of
from tokbench.tokenizers.model import CharLevel, as_added_tokens
from tokbench.tokenizers.spans import character_offsets
from tokbench.tokenizers.steps import Named, Replace, Step, match_any, substitute
from tokbench.tokenizers.vocabulary import Units, VocabularyTokenizer

# Python lowers Σ to ς at the end of a word, and Hugging Face's Lowercase doesn't.
_FINAL_SIGMA = r"\p{Cased}\p{Case_Ignorable}*\KΣ(?!\p{Case_Ignorable}*\p{Cased})"


class CharTokenizer(VocabularyTokenizer):
    def split(self, text: str) -> str:
        return re.sub("  +", " ", text) if self.rules.letters_only else text

    def cut(self, block: TextBlock) -> Units:
        codes, offsets, _ = self._prepare(block)
        indices = codes.astype(np.intp)
        first = np.full(int(codes.max(initial=0)) + 1, len(codes), np.int32)
        np.minimum.at(first, indices, np.arange(len(codes), dtype=np.int32))
        types = codes[np.sort(first[first < len(codes)])]
        first[types] = np.arange(len(types))
        return Units(list(map(chr, types.tolist())), TokenBatch(first.take(indices), offsets))

    def spans(self, block: TextBlock, units: Units) -> tuple[Offsets, Offsets]:
        edges, kept = character_offsets(block), self._prepare(block)[2]
        return edges[:-1][kept], edges[1:][kept]

    def decode_ids(self, ids: list[int]) -> str:
        return "".join(map(self.tokens.__getitem__, ids))

    @cached_property
    def model(self) -> CharLevel:
        steps: list[Step] = []
        if self.rules.lowercase:
            steps += [Replace("İ", "i"), substitute(_FINAL_SIGMA, "ς"), Named("Lowercase")]
        if self.rules.letters_only:
            steps.append(substitute(r"[^\p{L}\p{M}]+", " "))
        if left_out := [unit for unit in self.rules.left_out if len(unit) == 1]:
            steps.append(substitute(match_any(left_out), ""))
        added = as_added_tokens(self.special_tokens)
        return CharLevel(vocab=self.tokens, added_tokens=added, normalizer=tuple(steps), unk_id=self.unk_id)

    def _prepare(self, block: TextBlock) -> tuple[NDArray[np.uint32], Offsets, Mask | slice]:
        """The prepared text's code points, their document offsets, and which characters they are."""
        # Σ lowers by its place in a word, which must not depend on the next document.
        text = "".join(map(self.rules.prepare, block)) if self.rules.lowercase else block.data.decode()
        codes = code_points(text if self.rules.lowercase else self.rules.prepare(text))
        one_byte_each = len(codes) == len(block.data)
        offsets = block.offsets if one_byte_each else character_offsets(block).searchsorted(block.offsets)
        if not self.rules.letters_only:
            return codes, offsets, slice(None)
        kept = (codes != 32) | (np.roll(codes, 1) != 32)  # A run of non-letters is one space.
        kept[offsets[offsets < len(codes)]] = True
        return codes[kept], offsets_of(kept)[offsets], kept
