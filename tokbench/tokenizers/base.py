"""The one interface of every tokenizer."""

import hashlib
import os
import re
from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from tokbench.arrays import AlignedBatch, TextBlock, TokenBatch
from tokbench.checks import check_whole
from tokbench.display import excerpt, utf8, visible
from tokbench.errors import TokbenchError
from tokbench.files import PathLike, with_ending, write_files
from tokbench.ownership import TOKENIZER
from tokbench.tokenizers import spans, tokenizer_json
from tokbench.tokenizers.config import DEFAULT_TEMPLATE, Config
from tokbench.tokenizers.metadata import Metadata
from tokbench.tokenizers.model import AddedToken, Inexact, Model, WordLevel
from tokbench.tokenizers.padding import PaddedBatch, pad, surround, truncate
from tokbench.tokenizers.sampling import Sampling
from tokbench.tokenizers.token_table import TokenTable

if TYPE_CHECKING:
    from tokbench.engine.pipeline import Pipeline
    from tokbench.tokenizers.byte_level import ByteLevelBPE
    from tokbench.tokenizers.compiling.decoders import Decoder

# From so many characters or ids on, one text is handled as a batch is.
_LONG_TEXT = 20_000
# Long enough for our engine to take it once that is in use, so that no library is opened for it.
_PROBE = "Aa  b，\t龘😀 \n" * 100


class Damaged(TokbenchError):
    def __init__(self, reason: str, name: str = "This tokenizer's file") -> None:
        super().__init__(reason, name)

    def __str__(self) -> str:
        reason, name = self.args
        return f"{name} is damaged, or is not a tokenizer ({excerpt(reason, 100)}). Train or fetch it again."


@dataclass(frozen=True)
class Token:
    """A token that stands for `text[start:end]`. The tokens of a split character all cover it."""

    id: int
    piece: str
    start: int
    end: int
    # The bytes of the text that it stands for: part of a character, or all that an unknown token hides.
    data: bytes


