"""Our own Unigram: a larger BPE, pruned to the tokens that the text would miss most."""

from collections.abc import Iterator, Sequence
from typing import Any

from tokbench.corpus import Corpus
from tokbench.engine import patterns
from tokbench.errors import TokbenchError
from tokbench.tokenizers.alphabet import to_alphabet
from tokbench.tokenizers.byte_level import MOST_TOKENS
from tokbench.tokenizers.hf import HuggingFaceTokenizer
from tokbench.tokenizers.model import Unigram, as_added_tokens
from tokbench.tokenizers.steps import ByteLevel, Split
from tokbench.trainers.bpe import SHARED_OPTIONS, count_ordinary, resolve_split, start_vocabulary
from tokbench.trainers.kind import Kind, Option

# Candidates for each token wanted. More fit the training text better, and other text worse.
_CANDIDATES_PER_TOKEN = 2

# The BPE that finds the candidates needs most, and the counts are kept meanwhile.
_MEMORY_PER_BYTE = 18
_MEMORY_PER_TOKEN = 2000


def _train(corpus: Corpus, vocab_size: int, **options: Any) -> HuggingFaceTokenizer:
    return next(_train_sizes(corpus, [vocab_size], **options))


def _train_sizes(
    corpus: Corpus,
    sizes: Sequence[int],
    *,
    split: str,
    digits: str | None,
    likelihood: float,
    max_token_length: int,
    special_tokens: Sequence[str],
) -> Iterator[HuggingFaceTokenizer]:
    from tokbench.engine.counting import count_pre_tokens
    from tokbench.engine.unigram.candidates import find_candidates
    from tokbench.engine.unigram.pruning import Pruner

    if likelihood > 1:
        raise TokbenchError(
            f"likelihood is from 0 (the fewest tokens) to 1 (the likeliest), not {likelihood:g}."
        )
    start = start_vocabulary(resolve_split(split, digits), special_tokens, max_token_length)
    largest = count_ordinary(start, sizes[0])
    counted = count_pre_tokens(corpus, start.split)
    merges = min(_CANDIDATES_PER_TOKEN * largest, MOST_TOKENS - len(start.tokens))
    candidates = find_candidates(counted, start.tokens, start.reserved_spellings, merges, max_token_length)
    pruning = Pruner(counted, candidates, likelihood)
    del counted
    for size in sizes:
        pruning.prune_to(count_ordinary(start, size))
        # Special tokens lie beyond the scored vocabulary, so no ordinary text can give one.
        special = {text: id for id, text in enumerate(start.reserved, len(pruning.tokens))}
        model = Unigram(
            vocab=list(map(to_alphabet, pruning.tokens)),
            scores=pruning.scores.tolist(),
            added_tokens=as_added_tokens(special),
            # tokenizers 1.x takes a Unigram's bytes only from a normalizer, after which \p{L} means nothing.
            # So the file holds just the rule for digits. The tokens themselves keep to the rest of the split.
            normalizer=(ByteLevel(),),
            pre_tokenizer=tuple(map(Split, patterns.extract_digit_cuts(start.split))),
            decoder=(ByteLevel(),),
        )
        yield HuggingFaceTokenizer.of(model)


UNIGRAM = Kind(
    "unigram",
    "Byte-level Unigram on tokbench's own engine: a larger BPE, pruned by usefulness",
    _train,
    {
        "split": Option(str, "lines", f"Tokens are learnt inside its pre-tokens: {patterns.CHOICES}"),
        "likelihood": Option(float, 0.5, "From 0, the fewest tokens, to 1, the likeliest"),
        "max_token_length": Option(int, 32, "The longest token, in bytes"),
    }
    | SHARED_OPTIONS,
    lossless=True,
    memory_per_byte=_MEMORY_PER_BYTE,
    memory_per_token=_MEMORY_PER_TOKEN,
    train_sizes=_train_sizes,
    weights_counts=True,
)
