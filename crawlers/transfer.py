"""HTTP for pages and for large files: an honest name, time-outs, checked redirects and bounded retries."""

import re
import time
from collections.abc import Callable, Container, Iterator
from contextlib import contextmanager
from importlib.metadata import version
from typing import IO, TypeVar
from urllib.parse import urlsplit

import requests
from urllib3 import Retry
from urllib3.exceptions import DecodeError, HTTPError, InvalidHeader

from crawlers.errors import ClientError, CrawlError, UnavailableError
from crawlers.urls import check_url, is_loopback, resolve

AGENT = "tokbench"
TIMEOUTS = (10.0, 30.0)  # Seconds to connect, and seconds of silence after that.
RETRY_WAITS = (0.5, 1.0, 2.0)
MAX_RETRY_AFTER = 120
MAX_REDIRECTS = 10
WHOLE_PAGE = (200, 203)
_TRANSIENT_STATUSES = {408, 429, 500, 502, 503, 504, 520, 521, 522, 523, 524}

T = TypeVar("T")


class Session(requests.Session):
    def __init__(self) -> None:
        super().__init__()
        self.headers["User-Agent"] = f"{AGENT}/{version('tokbench')} (fetches text for tokenizer training)"

    def get_redirect_target(self, resp: requests.Response) -> None:
        """Hide redirects from requests, which reads their whole bodies even when told not to follow them."""

    @contextmanager
    def open(self, url: str, statuses: Container[int] = WHOLE_PAGE) -> Iterator[requests.Response]:
        """One request. The response is a redirect or has one of `statuses`. Its body is not read yet."""
        proxies = {"no_proxy": urlsplit(url).hostname or ""} if is_loopback(url) else {}
        try:
            with self.get(url, stream=True, timeout=TIMEOUTS, proxies=proxies) as response:
                if response.status_code not in statuses and not response.is_redirect:
                    raise _explain_status(response)
                yield response
        except requests.exceptions.SSLError as error:
            raise CrawlError(f"Can't reach {url} securely: {_find_root_cause(error)}.") from error
        except DecodeError as error:
            raise CrawlError(f"{url} is damaged: it doesn't decompress.") from error
        except requests.RequestException as error:
            raise UnavailableError(f"Can't reach {url}: {_find_root_cause(error)}.") from error
        except HTTPError as error:  # Reading the raw body raises urllib3's own errors.
            raise UnavailableError(f"{url} was cut short: {_find_root_cause(error)}.") from error


def follow(url: str, request: Callable[[str], T | str]) -> T:
    """Call `request`, with retries, until it gives a result and not another address to try."""
    address = url
    for _ in range(MAX_REDIRECTS + 1):
        result = _with_retries(request, address)
        if not isinstance(result, str):
            return result
        address = result
    raise CrawlError(f"{url} redirects more than {MAX_REDIRECTS} times, probably in a loop.")


def resolve_redirect(response: requests.Response) -> str:
    # Headers are read as Latin-1, but a raw address is in UTF-8.
    location = response.headers["Location"].encode("latin-1").decode(errors="replace")
    if target := resolve(location, response.url):
        return target
    raise CrawlError(f"{response.url} redirects to {location!r}, which isn't an HTTP(S) address.")


def read_chunks(response: requests.Response, *, decode: bool = True) -> Iterator[bytes]:
    """The body as it arrives, in pieces that stay small however well it was compressed."""
    while chunk := response.raw.read1(1 << 18, decode_content=decode):
        yield chunk


def download(url: str, file: IO[bytes], advance: Callable[[int, int | None], None]) -> None:
    """Stream the file at `url` into `file`, telling `advance` of each piece's size and the total, if known.

    A retry rewinds `file`, so it must be seekable.
    """
    start = file.tell()
    # Some servers call a .gz file gzip-encoded. Its name promises gzip, so it must stay that.
    decode = not urlsplit(check_url(url)).path.lower().endswith(".gz")

    def request(address: str) -> str | None:
        with session.open(address) as response:
            if response.is_redirect:
                return resolve_redirect(response)
            total = (
                None if decode and "Content-Encoding" in response.headers else response.raw.length_remaining
            )
            is_html = "html" in response.headers.get("Content-Type", "")
            advance(start - file.tell(), total)  # A retry takes back what had come.
            file.seek(start)
            file.truncate()
            for chunk in read_chunks(response, decode=decode):
                if is_html and file.tell() == start and re.match(rb"(?i)\s*<(!doctype html|html)", chunk):
                    raise CrawlError(
                        f"{url} is a web page, not a data file. Give the address of the raw file."
                    )
                advance(file.write(chunk), total)
            return None

    with Session() as session:
        session.headers["Accept-Encoding"] = "identity"
        follow(check_url(url), request)


def _with_retries(request: Callable[[str], T], url: str) -> T:
    for wait in RETRY_WAITS:
        try:
            return request(url)
        except UnavailableError as error:
            if error.retry_after > MAX_RETRY_AFTER:
                raise
            time.sleep(max(wait, error.retry_after))
    return request(url)


def _explain_status(response: requests.Response) -> CrawlError:
    message = f"{response.url} answered {response.status_code} {response.reason}".strip()
    if response.status_code not in _TRANSIENT_STATUSES:
        return ClientError(f"{message}.") if 400 <= response.status_code < 500 else CrawlError(f"{message}.")
    try:
        wait = Retry().parse_retry_after(response.headers.get("Retry-After", "0"))
    except InvalidHeader:
        wait = 0
    return UnavailableError(message + (f", and asks for a pause of {wait:,.0f} s." if wait else "."), wait)


def _find_root_cause(error: BaseException) -> str:
    """The system's few words, such as "Connection refused", from under the libraries' wrappers."""
    while cause := error.__cause__ or error.__context__:
        error = cause
    return str(getattr(error, "strerror", None) or error).rstrip(".")
