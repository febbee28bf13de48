"""A corpus of chats as blocks of ids with their masks."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from tokbench.arrays import TextBlock
from tokbench.corpus import Corpus
from tokbench.corpus.chats import Chat, ChatError, find_place, read_chats
from tokbench.corpus.decoding import CHUNK_BYTES
from tokbench.corpus.shards import group_by_size
from tokbench.errors import TokbenchError
from tokbench.parallel import ordered_map
from tokbench.tokenizers import Tokenizer
from tokbench.tokenizers.chat import ChatEncoder, ChatRenderer
from tokbench.tokenizers.streaming import EncodedBlock


class Chats:
    """`corpus` has a document for each record's chat."""

    def __init__(self, tokenizer: Tokenizer, records: Corpus) -> None:
        self._encoder, self._records, self.corpus = ChatEncoder(tokenizer), records, read_chats(records)

    def encode(self, chats: Corpus) -> Iterator[EncodedBlock]:
        """`chats` is some or all of `corpus`.

        Jinja holds the GIL, so processes render. Threads here encode, which spares sending the tokenizer.
        """
        return ordered_map(self._encoder.encode, self._render(chats), local=True)

    def _render(self, chats: Corpus) -> Iterator[list[str]]:
        for result in chats.map(partial(_mark_block, self._encoder.renderer), "Packing", holds_gil=True):
            if isinstance(result, _Refusal):
                raise TokbenchError(f"{find_place(self._records, result.document)}: {result.reason}")
            yield from group_by_size(result, CHUNK_BYTES, len)


class _Refusal(NamedTuple):
    document: bytes
    reason: str


def _mark_block(renderer: ChatRenderer, block: TextBlock) -> list[str] | _Refusal:
    marked = []
    for document in block.documents():
        try:
            marked.append(renderer.mark(Chat.from_json(document)))
        except ChatError as error:
            return _Refusal(document, str(error))
    return marked