class Tokenizer(TokenTable):
    """Encodes, decodes and describes its vocabulary. It never trains and never changes.

    A subclass supplies the three abstract methods, and overrides the other hooks to be faster or more exact.
    Whatever it keeps in a `cached_property` is left out when the tokenizer is pickled for a worker.
    """

    meta = Metadata("unknown")
    # Whether bulk encoding runs in Python, so that workers must be processes to be of any use.
    holds_gil = False
    # The library that runs it, if one does: "tokenizers", "sentencepiece" or "tiktoken".
    library_name: str | None = None
    # False for a file that came without the settings in which its model may list further tokens.
    lists_all_ids = True

    # Hooks for subclasses.

    @abstractmethod
    def encode_text(self, text: str) -> list[int]:
        """The ids of valid text, special tokens' names being ordinary characters."""

    @abstractmethod
    def model_bytes(self) -> bytes:
        """The contents of `PREFIX.model`."""

    def decode_ids(self, ids: list[int]) -> str:
        return b"".join(map(self.token_bytes.__getitem__, ids)).decode(errors="replace")

    def encode_block(self, block: TextBlock) -> TokenBatch:
        return TokenBatch.of([self.encode_text(text) for text in block])

    def decode_texts(self, batch: TokenBatch) -> list[str]:
        return [self.decode_ids(row) for row in batch.tolist()]

    def locate(self, block: TextBlock) -> AlignedBatch:
        """Encode with spans, for text that the tokens don't simply spell."""
        return spans.align_by_search(block, self.encode_block(block), self.token_bytes)

    def encode_with_special(self, text: str) -> list[int]:
        parts = compile_symbols(self.special_tokens).split(text)
        ids = []
        for index, part in enumerate(parts):
            ids += [self.special_tokens[part]] if index % 2 else self.encode_text(part)
        return ids

    def check(self) -> None:
        """Raise if the model is damaged, so that it fails when it is loaded and not in use."""
        self.encode_text("")
        if not self.vocab_size:
            raise ValueError("it has no tokens")

    @cached_property
    def model(self) -> Model | None:
        """The same tokenizer in neutral terms, which export, extension and merge replay work on."""
        return None

    def list_added_tokens(self) -> tuple[AddedToken, ...]:
        return self.model.added_tokens if self.model else ()

    @property
    def has_only_words(self) -> bool:
        """Whether its tokens are whole words, so that it can't spell a new one."""
        return isinstance(self.model, WordLevel)

    def run_model(self, model: Model) -> "Tokenizer":
        """A tokenizer that runs `model`, in this one's file format if that can hold it."""
        from tokbench.tokenizers.hf import HuggingFaceTokenizer

        return HuggingFaceTokenizer(tokenizer_json.write(model))

    def to_tokenizer_json(self) -> bytes:
        if self.model is None:
            raise Inexact("its kind offers no `model`, which a plug-in must define to be exported")
        return tokenizer_json.write(self.model)

    def pre_tokenize(self, text: str) -> list[str]:
        """What the model gets of a text that has no added tokens: normalized, split, and in its spelling."""
        return self._in_library.pre_tokenize(text)

    @cached_property
    def byte_bpe(self) -> "ByteLevelBPE | None":
        """The merges and the split, if this is a plain byte-level BPE that our engine can train further."""
        return None

    def pipeline_for(self, size: int) -> "Pipeline | None":
        """Our engine's tables, if it can run this tokenizer and that pays for `size` bytes."""
        return None

    def decoder_for(self, size: int) -> "Decoder | None":
        """The same for decoding `size` ids."""
        return None

    # What callers use.

    def encode(
        self,
        text: str,
        special: bool = False,
        *,
        bos: bool = False,
        eos: bool = False,
        dropout: float | None = None,
        alpha: float | None = None,
        seed: int = 0,
    ) -> list[int]:
        """The ids of `text`. A special token's name is ordinary text unless `special` is true.

        `dropout`, for a BPE, or `alpha`, for a Unigram, gives a random segmentation that `seed` fixes.
        """
        if not isinstance(text, str):
            raise TokbenchError(
                f"encode takes one string, not {type(text).__name__}. For many, use encode_batch."
            )
        utf8(text)
        if dropout is not None or alpha is not None or len(text) >= _LONG_TEXT:
            batch = self.encode_batch([text], special, dropout=dropout, alpha=alpha, seed=seed)
            ids: list[int] = batch.ids.tolist()
        else:
            ids = self.encode_with_special(text) if special else self.encode_text(text)
        if not (bos or eos):
            return ids
        before, after = self._find_ends(bos, eos)
        return before + ids + after

    def decode(self, ids: Iterable[int], *, skip_special: bool = False) -> str:
        checked = self._check_ids(ids, skip_special)
        if len(checked) >= _LONG_TEXT and (decoder := self.decoder_for(len(checked))):
            return decoder.decode(TokenBatch.of([checked]), self.decode_texts)[0]
        return self.decode_ids(checked)

    def encode_batch(
        self,
        texts: Iterable[str] | TextBlock,
        special: bool = False,
        *,
        bos: bool = False,
        eos: bool = False,
        dropout: float | None = None,
        alpha: float | None = None,
        seed: int = 0,
    ) -> TokenBatch:
        """Many texts' ids as flat arrays: `batch.ids`, `batch.offsets`, and `batch[i]` for one text."""
        if isinstance(texts, str):
            raise TokbenchError("encode_batch takes a list of texts. For one text, use encode.")
        listed = texts if isinstance(texts, TextBlock | list) else list(texts)
        size = len(listed.data) if isinstance(listed, TextBlock) else sum(map(len, listed))
        if sampling := Sampling.parse(dropout, alpha, seed):
            batch = sampling.encode(self, _as_block(listed), special)
        elif pipeline := self.pipeline_for(size):
            batch = pipeline.encode(listed, special)
        elif special:
            batch = TokenBatch.of([self.encode_with_special(text) for text in _as_block(listed)])
        else:
            batch = self.encode_block(_as_block(listed)) if len(listed) else TokenBatch.of([])
        return surround(batch, *self._find_ends(bos, eos)) if bos or eos else batch

    def encode_padded(
        self,
        texts: Iterable[str],
        special: bool = False,
        *,
        bos: bool = False,
        eos: bool = False,
        max_length: int | None = None,
        side: str | None = None,
    ) -> PaddedBatch:
        """Rows of one length, and their mask. A text cut to `max_length` keeps its `bos` and `eos`."""
        before, after = self._find_ends(bos, eos)
        batch = self.encode_batch(texts, special)
        if max_length is not None:
            check_whole(len(before + after), max_length=max_length)
            batch = truncate(batch, max_length - len(before + after))
        side = side or self.config.settings.get("padding_side", "right")
        return pad(surround(batch, before, after), self.pad_id or 0, side)

    def decode_batch(
        self, batch: TokenBatch | Iterable[Iterable[int]], *, skip_special: bool = False
    ) -> list[str]:
        if skip_special or not isinstance(batch, TokenBatch):
            batch = TokenBatch.of([self._check_ids(ids, skip_special) for ids in batch])
        if len(batch.ids):
            self._check_id(int(batch.ids.min()))
            self._check_id(int(batch.ids.max()))
        if decoder := self.decoder_for(len(batch.ids)):
            return decoder.decode(batch, self.decode_texts)
        return self.decode_texts(batch) if len(batch) else []

    def align(self, block: TextBlock) -> AlignedBatch:
        """`encode_batch`, with the bytes of the block that each token stands for."""
        if self._spells_text or not len(block):
            return spans.align_by_length(
                block, self.encode_batch(block), self.token_lengths, self._locate_bytes
            )
        return self._locate_bytes(block)

    def segment(self, text: str) -> list[Token]:
        """The tokens of `text`, each with its span in characters."""
        block = TextBlock.of([text])
        aligned, characters = self.align(block), spans.character_offsets(block)
        first = np.searchsorted(characters, aligned.starts, "right") - 1
        last = np.searchsorted(characters, aligned.ends)
        columns = (column.tolist() for column in (aligned.ids, first, last, aligned.starts, aligned.ends))
        return [
            Token(id, self.tokens[id], start, end, block.data[start_byte:end_byte])
            for id, start, end, start_byte, end_byte in zip(*columns, strict=True)
        ]

    def with_model(self, model: Model) -> "Tokenizer":
        """A tokenizer that runs `model`, with this one's roles, templates and settings."""
        tokenizer = self.run_model(model)
        tokenizer.config = self.config.for_tokens(model.tokens)
        return tokenizer

    def with_config(
        self,
        config: Config | None = None,
        *,
        roles: Mapping[str, str | None] | None = None,
        chat_template: str | None = None,
    ) -> Self:
        """The same model with another `config`, or with some roles or the default template changed."""
        config = config or self.config
        template = {} if chat_template is None else {DEFAULT_TEMPLATE: chat_template}
        tokenizer = object.__new__(type(self))  # `copy` may give a shared one, as unpickling does.
        vars(tokenizer).update(self.__getstate__())
        tokenizer.config = replace(
            config,
            roles={**config.roles, **(roles or {})},
            chat_templates={**config.chat_templates, **template},
        )
        for role, name in tokenizer.config.roles.items():
            if name and self.token_to_id(name) is None:
                raise TokbenchError(f'"{name}" can\'t be {role}, since it is not a token of this tokenizer.')
        return tokenizer

    def save(self, prefix: PathLike) -> Path:
        """Write `PREFIX.model`, `.vocab` and `.meta.json`, and return the model's path."""
        files = self.saved_files(prefix)
        write_files(files, TOKENIZER)
        return model_path(prefix)

    def saved_files(self, prefix: PathLike) -> dict[Path, bytes]:
        """What `save` writes. The model comes last: it alone decides what loads."""
        vocab, meta, model = saved_paths(prefix)
        names = (visible(token.replace("\\", "\\\\")) for token in self.tokens)
        lines = [f"{name}\t{score:.10g}\n" for name, score in zip(names, self.list_scores(), strict=True)]
        return {
            vocab: "".join(lines).encode(),
            meta: self.meta.to_bytes(self.vocab_size, self.fingerprint, self.config),
            model: self.model_bytes(),
        }

    @property
    def kind(self) -> str:
        return self.meta.kind

    @cached_property
    def fingerprint(self) -> str:
        """The SHA-256 of the model file."""
        return hashlib.sha256(self.model_bytes()).hexdigest()

    def __repr__(self) -> str:
        return f"<{self.kind} tokenizer with {self.vocab_size:,} tokens>"

    def __getstate__(self) -> dict[str, Any]:
        cached = [name for name in vars(self) if isinstance(getattr(type(self), name, None), cached_property)]
        return {name: value for name, value in vars(self).items() if name not in cached}

    def _locate_bytes(self, block: TextBlock) -> AlignedBatch:
        pipeline = self.pipeline_for(len(block.data))
        aligned = pipeline.align(block, self._spellings) if pipeline else None
        if aligned is None:
            aligned = self.locate(block)
            spans.align_partial_characters(block, aligned, self.token_bytes, self._tail_lengths)
        return aligned

    @cached_property
    def _in_library(self) -> "Tokenizer":
        assert self.model is not None
        return self.with_model(self.model)

    @cached_property
    def _spells_text(self) -> bool:
        return b"".join(self.token_bytes[id] for id in self.encode_batch([_PROBE]).ids) == _PROBE.encode()


def _as_block(texts: Sequence[str] | TextBlock) -> TextBlock:
    return texts if isinstance(texts, TextBlock) else TextBlock.of(texts)


def model_path(prefix: PathLike) -> Path:
    name = os.fspath(prefix)
    if name.endswith(("/", os.sep)) or Path(name).name in ("", "..", ".model"):
        raise TokbenchError(f'"{name}" names a folder. Add the tokenizer\'s own name, as in models/mine.')
    return with_ending(name.removesuffix(".model"), ".model")


def saved_paths(prefix: PathLike) -> list[Path]:
    model = model_path(prefix)
    return [model.with_suffix(".vocab"), model.with_suffix(".meta.json"), model]


def compile_symbols(symbols: Iterable[str]) -> re.Pattern[str]:
    """A pattern whose `split` puts these symbols at the odd places."""
    alternatives = "|".join(map(re.escape, sorted(symbols, key=len, reverse=True)))
    return re.compile(f"({alternatives})" if alternatives else "((?!))")  # The second never matches.
