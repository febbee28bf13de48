"""A library's tokenizer whose bulk work runs on our engine, with the same results."""

import sys
from abc import abstractmethod
from functools import cached_property
from typing import TYPE_CHECKING

from tokbench.tokenizers.base import Tokenizer
from tokbench.tokenizers.model import CharLevel, Model, WordLevel

if TYPE_CHECKING:
    from tokbench.engine.pipeline import Pipeline
    from tokbench.tokenizers.compiling.decoders import Decoder

# Loading the kernels takes as long as a library takes over a few megabytes, and corpora come in blocks.
_WORTH_LOADING = 400_000
_WORTH_BUILDING = 20_000
_WORTH_CALLING = 1_000


class LibraryTokenizer(Tokenizer):
    """A subclass's hooks run in its library. They get short texts, and models that don't compile."""

    _data: bytes

    @cached_property
    @abstractmethod
    def model(self) -> Model: ...

    @cached_property
    def pipeline(self) -> "Pipeline | None":
        from tokbench.tokenizers.compiling import compile_model

        return compile_model(self.model)

    @cached_property
    def decoder(self) -> "Decoder | None":
        from tokbench.tokenizers.compiling.decoders import compile_decoder

        return compile_decoder(self, self.model)

    def pipeline_for(self, size: int) -> "Pipeline | None":
        return self.pipeline if self._pays("pipeline", size) else None

    def decoder_for(self, size: int) -> "Decoder | None":
        return self.decoder if self._pays("decoder", size) else None

    def model_bytes(self) -> bytes:
        return self._data

    def list_token_bytes(self) -> list[bytes]:
        return self.model.token_bytes()

    @cached_property
    def special_tokens(self) -> dict[str, int]:
        return {token.content: token.id for token in self.list_added_tokens() if token.special}

    @property
    def unk_id(self) -> int | None:
        return self.model.unk_id

    def _pays(self, tables: str, size: int) -> bool:
        """Whether `size` justifies loading Numba and building these `tables`, if that is still to do."""
        if tables in vars(self):
            return size >= _WORTH_CALLING
        least = _WORTH_BUILDING if "tokbench.engine.jit" in sys.modules else _WORTH_LOADING
        # The engine has no encoder for a model that only looks characters or words up.
        return size >= least and not isinstance(self.model, CharLevel | WordLevel)
