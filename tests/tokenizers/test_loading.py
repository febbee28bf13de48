import base64
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import tiktoken
import tokenizers
from hypothesis import given
from hypothesis import strategies as st

import tokbench
from tokbench import TokbenchError
from tokbench.tokenizers import load_named

TEXTS = ["红楼梦是中国古典文学的瑰宝。", "a<s>b </s> x <|endoftext|> [SEP]  ﬁ\n龘", "word " * 700]
RANKS = {bytes([byte]): byte for byte in range(256)} | {b"ab": 256, b"abc": 257, b"xyz": 258}


def rank_file(folder, ranks=RANKS):
    path = folder / "mine.tiktoken"
    path.write_bytes(
        b"".join(b"%s %d\r\n" % (base64.b64encode(token), rank) for token, rank in ranks.items())
    )
    return path


@pytest.mark.parametrize(
    "repo",
    [
        "openai-community/gpt2",
        "google-t5/t5-small",
        "FacebookAI/xlm-roberta-base",
        "google-bert/bert-base-chinese",
    ],
)
def test_hub_models_give_the_librarys_ids(hub, repo):
    ours = hub(repo)
    library = tokenizers.Tokenizer.from_pretrained(repo)
    library.encode_special_tokens = True
    expected = [library.encode(text, add_special_tokens=False).ids for text in TEXTS]
    assert [ours.encode(text) for text in TEXTS] == ours.encode_batch(TEXTS).tolist() == expected
    assert ours.vocab_size == library.get_vocab_size()
    assert "".join(token.data.decode(errors="ignore") for token in ours.segment("hello")) == "hello"


def test_padding_and_truncation_in_a_file_are_ignored(trained, tmp_path):
    library = tokenizers.Tokenizer.from_buffer(trained("hf-bpe").model_bytes())
    library.enable_truncation(4)
    library.enable_padding(length=2000)
    (tmp_path / "tokenizer.json").write_text(library.to_str(), "utf-8-sig")
    assert (
        tokbench.load(tmp_path).encode_batch(TEXTS).tolist() == trained("hf-bpe").encode_batch(TEXTS).tolist()
    )


@pytest.mark.parametrize("name", ["cl100k_base", "o200k_base"])
def test_tiktoken_encodings(tiktoken_cache, name):
    ours, library = tokbench.load(f"tiktoken:{name}"), tiktoken.get_encoding(name)
    assert ours.encode_batch(TEXTS).tolist() == [library.encode_ordinary(text) for text in TEXTS]
    assert ours.encode(TEXTS[1], special=True) == library.encode(TEXTS[1], allowed_special="all")
    assert ours.vocab_size == library.n_vocab


def test_a_million_spaces(tiktoken_cache):
    tokenizer, text = tokbench.load("tiktoken:cl100k_base"), " " * 1_000_000 + "x"
    assert tokenizer.decode(tokenizer.encode(text)) == text


def test_a_rank_file_needs_a_pattern(tmp_path):
    path = rank_file(tmp_path)
    with pytest.raises(TokbenchError, match="--pattern"):
        tokbench.load(path)
    # No merges reach "xyz", but tiktoken finds a whole piece by looking it up.
    assert tokbench.load(path, pattern="gpt2").encode("abc\nxyz") == [257, 10, 258]


@pytest.mark.parametrize("pattern", ["[a-z]+", "[a-z]*"])
def test_a_pattern_with_gaps_loses_nothing(tmp_path, pattern):
    tokenizer = tokbench.load(rank_file(tmp_path), pattern=pattern)
    assert tokenizer.encode("1 abc, ab!") == [*b"1 ", 257, *b", ", 256, *b"!"]


@pytest.mark.parametrize("kind", ["char", "word", "sp-bpe", "hf-bpe"])
@pytest.mark.parametrize("share", [0, 0.01, 0.5])
def test_a_model_cut_short_is_an_error(trained, tmp_path, kind, share):
    path = trained(kind).save(tmp_path / "m")
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(TokbenchError, match="damaged"):
        tokbench.load(path)


@pytest.mark.parametrize(("kind", "file"), [("char", "m.model"), ("sp-bpe", "m.meta.json")])
def test_a_newer_format_is_refused(trained, tmp_path, kind, file):
    trained(kind).save(tmp_path / "m")
    saved = json.loads((tmp_path / file).read_bytes()) | {"format_version": 99}
    (tmp_path / file).write_text(json.dumps(saved), "utf-8")
    with pytest.raises(TokbenchError, match=r"newer.*Upgrade"):
        tokbench.load(tmp_path / "m")


