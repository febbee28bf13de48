import socket

import pytest
from novel_site import novel_site

from crawlers import transfer
from tokbench.study.crawl import crawl


@pytest.fixture(autouse=True)
def loopback_only(monkeypatch):
    """No test may so much as resolve a real host's name."""
    look_up = socket.getaddrinfo

    def guarded(host, *arguments, **keywords):
        assert host == "127.0.0.1", f"tried to reach {host}"
        return look_up(host, *arguments, **keywords)

    monkeypatch.setattr(socket, "getaddrinfo", guarded)
    monkeypatch.setattr(transfer, "RETRY_WAITS", (0, 0, 0))


@pytest.fixture
def site():
    """A site with no pages yet."""
    with novel_site([]) as served:
        yield served


@pytest.fixture
def elsewhere():
    """Another host."""
    with novel_site([]) as served:
        yield served


@pytest.fixture
def output(tmp_path):
    return tmp_path / "我的 书" / "book.txt"


@pytest.fixture
def crawled(output):
    """Crawl, and return the text that was written."""

    def run(source, **options):
        crawl(source, output, **options)
        return output.read_bytes().decode()

    return run
