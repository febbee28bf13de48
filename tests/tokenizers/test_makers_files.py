"""Each file that a model's makers ship opens with no flag, and gives the ids of their own code."""

import importlib.util
import json
import runpy
import shutil
import sys
import unicodedata
from base64 import b64encode
from functools import cache
from unittest.mock import MagicMock

import pytest
import tiktoken
import tokenizers

import tokbench
from tokbench import TokbenchError
from tokbench.conversion.exporting.edge_cases import EDGE_CASES
from tokbench.engine import patterns
from tokbench.tokenizers.ranks import TiktokenTokenizer

TEXTS = list(EDGE_CASES)
RANKS = {bytes([byte]): byte for byte in range(256)} | {b"ab": 256, b"abc": 257}


@pytest.fixture(scope="module")
def loaded(published):
    return cache(lambda name: tokbench.load(published(name)))


@pytest.fixture
def only(hub, tmp_path):
    """`only(repo, "vocab.txt")` is a folder that holds just those files of a Hub model."""
    from huggingface_hub import hf_hub_download

    def copy(repo, *names):
        hub(repo)
        for name in names:
            shutil.copy(hf_hub_download(repo, name), tmp_path / name)
        return tmp_path

    return copy


def makers_code(monkeypatch, path, module):
    """A module of the unpacked package. The packages above it are not run, as they import much else."""
    root = next(folder for folder in path.parents if folder.name == module.partition(".")[0])
    parts = module.split(".")
    for depth in range(1, len(parts)):
        spec = importlib.machinery.ModuleSpec(".".join(parts[:depth]), None, is_package=True)
        spec.submodule_search_locations.append(str(root.joinpath(*parts[1:depth])))
        monkeypatch.setitem(sys.modules, spec.name, importlib.util.module_from_spec(spec))
    return runpy.run_module(module)


@pytest.mark.parametrize("name", ["llama3", "llama4"])
def test_llama(published, loaded, monkeypatch, name):
    code = makers_code(monkeypatch, published(name), f"llama_models.{name}.tokenizer")
    ours, theirs = loaded(name), code["Tokenizer"](published(name))
    assert ours.encode_batch(TEXTS).tolist() == [theirs.encode(text, bos=False, eos=False) for text in TEXTS]
    assert (ours.special_tokens, ours.vocab_size) == (theirs.special_tokens, theirs.n_words)
    assert list(map(ours.role_id, ["bos", "eos", "pad"])) == [theirs.bos_id, theirs.eos_id, theirs.pad_id]


def test_qwen(published, loaded, monkeypatch):
    code = makers_code(monkeypatch, published("qwen"), "dashscope.tokenizers.qwen_tokenizer")
    ours, theirs = loaded("qwen"), code["QwenTokenizer"](published("qwen"))
    expected = [theirs.encode(text, allowed_special=set()) for text in TEXTS]
    assert ours.encode_batch(TEXTS).tolist() == list(map(ours.encode, TEXTS)) == expected
    assert ours.special_tokens == {name: id for id, name in code["SPECIAL_TOKENS"]}
    chat = "<|im_start|>user\ne\u0301<|im_end|>"
    assert ours.encode(chat, special=True) == theirs.encode(chat)
    assert b"".join(token.data for token in ours.segment("cafe\u0301 x")) == "cafe\u0301 x".encode()


@pytest.mark.filterwarnings("ignore:<MagicMock")
def test_tekken(published, loaded, monkeypatch):
    # Its code for images, audio and requests needs other packages, and has no part in encoding text.
    unused = [
        "tokens.tokenizers.audio",
        "tokens.tokenizers.image",
        "tokens.tokenizers.model_settings_builder",
    ]
    unused += [f"protocol.{name}.request" for name in ("fim", "instruct", "speech", "transcription")]
    unused += [f"protocol.instruct.{name}" for name in ("chunk", "messages", "tool_calls")]
    for name in unused:
        monkeypatch.setitem(sys.modules, f"mistral_common.{name}", MagicMock())
    code = makers_code(monkeypatch, published("tekken"), "mistral_common.tokens.tokenizers.tekken")
    ours, theirs = loaded("tekken"), code["Tekkenizer"].from_file(published("tekken"))
    assert ours.encode_batch(TEXTS).tolist() == [theirs.encode(text, bos=False, eos=False) for text in TEXTS]
    assert ours.special_tokens == {theirs.id_to_piece(id): id for id in theirs.special_ids}
    assert ours.vocab_size == theirs.n_words


