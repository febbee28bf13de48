import json

import numpy as np
import pytest
import scipy.io
from gensim.corpora import Dictionary, MmCorpus

import tokbench
from tokbench import TokbenchError
from tokbench.datasets import matrix_market
from tokbench.tokenizers import streaming


def named(bags, names):
    return [{names[column]: count for column, count in bag} for bag in bags]


@pytest.mark.parametrize(("min_df", "max_df"), [(1, 1.0), (3, 0.1)])
def test_counts_equal_gensims(min_df, max_df, shared, tmp_path):
    path = shared("timemachine.txt")
    documents = [text.split() for text in tokbench.read_corpus(path)]
    theirs = Dictionary(documents)
    theirs.filter_extremes(min_df, max_df, keep_n=None)
    expected = named(map(theirs.doc2bow, documents), theirs)

    word = tokbench.train("word", path)
    tokbench.write_bow(word, path, tmp_path / "x", min_df=min_df, max_df=max_df)
    ours = Dictionary.load_from_text(str(tmp_path / "x.dict.txt"))
    assert named(MmCorpus(str(tmp_path / "x.mm")), ours) == expected
    assert {ours[id]: count for id, count in ours.dfs.items()} == {
        theirs[id]: n for id, n in theirs.dfs.items()
    }
    assert (ours.num_docs, sorted(ours)) == (theirs.num_docs, list(range(len(theirs))))

    bags = tokbench.bag_of_words(word, path, min_df=min_df, max_df=max_df)
    assert named(bags, bags.dictionary.tokens) == expected
    assert (scipy.io.mmread(tmp_path / "x.mm") != bags.matrix).nnz == 0
    assert named(tokbench.load_bow(tmp_path / "x", word), bags.dictionary.tokens) == expected


def test_filters_and_empty_documents(texts, tmp_path):
    word, corpus = tokbench.train("word", texts("a b c d")), texts("x", "a b b d", "a c d", "a y")
    dictionary = tokbench.write_bow(word, corpus, tmp_path / "x", stop_words=["a"], max_terms=2)
    assert (dictionary.tokens, dictionary.token_ids.tolist()) == (["b", "d"], [2, 4])
    assert list(MmCorpus(str(tmp_path / "x.mm"))) == [[], [(0, 2), (1, 1)], [(1, 1)], []]
    assert dictionary.bag(word, "d a new d b") == [(0, 1), (1, 2)]
    with pytest.raises(TokbenchError, match="No token is left"):
        tokbench.bag_of_words(word, corpus, min_df=9)


def test_a_stop_word_goes_with_and_without_its_space(texts):
    corpus = texts(*["the cat and the dog"] * 20)
    bpe = tokbench.train("hf-bpe", corpus, vocab_size=300)
    assert {"the", r"\x20the"} < set(tokbench.bag_of_words(bpe, corpus).dictionary.tokens)
    kept = tokbench.bag_of_words(bpe, corpus, stop_words=["the", "and"]).dictionary.tokens
    assert sorted(kept) == [r"\x20cat", r"\x20dog"]


@pytest.mark.parametrize("kind", ["byte", "char", "sp-bpe", "hf-bpe"])
def test_any_token_s_name_loads(kind, trained, texts, tmp_path):
    text = "a b\tc\\n\n\r\x85\u2028\u3000龘 <0xE9> 宝玉"
    dictionary = tokbench.write_bow(trained(kind), texts(text), tmp_path / "x")
    assert list(Dictionary.load_from_text(str(tmp_path / "x.dict.txt")).token2id) == dictionary.tokens
    assert tokbench.load_bow(tmp_path / "x")[0] == dictionary.bag(trained(kind), text)


def test_long_documents_are_one_row(trained, sample, texts, monkeypatch):
    long = sample.read_text(encoding="utf-8")[:20_000]
    corpus = texts("宝玉", long, long[::-1], "黛玉")
    expected = list(tokbench.bag_of_words(trained("char"), corpus))
    monkeypatch.setattr(streaming, "LONGEST_WHOLE", 8192)
    assert list(tokbench.bag_of_words(trained("char"), corpus)) == expected


def test_rows_are_numbered_across_shards(trained, several_shards, tmp_path):
    char = trained("char")
    dictionary = tokbench.write_bow(char, several_shards, tmp_path / "x")
    bags, documents = tokbench.load_bow(tmp_path / "x"), list(tokbench.read_corpus(several_shards))
    assert len(bags) == len(documents)
    assert all(bags[row] == dictionary.bag(char, documents[row]) for row in range(0, len(bags), 97))


def test_large_numbers_are_written_whole():
    arrays = map(np.array, ([1, 0, 2], [0, 9, 1_999_999], [10, 5_000_000_000, 1]))
    expected = b"9999999999 1 10\n10000000001 10 5000000000\n10000000001 2000000 1\n"
    assert matrix_market.format_rows(9_999_999_998, *arrays) == expected


def test_command_line(cli, trained, sample, tmp_path):
    trained("word").save("word")
    (tmp_path / "stop.txt").write_bytes("\ufeff宝玉\r\n".encode())
    done = cli("bow", "word", sample, "-o", "bags.mm", "--stop-words", "stop.txt", "--min-df", 2, "--json")
    tokens = tokbench.load_bow("bags").dictionary.tokens
    assert json.loads(done.out)["terms"] == len(tokens)
    assert "黛玉" in tokens and "宝玉" not in tokens
    assert cli("bow", "word", sample, "-o", "bags", "--max-df", 50).failed_with("share")
