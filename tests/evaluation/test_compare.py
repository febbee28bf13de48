"""Ranks, advice and losses, and that nothing but the text decides them."""

import gzip
import json

import numpy as np
import pytest

import tokbench
from tokbench import Corpus, TokbenchError
from tokbench.arrays import TextBlock
from tokbench.corpus.shards import Shard
from tokbench.corpus.split import hold_out
from tokbench.evaluation import measuring, sampling


@pytest.fixture(scope="module")
def texts(sample):
    return list(tokbench.read_corpus(sample))


def timeless(result):
    return [row | {"encoding_speed": None} for row in result.tokenizers], result.data["passages"]


def topics(result):
    return {caution["topic"]: caution["text"] for caution in result.data["cautions"]}


def causes(row):
    return [cause["text"] for cause in row["losses"]]


def test_the_lossless_are_ranked_and_the_best_recommended(trained, sample):
    result = tokbench.compare([trained(kind) for kind in ("byte", "word", "bpe")], sample)
    assert [(row["name"], row["rank"]) for row in result.tokenizers] == [
        ("bpe", 1),
        ("byte", 2),
        ("word", None),
    ]
    assert result.recommended == "bpe"
    assert "fewest tokens, use bpe" in result.data["recommendation"]
    assert result["word"]["bits_per_byte"] is None
    assert "line end was lost" in " ".join(causes(result["word"]))
    low, high = result["bpe"]["bytes_per_token_interval"]
    assert low < result["bpe"]["bytes_per_token"] < high
    assert "unequal" in topics(result)["sizes"]


def test_equals_tie(trained, sample):
    result = tokbench.compare({"a": trained("bpe"), "b": trained("bpe"), "byte": trained("byte")}, sample)
    assert [row["rank"] for row in result.tokenizers] == [1, 1, 3]
    assert "can't tell them apart" in result.data["recommendation"]


def test_training_text_is_flagged_and_held_out_text_is_not(sample):
    split = hold_out(tokbench.read_corpus(sample))
    tokenizer = tokbench.train("bpe", split.train, vocab_size=2000)
    assert "bpe was trained on" in topics(tokbench.compare([tokenizer], sample))["overlap"]
    assert "overlap" not in topics(tokbench.compare([tokenizer], split.test, fit_on=split.train))


def test_the_goal_decides_and_a_disagreement_is_told(novel):
    # Tokens that cross punctuation are fewer, but harder to predict.
    split = hold_out(tokbench.read_corpus(novel))
    pair = [tokbench.train(kind, split.train, vocab_size=8000) for kind in ("superword", "sp-bpe")]
    by_tokens, by_bits = (
        tokbench.compare(pair, split.test, goal=g, fit_on=split.train) for g in ("tokens", "bits")
    )
    assert (by_tokens.recommended, by_bits.recommended) == ("superword", "sp-bpe")
    assert "sp-bpe has the lowest bits per byte" in topics(by_tokens)["goals"]
    assert "superword has the fewest tokens" in topics(by_bits)["goals"]


def test_the_ngram_model_never_sees_the_text_that_it_scores(trained, texts):
    def bits(scored, **options):
        return tokbench.compare([trained("bpe")], Corpus.from_texts(scored), **options)["bpe"][
            "bits_per_byte"
        ]

    assert bits(texts, fit_on=Corpus.from_texts(texts)) is None
    assert bits(texts[:40], fit_on=Corpus.from_texts(texts)) == bits(
        texts[:40], fit_on=Corpus.from_texts(texts[40:])
    )
    assert bits(texts * 3) == pytest.approx(bits(texts), rel=0.03)


def test_a_vocabulary_that_costs_more_compute_learns_from_less_text(trained, texts):
    read = {}

    def note_bytes(tokenizer, train, test):
        read[tokenizer.kind] = len(train.text.data)
        return np.ones((1, test.block_count))

    fit = Corpus.from_texts(f"{number} {text}" for number in range(8) for text in texts)
    goal = tokbench.Goal("ones", "fewest ones", note_bytes, equal_compute=True)
    result = tokbench.compare(
        [trained("bpe"), trained("byte")], Corpus.from_texts(texts), goal=goal, fit_on=fit
    )
    flops = [
        read[row["kind"]] * row["tokens"] * (12 * 2 * 64 + row["vocab_size"]) for row in result.tokenizers
    ]
    assert flops[0] == pytest.approx(flops[1], rel=0.03)
    assert min(read.values()) < 0.9 * max(read.values())


