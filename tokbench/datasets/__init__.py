"""Text becomes training data: token files, windows, bags of words, skip-gram batches and embeddings."""

from tokbench.datasets.bags import BagOfWords, Dictionary, bag_of_words, load_bow, write_bow
from tokbench.datasets.embeddings import Embeddings, load_embeddings
from tokbench.datasets.evaluation import Evaluation, evaluate_embeddings
from tokbench.datasets.packing import pack
from tokbench.datasets.skipgrams import SkipGrams, load_skipgrams
from tokbench.datasets.token_file import TokenFile, load_tokens
from tokbench.datasets.windows import Windows
from tokbench.datasets.word2vec import train_embeddings

__all__ = [
    "BagOfWords",
    "Dictionary",
    "Embeddings",
    "Evaluation",
    "SkipGrams",
    "TokenFile",
    "Windows",
    "bag_of_words",
    "evaluate_embeddings",
    "load_bow",
    "load_embeddings",
    "load_skipgrams",
    "load_tokens",
    "pack",
    "train_embeddings",
    "write_bow",
]
