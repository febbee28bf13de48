"""Which encoding a file is in. chardet guesses; a guess that would garble the text is not taken."""

import codecs
import re

from tokbench.errors import TokbenchError

ENCODINGS = ("utf-8", "utf-16", "gb18030", "big5", "shift_jis", "windows-1252")
# The name of an error handler that is as strict as "strict", but for the € of Windows' GBK.
STRICT = "tokbench.strict"

_LIKELY = ("utf-16", "utf-16-le", "utf-16-be", "utf-32", "gb18030", "big5hkscs", "cp932", "cp1252")
# Offered to chardet too, or it would force Korean or Russian text into one of the likely ones.
_OTHERS = ("cp949", "euc_jis_2004", "cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp874")
_CONFIDENT = 0.3
_CONTROL_BYTES = bytes([*range(8), *range(14, 26)])
_ARCHIVE = re.compile(rb"PK\x03\x04|Rar!\x1a|7z\xbc\xaf|%PDF-\d|.{257}ustar( {2}\x00|\x0000)", re.DOTALL)


class BinaryFileError(TokbenchError):
    """The file is not text."""


def known_encoding(name: str) -> str:
    try:
        "".encode(name)  # Unlike codecs.lookup, this refuses `hex` and `zip`.
    except (LookupError, ValueError):
        raise TokbenchError(f'Unknown encoding "{name}". Usual ones: {", ".join(ENCODINGS)}.') from None
    return codecs.lookup(name).name.removesuffix("-sig")


def detect_encoding(head: bytes, name: str) -> str:
    """The encoding of a file that begins with `head`. In doubt it is UTF-8, which fails loudly if wrong."""
    if _ARCHIVE.match(head):
        raise BinaryFileError(f"{name} is a binary archive or document. Unpack it, or save its text as .txt.")
    as_utf8 = codecs.utf_8_decode(head, "ignore", False)[0]
    damaged, multibyte = (
        len(head) - len(as_utf8.encode()),
        len(as_utf8) - len(as_utf8.encode("ascii", "ignore")),
    )
    binary = 10 * (len(head) - len(head.translate(None, _CONTROL_BYTES))) > len(head)
    if not binary and 2 * damaged <= multibyte:
        return "utf-8"

    encoding, confidence = _guess(head)
    if confidence < _CONFIDENT and b"\0" not in head:
        # One bad byte rules the right encoding out. Other lines still name it, and so that byte's place.
        lines = [line for line in head.splitlines() if not line.isascii()]
        guesses = [_guess(b"\n".join(lines[start::4])) for start in range(min(4, len(lines)))]
        confident = (guess for guess in guesses if guess[1] > _CONFIDENT)
        encoding, confidence = max(confident, key=lambda guess: guess[1], default=(encoding, confidence))
    if encoding is None and (binary or b"\0" in head):
        raise BinaryFileError(f"{name} is a binary file, not text. If it is text, name its --encoding.")
    if encoding == "big5hkscs" and _bad(head, "cp950") <= _bad(head, encoding):
        return "cp950"  # Windows' Big5, which chardet lacks. It has €, and differs in some punctuation.
    # Nearly any bytes pass for Windows-1252, damaged Chinese and UTF-8 included.
    if encoding == "cp1252" and (10 * _bad(head, "ascii") > 3 * len(head) or 4 * multibyte >= damaged):
        return "utf-8"
    if encoding and (
        confidence > _CONFIDENT or (encoding in _LIKELY and 100 * _bad(head, encoding) <= len(head))
    ):
        return encoding
    return "utf-8"


def _guess(sample: bytes) -> tuple[str | None, float]:
    import chardet

    guess = chardet.detect(
        sample, include_encodings=_LIKELY + _OTHERS, compat_names=False, no_match_encoding=None
    )
    return guess["encoding"], guess["confidence"]


def _bad(head: bytes, encoding: str) -> int:
    """How many characters don't decode, or are for private use, as Big5's are when read as GB18030."""
    return len(re.findall("[\ue000-\uf8ff\ufffd]", head.decode(encoding, "replace")))


def _euro_or_raise(error: UnicodeError) -> tuple[str, int]:
    if (
        isinstance(error, UnicodeDecodeError)
        and error.encoding in ("gbk", "gb18030")
        and error.object[error.start] == 0x80
    ):
        return "€", error.start + 1
    raise error


codecs.register_error(STRICT, _euro_or_raise)
