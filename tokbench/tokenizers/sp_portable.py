"""Restate a SentencePiece model in the steps that a tokenizer.json has, so that it gives the same ids."""

import base64
import unicodedata
from collections import defaultdict
from dataclasses import replace
from functools import cache
from itertools import count
from typing import Any

import sentencepiece
from sentencepiece import sentencepiece_model_pb2

from tokbench.tokenizers.model import BPE, SPACE_MARK, Inexact, Model, Unigram, WordLevel
from tokbench.tokenizers.steps import (
    FUSE,
    Named,
    Prepend,
    Replace,
    SentencePieceRules,
    Split,
    Step,
    escape,
    match_any,
    substitute,
)

schema: Any = sentencepiece_model_pb2  # Its classes are made at import, where no type checker sees them.

# SentencePiece writes a space as ▁, so a real ▁ is escaped. The model itself holds the rules.
ESCAPES = {SPACE_MARK: "\ue000\ue001", "\ue000": "\ue000\ue000"}
_SMALL_CHARSMAP = 10_000

# Only an escaped ▁ that starts after whole pairs is one: the rest is a real U+E000 and a real U+E001.
_ESCAPED_MARK = r"\G(?:\uE000\uE000|[^\uE000])*+\K\uE000\uE001"


def check_portable(model: Model) -> None:
    if isinstance(model, WordLevel):
        raise Inexact("SentencePiece makes one token of a run of unknown words, which Hugging Face can't")
    if model.disabled:
        raise Inexact("some of its pieces are switched off, which tokenizer.json can't express")


def make_portable(model: Model) -> Model:
    check_portable(model)
    restated = _restate_unigram(model) if isinstance(model, Unigram) else _restate_bpe(model)
    return replace(
        restated,
        normalizer=(*_restate_normalizer(model), *restated.normalizer),
        decoder=tuple(_restate_decoder(model)),
        symbols=(),
    )


def _restate_bpe(model: Model) -> BPE:
    """A model of characters is a BPE with no merges."""
    ids, merges = model.ordinary_ids, []
    if isinstance(model, BPE) and (scores := model.scores):
        for token in sorted(ids, key=lambda token: -scores[ids[token]]):
            halves = ((token[:cut], token[cut:]) for cut in range(1, len(token)))
            merges += [(left, right) for left, right in halves if left in ids and right in ids]
    # No merges lead to a user's symbol: it is split off, and looked up whole.
    symbols = sorted((symbol for symbol in model.symbols if len(symbol) > 1), key=len, reverse=True)
    splits = (Split("|".join(map(escape, symbols))), _split_names(model, r"\z")) if symbols else ()
    return BPE(
        vocab=model.vocab,
        added_tokens=model.added_tokens,
        pre_tokenizer=splits,
        unk_id=model.unk_id,
        fuse_unk=True,
        byte_fallback=model.byte_fallback,
        merges=merges,
        ignore_merges=bool(symbols),
    )


def _restate_unigram(model: Unigram) -> Unigram:
    scores = model.scores_with_symbols()
    return replace(model, scores=scores, normalizer=_hide_names(model), pre_tokenizer=(_split_names(model),))


def _split_names(model: Model, ending: str = "") -> Split:
    """Hugging Face would match `<s>` or `<0x41>` in ordinary text. Cut such names where no token spans."""
    tokens = "\0".join([*model.ordinary_ids, *model.symbols])
    is_free = cache(lambda pair: pair not in tokens)
    tails = defaultdict(list)
    for name in [*model.special_tokens, *model.fallback_tokens]:
        cut = next((cut for cut in range(1, len(name)) if is_free(name[cut - 1 : cut + 1])), 1)
        tails[name[:cut]].append(escape(name[cut:]))
    heads = (f"{escape(head)}(?=(?:{'|'.join(rest)}){ending})" for head, rest in tails.items())
    return Split("|".join(heads), "MergedWithPrevious")


def _hide_names(model: Model) -> tuple[Step, ...]:
    """A cut would part a run of unknown characters, so those in special names become another unknown one."""
    known = set("".join([*model.ordinary_ids, *model.symbols]))
    unknown = set("".join(model.special_tokens)) - known
    if model.byte_fallback or not unknown:
        return ()
    stand_in = next(char for char in map(chr, count(0xE002)) if char not in known)
    return (substitute(match_any(unknown), stand_in),)


