"""A SentencePiece model as a Tokenizer."""

from collections.abc import Sequence
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np
import sentencepiece
from sentencepiece import sentencepiece_model_pb2

from tokbench.arrays import AlignedBatch, TextBlock, TokenBatch, lengths_of, offsets_of
from tokbench.parallel import worker_count
from tokbench.tokenizers import spans
from tokbench.tokenizers.base import Tokenizer
from tokbench.tokenizers.metadata import Metadata

schema: Any = sentencepiece_model_pb2  # Its classes are made at import, where no type checker sees them.
Piece = schema.ModelProto.SentencePiece

SPACE_MARK = "▁"


class SentencePieceTokenizer(Tokenizer):
    meta = Metadata("sentencepiece")

    def __init__(self, model: bytes) -> None:
        self._model = model

    @cached_property
    def library(self) -> Any:
        if not self.proto.HasField("normalizer_spec"):  # Cut short between pieces, a file still parses.
            raise ValueError("it ends early")
        return sentencepiece.SentencePieceProcessor(model_proto=self._model)

    @cached_property
    def proto(self) -> Any:
        return schema.ModelProto.FromString(self._model)

    def model_bytes(self) -> bytes:
        return self._model

    def encode_text(self, text: str) -> list[int]:
        ids: list[int] = self.library.encode(text)
        return ids

    def encode_block(self, block: TextBlock) -> TokenBatch:
        rows = self.library.encode(block.documents(), return_type="numpy", num_threads=worker_count())
        return TokenBatch(np.concatenate(rows, dtype=np.int32), offsets_of(lengths_of(rows)))

    def locate(self, block: TextBlock) -> AlignedBatch:
        rows = self.library.encode(
            block.documents(), return_type="offset_mapping", num_threads=worker_count()
        )
        batch = TokenBatch.of([row["ids"] for row in rows])
        return spans.from_reported(block, batch, [row["offsets"] for row in rows], "bytes")

    def decode_ids(self, ids: list[int]) -> str:
        # The library decodes a control token to nothing, which would lose it.
        return "".join(
            "".join(self.tokens[id] for id in run) if control else self.library.decode(list(run))
            for control, run in groupby(ids, self._control_ids.__contains__)
        )

    def decode_texts(self, batch: TokenBatch) -> list[str]:
        if np.isin(batch.ids, list(self._control_ids)).any():
            return super().decode_texts(batch)
        rows = TokenBatch(np.asarray(batch.ids, np.int32), batch.offsets)  # Arrays, which it reads in place.
        texts: list[str] = self.library.decode(list(rows), num_threads=worker_count())
        return texts

    def list_tokens(self) -> list[str]:
        return [piece.piece for piece in self.proto.pieces]

    def list_token_bytes(self) -> list[bytes]:
        return [
            bytes.fromhex(piece.piece[3:5])
            if piece.type == Piece.BYTE
            else piece.piece.replace(SPACE_MARK, " ").encode()
            for piece in self.proto.pieces
        ]

    def list_scores(self) -> Sequence[float]:
        return [float(f"{piece.score:.6g}") for piece in self.proto.pieces]

    @property
    def vocab_size(self) -> int:
        return len(self.proto.pieces)

    @cached_property
    def special_tokens(self) -> dict[str, int]:
        special = (Piece.CONTROL, Piece.UNKNOWN)
        return {piece.piece: id for id, piece in enumerate(self.proto.pieces) if piece.type in special}

    @property
    def unk_id(self) -> int:
        return int(self.library.unk_id())

    @property
    def eot_id(self) -> int | None:
        return self.special_tokens.get(self.proto.trainer_spec.eos_piece, super().eot_id)

    @cached_property
    def _control_ids(self) -> frozenset[int]:
        return frozenset(self.special_tokens.values()) - {self.unk_id}
