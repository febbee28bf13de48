"""The engine gives the ids and the texts of each model's own library."""

import random
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

import tokbench
from tokbench.arrays import TextBlock, TokenBatch
from tokbench.tokenizers import Tokenizer
from tokbench.tokenizers.hf import HuggingFaceTokenizer
from tokbench.tokenizers.model import AddedToken
from tokbench.tokenizers.steps import FUSE, Named, Prepend, Replace, Split

AWKWARD = [
    *" \t\n\r\x00\x04\x0b\x1c\x7f\x85\xa0\xad\u2003\u2028\u3000\u200b\u200c\u200d\ufeff\ufffd▁\ue000\ue001",
    *"aAeEsS'.,!?#<>-=$1２²½ßİıΣςſﬁǅÅÅ¨´…™㍿，。（！的是宝玉龘\uf900\U0002f800\U00020000\U000323b0かがｶﾞﾟ",
    *"\u0301\u0308\u0323\u0327\u0338\u0345\u3099\ufe0f\u0600\u0d4e가각\u1100\u1161\u11a8ㄱㅏ",
    *"कषक़्ािে\u09be\u09d7กำ่\u0f71\u0f72\u0f73😀👍🏽🇨🇳\U0001d165\U0001d16d\U000e0100\U0010ffff",
    *("  ", "    ", " " * 19, "\r\n", "\n\n", " the", "ing", "n't", " do not", "##", "123456", "x" * 101),
    *("<unk>", "<s>", "<0x41>", " việc", "中华人民共和国", "однако", "aaaaa", "......"),
]
PUBLISHED = ["llama3", "llama4", "qwen", "deepseek", "mistral"]
ON_THE_HUB = [
    "openai-community/gpt2",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "FacebookAI/roberta-base",
    "FacebookAI/xlm-roberta-base",
    "google/flan-t5-small",
    "google-bert/bert-base-multilingual-cased",
    "sentence-transformers/all-MiniLM-L6-v2",
]


def fuzz(tokenizer, count, seed=0):
    choose = random.Random(seed)
    names = [token.content for token in tokenizer.model.added_tokens] + list(tokenizer.model.symbols)
    names = choose.sample(names, min(len(names), 12))
    units = AWKWARD + names + [name[:-1] for name in names]
    return ["".join(choose.choices(units, k=choose.randrange(12))) for _ in range(count)]


def assert_agrees(tokenizer, texts):
    """`encode_text`, `encode_with_special` and `decode_ids` always run in the library."""
    for special, encode in ((True, tokenizer.encode_with_special), (False, tokenizer.encode_text)):
        batch = tokenizer.pipeline.encode(texts, special)
        for text, ids in zip(texts, batch.tolist(), strict=True):
            assert ids == encode(text), ascii(text)
    if tokenizer.decoder:
        choose, size = random.Random(0), tokenizer.vocab_size
        pool = [*range(min(size, 300)), *batch.ids[:2000].tolist(), *choose.choices(range(size), k=300)]
        rows = batch.tolist() + [choose.choices(pool, k=choose.randrange(5)) for _ in range(1000)]
        decoded = tokenizer.decoder.decode(TokenBatch.of(rows), tokenizer.decode_texts)
        for ids, text in zip(rows, decoded, strict=True):
            assert text == tokenizer.decode_ids(ids), ids


@pytest.fixture(scope="module")
def prose(shared):
    """Every NTREX language, and Chinese, English and Markdown from the corpora."""
    paths = sorted(shared("parallel/ntrex").iterdir())
    paths += map(shared, ("hongloumeng.txt", "timemachine.txt", "zh/modern_technical.txt"))
    return [path.read_text(encoding="utf-8")[:2500] for path in paths]


@pytest.fixture(scope="module")
def opened(published, hub):
    return cache(lambda name: tokbench.load(published(name)) if name in PUBLISHED else hub(name))


@pytest.mark.parametrize("name", PUBLISHED + ON_THE_HUB)
def test_real_tokenizers(opened, prose, name):
    tokenizer = opened(name)
    assert tokenizer.decoder
    assert_agrees(tokenizer, fuzz(tokenizer, 800))
    # Each on its own, since the kind of text chooses the way through the engine.
    for text in prose:
        assert tokenizer.pipeline.encode([text]).ids.tolist() == tokenizer.encode_text(text)


NMT = {"normalization_rule_name": "nmt_nfkc", "add_dummy_prefix": True, "remove_extra_whitespaces": True}


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("bpe", {}),
        ("unigram", {}),
        ("hf-bpe", {"normalizer": "nfkc", "lowercase": True, "add_prefix_space": True}),
        ("hf-bpe", {"normalizer": "nfd"}),
        ("hf-wordpiece", {"normalizer": "nfkd"}),
        ("sp-bpe", {}),
        ("sp-bpe", NMT | {"byte_fallback": False, "user_defined_symbols": ["<sep>", "…", "the"]}),
        ("sp-bpe", {"split_by_whitespace": False, "remove_extra_whitespaces": True}),
        ("sp-unigram", {}),
        ("sp-unigram", NMT | {"byte_fallback": False, "user_defined_symbols": ["<sep>", "…", "the"]}),
    ],
)
def test_trained_kinds(prose, kind, options):
    corpus = tokbench.Corpus.from_texts([*prose[-3:], " ".join(AWKWARD[30:80])])
    tokenizer = tokbench.train(kind, corpus, 1500, **options)
    assert_agrees(tokenizer, prose + fuzz(tokenizer, 800))


def metaspace(scheme, split):
    return Named("Metaspace", {"replacement": "▁", "prepend_scheme": scheme, "split": split})


