"""Fetch the pages of one site, obeying its robots.txt and limits on rate, size and time."""

import math
import time
from collections.abc import Callable, Container
from concurrent.futures import Future, wait
from functools import partial
from threading import Thread
from typing import NamedTuple, TypeVar
from urllib.parse import urljoin

from protego import Protego

from crawlers.errors import ClientError, CrawlError, UnavailableError
from crawlers.transfer import (
    AGENT,
    MAX_RETRY_AFTER,
    WHOLE_PAGE,
    Session,
    follow,
    read_chunks,
    resolve_redirect,
)
from crawlers.urls import is_loopback, is_same_site

POLITE_DELAY = 1.0
MAX_DELAY = 3600
MAX_PAGES = 50_000
MAX_PAGE_BYTES = 10_000_000
MAX_PAGE_SECONDS = 60.0

T = TypeVar("T")


class Fetched(NamedTuple):
    url: str  # After redirects.
    content_type: str
    data: bytes


class Fetcher:
    """Fetches pages from the site of `home` and no other, at the pace that its robots.txt and `delay` set."""

    def __init__(self, session: Session, home: str, delay: float | None = None) -> None:
        if delay is None:
            delay = 0 if is_loopback(home) else POLITE_DELAY
        if not 0 <= delay <= MAX_DELAY:
            raise CrawlError(f"The delay must be from 0 to {MAX_DELAY} seconds, not {delay:g}.")
        self.home = home
        self.delay = delay
        self.halted = False  # True once no more requests may be made.
        self._session = session
        self._robots: dict[str, Protego] = {}
        self._pages = 0
        self._last_request = -math.inf

    def get(self, url: str) -> Fetched:
        self._pages += 1
        if self._pages > MAX_PAGES:
            self.halted = True
            raise CrawlError(f"{url} is past the limit of {MAX_PAGES:,} pages for one run.")
        try:
            return follow(url, self._request_if_allowed)
        except UnavailableError as error:
            self.halted = error.retry_after > MAX_RETRY_AFTER
            raise

    def _request_if_allowed(self, url: str) -> Fetched | str:
        if not is_same_site(url, self.home):
            raise CrawlError(f"The site leads to {url}, and a crawl never leaves the host that it was given.")
        if not self._load_rules(url).can_fetch(url, AGENT):
            raise CrawlError(f"The site's robots.txt forbids crawling {url}.")
        return self._request(url)

    def _load_rules(self, url: str) -> Protego:
        address = urljoin(url, "/robots.txt")
        if address not in self._robots:
            self._robots[address] = rules = Protego.parse(self._read_robots(address))
            self.delay = max(self.delay, rules.crawl_delay(AGENT) or 0)
        if self.delay > MAX_DELAY:
            raise CrawlError(f"{address} asks for {self.delay:g} s between pages, too slow for a book.")
        return self._robots[address]

    def _read_robots(self, address: str) -> str:
        """By RFC 9309, a 2xx answer holds the rules, a 4xx allows everything, and any other nothing."""
        try:
            return follow(address, self._request_robots).data.decode("utf-8-sig", errors="replace")
        except ClientError:
            return ""
        except CrawlError as error:  # Raised anew as a plain error, because it has had its retries.
            raise CrawlError(f"{error} Without its robots.txt, a site may not be crawled.") from error

    def _request_robots(self, url: str) -> Fetched | str:
        """robots.txt alone may be on another host."""
        if is_loopback(url) and not is_loopback(self.home):
            raise CrawlError(f"The site's robots.txt redirects to {url}, which is on this computer.")
        return self._request(url, range(200, 300))

    def _request(self, url: str, statuses: Container[int] = WHOLE_PAGE) -> Fetched | str:
        time.sleep(max(0, self._last_request + self.delay - time.monotonic()))
        deadline = time.monotonic() + MAX_PAGE_SECONDS
        try:
            return _with_deadline(MAX_PAGE_SECONDS, partial(self._read, url, statuses, deadline))
        except TimeoutError:
            raise CrawlError(f"{url} took more than {MAX_PAGE_SECONDS:g} s to arrive.") from None
        finally:
            self._last_request = time.monotonic()

    def _read(self, url: str, statuses: Container[int], deadline: float) -> Fetched | str:
        with self._session.open(url, statuses) as response:
            if response.is_redirect:
                return resolve_redirect(response)
            data = bytearray()
            for chunk in read_chunks(response):
                data += chunk
                if len(data) > MAX_PAGE_BYTES:
                    raise CrawlError(f"{url} is over the limit of {MAX_PAGE_BYTES // 10**6} MB for a page.")
                if time.monotonic() > deadline:
                    raise TimeoutError
            return Fetched(url, response.headers.get("Content-Type", ""), bytes(data))


def _with_deadline(seconds: float, work: Callable[[], T]) -> T:
    """`work()`, or TimeoutError. A socket's time-out never fires on a server that drips out its headers."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    Thread(target=run, daemon=True).start()
    deadline = time.monotonic() + seconds
    while not future.done() and time.monotonic() < deadline:
        wait([future], 0.2)  # In short waits, because on Windows Ctrl-C can't interrupt one.
    return future.result(timeout=0)
