"""Crawl a book into a text file."""

import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from crawlers import CrawlError, Recipe
from crawlers.errors import IncompleteError, NoContentsError
from crawlers.recipe import list_site_names, load_built_in
from tokbench.corpus.recipe_file import read_recipe
from tokbench.corpus.sources import FORMATS, PACKED_ENDINGS
from tokbench.corpus.study_file import parsing_toml
from tokbench.display import visible
from tokbench.errors import TokbenchError
from tokbench.files import PathLike, check_outputs, expand_home, replacing, with_ending
from tokbench.ownership import BOOK, CRAWL_JOURNAL, protecting_inputs
from tokbench.progress import log, task


@dataclass(frozen=True)
class Crawled:
    output: Path
    url: str
    chapters: int
    characters: int
    resumed: int  # Chapters that an earlier run had fetched.
    whole: bool  # False if the book is known to lack chapters; `notes` says which.
    notes: list[str]


@protecting_inputs()
def crawl(
    site_or_url: PathLike,
    output: PathLike,
    *,
    url: str | None = None,
    delay: float | None = None,
    skip: Collection[int] = (),
) -> Crawled:
    """Write a book's chapters to `output`, in order and each under its title.

    `site_or_url` is a built-in site, a recipe's `.toml` file, or the address of a contents page; `url` is
    another address for the first two. `delay` is the pause between requests, in seconds, and `skip` has the
    numbers of chapters to leave out. If a chapter fails, nothing is written, and the next call resumes.
    """
    from crawlers.book import crawl_book

    source, output = str(site_or_url), expand_home(output)
    journal = with_ending(output, ".resume")
    if FORMATS.get(output.suffix.lower(), "text") != "text" or output.suffix.lower() in PACKED_ENDINGS:
        raise TokbenchError(
            f"A crawl writes plain text: name a .txt file, not {output}. `clean` converts it."
        )
    try:
        recipe = _find_recipe(source, url)
        with replacing(output, type=BOOK) as (draft,):  # Its lock keeps other crawls from the journal too.
            check_outputs(journal, type=CRAWL_JOURNAL)
            book = crawl_book(recipe, journal, task, url=url, delay=delay, skip=skip)
            notes = [visible(note) for note in book.notes]
            for note in notes:
                log.warning("%s", note)
            text = book.text()
            size = draft.write_bytes(text.encode())
            if not book.whole and output.exists() and output.stat().st_size > size:
                raise TokbenchError(
                    f"This book lacks chapters, and {output} holds a longer one, which was kept. "
                    "Remove that file, or choose another output."
                )
    except NoContentsError as error:
        raise _explain(error, "To use a local file of the book instead: tokbench run FILE.txt") from error
    except IncompleteError as error:
        advice = (
            f"{output} was not written. Run the same command again to fetch only what is missing; a longer "
            "--delay may help. To do without a chapter, add --skip NUMBER."
        )
        raise _explain(error, advice) from error
    except CrawlError as error:
        raise _explain(error) from error
    except KeyboardInterrupt:
        log.info("The same command will fetch only the rest.")
        raise
    journal.unlink(missing_ok=True)
    return Crawled(output, book.url, len(book.chapters), len(text), book.resumed, book.whole, notes)


def is_site(source: str) -> bool:
    """Whether `source` is a built-in site or a recipe file. A study is a `.toml` too, but has `corpora`."""
    if _is_toml(source):
        with suppress(TokbenchError), parsing_toml(Path(source)) as table:
            keys = {key.lower() for key in table}
            return "corpora" not in keys and not keys.isdisjoint({"url", "like", "links", "body"})
    return source.lower() in list_site_names()


def name_site(source: str) -> str:
    """A file stem for a site, a recipe or an address that is safe on every system."""
    if _is_url(source):
        source = re.sub(r"^\w+://([^/]*@)?(www\.)?|(/index)?\.[a-z]?html?\b|#.*", "", source)
        name = unquote(source)
    else:
        name = Path(source).stem if _is_toml(source) else source.lower()
    name = re.sub(r"\W+", "-", name)[:60].strip("-")
    # Windows keeps these names for devices, whatever follows the dot.
    return f"{name}-book" if re.fullmatch(r"(?i)con|prn|aux|nul|(com|lpt)\w", name) else name or "book"


def _is_url(source: str) -> bool:
    return "://" in source


def _is_toml(source: str) -> bool:
    return source.lower().endswith(".toml") and not _is_url(source)


def _find_recipe(source: str, url: str | None) -> Recipe:
    if _is_url(source):
        if url:
            raise CrawlError("--url goes with a site's name or a recipe. Give just one address.")
        return Recipe(name_site(source), url=source)
    if _is_toml(source):
        recipe = read_recipe(Path(source))
        if not (recipe.url or url):
            raise CrawlError(f'The recipe {source} needs the contents page\'s address: url = "https://..."')
        return recipe
    try:
        return load_built_in(source.lower())
    except CrawlError as error:
        raise CrawlError(f"{error} Or give a recipe's .toml file, or a full https:// address.") from None


def _explain(error: CrawlError, *advice: str) -> TokbenchError:
    """The error as one that is safe to print: it may quote a site's own words."""
    return TokbenchError("\n".join(map(visible, [*str(error).split("\n"), *advice])))
