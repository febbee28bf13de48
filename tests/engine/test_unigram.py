"""The Unigram kernels against the libraries. test_compiling.py runs these again with bounds checks."""

import math
from functools import partial

import numpy as np
import pytest
import sentencepiece
import tokenizers
from hypothesis import given
from hypothesis import strategies as st
from sentencepiece.sentencepiece_model_pb2 import ModelProto

from tokbench.arrays import TextBlock
from tokbench.engine import patterns, sharding
from tokbench.engine.counting import count_block
from tokbench.engine.unigram.candidates import find_candidates
from tokbench.engine.unigram.context import measure_context_gains
from tokbench.engine.unigram.encoding import UnigramEncoder
from tokbench.engine.unigram.pruning import Pruner
from tokbench.tokenizers.alphabet import to_alphabet
from tokbench.tokenizers.model import BYTE_TOKENS

BYTES = [bytes([byte]) for byte in range(256)]
LETTERS = [*"aab 的皚é😀", "<unk>"]
# Few values, so that ties abound; and tenths, whose sums depend on their order.
SCORES = st.sampled_from([-1.0, -2.0, -3.0, -0.1, -0.2, -0.3, -30.0])
SPLITS = st.sampled_from([(), (patterns.GPT2,), (r" ?[^ ]+",)])


def texts_of(least, most):
    return st.lists(st.sampled_from(LETTERS), min_size=least, max_size=most).map("".join)


TEXTS = st.lists(texts_of(0, 40), max_size=5)


def encode(encoder, texts, split):
    return sharding.encode_block(TextBlock.of(texts), split, encoder.encode_shard)


def assert_encodes_as(model, encoder, texts, split, spell=str):
    expected = [
        [token.id for part in patterns.split_text(text, split) for token in model.tokenize(spell(part))]
        for text in texts
    ]
    for _ in range(2):  # The second time, the cache is warm.
        assert encode(encoder, texts, split).tolist() == expected


@given(st.lists(st.tuples(texts_of(1, 4), SCORES), max_size=40), TEXTS, SPLITS, st.booleans())
def test_characters_are_encoded_as_in_tokenizers(entries, texts, split, byte_fallback):
    entries = [("<unk>", 0.0), *((token, -5.0) for token in BYTE_TOKENS), *entries]
    entries = entries[:1] + [entry for entry in entries if entry[0] != "<unk>"]
    encoder = UnigramEncoder(
        [token.encode() for token, _ in entries],
        np.array([score for _, score in entries]),
        byte_level=False,
        unk_id=0,
        fallback_ids=range(1, 257) if byte_fallback else (),
    )
    assert_encodes_as(tokenizers.models.Unigram(entries, 0, byte_fallback), encoder, texts, split)


@given(st.lists(st.tuples(texts_of(1, 4), st.integers(0, 2), SCORES), max_size=40), TEXTS, SPLITS)
def test_bytes_are_encoded_as_in_tokenizers(entries, texts, split):
    tokens = BYTES + [text.encode()[cut:] or b"a" for text, cut, _ in entries]
    scores = [-1.0] * 256 + [score for *_, score in entries]
    model = tokenizers.models.Unigram(list(zip(map(to_alphabet, tokens), scores, strict=True)))
    encoder = UnigramEncoder(tokens, np.array(scores), byte_level=True)
    assert_encodes_as(model, encoder, texts, split, lambda part: to_alphabet(part.encode()))


@given(st.lists(texts_of(1, 4), max_size=40), TEXTS, SPLITS)
def test_a_sample_spells_the_text(entries, texts, split):
    tokens = BYTES + [text.encode() for text in entries]
    encoder = UnigramEncoder(tokens, np.full(len(tokens), -1.0), byte_level=True)
    sample = partial(encoder.sample_shard, 0.5, np.random.default_rng(0))
    rows = sharding.encode_block(TextBlock.of(texts), split, sample).tolist()
    assert [b"".join(tokens[id] for id in row).decode() for row in rows] == texts


@given(st.lists(texts_of(1, 40), min_size=1, max_size=5), SPLITS, st.sampled_from([0, 1]))
def test_the_pruned_lattice_counts_what_the_encoder_gives(texts, split, likelihood):
    counted = count_block(split, TextBlock.of(texts * 3))
    pruning = Pruner(counted, find_candidates(counted, BYTES, [], 30, 8), likelihood)
    pruning.prune_to(262)
    assert pruning.tokens[:256] == BYTES and len(pruning.tokens) <= 262
    encoder = UnigramEncoder(pruning.tokens, pruning.scores, byte_level=True)
    uses = np.bincount(encode(encoder, texts * 3, split).ids, minlength=len(pruning.tokens))
    assert pruning.segment().uses.tolist() == uses.tolist()


def test_a_token_gains_where_it_tells_more_of_its_neighbour_than_its_part_does():
    # Token 2 ends like 1. It always comes before 3, and 1 never does. 4 is the boundary.
    ids = np.array([2, 3, 4] * 5 + [1, 4] * 15, np.int32)
    gains = measure_context_gains(ids, firsts=np.array([0, 1, 0, 3]), lasts=np.array([0, 1, 1, 3]))
    # The pair occurs 5 times, of which 3 count. By chance it would be 5 × 5 ÷ 45 times, or else 20 × 5 ÷ 45.
    assert gains[2] == pytest.approx(5 * math.log((1 + 3 * 45 / 25) / (1 + 3 * 45 / 100)))


def test_single_precision_gives_the_ids_of_sentencepiece():
    random, Piece = np.random.default_rng(0), ModelProto.SentencePiece
    tokens = sorted({"".join(random.choice([*"ab的"], size)) for size in [2, 3, 4] * 20} | {"a", "的"})
    # Nearly every path ties but for rounding, and a long text makes the library start its totals again.
    scores = np.array([-7.1 * len(token) for token in tokens], np.float32)
    pieces = [Piece(piece="<unk>", type=Piece.UNKNOWN)]
    pieces += [Piece(piece=token, score=score) for token, score in zip(tokens, scores, strict=True)]
    library = sentencepiece.SentencePieceProcessor(model_proto=ModelProto(pieces=pieces).SerializeToString())
    texts = ["".join(random.choice([*"aaabbb的的x"], size)) for size in (10, 1000, 300_000)]
    encoder = UnigramEncoder(
        [b"", *map(str.encode, tokens)], np.insert(scores, 0, 0), byte_level=False, unk_id=0
    )
    assert encode(encoder, map(library.normalize, texts), ()).tolist() == library.encode(texts)


def test_a_vocabulary_that_cannot_spell_every_text_is_refused():
    with pytest.raises(ValueError, match="unknown token"):
        UnigramEncoder([b"a"], np.zeros(1), byte_level=True)
