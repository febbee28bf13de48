"""SentencePiece's own `.model` and `.vocab`, and a `.meta.json` if there is a configuration to keep."""

from collections.abc import Sequence
from functools import partial

from tokbench.conversion.exporting.target import Opened, Target, place_files
from tokbench.tokenizers import Config, Tokenizer
from tokbench.tokenizers.alphabet import BYTE_ALPHABET
from tokbench.tokenizers.model import CharLevel, Inexact

_ENDINGS = (".vocab", ".meta.json", ".model")


def _is_bytes(tokenizer: Tokenizer) -> bool:
    return tokenizer.model is not None and tokenizer.model.tokens == list(BYTE_ALPHABET)


def _check(tokenizer: Tokenizer) -> None:
    model = tokenizer.model
    if isinstance(model, CharLevel) and not model.fuse_unk:
        raise Inexact("SentencePiece makes one token of a run of unknown characters. Train sp-char for that")
    if tokenizer.library_name != "sentencepiece" and not _is_bytes(tokenizer):
        raise Inexact(
            "SentencePiece has its own way to normalise and cut text, and can't follow another library's. "
            "Name a SentencePiece .model file, or train sp-bpe or sp-unigram"
        )


def _convert(tokenizer: Tokenizer) -> list[bytes]:
    from tokbench.tokenizers.sp import build_byte_model, with_roles_inside

    if _is_bytes(tokenizer):
        tokenizer = build_byte_model()
    is_configured = tokenizer.config != Config()
    exported = with_roles_inside(tokenizer) if is_configured else tokenizer
    vocab, meta, model_file = exported.saved_files("export").values()
    return [vocab, meta if is_configured else b"", model_file]


def _open(contents: Sequence[bytes]) -> Opened:
    import sentencepiece

    library = sentencepiece.SentencePieceProcessor(model_proto=contents[-1])
    return Opened(library.encode, library.decode, library.piece_to_id)


TARGET = Target(
    "sentencepiece",
    _convert,
    partial(place_files, endings=_ENDINGS),
    _open,
    runtime="SentencePiece",
    check=_check,
)
