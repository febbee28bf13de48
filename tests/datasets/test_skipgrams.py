import json
from collections import Counter

import numpy as np
import pytest
from scipy.stats import chisquare

import tokbench
from tokbench import TokbenchError, TokenBatch
from tokbench.datasets.skipgram_kernel import Noise


@pytest.fixture(scope="module")
def numbers():
    """A tokenizer whose ids are 0, the unknown token, and 1 to 49,999."""
    return tokbench.train("word", tokbench.Corpus.from_texts(" ".join(map(str, range(1, 50_000)))))


@pytest.fixture
def drawn(numbers):
    def draw(rows, epochs=1, **options):
        examples = tokbench.SkipGrams(numbers, TokenBatch.of(rows), **{"subsample": 0} | options)
        return [np.concatenate(column) for column in zip(*examples.batches(4096, epochs=epochs), strict=True)]

    return draw


def follows(counts, weights):
    return chisquare(counts, np.array(weights) / np.sum(weights) * np.sum(counts)).pvalue > 1e-4


def test_windows_are_even_and_uniform_from_1_to_3(drawn):
    centres, targets, labels = drawn([range(1, 50_000)])
    inner = (labels == 1) & (centres > 3) & (centres < 49_997)
    sizes = np.bincount(centres[inner])[4:]
    assert follows(np.bincount(sizes)[[2, 4, 6]], [1, 1, 1]) and set(sizes) == {2, 4, 6}
    assert not np.bincount(centres[inner], (targets - centres)[inner]).any()

    positives = np.bincount(centres[labels == 1])
    assert np.array_equal(np.bincount(centres[labels == 0]), 4 * positives)
    assert not np.isin((centres << 32 | targets)[labels == 0], (centres << 32 | targets)[labels == 1]).any()


def test_windows_stay_in_their_document_and_skip_unknowns(drawn):
    centres, targets, _ = drawn([[1, 0, 2], [], [3], [4, 5]] * 20, window=1, negatives=0)
    assert Counter(zip(centres.tolist(), targets.tolist(), strict=True)) == dict.fromkeys(
        [(1, 2), (2, 1), (4, 5), (5, 4)], 20
    )


@pytest.mark.parametrize("power", [0.75, 0])
@pytest.mark.parametrize("context_uses", [100, 300_000])
def test_negatives_follow_frequency_outside_the_context(power, context_uses, drawn):
    """With a context token that takes nearly all the weight, too."""
    uses = {1: 100, 3: 1, 4: 16, 5: 81, 9: 256}
    rows = [[1, 2]] * 100 + [[id] for id, count in uses.items() if id > 1 for _ in range(count)]
    centres, targets, labels = drawn(rows + [[2]] * context_uses, negatives=300, power=power)
    found = Counter(targets[(centres == 1) & (labels == 0)].tolist())
    assert found.keys() == uses.keys()
    assert follows([found[id] for id in uses], [count**power for count in uses.values()])


@pytest.mark.parametrize("seed", range(20))
def test_the_alias_table_is_exact(seed):
    random = np.random.default_rng(seed)
    weights = np.append(random.zipf(1.3, seed * 7) ** 0.75 * random.integers(2, size=seed * 7), 1.0)
    chances, ids, aliases = Noise.of(weights).table.T
    shares = np.bincount(ids, chances / 2**32) + np.bincount(aliases, 1 - chances / 2**32, len(weights))
    assert shares / len(ids) == pytest.approx(weights / weights.sum(), abs=1e-7)


def test_subsampling_keeps_by_the_root_of_frequency(drawn):
    ids = np.random.default_rng(0).permutation(np.repeat([1, 2, 3, 4], [160_000, 32_000, 7_000, 1_000]))
    centres, targets, _ = drawn([ids], window=1, negatives=0, subsample=0.01)
    uses = np.bincount(ids)[1:]
    kept = np.bincount(centres)[1:] / 2 / uses
    assert kept == pytest.approx(np.minimum(np.sqrt(0.01 * len(ids) / uses), 1), rel=0.04)
    # A token is dropped for all its neighbours alike, so every pair comes both ways round.
    assert np.array_equal(np.sort(centres * 8 + targets), np.sort(targets * 8 + centres))


def test_batches(numbers):
    examples = tokbench.SkipGrams(numbers, TokenBatch.of([range(1, 102)]), window=1, subsample=0)
    batches = list(examples.batches(300, epochs=2))
    assert [len(labels) for _, _, labels in batches] == [300, 300, 300, 100] * 2
    assert [column.dtype for column in batches[0]] == [np.int64, np.int64, np.float32]
    assert len(set(batches[0][0])) > 80 and 0.1 < batches[0][2].mean() < 0.3
    assert not np.array_equal(batches[0], batches[4])


def test_the_seed_alone_decides(drawn):
    rows = [range(1, 50_000)]
    with tokbench.using(workers=1):
        alone = drawn(rows)
    with tokbench.using(workers=3):
        assert np.array_equal(drawn(rows), alone)
    assert not np.array_equal(drawn(rows, seed=1)[0][:100], alone[0][:100])


def test_impossible_requests_are_errors(drawn):
    with pytest.raises(TokbenchError, match="too small to give a negative"):
        drawn([[1, 1, 2, 2] * 10])
    with pytest.raises(TokbenchError, match="no examples"):
        drawn([[1], [2]])
    with pytest.raises(TokbenchError, match="out of the tokenizer's range"):
        drawn([[1, 50_000]])
    with pytest.raises(TokbenchError, match="Window"):
        drawn([[1, 2]], window=0)


def test_command_line(cli, trained, sample, tmp_path):
    trained("word").save("word")
    assert "Center" in cli("skipgram", "word", sample).out
    done = cli("skipgram", "word", sample, "-o", "pairs", "--epochs", 2, "--seed", 5, "--json")
    expected = tokbench.SkipGrams("word", sample, seed=5).batches(epochs=2)
    saved = [np.load(name) for name in json.loads(done.out)["files"]]
    assert np.array_equal(saved, [np.concatenate(column) for column in zip(*expected, strict=True)])
