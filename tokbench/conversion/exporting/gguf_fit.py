"""Which of llama.cpp's tokenizers, if any, gives a tokenizer's ids."""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import accumulate

from tokbench.conversion.exporting.edge_cases import EDGE_CASES
from tokbench.display import excerpt
from tokbench.engine import patterns
from tokbench.tokenizers import Tokenizer
from tokbench.tokenizers.byte_level import find_plain_split
from tokbench.tokenizers.llama_cpp import BY_NAME, PRE_TOKENIZERS, PreTokenizer
from tokbench.tokenizers.model import BPE, SPACE_MARK, Inexact, Model, Unigram, WordLevel
from tokbench.tokenizers.steps import NFC, SentencePieceRules

# In llama.cpp's stand-ins for these only A to Z have case, and in build 9222 a mark is no part of a word.
APPROXIMATED = (patterns.O200K,), (patterns.TEKKEN,)
_CUT_BY_STAND_IN = r"\p{L}\p{M}|[^\P{Lu}A-Z][A-Z]"
_SINGLE_DIGIT_LINES = (r"[^\r\n\p{N}]+[\r\n]*|[\r\n]+|\p{N}{1,1}",)
# superbpe makes fewer cuts than these, but no token of `superword` spans one of the others.
_SUPERWORD_SPLITS = patterns.LINES, (patterns.LINES_IN_ONE,), _SINGLE_DIGIT_LINES
_EXACT_NAMES = "gpt2, cl100k, qwen, qwen35 or deepseek"


@dataclass
class Fit:
    # GGUF's `tokenizer.ggml.model`.
    type: str
    # A byte-level BPE has a `pre_tokenizer`, and a SentencePiece model has `rules`.
    pre_tokenizer: PreTokenizer | None = None
    rules: SentencePieceRules | None = None
    # The tokens at which llama.cpp must cut text before it does anything else.
    symbols: tuple[str, ...] = ()
    # Where llama.cpp is known to differ, and a way to free a text of that.
    caveats: dict[str, Callable[[str], str]] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.pre_tokenizer.names[0] if self.pre_tokenizer else "default"

    def warn(self, caveat: str, avoid: Callable[[str], str] = str) -> None:
        self.caveats[caveat] = avoid

    def make_comparable(self, text: str) -> str:
        for avoid in self.caveats.values():
            text = avoid(text)
        return text


def find_fit(tokenizer: Tokenizer) -> Fit:
    model = tokenizer.model
    if model and model.sentencepiece_rules:
        return _fit_sentencepiece(model, model.sentencepiece_rules)
    if isinstance(model, BPE) and model.normalizer in ((), (NFC,)):
        split = find_plain_split(model)
        if split is not None:
            return _fit_byte_level(tokenizer, model, split)
    raise Inexact(
        "llama.cpp follows only byte-level BPE and SentencePiece models exactly. Name the model's "
        "tokenizer.model if it has one, or train bpe, superword or sp-bpe"
    )


def _fit_byte_level(tokenizer: Tokenizer, model: BPE, split: patterns.Patterns) -> Fit:
    same = [BY_NAME["superbpe"]] if split in _SUPERWORD_SPLITS else []
    same += [each for each in PRE_TOKENIZERS if split in (each.split, patterns.fuse(each.split))]
    if not same:
        raise _NoSuchSplit(split)
    fit = Fit("gpt2", min(same, key=lambda each: each.ignore_merges != model.ignore_merges))
    if split in APPROXIMATED:
        _check_stand_in(tokenizer, fit.name)
        fit.warn("It only approximates this split: ids can differ at combining marks and non-ASCII capitals.")
    if split == _SINGLE_DIGIT_LINES:
        fit.warn("It doesn't cut between digits other than 0 to 9, so ids can differ in a run of those.")
    if split == patterns.DEEPSEEK:
        fit.warn('Older builds of llama.cpp, such as 9222, can give other ids next to a "~".', _without("~"))
    if model.normalizer:
        caveat = "llama.cpp doesn't put text into NFC, so its ids are the same only for text that is."
        fit.warn(caveat, partial(unicodedata.normalize, "NFC"))
    return fit


def _without(characters: str) -> Callable[[str], str]:
    return partial(re.compile(f"[{characters}]").sub, "")


def _check_stand_in(tokenizer: Tokenizer, name: str) -> None:
    import regex

    if found := regex.search(_CUT_BY_STAND_IN, b"\n".join(tokenizer.token_bytes).decode(errors="replace")):
        raise Inexact(
            f"llama.cpp doesn't have its split. The nearest, {name}, would cut its tokens at "
            f'"{excerpt(found[0])}". Train with --set split=qwen35, which also keeps marks on their letters'
        )


class _NoSuchSplit(Inexact):
    """Finding the nearest takes a moment, so that waits until somebody reads the message."""

    def __str__(self) -> str:
        def cuts(split: patterns.Patterns) -> set[int]:
            return set(accumulate(map(len, patterns.split_text("\n".join(EDGE_CASES), split))))

        own = cuts(self.args[0])
        nearest = min(PRE_TOKENIZERS, key=lambda each: len(own ^ cuts(each.split)))
        return (
            f"llama.cpp doesn't have its split. The nearest is {nearest.names[0]}. "
            f"Train bpe with --set split={_EXACT_NAMES}, or superword with its default split"
        )


def _fit_sentencepiece(model: Model, rules: SentencePieceRules) -> Fit:
    from tokbench.tokenizers.sp_portable import ESCAPES, only_escapes

    marks_otherwise = rules.whitespace_as_suffix or not rules.escape_whitespaces
    if isinstance(model, WordLevel) or model.disabled or marks_otherwise:
        raise Inexact("llama.cpp has no model of words, no disabled pieces, and marks spaces in only one way")
    escapes = only_escapes(rules)
    if escapes:
        rules = replace(rules, charsmap=b"")
    # A single character stays whole without being user-defined, unless normalisation could change it.
    symbols = tuple(symbol for symbol in model.symbols if len(symbol) > 1 or rules.charsmap)
    if rules.add_dummy_prefix and symbols:
        raise Inexact("llama.cpp would put a space after each of its user-defined symbols")
    fit = Fit(_choose_type(model, rules), rules=rules, symbols=symbols)
    if escapes:
        caveat = f"llama.cpp doesn't escape {SPACE_MARK} and U+E000, so text that holds them gets other ids."
        fit.warn(caveat, _without("".join(ESCAPES)))
    if fit.type == "plamo2":
        fit.warn("llama.cpp drops a byte order mark at the start of a text.", _without(f"\ufeff{SPACE_MARK}"))
    return fit


def _choose_type(model: Model, rules: SentencePieceRules) -> str:
    if not model.byte_fallback:
        if isinstance(model, BPE):
            raise Inexact("llama.cpp's BPE over characters needs byte fallback")
        if rules.add_dummy_prefix != rules.remove_extra_whitespaces:
            raise Inexact(
                "llama.cpp's Unigram takes add_dummy_prefix and remove_extra_whitespaces only together"
            )
        return "t5"
    if rules.charsmap or rules.remove_extra_whitespaces:
        raise Inexact("llama.cpp normalises no text for a model with byte fallback")
    if isinstance(model, Unigram) and rules.add_dummy_prefix:
        raise Inexact("llama.cpp's Unigram with byte fallback puts no space before a text")
    return "plamo2" if isinstance(model, Unigram) else "llama"
