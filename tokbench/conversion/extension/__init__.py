"""Teach a tokenizer a new language or domain, while every old token keeps its id."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any

from tokbench.arrays import LONGEST_WHOLE
from tokbench.checks import check_whole
from tokbench.conversion.derived import Derived, check_base, check_output, derive_metadata
from tokbench.conversion.extension.appending import add_merges
from tokbench.conversion.extension.terms import Terms, add_terms, read_terms
from tokbench.conversion.measuring import Change, hold_out_tenth, read_control
from tokbench.corpus import Corpus, CorpusLike, read_corpus
from tokbench.display import excerpt
from tokbench.errors import TokbenchError
from tokbench.files import PathLike
from tokbench.ownership import protecting_inputs
from tokbench.parallel import using
from tokbench.progress import log, task
from tokbench.tokenizers import Tokenizer, TokenizerLike, load
from tokbench.tokenizers.model import BPE, LARGEST_VOCABULARY, Unigram
from tokbench.trainers.training import resolve_memory_limit, sample_to_fit

__all__ = ["Extension", "extend"]

# In bytes, as in training a BPE. The base's tokens count too, since they are held in the same tables.
_MEMORY_PER_TOKEN = 900
# The same for each byte of text, with a plain byte-level BPE and with any other model.
_MEMORY_PER_BYTE, _SUBWORD_MEMORY_PER_BYTE = 20, 40


@dataclass(frozen=True)
class Extension(Derived):
    requested: int | None
    words: Terms | None

    @property
    def added(self) -> int:
        return len(self.parts)

    def to_json(self) -> dict[str, Any]:
        words = asdict(self.words) if self.words else None
        return super().to_json() | {"requested": self.requested, "added": self.added, "words": words}


@protecting_inputs()
def extend(
    model: TokenizerLike,
    corpus: CorpusLike | None = None,
    add: int | None = None,
    *,
    words: PathLike | Iterable[str] | None = None,
    output: PathLike | None = None,
    test: CorpusLike | None = None,
    control: CorpusLike | None = None,
    pattern: str | None = None,
    max_memory: int | str | None = None,
    seed: int = 0,
    workers: int | None = None,
    scheduler: str | None = None,
) -> Extension:
    """Add the terms of `words`, then `add` tokens learnt from `corpus`. Save if `output` gives a prefix.

    The gain is measured on `test`, or else on a tenth of the corpus that is held out. `control` is text
    of the kind that the base was made for.
    """
    if (add is None and words is None) or (add is not None and corpus is None):
        raise TokbenchError("Say what to add: a CORPUS with --add N, terms with --words FILE, or both.")
    base = load(model, pattern=pattern)
    room = LARGEST_VOCABULARY - base.vocab_size
    if add is not None and not 0 < add <= room:
        raise TokbenchError(f"The number of tokens to add must be from 1 to {room:,}, not {add}.")
    tokenizer = check_base(base, _require_extensible(base))
    check_whole(0, seed=seed)
    with using(workers, scheduler):
        terms = None if words is None else read_terms(words)
        corpus = None if corpus is None else read_corpus(corpus)
        test = None if test is None else read_corpus(test)
        control = read_control(control)
        check_output(output)

        spellings: list[list[int]] = []
        outcome, summary, sampling = None, base.meta.corpus, None
        if terms:
            tokenizer, spellings, outcome = add_terms(tokenizer, terms)
            _report_terms(outcome, must_add=add is None)
        parts = dict(enumerate(spellings, base.vocab_size))
        if corpus and add:
            train, test = (corpus, test) if test else hold_out_tenth(corpus, seed)
            tokenizer, spellings, train, sampling = _learn(tokenizer, train, add, max_memory, seed)
            summary = summary + train.summary if summary else train.summary
            for id, ids in enumerate(spellings, base.vocab_size + len(parts)):
                parts[id] = [old_id for each in ids for old_id in parts.get(each, [each])]
            if not parts:
                raise TokbenchError(f"{corpus.name} has nothing new for this tokenizer. Use more text.")
            if len(spellings) < add:
                log.warning("Added %d tokens, not %d: the text supports no more.", len(spellings), add)
        size = None if add is None else tokenizer.vocab_size - len(spellings) + add
        tokenizer.meta = derive_metadata(
            base, tokenizer, "extended_from", requested_size=size, corpus=summary, sampling=sampling
        )

        test = test if add else test or corpus
        if test and base.meta.corpus and test.summary.share_in(base.meta.corpus) > 0.5:
            how = "trained or pruned" if "pruned_from" in base.meta.options else "trained"
            log.warning(
                "The base was %s on the held-out text, which hides some gain. Give another --test.", how
            )
        held_out = Change.measure(test, base, tokenizer, seed) if test else None
        extension = Extension(
            base, tokenizer, parts, held_out, Change.measure(control, base, tokenizer, seed), add, outcome
        )
    if output is not None:
        extension.save(output)
    return extension


def _require_extensible(base: Tokenizer) -> BPE | Unigram:
    if not isinstance(base.model, BPE | Unigram) or base.model.has_affixes:
        raise TokbenchError(
            f"This {base.kind} tokenizer can't be extended: that takes a BPE or Unigram model whose tokens "
            "carry no marks such as ## or </w>. Train a new one on the old and the new text together. "
            "A plug-in's tokenizer must offer such a model."
        )
    return base.model


def _report_terms(terms: Terms, must_add: bool) -> None:
    if terms.refused:
        listed = ", ".join(f'"{excerpt(term, 100)}"' for term in terms.refused)
        log.warning("This tokenizer's split doesn't allow these terms as one token: %s.", listed)
    if must_add and not terms.added:
        raise TokbenchError(
            f"There is no term to add: {len(terms.known):,} are tokens already, "
            f"and the split doesn't allow {len(terms.refused):,}."
        )


def _learn(
    base: Tokenizer, corpus: Corpus, count: int, max_memory: int | str | None, seed: int
) -> tuple[Tokenizer, list[list[int]], Corpus, dict[str, Any] | None]:
    """The result, the old ids that spell each new token, the text that was used, and how it was sampled."""
    model, bpe = _require_extensible(base), base.byte_bpe
    corpus, sampling = sample_to_fit(
        corpus,
        "the extension",
        _MEMORY_PER_BYTE if bpe else _SUBWORD_MEMORY_PER_BYTE,
        resolve_memory_limit(max_memory),
        seed,
        vocabulary_memory=_MEMORY_PER_TOKEN * (base.vocab_size + min(count, corpus.size)),
    )
    corpus = corpus.cut(LONGEST_WHOLE)
    with task("Training the extension"):
        if bpe and isinstance(model, BPE):
            return *add_merges(base, model, bpe, corpus, count), corpus, sampling
        from tokbench.conversion.extension.subwords import add_subwords  # It imports Numba.

        return *add_subwords(base, model, corpus, count), corpus, sampling
