"""Find a chapter's text on a page that no recipe describes.

trafilatura tells text from furniture well, but it is made for articles: it drops short lines, such as verse
and speech, and runs others together. So it only points the way, and the element that it points to is read whole.
"""

import re
from collections import Counter

from bs4 import NavigableString, Tag

from crawlers.page import BLOCKS, HEADINGS, Page, kind_of, paragraphs, remove
from crawlers.wording import letters

_CONTAINERS = (BLOCKS - HEADINGS - {"p", "pre", "li", "blockquote"}) | {"html", "tbody"}
_MAIN = re.compile(r"(?i)content|booktext|chaptertext")
_FURNITURE = re.compile(
    r"(?i)(?<![a-z])(nav|navbar|aside|header|footer|foot|menu|sidebar|comments?|breadcrumbs?|crumbs?"
    r"|copyright|ads?|advert\w*|share|recommend|related|toolbar)(?![a-z])"
)


def main_text(page: Page) -> list[str]:
    import trafilatura  # Slow to import, and a recipe rarely needs it.

    root = page.soup
    extracted = letters(trafilatura.extract(str(root), favor_recall=True, include_comments=False) or "")
    weights = _weigh(root, extracted)
    # A wrapper around the whole page may have a name like "with-sidebar"; its weight gives it away.
    blocks = [
        tag for tag in root.find_all() if tag.name in BLOCKS and weights[id(tag)] < weights[id(root)] / 2
    ]
    remove([tag for tag in blocks if _is_furniture(tag)])
    weights = _weigh(root, extracted)
    if not weights[id(root)]:
        return []
    holder: Tag = root
    while inner := _narrower(holder, weights):
        holder = inner
    return paragraphs(holder)


def _is_furniture(tag: Tag) -> bool:
    if tag.name == "p":
        return False
    linked = [len(letters(anchor.get_text())) for anchor in tag.find_all("a", href=True)]
    is_menu = len(linked) > 1 and sum(linked) > 0.7 * len(letters(tag.get_text()))
    return is_menu or tag.name == "h1" or bool(_FURNITURE.search(kind_of(tag)))


def _weigh(root: Tag, extracted: str) -> Counter[int]:
    """How much of the extracted text each tag holds, by the tag's `id`. Links and headings don't count."""
    weights: Counter[int] = Counter()
    for node in root.descendants:
        if type(node) is NavigableString and (text := letters(node)) and text in extracted:
            parents = list(node.parents)
            if not any(tag.name in HEADINGS or tag.name == "head" or tag.has_attr("href") for tag in parents):
                weights.update(dict.fromkeys(map(id, parents), len(text)))
    return weights


def _narrower(holder: Tag, weights: Counter[int]) -> Tag | None:
    """The child that holds the whole chapter, if one does."""
    children = [child for child in holder.children if isinstance(child, Tag)]
    best = max(children, key=lambda child: weights[id(child)], default=None)
    if best is None or best.name not in _CONTAINERS:
        return None
    kind = kind_of(best)
    twins = [child for child in children if child is not best and kind_of(child) == kind]
    if any(weights[id(twin)] for twin in twins) or (twins and len(paragraphs(best)) == 1):
        return None  # One part of the chapter among others.
    share = weights[id(best)] / weights[id(holder)]
    return best if share == 1 or (share > 0.5 and _MAIN.search(kind)) else None
