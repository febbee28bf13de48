"""Each figure against reference values, or against a slow and obvious way to get it."""

import math
import random
import re
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest

import tokbench
from tokbench.arrays import TextBlock, TokenBatch
from tokbench.evaluation import ranking
from tokbench.evaluation.boundaries import find_words
from tokbench.evaluation.ngram import score_with_ngrams
from tokbench.evaluation.scoring import EncodedText, cross_fit, score_on_share
from tokbench.evaluation.statistics import gini, renyi_efficiency, renyi_entropy
from tokbench.scripts import HAN


@pytest.mark.parametrize(
    ("counts", "shannon", "seen", "cubic", "of_256"),
    [  # From tokenization-scorer 1.1.8.
        ([3, 2, 1, 1], 1.8423709932, 0.8265064834, 0.8031528501, 0.2066266209),
        ([2, 2, 1, 1, 1, 1], 2.5, 0.9189683805, 0.9048626245, 0.2969373504),
        ([4, 2, 1, 1, 0], 1.75, 0.7301672212, 0.6976366586, 0.1825418053),
    ],
)
def test_entropies_equal_the_reference(counts, shannon, seen, cubic, of_256):
    efficiencies = [renyi_efficiency(counts), renyi_efficiency(counts, 3), renyi_efficiency(counts, size=256)]
    assert [renyi_entropy(counts), *efficiencies] == pytest.approx([shannon, seen, cubic, of_256], abs=1e-9)


def test_efficiency_where_the_reference_is_wrong():
    assert renyi_efficiency([3, 2, 1, 1], 1) == pytest.approx(0.9211854966)
    assert renyi_efficiency([5]) is None
    assert renyi_efficiency([5], size=256) == 0


def test_gini_is_the_mean_difference_over_twice_the_mean():
    values = [3, 10, 4, 4, 25]
    differences = sum(abs(a - b) for a in values for b in values)
    assert gini(values) == pytest.approx(differences / (2 * len(values) * sum(values)))
    assert gini([7, 7, 7]) == 0


@pytest.mark.parametrize("kind", ["byte", "char", "sp-bpe", "bpe", "superword"])
def test_figures_equal_a_token_by_token_count(trained, sample, kind):
    tokenizer = trained(kind)
    texts = [*list(tokbench.read_corpus(sample))[::9], "龘 and 𠀀, twice 龘龘 in 2024!\n"]
    row = tokbench.compare({"it": tokenizer}, tokbench.Corpus.from_texts(texts))["it"]

    n, uses = Counter(), Counter()
    for text in texts:
        tokens, data = tokenizer.segment(text), text.encode()
        uses.update(tokenizer.encode(text))
        spans = zip(*find_words(TextBlock.of([text])), strict=True)
        words = [range(len(data[:start].decode()), len(data[:end].decode())) for start, end in spans]
        holders = [[token for token in tokens if token.start <= at < token.end] for at in range(len(text))]
        pieces = [{id(token): token for at in word for token in holders[at]} for word in words]
        n["words"] += len(words)
        n["word tokens"] += len(set().union(*pieces))
        n["whole"] += sum([t.id != tokenizer.unk_id for t in each.values()] == [True] for each in pieces)
        n["han"] += len(re.findall(f"[{HAN}]", text))
        n["han tokens"] += sum(bool(re.search(f"[{HAN}]", text[t.start : t.end])) for t in tokens)
        n["split"] += sum(len(each) > 1 for each in holders)
    whole = "".join(texts)
    expected = {
        "tokens": uses.total(),
        "bytes_per_token": len(whole.encode()) / uses.total(),
        "characters_per_token": len(whole) / uses.total(),
        "tokens_per_han_character": n["han tokens"] / n["han"],
        "fertility": n["word tokens"] / n["words"],
        "whole_word_rate": n["whole"] / n["words"],
        "split_character_rate": n["split"] / len(whole),
        "vocabulary_use": len(uses) / tokenizer.vocab_size,
        "entropy": renyi_entropy(list(uses.values())),
        "embedding_parameters": 768 * tokenizer.vocab_size,
    }
    assert {key: row[key] for key in expected} == pytest.approx(expected)


def plain_ngram(ids, spellings):
    size = len(spellings)
    triples = Counter((ids[at - 2], ids[at - 1], token) for at, token in enumerate(ids))
    pairs = Counter((ids[at - 1], token) for at, token in enumerate(ids))
    after_byte = Counter((spellings[first][-1], second) for first, second in pairs)
    alone = Counter((second,) for _, second in pairs)

    def smoothed(counts, key, lower, prior=0):
        following = [count for other, count in counts.items() if other[:-1] == key[:-1]]
        if not following:
            return lower
        return (max(counts[key] - 1, 0) + (len(following) + prior) * lower) / (sum(following) + prior)

    def chance(first, second, token):
        lower = smoothed(after_byte, (spellings[second][-1], token), smoothed(alone, (token,), 1 / size))
        return smoothed(triples, (first, second, token), smoothed(pairs, (second, token), lower), 1000)

    return chance


