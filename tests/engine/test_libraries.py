"""The engine against the real libraries: the same merges and the same ids."""

import json
import pickle
import subprocess
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest
import tiktoken
import tokenizers
from tokenizers import Regex, models, pre_tokenizers, trainers

import tokbench
from tokbench.arrays import TextBlock
from tokbench.corpus import Corpus, read_corpus
from tokbench.engine import automaton, patterns
from tokbench.errors import TokbenchError
from tokbench.tokenizers.alphabet import BYTE_ALPHABET, from_alphabet
from tokbench.tokenizers.byte_level import ByteLevelBPE
from tokbench.tokenizers.hf import HuggingFaceTokenizer
from tokbench.tokenizers.ranks import TiktokenTokenizer

EDGE_CASES = [
    "",
    "x <|endoftext|>",
    "It'S 12345 o'ſ\r\n\n  ",
    "龘😀\U000323b0 a\u0301\x00",
    " " * 3000,
    "的" * 3000,
    "a\n",
]


@pytest.fixture(scope="module")
def texts(shared):
    """Prose in many scripts, with code and tables."""
    languages = [
        path.read_text(encoding="utf-8")[:1500] for path in sorted(shared("parallel/udhr").iterdir())
    ]
    names = ("hongloumeng.txt", "timemachine.txt", "zh/modern_technical.txt")
    return EDGE_CASES + languages + [shared(name).read_text(encoding="utf-8")[:30_000] for name in names]


@pytest.fixture(scope="module")
def spec(sample):
    return json.loads(tokbench.train("bpe", sample, 3000, split="o200k").model_bytes())


def to_json(bpe, special_tokens):
    return HuggingFaceTokenizer.of(bpe.to_model(special_tokens)).model_bytes()


def library_ids(model, texts):
    library = tokenizers.Tokenizer.from_buffer(model)
    library.encode_special_tokens = True
    return [row.ids for row in library.encode_batch_fast(texts, add_special_tokens=False)]


@pytest.mark.parametrize(
    ("name", "lines", "pattern"),
    [
        ("hongloumeng.txt", 800, patterns.GPT2),
        ("zh/modern_technical.txt", 4000, patterns.O200K),
        ("timemachine.txt", None, patterns.CL100K),
        ("timemachine.txt", None, r"[a-z]+ ?"),
    ],
    ids=["novel", "technical", "english", "custom"],
)
def test_the_merges_are_hugging_faces(shared, name, lines, pattern):
    documents = list(read_corpus(shared(name)))[:lines]
    library = tokenizers.Tokenizer(models.BPE())
    to_bytes = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    library.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.Split(Regex(pattern), "isolated"), to_bytes]
    )
    trainer = trainers.BpeTrainer(
        vocab_size=12_000, initial_alphabet=list(BYTE_ALPHABET), show_progress=False
    )
    library.train_from_iterator(documents, trainer)
    theirs = HuggingFaceTokenizer(library.to_str().encode()).byte_bpe

    start = ByteLevelBPE.of_bytes((pattern,))
    ours = start.with_merges(start.extended(Corpus.from_texts(documents), 12_000 - 256))
    assert ours.tokens == theirs.tokens
    assert np.array_equal(ours.merges, theirs.merges)


@pytest.mark.parametrize("kind", ["bpe", "superword", "hf-bpe"])
def test_ids_of_trained_kinds(trained, texts, kind):
    model = trained(kind).model_bytes()
    bpe = HuggingFaceTokenizer(model).byte_bpe
    assert automaton.is_compiled(bpe.split)
    assert bpe.encode(TextBlock.of(texts)).tolist() == library_ids(model, texts)


def test_ids_of_deepseek(published, texts):
    spec = json.loads(published("deepseek").read_bytes())
    spec["added_tokens"] = [token for token in spec["added_tokens"] if token["special"]]
    model = json.dumps(spec).encode()
    bpe = HuggingFaceTokenizer(model).byte_bpe
    assert bpe.split == patterns.resolve("deepseek")
    assert bpe.encode(TextBlock.of(texts)).tolist() == library_ids(model, texts)


