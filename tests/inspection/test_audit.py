import json

import pytest

import tokbench
from tokbench.scripts import name_scripts
from tokbench.tokenizers.hf import HuggingFaceTokenizer


def byte_level(trained, change):
    spec = json.loads(trained("hf-bpe").model_bytes())
    change(spec["model"])
    return tokbench.Vocabulary(HuggingFaceTokenizer(json.dumps(spec).encode()))


@pytest.mark.parametrize(
    ("text", "script"),
    [
        *(("，宝玉", "Han"), ("𠀀", "Han"), (" the", "Latin"), ("e\u0301", "Latin"), ("食べる", "Kana")),
        *(("T恤", "Mixed scripts"), (" 12", "Digits"), ("。”\n", "Punctuation"), ("😀", "Symbols")),
        *(("\n\u3000", "White space"), ("мир", "Cyrillic"), ("ᏣᎳᎩ", "Other script")),
    ],
)
def test_scripts(text, script):
    assert name_scripts([text.encode(), text.encode() + b"\xe5"]) == [script, "Partial character"]


def test_statistics():
    tokenizer = tokbench.train("word", tokbench.Corpus.from_texts(["a bb bb 红楼梦"]))
    statistics = tokbench.Vocabulary(tokenizer).statistics()
    assert statistics.scripts == {"Latin": 2, "Han": 1, "Special": 1}
    assert statistics.lengths == {1: 1, 2: 1, 3: 1}
    assert (statistics.mean_characters, statistics.mean_bytes) == (2, 4)
    assert [(entry.piece, entry.count) for entry in statistics.longest] == [
        ("红楼梦", 1),
        ("bb", 2),
        ("a", 1),
    ]


def test_search(trained):
    tokenizer = trained("sp-bpe")
    vocabulary = tokbench.Vocabulary(tokenizer)
    found = vocabulary.search("玉", limit=3)
    assert found.count == sum("玉" in token for token in tokenizer.tokens) > 3
    assert len(found.entries) == 3 and found.entries[0].piece == "玉"
    assert vocabulary.search("玉", offset=1, limit=2).entries == found.entries[1:]
    assert vocabulary.search("1234").entries[0].id == 1234
    assert vocabulary.search(" THE").count == vocabulary.search("▁the").count > 0
    assert {entry.script for entry in vocabulary.search(script="latin").entries} == {"Latin"}
    assert len(vocabulary.search(script="Han", order="shortest").entries[0].piece) == 1


@pytest.mark.parametrize("order", ["id", "longest", "shortest"])
@pytest.mark.parametrize("query", ["1234", " 1234", "1234 "])
def test_an_id_is_found_in_any_order(trained, query, order):
    assert tokbench.Vocabulary(trained("sp-bpe")).search(query, order=order).entries[0].id == 1234


@pytest.mark.parametrize("kind", ["bpe", "unigram"])
def test_a_token_is_found_as_tables_and_files_spell_it(trained, kind):
    vocabulary = tokbench.Vocabulary(trained(kind))
    spellings = {"␣the": " the", "Ġthe": " the", "↵": "\n", "\\x0c": "\x0c", "çļĦ": "的"}
    assert {query: vocabulary.search(query).entries[0].piece for query in spellings} == spellings
    assert tokbench.Vocabulary(trained("sp-bpe")).search("é").count == 0


@pytest.mark.parametrize("kind", ["byte", "char", "word", "sp-bpe", "hf-bpe", "bpe"])
def test_a_sound_vocabulary_has_no_unreachable_tokens(trained, kind):
    assert tokbench.Vocabulary(trained(kind)).unreachable().entries == []


def test_tokens_that_no_merge_makes_are_unreachable(trained):
    vocabulary = byte_level(trained, lambda model: model.update(merges=model["merges"][:1]))
    assert [entry.id for entry in vocabulary.unreachable(limit=3000).entries] == list(range(257, 2999))


def test_berts_continuing_han_characters_are_unreachable(hub):
    found = tokbench.Vocabulary(hub("google-bert/bert-base-chinese")).unreachable(limit=30_000)
    pieces = {entry.piece for entry in found.entries}
    assert "##中" in pieces and pieces.isdisjoint({"中", "##ing", "##s", "the"})


def test_missing_bytes(trained):
    def drop_tilde(model):
        del model["vocab"]["~"]

    assert byte_level(trained, drop_tilde).missing_bytes() == [ord("~")]
    assert tokbench.Vocabulary(trained("sp-bpe")).missing_bytes() == []
    assert tokbench.Vocabulary(trained("char")).missing_bytes() is None


def test_use_and_overlap():
    first, second = (tokbench.train("char", tokbench.Corpus.from_texts([text])) for text in ("abc", "bcde"))
    audit = tokbench.audit(first, corpus=tokbench.Corpus.from_texts(["aab"]), against=second)
    assert (audit.use.tokens, [entry.piece for entry in audit.use.unused.entries]) == (3, ["c"])
    assert (audit.overlap.shared, audit.overlap.jaccard) == (2, 2 / 5)
    assert [entry.piece for entry in audit.overlap.only_there.entries] == ["d", "e"]


def test_the_command(cli, trained, sample, tmp_path):
    model, other = trained("sp-bpe").save(tmp_path / "a"), trained("hf-bpe").save(tmp_path / "b")
    out = cli("vocab", model, "--corpus", sample, "--against", other).out
    assert all(
        word in out for word in ("3,000 tokens", "<unk> (1)", "Han", "Unreachable", "Unused", "Overlap")
    )
    result = json.loads(cli("vocab", model, "--json").out)
    assert result["vocab_size"] == sum(result["scripts"].values()) == 3000
    assert result["partial_characters"]["count"] == 128
    assert "E5 AE 9D E7 8E 89" in cli("vocab", model, "--search", "宝玉").out
    assert json.loads(cli("vocab", model, "--search", "龘", "--json").out) == {
        "search": {"count": 0, "entries": []}
    }
    assert cli("vocab", model, "--script", "Klingon").failed_with("Klingon", "Han")
    assert cli("vocab", model, "--corpus", "absent.txt").failed_with("absent.txt")
