"""The chapters fetched so far, kept on disk so that a crawl can resume."""

import hashlib
import json
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from crawlers.chapter import ChapterText
from crawlers.ordering import Link
from crawlers.recipe import Recipe

FORMAT = 1


class Journal:
    """JSON Lines that only grow. Each line stands alone, so a kill or a full disk costs only the last."""

    def __init__(self, path: Path, recipe: Recipe) -> None:
        self.texts: dict[Link, ChapterText] = {}
        self.rejected: set[str] = set()
        self._path = path
        # Chapters that were fetched with other selectors are fetched again.
        rules = json.dumps([recipe.body, recipe.drop, recipe.encoding])
        self._version = {"format": FORMAT, "recipe": hashlib.sha256(rules.encode()).hexdigest()[:16]}
        with suppress(FileNotFoundError), path.open("rb") as file:
            for line in file:
                # The chapter of a damaged line is fetched again.
                with suppress(ValueError, KeyError, TypeError, AttributeError, RecursionError):
                    self._replay(line)

    def find_texts(self, links: dict[int, Link]) -> dict[int, ChapterText]:
        return {number: self.texts[link] for number, link in links.items() if link in self.texts}

    def append(self, link: Link, body: ChapterText, *, kept: bool) -> None:
        record = self._version | link._asdict() | asdict(body) | {"kept": kept}
        line = json.dumps(record, ensure_ascii=False).encode()
        with self._path.open("ab") as file:
            file.write(b"\n" + line)  # The line end comes first, to close a line that was cut short.
        self._replay(line)

    def _replay(self, line: bytes) -> None:
        record = json.loads(line)
        if not (self._version.items() <= record.items() and isinstance(record["text"], str)):
            return
        link = Link(record["title"], record["url"])
        if record["kept"]:
            self.texts[link] = ChapterText(record["text"], record["guessed"], record["titled"])
        else:
            self.texts.pop(link, None)
            self.rejected.add(record["text"])
