"""BERT's `vocab.txt`: a token on each line, and nothing about how text is normalized."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tokbench.corpus.reading import read_text
from tokbench.errors import TokbenchError
from tokbench.tokenizers.model import WordPiece, as_added
from tokbench.tokenizers.readers.vocab_files import surrounding_step
from tokbench.tokenizers.side_files import read_side_files
from tokbench.tokenizers.steps import Named

_SPECIAL_TOKENS = ("[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]")
# These classes cut words with a dictionary or a morphological analyser before they look them up.
_OWN_SEGMENTERS = ("bertjapanese", "roformer", "cpmant")


def read_vocab_txt(path: Path) -> WordPiece:
    # Some tokens are white space of other sorts, such as U+2028.
    vocab = [line.strip(" \t") for line in read_text(path).rstrip(" \t\n").split("\n")]
    side = read_side_files(path.parent)
    if side.family in _OWN_SEGMENTERS:
        raise TokbenchError(f'{path} is for "{side.family}", which cuts words with a library of its own.')
    roles = {role: name for role, name in side.config.roles.items() if name}
    if roles.get("unk", "[UNK]") not in vocab:
        raise TokbenchError(f"{path} is not a WordPiece vocabulary: no line of it is [UNK].")
    return bert_model(vocab, roles, side.settings)


def bert_model(vocab: list[str], roles: Mapping[str, str], settings: Mapping[str, Any]) -> WordPiece:
    """`settings` are those of transformers' BertTokenizer. Where they name no case, the tokens show it."""
    ids = dict(zip(vocab, range(len(vocab)), strict=True))
    is_cased = any(re.fullmatch("[A-Z][a-z]*", token) for token in vocab)
    normalizer = {
        "clean_text": True,
        "handle_chinese_chars": settings.get("tokenize_chinese_chars", True),
        "strip_accents": settings.get("strip_accents"),
        "lowercase": settings.get("do_lower_case", not is_cased),
    }
    return WordPiece(
        vocab=vocab,
        added_tokens=as_added(
            {name: ids[name] for name in (*_SPECIAL_TOKENS, *roles.values()) if name in ids}
        ),
        unk_id=ids[roles.get("unk", "[UNK]")],
        subword_prefix="##",
        normalizer=(Named("BertNormalizer", normalizer),),
        pre_tokenizer=(Named("BertPreTokenizer"),),
        post_processor=surrounding_step(ids, roles.get("cls", "[CLS]"), roles.get("sep", "[SEP]"), "Bert"),
        decoder=(Named("WordPiece", {"prefix": "##", "cleanup": True}),),
    )
