import json
import pickle

import numpy as np
import pytest

import tokbench
from tokbench import TokbenchError
from tokbench.datasets import batching
from tokbench.tokenizers import streaming


@pytest.mark.parametrize("kind", ["byte", "char", "word", "sp-bpe", "hf-bpe", "hf-wordpiece"])
def test_the_file_is_flat_ids(kind, trained, sample, tmp_path):
    tokenizer = trained(kind)
    lines = tokbench.read_corpus(sample, documents="line")
    expected = [tokenizer.encode(text) for text in lines]
    tokens = tokbench.pack(tokenizer, lines, tmp_path / "v1.5")
    assert np.memmap(tmp_path / "v1.5.bin", "<u2", "r").tolist() == [id for row in expected for id in row]
    assert np.diff(np.fromfile(tmp_path / "v1.5.idx", "<i8")).tolist() == list(map(len, expected))
    assert tokens.tolist() == expected
    assert sorted(path.name for path in tmp_path.iterdir()) == ["v1.5.bin", "v1.5.idx", "v1.5.pack.json"]


@pytest.mark.parametrize(
    ("size", "eot", "dtype"), [(65536, False, "<u2"), (65536, True, "<u4"), (65537, False, "<u4")]
)
def test_ids_take_16_bits_where_they_fit(size, eot, dtype, texts, tmp_path):
    corpus = texts(" ".join(map(str, range(1, size))))
    tokens = tokbench.pack(tokbench.train("word", corpus), corpus, tmp_path / "x", eot=eot)
    assert np.fromfile(tmp_path / "x.bin", dtype).tolist() == list(range(1, size + eot))
    assert tokens.vocab_size == size + eot


def test_end_of_text(texts, tmp_path):
    corpus = texts("ab", "<|endoftext|>")
    char = tokbench.train("char", corpus)
    tokens = tokbench.pack(char, corpus, tmp_path / "x", eot=True)
    assert tokens.tolist() == [[*char.encode(text), char.eot_id] for text in corpus]
    assert tokbench.pack(char, corpus, tmp_path / "y", eot="a")[1][-1] == char.token_to_id("a")
    with pytest.raises(TokbenchError, match='no token "<eos>"'):
        tokbench.pack(char, corpus, tmp_path / "z", eot="<eos>")


def test_validation_is_a_seeded_share(trained, texts, tmp_path):
    corpus, byte = texts(*map(str, range(1000))), trained("byte")

    def parts(name, seed):
        train = tokbench.pack(byte, corpus, tmp_path / name, validation=0.1, seed=seed)
        held = tokbench.load_tokens(tmp_path / name, split="validation")
        return [list(map(int, byte.decode_batch(tokens))) for tokens in (train, held)]

    train, held = parts("a", 0)
    assert abs(len(held) - 100) <= 15
    assert sorted(train + held) == list(range(1000))
    assert parts("b", 0) == [train, held] != parts("c", 1)
    with pytest.raises(TokbenchError, match="nothing can be held out"):
        tokbench.pack(byte, texts("one"), tmp_path / "d", validation=0.1)


@pytest.mark.parametrize("kind", ["byte", "word", "sp-bpe", "sp-unigram", "hf-bpe", "hf-wordpiece"])
def test_long_documents_get_the_ids_of_the_whole(kind, trained, sample, texts, tmp_path, monkeypatch):
    monkeypatch.setattr(streaming, "LONGEST_WHOLE", 8192)
    long = sample.read_text(encoding="utf-8")[:20_000]
    corpus, tokenizer = texts("before", long, long.replace("\n", " and so on "), "after"), trained(kind)
    tokens = tokbench.pack(tokenizer, corpus, tmp_path / "x", eot=True)
    assert tokens.tolist() == [[*tokenizer.encode(text), tokens.eot_id] for text in corpus]


def test_long_documents_get_one_prefix_space(sample, texts, tmp_path, monkeypatch):
    import sentencepiece

    monkeypatch.setattr(streaming, "LONGEST_WHOLE", 8192)
    lines = list(tokbench.read_corpus(sample))
    with (tmp_path / "stock.model").open("wb") as file:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(lines), model_writer=file, vocab_size=3000, model_type="bpe", minloglevel=2
        )
    stock, long = tokbench.load(tmp_path / "stock.model"), "".join(lines)[:20_000]
    assert tokbench.pack(stock, texts(long), tmp_path / "x").tolist() == [stock.encode(long)]


def test_another_tokenizer_is_refused(trained, sample, tmp_path):
    tokens = tokbench.pack(trained("char"), sample, tmp_path / "x")
    assert len(tokbench.load_tokens(tmp_path / "x.bin", trained("char").save(tmp_path / "char"))) == len(
        tokens
    )
    with pytest.raises(TokbenchError, match="another tokenizer"):
        tokbench.load_tokens(tmp_path / "x", trained("byte"))
    with pytest.raises(TokbenchError, match="another tokenizer"):
        tokbench.SkipGrams(trained("byte"), tokens)


def test_an_input_is_never_overwritten(cli, trained, tmp_path):
    (tmp_path / "x.bin").write_bytes(b"some text\n")
    assert cli("pack", trained("byte").save("byte"), "x.bin", "-o", "x").failed_with("never overwritten")
    assert (tmp_path / "x.bin").read_bytes() == b"some text\n"


