"""The crawler is polite, stays on its host, and outlasts a server that misbehaves."""

import gzip
import time
from email.utils import formatdate
from types import SimpleNamespace

import pytest
from novel_site import Reply, book_text, chapters, closed_port, novel_site

from crawlers import fetcher, transfer
from crawlers.urls import is_same_site
from tokbench import TokbenchError

BOOK = chapters(3)


@pytest.fixture
def site():
    with novel_site(BOOK, "unknown-blog") as served:
        yield served


@pytest.fixture
def pauses(monkeypatch):
    """The pauses asked for, in whole seconds. None is taken."""
    asked = []
    clock = SimpleNamespace(monotonic=time.monotonic, sleep=lambda seconds: asked.append(seconds))
    monkeypatch.setattr(fetcher, "time", clock)
    monkeypatch.setattr(transfer, "time", clock)
    return lambda: [round(seconds, -1) for seconds in asked if seconds]


def moved(location):
    return Reply(status=302, headers={"Location": location})


def test_it_names_itself(site, crawled):
    crawled(site.url)
    assert site.requests[0] == "/robots.txt"
    assert all(headers["User-Agent"].startswith("tokbench/") for headers in site.headers)


@pytest.mark.parametrize(
    "rules", ["User-agent: *\nDisallow: /", "\ufeffUser-agent: TokBench\r\nDisallow: /\r\n"]
)
def test_robots_txt_can_forbid_the_site(rules, site, crawled):
    site.pages["/robots.txt"] = rules
    with pytest.raises(TokbenchError, match=r"robots\.txt forbids"):
        crawled(site.url)
    assert site.requests == ["/robots.txt"]


def test_robots_txt_holds_after_a_redirect(site, crawled):
    site.pages |= {"/robots.txt": "User-agent: *\nDisallow: /vip/", site.paths[1]: moved("/vip/2")}
    with pytest.raises(TokbenchError, match=r"Chapter 2.*robots\.txt forbids"):
        crawled(site.url)
    assert "/vip/2" not in site.requests


@pytest.mark.parametrize(("status", "tries"), [(503, 4), (429, 4), (501, 1), (507, 1), (525, 1), (304, 1)])
def test_an_unreachable_robots_txt_allows_nothing(status, tries, site, crawled):
    site.pages["/robots.txt"] = Reply(status=status)
    with pytest.raises(TokbenchError, match=rf"robots\.txt answered {status}"):
        crawled(site.url)
    assert site.requests == ["/robots.txt"] * tries


def test_a_robots_txt_that_times_out_allows_nothing(site, crawled, monkeypatch):
    site.pages["/robots.txt"] = lambda handler: time.sleep(1)
    monkeypatch.setattr(fetcher, "MAX_PAGE_SECONDS", 0.3)
    with pytest.raises(TokbenchError, match=r"robots\.txt took more than"):
        crawled(site.url)
    assert site.paths[0] not in site.requests


@pytest.mark.parametrize("status", [204, 401, 403, 404, 410])
def test_an_absent_robots_txt_allows_everything(status, site, crawled):
    site.pages["/robots.txt"] = Reply(status=status)
    assert crawled(site.url) == book_text(BOOK)


@pytest.mark.parametrize("status", [200, 202, 203])
def test_robots_txt_is_obeyed_from_another_host(status, site, elsewhere, crawled):
    site.pages["/robots.txt"] = moved(elsewhere.url + "rules.txt")
    elsewhere.pages["/rules.txt"] = Reply(b"User-agent: *\nDisallow: /", status=status)
    with pytest.raises(TokbenchError, match=r"robots\.txt forbids"):
        crawled(site.url)
    assert (site.requests, elsewhere.requests) == (["/robots.txt"], ["/rules.txt"])


def test_robots_txt_cannot_lead_from_a_real_host_to_loopback(site, elsewhere, crawled, monkeypatch):
    site.pages["/robots.txt"] = moved(elsewhere.url)
    monkeypatch.setattr(fetcher, "is_loopback", lambda url: is_same_site(url, elsewhere.url))
    with pytest.raises(TokbenchError, match="on this computer"):
        crawled(site.url, delay=0)
    assert not elsewhere.requests


@pytest.mark.parametrize(("delay", "asked", "taken"), [(None, 0, 0), (20, 0, 20), (0, 30, 30), (40, 30, 40)])
def test_the_longer_delay_is_kept(delay, asked, taken, site, crawled, pauses):
    site.pages["/robots.txt"] = f"User-agent: *\nCrawl-delay: {asked}"
    crawled(site.url, delay=delay)
    assert pauses() == [taken] * 4 * bool(taken)


def test_a_real_host_gets_a_delay_by_default():
    assert fetcher.Fetcher(None, "https://books.invalid/").delay == 1


@pytest.mark.parametrize("delay", [-1, float("nan"), float("inf")])
def test_impossible_delays(delay, site, crawled):
    with pytest.raises(TokbenchError, match="delay must be"):
        crawled(site.url, delay=delay)


@pytest.mark.parametrize("form", [lambda: "30", lambda: formatdate(time.time() + 31, usegmt=True)])
def test_retry_after_is_honoured(form, site, crawled, pauses):
    site.pages[site.paths[0]] = [
        Reply(status=429, headers={"Retry-After": form()}),
        site.pages[site.paths[0]],
    ]
    assert crawled(site.url) == book_text(BOOK)
    assert pauses() == [30]