@pytest.fixture
def small_tekken(tmp_path):
    vocab = [{"rank": rank, "token_bytes": b64encode(token).decode()} for token, rank in RANKS.items()]
    config = {"pattern": patterns.TEKKEN, "default_vocab_size": 260, "default_num_special_tokens": 3}
    special = [{"rank": 0, "token_str": "<s>"}, {"rank": 1, "token_str": "[THINK]"}]
    file = {"config": config, "vocab": vocab, "special_tokens": special}
    (tmp_path / "tekken.json").write_text(json.dumps(file), "utf-8-sig")
    return tokbench.load(tmp_path)


def test_a_newer_tekken_names_its_special_tokens(small_tekken):
    assert small_tekken.encode("[THINK]abc<SPECIAL_2>", special=True) == [1, 259, ord("c") + 3, 2]


def test_a_well_known_rank_file_saved_on_windows(published, loaded, tmp_path):
    data = published("llama3").read_bytes().replace(b"\n", b"\r\n").strip()
    (tmp_path / "copy.txt").write_bytes(b"\xef\xbb\xbf" + data)
    tokenizer = tokbench.load(tmp_path / "copy.txt")
    assert (tokenizer.pattern, tokenizer.ranks) == (loaded("llama3").pattern, loaded("llama3").ranks)
    assert tokenizer.eot_id == 128_001


def test_a_models_settings_name_a_rank_files_reserved_ids(published, tmp_path):
    shutil.copy(published("llama3"), tmp_path)
    names = ["<|begin_of_text|>", "<|end_of_text|>", "<|mine|>"]
    listed = {128_000 + index: {"content": name, "special": True} for index, name in enumerate(names)}
    settings = {"added_tokens_decoder": listed, "eos_token": "<|mine|>"}
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(settings), "utf-8")
    assert tokbench.load(tmp_path).eot_id == 128_002


@pytest.mark.parametrize("name", ["cl100k_base", "o200k_base"])
def test_tiktokens_own_files(tiktoken_cache, name):
    library = tiktoken.get_encoding(name)
    size = len(library._mergeable_ranks)
    (path,) = (file for file in tiktoken_cache.iterdir() if file.read_bytes().count(b"\n") == size)
    ours = tokbench.load(path)
    assert (ours.pattern, ours.special_tokens) == (library._pat_str, library._special_tokens)


def test_they_are_saved_exported_and_extended_like_the_rest(small_tekken, sample, tmp_path):
    for name, base in [
        ("a", small_tekken),
        ("b", TiktokenTokenizer(RANKS, patterns.QWEN, {"<e>": 258}, True)),
    ]:
        tokbench.export(base, "hf", tmp_path / f"{name}-hf")
        saved = tokbench.load(base.save(tmp_path / name))
        assert saved.encode_batch(TEXTS).tolist() == base.encode_batch(TEXTS).tolist()
        more = tokbench.extend(base, sample, 5).tokenizer
        assert (more.vocab_size, more.special_tokens) == (base.vocab_size + 5, base.special_tokens)
        assert more.encode("abce\u0301") == base.encode("abce\u0301")


