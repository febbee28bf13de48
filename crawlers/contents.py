"""Find the chapter links on a contents page, with a recipe's selectors or without."""

import re
from collections import Counter, defaultdict
from urllib.parse import urlsplit

from bs4.element import NavigableString, Tag

from crawlers.errors import CrawlError, NoContentsError
from crawlers.fetcher import Fetcher
from crawlers.ordering import Link, put_in_order
from crawlers.page import WebPage, describe_tag, parse, read_label
from crawlers.patterns import ALL_CHAPTERS, NAVIGATION, NEXT_PAGE, is_chapter_title, parse_chapter_number
from crawlers.recipe import Recipe
from crawlers.urls import drop_last_step, ends_in_number, is_same_site, lies_under, mask_numbers

MAX_CONTENTS_PAGES = 500
# How strongly each sign suggests that a link leads to a chapter. A number at the end of its address counts 1.
_TITLE_SCORE = 20
_SUBPAGE_SCORE = 10


def read_contents(fetcher: Fetcher, recipe: Recipe) -> list[WebPage]:
    """The contents page, and the pages that it continues on."""
    pages: list[WebPage] = []
    seen: set[str] = set()
    url: str | None = fetcher.home
    while url:
        if len(pages) == MAX_CONTENTS_PAGES:
            raise CrawlError(f"The contents at {fetcher.home} run on for over {MAX_CONTENTS_PAGES} pages.")
        try:
            pages.append(parse(fetcher.get(url), recipe.encoding))
        except CrawlError as error:
            raise NoContentsError(f"The contents page, {url}, couldn't be read. {error}") from error
        seen |= {url, pages[-1].url}
        url = _find_next_page(pages, recipe, seen)
    return pages


def find_chapter_links(pages: list[WebPage], recipe: Recipe) -> tuple[list[Link], bool]:
    """The book's chapters in order, and whether they were found without the recipe's help."""
    layouts = [_select_links(pages, selector, recipe) for selector in recipe.links]
    for links in layouts:
        if len(links) >= (recipe.chapters or 1):
            return links, False
    known = max(layouts, key=len, default=[])
    guessed = put_in_order([link for page in pages for link in _detect_links(page, recipe)])
    return (guessed, True) if len(guessed) > len(known) else (known, False)


def _find_next_page(pages: list[WebPage], recipe: Recipe, seen: set[str]) -> str | None:
    """Where the list goes on: its next page, or the full list that the book's front page leads to."""
    page = pages[-1]
    for anchor in page.soup.find_all("a", href=True):
        text = read_label(anchor)
        says_more = (
            NEXT_PAGE.match(text) or ALL_CHAPTERS.match(text) or "next" in anchor.get_attribute_list("rel")
        )
        url = page.target(anchor) if says_more or text == str(len(pages) + 1) else None
        if not url or url in seen or not is_same_site(url, page.url):
            continue
        # On some sites, the page that comes next is a chapter.
        is_chapter = any(link.url == url for link in find_chapter_links([page], recipe)[0])
        if not is_chapter and (says_more or lies_under(url, pages[0].url)):
            return url
    return None


def _select_links(pages: list[WebPage], selector: str, recipe: Recipe) -> list[Link]:
    found = []
    for page in pages:
        for tag in page.soup.select(selector):
            anchors = [tag] if tag.name == "a" else tag.find_all("a")
            found += [link for anchor in anchors if (link := _read_link(page, anchor, recipe))]
    links = put_in_order(found)
    if recipe.chapters and links:
        # Menus may share the chapters' markup, so take the smallest subset that still holds the book.
        at_home = [link for link in links if _is_on_site(pages[0], link)]
        titled = {link for link in links if is_chapter_title(link.title)}
        for subset in (_keep_chapter_links(at_home), at_home):
            if len(subset) >= min(recipe.chapters, len(links)) or (titled and titled <= set(subset)):
                return put_in_order(subset)
    return links


def _read_link(page: WebPage, anchor: Tag, recipe: Recipe) -> Link | None:
    """The chapter that `anchor` may lead to. One that can't be fetched is kept, to be reported as missing."""
    title, url = _read_title(anchor), page.target(anchor)
    if not title or not anchor.has_attr("href") or url == page.url or NAVIGATION.match(title):
        return None
    if url and recipe.url and is_same_site(url, recipe.url) and not is_same_site(url, page.url):
        # A mirror's copy of the page still has the original's absolute links.
        mirror = urlsplit(page.url)
        url = urlsplit(url)._replace(scheme=mirror.scheme, netloc=mirror.netloc).geturl()
    if url and is_same_site(url, page.url):
        return Link(title, url)
    if parse_chapter_number(title) is None:
        return None
    return Link(title, url or f"{anchor['href']}#{title}")


