"""`crawl` and `clean`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import tokbench
from tokbench.cli import flags
from tokbench.cli.flags import argument, option, switch
from tokbench.cli.inputs import Keywords, Reading, reads_corpus
from tokbench.cli.terminal import print_json, say, show
from tokbench.display import counted

_SITE = "A site from `tokbench list`, a recipe's .toml file, or the address of a contents page."
_WEB = "Whether the text came from web pages or an e-book site. By default, each file is judged."


def crawl(
    site: Annotated[str, argument("SITE-or-URL", _SITE)],
    output: Annotated[Path, flags.output("FILE", "The text file to write.")],
    url: flags.SiteUrl = None,
    delay: flags.Delay = None,
    skip: flags.Skip = None,
    as_json: flags.Json = False,
) -> None:
    """Fetch a book's chapters from a site, in order, each under its title.

    If it stops early, the same command fetches only the rest.
    """
    book = tokbench.crawl(site, output, url=url, delay=delay, skip=skip or ())
    if as_json:
        print_json(asdict(book) | {"output": str(book.output)})
    else:
        extent = counted(book.chapters, "chapter") + ("" if book.whole else " (not the whole book)")
        say(f"Wrote {extent}, {book.characters:,} characters, to {output}.")


@reads_corpus
def clean(
    reading: Reading,
    keywords: Keywords,
    corpus: flags.Corpus,
    output: Annotated[str, flags.output("FILE", "A .txt or .jsonl file; add .gz, .xz... to pack.")],
    as_json: flags.Json = False,
    *,
    rejects: Annotated[
        str | None, option("FILE", "Keep all that is dropped here, each with its rule.")
    ] = None,
    web: Annotated[bool | None, switch("--web/--no-web", _WEB)] = None,
    near_duplicates: Annotated[
        bool, switch("--near-duplicates", "Drop paragraphs that are 80% like an earlier one.")
    ] = False,
    drop_from: Annotated[
        str | None, option("REGEX", "Drop each block from a line that matches this...")
    ] = None,
    drop_until: Annotated[
        str | None, option("REGEX", "...up to a line that matches this, which stays.")
    ] = None,
    min_length: Annotated[int, option("N", "Drop documents of fewer characters.", min=0)] = 0,
    normalize: Annotated[str | None, option("NFC|NFKC|NFD|NFKD", "Apply this Unicode normalisation.")] = None,
    convert: Annotated[
        str | None, option("simplified|traditional", "Convert Chinese to this script.")
    ] = None,
    lowercase: Annotated[bool, switch("--lowercase", "Make letters lower case.")] = False,
    letters_only: Annotated[
        bool, switch("--letters-only", "Put a space for each run of anything but letters.")
    ] = False,
    no_punctuation: Annotated[bool, switch("--no-punctuation", "Remove punctuation.")] = False,
) -> None:
    """Remove debris, boilerplate and duplicates from a corpus.

    By default the wording stays, and code, Markdown and logs lose only trailing spaces.
    """
    report = tokbench.clean(reading(corpus), output, **keywords)
    if as_json:
        print_json(report.to_json())
    else:
        from tokbench.report.cleaning import draw_cleaning

        show(draw_cleaning(report))
