"""Render a chat, and find the assistant's turns in the text.

Turns and typed markers are marked in the text with lone surrogates, which no valid text holds.
"""

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import Any

from tokbench.arrays import count_shared
from tokbench.corpus.chats import Chat, ChatError, Message
from tokbench.errors import TokbenchError, explaining
from tokbench.tokenizers.base import compile_symbols
from tokbench.tokenizers.sandbox import GENERATION_EDGE, compile_template

# Opens and closes each stretch that a model should learn.
EDGE = "\ud800"
# Follows the first character of a marker that was typed in a message.
TYPED = "\ud801"
_STAND_IN = "\ud802"

_REASONING_KEYS = ("reasoning_content", "thinking", "reasoning")
# Tags that a model writes as a part of its answer, and at which templates cut reasoning off.
_ANSWER_TAG = re.compile(r"[<\[]/?(think|tool_call)[>\]]", re.IGNORECASE)
_OUTLINES_KEPT = 1024


class ChatTemplate:
    """A Jinja source with its variables. It needs no tokenizer, so it is cheap to send to a worker.

    Markers are the special tokens, and those other added tokens with which the template frames its turns.
    """

    def __init__(
        self, source: str, variables: Mapping[str, str], special: Collection[str], added: Collection[str]
    ) -> None:
        self.has_generation_tags = bool(re.search(r"\{%[-+]?\s*generation\s*[-+]?%\}", source))
        with explaining(lambda why: TokbenchError(f"The chat template is not valid Jinja: {why}")):
            compile_template(source)
        self.source, self.variables = source, variables
        frames = ["", ""]
        with suppress(ChatError):  # The chats that it refuses will say why.
            frames = self._render(_make_outline(("user", "assistant") * 2)).split(_STAND_IN)
        # The last answer's frame is left out: it may hold tokens, such as <think>, that answers hold too.
        history = _STAND_IN.join(frames[:-3] + frames[-1:])
        self.frame_markers = sorted(name for name in {*special, *added} if name in history)
        self.markers = {*special, *self.frame_markers}
        self._key = repr((source, variables, sorted(self.markers)))
        self._closing = frames[-1].rstrip()

    def mark(self, chat: Chat, add_generation_prompt: bool = False) -> str:
        """The chat's text, with `EDGE` around the assistant's turns and `TYPED` in typed markers."""
        if "tool_calls" not in self.source and any(each.get("tool_calls") for each in chat.messages):
            raise ChatError(
                "it has tool calls, which this chat template would leave out. "
                "Use a template that writes them, or write each call into its message's text."
            )
        chat = self._escape_typed_markers(chat)
        text = self._render(chat, add_generation_prompt)
        # Finding the turns takes several renderings, so it is done once for each sequence of roles.
        is_plain = not self.has_generation_tags or all(len(message) == 2 for message in chat.messages)
        if is_plain and not chat.tools and not _find_answers(chat, weight=0):
            outline = self._build_outline(tuple([message["role"] for message in chat.messages]))
            contents = [message["content"] for message in chat.messages]
            for filling in (contents, map(str.strip, contents)):
                marked = outline.format(*filling)
                if marked.replace(EDGE, "") == text:
                    return marked
        return self._mark_turns(chat, text, add_generation_prompt)

    def __eq__(self, other: object) -> bool:
        """A worker gets a new copy with each block, which should find the outlines of the last."""
        return isinstance(other, ChatTemplate) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        return compile_symbols(self.markers)

    @cached_property
    def _anywhere(self) -> re.Pattern[str]:
        return _find_first_characters(self.markers)

    @cached_property
    def _in_answers(self) -> re.Pattern[str]:
        return _find_first_characters([name for name in self.markers if not _ANSWER_TAG.fullmatch(name)])

    @lru_cache(_OUTLINES_KEPT)  # noqa: B019 (a template is small)
    def _build_outline(self, roles: tuple[str, ...]) -> str:
        """A format string: the marked text of a chat with these roles, and a field for each content."""
        chat = _make_outline(roles)
        try:
            marked = self._mark_turns(chat, self._render(chat), False)
        except ChatError:
            return _STAND_IN  # It fits no chat.
        return re.sub(
            f"{_STAND_IN}([0-9]+){_STAND_IN}", r"{\1}", marked.replace("{", "{{").replace("}", "}}")
        )

    def _render(self, chat: Chat, add_generation_prompt: bool = False, edge: str = "") -> str:
        messages = [message if len(message) == 2 else _alias_reasoning(message) for message in chat.messages]
        template = compile_template(self.source)
        variables = {
            **template.globals,
            **self.variables,
            "messages": messages,
            "tools": chat.tools,
            "documents": None,
            "add_generation_prompt": add_generation_prompt,
            GENERATION_EDGE: edge,
        }
        try:
            # Jinja's low-level calls, since `render` copies the variables twice more.
            return "".join(template.root_render_func(template.new_context(variables, shared=True)))
        except Exception as error:  # A template is a program, and can fail in any way.
            raise ChatError(f"the chat template refuses it: {str(error)[:300]}") from None

    def _escape_typed_markers(self, chat: Chat) -> Chat:
        texts = [
            each["content"] if len(each) == 2 else " ".join(map(str, each.values())) for each in chat.messages
        ]
        if not self.pattern.search("\0".join([*texts, str(chat.tools)])):
            return chat
        messages = [
            _escape(each, self._in_answers if each["role"] == "assistant" else self._anywhere)
            for each in chat.messages
        ]
        return Chat(messages, _escape(chat.tools, self._anywhere))

    def _mark_turns(self, chat: Chat, text: str, add_generation_prompt: bool) -> str:
        sections, done = [], 0
        for start, end in self._find_learnt_turns(chat, text, add_generation_prompt):
            start = max(start, done)
            sections.append(text[done:start])
            done = max(end, start)
            sections.append(text[start:done])
        return EDGE.join([*sections, text[done:]])

    def _find_learnt_turns(self, chat: Chat, text: str, add_generation_prompt: bool) -> list[tuple[int, int]]:
        if not self.has_generation_tags:
            return list(self._infer_turns(chat, text, add_generation_prompt, weight=1))
        # A generation block doesn't say which message it is of, so its place has to.
        skipped = list(self._infer_turns(chat, text, add_generation_prompt, weight=0))
        return [
            (start, end)
            for start, end in self._find_tagged_turns(chat, text, add_generation_prompt)
            if not any(start < skip_end and skip_start < end for skip_start, skip_end in skipped)
        ]

    def _find_tagged_turns(
        self, chat: Chat, text: str, add_generation_prompt: bool
    ) -> Iterator[tuple[int, int]]:
        sections, end = self._render(chat, add_generation_prompt, EDGE).split(EDGE), 0
        for before, turn in zip(sections[::2], sections[1::2], strict=False):
            start = end + len(before)
            end = start + len(turn)
            is_closed = any(map(turn.rstrip().endswith, self.markers))
            yield start, end if is_closed else self._skip_end_token(text, end, end)

    def _infer_turns(
        self, chat: Chat, text: str, add_generation_prompt: bool, weight: int
    ) -> Iterator[tuple[int, int]]:
        """A turn is the stretch of the text that changes when its message does, and the end token."""
        for index in _find_answers(chat, weight):
            changed = list(chat.messages)
            changed[index] = {"role": "assistant", "content": EDGE}
            try:
                other = self._render(chat._replace(messages=changed), add_generation_prompt)
                if other == text:
                    continue  # The template leaves this message out.
                start = count_shared(text, other)
                end = len(text) - count_shared(text[start:][::-1], other[start:][::-1])
            except ChatError:  # A tool's result may need the call before it, so the chat ends here instead.
                start, end = (
                    count_shared(text, self._render(chat._replace(messages=messages[: index + 1])))
                    for messages in (changed, chat.messages)
                )
                end = max(end - 1, start)  # Inside the end token, so that the next marker isn't taken for it.
            earlier = chat._replace(messages=chat.messages[:index])
            yield self._skip_prompt(text, start, earlier), self._skip_end_token(text, start, end)

    def _skip_prompt(self, text: str, start: int, earlier: Chat) -> int:
        """Where a model begins to write, which may be before the message's own text, as with a space."""
        earlier = earlier._replace(messages=[message | {"content": EDGE} for message in earlier.messages])
        try:
            prompt, unprompted = self._render(earlier, True), self._render(earlier)
        except ChatError:
            return start
        # Only its end is sought, since some templates move the system message to the last question.
        header = prompt.rpartition(EDGE)[2]
        found = text.rfind(header, 0, start)
        between = text[found + len(header) : start]
        if found < 0 or not header or (prompt == unprompted and not between.isspace()):
            return start
        return found + len(header)

    def _skip_end_token(self, text: str, start: int, end: int) -> int:
        for marker in self.pattern.finditer(text, start):
            if text[end : marker.start()].strip():
                break
            if marker.end() > end or self._closing.lstrip().startswith(marker[0]):
                # Some templates close the answer, and then the turn.
                eos = self.variables.get("eos_token", "")
                return marker.end() + (len(eos) if text.startswith(eos, marker.end()) else 0)
        return end + len(self._closing) if text.startswith(self._closing, end) else end


