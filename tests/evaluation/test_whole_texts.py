"""A text file is encoded as one text, and judged line by line."""

import argparse
import inspect
import textwrap
from pathlib import Path

import numpy as np
import pytest
import tokenizers

import tokbench
from tokbench.arrays import TextBlock
from tokbench.evaluation.boundaries import find_words
from tokbench.tokenizers.hf import HuggingFaceTokenizer

SOURCES = [Path(module.__file__) for module in (argparse, inspect, textwrap)]


def written(path, text):
    path.write_bytes(text.encode())
    return path


def test_smollm2_gets_the_count_of_its_library(hub, tmp_path):
    tokenizer = hub("HuggingFaceTB/SmolLM2-135M-Instruct")
    library = tokenizers.Tokenizer.from_buffer(tokenizer.model_bytes())

    def count(texts):
        return sum(len(row.ids) for row in library.encode_batch_fast(texts, add_special_tokens=False))

    def compared(corpus):
        return tokbench.compare({"it": tokenizer}, corpus)["it"]["tokens"]

    texts = [path.read_text("utf-8") for path in SOURCES]
    assert compared(tokbench.read_corpus(SOURCES)) == count(texts)
    lines = [line for text in texts for line in text.splitlines(keepends=True) if line.strip()]
    assert compared(tokbench.read_corpus(SOURCES, documents="line")) == count(lines) > 1.05 * count(texts)
    long = "".join(texts) * 6
    assert compared(written(tmp_path / "long.txt", long)) == pytest.approx(count([long]), rel=1e-4)


def test_a_sweep_counts_whole_files():
    train, test = tokbench.read_corpus(SOURCES[:2]), SOURCES[2]
    (point,) = tokbench.sweep(train, ["bpe"], [1000], test=test).points
    assert point.tokens == len(tokbench.train("bpe", train, 1000).encode(test.read_text("utf-8")))
    assert point.bytes_per_token == len(test.read_text("utf-8").encode()) / point.tokens


def test_every_byte_is_scored_and_lines_make_the_blocks(trained, tmp_path):
    text = "".join(f"line number {n}\n" + "\n" * (n % 3) for n in range(400))

    def one_bit_a_token(tokenizer, train, test):
        return np.bincount(test.blocks, test.tokens.lengths, test.block_count)[None]

    goal = tokbench.Goal("steps", "fewest steps", one_bit_a_token)
    result = tokbench.compare([trained("byte")], written(tmp_path / "a.txt", text), goal=goal)
    assert result.report.evaluation.scored_bytes == result["byte"]["tokens"] == len(text)
    assert result["byte"]["steps_per_byte"] == 1
    assert result.data["corpus"]["documents"] == 400
    assert result.data["method"]["blocks"] > 50
    assert "400 lines" in str(result)


def test_round_trips_go_by_line(texts, trained, tmp_path):
    path = written(tmp_path / "a.txt", "\nab\n\n  ab\nAB\n\n\nab 龘\nab")
    row = tokbench.compare([tokbench.train("char", texts("ab \n"), lowercase=True)], path)["char"]
    assert (row["documents_changed"], row["round_trip_rate"], row["characters_lost"]) == (2, 4 / 6, 3)
    assert row["loss_example"] == {"text": "AB", "decoded": "ab"}
    assert "a line end was lost 8 times" in str(tokbench.compare([trained("word")], path)["word"]["losses"])


@pytest.mark.parametrize("documents", [None, "file"])
def test_a_file_in_several_shards_is_still_one_text(texts, tmp_path, documents):
    """This tokenizer drops a space that opens a text, as every shard but the first does."""
    vocabulary = {token: id for id, token in enumerate(["?", "▁", "a", "\n"])}
    library = tokenizers.Tokenizer(tokenizers.models.BPE(vocabulary, [], unk_token="?"))
    library.pre_tokenizer, library.decoder = (
        tokenizers.pre_tokenizers.Metaspace(),
        tokenizers.decoders.Metaspace(),
    )
    path = written(tmp_path / "a.txt", "a\n" + f" {'a' * 98}\n" * 11_000)
    corpus = tokbench.read_corpus(path, documents=documents)
    assert len(list(corpus.shards())) > 1
    named = {
        "kept": HuggingFaceTokenizer(library.to_str().encode()),
        "lost": tokbench.train("char", texts("a\n")),
    }
    result = tokbench.compare(named, corpus)
    assert result["kept"]["lossless"]
    counts = (result.data["corpus"]["documents"], result["lost"]["documents_changed"])
    assert counts == ((1, 1) if documents else (11_001, 11_000))


@pytest.mark.parametrize("last", ["x", "宝玉笑道x"])
def test_words_are_runs_of_letters_within_a_document(last):
    block = TextBlock.of(["it's naïve—हिन्दी 42nd", "end", "", last])
    words = [block.data[start:end].decode() for start, end in zip(*find_words(block), strict=True)]
    assert words[:6] == ["it", "s", "naïve", "हिन्दी", "nd", "end"]
    assert "".join(words[6:]) == last
