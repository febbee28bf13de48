from itertools import groupby

import pytest

from tokbench import Corpus, TokbenchError, read_corpus
from tokbench.corpus.split import hold_out, hold_out_each

LINES = [
    f"line number {number} of the corpus, long enough to be sketched: {number}\n" for number in range(3000)
]


def test_a_tenth_is_held_out_in_blocks_and_nothing_leaks():
    split = hold_out(Corpus.from_texts(LINES + ["  " + line for line in LINES[::2]]))
    train, test = list(split.train), set(split.test)
    assert sorted([*train, *test]) == sorted(LINES)
    assert split.duplicates == 1500
    assert len(test) == pytest.approx(300, abs=10)
    assert sum(held for held, _ in groupby(line in test for line in LINES)) <= 10


def test_the_seed_decides():
    corpus = Corpus.from_texts(LINES)
    assert list(hold_out(corpus, 1).test) == list(hold_out(corpus, 1).test) != list(hold_out(corpus, 2).test)


def test_nothing_leaks_between_corpora():
    first, second = hold_out_each([Corpus.from_texts(LINES[:2000]), Corpus.from_texts(LINES[1000:])])
    assert sorted([*first.train, *first.test, *second.train, *second.test]) == sorted(LINES)


def test_tiny_and_one_line_corpora(sample):
    split = hold_out(Corpus.from_texts(["a", "b"]))
    assert sorted([*split.train, *split.test]) == ["a", "b"]
    assert len(list(split.test)) == 1
    assert hold_out(Corpus.from_texts([sample.read_text("utf-8")])).test.summary.bytes > 1000
    with pytest.raises(TokbenchError, match="nothing can be held out"):
        hold_out(Corpus.from_texts(["a", "a"]))


def test_a_summary_estimates_overlap(novel):
    corpus = read_corpus(novel)
    split = hold_out(corpus)
    assert corpus.summary.share_in(split.train.summary) == pytest.approx(0.9, abs=0.07)
    assert read_corpus(novel, documents="file").summary.share_in(corpus.summary) == 1
    assert split.test.summary.share_in(split.train.summary) < 0.03


def test_a_sample_is_seeded_and_of_the_size_asked():
    corpus = Corpus.from_texts(LINES)
    assert corpus.sample(50_000).summary.bytes == pytest.approx(50_000, rel=0.15)
    assert list(corpus.sample(50_000)) == list(corpus.sample(50_000)) != list(corpus.sample(50_000, seed=1))
