"""What an export writes, and what it leaves alone."""

import errno
import json
import os

import pytest

import tokbench
from tokbench import TokbenchError
from tokbench.tokenizers.byte import ByteTokenizer


class Quirky(ByteTokenizer):
    """Differs from its export on one word, which no built-in text holds."""

    def encode_block(self, block):
        return tokbench.TokenBatch.of([self.encode_text(text) for text in block])

    def encode_text(self, text):
        return super().encode_text(text.replace("quirk", "QUIRK"))


def listing(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("target", ["hf", "tiktoken", "sentencepiece"])
def test_a_mismatch_shows_the_first_differing_text_and_writes_nothing(target, tmp_path):
    check = tokbench.Corpus.from_texts(["fine", "x" * 500 + " first quirk", "second quirk"])
    with pytest.raises(TokbenchError, match=r"Nothing was written.*first quirk.*\[113, .*\[81, "):
        tokbench.export(Quirky(), target, tmp_path / "new" / "out", check)
    assert not list(tmp_path.iterdir())


def test_ids_in_an_order_that_spells_another_text_are_no_tie(tmp_path):
    class Backwards(Quirky):
        def encode_text(self, text):
            return super().encode_text(text)[::-1]

    with pytest.raises(TokbenchError, match="gives other ids"):
        tokbench.export(Backwards(), "hf", tmp_path / "out", allow_ties=True)


def test_a_full_disk_leaves_no_folder(trained, monkeypatch, tmp_path):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(TokbenchError, match="No space"):
        tokbench.export(trained("byte"), "hf", tmp_path / "new" / "out")
    assert not list(tmp_path.iterdir())


def test_a_second_export_replaces_only_the_first(trained, tmp_path):
    (tmp_path / "config.json").write_bytes(b"{}")
    tokbench.export(trained("byte"), "hf", tmp_path)
    tokbench.export(trained("char"), "hf", tmp_path)
    assert set(listing(tmp_path)) == {"config.json", "tokenizer.json", "tokenizer_config.json"}
    assert tokbench.load(tmp_path).vocab_size == trained("char").vocab_size


@pytest.mark.parametrize(
    ("target", "name"),
    [
        ("hf", "tokenizer.json"),
        ("hf", "tokenizer_config.json"),
        ("hf", "special_tokens_map.json"),
        ("sentencepiece", "tokenizer.model"),
        ("tiktoken", "tokenizer.tiktoken"),
    ],
)
def test_another_tokenizers_file_in_the_folder_is_safe(target, name, trained, tmp_path):
    (tmp_path / name).write_bytes(b"{}")
    with pytest.raises(TokbenchError, match=name):
        tokbench.export(trained("byte"), target, tmp_path)
    assert listing(tmp_path) == {name: b"{}"}


def test_the_checked_corpus_is_never_overwritten(trained, tmp_path):
    (tmp_path / "words.vocab").write_bytes(b"some words\n")
    with pytest.raises(TokbenchError, match="is an input"):
        tokbench.export(trained("byte"), "sentencepiece", tmp_path / "words", tmp_path / "words.vocab")


def test_the_command(cli, trained, lines, tmp_path):
    trained("bpe").save(tmp_path / "mine")
    (tmp_path / "novel.txt").write_bytes("".join(lines).encode("gb18030"))

    done = json.loads(
        cli("export", "mine", "--to", "hf", "-o", "导出 1", "--check", "novel.txt", "--json").out
    )
    assert done["documents"] == 1
    assert "same ids" in cli("export", "导出 1", "--to", "tiktoken", "-o", "ranks/").out
    assert cli("encode", "ranks", "宝玉笑道").out == cli("encode", "mine", "宝玉笑道").out != ""
    assert cli("export", "mine", "--to", "onnx", "-o", "x").failed_with("onnx", "tiktoken")
    assert cli("export", "mine", "--to", "hf", "-o", "novel.txt").failed_with("not a folder")