def _restate_normalizer(model: Model) -> list[Step]:
    spec, rules = _decompile(model.normalizer)
    if spec.whitespace_as_suffix:
        raise Inexact("it marks the ends of words, where tokenizer.json marks their beginnings")
    steps: list[Step]
    if rules == ESCAPES:
        steps = [Replace(plain, ESCAPES[plain]) for plain in ("\ue000", SPACE_MARK)]
    else:
        symbols = set(model.symbols)
        steps = _restate_rules({key: value for key, value in rules.items() if key not in symbols})
    space = SPACE_MARK if spec.escape_whitespaces else " "
    if spec.remove_extra_whitespaces:
        steps.append(substitute(rf"\A +|(?<= ) +|(?<![ {space}])[ {space}]+\z", ""))
    if spec.add_dummy_prefix:
        steps.append(Prepend(space))
    if spec.escape_whitespaces:
        steps.append(Replace(" ", space))
    return steps


def _restate_decoder(model: Model) -> list[Step]:
    spec, rules = _decompile(model.decoder)
    steps: list[Step] = [Replace(SPACE_MARK, " ")]
    if model.byte_fallback:
        steps.append(Named("ByteFallback"))
    steps.append(FUSE)
    if spec.add_dummy_prefix:
        steps.append(substitute(r"\A ", ""))
    if rules == {escaped: plain for plain, escaped in ESCAPES.items()}:
        return [*steps, substitute(_ESCAPED_MARK, SPACE_MARK), Replace("\ue000\ue000", "\ue000")]
    if rules:
        raise Inexact("it decodes by rules of its own, which tokenizer.json can't hold")
    return steps


def only_escapes(rules: SentencePieceRules) -> bool:
    """Whether the character map is that of tokbench's own kinds. Decompiling a Unicode one is slow."""
    return len(rules.charsmap) < _SMALL_CHARSMAP and _decompile((rules,))[1] == ESCAPES


def _decompile(steps: tuple[Step, ...]) -> tuple[SentencePieceRules, dict[str, str]]:
    """A SentencePiece model's one step, and what its character map replaces with what."""
    (step,) = steps
    assert isinstance(step, SentencePieceRules)
    if not step.charsmap:
        return step, {}
    spec = schema.NormalizerSpec(precompiled_charsmap=step.charsmap)
    return step, dict(sentencepiece.SentencePieceNormalizer(normalizer_spec=spec).decompile())


def _restate_rules(rules: dict[str, str]) -> list[Step]:
    """Apply NFKC-like rules as SentencePiece does: the longest one that matches, from left to right.

    Hugging Face's `Precompiled` goes by graphemes instead, and so drops some accents and composes too few.
    Here it sees one character at a time, and NFC composes just the sequences that a rule would match.
    """
    if not rules:
        return []
    sequences = [key for key in rules if len(key) > 1]
    between, inside = _find_spare_spaces(rules, sequences)
    singles = [(key, value) for key, value in rules.items() if len(key) == 1 and key not in between + inside]
    sentencepiece.set_min_log_level(2)  # The library would log the building of the table.
    table = sentencepiece.SentencePieceNormalizer(norm_map=singles).serialized_normalizer_spec()
    charsmap = schema.NormalizerSpec.FromString(table).precompiled_charsmap
    matched = r"[\s\S]"
    if sequences:
        # The look-ahead only saves time: few characters are the second of any sequence.
        matched = (
            rf"(?=[\s\S]{match_any({key[1] for key in sequences})}){_match_longest(sequences)}|{matched}"
        )
    return [
        substitute(match_any(between + inside), " "),
        substitute(rf"(?:{matched})\K", between),
        substitute(rf"(?<=[^{between}])(?=[^{between}])", inside),
        Named("Precompiled", {"precompiled_charsmap": base64.b64encode(charsmap).decode()}),
        Replace(inside, ""),
        Named("NFC"),
        Replace(between, ""),
    ]


def _find_spare_spaces(rules: dict[str, str], sequences: list[str]) -> tuple[str, str]:
    """Two characters that the rules turn into plain spaces, and that are thus free to serve as markers."""
    used = set("".join([*sequences, *rules.values()]))
    spare = [
        char
        for char in map(chr, range(0x2000, 0x200B))
        if rules.get(char) == " " and char not in used and unicodedata.is_normalized("NFC", char)
    ]
    if len(spare) < 2:
        raise Inexact("it normalises text by rules of its own, which Hugging Face would apply differently")
    return spare[0], spare[1]


def _match_longest(keys: list[str]) -> str:
    """A pattern for the longest of `keys`. Characters that the same endings follow share a class."""
    endings = defaultdict(list)
    for key in filter(None, keys):
        endings[key[0]].append(key[1:])
    starts = defaultdict(list)
    for start, rest in endings.items():
        starts[tuple(sorted(rest))].append(start)
    choices = "|".join(match_any(first) + _match_longest(list(rest)) for rest, first in starts.items())
    if not choices:
        return ""
    return f"(?:{choices})?" if "" in keys else f"(?:{choices})"
