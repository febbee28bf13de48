"""Every chapter comes out whole and in order, whatever the markup."""

from html import escape

import pytest
from novel_site import LAYOUTS, Chapter, Reply, book_text, chapters, framed, hongloumeng, novel_site

from tokbench import TokbenchError
from tokbench.study.crawl import crawl

KNOWN = [name for name, layout in LAYOUTS.items() if layout.site]
BLOG = LAYOUTS["unknown-blog"]
BOOK = chapters(6)


def tagged(lines, form="<p>{}</p>"):
    return "".join(form.format(escape(line)) for line in lines)


@pytest.mark.parametrize("layout", KNOWN)
def test_the_novel_in_each_known_layout(layout, crawled, output, caplog):
    with novel_site(layout=layout) as site:
        assert crawled(LAYOUTS[layout].site, url=site.url) == book_text(hongloumeng())
    assert len(hongloumeng()) == 120
    assert len(site.requests) == 122
    assert not caplog.records
    assert list(output.parent.iterdir()) == [output]


@pytest.mark.parametrize("layout", sorted(LAYOUTS.keys() - {"5000yan-2026", "wikisource"}))
def test_without_a_recipe(layout, crawled):
    book = hongloumeng()[:6] + chapters(9)[6:]
    with novel_site(book, layout) as site:
        assert crawled(site.url) == book_text(book)


def test_a_changed_layout_is_rescued_aloud(crawled, caplog):
    with novel_site(BOOK, "unknown-gbk") as site:
        assert crawled("hongloumeng", url=site.url) == book_text(BOOK)
    assert "doesn't match the chapter links" in caplog.text
    assert "doesn't match the text of 6 of the 6 chapters" in caplog.text


@pytest.mark.parametrize(
    ("body", "paragraph"),
    [
        ("{}", "<p>{}</p>"),
        ("{}", "{}<br>"),
        ("<div>{}</div>", "<div>{}</div>"),
        ("<div>{}</div>", "{}</br>"),
        ("<pre>{}</pre>", "{}\n"),
        ("<table><tr><td><font size=3>{}</font></td></tr></table>", "{}<br>"),
        ("<article>{}</article>", "<p><span>{}</span><script>ad()</script><!-- 广告 -->"),
        (
            '<div class="wrap has-sidebar"><div id="txt">{}</div><aside>热门小说尽在本站。</aside></div>',
            "{}<p>",
        ),
        ('<div id="content">{}<p>上一章：<a href="/a">某回</a></p></div><p>记住本站网址。</p>', "<p>{}</p>"),
        ('<div class="x">{}</div><div id="comments"><p>读者说：写得真好，催更！</p></div>', "<p>{}</p>"),
        ("</body></html><div>{}</div>", "<p>{}</p>"),
    ],
)
def test_unknown_chapter_markup(body, paragraph, crawled):
    with novel_site(BOOK, BLOG._replace(body=body, paragraph=paragraph)) as site:
        assert crawled(site.url) == book_text(BOOK)


def test_a_chapter_in_parts_of_unlike_markup_loses_none(crawled):
    with novel_site(BOOK, BLOG) as site:
        for path, (title, lines) in zip(site.paths, BOOK, strict=True):
            verse = tagged(lines[1:4], '<li><a href="/notes">{}</a></li>')  # Like a menu, but amid the text.
            parts = (
                f'<div class="prose">{tagged(lines[:1])}</div><ul>{verse}</ul><div>{tagged(lines[4:])}</div>'
            )
            site.pages[path] = framed(f"<div>{parts}</div>", title)
        assert crawled(site.url) == book_text(BOOK)


@pytest.mark.parametrize("layout", ["5000yan-2021", "unknown-blog"])
def test_unclosed_tags_nest_without_losing_text(layout, crawled):
    book = [Chapter(f"第{n}回 长", [f"这是第{n}回里的第{i}句话。" for i in range(1200)]) for n in (1, 2)]
    with novel_site(book, LAYOUTS[layout]._replace(paragraph="<font>{}<br>")) as site:
        assert crawled("hongloumeng", url=site.url) == book_text(book)


