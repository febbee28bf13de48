import json
import random
import re

import pytest
import sentencepiece

import tokbench
from tokbench import Corpus, Kind, TokbenchError
from tokbench.trainers import get_kind
from tokbench.trainers.training import Training, resolve_memory_limit

SUBWORD = ["sp-bpe", "sp-unigram", "hf-bpe", "hf-unigram", "bpe", "superword", "unigram"]


def test_char_is_the_sorted_characters_and_two_specials():
    tokenizer = tokbench.train("char", Corpus.from_texts(["乙甲b\n", "a甲"]))
    assert tokenizer.tokens == ["\n", "a", "b", "乙", "甲", "<|unk|>", "<|endoftext|>"]
    assert tokenizer.decode(tokenizer.encode("甲\n丙丁")) == "甲\n<|unk|><|unk|>"
    assert tokenizer.token_count("甲") == 2


@pytest.mark.parametrize("kind", ["sp-bpe", "sp-unigram", "sp-char", "sp-word"])
def test_sentencepiece_settings(trained, kind):
    tokenizer = trained(kind)
    assert tokenizer.tokens[:4] == ["<pad>", "<unk>", "<s>", "</s>"]
    assert tokenizer.proto.trainer_spec.character_coverage == pytest.approx(0.9995)
    assert len(tokenizer.encode("\n")) == 1
    assert tokenizer.encode("\n") != [tokenizer.unk_id]


def test_stock_sentencepiece_opens_our_model_and_is_lossless(novel, cli, tmp_path):
    assert cli("train", "sp-bpe", novel, "--vocab-size", 32000, "-o", "m").code == 0
    stock, ours = (
        sentencepiece.SentencePieceProcessor(str(tmp_path / "m.model")),
        tokbench.load(tmp_path / "m"),
    )
    texts = [*tokbench.read_corpus(novel), "the▁cat  \ue000"]
    assert stock.vocab_size() == 32000
    assert stock.encode(texts) == ours.encode_batch(texts).tolist()
    assert stock.decode(stock.encode(texts)) == texts


@pytest.mark.parametrize("kind", SUBWORD)
@pytest.mark.parametrize("filler", ["x " * 2500, "▅"], ids=["long", "marked"])
def test_no_line_is_skipped(kind, filler):
    lines = [f"{letter}{filler} {letter}宝玉，黛玉{letter}宝玉，黛玉\n" for letter in "abcdefgh"]
    tokenizer = tokbench.train(kind, Corpus.from_texts(lines), 400)
    assert len(tokenizer.encode("宝玉，黛玉")) <= 5


@pytest.mark.parametrize("kind", SUBWORD)
def test_a_size_too_high_gives_the_largest_and_says_so(kind, caplog):
    tokenizer = tokbench.train(kind, Corpus.from_texts(f"第{n}行\n" for n in range(400)), 8000)
    assert f"reached {tokenizer.vocab_size} tokens, not 8000" in caplog.text


@pytest.mark.parametrize("kind", [*SUBWORD, "hf-wordpiece", "byte", "char", "word"])
def test_a_size_too_low_names_the_least_that_works(kind, sample):
    corpus = Corpus.from_texts(list(tokbench.read_corpus(sample))[:30])
    with pytest.raises(TokbenchError, match="least size that works") as error:
        tokbench.train(kind, corpus, 1)
    least = int(re.search(r"works is (\d+)", str(error.value))[1])
    assert tokbench.train(kind, corpus, least).vocab_size == least
    with pytest.raises(TokbenchError, match=f"works is {least}"):
        tokbench.train(kind, corpus, least - 1)


def test_wordpiece_tokenizes_a_long_run(trained):
    tokenizer = trained("hf-wordpiece")
    for text in ("宝玉" * 51, "the" * 200):
        assert tokenizer.unk_id not in tokenizer.encode(text)


def test_an_unknown_token_spans_all_that_it_hides(trained):
    (token,) = trained("sp-char").segment("龘" * 300)
    assert (token.start, token.end) == (0, 300)


@pytest.mark.parametrize(
    ("kind", "setting"), [("sp-bpe", "normalization_rule_name=nmt_nfkc"), ("hf-bpe", "normalizer=NFKC")]
)
def test_set_passes_an_engines_options(cli, sample, tmp_path, kind, setting):
    assert cli("train", kind, sample, "--set", setting, "-o", "m").code == 0
    tokenizer = tokbench.load(tmp_path / "m")
    assert tokenizer.decode(tokenizer.encode("天气，很好")) == "天气,很好"


