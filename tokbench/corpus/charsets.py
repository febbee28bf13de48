"""Which encoding a file is in: UTF-8, or else what chardet says."""

import codecs
import re

from tokbench.errors import TokbenchError

ENCODINGS = ("utf-8", "utf-16", "gb18030", "big5", "shift_jis", "windows-1252")
# The name of an error handler that is as strict as "strict", but for the € of Windows' GBK.
STRICT = "tokbench.strict"
HEAD_BYTES = 128 << 10

_LIKELY = ("gb18030", "big5hkscs", "cp932", "cp1252", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
# Offered to chardet too, or it would force Korean or Russian text into one of the likely ones.
_OTHERS = ("cp949", "euc_jis_2004", "cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp874")
_CONFIDENT = 0.2
# One damaged byte in the sample rules the right encoding out, so the sample is small.
_SAMPLE_BYTES = 1024
# What Chinese turns into in the wrong encoding: characters for private use, or a run of accented letters.
_GARBLED = re.compile("[\ue000-\uf8ff]|[\xa1-\xff]{5}")
_CONTROL_BYTES = bytes([*range(8), *range(14, 26)])
_ARCHIVE = re.compile(rb"PK\x03\x04|Rar!\x1a|7z\xbc\xaf|%PDF-\d|.{257}ustar( {2}\x00|\x0000)", re.DOTALL)


class BinaryFileError(TokbenchError):
    """The file is not text."""


def check_encoding(name: str) -> str:
    try:
        "".encode(name)  # Unlike codecs.lookup, this refuses `hex` and `zip`.
    except (LookupError, ValueError):
        raise TokbenchError(f'Unknown encoding "{name}". Usual ones: {", ".join(ENCODINGS)}.') from None
    return codecs.lookup(name).name.removesuffix("-sig")


def detect_encoding(head: bytes, name: str) -> str:
    """The encoding of a file that begins with `head`, its first `HEAD_BYTES`."""
    if _ARCHIVE.match(head):
        raise BinaryFileError(f"{name} is a binary archive or document. Unpack it, or save its text as .txt.")
    is_binary = len(head.translate(None, _CONTROL_BYTES)) < 0.9 * len(head)
    if not is_binary and _is_mostly_utf8(head):
        return "utf-8"

    import chardet

    sample = (head if is_binary or b"\0" in head else _without_ascii(head))[:_SAMPLE_BYTES]
    guess = chardet.detect(
        sample, include_encodings=_LIKELY + _OTHERS, compat_names=False, no_match_encoding=None
    )
    encoding = guess["encoding"]
    is_likely = encoding in _LIKELY and not _GARBLED.search(sample.decode(encoding, "ignore"))
    if encoding and (is_likely or guess["confidence"] > _CONFIDENT):
        # chardet lacks Windows' Big5, which has € and differs in some punctuation.
        return "cp950" if encoding == "big5hkscs" else encoding
    if is_binary or b"\0" in head:
        raise BinaryFileError(f"{name} is a binary file, not text. If it is text, name its --encoding.")
    raise TokbenchError(
        f"{name} is not UTF-8, and is too short or too damaged to tell what it is. "
        f"Name its encoding with --encoding ({', '.join(ENCODINGS)}...)."
    )


def _without_ascii(head: bytes) -> bytes:
    """ASCII says nothing of the encoding, and much of it would drown a few Chinese lines."""
    lines = b"\n".join([line for line in head.splitlines() if not line.isascii()])
    return re.sub(rb"([ -~]{50})[ -~]+([ -~]{50})", rb"\1\2", lines)


def _is_mostly_utf8(head: bytes) -> bool:
    """Damaged UTF-8 counts, so that reading it stops at the damage and garbles nothing."""
    text, length = codecs.utf_8_decode(head, "ignore", len(head) < HEAD_BYTES)
    bad_bytes = length - len(text.encode())
    return bad_bytes <= len(text) - len(text.encode("ascii", "ignore"))


def _decode_euro(error: UnicodeError) -> tuple[str, int]:
    if (
        isinstance(error, UnicodeDecodeError)
        and error.encoding in ("gbk", "gb18030")
        and error.object[error.start] == 0x80
    ):
        return "€", error.start + 1
    raise error


codecs.register_error(STRICT, _decode_euro)
