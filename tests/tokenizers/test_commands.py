import json
import subprocess
import sys

import pytest

TEXT = "宝玉笑道：\n\n  “好 <|endoftext|>”\n"


@pytest.fixture
def model(trained, tmp_path):
    return trained("bpe").save(tmp_path / "models" / "我的 bpe")


def test_encode_and_decode_pipe(cli, model, trained, tmp_path):
    (tmp_path / "a.txt").write_bytes(TEXT.replace("\n", "\r\n").encode("gb18030"))
    ids = " ".join(map(str, trained("bpe").encode(TEXT))) + "\n"
    assert cli("encode", model, TEXT).out == ids
    assert cli("encode", model, "--file", "a.txt").out == cli("encode", model, stdin=TEXT.encode()).out == ids
    assert cli("decode", model, stdin=ids.encode()).out == cli("decode", model, *ids.split()).out == TEXT
    assert cli("decode", model, stdin=ids.encode("utf-16")).out == TEXT  # As PowerShell redirects it.
    assert cli("decode", model, str(trained("bpe").encode(TEXT))).out == TEXT
    assert str(trained("bpe").eot_id) in cli("encode", model, TEXT, "--special").out.split()


def test_a_huge_text_is_encoded_in_parts_with_the_same_ids(cli, model, trained, sample, monkeypatch):
    monkeypatch.setattr("tokbench.tokenizers.streaming.LONGEST_WHOLE", 3000)
    expected = trained("bpe").encode(sample.read_text("utf-8"))
    assert json.loads(cli("encode", model, "--file", sample, "--json").out) == {"ids": expected}


def test_bad_ids(cli, model):
    assert cli("decode", model, 1, 999_999).failed_with("999999", "0 to 2999")
    assert cli("decode", model, -5).failed_with("out of range")
    assert cli("decode", model, "1.5").failed_with('"1.5" is not an id')
    assert cli("decode", model, "data/x.bin").failed_with("tokbench.load_tokens")


def test_a_locale_that_is_not_utf8(command, model):
    env = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0", "PYTHONIOENCODING": "cp1252"}
    ids = command("encode", model, TEXT, env=env)
    assert command("decode", model, stdin=ids.out.encode(), env=env).out == TEXT


def test_list(cli, model):
    model.with_name("broken.model").write_bytes(b"nonsense")
    listing = json.loads(cli("list", "--json").out)
    assert [found["kind"] for found in listing["models"]] == [None, "bpe"]
    assert all(
        word in cli("list").out for word in ("sp-unigram", "hongloumeng", "gb18030", "我的 bpe", "damaged")
    )
    assert "split_digits" in cli("list", "sp-bpe").out


def test_an_unwritable_output_fails_before_training(cli, sample, tmp_path):
    (tmp_path / "file").write_bytes(b"kept")
    assert cli("train", "char", sample, "-o", "file/m").failed_with("Can't write", "not a folder")
    assert cli("train", "char", sample, "-o", "models/").failed_with("names a folder")


def loaded_by(statement):
    probe = f"import sys\ntry: {statement}\nfinally: print(*sys.modules, file=sys.stderr)"
    return set(
        subprocess.run([sys.executable, "-c", probe], capture_output=True, check=True).stderr.decode().split()
    )


def test_import_and_help_load_no_engine():
    heavy = {"numpy", "numba", "sentencepiece", "tokenizers", "tiktoken", "requests", "rich", "jinja2"}
    assert not heavy & loaded_by("import tokbench")
    assert not heavy & loaded_by("from tokbench.cli import main; main(['--help'])")


@pytest.mark.parametrize("kind", ["sp-char", "sp-word"])
def test_a_model_that_the_engine_cannot_run_never_waits_for_numba(kind, trained, tmp_path):
    path = str(trained(kind, 200).save(tmp_path / "m"))
    loaded = loaded_by(f"import tokbench; tokbench.load({path!r}).encode_batch(['one two'] * 100_000)")
    assert "sentencepiece" in loaded
    assert "numba" not in loaded


def test_a_short_encode_never_waits_for_numba(model):
    loaded = loaded_by(f"from tokbench.cli import main; main(['encode', {str(model)!r}, 'hello'])")
    assert "tokenizers" in loaded
    assert "numba" not in loaded
