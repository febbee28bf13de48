"""The table of commands, in the order that `--help` lists them."""

from typing import Annotated

import typer

from tokbench.cli import convert, corpus, datasets, embed, inspect, study, tokenize
from tokbench.version import __version__

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    # Plain help starts several times faster than Rich's, and pastes well.
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"tokbench {__version__}")
        raise typer.Exit


@app.callback()
def tokbench(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """Train tokenizers, see which suits your text, and turn the text into training data.

    Start with `tokbench run`, which needs no network, or `tokbench run YOUR_FILE`.
    """


app.command()(study.run)
app.command()(corpus.crawl)
app.command()(corpus.clean)
app.command()(tokenize.train)
app.command()(tokenize.encode)
app.command(context_settings={"ignore_unknown_options": True})(tokenize.decode)
app.command()(inspect.segment)
app.command()(inspect.vocab)
app.command()(study.compare)
app.command()(study.trial)
app.command()(study.sweep)
app.command()(convert.export)
app.command()(convert.extend)
app.command()(convert.prune)
app.command()(convert.adapt)
app.command()(datasets.pack)
app.command()(datasets.windows)
app.command()(datasets.bow)
app.command()(datasets.skipgram)
app.add_typer(embed.app, name="embed")
app.command()(inspect.serve)
app.command("list")(inspect.list_)
