"""The chapter links are found, once each and in reading order."""

import pytest
from novel_site import LAYOUTS, book_text, chapters, framed, novel_site

from crawlers.contents import find_chapter_links
from crawlers.fetcher import Fetched
from crawlers.page import parse
from crawlers.patterns import parse_chapter_number
from crawlers.recipe import Recipe, load_built_in
from tokbench import TokbenchError
from tokbench.study.crawl import crawl

HOME = "http://127.0.0.1/book/7/"
ALL = list(range(1, 13))
BOOK = chapters(12)


def links_in(markup, recipe=None, url=HOME):
    page = parse(Fetched(url, "text/html", markup if isinstance(markup, bytes) else markup.encode()))
    return find_chapter_links([page], recipe or Recipe("test"))[0]


def items(numbers, href="{}.html", title="第{}章 题目"):
    return "".join(f'<dd><a href="{href.format(n)}">{title.format(n)}</a></dd>' for n in numbers)


@pytest.mark.parametrize(
    "markup",
    [
        f"<dl><dt>最新章节</dt>{items([12, 11, 10])}<dt>正文</dt>{items(ALL)}</dl>",
        f"<dl>{items(ALL[::-1])}{items(ALL)}</dl>",
        f"<dl>{items([10, 11, 12])}{items(ALL)}{items([12, 11])}</dl>",
        f"<dl>{items(ALL)}</dl><div class=new>{items([11, 12])}</div>",
        f"<dl>{items([12, 11], title='无题')}{items(ALL, title='无题')}</dl>",
        f"<dl>{items(ALL[::-1])}</dl>",
        f"<ol>{items([1, 2, 3], title='甲{}')}<li><ol>{items(ALL[3:], title='乙{}')}</ol></li></ol>",
        f"<dl>{items([1, 5, 9, 2, 6, 10, 3, 7, 11, 4, 8, 12])}</dl>",
        f"<dl class=first>{items(ALL[:3])}<div class=folded>{items(ALL[3:10])}</div>{items(ALL[10:])}</dl>",
        f"<dl>{items(ALL, '{}.html#top')}{items([3], '{}.html#notes')}</dl><a href='#top'>第1章</a>",
        f"<dl>{items(ALL, ' ../7/./{}.html ')}</dl>",
        f"<base href='/book/'><dl>{items(ALL, '7/{}.html')}</dl>",
        f"<a href='1.html'>开始阅读</a><a href='12.html'>最新：第12章 题目</a><dl>{items(ALL)}</dl>",
        f"<dl>{items(ALL)}</dl><ul>{items(range(20, 50), '/book/{0}/{0}.html')}</ul>",
        f"<dl>{items(ALL)}</dl><ul>{items(range(20, 120), '/book/{}/', '别的书{}')}</ul>",
        f"<dl><dd><a href='/login'>登录</a></dd>{items(ALL)}<dd><a href='mailto:a@b'>来信</a></dd></dl>",
        f"<dl>{items(ALL, title='Chapter {}: A Storm')}<dd><a href='http://[bad'>x</a></dd></dl>",
    ],
    ids=lambda markup: str(len(markup)),
)
def test_unknown_contents_pages(markup):
    assert [link.url for link in links_in(framed(markup))] == [f"{HOME}{n}.html" for n in ALL]


def test_prefaces_and_volumes_that_count_anew_keep_their_place():
    titles = ["楔子", "第一章 甲", "第二章 乙", "请假条", "第一章 丙", "第二章 丁", "后记"]
    listed = [f'<li><a href="read?b=7&c={90 - n}">{title}</a>' for n, title in enumerate(titles)]
    assert [link.title for link in links_in("<ul>" + "".join(listed[:3:-1] + listed))] == titles


def test_chapters_named_by_words_in_nested_lists():
    names = ["a-storm", "the-ferry", "home-again"]
    markup = "".join(f'<ul><li><a href="{name}">{name.title()}</a>' for name in names) + "</ul>" * 3
    assert [link.url for link in links_in(framed(markup))] == [HOME + name for name in names]


