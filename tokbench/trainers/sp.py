"""The kinds that SentencePiece trains, with settings that lose no text."""

import io
import re
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import sentencepiece

from tokbench.corpus import Corpus
from tokbench.errors import TokbenchError
from tokbench.parallel import run_interruptibly
from tokbench.tokenizers.model import EXACT_STEP, SPACE_MARK
from tokbench.tokenizers.sp import SentencePieceTokenizer, from_trained
from tokbench.tokenizers.sp_portable import ESCAPES, schema
from tokbench.trainers.alphabet import count_characters
from tokbench.trainers.kind import Kind, Option, too_small

_LONGEST_SENTENCE = 4192
_SKIPPED_MARK = "▅".encode()  # The trainer drops any sentence that holds it.
_MEMORY_PER_TOKEN = 500
_COVERAGE = 0.9995
# With byte fallback, characters get at most this share of the free ids, to leave room for longer pieces.
_CHARACTER_SHARE = 0.75
_ID_OPTIONS = ("pad_id", "unk_id", "bos_id", "eos_id")
_NORMALIZER_FLAGS = ("add_dummy_prefix", "remove_extra_whitespaces")


def _parse_signed(value: Any) -> int:
    return int(value)


_MAIN_OPTIONS = {
    "normalization_rule_name": Option(
        str, "identity", "Unicode normalisation", ("identity", "nfkc", "nmt_nfkc", "nfkc_cf", "nmt_nfkc_cf")
    ),
    "character_coverage": Option(
        float, _COVERAGE, "The share of the text whose characters get their own piece"
    ),
    "byte_fallback": Option(bool, True, "Spell other characters in bytes"),
    "add_dummy_prefix": Option(bool, False, "Put a space before the text"),
    "remove_extra_whitespaces": Option(bool, False, "Collapse and trim spaces"),
    "user_defined_symbols": Option(list, (), "Pieces that are always kept whole"),
    "control_symbols": Option(list, (), "More special tokens"),
    "required_chars": Option(str, "", "Characters that get a piece however rare"),
    **{name: Option(_parse_signed, id, "-1 leaves the token out") for id, name in enumerate(_ID_OPTIONS)},
    # Unigram's scores depend on the number of threads, so it doesn't follow --workers.
    "num_threads": Option(int, 16, "The trainer's threads; another number may give other scores"),
}
# These say where text comes from and goes, which is tokbench's business, or do nothing.
_NOT_OFFERED = re.compile(
    "input.*|model_.*|vocab_size|vocabulary_.*|hard_vocab_limit|max_sentence_length|.*_file|"
    "shuffle_.*|train_extremely_large_corpus|.*differential.*|accept_language|self_test.*|.*_sentence_size"
)


def _list_options(**defaults: Any) -> dict[str, Option]:
    """Ours first, and then the rest of the trainer's own."""
    options = dict(_MAIN_OPTIONS)
    for spec in schema.TrainerSpec.DESCRIPTOR.fields:
        if spec.name not in options and not _NOT_OFFERED.fullmatch(spec.name):
            options[spec.name] = Option(type(spec.default_value), spec.default_value)
    return options | {name: Option(bool, value, options[name].help) for name, value in defaults.items()}


