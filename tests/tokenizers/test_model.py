"""The neutral model holds all that encoding needs, whichever format it was read from."""

import json
import random
from dataclasses import replace

import pytest
import tokenizers

import tokbench
from tokbench.conversion.exporting.edge_cases import EDGE_CASES
from tokbench.tokenizers import tokenizer_json
from tokbench.tokenizers.hf import HuggingFaceTokenizer
from tokbench.tokenizers.model import BPE, AddedToken, CharLevel, Unigram, WordLevel, WordPiece

FAMILIES = {
    "byte": BPE,
    "char": CharLevel,
    "bpe": BPE,
    "hf-unigram": Unigram,
    "hf-wordpiece": WordPiece,
    "sp-bpe": BPE,
    "sp-unigram": Unigram,
    "sp-char": CharLevel,
    "sp-word": WordLevel,
}
TEXTS = [*EDGE_CASES, "宝玉笑道：林妹妹来了。"]


def written(model):
    return HuggingFaceTokenizer(tokenizer_json.write(model))


def ids_of(tokenizer):
    return tokenizer.encode_batch(TEXTS).tolist()


@pytest.mark.parametrize(("kind", "family"), FAMILIES.items())
def test_a_tokenizer_made_from_a_model_gives_the_same_ids(kind, family, trained):
    source = trained(kind)
    copy = source.with_model(source.model)
    assert type(source.model) is family
    assert ids_of(copy) == ids_of(source)
    assert (copy.token_bytes, copy.special_tokens) == (source.token_bytes, source.special_tokens)


@pytest.mark.parametrize(
    "repo", ["FacebookAI/roberta-base", "google-t5/t5-small", "google-bert/bert-base-chinese"]
)
def test_a_foreign_file_can_be_written_from_its_model_alone(repo, hub):
    source = hub(repo)
    copy = written(source.model)
    assert ids_of(copy) == ids_of(source)
    assert copy.decode_batch(ids_of(source)) == source.decode_batch(ids_of(source))
    assert copy.library.encode("Hello").ids == source.library.encode("Hello").ids


def test_a_sentencepiece_model_can_lose_a_token(trained):
    source = trained("sp-unigram")
    model, id = source.model, source.token_to_id("宝玉")
    vocab, scores = (values[:id] + values[id + 1 :] for values in (model.vocab, model.scores))
    smaller = source.with_model(replace(model, vocab=vocab, scores=scores))
    assert smaller.library_name == "sentencepiece"
    assert [token.piece for token in smaller.segment("宝玉")] == ["宝", "玉"]
    assert smaller.decode_batch(ids_of(smaller)) == TEXTS


def test_what_sentencepiece_cannot_hold_becomes_a_tokenizer_json(trained):
    source = trained("sp-bpe")
    added = (*source.model.added_tokens, AddedToken(source.vocab_size, "<think>", special=False))
    changed = source.with_model(replace(source.model, added_tokens=added))
    assert changed.encode("宝玉<think>") == [*source.encode("宝玉"), source.vocab_size]


@pytest.mark.parametrize(("left", "right"), [("#version", "3"), ("a b", "c")])
def test_merges_that_one_line_cannot_hold_are_kept(left, right):
    vocab = list(
        dict.fromkeys([*left, right, *(left[:end] for end in range(2, len(left) + 1)), left + right])
    )
    merges = [*((left[:end], left[end]) for end in range(1, len(left))), (left, right)]
    assert written(BPE(vocab=vocab, merges=merges)).encode(left + right) == [len(vocab) - 1]


def test_a_tiktoken_encoding_keeps_the_fingerprint_that_saved_datasets_hold(tiktoken_cache):
    assert tokbench.load("tiktoken:cl100k_base").fingerprint == (
        "82f06e7adb04eaf6701dffb8118d8381db528f26e3ead910fdcf7da120182dc1"
    )


@pytest.mark.parametrize("indent", [None, 2])
def test_a_unigrams_scores_are_read_as_the_library_reads_them(indent):
    tokens = ["vocab", "[", '["', '",', "\\", "]", '"vocab": [', *map(str, range(300))]
    choose = random.Random(0)
    model = {"type": "Unigram", "vocab": [[token, -10 * choose.random()] for token in tokens]}
    after = {"post_processor": {"type": "BertProcessing", "sep": ["]", 5], "cls": ["[", 1]}}
    data = json.dumps({"model": model, **after}, indent=indent).encode()
    theirs = json.loads(tokenizers.Tokenizer.from_buffer(data).to_str())["model"]["vocab"]
    assert tokenizer_json.read_exact_scores(data, len(tokens)) == [score for _, score in theirs]
