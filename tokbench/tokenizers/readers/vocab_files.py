"""Vocabularies that come without their steps, which the model's class supplies.

`vocab.json` with `merges.txt` is a byte-level BPE. `vocab.txt`, with a token on each line, is BERT's.
"""

import base64
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from tokbench.corpus import read_text
from tokbench.engine import patterns
from tokbench.errors import TokbenchError
from tokbench.tokenizers.alphabet import from_alphabet
from tokbench.tokenizers.byte_level import make_byte_level_steps
from tokbench.tokenizers.model import BPE, AddedToken, WordPiece, as_added_tokens, list_by_id
from tokbench.tokenizers.readers.known_ranks import recognise
from tokbench.tokenizers.side_files import SideFiles, read_side_files
from tokbench.tokenizers.steps import NFC, ByteLevel, Named, Replace, Split, substitute

# What transformers, OpenAI and fairseq call the two files.
MERGES_NAMES = {"vocab.json": "merges.txt", "encoder.json": "vocab.bpe"}
_WORD_END = "</w>"
_CLIP_WORDS = r"<\|startoftext\|>|<\|endoftext\|>|'s|'t|'re|'ve|'m|'ll|'d|\p{L}+|\p{N}|[^\s\p{L}\p{N}]+"
_TOKENS_SAMPLED = 2000
# Room for bytes and special tokens, which no merge makes.
_MOST_UNMERGED = 5000
_BERT_SPECIAL_TOKENS = ("[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]")
# These classes cut words with a dictionary or a morphological analyser before they look them up.
_OWN_SEGMENTERS = ("bertjapanese", "roformer", "cpmant")


def read_vocab_and_merges(ids: dict[str, int], path: Path, pattern: str | None) -> BPE:
    vocab, merges = list_by_id(ids, ""), _read_merges(path)
    side = read_side_files(path.parent)
    made = {left + right for left, right in merges}
    if missing := made - ids.keys():
        raise TokbenchError(
            f'The merges beside {path} make "{min(missing)}", which it lacks. Are the two files one model\'s?'
        )
    if not made or 2 * len(made) < len(ids) - _MOST_UNMERGED:
        raise TokbenchError(f"The merges beside {path} make few of its tokens. Was their file cut short?")
    added = _find_special_tokens(ids, made, side)
    model = BPE(vocab=vocab, merges=merges, added_tokens=added, decoder=(ByteLevel(),))
    if side.family == "clip" or f"Ġ{_WORD_END}" in ids:
        return _as_clip(model)
    if "Ġ" not in ids:
        raise TokbenchError(
            f"{path} is not byte-level, so only its model's own code knows how to cut text for it. "
            "Load the model's tokenizer.json, if it has one."
        )
    split, composes = (patterns.resolve(pattern), False) if pattern else _find_split(model, side, path)
    return replace(
        model,
        normalizer=(NFC,) if composes else (),
        pre_tokenizer=make_byte_level_steps(split, bool(side.settings.get("add_prefix_space"))),
        post_processor=_surround_with(ids, "<s>", "</s>") if side.family in ("roberta", "bart") else (),
    )


def _surround_with(ids: dict[str, int], first: str, last: str, type: str = "Roberta") -> tuple[Named, ...]:
    """The post-processor with which transformers puts these two tokens around a text, if both exist."""
    if not (first in ids and last in ids):
        return ()
    options: dict[str, Any] = {"cls": [first, ids[first]], "sep": [last, ids[last]]}
    if type == "Roberta":
        options |= {"trim_offsets": True, "add_prefix_space": False}
    return (Named(f"{type}Processing", options),)


def _read_merges(vocab_path: Path) -> list[tuple[str, ...]]:
    """`tokenizers` puts a prefix of the user's choice before both names."""
    names = [vocab_path.name.replace(*pair) for pair in MERGES_NAMES.items() if pair[0] in vocab_path.name]
    path = vocab_path.with_name(names[0] if names else "merges.txt")
    if not path.is_file():
        raise TokbenchError(f"{vocab_path} holds only a vocabulary. It needs {path.name} beside it.")
    merges: list[tuple[str, ...]] = []
    for number, line in enumerate(read_text(path).split("\n"), 1):
        pair = tuple(line.split())
        if len(pair) == 2 and not line.startswith("#version:"):
            merges.append(pair)
        elif pair and not line.startswith("#version"):
            raise TokbenchError(f"{path}, line {number}: a merge is two tokens with a space between them.")
    return merges


