"""A model's added tokens, normalizer and pre-tokenizer, as the engine's stages and a split.

Where a model writes each space as ▁, the engine writes each ▁ as a space instead, in the text and in the
tokens. That comes to the same, and leaves most text as it is.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np

from tokbench.engine import automaton, patterns, unicode
from tokbench.engine.stages import spaces
from tokbench.engine.stages.charsmap import Charsmap
from tokbench.engine.stages.clusters import Normalizer
from tokbench.engine.stages.editing import Stage, edit_strings
from tokbench.engine.stages.literals import AS_TEXT, Added, AddedTokens, Replacements
from tokbench.tokenizers import tokenizer_json
from tokbench.tokenizers.byte_level import NotCompiledError, read_pattern, read_split, require
from tokbench.tokenizers.model import SPACE_MARK, AddedToken, Model, WordPiece
from tokbench.tokenizers.steps import ByteLevel, Named, Prepend, Replace, SentencePieceRules, Split, Step

StepOptions = Mapping[str, Any]
OpenNormalizer = Callable[[Sequence[Step]], Callable[[str], str]]

_BY_CLUSTER = {"NFC", "NFD", "NFKC", "NFKD", "Lowercase", "StripAccents", "BertNormalizer", "Precompiled"}
_MARK_SPACES = Replace(" ", SPACE_MARK)
# BERT's own lists. Its punctuation is that of an older Unicode, with ASCII's symbols.
_BERT_HAN = "\u4e00-\u9fff\u3400-\u4dbf\U00020000-\U0002a6df\U0002a700-\U0002b81f\U0002b920-\U0002ceaf"
_BERT_HAN += "\uf900-\ufaff\U0002f800-\U0002fa1f"
_ONCE_PUNCTUATION = "$+<=>^`|~\u166d\U000111c9"


def open_normalizer(steps: Sequence[Step]) -> Callable[[str], str]:
    """These steps, as tokenizers runs them."""
    normalize: Callable[[str], str] = tokenizer_json.open_steps(
        normalizer=tuple(steps)
    ).normalizer.normalize_str
    return normalize


class CompiledSteps:
    """Raises `NotCompiledError` for steps that only their library can run."""

    def __init__(self, model: Model, open_normalizer: OpenNormalizer) -> None:
        self._model = model
        self.split: patterns.Patterns = ()
        self.is_byte_level = self.marks_spaces = self.drops_spaces = self.is_sentencepiece = False
        self._isolated = ""  # Characters that the normalizer would put spaces around.
        # What runs before the normalized added tokens are matched, and what runs after.
        self._normalizer: list[Stage] = []
        self._spacing: list[Stage] = []
        for is_unicode, group in groupby(model.normalizer, _goes_by_cluster):
            if is_unicode:
                require(not self.marks_spaces)
                steps = list(map(self._without_padding, group))
                by_grapheme = any(isinstance(step, Named) and step.type == "Precompiled" for step in steps)
                self._normalizer.append(Normalizer(open_normalizer(steps), by_grapheme))
            else:
                for step in group:
                    self._add_normalizer(step)
        self._add_pre_tokenizer(model.pre_tokenizer)
        require(automaton.is_compiled(self.split))

    def stages(self, special: bool) -> list[Stage]:
        before = self._match([token for token in self._model.added_tokens if not token.normalized], special)
        after = self._match([token for token in self._model.added_tokens if token.normalized], special)
        return [*before, *self._normalizer, *after, *self._spacing]

    def spell(self, tokens: Sequence[str]) -> list[str]:
        """Tokens of characters as they stand in the engine's text. One that can't stand there is empty."""
        if not self.marks_spaces:
            return list(tokens)
        return ["" if " " in token else token.replace(SPACE_MARK, " ") for token in tokens]

    def keep_whole(self, tokens: Sequence[Added]) -> None:
        """Match these tokens last, in the text as the model gets it."""
        self._spacing.append(AddedTokens(tokens))

    def _match(self, tokens: list[AddedToken], special: bool) -> list[Stage]:
        if not any(special or not token.special for token in tokens):
            return []
        require(not any(token.single_word for token in tokens))
        names = [token.content.encode() for token in tokens]
        if tokens[0].normalized:
            require(not (self._isolated and re.search(f"[{self._isolated}]", b"".join(names).decode())))
            require(not (self.marks_spaces and any(token.lstrip or token.rstrip for token in tokens)))
            names = edit_strings(names, self._normalizer)
        require(all(0 < len(name) < 1 << 16 for name in names) and len(set(names)) == len(names))
        # The library would still match a token in the white space that another has taken.
        takes_spaces = any(token.rstrip for token in tokens)
        require(not (takes_spaces and any(name.decode()[0].isspace() for name in names)))
        rules = [
            Added(name, token.id if special or not token.special else AS_TEXT, token.lstrip, token.rstrip)
            for name, token in zip(names, tokens, strict=True)
        ]
        return [AddedTokens(rules)]

    def _without_padding(self, step: Step) -> Step:
        """Splitting at each Han character is quicker than putting spaces around it."""
        if not (isinstance(step, Named) and step.options.get("handle_chinese_chars")):
            return step
        require(step is self._model.normalizer[-1] and isinstance(self._model, WordPiece))
        self._isolated = _BERT_HAN
        return Named(step.type, {**step.options, "handle_chinese_chars": False})

    def _add_normalizer(self, step: Step) -> None:
        model, stages = self._model, self._normalizer
        require(not self.marks_spaces or step == Prepend(SPACE_MARK))
        match step:
            case SentencePieceRules():
                self._add_sentencepiece(step)
            case ByteLevel() if step is model.normalizer[-1]:
                require(not any(token.normalized for token in model.added_tokens))
                self.is_byte_level = True
            case Prepend(" "):
                stages.append(spaces.add_prefix)
            case Prepend("▁") if self.marks_spaces or model.normalizer[-2:] == (step, _MARK_SPACES):
                stages.append(spaces.add_prefix)
            case Replace(" ", "▁", is_regex=False):
                stages.append(self._mark_spaces())
            case Replace(is_regex=False) if step.pattern:
                stages.append(Replacements({step.pattern: step.content}))
            case Replace(" {2,}", " "):
                stages.append(spaces.collapse)
            case Replace(" {2,}", "▁") if step is model.normalizer[-1] and _is_metaspace(model.pre_tokenizer):
                require(not any(token.normalized for token in model.added_tokens))
                stages.append(spaces.collapse)
            case Named("Strip", options):
                stages.append(partial(spaces.strip, left=options["strip_left"], right=options["strip_right"]))
            case _:
                raise NotCompiledError

    def _add_sentencepiece(self, rules: SentencePieceRules) -> None:
        stages, symbols = self._normalizer, [symbol.encode() for symbol in self._model.symbols]
        trims = rules.remove_extra_whitespaces
        # The library keeps spaces inside a symbol or a replacement, and prefixes text that it deleted.
        require(not rules.whitespace_as_suffix and not (trims and any(b" " in symbol for symbol in symbols)))
        self.is_sentencepiece = True
        if rules.charsmap:
            charsmap = Charsmap(rules.charsmap, symbols)
            deletes = b"\0\0" in b"\0" + charsmap.replacements
            require(b"  " not in charsmap.replacements if trims else not (deletes and rules.add_dummy_prefix))
            stages.append(charsmap)
        if trims:
            stages += [spaces.collapse, partial(spaces.strip, ascii_only=True)]
        if rules.add_dummy_prefix:
            stages.append(spaces.add_prefix)
        if rules.escape_whitespaces:
            stages.append(self._mark_spaces())
        if trims:  # At the end, a real ▁ goes too.
            stages.append(partial(spaces.strip, left=False, ascii_only=True))

    def _mark_spaces(self) -> Stage:
        self.marks_spaces = True
        return Replacements({SPACE_MARK: " "})

    def _add_pre_tokenizer(self, steps: tuple[Step, ...]) -> None:
        if isinstance(self._model, WordPiece):
            require(not (self.marks_spaces or self.is_byte_level))
            self.split, self.drops_spaces = (_split_words(steps, self._isolated),), True
            return
        match steps:
            case _ if self.is_byte_level:
                # These patterns see the bytes' stand-ins, among which only ASCII digits are themselves.
                self.split = tuple(map(read_pattern, steps))
                require(all(re.fullmatch(r"(\[0-9\]|[(){}?:!,+\d])+", pattern) for pattern in self.split))
            case [] | [Split(" ", is_regex=False, invert=False)] if self.marks_spaces:
                pass  # There is no space left to split at.
            case [Named("Metaspace", options)]:
                self._add_metaspace(options)
            case [Named("WhitespaceSplit"), Named("Metaspace", options)] if not self.marks_spaces:
                require(options.get("split", True) and read_prefix_scheme(options) == "always")
                require(SPACE_MARK.encode() not in edit_strings([SPACE_MARK.encode()], self._normalizer)[0])
                others = map(chr, np.flatnonzero(spaces.flag_spaces()))
                self._spacing.append(Replacements({other: " " for other in others if other != " "}))
                self._spacing += [spaces.collapse, spaces.strip]
                self.drops_spaces = True
                self._add_metaspace(options)
            case [*splits, ByteLevel() as last] if not self.marks_spaces:
                self.is_byte_level = True
                self.split = read_split(splits, last)
                if last.add_prefix_space:
                    require(not splits)
                    self._spacing.append(partial(spaces.add_prefix, if_missing=True))
            case _:
                require(not self.marks_spaces)
                self.split = tuple(map(read_pattern, steps))

    def _add_metaspace(self, options: StepOptions) -> None:
        scheme = read_prefix_scheme(options)
        # "first" goes by the place in the original text, which a normalizer may have taken out.
        require(options["replacement"] == SPACE_MARK and not (scheme == "first" and self._normalizer))
        self._spacing.append(self._mark_spaces())
        if scheme != "never":
            self._spacing.append(partial(spaces.add_prefix, if_missing=True, first_only=scheme == "first"))
        if options.get("split", True):
            self.split = (" [^ ]*|[^ ]+",)


def read_prefix_scheme(metaspace: StepOptions) -> str:
    """Older files have only `add_prefix_space`."""
    if not metaspace.get("add_prefix_space", True):
        return "never"
    return str(metaspace.get("prepend_scheme", "always"))


def _goes_by_cluster(step: Step) -> bool:
    return isinstance(step, Named) and step.type in _BY_CLUSTER


def _is_metaspace(steps: tuple[Step, ...]) -> bool:
    return len(steps) == 1 and isinstance(steps[0], Named) and steps[0].type == "Metaspace"


def _split_words(steps: tuple[Step, ...], isolated: str) -> str:
    """BERT's split, but a word keeps the white space before it, which the encoder then passes over."""
    match steps:
        case [Named("BertPreTokenizer")]:
            repeat = "+"
        case [Named("BertPreTokenizer"), Split(pattern, "Isolated")] if re.fullmatch(r"\.\{1,\d+\}", pattern):
            repeat = pattern[1:]
        case _:
            raise NotCompiledError
    isolated += "".join(f"\\x{{{ord(char):X}}}" for char in _list_bert_punctuation())
    return rf"\s*(?:[{isolated}]|[^\s{isolated}]{repeat})|\s+"


def _list_bert_punctuation() -> list[str]:
    from tokenizers.pre_tokenizers import BertPreTokenizer

    candidates = [*map(chr, np.flatnonzero(unicode.as_table(unicode.with_property("P")))), *_ONCE_PUNCTUATION]
    # Doubled, any other character would be one word.
    words = BertPreTokenizer().pre_tokenize_str(" ".join(2 * char for char in candidates))
    return sorted({word for word, _ in words if len(word) == 1})
