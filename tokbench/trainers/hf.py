"""The kinds that Hugging Face tokenizers trains."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import tokenizers
from tokenizers import decoders, models, normalizers, pre_tokenizers, trainers

from tokbench.corpus import Corpus
from tokbench.engine import patterns
from tokbench.errors import TokbenchError, explaining
from tokbench.parallel import run_interruptibly
from tokbench.tokenizers.config import END_OF_TEXT
from tokbench.tokenizers.hf import HuggingFaceTokenizer
from tokbench.trainers.kind import Kind, Option, too_small

_NORMALIZERS: dict[str, Any] = {
    "nfc": normalizers.NFC,
    "nfd": normalizers.NFD,
    "nfkc": normalizers.NFKC,
    "nfkd": normalizers.NFKD,
}
_NORMALIZING = {
    "normalizer": Option(str, "none", "Unicode normalisation", ("none", *_NORMALIZERS)),
    "lowercase": Option(bool, False, "Lower-case the text first"),
}
_SPECIAL = {"special_tokens": Option(list, (END_OF_TEXT,), "They take the last ids")}
_MIN_FREQUENCY = {"min_frequency": Option(int, 0, "Merge no pair that is rarer than this")}

# Unigram's split sees bytes as stand-in letters: Ġ is a space, and ãĢ. or ï¼. is Chinese punctuation.
# The bound keeps its lattice small on text without any of them.
_UNIGRAM_PRE_TOKEN = "(?:Ġ+|ãĢ.|ï¼.)?(?:(?!Ġ|ãĢ|ï¼).){0,1024}"
# The BPE trainer takes quadratic time on a stretch without a break.
_LONGEST_DOCUMENT = 1 << 14
_MEMORY_PER_TOKEN = 1800
_LONGEST_WORD = 100  # WordPiece makes one [UNK] of anything longer.


def _train_bpe(
    corpus: Corpus, vocab_size: int, *, split: str, add_prefix_space: bool, **options: Any
) -> HuggingFaceTokenizer:
    library, steps = tokenizers.Tokenizer(models.BPE()), patterns.resolve(split)
    is_gpt2 = steps == (patterns.GPT2,)  # ByteLevel has that pattern built in.
    to_bytes = pre_tokenizers.ByteLevel(add_prefix_space=add_prefix_space, use_regex=is_gpt2)
    if is_gpt2:
        library.pre_tokenizer = to_bytes
    else:
        library.pre_tokenizer = pre_tokenizers.Sequence([*map(patterns.open_in_library, steps), to_bytes])
    return _train_on_bytes(library, trainers.BpeTrainer, corpus, vocab_size, **options)


def _train_unigram(corpus: Corpus, vocab_size: int, **options: Any) -> HuggingFaceTokenizer:
    counts = options["max_piece_length"], options["n_sub_iterations"]
    if not 0 < options["shrinking_factor"] < 1 or 0 in counts:
        raise TokbenchError("shrinking_factor must lie between 0 and 1, and the other numbers be at least 1.")
    library = tokenizers.Tokenizer(models.Unigram())
    # tokenizers 1.x takes bytes for Unigram only from a normalizer, not from a pre-tokenizer.
    library.normalizer = normalizers.ByteLevel()
    library.pre_tokenizer = patterns.open_in_library(_UNIGRAM_PRE_TOKEN)
    return _train_on_bytes(library, trainers.UnigramTrainer, corpus, vocab_size, **options)


def _train_wordpiece(
    corpus: Corpus, vocab_size: int, *, special_tokens: Sequence[str], **options: Any
) -> HuggingFaceTokenizer:
    if not special_tokens:
        raise TokbenchError("WordPiece needs at least one special token: the unknown token.")
    prefix = options["continuing_subword_prefix"]
    model = models.WordPiece(unk_token=special_tokens[0], continuing_subword_prefix=prefix)
    library = tokenizers.Tokenizer(model)
    # As in BERT, each Han character is a word, so one unseen character can't hide its neighbours.
    library.normalizer = normalizers.BertNormalizer(clean_text=False, strip_accents=False, lowercase=False)
    library.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.BertPreTokenizer(), patterns.open_in_library(f".{{1,{_LONGEST_WORD}}}")]
    )
    library.decoder = decoders.WordPiece(prefix, cleanup=False)
    _fit(library, trainers.WordPieceTrainer, corpus, vocab_size, special_tokens=[*special_tokens], **options)
    return HuggingFaceTokenizer(library.to_str().encode())


def _train_on_bytes(
    library: Any, trainer: Any, corpus: Corpus, size: int, *, special_tokens: Sequence[str], **options: Any
) -> HuggingFaceTokenizer:
    # Given room for the bytes alone, the Unigram trainer ignores the size.
    least = (257 if trainer is trainers.UnigramTrainer else 256) + len(special_tokens)
    if size < least:
        raise too_small(size, least)
    library.decoder = decoders.ByteLevel()
    every_byte = pre_tokenizers.ByteLevel.alphabet()
    _fit(library, trainer, corpus, size - len(special_tokens), initial_alphabet=every_byte, **options)
    # Added afterwards, they are not in the model's vocabulary, and so never match in ordinary text.
    library.add_special_tokens(list(special_tokens))
    return HuggingFaceTokenizer(library.to_str().encode())


def _fit(
    library: Any, trainer: Any, corpus: Corpus, size: int, *, normalizer: str, lowercase: bool, **options: Any
) -> None:
    """The user's normalizers go before the kind's own. The other `options` are the trainer's."""
    steps = [_NORMALIZERS[normalizer]()] if normalizer != "none" else []
    if lowercase:
        steps.append(normalizers.Lowercase())
    if library.normalizer is not None:
        steps.append(library.normalizer)
    if steps:
        library.normalizer = normalizers.Sequence(steps) if len(steps) > 1 else steps[0]
    given = {name: value for name, value in options.items() if value is not None}
    # Read first: the library would swallow an error that came from its iterator.
    blocks = list(corpus.cut(_LONGEST_DOCUMENT).blocks())
    texts = (blocks.pop().texts() for _ in range(len(blocks)))
    with explaining(
        lambda why: TokbenchError(f"Hugging Face can't train with these options on this text: {why}")
    ):
        configured = trainer(vocab_size=size, show_progress=False, **given)
        run_interruptibly(lambda: library.train_from_iterator(texts, configured))


