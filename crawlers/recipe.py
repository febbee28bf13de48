"""Recipes: where a book is, and which parts of its pages hold the chapters."""

import tomllib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from crawlers.errors import CrawlError

_BUILT_IN = Path(__file__).with_name("recipes")


@dataclass(frozen=True)
class Recipe:
    """Without `links` or `body`, the crawler works them out from the pages."""

    name: str
    url: str = ""  # The contents page.
    title: str = ""
    chapters: int | None = None  # How many a whole book has.
    links: tuple[str, ...] = ()  # CSS selectors, one for each layout that the site has had.
    body: tuple[str, ...] = ()
    drop: tuple[str, ...] = ()  # What to take out of a chapter's page first.
    encoding: str | None = None  # For a site that declares the wrong one.


def list_site_names() -> list[str]:
    return sorted(path.stem for path in _BUILT_IN.glob("*.toml"))


def sites() -> list[Recipe]:
    """The built-in recipes. Each has a `name`, a `title` and a `url`."""
    return [load_built_in(name) for name in list_site_names()]


def load_built_in(name: str) -> Recipe:
    if name not in list_site_names():
        raise CrawlError(f"There is no site named {name!r}. The sites are: {', '.join(list_site_names())}.")
    return build(name, tomllib.loads((_BUILT_IN / f"{name}.toml").read_text("utf-8")))


def build(name: str, table: dict[str, Any]) -> Recipe:
    """The recipe that a file's table describes. A user's file is checked by whoever reads it."""
    recipe = Recipe(name)
    if "like" in table:  # The other book's markup, but not its address or its length.
        recipe = replace(load_built_in(table.pop("like")), name=name, url="", title="", chapters=None)
    table |= {key: tuple(table[key]) for key in ("links", "body", "drop") if key in table}
    return replace(recipe, **table)
