"""`tokbench crawl`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from tokbench.cli.common import AsJson, Delay, SiteUrl, Skip, print_json, show


def crawl(
    site: Annotated[
        str,
        typer.Argument(
            metavar="SITE-or-URL",
            help="A site from `tokbench list`, a recipe's .toml file, or the address of a contents page.",
        ),
    ],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The text file to write.")],
    url: SiteUrl = None,
    delay: Delay = None,
    skip: Skip = None,
    as_json: AsJson = False,
) -> None:
    """Fetch a book's chapters from a site, in order, each under its title.

    If it stops early, the same command fetches only the rest.
    """
    from tokbench.display import counted, visible
    from tokbench.study.crawl import crawl as crawl_site

    book = crawl_site(site, output, url=url, delay=delay, skip=skip or ())
    if as_json:
        print_json(asdict(book) | {"output": str(book.output)})
    else:
        extent = counted(book.chapters, "chapter") + ("" if book.whole else " (not the whole book)")
        show(visible(f"Wrote {extent}, {book.characters:,} characters, to {output}."))
