"""Between users' text and bytes or a screen, so that text stays text."""

import re
from collections.abc import Sequence

from tokbench.errors import TokbenchError

# Control characters, line separators, invisible marks that reorder or hide text, and undecodable bytes.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u200b-\u200f\u2028-\u202e\u2066-\u2069\ufeff\ud800-\udfff]")


def utf8(text: str) -> bytes:
    """Encode `text`, with one clear error for the only thing that can go wrong."""
    try:
        return str.encode(text)
    except UnicodeEncodeError as error:
        raise TokbenchError(
            f"The text holds a lone surrogate, U+{ord(text[error.start]):04X}, at character {error.start}. "
            "That is half of a character: read the text again in its right encoding, or remove it."
        ) from None


def visible(text: str) -> str:
    """`text` on one line, with whatever a terminal would act on or hide written as an escape."""
    if text.isprintable():
        return text
    return _UNSAFE.sub(lambda match: match[0].encode("unicode_escape").decode("ascii"), text)


def harmless(text: str) -> str:
    """`text` for a terminal: it keeps its lines and tabs, but can't move the cursor."""
    return re.sub("[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda match: visible(match[0]), text)


def readable(data: bytes) -> str:
    """`data` as text, with each byte of a partial character written like `<0xE9>`."""
    text = data.decode(errors="surrogateescape")
    if text.isprintable():
        return text
    return re.sub("[\udc80-\udcff]", lambda match: f"<0x{ord(match[0]) - 0xDC00:02X}>", text)


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def list_first(names: Sequence[str], most: int = 1, separator: str = ", ") -> str:
    """Up to `most` of the names, and how many more there are."""
    shown = separator.join(names[:most])
    return f"{shown} and {len(names) - most:,} more" if len(names) > most else shown


def excerpt(text: str, width: int = 60) -> str:
    """The beginning of `text`, safe to print."""
    return f"{visible(text[:width])}…" if len(text) > width else visible(text)