def test_titles_are_completed():
    markup = (
        '<li><a href="1.html">第一回</a>　宴桃园<li><a href="2.html" title="第二回 怒鞭督邮">第二回 怒…</a>'
    )
    assert [link.title for link in links_in(markup)] == ["第一回 宴桃园", "第二回 怒鞭督邮"]


def test_a_menu_with_the_chapters_markup_is_left_out():
    menu = '<a class="category-link" href="/renwu/">人物</a>'
    markup = menu + items(ALL).replace("<a ", '<a class="category-link" ')
    assert len(links_in(markup, load_built_in("hongloumeng"))) == 12


def test_a_mirror_with_the_originals_absolute_links():
    markup = f'<div class="grid">{items(ALL, "https://hongloumeng.5000yan.com/hlm{}.html")}</div>'
    assert links_in(markup, load_built_in("hongloumeng"))[0].url == "http://127.0.0.1/hlm1.html"


@pytest.mark.parametrize("recipe", [None, load_built_in("hongloumeng-shicimingju")])
def test_a_real_contents_page_whose_titles_are_misnumbered(recipe, shared):
    markup = shared("html/shicimingju_sanguoyanyi_toc.html").read_bytes()
    links = links_in(markup, recipe, "http://127.0.0.1/book/sanguoyanyi.html")
    assert [link.url for link in links] == [
        f"http://127.0.0.1/book/sanguoyanyi/{n}.html" for n in range(1, 121)
    ]


def test_a_real_page_that_is_no_contents_page(shared, site, output):
    site.pages["/wiki/list"] = shared("html/zhwikipedia_hongloumeng_characters.html").read_bytes()
    with pytest.raises(TokbenchError, match="no chapter links"):
        crawl(site.url + "wiki/list", output)
    assert site.requests == ["/robots.txt", "/wiki/list"]


def test_real_mediawiki_markup_as_a_chapter(shared, crawled):
    with novel_site(BOOK[:1], "wikisource") as site:
        site.pages[site.paths[0]] = shared("html/zhwikipedia_hongloumeng_characters.html").read_bytes()
        text = crawled("hongloumeng-wikisource", url=site.url)
    assert "林黛玉" in text
    assert not any(furniture in text for furniture in ("[编辑]", "隐私政策", "mw-parser-output"))


@pytest.mark.parametrize("says", ["下一页", "{}", "查看全部章节 »"])
def test_contents_over_several_pages(says, crawled):
    with novel_site(BOOK, LAYOUTS["unknown-blog"]._replace(path="/b/{number}.html")) as site:
        for index, path in enumerate(["/b/", "/b/p2", "/b/p3"]):
            listed = items([12, 11]) + items(ALL[4 * index : 4 * index + 4])
            listed = listed.replace("章 题目", BOOK[0].title[2:])
            more = min(index + 2, 3)
            site.pages[path] = framed(f'<dl>{listed}</dl><a href="/b/p{more}">{says.format(more)}</a>')
        assert crawled(site.url + "b/") == book_text(BOOK)


def test_a_gap_in_the_numbers_is_reported(output):
    with novel_site(BOOK[:4] + BOOK[9:], "unknown-blog") as site:
        result = crawl(site.url, output)
    assert not result.whole
    assert "5 chapters are missing" in result.notes[0]


@pytest.mark.parametrize(
    ("title", "number"),
    [
        ("第一零二回 甲", 102),
        ("第一百零二回", 102),
        ("第 十 回", 10),
        ("第一十回·勤王室", 10),
        ("第二卷 第００５章", 5),
        ("CHAPTER 12", 12),
        ("3. The Ferry", 3),
        ("三国演义", None),
    ],
)
def test_chapter_numbers(title, number):
    assert parse_chapter_number(title) == number


@pytest.mark.parametrize(("declared", "actual"), [("ISO-8859-15", "iso-8859-15"), ("ISO-8859-1", "utf-8")])
def test_only_the_servers_default_charset_is_ignored(declared, actual):
    fetched = Fetched("http://127.0.0.1/", f"text/html; charset={declared}", "<p>5 € d'œufs".encode(actual))
    assert parse(fetched).soup.get_text() == "5 € d'œufs"
