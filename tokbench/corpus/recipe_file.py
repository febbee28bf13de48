"""A user's recipe for the crawler, checked in full before any request is made."""

import warnings
from pathlib import Path

from pydantic import Field, field_validator

from crawlers.recipe import Recipe, build, list_site_names
from tokbench.checks import match_choice
from tokbench.corpus.study_file import parsing_toml
from tokbench.validation import Strings, Table


class RecipeTable(Table):
    like: str = ""
    url: str = ""
    title: str = ""
    chapters: int | None = Field(None, gt=0)
    links: Strings = Field(default_factory=list)
    body: Strings = Field(default_factory=list)
    drop: Strings = Field(default_factory=list)
    encoding: str | None = None

    @field_validator("like")
    @classmethod
    def _check_site(cls, name: str) -> str:
        return match_choice("site", name, list_site_names())

    @field_validator("links", "body", "drop")
    @classmethod
    def _check_selectors(cls, selectors: list[str]) -> list[str]:
        import soupsieve

        for selector in selectors:
            try:
                with warnings.catch_warnings(action="ignore"):  # Deprecated spellings still work.
                    soupsieve.compile(selector)
            except (soupsieve.SelectorSyntaxError, NotImplementedError, ValueError, RecursionError) as error:
                reason = str(error).partition("\n")[0]
                raise ValueError(f"{selector!r} isn't a CSS selector ({reason})") from None
        return selectors

    @field_validator("encoding")
    @classmethod
    def _check_encoding(cls, name: str) -> str:
        from w3lib.encoding import resolve_encoding

        if not resolve_encoding(name):
            raise ValueError('it isn\'t an encoding of web pages. Try "utf-8", "gb18030" or "big5"')
        return name


def read_recipe(path: Path) -> Recipe:
    with parsing_toml(path) as table:
        return build(path.stem, RecipeTable.model_validate(table).model_dump(exclude_unset=True))
