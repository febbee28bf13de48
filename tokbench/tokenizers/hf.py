"""A Hugging Face `tokenizer.json` as a Tokenizer."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from tokbench.arrays import AlignedBatch, TextBlock, TokenBatch
from tokbench.errors import TokbenchError, explaining
from tokbench.tokenizers import spans, tokenizer_json
from tokbench.tokenizers.base import Damaged, Tokenizer
from tokbench.tokenizers.bulk import LibraryTokenizer
from tokbench.tokenizers.byte_level import ByteLevelBPE
from tokbench.tokenizers.metadata import Metadata
from tokbench.tokenizers.model import BPE, AddedToken, Model, Unigram, WordPiece
from tokbench.tokenizers.steps import ByteLevel

if TYPE_CHECKING:
    from tokbench.engine.pipeline import Pipeline

# The library keeps some 100 bytes for each byte that it encodes at once.
_BYTES_AT_ONCE = 2 << 20


class HuggingFaceTokenizer(LibraryTokenizer):
    meta = Metadata("huggingface")
    library_name = "tokenizers"

    def __init__(self, model: bytes, parsed: Model | None = None) -> None:
        """`parsed` is what the file holds, if that is known already."""
        self._data = model
        if parsed:
            self.model = parsed

    @classmethod
    def of(cls, model: Model) -> "HuggingFaceTokenizer":
        return cls(tokenizer_json.write(model), model)

    @cached_property
    def library(self) -> Any:
        return self._open(special_is_text=True)

    @cached_property
    def model(self) -> Model:
        with explaining(Damaged):
            return tokenizer_json.read(self._data, lambda: self.library)

    def list_added_tokens(self) -> tuple[AddedToken, ...]:
        """From the library if that is open, so that a short text doesn't have the file parsed twice."""
        if "library" in vars(self):
            return tokenizer_json.list_added_tokens(self.library)
        return self.model.added_tokens

    @cached_property
    def byte_bpe(self) -> ByteLevelBPE | None:
        return ByteLevelBPE.from_model(self.model)

    @cached_property
    def pipeline(self) -> "Pipeline | None":
        from tokbench.tokenizers.compiling import compile_model

        model = self.model
        if isinstance(model, Unigram):
            model = replace(model, scores=tokenizer_json.read_exact_scores(self._data, len(model.scores)))
        return compile_model(model, self.byte_bpe)

    def check(self) -> None:
        """The library takes longer to open a vocabulary than bulk work takes, so it waits if all is sound."""
        model = self.model
        if model.vocab and _is_sound(model):
            tokenizer_json.open_steps(**{stage: getattr(model, stage) for stage in tokenizer_json.STAGES})
        else:
            super().check()

    def run_model(self, model: Model) -> Tokenizer:
        return HuggingFaceTokenizer(tokenizer_json.rewrite(self._data, self.model, model), model)

    def to_tokenizer_json(self) -> bytes:
        return tokenizer_json.without_run_settings(self._data)

    def pre_tokenize(self, text: str) -> list[str]:
        normalizer, pre_tokenizer = self._steps
        if normalizer is not None:
            text = normalizer.normalize_str(text)
        if pre_tokenizer is None:
            return [text]
        return [pre_token for pre_token, _ in pre_tokenizer.pre_tokenize_str(text)]

    def encode_text(self, text: str) -> list[int]:
        return _encode(self.library, text)

    def encode_with_special(self, text: str) -> list[int]:
        return _encode(self._library_with_special, text)

    def encode_block(self, block: TextBlock) -> TokenBatch:
        batches = []
        for part in block.parts(_BYTES_AT_ONCE):
            with explaining(_cannot_encode):
                rows = self.library.encode_batch_fast(part.texts(), add_special_tokens=False)
            batches.append(TokenBatch.of([row.ids for row in rows]))
        return TokenBatch.join(batches)

    def locate(self, block: TextBlock) -> AlignedBatch:
        with explaining(_cannot_encode):
            rows = self.library.encode_batch(block.texts(), add_special_tokens=False)
        batch = TokenBatch.of([row.ids for row in rows])
        return spans.align_reported(block, batch, [row.offsets for row in rows], "characters")

    def decode_ids(self, ids: list[int]) -> str:
        if self._decodes_bytes:
            return super().decode_ids(ids)
        return str(self.library.decode(ids, skip_special_tokens=False))

    def decode_texts(self, batch: TokenBatch) -> list[str]:
        if self._decodes_bytes:
            return super().decode_texts(batch)
        return list(self.library.decode_batch(batch.tolist(), skip_special_tokens=False))

    def list_tokens(self) -> list[str]:
        # Byte-level tokens such as "å®Ŀçİī" mean nothing to a reader.
        if any(isinstance(step, ByteLevel) for step in self.model.decoder):
            return super().list_tokens()
        return self.model.tokens

    def list_scores(self) -> Sequence[float]:
        return self.model.scores_by_id() if isinstance(self.model, Unigram) else super().list_scores()

    @cached_property
    def vocab_size(self) -> int:
        return len(self.model.tokens)

    @cached_property
    def _decodes_bytes(self) -> bool:
        return [type(step) for step in self.model.decoder] == [ByteLevel]

    @cached_property
    def _steps(self) -> tuple[Any, Any]:
        return self.library.normalizer, self.library.pre_tokenizer

    @cached_property
    def _library_with_special(self) -> Any:
        return self._open(special_is_text=False)

    def _open(self, special_is_text: bool) -> Any:
        import tokenizers

        with explaining(Damaged):
            library = tokenizers.Tokenizer.from_buffer(self._data)
        library.no_padding()
        library.no_truncation()
        if isinstance(library.model, tokenizers.models.BPE):
            library.model.dropout = None  # It is for training a language model, and makes ids random.
        library.encode_special_tokens = special_is_text  # The file doesn't keep this.
        return library


def _is_sound(model: Model) -> bool:
    """Whether the library is sure to take this vocabulary."""
    if isinstance(model, Unigram):
        has_numbers = set(map(type, model.scores)) <= {float, int}
        return has_numbers and (model.unk_id is None or 0 <= model.unk_id < len(model.vocab))
    return model.merge_ids is not None if isinstance(model, BPE) else isinstance(model, WordPiece)


def _encode(library: Any, text: str) -> list[int]:
    with explaining(_cannot_encode):
        ids: list[int] = library.encode(text, add_special_tokens=False).ids
    return ids


def _cannot_encode(reason: str) -> TokbenchError:
    return TokbenchError(f"This tokenizer can't encode the text: {reason}")