@pytest.mark.parametrize(
    ("name", "split", "source"),
    [
        ("llama3", "llama3", "tokenizer.py"),
        ("llama4", "o200k", "tokenizer.py"),
        ("qwen", "qwen", "../tokenizers/qwen_tokenizer.py"),
    ],
)
def test_named_splits_are_their_makers(published, name, split, source):
    (pattern,) = patterns.resolve(split)
    assert f'"{pattern}"' in (published(name).parent / source).read_text(encoding="utf-8")


def test_ids_of_gpt2_and_of_its_extension(hub, texts, novel):
    gpt2 = hub("openai-community/gpt2")
    bpe = gpt2.byte_bpe
    assert bpe.encode(TextBlock.of(texts)).tolist() == library_ids(gpt2.model_bytes(), texts)

    larger = bpe.with_merges(bpe.extended(read_corpus(novel), 20_000))
    assert len(set(larger.tokens)) == len(larger.tokens) > 2**16
    assert larger.encode(TextBlock.of(texts)).tolist() == library_ids(
        to_json(larger, gpt2.special_tokens), texts
    )
    new = [token for token in larger.tokens[50_257:] if token.decode(errors="ignore").encode() == token]
    alone = replace(larger, split=()).encode(TextBlock.of_bytes(new))
    assert [larger.tokens[id] for id in alone.ids] == new


@pytest.mark.parametrize("name", ["cl100k_base", "o200k_base"])
def test_ids_of_tiktoken(tiktoken_cache, texts, name):
    library = tiktoken.get_encoding(name)
    bpe = ByteLevelBPE.from_ranks(library._mergeable_ranks, library._pat_str)
    expected = list(map(library.encode_ordinary, texts))
    assert automaton.is_compiled(bpe.split)
    assert bpe.encode(TextBlock.of(texts)).tolist() == expected
    model = to_json(bpe, library._special_tokens)
    assert library_ids(model, texts) == expected
    assert automaton.is_compiled(HuggingFaceTokenizer(model).byte_bpe.split)


