"""A SentencePiece model as a Tokenizer, with the reader and the writer of its format."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import groupby
from operator import itemgetter
from typing import Any

import numpy as np
import sentencepiece

from tokbench.arrays import AlignedBatch, TextBlock, TokenBatch, lengths_of, offsets_of
from tokbench.parallel import worker_count
from tokbench.tokenizers import spans, tokenizer_json
from tokbench.tokenizers.base import Tokenizer
from tokbench.tokenizers.bulk import LibraryTokenizer
from tokbench.tokenizers.metadata import Metadata
from tokbench.tokenizers.model import BPE, BYTE_TOKENS, CharLevel, Model, Unigram, WordLevel, as_added_tokens
from tokbench.tokenizers.sp_portable import make_portable, schema
from tokbench.tokenizers.steps import SentencePieceRules

Piece = schema.ModelProto.SentencePiece

_FLAGS = ("add_dummy_prefix", "remove_extra_whitespaces", "escape_whitespaces")


class SentencePieceTokenizer(LibraryTokenizer):
    meta = Metadata("sentencepiece")
    library_name = "sentencepiece"

    def __init__(self, model: bytes) -> None:
        self._data = model

    @cached_property
    def library(self) -> Any:
        if not self.proto.HasField("normalizer_spec"):  # Cut short between pieces, a file still parses.
            raise ValueError("it ends early")
        return sentencepiece.SentencePieceProcessor(model_proto=self._data)

    @cached_property
    def proto(self) -> Any:
        return schema.ModelProto.FromString(self._data)

    @cached_property
    def model(self) -> Model:
        return _read(self.proto)

    def run_model(self, model: Model) -> Tokenizer:
        is_listed = isinstance(model, BPE) and model.scores is None
        has_other_steps = model.pre_tokenizer or (model.normalizer and not model.sentencepiece_rules)
        if type(model) is not type(self.model) or is_listed or has_other_steps:
            return super().run_model(model)
        if model.ordinary_added_tokens:
            return super().run_model(make_portable(model))
        return SentencePieceTokenizer(_rewrite(self._data, self.model, model))

    def to_tokenizer_json(self) -> bytes:
        return tokenizer_json.write(make_portable(self.model))

    def pre_tokenize(self, text: str) -> list[str]:
        return [self.library.normalize(text)]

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
        return spans.align_reported(block, batch, [row["offsets"] for row in rows], "bytes")

    def decode_ids(self, ids: list[int]) -> str:
        # The library decodes a control token to nothing, which would lose it.
        texts = []
        for is_control, group in groupby(ids, self._control_ids.__contains__):
            if is_control:
                texts += [self.tokens[id] for id in group]
            else:
                texts.append(self.library.decode(list(group)))
        return "".join(texts)

    def decode_texts(self, batch: TokenBatch) -> list[str]:
        if np.isin(batch.ids, list(self._control_ids)).any():
            return super().decode_texts(batch)
        rows = TokenBatch(np.asarray(batch.ids, np.int32), batch.offsets)  # Arrays, which it reads in place.
        texts: list[str] = self.library.decode(list(rows), num_threads=worker_count())
        return texts

    def list_tokens(self) -> list[str]:
        return self.model.tokens

    def list_scores(self) -> Sequence[float]:
        return [float(f"{piece.score:.6g}") for piece in self.proto.pieces]

    @property
    def vocab_size(self) -> int:
        return len(self.proto.pieces)

    def list_roles(self) -> dict[str, str]:
        trainer = self.proto.trainer_spec
        named = {"bos": trainer.bos_piece, "eos": trainer.eos_piece, "pad": trainer.pad_piece}
        return super().list_roles() | {
            role: name for role, name in named.items() if name in self.special_tokens
        }

    @cached_property
    def _control_ids(self) -> frozenset[int]:
        return frozenset(self.special_tokens.values()) - {self.unk_id}


def from_pieces(
    pieces: Sequence[tuple[str, float, int]], is_unigram: bool, rules: SentencePieceRules
) -> SentencePieceTokenizer:
    """Each piece has its text, its score and its type. Exactly one is the unknown piece."""
    proto, types = schema.ModelProto(), [type for _, _, type in pieces]
    for piece, score, type in pieces:
        proto.pieces.add(piece=piece, score=score, type=type)
    trainer = proto.trainer_spec
    trainer.model_type = trainer.UNIGRAM if is_unigram else trainer.BPE
    trainer.byte_fallback, trainer.vocab_size = Piece.BYTE in types, len(pieces)
    _set_role(proto, "unk", types.index(Piece.UNKNOWN))
    _set_rules(proto, rules)
    return SentencePieceTokenizer(proto.SerializeToString())


def from_trained(data: bytes, score_step: float | None, decoding: dict[str, str]) -> SentencePieceTokenizer:
    """The trainer's model, with its scores rounded to a step, and with replacements to make in decoding."""
    proto = schema.ModelProto.FromString(data)
    if score_step:
        for piece in proto.pieces:
            piece.score = round(piece.score / score_step) * score_step
    if decoding:
        flags: dict[str, Any] = dict.fromkeys(_FLAGS, False)
        denormalizer = sentencepiece.SentencePieceNormalizer(norm_map=list(decoding.items()), **flags)
        proto.denormalizer_spec.ParseFromString(denormalizer.serialized_normalizer_spec())
    return SentencePieceTokenizer(proto.SerializeToString())


