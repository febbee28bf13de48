"""A text file is one text: nothing of it is lost, and where it is cut for the workers leaves no trace."""

import json
import sysconfig
from pathlib import Path

import numpy as np
import pytest

import tokbench


def write(path, text, encoding="utf-8"):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(text.encode(encoding))
    return path


@pytest.fixture
def small_shards(monkeypatch):
    monkeypatch.setattr("tokbench.corpus.decoding.CHUNK_BYTES", 3000)
    monkeypatch.setattr("tokbench.corpus.lines.CHUNK_BYTES", 3000)
    monkeypatch.setattr("tokbench.corpus.shards.CHUNK_BYTES", 3000)


@pytest.fixture(scope="module")
def mixed(sample):
    code = Path(sysconfig.get_path("stdlib"), "textwrap.py").read_text(encoding="utf-8")
    return "\n \n" + sample.read_text(encoding="utf-8")[:8000].replace("。", "。\n\n\u3000") + code + "\n\n"


@pytest.mark.parametrize("text", ["a\n\nb\n", "\n\n  a\n \n\t\n", "a"])
def test_blank_lines_are_packed(text, trained, tmp_path):
    tokens = tokbench.pack(trained("bpe"), write(tmp_path / "a.txt", text), tmp_path / "x")
    assert tokens.tolist() == [trained("bpe").encode(text)]
    assert trained("bpe").decode(tokens.ids) == text


def test_a_book_decodes_to_itself(shared, trained, tmp_path):
    book = shared("timemachine.txt")
    assert trained("bpe").decode(tokbench.pack(trained("bpe"), book, tmp_path / "x").ids) == book.read_text(
        "utf-8"
    )


@pytest.mark.usefixtures("small_shards")
@pytest.mark.parametrize(
    "name", ["bpe", "superword", "sp-bpe", "word", "hf-wordpiece", "FacebookAI/xlm-roberta-base"]
)
def test_shards_leave_no_trace_in_the_ids(name, trained, hub, mixed, tmp_path):
    tokenizer = hub(name) if "/" in name else trained(name)
    texts = ["short\n", mixed, "short again", mixed[100:]]
    for number, text in enumerate(texts):
        write(tmp_path / "books" / f"{number}.txt", text)
    tokens = tokbench.pack(tokenizer, tmp_path / "books", tmp_path / "x", eot=True)
    assert tokens.tolist() == [[*tokenizer.encode(text), tokens.eot_id] for text in texts]


@pytest.mark.usefixtures("small_shards")
@pytest.mark.parametrize("kind", ["char", "word"])
def test_windows_and_skip_grams_stay_inside_lines(kind, trained, mixed, tmp_path):
    book = write(tmp_path / "a.txt", mixed)
    whole = tokbench.pack(trained(kind), book, tmp_path / "x")
    by_line = tokbench.pack(trained(kind), tokbench.read_corpus(book, documents="line"), tmp_path / "y")
    assert len(whole) == 1
    assert np.array_equal(list(whole.windows(8)), list(by_line.windows(8)))

    letters = tokbench.train("word", write(tmp_path / "b.txt", "a b\n\nc d\n"))
    tokens = tokbench.pack(letters, tmp_path / "b.txt", tmp_path / "z")
    centers, targets, _ = next(tokbench.SkipGrams(letters, tokens, negatives=0, subsample=0).batches(99))
    assert sorted(letters.decode(pair) for pair in zip(centers, targets, strict=True)) == [
        "a b",
        "b a",
        "c d",
        "d c",
    ]


def test_decoding_an_added_end_of_text_id_names_the_cause(trained, tmp_path):
    word = trained("word")
    tokens = tokbench.pack(word, write(tmp_path / "a.txt", "宝玉笑道\n"), tmp_path / "x", eot=True)
    with pytest.raises(tokbench.TokbenchError, match="end-of-text id that `pack --eot` added"):
        word.decode(tokens[0])
    assert word.decode(tokens[0][:-1]).replace(" ", "") == "宝玉笑道"


def test_records_before_running_text_count_as_lines(trained, tmp_path):
    write(tmp_path / "in" / "a.jsonl", json.dumps({"text": "ab\ncd"}))
    write(tmp_path / "in" / "b.txt", "e\nfg\n")
    tokens = tokbench.pack(trained("byte"), tmp_path / "in", tmp_path / "x", eot=True)
    assert (tokens.offsets.tolist(), tokens.line_offsets.tolist()) == ([0, 6, 12], [0, 6, 8, 12])
    assert list(tokbench.read_corpus(tmp_path / "in")) == ["ab\ncd", "e\n", "fg\n"]


