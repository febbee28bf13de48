"""Bags of words: how often each document holds each token."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from functools import cached_property, partial
from pathlib import Path
from tempfile import TemporaryFile
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tokbench.arrays import Offsets, TokenBatch, offsets_of
from tokbench.checks import check_whole
from tokbench.corpus import Corpus, CorpusLike, read_corpus, read_entries
from tokbench.corpus.interleaving import interleave
from tokbench.datasets import bundle, matrix_market
from tokbench.datasets.names import encode_word, make_keys
from tokbench.errors import TokbenchError
from tokbench.files import PathLike
from tokbench.ownership import protecting_inputs
from tokbench.parallel import ordered_map, using
from tokbench.progress import task
from tokbench.tokenizers import Tokenizer, TokenizerLike, load
from tokbench.tokenizers.streaming import encode_corpus
from tokbench.tokenizers.vocabulary import count_distinct_ids

if TYPE_CHECKING:
    from scipy.sparse import csr_array

LAYOUT = bundle.Layout("bow", ".mm", ".bow.json", (".dict.txt", ".columns.npy"))


@dataclass(frozen=True, eq=False, repr=False)
class Dictionary:
    """By column: the token's name, its id in the tokenizer, and how many documents hold it."""

    tokens: list[str]
    token_ids: Offsets
    document_frequencies: Offsets
    documents: int
    made_by: bundle.TokenizerIdentity

    def __len__(self) -> int:
        return len(self.tokens)

    def __repr__(self) -> str:
        return f"<{len(self):,} terms of {self.documents:,} documents>"

    def bag(self, tokenizer: Tokenizer, text: str) -> list[tuple[int, int]]:
        """The `(column, count)` pairs of a new text. What has no column is ignored."""
        self.made_by.check(tokenizer)
        columns = self.columns[tokenizer.encode(text)]
        return sorted(Counter(columns[columns >= 0].tolist()).items())

    @cached_property
    def columns(self) -> NDArray[np.int32]:
        """The column of each of the tokenizer's ids, or -1."""
        columns = np.full(self.made_by.vocab_size, -1, np.int32)
        columns[self.token_ids] = np.arange(len(self))
        return columns


@dataclass(frozen=True, eq=False)
class BagOfWords:
    """`matrix` has a row for each document; `bags[i]` is that row as `(column, count)` pairs."""

    dictionary: Dictionary
    matrix: "csr_array"

    def __len__(self) -> int:
        return self.dictionary.documents

    def __getitem__(self, index: int) -> list[tuple[int, int]]:
        index = range(len(self))[index]
        row = slice(*self.matrix.indptr[index : index + 2])
        return list(zip(self.matrix.indices[row].tolist(), self.matrix.data[row].tolist(), strict=True))


class _Bags(NamedTuple):
    """Documents' distinct ids and their counts, end to end, and how many each document has."""

    lengths: NDArray[Any]
    ids: NDArray[Any]
    counts: NDArray[Any]


@dataclass(frozen=True)
class _Filter:
    stop_words: list[str]
    min_df: int
    max_df: float
    max_terms: int | None

    def __post_init__(self) -> None:
        check_whole(1, min_df=self.min_df, max_terms=1 if self.max_terms is None else self.max_terms)
        if not 0 < self.max_df <= 1:
            raise TokbenchError(f"Max df is a share of the documents, over 0 and up to 1, not {self.max_df}.")

    def dictionary(self, tokenizer: Tokenizer, frequencies: Offsets, documents: int) -> Dictionary:
        keep = (frequencies >= self.min_df) & (frequencies / documents <= self.max_df)
        # Many tokenizers have one token for a word at the start of a text, and another for it after a space.
        spelt = [encode_word(tokenizer, space + word) for word in self.stop_words for space in ("", " ")]
        keep[[ids[0] for ids in spelt if len(ids) == 1]] = False
        if tokenizer.unk_id is not None:
            keep[tokenizer.unk_id] = False
        ids = np.flatnonzero(keep)
        if self.max_terms:
            ids = np.sort(ids[np.argsort(-frequencies[ids], kind="stable")[: self.max_terms]])
        if not len(ids):
            raise TokbenchError(
                "No token is left. Loosen the filters, or use a tokenizer that knows this text."
            )
        made_by = bundle.TokenizerIdentity.of(tokenizer)
        return Dictionary(make_keys(tokenizer, ids.tolist()), ids, frequencies[ids], documents, made_by)


def bag_of_words(
    model: TokenizerLike,
    corpus: CorpusLike,
    *,
    stop_words: PathLike | Iterable[str] = (),
    min_df: int = 1,
    max_df: float = 1.0,
    max_terms: int | None = None,
) -> BagOfWords:
    """A corpus as a sparse matrix in memory.

    A token gets a column if it is known, is no stop word, and is in at least `min_df` documents and at most
    the share `max_df` of them. Of those, the `max_terms` that are in most documents stay.
    """
    from scipy.sparse import csr_array

    keep = _Filter(read_entries(stop_words), min_df, max_df, max_terms)
    with TemporaryFile() as spool:
        dictionary, parts = _count(load(model), read_corpus(corpus), keep, spool)
        compacted = [_compact(dictionary.columns, bags) for _, bags in parts]
    lengths, columns, counts = map(np.concatenate, zip(*compacted, strict=True))
    shape = (dictionary.documents, len(dictionary))
    return BagOfWords(dictionary, csr_array((counts, columns, offsets_of(lengths)), shape, np.int64))


