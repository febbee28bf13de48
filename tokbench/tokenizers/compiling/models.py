"""A model's vocabulary as one of the engine's encoders."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from tokbench.arrays import code_points
from tokbench.engine.bpe.applying import DROPPED
from tokbench.engine.bpe.characters import MOST_CHARACTERS
from tokbench.engine.bpe.encoding import BPEEncoder, fuse_unknowns
from tokbench.engine.bpe.ranks import recover_merges
from tokbench.engine.patterns import Patterns
from tokbench.engine.sharding import EncodeShard, SampleShard
from tokbench.engine.stages.literals import Added
from tokbench.engine.strings import ByteStrings
from tokbench.engine.unicode import CODE_POINTS
from tokbench.engine.unigram.encoding import UnigramEncoder
from tokbench.engine.unigram.paths import SCORE_STEP
from tokbench.engine.wordpiece import WordPieceEncoder
from tokbench.tokenizers.byte_level import MOST_TOKENS, ByteLevelBPE, NotCompiledError, require
from tokbench.tokenizers.compiling.steps import CompiledSteps
from tokbench.tokenizers.model import BPE, EXACT_STEP, Model, Unigram, WordPiece

# More would make a split slow to compile.
_MOST_LETTERS = 500

Compiled = tuple[Patterns, EncodeShard, SampleShard | None]


def compile_encoder(model: Model, steps: CompiledSteps, byte_bpe: ByteLevelBPE | None) -> Compiled:
    require(len(model.tokens) <= MOST_TOKENS)
    match model:
        case WordPiece() if model.unk_id is not None:
            ids = {token.encode(): id for token, id in model.ids.items()}
            encoder = WordPieceEncoder(
                ids, model.subword_prefix.encode(), model.unk_id, model.max_word_length
            )
            return steps.split, encoder.encode_shard, None
        case BPE(has_affixes=False) if steps.is_byte_level:
            bpe = byte_bpe.encoder if byte_bpe else _compile_byte_bpe(model)
            return steps.split, bpe.encode_shard, bpe.sample_shard
        case BPE(has_affixes=False, ignore_merges=False):
            return _compile_character_bpe(model, steps)
        case Unigram():
            return _compile_unigram(model, steps)
    raise NotCompiledError


def _compile_byte_bpe(model: BPE) -> BPEEncoder:
    tokens, merges = ByteStrings.of(model.vocab_bytes), _require_merges(model)
    lengths = np.diff(tokens.offsets)
    # The engine leaves out a byte that has no token, as the library does if it has nothing to put there.
    require(np.count_nonzero(lengths == 1) == 256 or (model.unk_id is None and not model.byte_fallback))
    require(model.scores is None and lengths[merges].all())
    return BPEEncoder.over_bytes(tokens, merges, model.ignore_merges)


def _compile_character_bpe(model: BPE, steps: CompiledSteps) -> Compiled:
    spelt = _spell(model, steps)
    alphabet = {ord(token): id for id, token in enumerate(spelt) if len(token) == 1}
    unknown = _find_fallback_ids(model, steps, spelt) or model.unk_id
    symbols = {spelt[model.ids[symbol]]: model.ids[symbol] for symbol in model.symbols}
    # A symbol of one character needs no matching, unless a token holds it: the symbol never merges.
    longer = "".join(token for token in spelt if len(token) > 1)
    if any(len(symbol) > 1 or symbol in longer for symbol in symbols):
        steps.keep_whole([Added(symbol.encode(), id) for symbol, id in symbols.items() if symbol])
    tokens, scores = ByteStrings.of([token.encode() for token in spelt]), None
    if model.scores is None:
        merges = _require_merges(model)
        merges = merges[np.diff(tokens.offsets)[merges].all(axis=1)]
        require(not np.isin(merges, np.array(unknown)).any())
    else:
        # SentencePiece merges a character that is no token, if a longer token holds it.
        mergeable = "".join(token for token in spelt if token not in symbols)
        require(set(map(ord, set(mergeable))) <= alphabet.keys())
        merges = _recover_merges(tokens, np.array(model.scores))
        scores = np.array(model.scores)[merges[:, 2]]
    require(len(alphabet) <= MOST_CHARACTERS)
    unknown = [DROPPED] * 256 if unknown is None else unknown
    encoder = BPEEncoder.over_characters(tokens, merges, scores, alphabet, unknown)
    encode: EncodeShard = encoder.encode_shard
    sample: SampleShard = encoder.sample_shard
    if model.fuse_unk and isinstance(unknown, int):
        encode, sample = partial(fuse_unknowns, encode, unknown), partial(fuse_unknowns, sample, unknown)
    return steps.split or _derive_split(spelt, model.byte_fallback), encode, sample


def _compile_unigram(model: Unigram, steps: CompiledSteps) -> Compiled:
    split, scores, fallback_ids, in_runs = steps.split, np.array(model.scores), [], False
    if steps.is_byte_level:
        tokens = model.vocab_bytes
        require(len({token for token in tokens if len(token) == 1}) == 256 and not model.byte_fallback)
        in_runs = not (scores % SCORE_STEP).any() and model.unk_id is None
    else:
        spelt = _spell(model, steps)
        tokens, fallback_ids = [token.encode() for token in spelt], _find_fallback_ids(model, steps, spelt)
        require(model.unk_id is not None)
    if steps.is_sentencepiece:
        scores = _score_as_sentencepiece(model)
        if not (scores % EXACT_STEP).any():
            split, in_runs = _derive_split(spelt, model.byte_fallback), model.byte_fallback
    encoder = UnigramEncoder(
        tokens,
        scores,
        byte_level=steps.is_byte_level,
        unk_id=model.unk_id,
        fallback_ids=fallback_ids,
        in_runs=in_runs,
    )
    return split, encoder.encode_shard, encoder.sample_shard


def _score_as_sentencepiece(model: Unigram) -> NDArray[np.float32]:
    """SentencePiece scores the unknown by the ordinary tokens alone."""
    scores = np.array(model.scores_with_symbols(), np.float32)
    unmatched = [model.ids[token] for token in (*model.special_tokens, *model.fallback_tokens)]
    ordinary = np.delete(scores, unmatched + [model.ids[symbol] for symbol in model.symbols])
    require(len(ordinary) and ordinary.min() <= 0)
    scores[unmatched] = 0
    return scores


def _spell(model: Model, steps: CompiledSteps) -> list[str]:
    """SentencePiece never matches the name of a special token or of a byte."""
    spelt = steps.spell(model.vocab)
    if steps.is_sentencepiece:
        require(all(len(name) > 1 for name in model.special_tokens))
        for name in (*model.special_tokens, *model.fallback_tokens):
            spelt[model.ids[name]] = ""
    return spelt


def _find_fallback_ids(model: Model, steps: CompiledSteps, spelt: Sequence[str]) -> list[int]:
    if model.byte_fallback:
        require(all(token in model.ids for token in model.fallback_tokens))
        require(not steps.marks_spaces or " " in spelt)  # Or else it would fall back to the bytes of ▁.
    return [model.ids[token] for token in model.fallback_tokens]


def _require_merges(model: BPE) -> NDArray[np.int32]:
    if model.merge_ids is None or len(model.merges) > MOST_TOKENS:
        raise NotCompiledError
    return model.merge_ids


def _recover_merges(tokens: ByteStrings, scores: NDArray[np.float64]) -> NDArray[np.int32]:
    ids = np.flatnonzero(np.diff(tokens.offsets))
    ids = ids[np.argsort(-scores[ids], kind="stable")]
    ranks = np.searchsorted(-scores[ids], -scores[ids])
    return recover_merges(tokens.select(ids), ids, ranks, byte_level=False)


def _derive_split(spelt: Sequence[str], byte_fallback: bool) -> Patterns:
    """For a model that gets whole texts: cuts that no token, and no run of unknown characters, crosses."""
    longer = [token for token in spelt if len(token) > 1]
    lefts = code_points("".join(token[:-1] for token in longer))
    rights = code_points("".join(token[1:] for token in longer))
    known = {ord(token) for token in spelt if len(token) == 1}

    def is_safe(codes: set[int]) -> bool:
        return byte_fallback or codes <= known

    is_space, line = lefts == ord(" "), ""
    if is_safe({ord("\n")}) and ord("\n") not in lefts and ord("\n") not in rights:
        line = r"\n"
    if not is_safe({ord(" ")}) or (rights[~is_space] == ord(" ")).any():
        return (r"[^\n]+|\n",) if line else ()
    # Punctuation would make several pre-tokens of each word, so the Latin letters are kept apart from it.
    codes = _find_linked(ord("e"), lefts[~is_space], rights[~is_space])
    if len(codes) > _MOST_LETTERS or not is_safe(codes):
        return (rf" *[^ {line}]+| +|\n",)
    letters = "".join(f"\\x{{{code:X}}}" for code in sorted(codes))
    return (rf" *(?:[{letters}]+|[^ {line}{letters}]+)| +|\n",)


def _find_linked(code: int, lefts: NDArray[np.uint32], rights: NDArray[np.uint32]) -> set[int]:
    """The characters that a chain of neighbours leads to from `code`."""
    is_linked = np.zeros(CODE_POINTS, np.bool_)
    is_linked[code] = True
    while (crossing := is_linked[lefts] != is_linked[rights]).any():
        is_linked[lefts[crossing]] = is_linked[rights[crossing]] = True
    return set(np.flatnonzero(is_linked).tolist())
