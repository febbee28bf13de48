"""A partial book never passes for a whole one, and the next run fetches only what it lacks."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest
from novel_site import Chapter, Reply, book_text, chapters, framed, novel_site

from tokbench import TokbenchError
from tokbench.study.crawl import crawl

BOOK = chapters(12)
BLOCKED = "访问过于频繁，请稍后再试。"


def test_killed_at_chapter_60(output, crawled):
    book, reached, killed = chapters(120), Event(), Event()

    def hang(_):
        reached.set()
        killed.wait(60)

    with novel_site(book) as site:
        site.pages[site.paths[59]] = [hang, site.pages[site.paths[59]]]
        command = [sys.executable, "-m", "tokbench", "crawl", "hongloumeng", "--url", site.url, "-o", output]
        with subprocess.Popen(command) as process:
            assert reached.wait(60)
            process.kill()
        killed.set()
        assert not output.exists()
        journal = output.with_name("book.txt.resume")
        journal.write_bytes(journal.read_bytes()[:-100])  # As if killed while writing chapter 59.
        site.requests.clear()
        assert crawled("hongloumeng", url=site.url) == book_text(book)
    assert site.requests[2:] == site.paths[58:]
    assert list(output.parent.iterdir()) == [output]


@pytest.mark.parametrize("layout", ["5000yan-2026", "5000yan-2021", "unknown-gbk"])
@pytest.mark.parametrize("fault", ["missing", "empty", "blocked", "repeated"])
def test_a_bad_chapter_is_named_and_fetched_again(layout, fault, crawled, output):
    with novel_site([BOOK[0], Chapter(BOOK[1].title, []), *BOOK[2:]], layout) as hollow:
        empty = hollow.pages[hollow.paths[1]]
    with novel_site(BOOK, layout) as site:
        assert crawled("hongloumeng", url=site.url) == book_text(BOOK)
        bad = {
            "missing": Reply(status=404),
            "empty": empty,
            "blocked": f"<html><body><p>{BLOCKED}</p></body></html>",
            "repeated": site.pages[site.paths[0]],
        }
        site.pages[site.paths[1]] = [bad[fault], site.pages[site.paths[1]]]
        with pytest.raises(TokbenchError, match=f"Chapter 2, {BOOK[1].title}"):
            crawled("hongloumeng", url=site.url)
        assert output.read_bytes().decode() == book_text(BOOK)
        site.requests.clear()
        assert crawled("hongloumeng", url=site.url) == book_text(BOOK)
    assert site.requests[2:] == site.paths[fault != "repeated" : 2]


def test_a_block_page_is_remembered(crawled):
    block = framed(f'<div class="grap">{BLOCKED}</div>')
    with novel_site(BOOK, "5000yan-2021") as site:
        site.pages[site.paths[3]] = [block, site.pages[site.paths[3]]]
        site.pages[site.paths[4]] = block
        with pytest.raises(TokbenchError, match=r"(?s)Chapter 4.*repeats.*Chapter 5.*repeats"):
            crawled("hongloumeng", url=site.url)
        with pytest.raises(TokbenchError, match=r"Chapter 5.*block page"):
            crawled("hongloumeng", url=site.url)


def test_a_block_page_in_the_sites_own_frame(crawled):
    with novel_site(BOOK, "5000yan-2021") as site:
        site.pages[site.paths[3]] = framed(f'<div class="grap">{BLOCKED}</div>')
        with pytest.raises(TokbenchError, match=r"Chapter 4.*block page"):
            crawled("hongloumeng", url=site.url)


def test_a_block_page_under_the_chapters_own_title(crawled):
    book = [*BOOK[:5], Chapter(BOOK[5].title, [BLOCKED]), *BOOK[6:]]
    with novel_site(book) as site, pytest.raises(TokbenchError, match=r"Chapter 6.*block page"):
        crawled("hongloumeng", url=site.url)


@pytest.mark.parametrize("layout", ["5000yan-2021", "unknown-blog"])
def test_a_short_chapter_is_a_chapter(layout, crawled):
    book = [*BOOK, Chapter("后记", ["全书到此为止。"])]
    with novel_site(book, layout) as site:
        assert crawled("hongloumeng", url=site.url) == book_text(book)


@pytest.mark.parametrize("refusal", [Reply(status=403), BLOCKED])
def test_it_stops_asking_a_site_that_refuses(refusal, crawled):
    with novel_site(BOOK) as site:
        site.pages |= dict.fromkeys(site.paths[2:], refusal)
        with pytest.raises(TokbenchError, match=r"(?s)lacks 10 of its 12.*stopped there"):
            crawled("hongloumeng", url=site.url)
    assert site.paths[8] not in site.requests


def test_a_mirror_of_a_part_says_so_and_never_replaces_the_whole(output):
    with novel_site(BOOK) as site:
        result = crawl("hongloumeng", output, url=site.url)
    assert not result.whole
    assert "only 12 of the 120 chapters" in result.notes[0]
    with novel_site(BOOK[:5]) as site, pytest.raises(TokbenchError, match="holds a longer one"):
        crawl("hongloumeng", output, url=site.url)
    assert output.read_bytes().decode() == book_text(BOOK)


def test_a_recipes_own_site_must_list_every_chapter(tmp_path, crawled):
    with novel_site(BOOK) as site:
        recipe = tmp_path / "mine.toml"
        recipe.write_text(f'like = "hongloumeng"\nurl = "{site.url}"\nchapters = 13', encoding="utf-8")
        with pytest.raises(TokbenchError, match="only 12 of the 13"):
            crawled(recipe)
    assert len(site.requests) == 2


def test_a_changed_recipe_starts_afresh(tmp_path, crawled):
    recipe = tmp_path / "mine.toml"
    with novel_site(BOOK, "unknown-blog") as site:
        site.pages[site.paths[-1]] = [Reply(status=404), site.pages[site.paths[-1]]]
        recipe.write_text('body = "p:first-child"', encoding="utf-8")
        with pytest.raises(TokbenchError, match="Chapter 12"):
            crawled(recipe, url=site.url)
        recipe.write_text('body = ".story"', encoding="utf-8")
        assert crawled(recipe, url=site.url) == book_text(BOOK)


def test_two_crawls_at_one_output(output):
    with novel_site(BOOK) as site, ThreadPoolExecutor() as pool:
        list(pool.map(lambda _: crawl("hongloumeng", output, url=site.url), range(2)))
    assert output.read_bytes().decode() == book_text(BOOK)
    assert list(output.parent.iterdir()) == [output]


def test_the_command(cli, tmp_path):
    book = [*BOOK[:2], Chapter("第3回 \x1b[2J清屏", ["无"])]
    with novel_site(book, "unknown-blog") as site:
        del site.pages[site.paths[2]]
        failed = cli("crawl", site.url, "-o", "book.txt")
        assert failed.failed_with("Chapter 3", "404", "--skip")
        assert "\x1b" not in failed.err
        assert cli("crawl", site.url, "-o", "book.txt", "--skip", 4).failed_with("from 1 to 3")
        result = json.loads(cli("crawl", site.url, "-o", "book.txt", "--skip", 3, "--json").out)
    assert (result["chapters"], result["resumed"], result["whole"]) == (2, 2, False)
    assert (tmp_path / "book.txt").read_bytes().decode() == book_text(BOOK[:2])


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["honglou", "-o", "b.txt"], "sanguo"),
        (["ftp://127.0.0.1/", "-o", "b.txt"], "http://"),
        (["{url}", "--url", "{url}", "-o", "b.txt"], "just one address"),
        (["none.toml", "-o", "b.txt"], "No file or folder matches"),
        (["{url}", "-o", "."], "folder"),
    ],
)
def test_mistakes_on_the_command_line(arguments, words, cli, site):
    assert cli("crawl", *(argument.format(url=site.url) for argument in arguments)).failed_with(words)
    assert not site.requests
