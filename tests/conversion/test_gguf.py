"""GGUF vocabularies, written and read. The real `llama-tokenize` is the judge of their ids."""

import json
import os
import re
import shutil
import subprocess
from functools import cache
from pathlib import Path

import gguf
import numpy as np
import pytest

import tokbench
from tokbench import TokbenchError
from tokbench.conversion.exporting import list_runtimes, list_targets
from tokbench.conversion.exporting.edge_cases import EDGE_CASES, make_edge_cases
from tokbench.conversion.exporting.gguf_fit import find_fit
from tokbench.conversion.exporting.gguf_simulation import simulate
from tokbench.engine import patterns
from tokbench.tokenizers.llama_cpp import PRE_TOKENIZERS
from tokbench.tokenizers.readers.gguf_header import read_header

TEXT = "\n".join(EDGE_CASES)
RUNTIMES = {
    "gguf": "llama.cpp",
    "hf": "transformers",
    "sentencepiece": "SentencePiece",
    "tiktoken": "tiktoken",
}


@pytest.fixture(scope="session")
def llama_tokenize():
    if not (program := os.environ.get("LLAMA_TOKENIZE") or shutil.which("llama-tokenize")):
        pytest.skip("needs llama.cpp's llama-tokenize on PATH, or its path in LLAMA_TOKENIZE")

    def run(path, text, flags=("--no-bos", "--no-parse-special")):
        command = [program, "--model", path, "--stdin", "--ids", "--no-escape", "--log-disable", *flags]
        return json.loads(
            subprocess.run(command, input=text.encode(), capture_output=True, check=True).stdout
        )

    return run


@pytest.fixture(scope="module")
def mixed(lines):
    """`mixed("bpe", split="qwen")` has tokens in every script of the edge cases."""
    corpus = tokbench.Corpus.from_texts([*lines[:60], *EDGE_CASES[:-2] * 3])
    return cache(lambda kind, **options: tokbench.train(kind, corpus, 2500, **options))


def comparable_text(tokenizer):
    return find_fit(tokenizer).make_comparable("\n".join(make_edge_cases(tokenizer)))