def test_inline_markup_and_wrapped_source(crawled):
    body = (
        "<h2>第1回　渡口闲谈旧年事，灯前细算来日粮</h2>开头<b>加粗</b>的字"
        "<p>姓<上雨下单>，见<a href='/n'>注</a>\n  而已。</p>夹在中间<p>It was\n  dark.</p>"
        "<ruby>巳<rt>sì</rt></ruby>时<p>上一回说到<a href='/p'>某人</a>。"
    )
    with novel_site(BOOK[:1], "5000yan-2021") as site:
        site.pages[site.paths[0]] = framed(f'<div class="grap">{body}</div>')
        lines = [
            "开头加粗的字",
            "姓<上雨下单>，见注而已。",
            "夹在中间",
            "It was dark.",
            "巳时",
            "上一回说到某人。",
        ]
        assert crawled("hongloumeng", url=site.url) == book_text([(BOOK[0].title, lines)])


@pytest.mark.parametrize(
    ("encoding", "header", "meta"),
    [
        ("utf-8", "", ""),
        ("utf-8-sig", "; charset=gbk", ""),
        ("utf-8", "; charset=ISO-8859-1", ""),
        ("gb18030", "", ""),
        ("gb18030", "; charset=GB2312", ""),
        ("gb18030", "; charset=ISO-8859-1", '<meta charset="gb2312">'),
        ("utf-16", "", ""),
    ],
)
def test_encodings(encoding, header, meta, crawled):
    with novel_site(BOOK) as site:
        for path, page in site.pages.items():
            data = page.decode().replace("<head>", "<head>" + meta).encode(encoding)
            site.pages[path] = Reply(data, headers={"Content-Type": "text/html" + header})
        assert crawled("hongloumeng", url=site.url) == book_text(BOOK)


def test_a_false_encoding_is_refused_and_a_recipe_mends_it(crawled, tmp_path):
    with novel_site(BOOK, "unknown-gbk") as site:
        for path, page in site.pages.items():
            site.pages[path] = Reply(page, headers={"Content-Type": "text/html; charset=utf-8"})
        with pytest.raises(TokbenchError, match="`encoding` in a recipe"):
            crawled(site.url)
        (tmp_path / "mine.toml").write_text(f'url = "{site.url}"\nencoding = "gbk"', encoding="utf-8")
        assert crawled(tmp_path / "mine.toml") == book_text(BOOK)


def test_a_damaged_character_is_reported(output):
    with novel_site(BOOK) as site:
        site.pages[site.paths[1]] = site.pages[site.paths[1]].replace("诗曰".encode(), b"\xff")
        site.pages[site.paths[1]] = Reply(
            site.pages[site.paths[1]], headers={"Content-Type": "text/html; charset=utf-8"}
        )
        assert "U+FFFD, in chapter 2." in crawl("hongloumeng", output, url=site.url).notes[-1]


@pytest.mark.parametrize(
    ("second", "says"),
    [
        ("/hlm{id}_2.html", "下一页"),
        ("/hlm{id}_2.html", "下一章"),
        ("/hlm{id}.html?page=2", "[2]"),
        ("/hlm9{id}.html", "下一页 »"),
    ],
)
def test_chapters_over_several_pages(second, says, crawled):
    with novel_site(BOOK, "5000yan-2021") as site:
        for index, (title, lines) in enumerate(BOOK):
            path = second.format(id=1127 + index)
            rest = f'<div class="grap">{title}（2/2）<br>{tagged(lines[2:])}</div>'
            first = f'<div class="grap">{tagged(lines[:2])}本章未完，请点击下一页继续阅读</div>'
            site.pages[site.paths[index]] = framed(f'{first}<a href="{path}">{says}</a>', title)
            site.pages[path] = framed(f'{rest}<a href="{[*site.paths, "/"][index + 1]}">下一页</a>', title)
        assert crawled("hongloumeng", url=site.url) == book_text(BOOK)


def test_the_last_chapter_does_not_run_on_into_unlisted_ones(crawled):
    with novel_site(BOOK) as site:
        site.pages["/"] = site.pages["/"].replace(b'href="/hlm1132.html"', b"")
        assert crawled("hongloumeng", url=site.url) == book_text(BOOK[:5])


def test_chapters_as_plain_text(crawled):
    with novel_site(BOOK, BLOG) as site:
        for path, (_, lines) in zip(site.paths, BOOK, strict=True):
            site.pages[path] = Reply("\r\n".join(lines), headers={"Content-Type": "text/plain"})
        assert crawled(site.url) == book_text(BOOK)
