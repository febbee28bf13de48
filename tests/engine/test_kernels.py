"""The kernels against slow, obvious references. test_compiling.py runs these again with bounds checks."""

from collections import Counter
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np
import pytest
import tiktoken
from hypothesis import given
from hypothesis import strategies as st

from tokbench.arrays import TextBlock
from tokbench.corpus import Corpus
from tokbench.engine import patterns, sharding
from tokbench.engine.bpe import training
from tokbench.engine.bpe.encoding import BPEEncoder
from tokbench.engine.counting import PreTokenCounts, add_counts, count_pre_tokens
from tokbench.engine.strings import ByteStrings, StringTable
from tokbench.parallel import using
from tokbench.tokenizers.byte_level import ByteLevelBPE

SPLITS = st.sampled_from([(), *patterns.NAMED.values(), patterns.LINES, (r"\p{L}{1,4}",), (r"\w+",)])


def texts_of(parts, most):
    return st.lists(st.sampled_from(parts), max_size=most).map("".join)


# Few letters, so that runs, overlaps and ties abound; and characters that share their bytes.
REPETITIVE = st.lists(texts_of([*"aab 的皚的一丄é\n1", "a" * 9, "ab" * 70], 30), min_size=1, max_size=6)


def slow_encode(bpe, text):
    merges = {(left, right): (rank, id) for rank, (left, right, id) in enumerate(bpe.merges.tolist())}
    id_of = {token: id for id, token in enumerate(bpe.tokens)}
    for pre_token in map(str.encode, patterns.split_text(text, bpe.split)):
        ids = [id_of[bytes([byte])] for byte in pre_token]
        if bpe.ignore_merges and pre_token in id_of:
            ids = [id_of[pre_token]]
        while found := [(merges[pair], at) for at, pair in enumerate(pairwise(ids)) if pair in merges]:
            (_, id), at = min(found)
            ids[at : at + 2] = [id]
        yield ids


def slow_train(bpe, texts, count, min_frequency=1, max_token_length=None):
    pre_tokens = [ids for text in texts if text.strip() for ids in slow_encode(bpe, text)]
    tokens, merges = list(bpe.tokens), []
    taken = {*tokens, *map(str.encode, bpe.reserved)}

    def allowed(pair, times):
        token = tokens[pair[0]] + tokens[pair[1]]
        return (
            times >= min_frequency and len(token) <= (max_token_length or len(token)) and token not in taken
        )

    while len(merges) < count:
        counts = Counter(pair for ids in pre_tokens for pair in pairwise(ids))
        choices = [(-times, pair) for pair, times in counts.items() if allowed(pair, times)]
        if not choices:
            break
        _, (left, right) = min(choices)
        for ids in pre_tokens:
            for at in range(len(ids)):
                if ids[at : at + 2] == [left, right]:
                    ids[at : at + 2] = [len(tokens)]
        merges.append((left, right, len(tokens)))
        tokens.append(tokens[left] + tokens[right])
    return merges


def assert_encodes_as_reference(bpe, texts):
    expected = [[id for ids in slow_encode(bpe, text) for id in ids] for text in texts]
    for _ in range(2):  # The second time, the cache is warm.
        assert bpe.encode(TextBlock.of(texts)).tolist() == expected


@st.composite
def vocabularies(draw):
    """Texts, and any merges of neighbours in them: they cross characters' edges as often as not."""
    texts, random = draw(REPETITIVE), draw(st.randoms(use_true_random=True))
    bpe = ByteLevelBPE.of_bytes(())
    for _ in range(draw(st.integers(0, 25))):
        pairs = sorted({pair for ids in slow_encode(bpe, "".join(texts)[:80]) for pair in pairwise(ids)})
        if pairs:
            bpe = bpe.with_merges([(*random.choice(pairs), len(bpe.tokens))])
    return replace(bpe, split=draw(SPLITS)), texts


@given(st.lists(st.lists(st.sampled_from([b"", b"\0", b"a", b"a" * 15, b"b"]), max_size=5).map(b"".join)))
def test_the_table_numbers_strings_as_a_dict_would(pre_tokens):
    pre_tokens, expected = [pre_token + b"\0" for pre_token in pre_tokens], {}
    numbers = [expected.setdefault(pre_token, len(expected)) for pre_token in pre_tokens]
    assert StringTable().add(ByteStrings.of(pre_tokens)).tolist() == numbers


def test_the_table_grows():
    table, pre_tokens = StringTable(), ByteStrings.of([b"%d" % number for number in range(200_000)])
    for _ in range(2):
        assert np.array_equal(table.add(pre_tokens), np.arange(200_000))


