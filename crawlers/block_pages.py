"""Reject what a site sends in place of chapters: block pages, empty frames and garbled text."""

from collections import Counter, defaultdict

from crawlers.chapter import ChapterText
from crawlers.journal import Journal
from crawlers.ordering import Link
from crawlers.patterns import BLOCK_MESSAGE

SHORT = 1000  # Characters. A block page has fewer, and under a fifth as many as the longest chapter.


def reject_non_chapters(links: dict[int, Link], journal: Journal) -> dict[int, str]:
    """Take them out of the journal, and return the reason for each, by its chapter's number."""
    bodies = journal.find_texts(links)
    numbers_of = defaultdict(list)
    for number, body in bodies.items():
        numbers_of[body.text].append(number)
    chapters_with = Counter(line for text in numbers_of for line in set(text.split("\n")))
    short = min(SHORT, max(map(len, numbers_of), default=0) / 5)
    recipe_fits = not all(body.guessed for body in bodies.values())
    titles_show = any(body.titled for body in bodies.values())

    def find_fault(number: int, body: ChapterText) -> str | None:
        if others := [other for other in numbers_of[body.text][:2] if other != number]:
            return f"repeats the text of chapter {others[0]}, as a block page would"
        if body.text.count("\ufffd") > max(2, len(body.text) / 100):
            return "isn't in the encoding that its page declares; name the right `encoding` in a recipe"
        if len(body.text) >= short:
            return None
        if (
            body.text in journal.rejected
            or (body.guessed and recipe_fits)
            or (titles_show and not body.titled)
        ):
            return "is short and unlike the other chapters, as a block page would be"
        if len(body.text) < SHORT / 5 and BLOCK_MESSAGE.search(body.text):
            return "is short, and reads like a block page"
        if all(chapters_with[line] > 1 for line in body.text.split("\n")):
            return "is empty but for lines that other chapters have too"
        return None

    reasons = {}
    for number, body in bodies.items():
        if fault := find_fault(number, body):
            reasons[number] = f"It {fault}: {body.text[:30]!r}"
            journal.append(links[number], body, kept=False)
    return reasons
