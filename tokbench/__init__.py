"""Train tokenizers, see which suits your text, and turn the text into training data."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tokbench.errors import TokbenchError as TokbenchError
from tokbench.version import __version__ as __version__

# Names load on first use, so that `import tokbench` costs nothing. Type checkers read the imports below.
_HOMES = {
    "Corpus": "corpus",
    "Mixture": "corpus",
    "read_corpus": "corpus",
    "clean": "cleaning",
    "crawl": "study.crawl",
    "TokenBatch": "arrays",
    "run": "study.run",
    "sweep": "study.sweep",
    "using": "parallel",
    "JsonTokenizer": "tokenizers",
    "Kind": "trainers",
    "Option": "trainers",
    "Tokenizer": "tokenizers",
    "kinds": "trainers",
    "load": "tokenizers",
    "encode_chat": "tokenizers.chat",
    "train": "trainers",
    "export": "conversion.exporting",
    "extend": "conversion.extension",
    "prune": "conversion.pruning",
    "adapt": "neural.adaptation",
    "segment": "report.notebook",
    "replay_merges": "inspection.merge_replay",
    "Vocabulary": "report.notebook",
    "audit": "inspection.audit",
    "compare": "study.compare",
    "trial": "study.trials",
    "Comparison": "study.compare",
    "Metric": "evaluation.metrics",
    "Ratio": "evaluation.ratios",
    "Goal": "evaluation.scoring",
    "serve": "web.server",
    "BagOfWords": "datasets.bags",
    "Embeddings": "embeddings.vectors",
    "SkipGrams": "datasets.skipgrams",
    "TokenFile": "datasets.token_file",
    "Windows": "datasets.windows",
    "bag_of_words": "datasets.bags",
    "evaluate_embeddings": "embeddings.evaluation",
    "load_bow": "datasets.bags",
    "load_embeddings": "embeddings.vectors",
    "load_skipgrams": "datasets.skipgrams",
    "load_tokens": "datasets.token_file",
    "pack": "datasets.packing",
    "train_embeddings": "embeddings.word2vec",
    "write_bow": "datasets.bags",
    "plot_embeddings": "report.embedding_map",
}

if TYPE_CHECKING:
    from tokbench.arrays import TokenBatch as TokenBatch
    from tokbench.cleaning import clean as clean
    from tokbench.conversion.exporting import export as export
    from tokbench.conversion.extension import extend as extend
    from tokbench.conversion.pruning import prune as prune
    from tokbench.corpus import Corpus as Corpus
    from tokbench.corpus import Mixture as Mixture
    from tokbench.corpus import read_corpus as read_corpus
    from tokbench.datasets.bags import BagOfWords as BagOfWords
    from tokbench.datasets.bags import bag_of_words as bag_of_words
    from tokbench.datasets.bags import load_bow as load_bow
    from tokbench.datasets.bags import write_bow as write_bow
    from tokbench.datasets.packing import pack as pack
    from tokbench.datasets.skipgrams import SkipGrams as SkipGrams
    from tokbench.datasets.skipgrams import load_skipgrams as load_skipgrams
    from tokbench.datasets.token_file import TokenFile as TokenFile
    from tokbench.datasets.token_file import load_tokens as load_tokens
    from tokbench.datasets.windows import Windows as Windows
    from tokbench.embeddings.evaluation import evaluate_embeddings as evaluate_embeddings
    from tokbench.embeddings.vectors import Embeddings as Embeddings
    from tokbench.embeddings.vectors import load_embeddings as load_embeddings
    from tokbench.embeddings.word2vec import train_embeddings as train_embeddings
    from tokbench.evaluation.metrics import Metric as Metric
    from tokbench.evaluation.ratios import Ratio as Ratio
    from tokbench.evaluation.scoring import Goal as Goal
    from tokbench.inspection.audit import audit as audit
    from tokbench.inspection.merge_replay import replay_merges as replay_merges
    from tokbench.neural.adaptation import adapt as adapt
    from tokbench.parallel import using as using
    from tokbench.report.embedding_map import plot_embeddings as plot_embeddings
    from tokbench.report.notebook import Vocabulary as Vocabulary
    from tokbench.report.notebook import segment as segment
    from tokbench.study.compare import Comparison as Comparison
    from tokbench.study.compare import compare as compare
    from tokbench.study.crawl import crawl as crawl
    from tokbench.study.run import run as run
    from tokbench.study.sweep import sweep as sweep
    from tokbench.study.trials import trial as trial
    from tokbench.tokenizers import JsonTokenizer as JsonTokenizer
    from tokbench.tokenizers import Tokenizer as Tokenizer
    from tokbench.tokenizers import load as load
    from tokbench.tokenizers.chat import encode_chat as encode_chat
    from tokbench.trainers import Kind as Kind
    from tokbench.trainers import Option as Option
    from tokbench.trainers import kinds as kinds
    from tokbench.trainers import train as train
    from tokbench.web.server import serve as serve


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'tokbench' has no attribute {name!r}")
    return getattr(import_module(f"tokbench.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*_HOMES, "TokbenchError", "__version__"]
