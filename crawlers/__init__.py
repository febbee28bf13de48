"""A site becomes chapters. Importing this is cheap: the HTTP and HTML libraries load on first use."""

from collections.abc import Callable
from typing import IO

from crawlers.errors import CrawlError
from crawlers.recipe import Recipe, sites

__all__ = ["CrawlError", "Recipe", "download", "sites"]


def download(url: str, file: IO[bytes], on_progress: Callable[[int, int | None], None] | None = None) -> None:
    """Stream the file at `url` into `file`, telling `on_progress` the bytes done and the total, if known.

    A retry rewinds `file`, so it must be seekable.
    """
    from crawlers.transfer import stream_file

    stream_file(url, file, on_progress or (lambda done, total: None))
