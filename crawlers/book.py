"""Crawl a book: all of its chapters, or an error that names the missing ones."""

from collections.abc import Callable, Collection
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from crawlers.block_pages import reject_non_chapters
from crawlers.chapter import read_chapter
from crawlers.contents import find_chapter_links, read_contents
from crawlers.errors import CrawlError, IncompleteError, NoContentsError
from crawlers.fetcher import Fetcher
from crawlers.journal import Journal
from crawlers.ordering import Link, count_missing
from crawlers.recipe import Recipe
from crawlers.transfer import Session
from crawlers.urls import check_url

MAX_CHAPTERS = 20_000
MAX_FAILURES_IN_A_ROW = 5  # By then the site is down or refusing us, and going on would be rude.
_LAYOUT_CHANGED = (
    "The site's layout has changed: the recipe {} doesn't match {}. "
    "The crawler fell back on automatic detection, so check the result."
)

Task = Callable[[str, int], AbstractContextManager[Callable[[int], None]]]


@dataclass(frozen=True)
class Book:
    url: str
    chapters: list[tuple[str, list[str]]]  # Each title with its paragraphs.
    resumed: int  # How many chapters an earlier run had fetched.
    whole: bool  # False if it is known to lack chapters.
    notes: list[str]  # Where the result differs from what was asked.

    def text(self) -> str:
        lines = [line for title, paragraphs in self.chapters for line in (title, *paragraphs)]
        return "\n\n".join(lines) + "\n"


def crawl_book(
    recipe: Recipe,
    journal_path: Path,
    task: Task,
    *,
    url: str | None = None,
    delay: float | None = None,
    skip: Collection[int] = (),
) -> Book:
    """Fetch the chapters that the journal lacks. `url` replaces the recipe's; `skip` counts from 1."""
    home = check_url(url or recipe.url)
    with Session() as session:
        fetcher = Fetcher(session, home, delay)
        pages = read_contents(fetcher, recipe)
        links, guessed = find_chapter_links(pages, recipe)
        notes = _check_contents(links, recipe, home, is_mirror=bool(url))
        if guessed and recipe.links:
            notes.append(_LAYOUT_CHANGED.format(recipe.name, "the chapter links"))
        wanted = {number: link for number, link in enumerate(links, 1) if number not in skip}
        if not wanted or not all(1 <= number <= len(links) for number in skip):
            raise CrawlError(
                f"--skip takes chapter numbers from 1 to {len(links)}, and must leave a chapter."
            )
        journal = Journal(journal_path, recipe)
        reject_non_chapters(wanted, journal)
        resumed = len(journal.find_texts(wanted))
        listed = {home} | {page.url for page in pages} | {link.url for link in links}
        with task(f"Crawling {recipe.title or home}", len(wanted)) as advance:
            advance(resumed)
            failures = _fetch_rest(wanted, journal, fetcher, recipe, listed, advance)
    failures |= reject_non_chapters(wanted, journal)
    bodies = journal.find_texts(wanted)
    if failures:
        raise _explain_missing(failures, wanted, missing=len(wanted) - len(bodies))

    if recipe.body and (count := sum(body.guessed for body in bodies.values())):
        notes.append(
            _LAYOUT_CHANGED.format(recipe.name, f"the text of {count} of the {len(bodies)} chapters")
        )
    if damaged := [number for number, body in bodies.items() if "\ufffd" in body.text]:
        notes.append(
            f"The site's text has damaged characters, written as U+FFFD, in chapter {_list_numbers(damaged)}."
        )
    if skip:
        notes.append(f"Left out as asked: chapter {_list_numbers(sorted(set(skip)))}.")
    chapters = [(wanted[number].title, body.text.split("\n")) for number, body in bodies.items()]
    whole = not skip and not count_missing(links) and len(links) >= (recipe.chapters or 0)
    return Book(home, chapters, resumed, whole, notes)


def _check_contents(links: list[Link], recipe: Recipe, home: str, *, is_mirror: bool) -> list[str]:
    """Refuse a list of chapters that can't be the book's. Return notes on one that may not be."""
    if not links:
        raise NoContentsError(
            f"Found no chapter links at {home}. It must be the book's contents page, readable without "
            "JavaScript or a login. If it is, name the links in a recipe (see docs/crawling.md)."
        )
    if len(links) > MAX_CHAPTERS:
        raise CrawlError(f"{home} lists {len(links):,} chapters, over the limit of {MAX_CHAPTERS:,}.")
    if recipe.chapters and len(links) < recipe.chapters:
        shortfall = f"{home} lists only {len(links)} of the {recipe.chapters} chapters of {recipe.name}."
        if not is_mirror:  # A mirror that the user chose may well hold another edition, or a part.
            raise CrawlError(f"{shortfall} To take just those, repeat the command with --url {home}")
        return [f"{shortfall} This is not the whole book."]
    if gap := count_missing(links):
        return [f"By their titles' numbers, {gap} chapters are missing from the list at {home}."]
    return []


def _fetch_rest(
    wanted: dict[int, Link],
    journal: Journal,
    fetcher: Fetcher,
    recipe: Recipe,
    listed: set[str],
    advance: Callable[[int], None],
) -> dict[int, str]:
    """Fill the journal, and return why each chapter that failed did."""
    failures, in_a_row, previous = {}, 0, None
    for number, link in wanted.items():
        if link in journal.texts:
            continue
        try:
            body = read_chapter(fetcher, link, recipe, listed)
        except CrawlError as error:
            failures[number] = str(error)
            in_a_row += 1
        else:
            journal.append(link, body, kept=True)
            in_a_row = in_a_row + 1 if body == previous else 0  # A repeated text is a block page.
            previous = body
        advance(1)
        if in_a_row == MAX_FAILURES_IN_A_ROW or fetcher.halted:
            break
    return failures


def _explain_missing(failures: dict[int, str], wanted: dict[int, Link], missing: int) -> IncompleteError:
    lines = [f"The book isn't whole: it lacks {missing} of its {len(wanted)} chapters."]
    for number, reason in sorted(failures.items()):
        lines.append(f"  Chapter {number}, {wanted[number].title}: {reason}")
    if untried := missing - len(failures):
        lines.append(f"  The crawl stopped there, with {untried} more to fetch.")
    return IncompleteError("\n".join(lines))


def _list_numbers(numbers: list[int]) -> str:
    shown = ", ".join(map(str, numbers[:10]))
    return shown if len(numbers) <= 10 else f"{shown} and {len(numbers) - 10} more"
