"""A novel site on loopback, in each layout that the recipes know and in some that they don't.

with novel_site(chapters(5), "5000yan-2026") as site:
    crawl("hongloumeng", output, url=site.url)
"""

import re
import socket
from contextlib import contextmanager, suppress
from functools import cache
from html import escape
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread
from typing import NamedTuple
from urllib.parse import quote, unquote

import pytest

NOVEL = Path(__file__).parents[2] / "shared" / "data" / "hongloumeng.txt"


class Chapter(NamedTuple):
    title: str
    paragraphs: list[str]


class Reply(NamedTuple):
    body: str | bytes = ""
    status: int = 200
    headers: dict | None = None


@cache
def hongloumeng():
    """The novel's 120 chapters. Skips the test where the file is absent."""
    if not NOVEL.exists():
        pytest.skip(f"{NOVEL.name} is not beside the checkout")
    book = []
    for line in NOVEL.read_text(encoding="utf-8-sig").split("\n"):
        if re.match(r"第[零一二三四五六七八九十百]+回\s", line):
            book.append(Chapter(line.strip(), []))
        elif line.strip():
            book[-1].paragraphs.append(line.strip())
    return book


def chapters(count):
    """Small model-written chapters, with the short lines and odd characters that extraction tends to lose."""
    return [
        Chapter(
            f"第{number}回 渡口闲谈旧年事 灯前细算来日粮",
            [
                f"话说第{number}日清早，渡口的雾还没有散。"
                + "船家蹲在石阶上补网，一面同过路的客人说些闲话。" * 8,
                "诗曰：",
                f"江上{number}峰青，",
                "舟中一灯白。",
                f"客人姓<上雨下单>，名喆，带着 {number} 担米 & 一封信，要在天黑以前赶到对岸去。",
                "“好。”",
            ],
        )
        for number in range(1, count + 1)
    ]


def book_text(book):
    """What a crawl of `book` should write."""
    return "\n\n".join(line for title, paragraphs in book for line in (title, *paragraphs)) + "\n"


class Layout(NamedTuple):
    site: str | None  # The built-in site whose recipe knows it.
    contents: str  # Around the items.
    item: str
    body: str  # Around the paragraphs.
    paragraph: str
    home: str = "/"
    path: str = "/hlm{id}.html"
    encoding: str = "utf-8"


_GRAP = '<div class="grap">{}</div>'
_SHICI = {"home": "/book/hongloumeng.html", "path": "/book/hongloumeng/{number}.html"}
_ITEM = '<li><a href="{path}">{title}</a></li>'
LAYOUTS = {
    "5000yan-2026": Layout(
        "hongloumeng",
        '<div class="grid">{}</div>',
        '<a class="category-link" href="{path}"><span>{title}</span></a>',
        '<article class="reading-content">{}<section><h2>导读</h2><p>本站的评语。</p></section></article>',
        "<p>{}</p>",
    ),
    "5000yan-2024": Layout(
        "hongloumeng",
        "<div><ul>{}</ul></div>",
        '<li class="p-2"><a href="{origin}{path}">{title}</a></li>',
        _GRAP,
        "<div>\r\r\n\t{}</div>\r\n<div>\r\r\n\t&nbsp;</div>\r\n",
    ),
    "5000yan-2022": Layout(
        "hongloumeng",
        '<ul class="paiban">{}</ul>',
        '<li class="menu-item"><a href="{origin}{path}">{title}</a></li>',
        _GRAP,
        "\r\r\n\t{}\r\r\n\t&nbsp;",
    ),
    "5000yan-2021": Layout(
        "hongloumeng", '<div class="sidamingzhu-list-mulu"><ul>{}</ul></div>', _ITEM, _GRAP, "　　{}<br />"
    ),
    "shicimingju-2024": Layout(
        "hongloumeng-shicimingju",
        '<div class="contbox cont11"><div class="list">{}</div></div>',
        '<a class="tabli" href="{path}">{title}</a>',
        '<div class="text p_pad">{}</div>',
        "<p>{}</p>",
        **_SHICI,
    ),
    "shicimingju-2023": Layout(
        "hongloumeng-shicimingju",
        '<div class="book-mulu"><ul>{}</ul></div>',
        _ITEM,
        '<div class="chapter_content">{}</div>',
        "&nbsp;&nbsp;&nbsp;&nbsp;{}<br>",
        **_SHICI,
    ),
    "wikisource": Layout(
        "hongloumeng-wikisource",
        '<div class="mw-parser-output"><a href="/wiki/Author:Cao">曹雪芹</a><ul>{}</ul></div>',
        _ITEM,
        '<div class="mw-parser-output"><table><tr><td><a href="/wiki/x">紅樓夢</a></td><td>作者：曹雪芹</td>'
        '</tr></table><span class="mw-editsection">[<a href="/w/edit">编辑</a>]</span>{}</div>',
        "<p>{}\n</p>",
        home="/wiki/紅樓夢",
        path="/wiki/紅樓夢/第{number:03}回",
    ),
    "unknown-blog": Layout(
        None,
        '<main><ol class="toc">{}</ol></main>',
        _ITEM,
        '<main><div class="story">{}</div></main>',
        "<p>{}</p>",
        path="/read/{id}/",
    ),
    "unknown-gbk": Layout(
        None,
        '<div id="list"><dl>{}</dl></div>',
        '<dd><a href="{path}">{title}</a></dd>',
        '<div id="content">{}</div>',
        "&nbsp;&nbsp;&nbsp;&nbsp;{}<br />\r\n<br />\r\n",
        home="/7_7042/",
        path="/7_7042/{id}.html",
        encoding="gb18030",
    ),
}