STRIP_RIGHT = Named("Strip", {"strip_left": False, "strip_right": True})
LLAMA_DECODER = Replace("▁", " "), Named("ByteFallback"), FUSE
STRIP_ONE = Named("Strip", {"content": " ", "start": 1, "stop": 0})


@pytest.fixture(scope="module")
def listed(prose):
    """A BPE over characters with a list of merges, as in Llama 2's tokenizer.json."""
    trained = tokbench.train("sp-bpe", tokbench.Corpus.from_texts(prose[-3:]), 1500, add_dummy_prefix=True)
    model, size = HuggingFaceTokenizer(trained.to_tokenizer_json()).model, trained.vocab_size
    added = (
        AddedToken(size, "<user>", special=False),
        AddedToken(size + 1, "<use", special=False, normalized=True),
        AddedToken(size + 2, "[MASK]", lstrip=True, rstrip=True),
        AddedToken(size + 3, "<user>的"),
    )
    return replace(model, added_tokens=model.added_tokens + added)


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"normalizer": (Prepend("▁"), Replace(" ", "▁")), "decoder": (*LLAMA_DECODER, STRIP_ONE)},
        {
            "normalizer": (Replace(" ", "▁"),),
            "pre_tokenizer": (Split(" ", "MergedWithPrevious", is_regex=False),),
            "decoder": LLAMA_DECODER,
        },
        {"normalizer": (), "pre_tokenizer": (metaspace("first", False),)},
        {
            "normalizer": (),
            "pre_tokenizer": (metaspace("never", True),),
            "decoder": (metaspace("never", True),),
        },
        {"normalizer": (STRIP_RIGHT, Replace("''", '"')), "pre_tokenizer": (metaspace("always", True),)},
        {"byte_fallback": False},
        {"byte_fallback": False, "fuse_unk": False},
        {"byte_fallback": False, "unk_id": None},
    ],
)
def test_forms_of_tokenizer_json(listed, prose, changes):
    tokenizer = HuggingFaceTokenizer.of(replace(listed, **changes))
    assert_agrees(tokenizer, prose + fuzz(tokenizer, 800))
    without_added = replace(tokenizer.model, added_tokens=listed.added_tokens[:-4])
    assert_agrees(HuggingFaceTokenizer.of(without_added), fuzz(tokenizer, 200))


@pytest.mark.parametrize(
    "changes",
    [
        {"pre_tokenizer": (Named("Whitespace"),)},
        {"normalizer": (Replace(r"\s+", " ", is_regex=True),)},
        {"added_tokens": (AddedToken(1500, "cat", single_word=True, special=False),)},
        {"ignore_merges": True},
    ],
)
def test_what_does_not_compile_goes_to_the_library(listed, prose, changes):
    tokenizer = HuggingFaceTokenizer.of(replace(listed, **changes))
    assert tokenizer.pipeline is None
    assert tokenizer.encode_batch(prose).tolist() == list(map(tokenizer.encode_text, prose))


@pytest.mark.parametrize("name", ["FacebookAI/xlm-roberta-base", "sentence-transformers/all-MiniLM-L6-v2"])
def test_every_assigned_character_between_letters_and_marks(hub, name):
    tokenizer = hub(name)
    codes = [*range(0x3400), *range(0xA000, 0xAC80), *range(0xF900, 0x12000), *range(0x1D000, 0x1FB00)]
    texts = [f"Ａ{chr(code)}Ａ{chr(code)}\u0301" for code in codes]
    expected = tokenizer.encode_block(TextBlock.of(texts))
    assert tokenizer.pipeline.encode(texts).tolist() == expected.tolist()


@pytest.mark.parametrize("kind", ["bpe", "sp-bpe", "hf-wordpiece"])
def test_a_long_document_with_special_tokens(trained, prose, kind):
    tokenizer = trained(kind)
    name = next(reversed(tokenizer.special_tokens))
    texts = ["", name.join(prose[-3:] * 2) + "".join(prose[-3:] * 50), name, *prose]
    expected = list(map(tokenizer.encode_with_special, texts))
    assert tokenizer.encode_batch(texts, special=True).tolist() == expected
    assert tokenizer.encode(texts[1], special=True) == expected[1]


@pytest.mark.parametrize("name", ["mistral", "qwen", *ON_THE_HUB[1:2], *ON_THE_HUB[3:]])
def test_spans_are_the_librarys(opened, prose, name):
    tokenizer = opened(name)
    texts = [prose[-3].lstrip("\ufeff"), "", *prose[-2:], "Ａ  Café，龘\U00020000 的😀\n", " x"]
    block = TextBlock.of(texts)
    assert tokenizer.pipeline
    ours, theirs = tokenizer._locate_bytes(block), Tokenizer._locate_bytes(tokenizer, block)
    for field in ("ids", "offsets", "starts", "ends"):
        assert getattr(ours, field).tolist() == getattr(theirs, field).tolist()

    block = TextBlock.of(fuzz(tokenizer, 500))
    aligned = tokenizer.align(block)
    edges = np.column_stack([aligned.starts, aligned.ends]).ravel()
    assert (np.diff(np.insert(edges, 2 * aligned.offsets, block.offsets)) >= 0).all()


@pytest.mark.parametrize("name", ["google-t5/t5-small", "FacebookAI/xlm-roberta-base"])
def test_ties_in_runs_of_one_character(hub, name):
    tokenizer = hub(name)
    texts = [chr(code) * count for code in range(33, 127) for count in range(1, 40)]
    expected = tokenizer.encode_block(TextBlock.of(texts))
    assert tokenizer.pipeline.encode(texts).tolist() == expected.tolist()