def test_a_long_retry_after_ends_the_crawl(site, crawled):
    site.pages[site.paths[0]] = Reply(status=503, headers={"Retry-After": "3600"})
    with pytest.raises(TokbenchError, match="pause of 3,600 s"):
        crawled(site.url)
    assert site.requests[2:] == site.paths[:1]


def test_passing_faults_are_retried(site, crawled):
    page = site.pages[site.paths[0]]
    cut_short = Reply(page[:900], headers={"Content-Length": len(page)})
    site.pages[site.paths[0]] = [Reply(status=500, headers={"Retry-After": "soon"}), cut_short, None, page]
    assert crawled(site.url) == book_text(BOOK)


@pytest.mark.parametrize(("status", "tries"), [(500, 4), (404, 1), (403, 1), (206, 1)])
def test_retries_are_bounded(status, tries, site, crawled):
    site.pages[site.paths[0]] = Reply(status=status)
    with pytest.raises(TokbenchError, match=f"Chapter 1.*answered {status}"):
        crawled(site.url)
    assert site.requests.count(site.paths[0]) == tries


def test_an_unreachable_site_points_to_a_local_file(crawled, output):
    with closed_port() as url, pytest.raises(TokbenchError, match=r"(?s)Can't reach.*tokbench run FILE"):
        crawled("hongloumeng", url=url)
    assert not output.parent.exists()


def test_redirects_on_the_site_are_followed(site, crawled):
    site.pages |= {"/old/": moved("/"), "/第二": site.pages[site.paths[1]]}
    site.pages[site.paths[1]] = moved("/第二".encode().decode("latin-1"))
    assert crawled(site.url + "old/") == book_text(BOOK)


@pytest.mark.parametrize(
    ("location", "message"),
    [
        ("{elsewhere}/x", "never leaves the host"),
        ("file:///book.txt", "isn't an HTTP"),
        ("/read/1128/", "in a loop"),
        ("/", "another page of the book"),
    ],
)
def test_bad_redirects(location, message, site, elsewhere, crawled):
    site.pages[site.paths[1]] = moved(location.format(elsewhere=elsewhere.origin))
    with pytest.raises(TokbenchError, match=f"Chapter 2.*{message}"):
        crawled(site.url)
    assert not elsewhere.requests


def test_a_link_to_another_host_is_not_followed(site, elsewhere, crawled):
    advert = f'<li><a href="{elsewhere.origin}/read/1/">好书推荐</a></li></ol>'
    site.pages["/"] = site.pages["/"].replace(b"</ol>", advert.encode())
    assert crawled(site.url) == book_text(BOOK)
    assert not elsewhere.requests


@pytest.mark.parametrize("href", ["{elsewhere}/read/1129/", "javascript:buy()"])
def test_a_chapter_out_of_reach_is_missing(href, site, elsewhere, crawled):
    site.pages["/"] = site.pages["/"].replace(
        b"/read/1129/", href.format(elsewhere=elsewhere.origin).encode()
    )
    with pytest.raises(TokbenchError, match="Chapter 3"):
        crawled(site.url)
    assert not elsewhere.requests


def test_what_counts_as_one_site():
    assert is_same_site("http://books.invalid/a", "https://www.books.invalid:443/b")
    assert not is_same_site("http://books.invalid/", "http://books.invalid:81/")
    assert not is_same_site("http://books.invalid/", "http://books.invalid@other.invalid/")


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (Reply(gzip.compress(b" " * 30_000_000), headers={"Content-Encoding": "gzip"}), "limit of 10 MB"),
        (Reply(b"not gzip", headers={"Content-Encoding": "gzip"}), "doesn't decompress"),
        (Reply(b"%PDF", headers={"Content-Type": "application/pdf"}), "isn't a web page"),
        (Reply(b""), "is empty"),
    ],
)
def test_pages_that_are_not_chapters(reply, message, site, crawled):
    site.pages[site.paths[0]] = reply
    with pytest.raises(TokbenchError, match=f"Chapter 1.*{message}"):
        crawled(site.url)


@pytest.mark.parametrize("start", [b"HTTP/1.0 200 OK\r\n\r\n", b"HTTP/1.0 200 OK\r\nX-Slow: "])
def test_a_slow_drip_is_cut_off(start, site, monkeypatch):
    def drip(handler):
        handler.wfile.write(start)
        for _ in range(40):
            handler.wfile.write(b"x")
            time.sleep(0.05)

    site.pages["/drip"] = drip
    with transfer.Session() as session:
        visitor = fetcher.Fetcher(session, site.url)
        visitor.get(site.url)
        monkeypatch.setattr(fetcher, "MAX_PAGE_SECONDS", 0.3)
        with pytest.raises(fetcher.CrawlError, match=r"more than 0\.3 s"):
            visitor.get(site.url + "drip")


def test_the_page_count_is_capped(site, crawled, monkeypatch):
    monkeypatch.setattr(fetcher, "MAX_PAGES", 2)
    with pytest.raises(TokbenchError, match="limit of 2 pages"):
        crawled(site.url)
    assert len(site.requests) == 3


def test_loopback_bypasses_a_proxy(site, elsewhere, crawled, monkeypatch):
    monkeypatch.setenv("http_proxy", elsewhere.origin)
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    assert crawled(site.url) == book_text(BOOK)
    assert not elsewhere.requests
