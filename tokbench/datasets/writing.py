"""Write the splits of a token file, block by block."""

import shutil
from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryFile
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from tokbench.arrays import Offsets, offsets_of
from tokbench.corpus import Corpus
from tokbench.corpus.interleaving import Interleaved
from tokbench.datasets import bundle, megatron
from tokbench.datasets.token_file import OFFSET_TYPE, SPLITS, map_file
from tokbench.display import counted
from tokbench.errors import TokbenchError
from tokbench.progress import log
from tokbench.tokenizers import Tokenizer
from tokbench.tokenizers.streaming import EncodedBlock

# Each block, and whether its last document ends there.
Blocks = Iterable[tuple[EncodedBlock, bool]]


@dataclass
class SplitWriter:
    """Writes the splits, and counts what needs a warning."""

    tokenizer: Tokenizer
    draft: bundle.Draft
    format: str
    dtype: str
    eot_id: int | None
    encoded: int = 0
    unknown: int = 0
    seen_name: str | None = None
    unanswered: int = 0

    def write_split(self, name: str, text: Corpus, blocks: Blocks) -> bundle.Manifest:
        endings, file = SPLITS[name], self.draft.file
        parts = _PartTotals(text, self.eot_id is not None) if isinstance(text, Interleaved) else None
        index, is_flat, learned = file(endings.offsets), self.format == "flat", 0
        with nullcontext(index) if is_flat else TemporaryFile(dir=Path(index.name).parent) as offsets:
            writer = TokenWriter(file(endings.ids), offsets, self.eot_id)
            for tokens, ends in blocks:
                if parts:
                    tokens = parts.add(tokens, ends)
                if tokens.line_ends is not None and is_flat:
                    writer.keep_lines(file(endings.lines))
                if tokens.mask is not None:
                    learned += self._write_mask(file(endings.mask), tokens.mask, tokens.offsets)
                writer.add(tokens, ends)
                self._count(tokens)
            if not writer.tokens:
                raise TokbenchError(
                    f"The {name} split of {text.name} would hold no token. Use another tokenizer."
                )
            if not is_flat:
                megatron.write_index(index, map_file(offsets, OFFSET_TYPE), self.dtype)
        counts: bundle.Manifest = {"documents": writer.documents, "tokens": writer.tokens}
        if endings.mask in self.draft.files:
            counts["learned_tokens"] = learned
        return counts | ({"parts": parts.describe()} if parts else {})

    def check(self, corpus: Corpus) -> None:
        if self.unknown and self.unknown == self.encoded:
            raise TokbenchError(
                f"The tokenizer knows no token of {corpus.name}. Use one that was trained on such text."
            )
        if self.unknown:
            counts = f"{self.unknown:,} of {self.encoded:,}"
            log.warning("%s tokens are the unknown token, so their text is lost.", counts)
        if self.unanswered:
            chats = counted(self.unanswered, "chat")
            log.warning("The mask is all 0 in %s, with no turn of the assistant's to learn.", chats)
        if self.seen_name:
            log.warning(
                "%s holds names of special tokens, such as %s, which were packed as ordinary text. "
                "If they are meant as tokens, give --special.",
                corpus.name,
                self.seen_name,
            )

    def _write_mask(self, file: BinaryIO, mask: NDArray[np.uint8], offsets: Offsets) -> int:
        """Write the mask of some whole chats, and return how many of their tokens are learnt."""
        learned = np.diff(offsets_of(mask)[offsets])
        self.unanswered += int(np.count_nonzero(learned == 0))
        if self.eot_id is not None:
            mask = np.insert(mask, offsets[1:], 0)
        file.write(mask.data)
        return int(learned.sum())

    def _count(self, tokens: EncodedBlock) -> None:
        self.encoded += len(tokens.ids)
        self.seen_name = self.seen_name or tokens.seen_name
        if self.tokenizer.unk_id is not None:
            self.unknown += int(np.count_nonzero(tokens.ids == self.tokenizer.unk_id))


class _PartTotals:
    """What each part of a mixture gave to a split."""

    _NAMES = ("documents", "packed_bytes", "tokens")

    def __init__(self, text: Interleaved, has_eot: bool) -> None:
        self._text, self._has_eot = text, has_eot
        self._totals = np.zeros((len(text.uses), len(self._NAMES)), np.int64)

    def add(self, tokens: EncodedBlock, ends: bool) -> EncodedBlock:
        """Count a block, and give it back without line ends inside records, which count as one line."""
        origins = self._text.take_origins(len(tokens), keep_last=not ends)
        ended = np.ones(len(tokens), np.int64)
        ended[-1] = ends
        amounts = [ended, ended * origins["bytes"], tokens.lengths + ended * self._has_eot]
        np.add.at(self._totals, origins["part"], np.column_stack(amounts))
        if tokens.line_ends is None:
            return tokens
        documents = np.searchsorted(tokens.offsets[1:], tokens.line_ends)
        return replace(tokens, line_ends=tokens.line_ends[origins["running"][documents]])

    def describe(self) -> list[bundle.Manifest]:
        described = zip(self._text.mixture.describe(self._text.uses), self._totals.tolist(), strict=True)
        return [part | dict(zip(self._NAMES, totals, strict=True)) for part, totals in described]


class TokenWriter:
    """Writes ids, and the offset at which each document ends."""

    def __init__(self, ids: BinaryIO, offsets: BinaryIO, eot_id: int | None = None) -> None:
        self._ids, self._offsets, self._eot_id = ids, offsets, eot_id
        self._lines: BinaryIO | None = None
        self.documents = self.tokens = 0
        offsets.write(np.zeros(1, OFFSET_TYPE).data)

    def keep_lines(self, file: BinaryIO) -> None:
        """Also write where each line ends. A record counts as one line, so those so far are copied."""
        if self._lines is None:
            self._lines = file
            self._offsets.seek(0)
            shutil.copyfileobj(self._offsets, file)

    def add(self, tokens: EncodedBlock, ends: bool) -> None:
        ids, document_ends = tokens.ids, tokens.offsets[1 : None if ends else -1]
        line_ends = np.zeros(0, np.int64) if tokens.line_ends is None else tokens.line_ends
        if self._eot_id is not None:
            ids = np.insert(ids, document_ends, self._eot_id)
            line_ends = line_ends + np.searchsorted(document_ends, line_ends, "right")
            document_ends = document_ends + np.arange(1, len(document_ends) + 1)
        self._ids.write(ids.data)
        self._offsets.write((document_ends + self.tokens).astype(OFFSET_TYPE).data)
        if self._lines:
            line_ends = np.sort(np.concatenate([line_ends, document_ends]), kind="stable")
            line_ends = line_ends[np.diff(line_ends, prepend=-1) > 0]
            self._lines.write((line_ends + self.tokens).astype(OFFSET_TYPE).data)
        self.documents += len(document_ends)
        self.tokens += len(ids)