def test_a_split_with_gaps_loses_nothing(sample):
    tokenizer = tokbench.train("hf-bpe", sample, 1000, split=r"\p{L}+")
    assert tokenizer.decode(tokenizer.encode("宝玉， 12！")) == "宝玉， 12！"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["sp-bep"], ['"sp-bpe"', "hf-wordpiece"]),
        (["sp-bpe", "--set", "split_digit=true"], ['"split_digits"', "byte_fallback"]),
        (["sp-bpe", "--set", "split_digits=perhaps"], ["true or false"]),
        (["sp-bpe", "--set", "character_coverage=7"], ["character_coverage"]),
        (["sp-bpe", "--set", "unk_id=0"], ["SentencePiece could not train"]),
        (["hf-bpe", "--set", "split=("], ["not a regular expression"]),
        (["hf-bpe", "--set", "split=gpt-2"], ["gpt2, cl100k"]),
        (["hf-bpe", "--set", "normalizer=x"], ["nfkc"]),
        (["hf-unigram", "--set", "shrinking_factor=1"], ["between 0 and 1"]),
        (["hf-bpe", "--set", "oops"], ["KEY=VALUE"]),
        (["hf-bpe", "--vocab-size", "0"], ["from 1 to"]),
        (["hf-bpe", "--max-memory", "lots"], ["4GB"]),
        (["hf-bpe", "--max-memory", "1MB"], ["or more"]),
        (["hf-bpe", "--workers", "0"], ["workers"]),
    ],
)
def test_mistakes_get_a_message(cli, sample, tmp_path, arguments, words):
    outcome = cli("train", *arguments, sample)
    assert outcome.failed_with(*words), outcome.err
    assert not (tmp_path / "models").exists()


def test_training_samples_to_stay_in_memory_and_says_so(cli, novel, tmp_path):
    outcome = cli("train", "hf-bpe", novel, "--vocab-size", 1000, "--max-memory", "260MB", "-o", "m")
    meta = json.loads((tmp_path / "m.meta.json").read_bytes())
    assert "seeded sample" in outcome.err
    assert meta["corpus"]["bytes"] == pytest.approx(
        meta["sampling"]["share"] * novel.stat().st_size, rel=0.15
    )


@pytest.mark.parametrize("kind", ["bpe", "word"])
def test_only_distinct_text_counts_against_memory(kind):
    numbers = random.Random(0)
    repetitive = Corpus.from_texts(f"the same few words, {n % 7}\n" for n in range(150_000))
    varied = Corpus.from_texts(
        f"{bytes(numbers.choices(range(97, 123), k=20)).decode()}\n" for _ in range(150_000)
    )
    assert not tokbench.train(kind, repetitive, 300, max_memory="225MB").meta.sampling
    assert tokbench.train(kind, varied, 300, max_memory="225MB").meta.sampling


def test_the_vocabulary_counts_against_memory(novel):
    with pytest.raises(TokbenchError, match="Allow --max-memory") as error:
        tokbench.train("bpe", novel, 300_000, max_memory="300MB")
    enough = re.search(r"\d+MB", str(error.value))[0]
    assert resolve_memory_limit(enough) > 390e6
    assert Training.plan(get_kind("bpe"), novel, 300_000, {}, enough).sampling
    assert not Training.plan(get_kind("bpe"), novel, 8000, {}, "300MB").sampling


@pytest.mark.parametrize("kind", ["sp-bpe", "sp-unigram"])
def test_byte_fallback_makes_room_for_a_size_below_the_alphabet(novel, kind):
    tokenizer, text = tokbench.train(kind, novel, 4000), novel.read_text(encoding="utf-8")
    ids = tokenizer.encode(text)
    assert tokenizer.vocab_size == 4000
    assert tokenizer.decode(ids) == text
    assert len(ids) < 0.9 * len(text)


def test_a_coverage_that_fits_is_kept_and_no_fallback_means_no_room(sample):
    alphabet = set(sample.read_text(encoding="utf-8")) - set(" \n")
    tokenizer = tokbench.train("sp-bpe", sample, len(alphabet) + 270, character_coverage=1)
    assert alphabet <= set(tokenizer.tokens)
    with pytest.raises(TokbenchError, match="least size that works"):
        tokbench.train("sp-bpe", sample, 1000, byte_fallback=False)


def test_a_kind_can_ask_for_the_seed_and_the_parts():
    seen = {}

    def train(corpus, vocab_size, seed):
        seen.update({part.name: list(part) for part in corpus.parts}, seed=seed)
        return tokbench.train("byte", corpus)

    kind = Kind("probe", "", train, needs_size=False, needs_seed=True)
    corpus = Corpus.join([Corpus.from_texts(["甲", "乙"], "zh"), Corpus.from_texts(["a"], "en")])
    assert Training.plan(kind, corpus, None, {}, seed=7).run().meta.options == {"seed": 7}
    assert seen == {"zh": ["甲", "乙"], "en": ["a"], "seed": 7}


@pytest.mark.parametrize("language", ["hin", "tam", "ben"])
def test_a_letter_stays_with_its_marks(shared, language):
    lines = list(tokbench.read_corpus(shared(f"parallel/ntrex/{language}.txt")))
    cut = len(lines) * 9 // 10
    seen, unseen = Corpus.from_texts(lines[:cut]), lines[cut:]

    def count(kind, **options):
        return len(tokbench.train(kind, seen, 4000, **options).encode_batch(unseen).ids)

    assert max(count("bpe"), count("superword"), count("hf-bpe", split="o200k")) < 1.02 * count("sp-bpe")


def test_words_of_letters_keep_their_marks():
    words = ["हिन्दी", "தமிழ்", "বাংলা"]
    assert (
        tokbench.train("word", Corpus.from_texts([", ".join(words)]), letters_only=True).tokens[1:] == words
    )


def test_memory_sizes():
    assert [resolve_memory_limit(size) for size in ("1.5GB", "2 GiB", "800m", 5)] == [1.5e9, 2**31, 8e8, 5]
