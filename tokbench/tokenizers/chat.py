"""Chats become ids, and a mask that is 1 on the assistant's turns and their end token."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from tokbench.arrays import Offsets, TokenBatch, count_shared, lengths_of, offsets_of
from tokbench.corpus.chats import Chat, ChatError, as_chat
from tokbench.display import utf8
from tokbench.errors import TokbenchError
from tokbench.tokenizers.base import Tokenizer, compile_symbols
from tokbench.tokenizers.chat_template import EDGE, TYPED, ChatTemplate
from tokbench.tokenizers.loading import TokenizerLike, load
from tokbench.tokenizers.streaming import EncodedBlock


class EncodedChat(NamedTuple):
    text: str
    ids: list[int]
    mask: list[int]


def encode_chat(
    model: TokenizerLike,
    chat: Sequence[dict[str, Any]] | dict[str, Any],
    *,
    add_generation_prompt: bool = False,
) -> EncodedChat:
    """One chat through the tokenizer's template. `chat` is a list of messages, or a record that `pack` takes.

    The ids are those of transformers' `apply_chat_template`, except that a marker typed in a message is text.
    """
    encoder = ChatEncoder(load(model))
    try:
        parsed = as_chat(chat if isinstance(chat, dict) else {"messages": chat})
        for message in parsed.messages:
            utf8(message["content"])
        marked = encoder.renderer.mark(parsed, add_generation_prompt)
    except ChatError as error:
        raise TokbenchError(f"This chat can't be encoded: {error}") from None
    tokens = encoder.encode([marked])
    assert tokens.mask is not None
    return EncodedChat(marked.replace(EDGE, "").replace(TYPED, ""), tokens.ids.tolist(), tokens.mask.tolist())


class ChatRenderer:
    """A tokenizer's templates. As in transformers, a chat with tools takes `tool_use`, if there is one."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        if tokenizer.chat_template is None:
            raise TokbenchError(
                "This tokenizer has no chat template. Use a chat model's, train one with --chat chatml, "
                "or in Python give it one with tokenizer.with_config(chat_template=SOURCE)."
            )
        variables = {f"{role}_token": name for role, name in tokenizer.roles.items()}
        added = [token.content for token in tokenizer.list_added_tokens()]
        prepare = partial(
            ChatTemplate, variables=variables, special=list(tokenizer.special_tokens), added=added
        )
        self.default = prepare(tokenizer.chat_template)
        for_tools = tokenizer.config.chat_templates.get("tool_use")
        self.for_tools = prepare(for_tools) if for_tools else self.default

    def mark(self, chat: Chat, add_generation_prompt: bool = False) -> str:
        template = self.for_tools if chat.tools else self.default
        return template.mark(chat, add_generation_prompt)


class ChatEncoder:
    """Encodes what its `renderer` has marked."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self.tokenizer, self.renderer = tokenizer, ChatRenderer(tokenizer)
        self._template = self.renderer.default
        # The unknown token also stands for other text, so it can't be counted by its name.
        names = [name for name in self._template.frame_markers if name != tokenizer.roles.get("unk")]
        self._anchors = compile_symbols(names)
        self._sizes = np.maximum(tokenizer.token_lengths, 1)
        self._is_anchor = np.zeros(tokenizer.vocab_size, np.bool_)
        self._is_anchor[[id for name in names for id in tokenizer.encode(name, special=True)[-1:]]] = True

    def encode(self, marked: list[str]) -> EncodedBlock:
        sections = [chat.split(EDGE) for chat in marked]
        texts = list(map("".join, sections))
        tokens = self._encode_texts(texts)
        section_ends = offsets_of(lengths_of(list(chain.from_iterable(sections))))
        edges = np.delete(section_ends, offsets_of(lengths_of(sections)))
        places = self._find_tokens(texts, tokens, edges)
        changes = np.zeros(len(tokens.ids) + 1, np.int8)
        np.add.at(changes, places[::2], 1)
        np.add.at(changes, places[1::2], -1)
        mask = np.cumsum(changes[:-1], dtype=np.int8) > 0
        return EncodedBlock(tokens.ids, tokens.offsets, mask=mask.view(np.uint8))

    def _find_tokens(self, texts: list[str], tokens: TokenBatch, edges: Offsets) -> Offsets:
        """Edges in characters become edges in tokens. A token that lies across one belongs to the turn.

        A marker's place is known in both. The text from the last marker up to an edge is encoded by itself,
        and its tokens' bytes give the distance. The text's own would be wrong under a normalizer.
        """
        if not len(tokens.ids):
            return np.zeros_like(edges)
        joined, starts = "".join(texts), offsets_of(lengths_of(texts))
        in_text = np.array([match.start() for match in self._anchors.finditer(joined)], np.int64)
        in_ids = np.flatnonzero(self._is_anchor[tokens.ids])
        if not np.array_equal(in_text.searchsorted(starts), in_ids.searchsorted(tokens.offsets)):
            in_text = in_ids = in_ids[:0]  # The tokenizer matches its markers in a way of its own.
        in_text, in_ids = np.sort(np.append(in_text, starts)), np.sort(np.append(in_ids, tokens.offsets))
        anchors = np.maximum(in_text.searchsorted(edges) - 1, 0)

        distinct: dict[str, int] = {}
        spans = zip(in_text[anchors].tolist(), edges.tolist(), strict=True)
        numbers = [distinct.setdefault(joined[start:end], len(distinct)) for start, end in spans]
        leads = self._encode_texts(list(distinct))
        lead_sizes = np.diff(offsets_of(self._sizes[leads.ids])[leads.offsets])
        positions = offsets_of(self._sizes[tokens.ids])
        targets = positions[in_ids[anchors]] + lead_sizes[numbers]
        found = positions.searchsorted(targets)
        found[::2] = positions.searchsorted(targets[::2], "right") - 1
        return np.minimum(found, len(tokens.ids))

    def _encode_texts(self, texts: list[str]) -> TokenBatch:
        typed = {index: text for index, text in enumerate(texts) if TYPED in text}
        if not typed:
            return self.tokenizer.encode_batch(texts, special=True)
        others = ["" if index in typed else text for index, text in enumerate(texts)]
        rows = self.tokenizer.encode_batch(others, special=True).tolist()
        for index, text in typed.items():
            parts = ["", *self._template.pattern.split(text)]
            rows[index] = list(chain.from_iterable(map(self._encode_after, parts[::2], parts[1::2])))
        return TokenBatch.of(rows)

    def _encode_after(self, marker: str, text: str) -> list[int]:
        """A marker and the text up to the next, in which typed markers stay text."""
        head, is_typed, _ = text.partition(TYPED)
        in_place = self.tokenizer.encode(marker + head, special=True)
        if not is_typed:
            return in_place
        # Some tokenizers put a space before a text, but not after a marker.
        whole, alone = map(self._for_text.encode, (text.replace(TYPED, ""), head))
        same = count_shared(in_place[::-1], alone[::-1])
        changed = len(alone) - same
        if whole[:changed] != alone[:changed]:
            return self.tokenizer.encode(marker, special=True) + whole
        return in_place[: len(in_place) - same] + whole[changed:]

    @cached_property
    def _for_text(self) -> Tokenizer:
        """The tokenizer with all markers special, since it would match any other added token in any text."""
        model, markers = self.tokenizer.model, self._template.markers
        if model is None or markers <= self.tokenizer.special_tokens.keys():
            return self.tokenizer
        added = (replace(each, special=each.content in markers) for each in model.added_tokens)
        return self.tokenizer.with_model(replace(model, added_tokens=tuple(added)))
