"""Write a corpus's tokens as flat files."""

from dataclasses import asdict, replace
from functools import partial
from tempfile import TemporaryFile

import numpy as np
from numpy.typing import NDArray

from tokbench.arrays import TokenBatch
from tokbench.checks import check_whole, match_choice
from tokbench.corpus import Corpus, CorpusLike, Mixture, hold_out, read_corpus
from tokbench.corpus.interleaving import Interleaved, interleave
from tokbench.datasets import bundle, megatron
from tokbench.datasets.token_file import ID_TYPES, LAYOUT, OFFSET_TYPE, TokenFile, load_tokens, map_file
from tokbench.datasets.writing import Blocks, SplitWriter, TokenWriter
from tokbench.errors import TokbenchError
from tokbench.files import PathLike
from tokbench.ownership import protecting_inputs
from tokbench.parallel import using
from tokbench.progress import log
from tokbench.tokenizers import Tokenizer, TokenizerLike, load
from tokbench.tokenizers.sampling import Sampling
from tokbench.tokenizers.streaming import EncodedBlock, encode_corpus

CorpusOrIds = CorpusLike | TokenBatch

_COUNTED_AT_ONCE = 1 << 22


@protecting_inputs()
def pack(
    model: TokenizerLike,
    corpus: CorpusLike,
    prefix: PathLike,
    *,
    eot: bool | str = False,
    validation: float = 0,
    special: bool = False,
    chat: bool = False,
    repeat: bool = False,
    to: str = "flat",
    dropout: float | None = None,
    alpha: float | None = None,
    seed: int = 0,
    workers: int | None = None,
    scheduler: str | None = None,
) -> TokenFile:
    """Write `PREFIX.bin` and its side files, and open the training split.

    `eot` ends each document with the end-of-text token, or with the token of that name.
    `validation` is the share of the text that goes to `PREFIX.val.bin` instead.
    `special` encodes special tokens' names in the text as those tokens.
    `chat` renders each record through the chat template, and adds `PREFIX.mask.bin`.
    `repeat` meets a mixture's weights by repeating its small parts, rather than by sampling its large ones.
    `to` is "flat" or "megatron".
    `dropout`, for a BPE, or `alpha`, for a Unigram, samples the training split's segmentation from `seed`.
    """
    if not 0 <= validation < 1:
        raise TokbenchError(f"The validation share must be from 0 to under 1, such as 0.1, not {validation}.")
    check_whole(0, seed=seed)
    to = match_choice("--to value", to, ("flat", "megatron"))
    tokenizer, corpus = load(model), read_corpus(corpus)
    if repeat and not (isinstance(corpus, Mixture) and corpus.weights):
        raise TokbenchError("--repeat is for a mixture with weights, such as: zh.txt@3 en.txt@1")
    if chat and special:
        raise TokbenchError(
            "--chat keeps a marker that is typed in a message as text, so it takes no --special."
        )
    sampling = Sampling.parse(dropout, alpha, seed)
    if chat and sampling:
        raise TokbenchError(
            "--chat gives the ids that a served model will see, so it takes no --dropout or --alpha."
        )
    eot_id = _end_of_text(tokenizer, eot)
    vocab_size = max(tokenizer.vocab_size, (eot_id or 0) + 1)
    dtype = megatron.choose_id_type(vocab_size) if to == "megatron" else _choose_id_type(vocab_size)
    narrowed, watched = partial(_cast_ids, dtype), () if special else list(tokenizer.special_tokens)
    if chat:
        from tokbench.datasets.chats import Chats  # It imports Jinja.

        chats = Chats(tokenizer, corpus)
        corpus = chats.corpus

    def encode(text: Corpus, sampling: Sampling | None) -> Blocks:
        if chat:
            return ((narrowed(tokens), True) for tokens in chats.encode(text))
        return encode_corpus(tokenizer, text, narrowed, "Packing", special, watched, sampling)

    with using(workers, scheduler), bundle.writing(LAYOUT, prefix, tokenizer) as draft:
        texts = {"train": corpus}
        if validation:
            split = hold_out(corpus, seed, validation, keep_duplicates=True, whole=chat)
            texts = {"train": split.train, "validation": split.test}
        writer, splits = SplitWriter(tokenizer, draft, to, dtype, eot_id), {}
        for name, text in texts.items():
            if isinstance(text, Mixture):
                if not repeat:
                    advice = " --repeat keeps it all, and repeats the smaller parts."
                    text.note_left_out(f"the {name} split", advice=advice)
                elif name == "validation":
                    text = Mixture(text.parts, None, text.name)  # Nothing is left out, or scored twice.
                text = Interleaved(text, seed, repeat, keep_origins=True)
            splits[name] = writer.write_split(name, text, encode(text, sampling if name == "train" else None))
        writer.check(corpus)
        draft.manifest = {
            **({"format_version": 2} if chat or to != "flat" else {}),
            "format": to,
            "dtype": dtype,
            "vocab_size": vocab_size,
            "eot_id": eot_id,
            "special": special,
            "chat": chat,
            "sampling": asdict(sampling) if sampling else None,
            "document": corpus.document,
            "splits": splits,
            "unknown_tokens": writer.unknown,
            "validation": {"share": validation, "seed": seed} if validation else None,
            "mixture": {"repeat": repeat, "seed": seed} if isinstance(corpus, Mixture) else None,
            "corpus": {"bytes": corpus.summary.bytes, "hash": corpus.summary.hash},
        }
    return load_tokens(prefix)