def test_losses_are_counted_and_explained():
    tokenizer = tokbench.train("char", Corpus.from_texts(["abc <unk>|天\n"]), lowercase=True, ignore="-")
    row = tokbench.compare([tokenizer], Corpus.from_texts(["abc天\n", "ABA-地地龘\n", "unk z\n"]))["char"]
    assert causes(row) == [
        "4 characters became the unknown token, such as `地`, `z`, `龘`",
        "`A` became `a` 2 times",
        "`-` was lost once",
        "`B` became `b` once",
    ]
    assert (row["characters_lost"], row["unknown_rate"], row["round_trip_rate"]) == (8, 4 / 19, 1 / 3)


def test_loss_is_judged_on_the_scored_text(trained, sample):
    assert tokbench.compare([trained("char")], sample)["char"]["rank"] == 1
    result = tokbench.compare([trained("char")], Corpus.from_texts("龘"))
    assert result.recommended is None
    assert "No tokenizer is recommended" in result.data["recommendation"]
    assert "`龘`" in result["char"]["unranked_because"]


def test_the_byte_check_notices_a_wrong_token_of_the_right_length(trained, texts):
    tokenizer, block = trained("superword"), TextBlock.of(texts * 6)
    aligned = tokenizer.align(block)
    assert tokenizer.decoder.spells(aligned, block)
    at = aligned.offsets[1] + tokenizer.token_lengths[aligned.ids[aligned.offsets[1] :]].argmax()
    end = aligned.ends[at]
    assert end - aligned.starts[at] > 8
    other = TextBlock(
        block.data[: end - 1] + bytes([block.data[end - 1] ^ 1]) + block.data[end:], block.offsets
    )
    assert not tokenizer.decoder.spells(aligned, other)


@pytest.mark.parametrize("text", ["a", "宝玉笑道：好。", "aaaa", "1 2 3", "\ufffd\0"])
def test_one_line_works_and_says_that_it_is_too_short(trained, text):
    result = tokbench.compare([trained(kind) for kind in ("bpe", "byte", "word")], Corpus.from_texts(text))
    assert "too short for intervals" in topics(result)["intervals"]
    assert result["bpe"]["bytes_per_token_interval"] is None
    assert result["byte"]["tokens"] == len(text.encode())
    json.dumps(result.to_json(), allow_nan=False)
    for shown in (result.to_html(), result.to_markdown(), result.to_latex(), str(result)):
        assert "too short for intervals" in " ".join(shown.split())


def test_a_tokenizer_that_gives_no_token_at_all():
    tokenizer = tokbench.train("char", Corpus.from_texts("ab"), ignore="z")
    result = tokbench.compare([tokenizer], Corpus.from_texts("zzz"))
    assert (result["char"]["tokens"], result["char"]["bytes_per_token"]) == (0, None)
    assert "was lost 3 times" in result.to_html()


@pytest.mark.parametrize("sample_bytes", [4_000_000, 30_000])
def test_shards_and_workers_leave_no_trace(trained, texts, monkeypatch, sample_bytes):
    monkeypatch.setattr(sampling, "SAMPLE_BYTES", sample_bytes)
    tokenizers = [trained(kind) for kind in ("bpe", "sp-unigram", "word", "hf-wordpiece")]
    documents = [*texts, "".join(texts[:90]), *texts[:5], "龘\n"]

    def sharded(size):
        return Corpus("text", lambda: map(Shard.of, TextBlock.of(documents).parts(size)))

    with tokbench.using(workers=1):
        whole = tokbench.compare(tokenizers, sharded(10**9))
    with tokbench.using(workers=3):
        assert timeless(tokbench.compare(tokenizers, sharded(7000))) == timeless(whole)
    assert whole["bpe"]["tokens"] == len(tokenizers[0].encode_batch(documents).ids)


def test_a_sample_estimates_the_whole_and_leaves_totals_exact(trained, sample, monkeypatch):
    whole = tokbench.compare([trained("bpe")], sample)["bpe"]
    monkeypatch.setattr(sampling, "SAMPLE_BYTES", 40_000)
    result = tokbench.compare([trained("bpe")], sample)
    assert result["bpe"]["tokens"] == whole["tokens"]
    assert result["bpe"]["fertility"] != whole["fertility"]
    assert result["bpe"]["fertility"] == pytest.approx(whole["fertility"], rel=0.05)
    assert "sample" in result.to_markdown()


