"""A file's bytes become UTF-8 with LF line ends, or an error that names the place."""

import codecs
import re
from collections.abc import Iterator
from typing import IO

from tokbench.corpus.charsets import ENCODINGS, STRICT
from tokbench.errors import TokbenchError

CHUNK_BYTES = 1 << 20
LONGEST_DOCUMENT = 1 << 30

# A lone CR counts only once the next byte shows that no LF follows it.
LINE_END = re.compile(rb"\n|\r(?=[^\r\n])")


def unix_line_ends(data: bytes) -> bytes:
    if b"\r" not in data:
        return data
    return data.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")


def undecodable(name: str, encoding: str, line: int, byte: int) -> TokbenchError:
    return TokbenchError(
        f"{name}, line {line} (byte offset {byte}): these bytes are not {encoding}. Mend the damaged place, "
        f"or if the file is in another encoding, name it with --encoding ({', '.join(ENCODINGS)}...)."
    )


def too_long(name: str, line: int) -> TokbenchError:
    return TokbenchError(
        f"{name}, line {line}: a document is over the limit of {LONGEST_DOCUMENT >> 30} GiB. Break it up."
    )


def whole_lines(stream: IO[bytes], encoding: str, name: str) -> Iterator[tuple[bytes, int]]:
    """Yield the stream's text as runs of whole lines in UTF-8, each with the number of its first line."""
    decoder = codecs.getincrementaldecoder(encoding)(STRICT)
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
