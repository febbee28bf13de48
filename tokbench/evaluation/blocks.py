"""What a metric measures: a block of text, as one tokenizer encodes it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tokbench.arrays import AlignedBatch, Counts, Mask, TextBlock
from tokbench.evaluation.boundaries import Boundaries, TextUnits
from tokbench.evaluation.fidelity import Damage, assess
from tokbench.evaluation.sampling import regroup
from tokbench.tokenizers import Tokenizer
from tokbench.tokenizers.usage import decode_block


@dataclass(frozen=True)
class SharedText:
    """A block of text, with what is found once for all tokenizers."""

    # What is encoded: files, records, or parts of very long ones.
    documents: TextBlock
    # The units of the round-trip check: the lines of running text, or else the same documents.
    rows: TextBlock
    # Which rows begin a line or a document, rather than continue one.
    begins: Mask

    @classmethod
    def of_rows(cls, rows: TextBlock) -> "SharedText":
        return cls(rows, rows, np.ones(len(rows), np.bool_))

    @cached_property
    def document_strings(self) -> list[str]:
        return self.documents.texts()

    @cached_property
    def row_strings(self) -> list[str]:
        return self.rows.texts()

    @cached_property
    def characters(self) -> int:
        return int(np.count_nonzero(self.rows.starts_character))

    @cached_property
    def units(self) -> TextUnits:
        return TextUnits(self.rows)


@dataclass(frozen=True)
class TokenizedBlock:
    """`tokens[i]` are the ids of `text[i]`. Token `j` spans `text.data[tokens.starts[j]:tokens.ends[j]]`."""

    tokenizer: Tokenizer
    shared: SharedText
    tokens: AlignedBatch

    @property
    def text(self) -> TextBlock:
        return self.shared.documents

    @cached_property
    def uses(self) -> Counts:
        """How often each id occurs."""
        return np.bincount(self.tokens.ids, minlength=self.tokenizer.vocab_size)

    @cached_property
    def boundaries(self) -> Boundaries:
        return self.shared.units.boundaries(self.tokens, self.tokenizer.unk_id)

    @cached_property
    def damage(self) -> Damage:
        shared = self.shared
        failed, damage = np.zeros(len(shared.rows), np.bool_), Damage()
        if (decoded := self._decode_rows()) is not None:
            by_row = regroup(self.tokens, self.text, shared.rows)
            failed, damage = assess(self.tokenizer, shared.rows, shared.row_strings, decoded, by_row)
        damage.characters, damage.unit = shared.characters, "line" if self.text.running else "document"
        damage.count_documents(failed, shared.begins)
        return damage

    def _decode_rows(self) -> list[str] | None:
        """What each row comes back as, or None if the whole text comes back."""
        tokenizer, text, rows = self.tokenizer, self.text, self.shared.rows
        if (decoder := tokenizer.decoder_for(len(text.data))) and decoder.spells(self.tokens, text):
            return None
        if not text.running or tokenizer.line_end_counts @ self.uses == text.data.count(b"\n"):
            decoded = decode_block(tokenizer, text, self.tokens)
            if decoded == self.shared.document_strings:
                return None
            if len(rows) == len(text):
                return decoded
            if lines := _cut_alike(TextBlock.of(decoded), text, rows):
                return lines.texts()
        # Line ends are lost, so only the tokens' spans show where each line was.
        return tokenizer.decode_batch(regroup(self.tokens, text, rows))


def _cut_alike(decoded: TextBlock, text: TextBlock, lines: TextBlock) -> TextBlock | None:
    """`decoded` cut at the line ends that cut `text` into `lines`, if each document still has as many."""
    was, now = (np.flatnonzero(block.array == ord("\n")) for block in (text, decoded))
    if not np.array_equal(np.searchsorted(was, text.offsets), np.searchsorted(now, decoded.offsets)):
        return None
    offsets = np.append(0, now + 1)[np.searchsorted(was, lines.offsets)]
    offsets[np.searchsorted(lines.offsets, text.offsets)] = decoded.offsets
    return TextBlock(decoded.data, offsets)