def test_poem_windows_from_the_command_line(cli, poem_characters, shared):
    poem_characters.save("char")
    assert cli("pack", "char", shared("poems.txt"), "-o", "poems").code == 0
    assert json.loads(cli("windows", "poems", "--length", 24, "--json").out)["windows"] == 11_814
    assert "兰叶春葳蕤" in cli("windows", "poems", "--length", 24, "-t", "char").out
    assert cli("windows", "poems", "--length", 5000).failed_with("shorter length", "across")
    assert cli("windows", "poems", "--length", 0).failed_with("1 or more")
    assert cli("windows", "poems", "--length", 2, "--split", "validation").failed_with("--validation")


@pytest.mark.parametrize("across", [False, True])
@pytest.mark.parametrize(("length", "stride"), [(1, 1), (3, 1), (3, 2), (4, 4), (2, 7)])
def test_windows_equal_plain_slicing(length, stride, across):
    rows = [[], [1], [2, 3, 4, 5], [], list(range(10, 23)), [30, 31, 32], []]
    spans = [[id for row in rows for id in row]] if across else rows
    expected = [
        (row[i : i + length], row[i + 1 : i + length + 1])
        for row in spans
        for i in range(0, len(row) - length, stride)
    ]
    windows = tokbench.Windows(tokbench.TokenBatch.of(rows), length, stride, across)
    assert [(x.tolist(), y.tolist()) for x, y in windows] == expected
    shuffled = [pair for x, y in windows.batches(3) for pair in zip(x.tolist(), y.tolist(), strict=True)]
    assert sorted(shuffled) == expected


def test_batches_are_seeded_and_differ_by_epoch():
    windows = tokbench.Windows(tokbench.TokenBatch.of([range(101)]), 1)
    batches = [x.ravel().tolist() for x, _ in windows.batches(64, epochs=2)]
    assert list(map(len, batches)) == [64, 36, 64, 36]
    assert batches[0] != batches[2]
    assert batches[0] == next(windows.batches(64))[0].ravel().tolist()
    assert batches[0] != next(windows.batches(64, seed=1))[0].ravel().tolist()


def test_a_large_shuffle_is_a_well_mixed_permutation():
    order = np.concatenate(list(batching.shuffle_indices(700_001, np.random.default_rng(0))))
    assert np.array_equal(np.sort(order), np.arange(700_001))
    assert abs(np.corrcoef(order[1:], order[:-1])[0, 1]) < 0.01
    assert abs(np.corrcoef(order, np.arange(len(order)))[0, 1]) < 0.01


def test_windows_pickle_without_their_tokens(trained, sample, tmp_path):
    windows = tokbench.pack(trained("byte"), sample, tmp_path / "x").windows(8)
    pickled = pickle.dumps(windows)
    assert len(pickled) < 3000
    assert np.array_equal(pickle.loads(pickled)[-1], windows[-1])
    del windows
    tokbench.pack(trained("char"), sample, tmp_path / "x")
    with pytest.raises(TokbenchError, match="packed again"):
        pickle.loads(pickled)


@pytest.mark.filterwarnings("ignore:This DataLoader will create")
@pytest.mark.parametrize("start_method", [None, "spawn"])
def test_torch_data_loader_with_workers(start_method, trained, sample, tmp_path):
    torch = pytest.importorskip("torch", reason="needs the neural extra")
    windows = tokbench.pack(trained("char"), sample, tmp_path / "x").windows(16, stride=64)
    loader = torch.utils.data.DataLoader(
        windows, batch_size=50, shuffle=True, num_workers=2, multiprocessing_context=start_method
    )
    x, y = map(torch.cat, zip(*loader, strict=True))
    assert x.dtype == y.dtype == torch.int64
    assert sorted(zip(x.tolist(), y.tolist(), strict=True)) == sorted(
        (a.tolist(), b.tolist()) for a, b in windows
    )


def test_unknown_tokens_are_reported_and_nothing_else_is_refused(trained, tmp_path, caplog):
    tokbench.pack(trained("char"), tokbench.Corpus.from_texts(["宝玉龘"]), tmp_path / "some")
    assert "1 of 3 tokens are the unknown token" in caplog.text
    with pytest.raises(tokbench.TokbenchError, match="knows no token"):
        tokbench.pack(trained("char"), tokbench.Corpus.from_texts(["龘龘"]), tmp_path / "all")


@pytest.mark.parametrize("kind", ["bpe", "sp-bpe"])
def test_special_honours_markers_and_without_it_they_get_a_note(kind, trained, tmp_path, caplog):
    tokenizer = trained(kind)
    marker = tokenizer.id_to_token(tokenizer.eot_id)
    text = f"宝玉笑道{marker}好\n" * 50_000  # Over a megabyte, so it is read in parts.
    (tmp_path / "marked.txt").write_bytes(text.encode())
    tokens = tokbench.pack(tokenizer, tmp_path / "marked.txt", tmp_path / "special", special=True)
    assert tokens.tolist() == [tokenizer.encode(text, special=True)]
    assert (tokens.ids == tokenizer.eot_id).sum() == len(tokens.line_offsets) - 1 == 50_000
    assert "--special" not in caplog.text
    assert tokenizer.eot_id not in tokbench.pack(tokenizer, tmp_path / "marked.txt", tmp_path / "plain").ids
    assert f"such as {marker}, which were packed as ordinary text" in caplog.text
