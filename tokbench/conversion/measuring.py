"""The texts on which a changed vocabulary is judged, and its tokens on them."""

import logging
from dataclasses import dataclass
from importlib.resources import files

from tokbench.corpus import Corpus, CorpusLike, balance, hold_out, read_corpus
from tokbench.errors import TokbenchError
from tokbench.progress import log
from tokbench.tokenizers import Tokenizer
from tokbench.tokenizers.usage import count_usage

_BUILT_IN_CONTROL = "built-in English sample (model-written)"


@dataclass(frozen=True)
class Change:
    """One text's tokens with the base and with the changed tokenizer."""

    text: str
    bytes: int
    tokens_before: int
    tokens_after: int
    # Bytes that unknown tokens stand for. They flatter a token count, since one can hide a whole sentence.
    unknown_bytes_before: int
    unknown_bytes_after: int

    @classmethod
    def measure(cls, corpus: Corpus, base: Tokenizer, changed: Tokenizer, seed: int) -> "Change":
        corpus = balance(corpus, seed, "scoring", logging.INFO)
        before, after = count_usage(base, corpus), count_usage(changed, corpus)
        return cls(
            corpus.name, before.bytes, before.tokens, after.tokens, before.unknown_bytes, after.unknown_bytes
        )


def hold_out_tenth(corpus: Corpus, seed: int, keep_duplicates: bool = False) -> tuple[Corpus, Corpus | None]:
    """The text to learn from, and the held-out text if there is enough."""
    _ = corpus.summary  # A file's faults show here, so the only refusal below is of too little text.
    try:
        split = hold_out(corpus, seed, keep_duplicates=keep_duplicates)
    except TokbenchError:
        log.warning("%s is too small to hold text out, so the change is not measured on it.", corpus.name)
        return corpus, None
    split.test.name = f"a tenth of {corpus.name}"
    return split.train, split.test


def read_control(control: CorpusLike | None) -> Corpus:
    if control is not None:
        return read_corpus(control)
    text = (files("tokbench.conversion") / "control.txt").read_text(encoding="utf-8")
    return Corpus.from_texts(text.splitlines(keepends=True), _BUILT_IN_CONTROL)