def test_the_model_alone_decides_what_loads(trained, tmp_path):
    trained("char").save(tmp_path / "m").write_bytes(trained("sp-bpe").model_bytes())
    tokenizer = tokbench.load(tmp_path / "m")
    assert (tokenizer.kind, tokenizer.fingerprint) == ("sentencepiece", trained("sp-bpe").fingerprint)


json_values = (
    st.none() | st.booleans() | st.integers() | st.text(max_size=3) | st.lists(st.integers(), max_size=2)
)


def mutated_json(value, data):
    if isinstance(value, dict | list) and value and data.draw(st.integers(0, 5)):
        key = data.draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
        value[key] = mutated_json(value[key], data)
        return value
    return data.draw(json_values)


@pytest.fixture(scope="module")
def small_files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fuzz")
    for kind in ("char", "word", "sp-bpe", "hf-bpe", "hf-unigram"):
        tokbench.train(kind, tokbench.Corpus.from_texts(["宝玉 said abc\n"] * 3), 300).save(folder / kind)
    side = {"format_version": 1, "pattern": "[a-z]+", "special_tokens": {"<e>": 300}}
    rank_file(folder).with_name("mine.tiktoken.json").write_text(json.dumps(side), "utf-8")
    return sorted(path for path in folder.iterdir() if path.suffix != ".vocab")


@given(data=st.data())
def test_any_damage_gives_a_working_tokenizer_or_our_error(small_files, data):
    path = data.draw(st.sampled_from(small_files))
    whole = path.read_bytes()
    if whole.startswith(b"{") and data.draw(st.booleans()):
        path.write_text(json.dumps(mutated_json(json.loads(whole), data)), "utf-8")
    else:
        at = data.draw(st.integers(0, len(whole)))
        path.write_bytes(
            whole[:at] + data.draw(st.binary(max_size=3)) + whole[at + data.draw(st.integers(0, 9)) :]
        )
    try:
        tokenizer = tokbench.load(path.with_name(path.name.partition(".")[0]))
        tokens = tokenizer.segment("宝玉 said abd 龘")
        assert isinstance(tokenizer.decode(token.id for token in tokens), str)
        assert len(tokenizer.saved_files(path.with_name("copy"))) == 3
    except TokbenchError as error:
        assert str(error)
    finally:
        path.write_bytes(whole)


def test_a_missing_model_names_those_at_hand(cli, trained, tmp_path):
    trained("char").save(tmp_path / "models" / "char")
    assert cli("encode", "models/chr", "a").failed_with("models/chr", "char")
    assert cli("encode", "tiktoken:nope", "a").failed_with("cl100k_base")


def test_a_refusal_by_the_hub_names_gating(command):
    class Forbidden(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_error(403)

        do_GET = do_HEAD

    with HTTPServer(("127.0.0.1", 0), Forbidden) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        outcome = command(
            "encode", "hf:some/model", "a", env={"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}"}
        )
        server.shutdown()
    assert outcome.failed_with("some/model", "gated"), outcome.err


def test_labels_are_short_and_distinct(trained, tmp_path):
    first, second, third = (str(trained("byte").save(tmp_path / name)) for name in ("a/m", "b/m", "v1.5"))
    assert list(load_named([first, second, third, f"mine={first}"])) == [first, second, "v1.5", "mine"]


@pytest.mark.parametrize("bulk", [True, False])
@pytest.mark.parametrize(
    "damage",
    [
        lambda file: file["model"]["merges"].append("no such"),
        lambda file: file["model"]["merges"].append("a b c"),
        lambda file: file.update(normalizer={"type": "Unheard"}),
    ],
    ids=["token", "merge", "step"],
)
def test_what_the_library_refuses_is_refused_on_loading(trained, tmp_path, damage, bulk):
    file = json.loads(trained("bpe").model_bytes())
    damage(file)
    (tmp_path / "tokenizer.json").write_text(json.dumps(file))
    with pytest.raises(TokbenchError, match=r"tokenizer\.json is damaged"):
        tokbench.load(tmp_path, bulk=bulk)


@pytest.mark.parametrize("ids", [(2, 3), (3, 2), (7, 8), (0, 2)])
def test_added_tokens_have_the_librarys_ids_whatever_the_file_says(tmp_path, ids):
    flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False) | {"special": True}
    added = [{"id": id, "content": name, **flags} for id, name in zip(ids, ("<x>", "<y>"), strict=True)]
    file = json.dumps({"added_tokens": added, "model": {"vocab": {"a": 0, "b": 1}, "merges": []}})
    (tmp_path / "tokenizer.json").write_text(file)
    library = tokenizers.Tokenizer.from_str(file)
    expected = {name: library.token_to_id(name) for name in ("<x>", "<y>")}
    assert [tokbench.load(tmp_path, bulk=bulk).special_tokens for bulk in (True, False)] == [expected] * 2
