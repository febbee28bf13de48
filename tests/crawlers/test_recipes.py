import json
import subprocess
import sys
from contextlib import suppress
from importlib.resources import files
from pathlib import Path

import pytest
from bs4 import BeautifulSoup
from hypothesis import given
from hypothesis import strategies as st
from novel_site import book_text, chapters, novel_site

from crawlers import sites
from crawlers.urls import resolve
from tokbench import TokbenchError
from tokbench.corpus.recipe_file import RecipeTable, read_recipe
from tokbench.study.crawl import is_site, name_site

BUILT_IN = Path(str(files("crawlers"))) / "recipes"
RECIPE = """\
title = "渡口记"  # 书名
chapters = 3
links = ["#old a", "ol.toc"]
body = ".story"
drop = ".story p:last-child"
"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "渡口.toml"


@pytest.mark.parametrize("recipe", sites(), ids=lambda recipe: recipe.name)
def test_built_in_recipes_pass_the_checks_on_users_recipes(recipe):
    assert read_recipe(BUILT_IN / f"{recipe.name}.toml") == recipe
    assert all([recipe.title, resolve(recipe.url), recipe.chapters, recipe.links, recipe.body])


def test_listing_the_sites_loads_no_library():
    code = "import crawlers, sys; crawlers.sites(); sys.exit(any({'requests', 'bs4'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_a_recipe_in_gb18030(path):
    path.write_text(RECIPE.replace("渡口记", "渡口记：一部关于江上渡船的长篇小说"), encoding="gb18030")
    assert read_recipe(path).title == "渡口记：一部关于江上渡船的长篇小说"


def test_a_users_recipe_as_notepad_saves_it(path, crawled, caplog):
    book = chapters(3)
    with novel_site(book, "unknown-blog") as site:
        path.write_text(f'{RECIPE}url = "{site.url}"', encoding="utf-8-sig", newline="\r\n")
        assert crawled(path) == book_text([(title, lines[:-1]) for title, lines in book])
    assert not caplog.records


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"link = 'a'", 'Did you mean "links"'),
        (b"links = 'a >'", "isn't a CSS selector"),
        (b"body = [1]", "text in quotes"),
        (b"chapters = '120'", "whole number"),
        (b"chapters = true", "whole number"),
        (b"url = 3", "text in quotes"),
        (b"like = '../x'", "Unknown site"),
        (b"encoding = 'rot13'", "isn't an encoding"),
        (b"url = http://x", "line 1"),
        pytest.param(b"a = " + b"[" * 9000, "is not valid TOML", id="deep"),
        pytest.param(b"#" * (1 << 21), "too large", id="large"),
    ],
)
def test_bad_recipes(content, message, path):
    path.write_bytes(content)
    with pytest.raises(TokbenchError, match=message):
        read_recipe(path)


SELECTOR_PARTS = [*"ap.#>+~,*|&[]()=^$\"'\\: -019n@\0红", "ffffff", "::", "/*", "*/", " of ", " i]"]
SELECTOR_PARTS += [f":{name}(" for name in ("not", "has", "is", "nth-child", "lang", "dir", "contains")]
TEXTS = st.text() | st.lists(st.sampled_from(SELECTOR_PARTS), max_size=10).map("".join)
VALUES = st.recursive(TEXTS | st.integers() | st.booleans() | st.floats(), st.lists, max_leaves=3)
TABLES = st.dictionaries(st.sampled_from(list(RecipeTable.model_fields)), VALUES, max_size=2).map(
    lambda table: "\n".join(f"{key} = {json.dumps(table[key], ensure_ascii=False)}" for key in table).encode()
)
DAMAGED = st.builds(
    lambda at, cut, junk: RECIPE.encode()[:at] + junk + RECIPE.encode()[at + cut :],
    st.integers(0, len(RECIPE.encode())),
    st.integers(0, 8),
    st.binary(max_size=4) | TEXTS.map(str.encode),
)


@pytest.mark.filterwarnings("ignore::FutureWarning")
@given(content=TABLES | DAMAGED)
def test_any_file_is_a_usable_recipe_or_a_clear_error(content, path):
    path.write_bytes(content)
    with suppress(TokbenchError):
        recipe = read_recipe(path)
        resolve(recipe.url)
        for selector in recipe.links + recipe.body + recipe.drop:
            assert isinstance(BeautifulSoup("<p><a>x</a></p>", "lxml").select(selector), list)


def test_telling_sites_from_other_sources(path):
    assert is_site("hongloumeng")
    assert not any(map(is_site, ["hongloumeng.txt", "./hongloumeng", "https://books.invalid/", str(path)]))
    path.write_text(RECIPE, encoding="utf-8")
    assert is_site(str(path))
    path.write_text('corpora = ["a.txt"]\nurl = "x"', encoding="utf-8")
    assert not is_site(str(path))


@pytest.mark.parametrize(
    ("source", "name"),
    [
        ("hongloumeng", "hongloumeng"),
        ("my recipes/渡口 记.toml", "渡口-记"),
        ("https://me:secret@www.books.invalid/wiki/%E7%B4%85/index.html#top", "books-invalid-wiki-紅"),
        ("http://127.0.0.1:8000/../..", "127-0-0-1-8000"),
        ("NUL.toml", "NUL-book"),
        ("://", "book"),
    ],
)
def test_site_names_are_safe_file_names(source, name):
    assert name_site(source) == name
