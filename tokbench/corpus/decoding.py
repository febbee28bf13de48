"""A file's bytes become UTF-8 with LF line ends, or an error that names the place."""

import codecs
import re
from collections.abc import Iterator
from functools import cache
from typing import IO

from tokbench.corpus.charsets import ENCODINGS, STRICT
from tokbench.errors import TokbenchError
from tokbench.progress import log

CHUNK_BYTES = 1 << 20
LONGEST_DOCUMENT = 1 << 30


def to_unix_line_ends(data: bytes) -> bytes:
    if b"\r" not in data:
        return data
    if not re.search(rb"\r(?!\n)", data):
        return data.replace(b"\r", b"")  # One byte is found several times sooner than two.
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


def decode_lines(stream: IO[bytes], encoding: str, name: str) -> Iterator[tuple[bytes, int]]:
    """Yield the text in UTF-8, about `CHUNK_BYTES` at a time, with the number of each part's first line.

    The cuts depend on the text alone, so that every form of a file trains the same tokenizer.
    """
    decoder = codecs.getincrementaldecoder(encoding)(STRICT)
    waiting, position, line = bytearray(), 0, 1
    returns = b""  # CRs at the end of a read, which the next read may follow with an LF.
    while raw := stream.read(CHUNK_BYTES):
        state = decoder.getstate()
        try:
            text = decoder.decode(raw)
            if position == 0:
                text = text.removeprefix("\ufeff")
            data = returns + text.encode()
        except UnicodeError as error:
            # The error's offsets count from the bytes that the decoder held over from the last read.
            good = getattr(error, "start", 0) - len(getattr(error, "object", raw)) + len(raw)
            decoder.setstate(state)
            decoder.errors = "ignore"
            waiting += to_unix_line_ends(
                returns + decoder.decode(raw[: max(good, 0)]).encode(errors="ignore")
            )
            raise undecodable(name, encoding, line + waiting.count(b"\n"), position + good) from None
        position += len(raw)
        settled = data.rstrip(b"\r")
        returns = data[len(settled) :]
        waiting += to_unix_line_ends(settled)
        while cut := waiting.find(b"\n", CHUNK_BYTES) + 1:
            yield bytes(waiting[:cut]), line
            line += waiting.count(b"\n", 0, cut)
            del waiting[:cut]
        if len(waiting) + len(returns) > LONGEST_DOCUMENT:
            raise too_long(name, line)
    waiting += to_unix_line_ends(returns)
    try:
        waiting += decoder.decode(b"", final=True).encode()
    except UnicodeDecodeError:
        _note_cut_short(name)
    if waiting:
        yield bytes(waiting), line


@cache  # A corpus is read many times, and once is enough to say this.
def _note_cut_short(name: str) -> None:
    log.warning("%s ends in the middle of a character, so it may be cut short. It is read up to there.", name)
