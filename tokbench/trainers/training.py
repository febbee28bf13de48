"""Train a tokenizer of any kind, at a size that suits the corpus and within a memory limit."""

import math
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache, partial
from importlib.metadata import version
from typing import Any, Self

import numpy as np

from tokbench.arrays import LONGEST_WHOLE
from tokbench.checks import check_whole, parse_size
from tokbench.corpus import Corpus, CorpusLike, Mixture, balance, read_corpus
from tokbench.corpus.reading import pop_reading_options
from tokbench.errors import TokbenchError
from tokbench.files import PathLike
from tokbench.parallel import machine_memory, note_undistributed, run_side_by_side, using, worker_count
from tokbench.progress import log, task
from tokbench.tokenizers import Config, Tokenizer
from tokbench.tokenizers.metadata import Metadata
from tokbench.trainers.alphabet import count_characters
from tokbench.trainers.kind import Kind, TooSmallError, check_size, too_small
from tokbench.trainers.markers import with_markers
from tokbench.trainers.registry import get_kind, is_built_in
from tokbench.version import __version__

# Python, the libraries and the blocks in flight, before the trainer holds any text.
_BASE_MEMORY = 200_000_000
_LEAST_SAMPLE = 250_000
_PROBE_BYTES = 32_000_000
# The default vocabulary size for a text of up to so many bytes, and for a larger one.
_SIZES = {300_000: 2000, 1_000_000: 4000, 8_000_000: 8000, 20_000_000: 16000}
_LARGE_SIZE = 32000


def train(
    kind: str,
    corpus: CorpusLike,
    vocab_size: int | None = None,
    *,
    chat: PathLike | None = None,
    roles: Mapping[str, str] | None = None,
    reserve: int = 0,
    max_memory: int | str | None = None,
    seed: int = 0,
    workers: int | None = None,
    scheduler: str | None = None,
    **options: Any,
) -> Tokenizer:
    """Train a `kind` on files or a `Corpus`. Other keywords are its options, or `read_corpus`'s.

    `chat` is "chatml" or a Jinja file. Its markers, `roles` and `reserve` spare ones are special.
    """
    with using(workers, scheduler):
        found = with_markers(get_kind(kind), chat, roles, reserve)
        corpus = read_corpus(corpus, **pop_reading_options(options))
        return Training.plan(found, corpus, vocab_size, options, max_memory, seed).run()


@dataclass(frozen=True)
class Training:
    """A training with everything settled, which can be run, or matched against an earlier one."""

    kind: Kind
    text: Corpus
    size: int | None
    options: dict[str, Any]
    sampling: dict[str, Any] | None
    mixture: list[dict[str, Any]] | None

    @classmethod
    def plan(
        cls,
        kind: Kind,
        corpus: CorpusLike,
        vocab_size: int | None,
        options: Mapping[str, Any],
        max_memory: int | str | None = None,
        seed: int = 0,
    ) -> Self:
        options, limit = kind.resolve(options), resolve_memory_limit(max_memory)
        check_whole(0, seed=seed)
        size = None if vocab_size is None else check_size(vocab_size)
        corpus, mixture = _apply_weights(kind, read_corpus(corpus), seed)
        size = size or (choose_size(corpus) if kind.needs_size else None)
        if kind.needs_seed:
            options["seed"] = seed
        measure = kind.memory_for
        memory_for = (lambda sample: measure(sample, options)) if measure else None
        # A text yields fewer tokens than it has bytes.
        vocabulary_memory = kind.memory_per_token * min(size, corpus.size) if size else 0
        text, sampling = sample_to_fit(
            corpus, kind.name, kind.memory_per_byte, limit, seed, memory_for, vocabulary_memory
        )
        return cls(kind, text.cut(LONGEST_WHOLE), size, options, sampling, mixture)

    def run(self) -> Tokenizer:
        name, size, start = self.kind.name, self.size, time.perf_counter()
        if self.kind.library:
            note_undistributed(f"{self.kind.library}'s trainer")
        try:
            with task(f"Training {name}"):
                tokenizer = self.kind.train(self.text, size, **self.options)
            seconds = time.perf_counter() - start
            if size and tokenizer.vocab_size > size:
                raise too_small(size, tokenizer.vocab_size)
        except TooSmallError as error:
            raise TooSmallError(str(error).replace("this kind", name)) from None
        if size and self.kind.needs_size and tokenizer.vocab_size < size:
            log.warning(
                "%s reached %d tokens, not %d: the text supports no more.", name, tokenizer.vocab_size, size
            )
        tokenizer.meta = replace(self._describe(), training_seconds=seconds)
        return tokenizer

    def fits_in(self, memory: int) -> bool:
        """Whether it needs no more than that, however little its text repeats itself."""
        for_text = memory - _BASE_MEMORY - self.kind.memory_per_token * (self.size or 0)
        return self.text.fits(int(for_text / max(self.kind.memory_per_byte, 1)))

    def would_reproduce(self, tokenizer: Tokenizer) -> bool:
        """Whether this same training, on the same text with the same libraries, made `tokenizer`."""
        if tokenizer.config != Config():
            return False
        # A plug-in's code can change without our knowing.
        return is_built_in(self.kind) and self._describe().to_bytes(0, "") == tokenizer.meta.to_bytes(0, "")

    def _describe(self) -> Metadata:
        summary, libraries = self.text.summary, read_library_versions()
        return Metadata(
            self.kind.name, self.options, self.size, summary, self.sampling, libraries, mixture=self.mixture
        )


