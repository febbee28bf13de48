"""Write commands.md from the command line's own help: python docs/write_commands.py"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import typer

from tokbench.cli.app import build_app

PAGE = Path(__file__).with_name("commands.md")
INTRODUCTION = """\
# Command reference

`docs/write_commands.py` makes this page from `--help`. Results go to standard output, and notes and
progress to standard error, both in UTF-8. A mistake exits with 1, or with 2 if the flags can't be parsed.
Ctrl-C exits with 130.
"""


def sections(command: Any, name: str, parent: Any = None) -> Iterator[str]:
    context = typer.Context(command, parent, name, terminal_width=110, **command.context_settings)
    yield f"## {context.command_path}\n\n```text\n{command.get_help(context)}\n```\n"
    for child_name, child in getattr(command, "commands", {}).items():
        yield from sections(child, child_name, context)


def reference() -> str:
    return "\n".join([INTRODUCTION, *sections(typer.main.get_command(build_app()), "tokbench")])


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8", newline="\n")
