"""Files become documents: reading, mixtures and the held-out split."""

from tokbench.corpus.corpus import Corpus
from tokbench.corpus.mixture import Mixture, balance, mix
from tokbench.corpus.reading import CorpusLike, read_corpus, read_entries, read_lines, read_text, sample_path
from tokbench.corpus.split import hold_out
from tokbench.corpus.summary import Summary

__all__ = [
    "Corpus",
    "CorpusLike",
    "Mixture",
    "Summary",
    "balance",
    "hold_out",
    "mix",
    "read_corpus",
    "read_entries",
    "read_lines",
    "read_text",
    "sample_path",
]