def _train(model_type: str, corpus: Corpus, vocab_size: int | None, **options: Any) -> SentencePieceTokenizer:
    sentencepiece.set_min_log_level(2)
    size = vocab_size or 1_000_000
    rule = options.pop("normalization_rule_name")
    flags = {name: options.pop(name) for name in _NORMALIZER_FLAGS}
    forward, backward = dict(ESCAPES), {escaped: plain for plain, escaped in ESCAPES.items()}
    if model_type == "word":
        # This model cuts at spaces alone, so a line end gets spaces to be a word of its own.
        forward["\n"] = " \n "
        backward |= dict.fromkeys((" \n ", " \n", "\n "), "\n")
    else:
        options["user_defined_symbols"] = list(dict.fromkeys(["\n", *options["user_defined_symbols"]]))
        options["required_chars"] += SPACE_MARK
    rules = {"norm_map": list(forward.items())} if rule == "identity" else {"rule_name": rule}

    # With no room even for these, the trainer would fail without saying what size works.
    fixed_pieces = sum(options[name] >= 0 for name in _ID_OPTIONS) + (256 if options["byte_fallback"] else 0)
    fixed_pieces += len(options["user_defined_symbols"]) + len(options["control_symbols"])
    sentences = list(_cut_sentences(corpus, keep_line_end=model_type == "word"))
    if options["byte_fallback"] and model_type in ("bpe", "unigram"):
        room = size - fixed_pieces - len(set(options["required_chars"]))
        if rare := _find_crowded_out(corpus, room, options["character_coverage"]):
            # The trainer takes no coverage below 0.98, so these characters are hidden from it instead.
            cut_out = re.compile(f"[{re.escape(rare)}]+").split
            sentences = [
                part.encode() for sentence in sentences for part in cut_out(sentence.decode()) if part
            ]
    written = io.BytesIO()
    train = partial(
        sentencepiece.SentencePieceTrainer.train,
        sentence_iterator=iter(sentences),
        model_writer=written,
        normalizer=sentencepiece.SentencePieceNormalizer(**rules, **flags, escape_whitespaces=True),
        model_type=model_type,
        vocab_size=max(size, fixed_pieces),
        hard_vocab_limit=False,
        max_sentence_length=_LONGEST_SENTENCE + 1,
        **{name: _as_flag(value) for name, value in options.items() if value not in ("", (), [])},
    )
    try:
        run_interruptibly(train)
    except (RuntimeError, ValueError, OSError, IndexError) as error:
        raise _explain(error, size) from error

    score_step = EXACT_STEP if model_type == "unigram" else None
    return from_trained(written.getvalue(), score_step, backward if rule == "identity" else {})


def _find_crowded_out(corpus: Corpus, room: int, coverage: float) -> str:
    """The characters to spell in bytes because the alphabet would take too many of `room` ids."""
    counts = count_characters(corpus)
    allowed_misses = (1 - coverage) * counts.sum()
    counts[[ord(" "), ord("\n")]] = 0  # These have their pieces already.
    codes = np.flatnonzero(counts)
    commonest_first = codes[np.argsort(-counts[codes], kind="stable")]
    kept = max(int(_CHARACTER_SHARE * room), 1)
    # A coverage that the user chose holds wherever it fits.
    fitting = kept if coverage == _COVERAGE else max(room, 1)
    if counts[commonest_first[fitting:]].sum() <= allowed_misses:
        return ""
    return "".join(map(chr, commonest_first[kept:]))


def _cut_sentences(corpus: Corpus, keep_line_end: bool) -> Iterator[bytes]:
    for block in corpus.blocks():
        for sentence in block.lines().cut(_LONGEST_SENTENCE).documents():
            # The trainer strips a final line end, unless something follows it.
            ending = b" " if keep_line_end else b""
            yield from (sentence + ending).split(_SKIPPED_MARK)


def _as_flag(value: Any) -> Any:
    """A list as the trainer's CSV. Its own writer can't quote a line end."""
    if isinstance(value, list | tuple):
        return ",".join('"' + item.replace('"', '""') + '"' for item in value)
    return value


def _explain(error: Exception, size: int) -> TokbenchError:
    if least := re.search(r"smaller than required_chars\. \d+ vs (\d+)", str(error)):
        return too_small(size, int(least[1]))
    reason = re.sub(r"^.*?\.cc\(\d+\) ", "", str(error)).strip()
    return TokbenchError(f"SentencePiece could not train with these options on this text: {reason}")


def _define_kind(model_type: str, summary: str, memory_per_byte: float, **defaults: Any) -> Kind:
    return Kind(
        f"sp-{model_type}",
        summary,
        partial(_train, model_type),
        _list_options(**defaults),
        lossless=not defaults,
        needs_size=model_type != "char",
        memory_per_byte=memory_per_byte,
        memory_per_token=_MEMORY_PER_TOKEN,
        library="SentencePiece",
    )


SP_BPE = _define_kind("bpe", "SentencePiece BPE over characters, with byte fallback", 90)
SP_UNIGRAM = _define_kind("unigram", "SentencePiece Unigram, with byte fallback", 35)
SP_CHAR = _define_kind("char", "SentencePiece characters", 6, byte_fallback=False)
SP_WORD = _define_kind(
    "word",
    "SentencePiece words, cut at spaces",
    10,
    byte_fallback=False,
    add_dummy_prefix=True,
    remove_extra_whitespaces=True,
)