def _find_answers(chat: Chat, weight: int) -> list[int]:
    """The places of the assistant's messages with this weight. One of weight 0 is not to be learnt."""
    return [
        index
        for index, message in enumerate(chat.messages)
        if message["role"] == "assistant" and message.get("weight", 1) == weight
    ]


def _make_outline(roles: tuple[str, ...]) -> Chat:
    return Chat([{"role": role, "content": f"{_STAND_IN}{n}{_STAND_IN}"} for n, role in enumerate(roles)])


def _alias_reasoning(message: Message) -> Message:
    """As transformers does, since templates know a model's reasoning by different names."""
    reasoning = next((message[key] for key in _REASONING_KEYS if key in message), None)
    return (
        message if reasoning is None else {"thinking": reasoning, **message, "reasoning_content": reasoning}
    )


def _find_first_characters(markers: Collection[str]) -> re.Pattern[str]:
    return re.compile(f"(?={compile_symbols(markers).pattern})(?s:.)")


def _escape(value: Any, first_characters: re.Pattern[str]) -> Any:
    if isinstance(value, str):
        return first_characters.sub(rf"\g<0>{TYPED}", value)
    if isinstance(value, dict):
        return {_escape(key, first_characters): _escape(value[key], first_characters) for key in value}
    return [_escape(item, first_characters) for item in value] if isinstance(value, list) else value
