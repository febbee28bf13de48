"""Records become chats: `messages`, ShareGPT's, Alpaca's, and prompts with their completions."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

import jiter
from pydantic_core import PydanticSerializationError, to_json

from tokbench.arrays import TextBlock
from tokbench.corpus.corpus import Corpus
from tokbench.corpus.lines import FilePart
from tokbench.corpus.mixture import Mixture
from tokbench.corpus.records import find_column
from tokbench.corpus.shards import Shard, join_small, unjoin
from tokbench.display import excerpt
from tokbench.errors import TokbenchError

Message = dict[str, Any]

_ROLES = {role: role for role in ("system", "developer", "user", "assistant", "tool", "function", "ipython")}
_ROLES |= {"human": "user", "observation": "tool"}
_ROLES |= dict.fromkeys(("gpt", "chatgpt", "bard", "bing", "bot", "model"), "assistant")
_SHAREGPT_KEYS = {"from": "role", "value": "content"}


class ChatError(TokbenchError):
    """A fault in one chat. The caller adds the file and the line."""


class Chat(NamedTuple):
    """Each message has a `role` and a `content`. `tools` describes the functions that it may call."""

    messages: list[Message]
    tools: list[Any] | None = None

    @classmethod
    def from_json(cls, document: bytes) -> "Chat":
        return cls(*jiter.from_json(document, cache_mode="keys"))


def as_chat(record: dict[str, Any], field: str | None = None) -> Chat:
    """The chat that a record holds. `field` names its list of messages, if that has an unusual name."""
    if field:
        listed: Any = record
        for name in [field] if find_column(record, field) else field.split("."):
            listed = _get(listed, name) if isinstance(listed, dict) else None
        messages = _as_list(listed, field)
    elif (listed := _get(record, "messages")) is not None:
        messages = _as_list(listed, "messages")
    elif (listed := _get(record, "conversations")) is not None:
        messages = _as_list(listed, "conversations")
    else:
        messages = _read_exchanges(record)
    messages = list(map(_as_message, messages))
    if not messages:
        raise ChatError("the chat has no messages.")
    if len(record) == 1:
        return Chat(messages)
    if (system := _get(record, "system")) and messages[0]["role"] != "system":
        messages.insert(0, _as_message({"role": "system", "content": system}))
    tools = _get(record, "tools")
    return Chat(messages, _as_list(tools, "tools") if tools else None)


def read_chats(corpus: Corpus) -> Corpus:
    """The same records, each as one document for `Chat.from_json`, to be split and mixed whole."""
    if isinstance(corpus, Mixture):
        return corpus.with_parts([read_chats(part) for part in corpus.parts])

    def shards() -> Iterator[Shard]:
        return join_small(Shard(part.size, partial(_load, part)) for part in _list_parts(corpus))

    return Corpus(corpus.name, shards, corpus.sources, corpus.known_size, "chat")


def find_place(corpus: Corpus, document: bytes) -> str:
    """Where the record that became `document` is. It takes a pass over the corpus."""
    for part in _list_parts(corpus):
        for line, number, found in _serialize_chats(part):
            if found == document:
                return _place(part, line, number)
    return corpus.name


def _list_parts(corpus: Corpus) -> Iterator[FilePart]:
    for shard in unjoin(corpus.shards()):
        if not shard.part or shard.part.source.format == "text":
            name = next((source.name for source in corpus.sources if source.format == "text"), corpus.name)
            raise TokbenchError(
                f"{name} is plain text, and chats are records in JSON Lines, JSON, CSV or Parquet files, "
                'such as {"messages": [{"role": "user", "content": "..."}, ...]}. See --format.'
            )
        yield shard.part


def _load(part: FilePart) -> TextBlock:
    return TextBlock.of_bytes([document for _, _, document in _serialize_chats(part)])


def _serialize_chats(part: FilePart) -> Iterator[tuple[int, int, bytes]]:
    """Each chat, after its line and its number among that line's records."""
    field = next(iter(part.source.fields), None)
    for line, rows in groupby(part.parsed_rows(), itemgetter(0)):
        for number, (_, record) in enumerate(rows, 1):
            try:
                yield line, number, to_json(tuple(as_chat(record, field)))
            except PydanticSerializationError:
                reason = "its text is damaged, as by half of a surrogate pair."
                raise TokbenchError(f"{_place(part, line, number)}: {reason}") from None
            except ChatError as error:
                raise TokbenchError(f"{_place(part, line, number)}: {error}") from None


