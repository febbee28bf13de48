"""Find a chapter's text on a page that no recipe describes.

trafilatura is made for articles, and may drop short lines such as verse and speech. So it is only used to
locate the element that holds the chapter, which is then read whole.
"""

import re
from collections import Counter

from bs4.element import NavigableString, Tag

from crawlers.page import BLOCKS, HEADINGS, WebPage, describe_tag, read_paragraphs, remove
from crawlers.patterns import keep_letters

_CONTAINERS = (BLOCKS - HEADINGS - {"p", "pre", "li", "blockquote"}) | {"html", "tbody"}
_MAIN = re.compile(r"(?i)^main|^article|content|booktext|chaptertext")
_BOILERPLATE = re.compile(
    r"(?i)(?<![a-z])(nav|navbar|aside|header|footer|foot|menu|sidebar|comments?|breadcrumbs?|crumbs?"
    r"|copyright|ads?|advert\w*|share|recommend|related|toolbar)(?![a-z])"
)


def find_main_text(page: WebPage) -> list[str]:
    import trafilatura  # Slow to import, and a recipe rarely needs it.

    root = page.soup
    extracted = keep_letters(trafilatura.extract(str(root), favor_recall=True, include_comments=False) or "")
    texts = _find_extracted(extracted, root)
    letter_counts = _count_letters(texts)
    # A wrapper around the whole page may have a name like "with-sidebar", but it holds most of the text.
    boilerplate = {
        id(tag)
        for tag in root.find_all()
        if letter_counts[id(tag)] < letter_counts[id(root)] / 2 and _is_boilerplate(tag)
    }
    texts = [text for text in texts if boilerplate.isdisjoint(map(id, text.parents))]
    if not texts:
        return []
    letter_counts = _count_letters(texts)
    container: Tag = root
    while inner := _find_chapter_child(container, letter_counts):
        container = inner
    # Between the chapter's first words and its last, whatever looks like boilerplate is part of the chapter.
    texts = [text for text in texts if id(container) in map(id, text.parents)]
    around = [*texts[0].previous_elements, *texts[-1].next_elements]
    remove([tag for tag in around if isinstance(tag, Tag) and id(tag) in boilerplate])
    return read_paragraphs(container)


def _find_extracted(extracted: str, root: Tag) -> list[NavigableString]:
    """The page's text nodes that were extracted. Links and headings also occur outside the chapter."""
    return [
        node
        for node in root.descendants
        if type(node) is NavigableString
        and (text := keep_letters(node))
        and text in extracted
        and not any(
            tag.name in HEADINGS or tag.name == "head" or tag.has_attr("href") for tag in node.parents
        )
    ]


def _count_letters(texts: list[NavigableString]) -> Counter[int]:
    """How many letters of `texts` each tag holds, by the tag's `id`."""
    letter_counts: Counter[int] = Counter()
    for text in texts:
        letter_counts.update(dict.fromkeys(map(id, text.parents), len(keep_letters(text))))
    return letter_counts


def _is_boilerplate(tag: Tag) -> bool:
    if tag.name not in _CONTAINERS:
        return tag.name == "h1"
    linked = [len(keep_letters(anchor.get_text())) for anchor in tag.find_all("a", href=True)]
    is_menu = len(linked) > 1 and sum(linked) > 0.7 * len(keep_letters(tag.get_text()))
    return is_menu or bool(_BOILERPLATE.search(describe_tag(tag)))


def _find_chapter_child(container: Tag, letter_counts: Counter[int]) -> Tag | None:
    """The child that holds the whole chapter, if one does."""
    children = [child for child in container.children if isinstance(child, Tag)]
    best = max(children, key=lambda child: letter_counts[id(child)], default=None)
    if best is None or best.name not in _CONTAINERS:
        return None
    kind = describe_tag(best)
    siblings = [child for child in children if child is not best and describe_tag(child) == kind]
    if any(letter_counts[id(sibling)] for sibling in siblings) or (
        siblings and len(read_paragraphs(best)) == 1
    ):
        return None  # One part of the chapter among others.
    total = letter_counts[id(container)]
    named_main = any(
        letter_counts[id(tag)] > total / 2 and _MAIN.search(describe_tag(tag))
        for tag in (best, *best.find_all())
    )
    return best if named_main or letter_counts[id(best)] == total else None
