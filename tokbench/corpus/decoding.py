"""A file's bytes become UTF-8 with LF line ends, or an error that names the place."""

import codecs
import re
from collections.abc import Iterator
from typing import IO

from tokbench.errors import TokbenchError

CHUNK_BYTES = 1 << 20
LONGEST_DOCUMENT = 1 << 30
ENCODINGS = ("utf-8", "utf-16", "gb18030", "big5", "shift_jis", "windows-1252")

# A lone CR counts only once the next byte shows that no LF follows it.
LINE_END = re.compile(rb"\n|\r(?=[^\r\n])")

_LIKELY = ("utf-16", "utf-16-le", "utf-16-be", "utf-32", "gb18030", "big5hkscs", "cp932", "cp1252")
# Offered to chardet too, or it would force Korean or Russian text into one of the likely ones.
_OTHERS = ("cp949", "euc_jis_2004", "cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp874")
_CONTROL_BYTES = bytes([*range(8), *range(14, 26)])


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
    as_utf8 = codecs.utf_8_decode(head, "ignore", False)[0]
    damaged = len(head) - len(as_utf8.encode())
    binary = 10 * (len(head) - len(head.translate(None, _CONTROL_BYTES))) > len(head)
    multibyte = len(as_utf8) - len(as_utf8.encode("ascii", "ignore"))
    if not binary and 2 * damaged <= multibyte:
        return "utf-8"

    import chardet

    guess = chardet.detect(
        head, include_encodings=_LIKELY + _OTHERS, compat_names=False, no_match_encoding=None
    )
    encoding = guess["encoding"]
    if encoding is None and (binary or b"\0" in head):
        raise BinaryFileError(f"{name} is a binary file, not text. If it is text, name its --encoding.")
    # Nearly any bytes pass for Windows-1252, damaged Chinese and UTF-8 included.
    western = head.decode("ascii", "ignore")
    plausible = encoding != "cp1252" or (len(western) > 0.7 * len(head) and 4 * multibyte < damaged)
    if encoding and plausible and (encoding in _LIKELY or guess["confidence"] > 0.3):
        return encoding
    return "utf-8"


def unix_line_ends(data: bytes) -> bytes:
    if b"\r" not in data:
        return data
    return data.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")


def undecodable(name: str, encoding: str, line: int, byte: int) -> TokbenchError:
    return TokbenchError(
        f"{name}, line {line} (byte offset {byte}): these bytes are not {encoding}. If the file is in another "
        "encoding, name it with --encoding (such as --encoding gb18030); otherwise mend the damaged place."
    )


def too_long(name: str, line: int) -> TokbenchError:
    return TokbenchError(
        f"{name}, line {line}: a document is over the limit of {LONGEST_DOCUMENT >> 30} GiB. Break it into lines."
    )


def whole_lines(stream: IO[bytes], encoding: str, name: str) -> Iterator[tuple[bytes, int]]:
    """Yield the stream's text as runs of whole lines in UTF-8, each with the number of its first line."""
    decoder = codecs.getincrementaldecoder(encoding)()
    unfinished = bytearray()
    position, line = 0, 1
    while True:
        raw = stream.read(CHUNK_BYTES)
        state = decoder.getstate()
        try:
            text = decoder.decode(raw, final=not raw)
            data = (text if position else text.removeprefix("\ufeff")).encode()
        except UnicodeError as error:
            # The error's offsets count from the bytes that the decoder held over from the last read.
            good = getattr(error, "start", 0) - len(getattr(error, "object", raw)) + len(raw)
            decoder.setstate(state)
            decoder.errors = "ignore"
            before = bytes(unfinished) + decoder.decode(raw[: max(good, 0)]).encode(errors="ignore")
            line += unix_line_ends(before).count(b"\n")
            raise undecodable(name, encoding, line, position + good) from None
        position += len(raw)
        end = max(data.rfind(b"\n"), data.rstrip(b"\r").rfind(b"\r")) + 1
        if end or not raw:
            lines = unix_line_ends(bytes(unfinished) + data[:end])
            unfinished.clear()
            if lines:
                yield lines, line
            line += lines.count(b"\n")
        if not raw:
            return
        unfinished += data[end:]
        if len(unfinished) > LONGEST_DOCUMENT:
            raise too_long(name, line)
