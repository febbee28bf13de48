"""Put a contents page's links in reading order, each once."""

import re
from itertools import groupby, pairwise
from typing import NamedTuple

from crawlers.patterns import is_chapter_title, parse_chapter_number
from crawlers.urls import local_part


class Link(NamedTuple):
    title: str
    url: str


def put_in_order(links: list[Link]) -> list[Link]:
    """The page's own order, unless the titles show beyond doubt that it isn't the book's.

    Sites misnumber chapters, and volumes count from one again, so sorting by number is rarely safe.
    """
    links = [
        max(neighbours, key=lambda link: is_chapter_title(link.title))
        for _, neighbours in groupby(links, key=lambda link: link.url)
    ]
    steps = [after - before for before, after in pairwise(_read_numbers(links))]
    if steps.count(-1) > max(2 * steps.count(1), len(steps) / 2):
        links.reverse()
    links = _drop_repeats(links)
    numbers = _read_numbers(links)
    if numbers and sorted(numbers) == list(range(min(numbers), min(numbers) + len(links))):
        return [link for _, link in sorted(zip(numbers, links, strict=True))]  # A list set in columns.
    return links


def count_missing(links: list[Link]) -> int:
    """By how much the titles' highest number exceeds the number of links."""
    numbers = _read_numbers(links)
    return max(0, max(numbers) - len(links)) if len(numbers) > len(links) / 2 else 0


def _read_numbers(links: list[Link]) -> list[int]:
    return [number for link in links if (number := parse_chapter_number(link.title)) is not None]


def _drop_repeats(links: list[Link]) -> list[Link]:
    """Keep each link in its longest ascending sequence: the main list, not a "latest chapters" block."""
    sequences = _split_ascending(links)
    longest = {url: sequence for sequence in sorted(sequences, key=len) for url in sequence}
    return [link for sequence in sequences for url, link in sequence.items() if longest[url] is sequence]


def _split_ascending(links: list[Link]) -> list[dict[str, Link]]:
    by_title = len(_read_numbers(links)) > len(links) / 2
    sequences: list[dict[str, Link]] = []
    previous: list[int] = []
    for link in links:
        if by_title:
            rank = _read_numbers([link])
        else:
            rank = [int(digits) for digits in re.findall(r"\d{1,18}", local_part(link.url))]
        rises = rank > previous or (by_title and not rank)  # An unnumbered title goes with its neighbours.
        if not (sequences and rises) or link.url in sequences[-1]:
            sequences.append({})
        sequences[-1][link.url] = link
        previous = rank or previous
    return sequences
