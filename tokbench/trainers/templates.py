"""The chat template that `--chat` names, and the markers in it."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass

from tokbench.corpus import read_text
from tokbench.display import excerpt
from tokbench.errors import TokbenchError, explaining
from tokbench.files import expand_home
from tokbench.tokenizers.config import ROLES
from tokbench.tokenizers.sandbox import compile_template

CHATML = (
    "{% for message in messages %}"
    r"{{ '<|im_start|>' + message['role'] + '\n' + message['content'] + '<|im_end|>\n' }}"
    "{% endfor %}"
    r"{% if add_generation_prompt %}{{ '<|im_start|>assistant\n' }}{% endif %}"
)

# These are markers wherever a template has them. DeepSeek's bars are full-width.
_BARRED = r"<\|[^\s<>|'\"{}]+\|>|<｜[^\s<>｜'\"{}]+｜>"
# Such as <start_of_turn>, <<SYS>> and [INST]. Prose about tools has these shapes too,
# so they count only in a plain chat.
_ANY_MARKER = rf"{_BARRED}|<</?[A-Z]+>>|</?[A-Za-z][\w▁-]*>|\[/?[A-Za-z][A-Za-z_]+\]"
# Stand-ins for what the template is given, which no template holds.
_QUESTION, _ANSWER = "\ue000", "\ue001"
_ROLE_MARKS = {role: chr(0xE010 + index) for index, role in enumerate(ROLES)}


@dataclass(frozen=True)
class Template:
    source: str
    markers: list[str]
    # The roles whose tokens it writes, as in {{ bos_token }}.
    used_roles: list[str]
    # Its own text in a plain chat.
    frame: str
    # The marker that closes the assistant's turn is `eos`, so that a model stops there.
    roles: dict[str, str]

    def check_roles(self, roles: Mapping[str, str]) -> None:
        for role in self.used_roles:
            if role not in roles:
                raise TokbenchError(
                    f"The chat template writes {role}_token, and this kind has none. "
                    f'Name one, as in --role "{role}=<|{role}|>".'
                )


def read_template(name: str) -> Template:
    source = CHATML if name.lower() == "chatml" else _read_source(name)
    with explaining(
        lambda why: TokbenchError(f"{name} is not a chat template that works: {excerpt(why, 200)}")
    ):
        chat, *variants = _render_chats(source)
    if _QUESTION not in chat or _ANSWER not in chat:
        raise TokbenchError(f"{name} is not a chat template: it doesn't write the `content` of `messages`.")
    text = "".join([chat, *variants])
    markers = [*re.findall(_ANY_MARKER, text), *re.findall(_BARRED, source)]
    closing = re.match(rf"\s*({_ANY_MARKER})", chat.rpartition(_ANSWER)[2])
    return Template(
        source,
        list(dict.fromkeys(markers)),
        [role for role, mark in _ROLE_MARKS.items() if mark in text],
        re.sub("[\ue000-\ue0ff]", "", text),
        {"eos": closing[1]} if closing else {},
    )


def _read_source(name: str) -> str:
    if not expand_home(name).is_file():
        raise TokbenchError(f'--chat takes chatml or a Jinja file, and there is no file "{excerpt(name)}".')
    source = read_text(name)
    if re.match(r'\s*\{\s*"', source):
        raise TokbenchError(f"{name} is JSON. Give a file that holds only the Jinja of its chat_template.")
    return source


def _render_chats(source: str) -> Iterator[str]:
    """A plain chat and then, if the template allows them, a prompt for an answer and a system message."""
    template = compile_template(source)
    tokens = {f"{role}_token": mark for role, mark in _ROLE_MARKS.items()}
    question, answer = {"role": "user", "content": _QUESTION}, {"role": "assistant", "content": _ANSWER}
    system = {"role": "system", "content": _QUESTION}
    yield template.render(messages=[question, answer], add_generation_prompt=False, **tokens)
    for messages in ([question], [system, question, answer, question]):
        with suppress(Exception):
            yield template.render(messages=messages, add_generation_prompt=True, **tokens)