def _is_on_site(page: WebPage, link: Link) -> bool:
    return link.url.startswith(("http://", "https://")) and is_same_site(link.url, page.url)


def _read_title(anchor: Tag) -> str:
    title = read_label(anchor)
    if not title or title.endswith(("…", "...")):
        return " ".join(str(anchor.get("title", title)).split())
    rest = anchor.next_sibling
    if re.fullmatch(r"第\w+[回章]", title) and type(rest) is NavigableString and re.search(r"[^\W\d]", rest):
        return f"{title} {' '.join(rest.split())}"  # Only the number is linked.
    return title


def _detect_links(page: WebPage, recipe: Recipe) -> list[Link]:
    """The list of links that looks most like a book's chapters, with any that it continues in."""
    located = [
        (_list_ancestors(anchor), link)
        for anchor in page.soup.find_all("a", href=True)
        if (link := _read_link(page, anchor, recipe))
    ]
    lists = defaultdict(list)
    for ancestry, link in located:
        if _is_on_site(page, link):
            lists[ancestry].append(link)
    candidates = {ancestry: _keep_chapter_links(links) for ancestry, links in lists.items()}
    scores = {ancestry: _score(links, page) for ancestry, links in candidates.items()}
    if not any(scores.values()):
        return []
    main = max(scores, key=scores.__getitem__)
    members = set(candidates[main])
    families = {(drop_last_step(link.url), mask_numbers(link.url)) for link in members}

    def belongs(ancestry: tuple[str, ...], link: Link) -> bool:
        if ancestry == main:
            return link in members or not _is_on_site(page, link)
        # Other volumes, and the folded-away middle of a long list, have markup of their own.
        if not _is_on_site(page, link) or (drop_last_step(link.url), mask_numbers(link.url)) not in families:
            return False
        return not link.title.isdigit() and (is_chapter_title(link.title) or lies_under(link.url, page.url))

    return [link for ancestry, link in located if belongs(ancestry, link)]


def _list_ancestors(anchor: Tag) -> tuple[str, ...]:
    """The tags around a link. A list and its sublists count as one, whatever the classes of their items."""
    parents = list(anchor.parents)
    start = max((index for index, tag in enumerate(parents) if tag.name in ("ol", "ul")), default=0)
    return tuple(
        parent.name if parent.name in ("li", "dd", "td", "tr", "p", "span") else describe_tag(parent)
        for parent in parents[start : start + 8]
    )


def _keep_chapter_links(links: list[Link]) -> list[Link]:
    """The links that are titled like chapters, or whose addresses are like most chapters' addresses."""
    typical = [link for link in links if is_chapter_title(link.title)] or links
    for trait in (mask_numbers, drop_last_step):
        for usual, count in Counter(trait(link.url) for link in typical).most_common(1):
            if count > len(typical) / 2:
                return [link for link in links if is_chapter_title(link.title) or trait(link.url) == usual]
    return [link for link in links if is_chapter_title(link.title)]


def _score(links: list[Link], page: WebPage) -> int:
    """How strongly a list of links suggests chapters; 0 if it is just a list of links."""
    titles = {link.url: link.title for link in links}
    has_distinct_titles = len(set(titles.values())) > len(titles) / 2  # Not a column of "edit" or "more".
    scores = [
        _TITLE_SCORE * is_chapter_title(title)
        + _SUBPAGE_SCORE * lies_under(url, page.url)
        + (has_distinct_titles and ends_in_number(url))
        for url, title in titles.items()
    ]
    if scores.count(0) >= len(scores) / 2 or (len(scores) < 3 and max(scores) < _TITLE_SCORE):
        return 0
    # A sidebar of other books' latest chapters has each in a folder of its own.
    if len({drop_last_step(url) for url in titles}) == len(titles) > 1 and not lies_under(
        links[0].url, page.url
    ):
        return max(1, sum(scores) // _TITLE_SCORE)
    return sum(scores)
