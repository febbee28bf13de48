import gzip
import io

import pytest
from novel_site import Reply, closed_port

from crawlers import CrawlError
from crawlers.transfer import download

DATA = "满纸荒唐言。\n".encode() * 50_000
PACKED = gzip.compress(DATA)


def downloaded(url):
    file, progress = io.BytesIO(), []
    download(url, file, lambda amount, total: progress.append((amount, total)))
    return file.getvalue(), (sum(amount for amount, _ in progress), progress[-1][1])


def test_it_follows_a_redirect_to_another_host(site, elsewhere):
    site.pages["/a.txt"] = Reply(status=307, headers={"Location": elsewhere.url + "blob"})
    elsewhere.pages["/blob"] = DATA
    assert downloaded(site.url + "a.txt") == (DATA, (len(DATA), len(DATA)))
    assert elsewhere.headers[0]["User-Agent"].startswith("tokbench/")
    assert elsewhere.headers[0]["Accept-Encoding"] == "identity"


def test_the_bytes_are_what_the_name_promises(site):
    site.pages["/a.txt"] = site.pages["/a.txt.gz?v=1"] = Reply(PACKED, headers={"Content-Encoding": "gzip"})
    assert downloaded(site.url + "a.txt") == (DATA, (len(DATA), None))
    assert downloaded(site.url + "a.txt.gz?v=1") == (PACKED, (len(PACKED), len(PACKED)))


def test_a_retry_starts_again(site):
    site.pages["/a"] = [Reply(DATA * 2, headers={"Content-Length": 3 * len(DATA)}), Reply(status=502), DATA]
    assert downloaded(site.url + "a")[0] == DATA


def unfinished_chunks(handler):
    handler.wfile.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n3\r\nabc\r\n")


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (Reply(b"abc", headers={"Content-Length": 9}), "cut short"),
        (unfinished_chunks, "cut short"),
        (Reply(status=404), "404"),
        (Reply("<!DOCTYPE html><p>Sign in"), "web page"),
        (Reply(status=301, headers={"Location": "/a"}), "loop"),
        (Reply(status=301, headers={"Location": "file:///a"}), "isn't an HTTP"),
    ],
)
def test_failures(reply, message, site):
    site.pages["/a"] = reply
    with pytest.raises(CrawlError, match=message):
        downloaded(site.url + "a")


def test_an_unreachable_host():
    with closed_port() as url, pytest.raises(CrawlError, match="Can't reach"):
        downloaded(url)


def test_a_full_disk_is_not_blamed_on_the_server(site):
    class Full(io.BytesIO):
        def write(self, _):
            raise OSError(28, "No space left on device")

    site.pages["/a"] = DATA
    with pytest.raises(OSError, match="No space"):
        download(site.url + "a", Full(), lambda done, total: None)
    assert len(site.requests) == 1