@given(REPETITIVE, SPLITS, st.integers(0, 60), st.integers(1, 3), st.none() | st.integers(1, 9))
def test_training_equals_the_reference(texts, split, count, min_frequency, longest):
    bpe, limits = (
        ByteLevelBPE.of_bytes(split, ["ab"]),
        {"min_frequency": min_frequency, "max_token_length": longest},
    )
    assert bpe.extended(Corpus.from_texts(texts), count, **limits) == slow_train(bpe, texts, count, **limits)


@given(REPETITIVE)
def test_a_floor_that_is_far_too_high_changes_nothing(texts):
    bpe = ByteLevelBPE.of_bytes(())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(training, "_CELLS_PER_COUNT", 0.01)
        assert bpe.extended(Corpus.from_texts(texts), 40) == slow_train(bpe, texts, 40)


@given(vocabularies(), st.booleans())
def test_continued_training_equals_the_reference(vocabulary, ignore_merges):
    bpe, texts = vocabulary
    unreachable = [token for token in (b"aab", b" a", "的的".encode()) if token not in bpe.tokens]
    bpe = replace(bpe, tokens=[*bpe.tokens, b"", *unreachable], ignore_merges=ignore_merges)
    assert bpe.extended(Corpus.from_texts(texts), 20) == slow_train(bpe, texts, 20)


@given(vocabularies(), REPETITIVE)
def test_encoding_equals_the_reference(vocabulary, other_texts):
    bpe, texts = vocabulary
    assert_encodes_as_reference(bpe, texts + other_texts)


@given(vocabularies(), st.sampled_from([0, 0.5, 1]))
def test_dropout_spells_the_text_and_is_the_reference_at_zero(vocabulary, dropout):
    bpe, texts = vocabulary
    encoder = BPEEncoder.over_bytes(ByteStrings.of(bpe.tokens), bpe.merges, ignore_merges=False)
    sample = partial(encoder.sample_shard, dropout, np.random.default_rng(0))
    rows = sharding.encode_block(TextBlock.of(texts), bpe.split, sample).tolist()
    assert [b"".join(bpe.tokens[id] for id in row).decode() for row in rows] == texts
    assert dropout or rows == [[id for ids in slow_encode(bpe, text) for id in ids] for text in texts]


@given(vocabularies(), st.randoms(use_true_random=True), st.booleans())
def test_merges_in_any_order_encode_as_the_reference(vocabulary, random, ignore_merges):
    bpe, texts = vocabulary
    order = random.sample(range(len(bpe.merges)), len(bpe.merges))
    assert_encodes_as_reference(replace(bpe, merges=bpe.merges[order], ignore_merges=ignore_merges), texts)


@given(vocabularies(), st.randoms(use_true_random=True))
def test_any_ranks_encode_as_in_tiktoken(vocabulary, random):
    bpe, texts = vocabulary
    tokens = bpe.tokens[:256] + [token for token in bpe.tokens[256:] if random.random() < 0.9]
    ranks = dict(zip(tokens, random.sample(range(400), len(tokens)), strict=True))
    library = tiktoken.Encoding("any", pat_str=patterns.GPT2, mergeable_ranks=ranks, special_tokens={})
    batch = ByteLevelBPE.from_ranks(ranks, patterns.GPT2).encode(TextBlock.of(texts))
    assert batch.tolist() == list(map(library.encode_ordinary, texts))


@given(REPETITIVE, SPLITS)
def test_cutting_into_shards_changes_no_id(texts, split):
    bpe = ByteLevelBPE.of_bytes(())
    bpe = replace(bpe.with_merges(bpe.extended(Corpus.from_texts(texts), 200)), split=split)
    with pytest.MonkeyPatch.context() as patch, using(workers=3):
        patch.setattr(sharding, "_LEAST_SHARD", 40)
        assert_encodes_as_reference(bpe, texts)


def test_counts_past_32_bits():
    counted = PreTokenCounts(ByteStrings.of([b"ab", b"cd", b"abx"]), np.array([2**32, 2**32 - 1, 2**32]))
    tokens = [bytes([byte]) for byte in range(256)]
    merges = training.learn_merges(counted, tokens, None, [], training.Limits(3))
    assert merges.tolist() == [[*b"ab"], [256, *b"x"], [*b"cd"]]


def test_weighted_counts_add_up():
    first, second = (
        count_pre_tokens(Corpus.from_texts([text]), (patterns.GPT2,)) for text in ("a b b", "c b")
    )
    total = add_counts([first, second._replace(counts=10 * second.counts)])
    data, offsets = total.pre_tokens
    assert [data[start:end].tobytes() for start, end in pairwise(offsets)] == [b"a", b" b", b"c"]
    assert total.counts.tolist() == [1, 12, 10]