def test_files_as_people_save_them_give_the_same_result(trained, texts, tmp_path):
    text, tokenizers = "".join(texts), [trained("bpe"), trained("word")]
    forms = {
        "plain.txt": text.encode(),
        "windows.txt": text.replace("\n", "\r\n").encode("gb18030"),
        "packed.txt.gz": gzip.compress(text.encode("utf-8-sig")),
    }
    for name, data in forms.items():
        (tmp_path / name).write_bytes(data)
    first, *rest = (timeless(tokbench.compare(tokenizers, tmp_path / name)) for name in forms)
    assert rest == [first, first]


def test_a_huge_document_is_one_document_with_intervals(trained, texts, monkeypatch):
    monkeypatch.setattr(measuring, "LONGEST_WHOLE", 10_000)
    corpus = Corpus.from_texts(["".join(texts) + "龘" + "".join(texts[:50]) + "龘", texts[0]])
    result = tokbench.compare([trained("char"), trained("bpe")], corpus)
    assert result["char"]["round_trip_rate"] == 0.5
    assert result["bpe"]["bytes_per_token_interval"]


def test_each_corpus_has_figures_of_its_own(trained, texts):
    parts = [Corpus.from_texts(texts[:99], "first"), Corpus.from_texts([*texts[99:], "龘"], "second")]
    result = tokbench.compare([trained("char"), trained("bpe")], parts)
    for part, shown in zip(parts, result.data["corpora"], strict=True):
        alone = tokbench.compare([trained("bpe")], part)["bpe"]
        assert (shown["name"], shown["tokenizers"][0]["tokens"]) == (part.name, alone["tokens"])
    assert [each["tokenizers"][1]["lossless"] for each in result.data["corpora"]] == [True, False]
    assert result["char"]["fidelity"] == "normalizing"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"goal": "speed"}, "tokens, bits"),
        ({"goal": "bits"}, "too little"),
        ({"width": 0}, "Width"),
        ({"reference": "eng"}, "--parallel"),
    ],
)
def test_mistakes_are_explained(trained, options, words):
    with pytest.raises(TokbenchError, match=words):
        tokbench.compare([trained("byte")], Corpus.from_texts("one line"), **options)


def test_published_tokenizers_on_the_novel(hub, novel):
    repos = (
        "openai-community/gpt2",
        "google-t5/t5-small",
        "FacebookAI/xlm-roberta-base",
        "google-bert/bert-base-chinese",
    )
    texts = list(tokbench.read_corpus(novel))[:200]
    result = tokbench.compare({repo.split("/")[1]: hub(repo) for repo in repos}, Corpus.from_texts(texts))
    t5, xlm = result["t5-small"], result["xlm-roberta-base"]
    assert [row["name"] for row in result.tokenizers if row["rank"]] == ["xlm-roberta-base", "gpt2"]
    assert t5["bytes_per_token"] > 10 and t5["unknown_rate"] > 0.8
    assert "unknown token" in t5["unranked_because"]
    assert causes(xlm)[0] == f"`，` became `,` {''.join(texts).count('，'):,} times"
    assert any(cause.startswith("a space was added") for cause in causes(result["bert-base-chinese"]))
    assert 3 < result["gpt2"]["fertility"] < 4
    assert result["gpt2"]["probes"]["numbers"]["1234567"] == ["123", "45", "67"]
    assert (result["gpt2"]["probes"]["indents"]["8 spaces"], t5["probes"]["indents"]["8 spaces"]) == (7, None)


def test_cautions_of_a_reversal_and_of_too_little_to_fit_on(trained, sample):
    english = tokbench.Corpus.from_texts(
        [f"Row {n} says that {n * n} is a square.\n" for n in range(200)], "rows"
    )
    tokenizers = {"chinese": trained("bpe"), "english": tokbench.train("bpe", english, 400)}
    result = tokbench.compare(tokenizers, [sample, english], fit_on=tokbench.Corpus.from_texts(["a"]))
    cautions = {caution["topic"]: caution["text"] for caution in result.data["cautions"]}
    assert result.recommended == "chinese"
    assert "on rows, english needs" in cautions["corpora"]
    assert "only 1 B" in cautions["fit"]