@protecting_inputs()
def write_bow(
    model: TokenizerLike,
    corpus: CorpusLike,
    prefix: PathLike,
    *,
    stop_words: PathLike | Iterable[str] = (),
    min_df: int = 1,
    max_df: float = 1.0,
    max_terms: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
) -> Dictionary:
    """Stream what `bag_of_words` gives into `PREFIX.mm` and `PREFIX.dict.txt`, in flat memory."""
    keep = _Filter(read_entries(stop_words), min_df, max_df, max_terms)
    tokenizer, corpus = load(model), read_corpus(corpus)
    with (
        using(workers, scheduler),
        bundle.writing(LAYOUT, prefix, tokenizer) as draft,
        TemporaryFile(dir=Path(draft.file(".mm").name).parent) as spool,
    ):
        dictionary, parts = _count(tokenizer, corpus, keep, spool)
        entries = int(dictionary.document_frequencies.sum())
        draft.file(".mm").write(matrix_market.format_header(dictionary.documents, len(dictionary), entries))
        draft.file(".mm").writelines(
            ordered_map(partial(_format_rows, dictionary.columns), parts, local=True)
        )
        rows = zip(dictionary.tokens, dictionary.document_frequencies.tolist(), strict=True)
        lines = [f"{column}\t{token}\t{frequency}\n" for column, (token, frequency) in enumerate(rows)]
        draft.file(".dict.txt").write(f"{dictionary.documents}\n{''.join(lines)}".encode())
        np.save(draft.file(".columns.npy"), dictionary.token_ids)
        draft.manifest = {
            "documents": dictionary.documents,
            "terms": len(dictionary),
            "entries": entries,
            "filter": asdict(keep),
            "corpus": {"bytes": corpus.summary.bytes, "hash": corpus.summary.hash},
        }
    return dictionary


def load_bow(prefix: PathLike, tokenizer: TokenizerLike | None = None) -> BagOfWords:
    """Read what `write_bow` wrote. A `tokenizer` must be the one that made it."""
    return bundle.read(LAYOUT, prefix, _parse, tokenizer)


def _parse(_: bundle.Manifest, files: bundle.Files, made_by: bundle.TokenizerIdentity) -> BagOfWords:
    from scipy.io import mmread
    from scipy.sparse import csr_array

    documents, *cells = files[".dict.txt"].read().decode().split()
    ids, frequencies = np.load(files[".columns.npy"]), np.array(cells[2::3], np.int64)
    dictionary = Dictionary(cells[1::3], ids, frequencies, int(documents), made_by)
    return BagOfWords(dictionary, csr_array(mmread(files[".mm"], spmatrix=False), dtype=np.int64))


def _count(
    tokenizer: Tokenizer, corpus: Corpus, keep: _Filter, spool: BinaryIO
) -> tuple[Dictionary, Iterator[tuple[int, _Bags]]]:
    """The dictionary, and the bags with their first row's number. They wait in `spool` till it is known."""
    frequencies, firsts = np.zeros(tokenizer.vocab_size, np.int64), [0]
    for bags in _count_documents(tokenizer, corpus):
        np.add.at(frequencies, bags.ids, 1)
        firsts.append(firsts[-1] + len(bags.lengths))
        for column in bags:
            np.save(spool, column)

    def parts() -> Iterator[tuple[int, _Bags]]:
        spool.seek(0)
        with task("Writing", len(firsts) - 1) as advance:
            for first in firsts[:-1]:
                yield first, _Bags(*(np.load(spool) for _ in _Bags._fields))
                advance(1)

    return keep.dictionary(tokenizer, frequencies, firsts[-1]), parts()


def _count_documents(tokenizer: Tokenizer, corpus: Corpus) -> Iterator[_Bags]:
    """A document that runs through several blocks gets one bag."""
    unfinished = np.zeros(tokenizer.vocab_size, np.int64)
    for bags, ends in encode_corpus(
        tokenizer, interleave(corpus.lines(), 0, "bow"), _count_block, "Counting"
    ):
        if unfinished.any():
            first = bags.lengths[0]
            unfinished[bags.ids[:first]] += bags.counts[:first]
            ids = np.flatnonzero(unfinished)
            whole = _Bags(np.array([len(ids)]), ids, unfinished[ids])
            rest = _Bags(bags.lengths[1:], bags.ids[first:], bags.counts[first:])
            bags = _Bags(*map(np.concatenate, zip(whole, rest, strict=True)))
            unfinished[ids] = 0
        if not ends:
            last = len(bags.ids) - bags.lengths[-1]
            unfinished[bags.ids[last:]] = bags.counts[last:]
            bags = _Bags(bags.lengths[:-1], bags.ids[:last], bags.counts[:last])
        if len(bags.lengths):
            yield bags


def _count_block(batch: TokenBatch) -> _Bags:
    return _Bags(*count_distinct_ids(batch))


def _compact(columns: NDArray[np.int32], bags: _Bags) -> _Bags:
    renumbered = columns[bags.ids]
    kept = renumbered >= 0
    if kept.all():
        return bags._replace(ids=renumbered)
    return _Bags(np.diff(offsets_of(kept)[offsets_of(bags.lengths)]), renumbered[kept], bags.counts[kept])


def _format_rows(columns: NDArray[np.int32], part: tuple[int, _Bags]) -> bytes:
    return matrix_market.format_rows(part[0], *_compact(columns, part[1]))
