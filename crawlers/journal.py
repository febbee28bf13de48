"""The chapters fetched so far, kept on disk so that a crawl can resume."""

import hashlib
import json
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from crawlers.chapter import Body
from crawlers.ordering import Link
from crawlers.recipe import Recipe

FORMAT = 1


class Journal:
    """JSON Lines that only grow. Each line stands alone, so a kill or a full disk costs only the last."""

    def __init__(self, path: Path, recipe: Recipe) -> None:
        self.bodies: dict[Link, Body] = {}
        self.rejected: set[str] = set()
        self._path = path
        # Text that other selectors picked out is not this crawl's.
        rules = json.dumps([recipe.body, recipe.drop, recipe.encoding])
        self._stamp = {"format": FORMAT, "recipe": hashlib.sha256(rules.encode()).hexdigest()[:16]}
        with suppress(FileNotFoundError), path.open("rb") as file:
            for line in file:
                with suppress(ValueError, KeyError, TypeError, RecursionError):  # Then it is fetched again.
                    self._replay(line)

    def keep(self, link: Link, body: Body) -> None:
        self._append(link, body, kept=True)

    def reject(self, link: Link) -> None:
        self._append(link, self.bodies[link], kept=False)

    def _append(self, link: Link, body: Body, *, kept: bool) -> None:
        record = self._stamp | link._asdict() | asdict(body) | {"kept": kept}
        line = json.dumps(record, ensure_ascii=False).encode()
        with self._path.open("ab") as file:
            file.write(b"\n" + line)  # The line end comes first, to close a line that was cut short.
        self._replay(line)

    def _replay(self, line: bytes) -> None:
        record = json.loads(line)
        if any(record[key] != value for key, value in self._stamp.items()) or not isinstance(
            record["text"], str
        ):
            return
        link = Link(record["title"], record["url"])
        if record["kept"]:
            self.bodies[link] = Body(record["text"], record["guessed"], record["titled"])
        else:
            self.bodies.pop(link, None)
            self.rejected.add(record["text"])
