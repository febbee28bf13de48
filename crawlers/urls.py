"""Addresses: one spelling for each, and what they have in common."""

import ipaddress
import re
from urllib.parse import unquote, urldefrag, urljoin, urlsplit

from requests import PreparedRequest

from crawlers.errors import CrawlError


def resolve(href: str, base: str = "") -> str | None:
    """The HTTP(S) address that `href` leads to, spelt as it will be requested; None if there is none."""
    request = PreparedRequest()
    try:
        request.prepare_url(urldefrag(urljoin(base, href.strip())).url, None)
        return request.url if urlsplit(request.url or "").scheme in ("http", "https") else None
    except ValueError:
        return None


def check_url(url: str) -> str:
    """`resolve` for an address that the user gave."""
    if resolved := resolve(url):
        return resolved
    raise CrawlError(f"{url!r} isn't a web address. Give a full one, beginning with http:// or https://.")


def is_same_site(one: str, other: str) -> bool:
    """Whether both are on one host and port. HTTP or HTTPS, with `www.` or without, is all one site."""
    return _identify_site(one) == _identify_site(other)


def _identify_site(url: str) -> tuple[str, int | None]:
    parts = urlsplit(url)
    usual_port = 443 if parts.scheme == "https" else 80
    return (parts.hostname or "").removeprefix("www."), None if parts.port == usual_port else parts.port


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def local_part(url: str) -> str:
    """The path and query, which tell one page of a site from another."""
    parts = urlsplit(url)
    return unquote(f"{parts.path}?{parts.query}" if parts.query else parts.path, errors="backslashreplace")


def mask_numbers(url: str) -> str:
    """What the addresses of a book's chapters share: `/book/7/12.html` gives `/book/#/#.html`."""
    return re.sub(r"\d+", "#", local_part(url))


def ends_in_number(url: str) -> bool:
    return re.search(r"\d(\.\w+|/)?$", local_part(url)) is not None


def drop_last_step(url: str) -> str:
    """All but the last step of the address: the last part of its path, or the last value of its query."""
    return re.sub(r"[^/=]*/?$", "", local_part(url), count=1)


def lies_under(url: str, parent: str) -> bool:
    """Whether `url` extends `parent`, as `/7/2.html`, `/7_2.html` and `/7.html?page=2` extend `/7.html`."""
    stem = re.sub(r"(/index)?(\.[a-z]{3,5}|/)$", "", local_part(parent))
    return bool(stem) and url != parent and re.match(re.escape(stem) + r"[\W_]", local_part(url)) is not None
