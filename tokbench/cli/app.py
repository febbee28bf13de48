"""The table of commands."""

from importlib import import_module
from typing import Annotated

import typer

from tokbench.version import __version__

# Each module's commands, in the order that `--help` lists them.
_COMMANDS = {
    "study": ("run", "compare", "trial", "sweep"),
    "corpus": ("crawl", "clean"),
    "tokenize": ("train", "encode", "decode"),
    "inspect": ("segment", "vocab", "serve", "list_"),
    "convert": ("export", "extend", "prune", "adapt"),
    "datasets": ("pack", "windows", "bow", "skipgram"),
    "embed": ("embed",),
}


def build_app(first_word: str = "") -> typer.Typer:
    """All the commands or, since building them takes a while, only the module that has `first_word`."""
    app = typer.Typer(
        callback=_root,
        no_args_is_help=True,
        add_completion=False,
        # Plain help starts several times faster than Rich's, and pastes well.
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    for module in [module for module, names in _COMMANDS.items() if first_word in names] or _COMMANDS:
        for name in _COMMANDS[module]:
            command = getattr(import_module(f"tokbench.cli.{module}"), name)
            if isinstance(command, typer.Typer):
                app.add_typer(command, name=name)
            else:
                # To `decode`, -1 is an id that is out of range, and no flag.
                settings = {"ignore_unknown_options": name == "decode"}
                app.command(name.removesuffix("_"), context_settings=settings)(command)
    return app


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"tokbench {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """Train tokenizers, see which suits your text, and turn the text into training data.

    Start with `tokbench run`, which needs no network, or `tokbench run YOUR_FILE`.
    """