def encoded(rows):
    return EncodedText(TextBlock.of(map(str, rows)), TokenBatch.of(rows), np.arange(len(rows)), len(rows))


def test_ngram_bits_equal_those_of_a_plain_implementation():
    draw, spellings = random.Random(0), [bytes([id, id % 3]) for id in range(16)]
    fit, scored = ([draw.choices(range(top), k=draw.randrange(19)) for _ in range(30)] for top in (7, 16))
    chance = plain_ngram([id for row in fit for id in row], spellings)
    for context in ((0, 1), (3, 14), (15, 2)):
        assert sum(chance(*context, token) for token in range(16)) == pytest.approx(1)
    ids = [id for row in scored for id in row]
    each = (-math.log2(chance(ids[at - 2], ids[at - 1], token)) for at, token in enumerate(ids))
    bits = [sum(next(each) for _ in row) for row in scored]

    tokenizer = SimpleNamespace(vocab_size=16, token_bytes=spellings)
    assert score_with_ngrams(tokenizer, encoded(fit), encoded(scored))[0] == pytest.approx(bits)
    assert score_with_ngrams(tokenizer, encoded([[]]), encoded([[1, 2, 3]])).tolist() == [[3 * 4]]
    alternating = [row for pair in zip(scored, fit, strict=True) for row in pair]
    assert cross_fit(score_with_ngrams, tokenizer, encoded(alternating))[0, ::2] == pytest.approx(bits)


def test_a_smaller_share_of_the_training_text_lies_within_a_larger_one():
    text = encoded([[id] * 20 for id in range(1000, 4000)])
    small, large, whole = (
        score_on_share(lambda _, train, __: set(train.tokens.ids), share, None, text, text)
        for share in (0.3, 0.8, 1.0)
    )
    assert small < large < whole
    assert [len(each) for each in (small, large, whole)] == pytest.approx([900, 2400, 3000], rel=0.02)


def test_runs_that_disagree_make_a_tie_of_a_steady_gap():
    base, sizes = np.random.default_rng(1).integers(500, 1500, 100), np.full(100, 3000)
    steady, noisy = np.outer([1.01, 1.01, 1.01], base), np.outer([0.96, 1.01, 1.06], base)
    for runs, rank in ((steady, 2), (noisy, 1)):
        found = ranking.rank_costs({"base": base, "runs": runs}, sizes, seed=0)["runs"]
        assert (found.rank, found.gap) == (rank, pytest.approx(0.01))


@pytest.mark.parametrize("names", ["ab", "abcde"])
def test_equal_tokenizers_tie_as_often_as_the_intervals_claim_with_only_two_seeds(names):
    generator, sizes = np.random.default_rng(3), np.full(10, 3000)
    base, ties = generator.integers(500, 1500, 10), 0
    for seed in range(300):
        costs = {name: np.outer(generator.normal(1, 0.003, 2), base) for name in names}
        drawn = ranking.resample(costs, sizes, seed)
        low, high = drawn.interval(drawn.gaps("a", "b"))
        ties += low < 0 < high
    assert 0.91 < ties / 300 < 0.99


def test_a_seed_that_is_bad_for_all_widens_the_costs_intervals_but_hides_no_gap():
    base, sizes = np.full(20, 1000), np.full(20, 500)
    costs = {str(extra): np.outer([0.98, 1.02], base + extra) for extra in (0, 5, 10, 15)}
    found = ranking.rank_costs(costs, sizes, seed=0)
    assert [each.rank for each in found.values()] == [1, 2, 3, 4]
    assert found["0"].interval[0] < 1.96 < 2.04 < found["0"].interval[1]


def test_pairing_sees_a_small_steady_gap_but_not_a_larger_noisy_one():
    generator, sizes = np.random.default_rng(1), np.full(100, 3000)
    base = generator.integers(500, 1500, 100)
    noisy = base + np.tile([-200, 210], 50)
    found = ranking.rank_costs({"noisy": noisy, "base": base, "far": 2 * base}, sizes, seed=0)
    assert [found[name].rank for name in ("base", "noisy", "far")] == [1, 1, 3]
    assert found["noisy"].gap_interval[0] < 0 < found["noisy"].gap
    assert ranking.rank_costs({"base": base, "steady": base + 1}, sizes, seed=0)["steady"].rank == 2


def test_intervals_cover_the_true_gap_about_as_often_as_they_claim():
    generator, covered = np.random.default_rng(2), 0
    for seed in range(100):
        base = generator.integers(500, 1500, 60)
        costs = {"base": base, "other": generator.poisson(1.1 * base)}
        low, high = ranking.rank_costs(costs, np.full(60, 3000), seed)["other"].gap_interval
        covered += low < 0.1 < high
    assert 88 <= covered <= 99