def _find_special_tokens(ids: dict[str, int], made: set[str], side: SideFiles) -> tuple[AddedToken, ...]:
    """Those that the settings name, or else the tokens in brackets that no merge leads to."""
    listed = {name: AddedToken(0, name) for name in side.config.roles.values() if name}
    listed |= {token.content: token for token in reversed(side.tokens)}
    if not listed:
        markers = (name for name in ids.keys() - made if re.fullmatch(r"<[^<]+>|\[.+\]", name))
        listed = {name: AddedToken(0, name) for name in markers}
    names = sorted(listed.keys() & ids.keys(), key=ids.__getitem__)
    return tuple(replace(listed[name], id=ids[name]) for name in names)


def _find_split(model: BPE, side: SideFiles, path: Path) -> tuple[patterns.Patterns, bool]:
    """The split, and whether text is put into NFC first."""
    if side.family.startswith("qwen"):
        return patterns.resolve("qwen35" if side.family.startswith("qwen35") else "qwen"), True
    if _fits_gpt2(model):
        return patterns.resolve("gpt2"), False
    lines = [(base64.b64encode(from_alphabet(token)), b"%d" % id) for token, id in model.ordinary_ids.items()]
    if known := recognise(lines):
        return (known.pattern,), known.composes
    raise TokbenchError(
        f"{path} holds no split pattern, and has tokens that GPT-2's would never give. Load the model's "
        f"tokenizer.json, or give the split with --pattern: {patterns.CHOICES}."
    )


def _fits_gpt2(model: BPE) -> bool:
    """Later splits join a bracket to the word after it, and punctuation to a line end. GPT-2's never does."""
    common = (from_alphabet(left + right) for left, right in model.merges[:_TOKENS_SAMPLED])
    return not any(re.match(rb" ?[.,;:()_]+[A-Za-z\n]", token) for token in common)


def _as_clip(model: BPE) -> BPE:
    return replace(
        model,
        word_suffix=_WORD_END,
        unk_id=model.ids.get("<|endoftext|>"),
        normalizer=(NFC, substitute(r"\s+", " "), Named("Lowercase")),
        pre_tokenizer=(Split(_CLIP_WORDS, "Removed", invert=True), ByteLevel()),
        post_processor=_surround_with(model.ids, "<|startoftext|>", "<|endoftext|>"),
        decoder=(ByteLevel(), Replace(_WORD_END, " "), substitute(r" \z", "")),
    )


def read_vocab_txt(path: Path) -> WordPiece:
    # Some tokens are white space of other sorts, such as U+2028.
    vocab = [line.strip(" \t") for line in read_text(path).rstrip(" \t\n").split("\n")]
    side = read_side_files(path.parent)
    if side.family in _OWN_SEGMENTERS:
        raise TokbenchError(f'{path} is for "{side.family}", which cuts words with a library of its own.')
    roles = {role: name for role, name in side.config.roles.items() if name}
    if roles.get("unk", "[UNK]") not in vocab:
        raise TokbenchError(f"{path} is not a WordPiece vocabulary: no line of it is [UNK].")
    return build_bert_model(vocab, roles, side.settings)


def build_bert_model(vocab: list[str], roles: Mapping[str, str], settings: Mapping[str, Any]) -> WordPiece:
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
        added_tokens=as_added_tokens(
            {name: ids[name] for name in (*_BERT_SPECIAL_TOKENS, *roles.values()) if name in ids}
        ),
        unk_id=ids[roles.get("unk", "[UNK]")],
        subword_prefix="##",
        normalizer=(Named("BertNormalizer", normalizer),),
        pre_tokenizer=(Named("BertPreTokenizer"),),
        post_processor=_surround_with(ids, roles.get("cls", "[CLS]"), roles.get("sep", "[SEP]"), "Bert"),
        decoder=(Named("WordPiece", {"prefix": "##", "cleanup": True}),),
    )