def write_gguf(path, **fields):
    """As a converter writes a model: the vocabulary, and then weights."""
    writer = gguf.GGUFWriter(path, "llama")
    for name, value in fields.items():
        writer.add_key_value(f"tokenizer.ggml.{name}", value, gguf.GGUFValueType.get_type(value))
    writer.add_tensor("token_embd.weight", np.zeros((4, 8), np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def byte_level_fields(tokenizer):
    merges = list(map(" ".join, tokenizer.model.merges))
    return {"model": "gpt2", "tokens": tokenizer.model.tokens, "merges": merges}


@pytest.mark.parametrize(
    ("kind", "options", "name"),
    [
        ("bpe", {"split": "gpt2"}, "gpt-2"),
        ("bpe", {"split": "cl100k"}, "dbrx"),
        ("bpe", {"split": "qwen"}, "qwen2"),
        ("bpe", {"split": "qwen35"}, "qwen35"),
        ("bpe", {"split": "deepseek"}, "deepseek-v3"),
        ("superword", {}, "superbpe"),
        ("superword", {"digits": "single"}, "superbpe"),
        ("byte", {}, "gpt-2"),
        ("sp-bpe", {}, "llama"),
        ("sp-bpe", {"add_dummy_prefix": True}, "llama"),
        ("sp-bpe", {"user_defined_symbols": "quick,<s>b"}, "llama"),
        ("sp-unigram", {"byte_fallback": False}, "t5"),
        ("sp-char", {}, "t5"),
        ("sp-char", {"normalization_rule_name": "nmt_nfkc"}, "t5"),
    ],
)
def test_llama_cpp_gives_the_same_ids(mixed, llama_tokenize, tmp_path, kind, options, name):
    tokenizer = mixed(kind, **options)
    done = tokbench.export(tokenizer, "gguf", tmp_path / "mine")
    text = comparable_text(tokenizer)
    assert llama_tokenize(done.files[0], text) == tokenizer.encode(text)
    assert tokbench.load(tmp_path / "mine").encode(text) == tokenizer.encode(text)
    assert f'"{name}"' in done.notes[0]


def test_o200k_is_exported_only_where_its_stand_in_will_do(mixed, sample, llama_tokenize, tmp_path):
    chinese = tokbench.train("bpe", sample, 1000, split="o200k")
    done = tokbench.export(chinese, "gguf", tmp_path / "zh.gguf")
    assert llama_tokenize(done.files[0], comparable_text(chinese)) == chinese.encode(comparable_text(chinese))
    with pytest.raises(TokbenchError, match=r"nearest, gpt-4o.*qwen35"):
        tokbench.export(mixed("bpe", split="o200k"), "gguf", tmp_path / "all.gguf")


def test_unigram_with_byte_fallback_differs_only_in_ties(mixed, llama_tokenize, tmp_path):
    tokenizer, path = mixed("sp-unigram"), tmp_path / "mine.gguf"
    with pytest.raises(TokbenchError, match="--allow-ties"):
        tokbench.export(tokenizer, "gguf", path)
    tokbench.export(tokenizer, "gguf", path, allow_ties=True)
    text = comparable_text(tokenizer)
    ids, scores = llama_tokenize(path, text), np.array(tokenizer.model.scores)
    assert [ids] == simulate([path.read_bytes()]).encode([text])
    assert tokenizer.decode(ids) == text
    assert scores[ids].sum() == scores[tokenizer.encode(text)].sum()
    assert tokbench.load(path).encode(text) == tokenizer.encode(text)


def test_a_chat_models_roles_and_template(hub, llama_tokenize, tmp_path):
    source = hub("HuggingFaceTB/SmolLM2-135M-Instruct")
    (path,) = tokbench.export(source, "gguf", tmp_path).files
    chat = "<|im_start|>user\nWhat is 12 + 345?<|im_end|>\n"
    assert llama_tokenize(path, chat, flags=()) == source.encode(chat, special=True)
    back = tokbench.load(tmp_path)
    assert (back.roles, back.chat_template) == (source.roles, source.chat_template)
    header = read_header(iter([path.read_bytes()]))
    assert (header[gguf.Keys.Tokenizer.EOS_ID], header[gguf.Keys.Tokenizer.PRE]) == (2, "smollm")


def test_mistral_gets_its_bos(published, llama_tokenize, tmp_path):
    shutil.copy(published("mistral"), tmp_path / "tokenizer.model")
    (tmp_path / "tokenizer_config.json").write_text('{"tokenizer_class": "LlamaTokenizer"}', "utf-8")
    (path,) = tokbench.export(tmp_path, "gguf", tmp_path / "mistral").files
    assert llama_tokenize(path, TEXT, ["--no-parse-special"]) == tokbench.load(tmp_path).encode(
        TEXT, bos=True
    )


def test_the_manuals_recipe_puts_a_vocabulary_into_a_model(mixed, llama_tokenize, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tokenizer = mixed("sp-char", normalization_rule_name="nmt_nfkc")
    tokbench.export(tokenizer, "gguf", "exported/mine.gguf")
    write_gguf("model.gguf", model="llama", tokens=["a"], add_space_prefix=True)
    page = (Path(__file__).parents[2] / "docs" / "llama-cpp.md").read_text("utf-8")
    exec(re.findall(r"```py\n(.*?)```", page, re.DOTALL)[-1], {})
    assert llama_tokenize("ready.gguf", TEXT) == tokenizer.encode(TEXT)
    assert [tensor.data.shape for tensor in gguf.GGUFReader("ready.gguf").tensors] == [(4, 8)]


def test_a_split_that_llama_cpp_lacks_names_the_nearest(cli, mixed, tmp_path):
    mixed("bpe", split=patterns.CL100K.replace("{1,3}", "{1,4}")).save(tmp_path / "mine")
    assert cli("export", "mine", "--to", "gguf", "-o", "out").failed_with("nearest is dbrx")
    assert not (tmp_path / "out.gguf").exists()


def test_the_command_says_how_to_convert_the_model(cli, mixed, tmp_path):
    mixed("bpe", split="qwen").save(tmp_path / "mine")
    assert 'res = "qwen2"' in cli("export", "mine", "--to", "gguf", "-o", "mine.gguf").out
    assert tokbench.load(tmp_path / "mine").kind == "bpe"


@pytest.mark.parametrize("kind", ["byte", "char", "word", "superword", "hf-wordpiece", "sp-bpe", "sp-word"])
def test_a_tokenizer_is_said_to_run_where_it_can_be_exported(trained, tmp_path, kind):
    def exports(target):
        try:
            return tokbench.export(trained(kind), target, tmp_path / target)
        except TokbenchError:
            return None

    assert list_runtimes(trained(kind)) == [RUNTIMES[target] for target in list_targets() if exports(target)]


def test_the_list_and_the_report_say_where_each_runs(cli, trained, sample, tmp_path):
    for kind in ("sp-bpe", "word"):
        trained(kind).save(tmp_path / "models" / kind)
    expected = {"sp-bpe": ["llama.cpp", "transformers", "SentencePiece"], "word": []}
    assert {
        each["kind"]: each["runs_in"] for each in json.loads(cli("list", "--json").out)["models"]
    } == expected
    assert ", ".join(expected["sp-bpe"]) in cli("list").out
    compared = cli(
        "compare", sample, "-t", "models/sp-bpe", "-t", "models/word", "--json", "--html", "r.html"
    )
    assert {each["kind"]: each["runs_in"] for each in json.loads(compared.out)["tokenizers"]} == expected
    assert ", ".join(expected["sp-bpe"]) in (tmp_path / "r.html").read_text("utf-8")


@pytest.mark.parametrize("pre_tokenizer", PRE_TOKENIZERS, ids=lambda each: each.names[0])
def test_each_named_pre_tokenizer_is_read_as_llama_cpp_runs_it(
    mixed, llama_tokenize, tmp_path, pre_tokenizer
):
    # Its tokens span all kinds of cuts, so they show where a split makes them.
    fields = byte_level_fields(mixed("bpe", split=r"[\s\S]{1,40}"))
    path = write_gguf(tmp_path / "model.gguf", pre=pre_tokenizer.names[0], **fields)
    assert [llama_tokenize(path, TEXT)] == simulate([path.read_bytes()]).encode([TEXT])


def test_gemma4(mixed, llama_tokenize, tmp_path):
    source = mixed("sp-bpe")
    tokbench.export(source, "hf", tmp_path)
    fields = byte_level_fields(tokbench.load(tmp_path)) | {"model": "gemma4", "add_bos_token": False}
    path = write_gguf(tmp_path / "model.gguf", **fields)
    tokenizer, text = tokbench.load(path), comparable_text(source)
    assert tokenizer.encode(text) == llama_tokenize(path, text)
    assert tokenizer.decode(tokenizer.encode(text)) == text


def test_bert(llama_tokenize, tmp_path):
    tokens = ["[UNK]", "[CLS]", "[SEP]", "▁cat", "s", "▁宝", *(f"▁{number}" for number in range(100))]
    path = write_gguf(tmp_path / "model.gguf", model="bert", tokens=tokens)
    assert tokbench.load(path).encode("Cats宝7") == llama_tokenize(path, "Cats宝7") == [3, 4, 5, 13]


def test_weights_and_fillers_are_left_alone(mixed, tmp_path):
    source = mixed("bpe", split="qwen")
    fields = byte_level_fields(source) | {
        "pre": "qwen2",
        "tokens": [*source.model.tokens, "<think>", "[PAD9]"],
    }
    path = write_gguf(tmp_path / "model.gguf", token_type=[1] * (source.vocab_size - 1) + [3, 4, 5], **fields)
    (tmp_path / "mmproj-model.gguf").touch()
    os.truncate(path, 600 << 20)
    tokenizer = tokbench.load(tmp_path)
    assert (tokenizer.vocab_size, tokenizer.special_tokens) == (source.vocab_size + 1, source.special_tokens)
    assert tokenizer.encode("<think>宝玉") == [source.vocab_size, *source.encode("宝玉")]


def test_what_cant_be_read_names_its_cause(mixed, tmp_path):
    source = mixed("bpe", split="qwen")
    path = write_gguf(tmp_path / "new.gguf", pre="next-year", **byte_level_fields(source))
    with pytest.raises(TokbenchError, match=r'"next-year".*--pattern'):
        tokbench.load(path)
    assert tokbench.load(path, pattern="qwen").encode(TEXT) == source.encode(TEXT)
    with pytest.raises(TokbenchError, match='type "rwkv"'):
        tokbench.load(write_gguf(tmp_path / "rwkv.gguf", model="rwkv", tokens=["a"]))
    with pytest.raises(TokbenchError, match="no vocabulary"):
        tokbench.load(write_gguf(tmp_path / "lora.gguf"))
    os.truncate(path, 5000)
    with pytest.raises(TokbenchError, match=r"damaged.*ends early"):
        tokbench.load(path)