def build_byte_model() -> SentencePieceTokenizer:
    """A model in which every character falls back to bytes. The format demands an unknown piece too."""
    pieces = [(token, 0.0, Piece.BYTE) for token in BYTE_TOKENS]
    return from_pieces([*pieces, ("<unk>", 0.0, Piece.UNKNOWN)], False, SentencePieceRules())


def with_roles_inside(tokenizer: Tokenizer) -> SentencePieceTokenizer:
    """So that the library's `eos_id()` and `add_eos` mean what `roles` does."""
    proto = schema.ModelProto.FromString(tokenizer.model_bytes())
    for role in ("bos", "eos", "pad"):
        if (name := tokenizer.roles.get(role)) in tokenizer.special_tokens:
            _set_role(proto, role, tokenizer.special_tokens[name])
    changed = SentencePieceTokenizer(proto.SerializeToString())
    changed.meta, changed.config = tokenizer.meta, tokenizer.config
    return changed


def _set_role(proto: Any, role: str, id: int) -> None:
    setattr(proto.trainer_spec, f"{role}_piece", proto.pieces[id].piece)
    setattr(proto.trainer_spec, f"{role}_id", id)


def _set_rules(proto: Any, rules: SentencePieceRules) -> None:
    proto.normalizer_spec.precompiled_charsmap = rules.charsmap
    for flag in _FLAGS:
        setattr(proto.normalizer_spec, flag, getattr(rules, flag))


def _read(proto: Any) -> Model:
    trainer = proto.trainer_spec
    vocab: list[str] = []
    scores: list[float] = []
    by_type: dict[int, dict[str, int]] = defaultdict(dict)
    for piece in proto.pieces:
        if piece.type != Piece.NORMAL:
            by_type[piece.type][piece.piece] = len(vocab)
        vocab.append(piece.piece)
        scores.append(piece.score)
    special = by_type[Piece.UNKNOWN] | by_type[Piece.CONTROL]
    rules = SentencePieceRules(
        proto.normalizer_spec.precompiled_charsmap,
        whitespace_as_suffix=trainer.treat_whitespace_as_suffix,
        **{flag: getattr(proto.normalizer_spec, flag) for flag in _FLAGS},
    )
    shared: dict[str, Any] = {
        "vocab": vocab,
        "added_tokens": as_added_tokens(dict(sorted(special.items(), key=itemgetter(1)))),
        "normalizer": (rules,),
        "decoder": (replace(rules, charsmap=proto.denormalizer_spec.precompiled_charsmap),),
        "unk_id": min(by_type[Piece.UNKNOWN].values()),
        "fuse_unk": True,
        "byte_fallback": trainer.byte_fallback,
        "symbols": tuple(by_type[Piece.USER_DEFINED]),
        "disabled": tuple(by_type[Piece.UNUSED]),
    }
    if trainer.model_type == trainer.UNIGRAM:
        return Unigram(scores=scores, **shared)
    if trainer.model_type == trainer.BPE:
        return BPE(scores=scores, **shared)
    return CharLevel(**shared) if trainer.model_type == trainer.CHAR else WordLevel(**shared)


def _rewrite(data: bytes, old: Model, new: Model) -> bytes:
    """The file that `old` was read from, with the tokens and the normalizer of `new`."""
    proto = schema.ModelProto.FromString(data)
    proto.DiscardUnknownFields()  # Such as self-test samples, which older libraries would hold it to.
    tokens, scores = new.tokens, new.scores_by_id()
    types = {
        **dict.fromkeys(new.fallback_tokens, Piece.BYTE),
        **dict.fromkeys(new.symbols, Piece.USER_DEFINED),
        **dict.fromkeys(new.disabled, Piece.UNUSED),
        **{
            name: Piece.UNKNOWN if id == new.unk_id else Piece.CONTROL
            for name, id in new.special_tokens.items()
        },
    }
    # Writing a large vocabulary again is slow, and most changes only append to it.
    kept = len(old.vocab)
    same_types = new.symbols == old.symbols and new.disabled == old.disabled
    if not same_types or tokens[:kept] != old.vocab or scores[:kept] != old.scores_by_id():
        kept = 0
        del proto.pieces[:]
    for token, score in zip(tokens[kept:], scores[kept:], strict=True):
        proto.pieces.add(piece=token, score=score, type=types.get(token))
    trainer = proto.trainer_spec
    trainer.vocab_size = len(tokens)
    for role in ("unk", "bos", "eos", "pad"):
        setattr(trainer, f"{role}_id", new.special_tokens.get(getattr(trainer, f"{role}_piece"), -1))
    _set_rules(proto, new.sentencepiece_rules or SentencePieceRules())
    return bytes(proto.SerializeToString())
