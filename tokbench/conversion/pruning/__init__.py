"""Make a tokenizer smaller, by dropping the tokens that a corpus needs least."""

import os
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tokbench.arrays import TextBlock
from tokbench.checks import check_whole
from tokbench.conversion.derived import Derived, check_base, check_output, derive_metadata
from tokbench.conversion.measuring import Change, hold_out_tenth, read_control
from tokbench.conversion.pruning.choosing import make_chooser
from tokbench.corpus import Corpus, CorpusLike, read_corpus
from tokbench.errors import TokbenchError
from tokbench.files import PathLike, expand_home
from tokbench.ownership import protecting_inputs
from tokbench.parallel import using
from tokbench.progress import log, task
from tokbench.tokenizers import Tokenizer, TokenizerLike, load
from tokbench.tokenizers.model import BPE, Model, Unigram, WordPiece
from tokbench.tokenizers.side_files import MODEL_CONFIG, read_parameters_per_token
from tokbench.tokenizers.tokenizer_json import renumber_post_processor
from tokbench.tokenizers.usage import count_usage

__all__ = ["Pruning", "prune"]

# What a token counts for that only a line on its own needs: less than one use in the whole text.
_LINE_WEIGHT = 0.5


@dataclass(frozen=True)
class Pruning(Derived):
    # The embedding parameters of one token, if the model's width is known.
    parameters_per_token: int | None

    @property
    def dropped(self) -> int:
        return self.base.vocab_size - self.tokenizer.vocab_size

    @property
    def parameters_saved(self) -> int | None:
        return None if self.parameters_per_token is None else self.parameters_per_token * self.dropped

    def to_json(self) -> dict[str, Any]:
        return super().to_json() | {"dropped": self.dropped, "parameters_saved": self.parameters_saved}


@protecting_inputs()
def prune(
    model: TokenizerLike,
    corpus: CorpusLike,
    vocab_size: int | None = None,
    *,
    output: PathLike | None = None,
    test: CorpusLike | None = None,
    control: CorpusLike | None = None,
    width: int | None = None,
    pattern: str | None = None,
    seed: int = 0,
    workers: int | None = None,
    scheduler: str | None = None,
) -> Pruning:
    """Keep the `vocab_size` tokens that save most on `corpus` or, without a size, all that it needs.

    The cost is measured on `test`, or else by pruning once more without a tenth of the corpus. `width` is
    that of the model's embeddings, where no config.json beside the tokenizer says it.
    """
    source = load(model, pattern=pattern)
    whole = source.model
    if not isinstance(whole, BPE | Unigram | WordPiece):
        raise TokbenchError(
            f"This {source.kind} tokenizer can't be pruned: that takes a BPE, Unigram or WordPiece model. "
            "Train a smaller one instead."
        )
    base = check_base(source, whole)
    chooser = make_chooser(base, whole)
    if vocab_size is not None:
        _check_size(vocab_size, len(chooser.fixed), base.vocab_size)
    check_whole(0, seed=seed)
    check_whole(1, width=1 if width is None else width)
    with using(workers, scheduler):
        corpus, control = read_corpus(corpus), read_control(control)
        test = None if test is None else read_corpus(test)
        check_output(output)

        factors = np.array([factor for _, factor in corpus.weighted_parts])
        counts = _count_ids(base, corpus)
        uses = factors @ counts
        if vocab_size is None or vocab_size > np.count_nonzero(uses):
            in_lines = count_usage(base, corpus.changed(lambda _: _isolate_lines)).counts
            uses = np.maximum(uses, _LINE_WEIGHT * np.sign(in_lines))
        with task("Choosing tokens"):
            kept = chooser.choose(uses.tolist(), vocab_size)
            tokenizer = judged = base.with_model(_keep(whole, kept))
        if vocab_size and len(kept) < vocab_size:
            log.warning("Kept %d tokens, not %d: no text can reach the others.", len(kept), vocab_size)
        summary = source.meta.corpus + corpus.summary if source.meta.corpus else corpus.summary
        tokenizer.meta = derive_metadata(
            source, tokenizer, "pruned_from", requested_size=vocab_size, corpus=summary
        )

        if test is None and (test := hold_out_tenth(corpus, seed, keep_duplicates=True)[1]):
            others = factors @ np.maximum(counts - _count_ids(base, test), 0)
            judged = base.with_model(_keep(whole, chooser.choose(others.tolist(), vocab_size)))
        pruning = Pruning(
            source,
            tokenizer,
            {id: [old_id] for id, old_id in enumerate(kept)},
            Change.measure(test, base, judged, seed) if test else None,
            Change.measure(control, base, tokenizer, seed),
            width or _find_parameters_per_token(model),
        )
    if output is not None:
        pruning.save(output)
    return pruning


def _check_size(size: int, least: int, most: int) -> None:
    if not least <= size <= most:
        raise TokbenchError(
            f"The vocabulary's size must be from {least:,} to {most:,}, not {size:,}. "
            "The special tokens and the alphabet always stay, and pruning adds no tokens."
        )
    check_whole(least, vocab_size=size)


def _count_ids(tokenizer: Tokenizer, corpus: Corpus) -> NDArray[np.int64]:
    """How often each id occurs, with a row for each part of a mixture."""
    return np.array([count_usage(tokenizer, part).counts for part, _ in corpus.weighted_parts])


def _isolate_lines(block: TextBlock) -> TextBlock:
    """A line on its own, with or without its end, can start and end in other tokens than inside its file."""
    lines = block.non_blank_lines().texts() if block.running else []
    return TextBlock.of(lines + [line.removesuffix("\n") for line in lines])


def _keep(model: Model, kept: list[int]) -> Model:
    """The model with only these ids, numbered from 0 in the same order."""
    new_ids = {old_id: id for id, old_id in enumerate(kept)}
    in_vocab = [id for id in kept if id < len(model.vocab)]
    changes: dict[str, Any] = {
        "vocab": [model.vocab[id] for id in in_vocab],
        "added_tokens": tuple(replace(token, id=new_ids[token.id]) for token in model.added_tokens),
        "post_processor": renumber_post_processor(model, new_ids.__getitem__),
        "unk_id": None if model.unk_id is None else new_ids[model.unk_id],
    }
    if isinstance(model, BPE | Unigram) and model.scores is not None:
        changes["scores"] = [model.scores[id] for id in in_vocab]
    if isinstance(model, BPE):
        tokens, prefix = set(changes["vocab"]), model.subword_prefix
        changes["merges"] = [
            (left, right)
            for left, right in model.merges
            if left in tokens and right in tokens and left + right.removeprefix(prefix) in tokens
        ]
    return replace(model, **changes)


def _find_parameters_per_token(model: TokenizerLike) -> int | None:
    """From the config of a folder or a Hub repository."""
    if isinstance(model, Tokenizer):
        return None
    name = os.fspath(model)
    with suppress(TokbenchError, OSError):
        path: Path | None = expand_home(name) / MODEL_CONFIG
        if name.startswith("hf:"):
            from tokbench.tokenizers.hub import HubFolder

            path = HubFolder.parse(name)[0].fetch([MODEL_CONFIG])
        return read_parameters_per_token(path) if path else None
    return None