@pytest.mark.parametrize("pattern", [r"[\p{L}&&[^\p{Han}]]+|[\s\S]", r"[\w&&\D]+|[\s\S]", patterns.CL100K])
@pytest.mark.parametrize("length", [100, 150_000, 500_000])
def test_a_rank_file_has_tiktokens_ids_at_every_length(pattern, length):
    unit = "ab宝玉&a\U000323b0b "  # U+323B0 is a letter from Unicode 17 on.
    tokens = [bytes([byte]) for byte in range(256)] + [b"ab", b"b\xe5", b"&a", b"a\xf0", b"\xb0b"]
    ranks, text = {token: id for id, token in enumerate(tokens)}, unit * (length // len(unit))
    library = tiktoken.Encoding("ranks", pat_str=pattern, mergeable_ranks=ranks, special_tokens={})
    assert TiktokenTokenizer(ranks, pattern, {}).encode(text) == library.encode_ordinary(text)


def test_tokenizers_1_gives_our_ids(tokenizers_1, trained, texts, tmp_path):
    program = """if True:
        import json, sys, tokenizers
        library = tokenizers.Tokenizer.from_file(sys.argv[1]).compile()
        rows = library.encode_batch(json.load(sys.stdin), encode_special_tokens=True)
        print(json.dumps([list(row.ids) for row in rows]))
    """
    words = trained("bpe").byte_bpe
    others = [replace(words, split=split) for split in (*patterns.NAMED.values(), (), (r"\d{1,3}+|\s+$",))]
    for bpe in [words, trained("superword").byte_bpe, *others]:
        (tmp_path / "tokenizer.json").write_bytes(to_json(bpe, {"<|endoftext|>": len(bpe.tokens) - 1}))
        command = [tokenizers_1, "-c", program, tmp_path / "tokenizer.json"]
        done = subprocess.run(command, input=json.dumps(texts).encode(), capture_output=True, check=True)
        assert json.loads(done.stdout) == bpe.encode(TextBlock.of(texts)).tolist()


@pytest.mark.parametrize("unit", [" ", "ab", "天下"], ids=["spaces", "letters", "han"])
def test_a_long_text_without_a_break(trained, unit):
    texts, tokenizer = [unit * (400_000 // len(unit.encode()))], trained("bpe")
    assert tokenizer.byte_bpe.encode(TextBlock.of(texts)).tolist() == library_ids(
        tokenizer.model_bytes(), texts
    )


def test_threads_and_processes_can_share_a_vocabulary(trained, texts):
    bpe, blocks = trained("bpe").byte_bpe, [TextBlock.of(texts[start::4]) for start in range(4)] * 8
    expected = [pickle.loads(pickle.dumps(bpe)).encode(block).tolist() for block in blocks[:4]] * 8
    with ThreadPoolExecutor(4) as threads:
        assert [batch.tolist() for batch in threads.map(bpe.encode, blocks)] == expected


def changed(spec, path, value):
    copy = place = deepcopy(spec)
    *parents, last = (int(key) if key.isdigit() else key for key in path.split("."))
    for key in parents:
        place = place[key]
    place[last] = value(place[last]) if callable(value) else value
    return copy


@pytest.mark.parametrize(
    ("path", "value"),
    [
        ("normalizer", {"type": "NFC"}),
        ("pre_tokenizer", None),
        ("pre_tokenizer", {"type": "Whitespace"}),
        ("pre_tokenizer.pretokenizers.0.behavior", "MergedWithNext"),
        ("pre_tokenizer.pretokenizers.0.pattern", {"Regex": r"\p{N}{1,3}+"}),
        ("pre_tokenizer.pretokenizers.0.pattern", {"Regex": r"\s+$"}),
        ("pre_tokenizer.pretokenizers.1.add_prefix_space", True),
        ("added_tokens.0.special", False),
        ("model.type", "WordPiece"),
        ("model.end_of_word_suffix", "</w>"),
        ("model.vocab", lambda vocab: {piece: id for piece, id in vocab.items() if piece != "~"}),
        ("model.vocab", lambda vocab: vocab | {"again": 7}),
        ("model.merges", lambda merges: merges + merges[:1]),
        ("model.merges", ["no such"]),
    ],
)
def test_what_the_engine_cannot_reproduce_is_left_to_the_library(spec, path, value):
    assert HuggingFaceTokenizer(json.dumps(changed(spec, path, value)).encode()).byte_bpe is None


@pytest.mark.parametrize(
    ("path", "value"),
    [
        ("model.merges", lambda merges: [merge.split(" ") for merge in merges]),
        ("model.merges", lambda merges: merges[::-1]),
        ("pre_tokenizer.pretokenizers.1.use_regex", True),
        (
            "pre_tokenizer.pretokenizers",
            lambda steps: [{"type": "Digits", "individual_digits": True}, *steps],
        ),
        ("model", lambda model: model | {"merges": model["merges"][::2], "ignore_merges": True}),
        ("pre_tokenizer", {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True}),
        ("pre_tokenizer.pretokenizers.0", lambda step: step | {"behavior": "Removed", "invert": True}),
        ("pre_tokenizer.pretokenizers.0.pattern", {"Regex": r"\p{Han}+"}),
    ],
)
def test_variants_of_the_format(spec, texts, path, value):
    variant = changed(spec, path, value)
    model = json.dumps(variant).encode()
    bpe, expected = HuggingFaceTokenizer(model).byte_bpe, library_ids(model, texts)
    assert bpe.encode(TextBlock.of(texts)).tolist() == expected
    assert library_ids(to_json(bpe, {}), texts) == expected


def test_ranks_must_cover_every_byte():
    with pytest.raises(TokbenchError, match="256 bytes"):
        ByteLevelBPE.from_ranks({b"a": 0}, patterns.GPT2)


def test_the_alphabet():
    assert from_alphabet(BYTE_ALPHABET) == bytes(range(256))
    assert (from_alphabet("Ġå®Ŀ"), from_alphabet("<宝 玉>")) == (" 宝".encode(), "<宝 玉>".encode())