def run_all(trainings: Mapping[str, Training], memory: int) -> dict[str, Tokenizer]:
    """The tokenizers by name, less any whose size is too small. Each library trains its own kinds in turn."""
    by_library: dict[str | None, list[str]] = {}
    # Our own kinds start first: they are quick, and so run before SentencePiece's many threads crowd them.
    for name, training in sorted(trainings.items(), key=lambda item: item[1].kind.library or ""):
        by_library.setdefault(training.kind.library, []).append(name)
    trained, stopped = {}, threading.Event()

    def run_in_turn(names: list[str]) -> None:
        for name in names:
            if stopped.is_set():
                return
            try:
                trained[name] = tokenizer = trainings[name].run()
            except TooSmallError as error:
                log.warning("Left out %s. %s", name, error)
            else:
                seconds = tokenizer.meta.training_seconds
                log.info("Trained %s: %s tokens in %.1f s.", name, f"{tokenizer.vocab_size:,}", seconds)

    # No library keeps all cores busy, so they share them if there is memory for that.
    fit_together = all(training.fits_in(memory // len(by_library)) for training in trainings.values())
    at_once = min(worker_count(), len(by_library)) if fit_together else 1
    try:
        if at_once > 1:
            run_side_by_side([partial(run_in_turn, names) for names in by_library.values()], at_once)
        else:
            run_in_turn(list(trainings))
    finally:
        stopped.set()  # After Ctrl-C, the threads must not go on to their next kinds.
    return trained


def _apply_weights(kind: Kind, corpus: Corpus, seed: int) -> tuple[Corpus, list[dict[str, Any]] | None]:
    """The text that `kind` gets of a mixture, and what became of each part."""
    if not isinstance(corpus, Mixture) or corpus.weights is None:
        return corpus, None
    if not kind.weights_counts:
        user = f"{kind.library or kind.name}, which can't weight its counts,"
        return balance(corpus, seed, user), corpus.describe(corpus.uses())
    if kind.needs_size:
        corpus.note_high_factors()
    return corpus, corpus.describe(corpus.factors)


def choose_size(corpus: Corpus) -> int:
    """A vocabulary size that the text can fill, with room for its alphabet."""
    if not corpus.fits(max(_SIZES)):
        return _LARGE_SIZE
    alphabet = np.count_nonzero(count_characters(corpus))
    by_bytes = next(size for most_bytes, size in _SIZES.items() if corpus.fits(most_bytes))
    return max(by_bytes, 1000 * math.ceil((1.25 * alphabet + 500) / 1000))


def resolve_memory_limit(max_memory: int | str | None) -> int:
    """The limit in bytes. By default it is 60% of the machine's memory, or of the container's."""
    if max_memory is None:
        return int(0.6 * machine_memory())
    return parse_size("--max-memory", max_memory)


@cache
def read_library_versions() -> dict[str, str]:
    engines = ("sentencepiece", "tokenizers", "numba", "rjieba")
    return {"tokbench": __version__} | {name: version(name) for name in engines}


def sample_to_fit(
    corpus: Corpus,
    name: str,
    memory_per_byte: float,
    limit: int,
    seed: int,
    memory_for: Callable[[Corpus], float] | None = None,
    vocabulary_memory: float = 0,
) -> tuple[Corpus, dict[str, Any] | None]:
    """The text to train on, and how it was sampled if the whole would not fit."""
    if not memory_per_byte:
        return corpus, None
    fixed = _BASE_MEMORY + vocabulary_memory
    fitting = int((limit - fixed) / memory_per_byte)
    if corpus.fits(fitting):
        return corpus, None
    if fitting < _LEAST_SAMPLE:
        least = math.ceil((fixed + _LEAST_SAMPLE * memory_per_byte) / 1e6)
        raise TokbenchError(f"{name} can't train in so little memory. Allow --max-memory {least}MB or more.")
    if memory_for:
        # Text repeats itself more as it grows, so what a small sample needs for each byte is enough for all.
        probe = corpus.sample(min(fitting, _PROBE_BYTES), seed).cut(LONGEST_WHOLE)
        fitting = int((limit - fixed) / max(memory_for(probe), 1) * probe.summary.bytes)
        if corpus.fits(fitting):
            return corpus, None
    share = fitting / corpus.summary.bytes
    log.warning(
        "To stay within %s MB of memory, %s trains on a seeded sample of %.1f%% of the text. "
        "See --max-memory.",
        f"{limit / 1e6:,.0f}",
        name,
        100 * share,
    )
    sampling = {
        "share": round(share, 6),
        "corpus_bytes": corpus.summary.bytes,
        "max_memory": limit,
        "seed": seed,
    }
    return corpus.sample(fitting, seed), sampling