def encode_and_count(tokenizer: Tokenizer, text: CorpusOrIds) -> tuple[TokenBatch, NDArray[np.int64]]:
    """Ids that can be read many times, and each id's uses.

    The unknown token and a token file's end of text carry no meaning, so they count as unused.
    """
    tokens = text if isinstance(text, TokenBatch) else _encode_lines(tokenizer, read_corpus(text))
    size, eot_id = tokenizer.vocab_size, None
    if isinstance(tokens, TokenFile):
        tokens.made_by.check(tokenizer)
        size, eot_id = tokens.vocab_size, tokens.eot_id
    counts = np.zeros(size, np.int64)
    for start in range(0, len(tokens.ids), _COUNTED_AT_ONCE):
        ids = tokens.ids[start : start + _COUNTED_AT_ONCE]
        if ids.min() < 0 or ids.max() >= size:
            raise TokbenchError("These ids are out of the tokenizer's range. Were they made by another one?")
        counts += np.bincount(ids, minlength=size)
    counts[[id for id in (tokenizer.unk_id, eot_id) if id is not None]] = 0
    return tokens, counts


def _encode_lines(tokenizer: Tokenizer, corpus: Corpus) -> TokenBatch:
    """The ids lie in a temporary file."""
    lines, dtype = interleave(corpus.lines(), 0, "this dataset"), _choose_id_type(tokenizer.vocab_size)
    with TemporaryFile() as ids, TemporaryFile() as offsets:
        writer = TokenWriter(ids, offsets)
        for batch, ends in encode_corpus(tokenizer, lines, partial(_cast_ids, dtype), "Encoding"):
            writer.add(batch, ends)
        return TokenBatch(map_file(ids, ID_TYPES[dtype]), map_file(offsets, OFFSET_TYPE))


def _end_of_text(tokenizer: Tokenizer, eot: bool | str) -> int | None:
    if isinstance(eot, str):
        if (id := tokenizer.token_to_id(eot)) is None:
            specials = ", ".join(list(tokenizer.special_tokens)[:12]) or "none"
            raise TokbenchError(f'This tokenizer has no token "{eot}". Its special tokens: {specials}.')
        return id
    if eot and tokenizer.eot_id is None:
        log.warning(
            "This tokenizer has no end-of-text token, so documents end with a new id, %d.",
            tokenizer.vocab_size,
        )
        return tokenizer.vocab_size
    return tokenizer.eot_id if eot else None


def _choose_id_type(vocab_size: int) -> str:
    return "uint16" if vocab_size <= 1 << 16 else "uint32"


def _cast_ids(dtype: str, tokens: EncodedBlock) -> EncodedBlock:
    return replace(tokens, ids=tokens.ids.astype(ID_TYPES[dtype]))
