"""A fetched page as a tree, and its parts as paragraphs."""

import html
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import regex
from bs4 import BeautifulSoup, Tag, UnusualUsageWarning
from bs4.element import NavigableString, PageElement, PreformattedString
from w3lib.encoding import html_to_unicode, http_content_type_encoding

from crawlers.errors import CrawlError
from crawlers.fetcher import Fetched
from crawlers.patterns import NAVIGATION_WORDS, keep_letters
from crawlers.urls import resolve

HEADINGS = {"h1", "h2", "h3", "h4", "h5", "h6"}
BLOCKS = HEADINGS | {
    *("address", "article", "aside", "blockquote", "body", "br", "caption", "center", "dd", "details"),
    *("div", "dl", "dt", "fieldset", "figcaption", "figure", "footer", "form", "header", "hr", "li"),
    *("main", "nav", "ol", "p", "pre", "section", "summary", "table", "td", "th", "tr", "ul"),
}
_NOT_TEXT = {"script", "style", "noscript", "template", "iframe", "svg", "select", "button", "rt", "rp"}
# Characters that take no space between them, and the marks that end their sentences.
_CHINESE = r"\p{Han}\p{East_Asian_Width=Wide}\p{East_Asian_Width=Fullwidth}—’”…"


@dataclass(frozen=True)
class WebPage:
    url: str
    base: str  # What relative links start from.
    soup: BeautifulSoup

    def target(self, anchor: Tag) -> str | None:
        return resolve(str(anchor["href"]), self.base) if anchor.has_attr("href") else None


def parse(fetched: Fetched, encoding: str | None = None) -> WebPage:
    content_type = fetched.content_type.lower()
    if content_type and not re.match(r"text/|application/(xhtml|xml|octet-stream)", content_type):
        raise CrawlError(f"{fetched.url} isn't a web page: it is {content_type}.")
    # Servers say Latin-1 by default, whatever the page is in.
    declared = encoding or http_content_type_encoding(re.sub(r"iso-8859-1\b", "", content_type))
    header = f"text/html; charset={declared}" if declared else None
    _, markup = html_to_unicode(header, fetched.data, url=fetched.url)
    if content_type.startswith("text/plain") and not markup.lstrip().startswith("<"):
        markup = f"<pre>{html.escape(markup)}</pre>"
    # Browsers read on past a stray end of the page, and take </br> for a line break.
    markup = re.sub(r"(?i)</(?:body|html)\s*>", "", re.sub(r"(?i)</br\s*>", "<br>", markup))
    with warnings.catch_warnings(action="ignore", category=UnusualUsageWarning):
        soup = BeautifulSoup(markup, "lxml")
    remove([tag for tag in soup.find_all() if tag.name in _NOT_TEXT])
    base = soup.find("base", href=True)
    base_url = resolve(str(base["href"]), fetched.url) if base else None
    return WebPage(fetched.url, base_url or fetched.url, soup)


def remove(tags: list[Tag]) -> None:
    """Empty the tags. They stay in place, so that the text before and after a block doesn't run together."""
    for tag in tags:
        tag.clear()


def describe_tag(tag: Tag) -> str:
    """A tag's name, id and classes, without the numbers that tell one of a series from the next."""
    return re.sub(r"\d+", "", " ".join([tag.name, str(tag.get("id", "")), *tag.get_attribute_list("class")]))


def read_label(tag: Tag) -> str:
    """The text of a link or heading, on one line."""
    text = "".join(node.text if node else " " for node in _walk_text(tag))
    return re.sub(r"[^\S\u3000]+", " ", text).strip()


def read_paragraphs(root: Tag) -> list[str]:
    """All the text under `root` but its navigation lines, without indents or blank lines."""
    lines = []
    for _, group in groupby(_walk_text(root), key=bool):
        nodes = [node for node in group if node]
        if nodes and not _is_navigation(nodes):
            lines += _unwrap("".join(node.text for node in nodes), nodes[0].block)
    return [line for line in map(str.strip, lines) if line]


class _TextNode(NamedTuple):
    text: str
    block: str  # The name of the nearest block around it.
    linked: bool


def _walk_text(root: Tag) -> Iterator[_TextNode | None]:
    """The text under `root`, with None at each line break. Unclosed tags nest too deep for recursion."""
    stack: list[tuple[PageElement | None, str, bool]] = [(root, "", False)]
    while stack:
        node, block, linked = stack.pop()
        if isinstance(node, Tag):
            if node.name in BLOCKS:
                yield None
                stack.append((None, block, linked))
                block = "pre" if block == "pre" else node.name
            linked = linked or (node.name == "a" and node.has_attr("href"))
            stack += [(child, block, linked) for child in reversed(node.contents)]
        elif node is None:
            yield None
        elif isinstance(node, NavigableString) and not isinstance(node, PreformattedString):
            yield _TextNode(str(node), block, linked)


def _is_navigation(line: list[_TextNode]) -> bool:
    """Whether the line is nothing but links such as 上一回 | 目录 | 下一回."""
    if not any(node.linked for node in line):
        return False
    unlinked = "".join(node.text for node in line if not node.linked)
    has_navigation_word = any(NAVIGATION_WORDS.match(node.text.strip(" \t\n<>«»←→[]【】")) for node in line)
    return has_navigation_word and not keep_letters(NAVIGATION_WORDS.sub("", unlinked))


def _unwrap(text: str, block: str) -> list[str]:
    """Split text into paragraphs, joining the lines that only the page's source wraps."""
    text = re.sub(r"\r*\n|\r", "\n", text)
    if block == "pre":
        return text.split("\n")
    lines = [line.strip(" \t") for line in text.split("\n")]
    if block == "p":
        text = "\n".join(filter(None, lines))
        return [regex.sub(f"(?<=[{_CHINESE}])\n(?=[{_CHINESE}“‘])", "", text).replace("\n", " ")]
    return [part.replace("\n", " ") for part in regex.split(f"\n\n|(?<=[{_CHINESE}])\n", "\n".join(lines))]