_kind = partial(Kind, memory_per_token=_MEMORY_PER_TOKEN, library="Hugging Face")

HF_BPE = _kind(
    "hf-bpe",
    "Hugging Face byte-level BPE, as in GPT-2",
    _train_bpe,
    {
        "split": Option(str, "gpt2", f"Merges stay inside its pre-tokens: {patterns.CHOICES}"),
        "add_prefix_space": Option(bool, False, "Put a space before the text"),
        "max_token_length": Option(int, None, "The longest token, in bytes"),
    }
    | _MIN_FREQUENCY
    | _NORMALIZING
    | _SPECIAL,
    lossless=True,
    memory_per_byte=120,
)
HF_UNIGRAM = _kind(
    "hf-unigram",
    "Hugging Face Unigram over bytes",
    _train_unigram,
    {
        "max_piece_length": Option(int, 24, "The longest token, in bytes"),
        "shrinking_factor": Option(float, 0.75, "The share of pieces that each round keeps"),
        "n_sub_iterations": Option(int, 2, "EM steps in each round"),
    }
    | _NORMALIZING
    | _SPECIAL,
    lossless=True,
    memory_per_byte=220,
)
HF_WORDPIECE = _kind(
    "hf-wordpiece",
    "Hugging Face WordPiece, as in BERT",
    _train_wordpiece,
    {
        "special_tokens": Option(
            list, ("[UNK]", "[PAD]", "[CLS]", "[SEP]", "[MASK]"), "The first one is the unknown token"
        ),
        "continuing_subword_prefix": Option(str, "##", "Marks a piece inside a word"),
        "limit_alphabet": Option(int, None, "Keep only so many characters"),
    }
    | _MIN_FREQUENCY
    | _NORMALIZING,
    memory_per_byte=145,
)