def framed(content, heading="红楼梦", head=""):
    """`content` amid a site's usual menus and footer."""
    return (
        f"<!DOCTYPE html><html><head>{head}<title>{escape(heading)}_书站</title>"
        '<script>var a = "<p>";</script></head><body>'
        '<div class="top"><ul><li><a href="/">首页</a></li><li><a href="/rank/1.html">排行</a></li>'
        f'<li><a href="/about.html">关于本站</a></li></ul></div><h1>{escape(heading)}</h1>{content}'
        '<div class="footer">版权所有，本站作品仅供学习。</div></body></html>'
    )


class Site:
    """`pages` maps paths to a page, a Reply, a list of them to give in turn, or a handler function."""

    def __init__(self, port):
        self.origin = f"http://127.0.0.1:{port}"
        self.url = self.origin + "/"  # The contents page.
        self.pages = {}
        self.paths = []  # Each chapter's.
        self.requests = []  # The paths asked for, in order.
        self.headers = []

    def publish(self, book, layout):
        head = '<meta charset="gb2312">' if layout.encoding == "gb18030" else ""
        self.url = self.origin + quote(layout.home)
        self.paths = [layout.path.format(number=n, id=1126 + n) for n in range(1, len(book) + 1)]
        items = []
        for (title, paragraphs), path, after in zip(
            book, self.paths, [*self.paths[1:], layout.home], strict=True
        ):
            items.append(layout.item.format(origin=self.origin, path=quote(path), title=escape(title)))
            body = layout.body.format("".join(layout.paragraph.format(escape(line)) for line in paragraphs))
            pager = f'<div><a href="{self.url}">目录</a> <a href="{quote(after)}">下一页</a></div>'
            self.pages[path] = framed(body + pager, title[:12], head).encode(layout.encoding)
        contents = layout.contents.format("\n".join(items))
        self.pages[layout.home] = framed(contents, head=head).encode(layout.encoding)


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        site, path = self.server.site, unquote(self.path)
        site.requests.append(path)
        site.headers.append(self.headers)
        page = site.pages.get(path, Reply("Not found", 404))
        if isinstance(page, list):
            page = page.pop(0) if len(page) > 1 else page[0]
        with suppress(ConnectionError):
            if reply := page(self) if callable(page) else page:
                self.answer(reply if isinstance(reply, Reply) else Reply(reply))

    def answer(self, reply):
        body = reply.body.encode() if isinstance(reply.body, str) else reply.body
        self.send_response(reply.status)
        for name, value in (
            {"Content-Type": "text/html", "Content-Length": len(body)} | (reply.headers or {})
        ).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def novel_site(book=None, layout="5000yan-2026"):
    """Serve `book`, a list of (title, paragraphs), or else the real novel. `[]` gives an empty site."""
    book = hongloumeng() if book is None else book
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.site = Site(server.server_port)
        if book:
            server.site.publish(book, LAYOUTS[layout] if isinstance(layout, str) else layout)
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server.site
        finally:
            server.shutdown()


@contextmanager
def closed_port():
    """A loopback address where nothing listens, and nothing else can start to."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}/"