def _place(part: FilePart, line: int, number: int) -> str:
    return part.place(line) + (f", record {number:,} of the list" if number > 1 else "")


def _read_exchanges(record: dict[str, Any]) -> list[Any]:
    """The messages of a record that holds a question and its answer."""
    if (instruction := _get(record, "instruction")) is not None:
        history = _as_list(_get(record, "history") or [], "history")
        if not all(isinstance(pair, list) and len(pair) == 2 for pair in history):
            raise ChatError('"history" must be a list of [question, answer] pairs.')
        question = "\n".join(_as_text(part) for part in (instruction, _get(record, "input")) if part)
        texts = [text for pair in [*history, [question, _get(record, "output")]] for text in pair]
        return [
            {"role": ("user", "assistant")[index % 2], "content": text} for index, text in enumerate(texts)
        ]
    if (prompt := _get(record, "prompt")) is not None:
        return [*_as_turns("user", prompt), *_as_turns("assistant", _get(record, "completion"))]
    raise ChatError(
        f'a chat has "messages", "conversations", "instruction" or "prompt", and this record has only: '
        f"{excerpt(', '.join(record))}. Name its list of messages with --field."
    )


def _as_turns(role: str, value: Any) -> Sequence[Any]:
    return value if isinstance(value, list) else [{"role": role, "content": value}]


def _as_message(message: Any) -> Message:
    if not isinstance(message, dict):
        raise ChatError(f'a message has a "role" and a "content", unlike {excerpt(repr(message))}.')
    role = message.get("role")
    if (
        len(message) == 2
        and role in ("user", "assistant", "system")
        and isinstance(message.get("content"), str)
    ):
        return message
    # A table gives every message the keys that any has, with null where it has none.
    fields: dict[str, Any] = {
        _SHAREGPT_KEYS.get(key.lower(), key.lower()): value
        for key, value in message.items()
        if value is not None
    }
    if str(fields.get("role")).lower() == "function_call":
        fields |= {"role": "assistant", "content": "", "tool_calls": _as_calls(fields.get("content"))}
    role = fields.get("role")
    if not isinstance(role, str) or role.lower() not in _ROLES:
        raise ChatError(f"a message's role is {excerpt(repr(role))}, not system, user, assistant or tool.")
    fields["role"] = _ROLES[role.lower()]
    if "content" not in fields and not fields.get("tool_calls"):
        raise ChatError(f"a message of the {fields['role']} has no text.")
    if fields.get("weight", 1) not in (0, 1):
        raise ChatError(f"a message's weight is {excerpt(repr(fields['weight']))}, not 0 or 1.")
    fields["content"] = _as_text(fields.get("content", ""))
    return fields


def _as_calls(value: Any) -> list[dict[str, Any]]:
    """ShareGPT writes a call, or a list of calls, as JSON in a message of its own."""
    parsed = _parse(value)
    calls = parsed if isinstance(parsed, list) else [parsed]
    if not all(isinstance(call, dict) and "name" in call for call in calls):
        raise ChatError(f'a function_call is JSON with a "name" and "arguments", not {excerpt(repr(value))}.')
    return [{"type": "function", "function": call} for call in calls]


def _as_text(content: Any) -> str:
    """A list of parts is joined, since few templates take one."""
    if isinstance(content, list):
        return "".join(
            _as_text(part.get("text", part) if isinstance(part, dict) else part) for part in content
        )
    if not isinstance(content, str):
        raise ChatError(f"a message holds {excerpt(repr(content))}, which is not text.")
    return content


def _as_list(value: Any, name: str) -> list[Any]:
    listed = _parse(value)
    if not isinstance(listed, list):
        raise ChatError(f'"{name}" must be a list, not {excerpt(repr(value))}.')
    return listed


def _parse(value: Any) -> Any:
    """A cell of a table holds a list or an object as JSON. Any other text gives None."""
    try:
        return jiter.from_json(value.encode()) if isinstance(value, str) else value
    except ValueError:
        return None


def _get(record: dict[str, Any], name: str) -> Any:
    column = name if name in record else find_column(record, name)
    return None if column is None else record[column]
