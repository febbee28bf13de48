"""The flags that commands share, so that they read and behave alike."""

from typing import Annotated, Any

import typer


def argument(metavar: str, help: str) -> Any:
    return typer.Argument(metavar=metavar, help=help)


def option(metavar: str, help: str, *names: str, **limits: Any) -> Any:
    """A flag that takes a value. Without `names`, it is named after its parameter."""
    return typer.Option(*names, metavar=metavar, help=help, **limits)


def switch(name: str, help: str) -> Any:
    return typer.Option(name, help=help)


def output(metavar: str, help: str) -> Any:
    return option(metavar, help, "--output", "-o")


def tokenizer(help: str) -> Any:
    return option("MODEL", help, "--tokenizer", "-t")


_MODEL = "A saved prefix, a .model, tokenizer.json or .tiktoken file, a folder, hf:REPO or tiktoken:NAME."
PLACES = "Files, folders, globs or URLs; - is standard input."
_MIXTURE = "A study's .toml, or places written PATH@WEIGHT, are a mixture."

Model = Annotated[str, argument("MODEL", _MODEL)]
Models = Annotated[
    list[str] | None, tokenizer(f"{_MODEL} Repeat it; NAME=MODEL sets a label, without slashes.")
]
UserModel = Annotated[
    str | None, option("WIDTHxLAYERS", "Your model, such as 512x8: adds its FLOPs and embedding share.")
]
Corpus = Annotated[list[str], argument("CORPUS", f"{PLACES} {_MIXTURE}")]
Text = Annotated[str | None, argument("TEXT", "Without it, standard input.")]
Output = Annotated[str, output("PREFIX", "Where to save.")]
Dropout = Annotated[float | None, option("CHANCE", "Sample a BPE: skip each merge with this chance.")]
Alpha = Annotated[
    float | None, option("POWER", "Sample a Unigram: 1 follows its probabilities, and less is more even.")
]
Pattern = Annotated[
    str | None, option("REGEX", "The split, if the files hold none: a name such as o200k, or a pattern.")
]
Encoding = Annotated[str | None, option("NAME", "The files' encoding, such as gb18030.  [default: detected]")]
Settings = Annotated[
    list[str] | None, option("KEY=VALUE", "An option of the kind; `tokbench list KIND` shows them.", "--set")
]
VocabSize = Annotated[int | None, option("N", "How many tokens.  [default: what suits the corpus]")]
SiteUrl = Annotated[str | None, option("URL", "Another full address for the site's contents page.", "--url")]
Delay = Annotated[float | None, option("S", "Seconds between requests.  [default: 1, or 0 on this machine]")]
Skip = Annotated[
    list[int] | None, option("N", "Do without the Nth chapter, if the site lacks it. Repeat it.")
]
Seed = Annotated[int, option("N", "The seed of every random choice.", min=0)]
MaxMemory = Annotated[
    str | None,
    option("SIZE", "Train on a sample rather than exceed this, such as 4GB.  [default: by machine]"),
]
Json = Annotated[bool, switch("--json", "Print the result as JSON.")]