@pytest.mark.parametrize(
    ("repo", "files"),
    [
        ("openai-community/gpt2", "vocab.json merges.txt"),
        ("FacebookAI/roberta-base", "vocab.json merges.txt config.json"),
        ("openai/whisper-tiny", "vocab.json merges.txt added_tokens.json tokenizer_config.json"),
        ("sentence-transformers/all-MiniLM-L6-v2", "vocab.txt"),
        ("google-bert/bert-base-cased", "vocab.txt"),
        # Its tokens are in lower case, yet its settings keep the case.
        ("google-bert/bert-base-chinese", "vocab.txt tokenizer_config.json"),
    ],
)
def test_vocabulary_files_give_the_ids_of_the_tokenizer_json(hub, only, repo, files):
    ours, whole = tokbench.load(only(repo, *files.split())), hub(repo)
    assert ours.encode_batch(TEXTS).tolist() == whole.encode_batch(TEXTS).tolist()
    assert (ours.vocab_size, ours.special_tokens) == (whole.vocab_size, whole.special_tokens)
    assert ours.decode(ours.encode(TEXTS[15])) == whole.decode(whole.encode(TEXTS[15]))


@pytest.mark.parametrize("name", ["Qwen2Tokenizer", "CLIPTokenizer"])
def test_the_class_decides_how_text_is_cut(tmp_path, name):
    import transformers

    library = getattr(transformers, name)().train_new_from_iterator([*TEXTS, *TEXTS], 900).backend_tokenizer
    library.model.save(str(tmp_path))
    (tmp_path / "tokenizer_config.json").write_text(json.dumps({"tokenizer_class": name}), "utf-8")
    theirs = transformers.AutoTokenizer.from_pretrained(tmp_path)
    texts = [*TEXTS, "Unseen wörds 7", unicodedata.normalize("NFD", "é")]
    expected = theirs(texts, add_special_tokens=False, split_special_tokens=True).input_ids
    assert tokbench.load(tmp_path).encode_batch(texts).tolist() == expected


def test_a_split_that_cant_be_known_is_asked_for(texts, tmp_path):
    trained = tokbench.train("hf-bpe", texts("f(self).\n" * 9), 270, split="cl100k")
    tokenizers.Tokenizer.from_buffer(trained.model_bytes()).model.save(str(tmp_path), "mine")
    with pytest.raises(TokbenchError, match="--pattern"):
        tokbench.load(tmp_path)
    assert tokbench.load(tmp_path, pattern="cl100k").encode("f(self).\n") == trained.encode("f(self).\n")


@pytest.mark.parametrize(("merges", "cause"), [("", "cut short"), ("a b", 'make "ab"'), ("Ġ a\na", "line 2")])
def test_merges_that_dont_fit_are_refused(tmp_path, merges, cause):
    (tmp_path / "vocab.json").write_text('{"a": 0, "Ġ": 1, "Ġa": 2}', "utf-8")
    (tmp_path / "merges.txt").write_text(merges, "utf-8")
    with pytest.raises(TokbenchError, match=cause):
        tokbench.load(tmp_path)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_vocab_txt_as_people_save_it(tmp_path, encoding):
    (tmp_path / "vocab.txt").write_bytes("[UNK]\r\n\u2028\r\n\r\n宝\r\ncat\r\n##s\r\n \r\n".encode(encoding))
    tokenizer = tokbench.load(tmp_path)
    assert (tokenizer.encode("Cats宝玉"), tokenizer.vocab_size) == ([4, 5, 3, 0], 6)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("vocab.json", '{"a": 0, "model": 1}', "needs merges.txt"),
        ("merges.txt", "#version: 0.2\na b\n", "vocab.json beside"),
        ("config.json", '{"model_type": "gpt2"}', "no vocabulary"),
        ("story.txt", "Once upon a time\n", r"no line of it is \[UNK\]"),
        ("tokenizer.model", "version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    ],
)
def test_an_intact_file_that_is_no_tokenizer_is_not_called_damaged(tmp_path, name, content, cause):
    (tmp_path / name).write_text(content, "utf-8")
    with pytest.raises(TokbenchError, match=cause):
        tokbench.load(tmp_path / name)


def test_a_report_says_why_qwens_rank_file_is_not_listed_for_tiktoken(sample, tmp_path):
    both = {
        "qwen": TiktokenTokenizer(RANKS, patterns.QWEN, {}, True),
        "plain": TiktokenTokenizer(RANKS, patterns.QWEN, {}),
    }
    tokbench.compare(both, sample).save(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "qwen is not listed for tiktoken, because it puts text into NFC first" in page
    assert "plain is not listed" not in page
