"""Read one chapter, over however many pages it runs."""

import re
from collections.abc import Container
from dataclasses import dataclass

from crawlers.errors import CrawlError
from crawlers.extraction import find_main_text
from crawlers.fetcher import Fetcher
from crawlers.ordering import Link
from crawlers.page import WebPage, parse, read_label, read_paragraphs, remove
from crawlers.patterns import NEXT, NEXT_PAGE, TO_BE_CONTINUED, keep_letters, parse_chapter_number
from crawlers.recipe import Recipe
from crawlers.urls import check_url, ends_in_number, is_same_site, lies_under, mask_numbers

MAX_CHAPTER_PAGES = 100


@dataclass(frozen=True)
class ChapterText:
    text: str  # A paragraph on each line.
    guessed: bool  # It was found by automatic detection, and not by the recipe.
    titled: bool  # Its page shows the chapter's title, which a block page seldom does.


def read_chapter(fetcher: Fetcher, link: Link, recipe: Recipe, listed: Container[str]) -> ChapterText:
    """`listed` holds the contents pages and the chapters that they list: no chapter continues on those."""
    lines: list[str] = []
    guessed = titled = False
    url: str | None = check_url(link.url)
    seen: list[str] = []
    while url:
        if len(seen) == MAX_CHAPTER_PAGES:
            raise CrawlError(f"{link.url} runs on for more than {MAX_CHAPTER_PAGES} pages.")
        page = parse(fetcher.get(url), recipe.encoding)
        if page.url != url and page.url in listed:
            raise CrawlError(f"{url} redirects to {page.url}, which is another page of the book.")
        if not seen:
            number = _read_number(page)
        elif page.url in seen or (not lies_under(url, seen[0]) and _read_number(page) != number):
            break  # The chapter had ended: the site went back, or on to one that isn't listed.
        seen.append(page.url)
        titled = titled or _shows(page, link.title)
        url = _find_next_page(page, link, seen, listed)
        selected = _select_text(page, recipe)
        guessed = guessed or selected is None
        found = _without_page_marks(find_main_text(page) if selected is None else selected, link.title)
        if not found:
            raise CrawlError(f"{page.url} is empty: it has no chapter text.")
        lines += found
    return ChapterText("\n".join(lines), guessed, titled)


def _select_text(page: WebPage, recipe: Recipe) -> list[str] | None:
    """What the recipe selects; None if none of its selectors matches."""
    for selector in recipe.drop:
        remove(page.soup.select(selector))
    lines = None
    for selector in recipe.body:
        if tags := page.soup.select(selector):
            chosen = set(map(id, tags))
            outermost = [tag for tag in tags if chosen.isdisjoint(map(id, tag.parents))]
            if lines := [line for tag in outermost for line in read_paragraphs(tag)]:
                break
    return lines


def _without_page_marks(lines: list[str], title: str) -> list[str]:
    """Leave out the title, which is written once above the chapter, and "continued on the next page"."""
    if lines and re.fullmatch(re.escape(keep_letters(title)) + r"(第?\d+[页頁]?)?", keep_letters(lines[0])):
        lines = lines[1:]
    return [line for line in lines if not TO_BE_CONTINUED.match(line)]


def _shows(page: WebPage, title: str) -> bool:
    text = keep_letters(page.soup.get_text())
    return any(word in text for word in re.findall(r"[^\W_]{2,}", title) or [keep_letters(title)])


def _read_number(page: WebPage) -> int | None:
    return parse_chapter_number(" ".join(read_label(tag) for tag in page.soup.find_all(["title", "h1"])))


def _find_next_page(page: WebPage, link: Link, seen: list[str], listed: Container[str]) -> str | None:
    """Where the chapter goes on. Sites mix up "next page" and "next chapter", so the address decides."""
    for anchor in page.soup.find_all("a", href=True):
        text = read_label(anchor)
        if not (NEXT.match(text) or keep_letters(text) == str(len(seen) + 1)):
            continue
        url = page.target(anchor)
        if not url or url in seen or url in listed or not is_same_site(url, page.url):
            continue
        if lies_under(url, seen[0]) and ends_in_number(url):
            return url
        # Pages may be numbered like chapters, with only the first of each chapter listed.
        if NEXT_PAGE.match(text) and mask_numbers(url) == mask_numbers(link.url):
            return url
    return None