def test_pack_says_what_a_document_is(cli, trained, tmp_path):
    for name in "ab":
        write(tmp_path / "in" / f"{name}.txt", "one\n\ntwo\n")
    trained("byte").save("byte")
    assert "2 documents" in (said := cli("pack", "byte", "in", "--eot", "-o", "x").out)
    assert "is a file" in said
    assert "4 documents" in (said := cli("pack", "byte", "in", "--eot", "--documents", "line", "-o", "x").out)
    assert "is a line" in said


@pytest.mark.usefixtures("small_shards")
@pytest.mark.parametrize("kind", ["bpe", "hf-bpe"])
def test_training_sees_blank_lines_in_every_form_of_a_file(kind, mixed, tmp_path):
    text = mixed.replace("\u3000", "")
    plain = write(tmp_path / "a.txt", text)
    learnt = tokbench.train(kind, plain, 1500).token_bytes
    assert any(b"\n\n" in token for token in learnt)
    assert tokbench.train(kind, plain, 1500, documents="file").token_bytes == learnt
    windows = write(tmp_path / "b.txt", text.replace("\n", "\r\n"), "utf-8-sig")
    assert tokbench.train(kind, windows, 1500).token_bytes == learnt
    assert not any(
        b"\n\n" in token for token in tokbench.train(kind, plain, 1500, documents="line").token_bytes
    )


@pytest.mark.usefixtures("small_shards")
def test_a_file_gets_one_bag_on_request(trained, mixed, tmp_path):
    texts = ["宝玉\n", mixed, "黛玉", mixed[:5000]]
    for number, text in enumerate(texts):
        write(tmp_path / "in" / f"{number}.txt", text)
    files = tokbench.read_corpus(tmp_path / "in", documents="file")
    assert list(files) == texts
    bags = tokbench.bag_of_words(trained("byte"), files)
    assert bags.matrix.sum(axis=1).tolist() == [len(text.encode()) for text in texts]


@pytest.mark.usefixtures("small_shards")
@pytest.mark.parametrize("documents", [None, "line", "paragraph", "file"])
def test_validation_text_is_not_trained_on_and_nothing_is_lost(documents, trained, tmp_path):
    lines = [f"line {number}\n" + "\n" * (number % 3 == 0) for number in range(2400)]
    corpus = tokbench.read_corpus(write(tmp_path / "a.txt", "".join(lines * 2)), documents=documents)
    byte = trained("byte")
    train = tokbench.pack(byte, corpus, tmp_path / "x", validation=0.1)
    held = tokbench.load_tokens(tmp_path / "x", split="validation")
    train_lines, held_lines = (byte.decode(part.ids).split("\n") for part in (train, held))
    assert set(train_lines) & set(held_lines) == {""}
    assert sorted(filter(None, train_lines + held_lines)) == sorted(line.strip() for line in lines * 2)
    assert len(held.ids) == pytest.approx(len(train.ids) / 9, rel=0.2)
    if documents in (None, "file"):
        assert len(held) <= 20


@pytest.fixture
def sources(tmp_path):
    """A folder of 40 source files of about 6 kB, which have some lines in common."""
    texts = [
        "import os\n\n" + "".join(f"def f{n}_{k}():\n    return {n * k}\n\n" for k in range(200))
        for n in range(40)
    ]
    for number, text in enumerate(texts):
        write(tmp_path / "code" / f"{number:02}.py", text)
    return texts


@pytest.mark.parametrize("repeat", [False, True])
def test_a_mixture_keeps_small_files_whole_and_spreads_a_book(repeat, trained, sample, sources, tmp_path):
    byte = trained("byte")
    tokens = tokbench.pack(byte, {sample: 1, tmp_path / "code": 1}, tmp_path / "x", repeat=repeat)
    documents = list(map(byte.decode, tokens))
    code = [text for text in documents if "return" in text]
    assert len(code) > 4 and set(code) <= set(sources)
    assert len(documents) - len(code) > 10


def test_each_small_file_goes_to_one_split_whole(trained, sources, tmp_path):
    byte = trained("byte")
    train = tokbench.pack(byte, tmp_path / "code", tmp_path / "x", validation=0.1)
    held = tokbench.load_tokens(tmp_path / "x", split="validation")
    assert sorted(map(byte.decode, [*train, *held])) == sorted(sources)
    assert len(held) == 4


def test_repeating_a_part_leaves_its_validation_text_single(trained, sample, tmp_path):
    small = tokbench.Corpus.from_texts(f"The square of {n} is {n * n}." for n in range(100))
    train = tokbench.pack(trained("byte"), {sample: 1, small: 1}, tmp_path / "x", validation=0.1, repeat=True)
    held = tokbench.load_tokens(tmp_path / "x", split="validation")
    in_training, held_out = (
        [bytes(row) for row in side.tolist() if bytes(row).startswith(b"The square")]
        for side in (train, held)
    )
    assert len(held_out) == len(set(held_out)) == 100 - len(set(in_training))
    assert len(in_training) > 1000
