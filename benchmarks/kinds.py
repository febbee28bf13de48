"""Each kind's commands and Python calls, beside the bare library doing the same work.

python benchmarks/kinds.py [train] [encode] [by-kind] [reading] [sweep]

The small input is the bundled sample, or one sentence where a command takes a text. The large one is the
novel for training, and 8 MB of the classics for the rest.
"""

import io
import json
import sys
from functools import cache, partial

import sentencepiece
import tokenizers
from timing import SCRATCH, TOKBENCH, best_of, corpus, print_table, run_command

import tokbench
from tokbench.corpus import sample_path
from tokbench.corpus.split import hold_out

OUT = SCRATCH / "kinds"
SENTENCE = "红楼梦是中国古典文学的瑰宝。"
KINDS = list(tokbench.kinds())
SIZE = 8000


def command(*arguments):
    return run_command(*TOKBENCH, *arguments, cwd=OUT).seconds


def in_turns(*functions):
    """The best time of each function. They take turns, so that noise hits all alike; slow ones run once."""
    times = [best_of(function, 1) for function in functions]
    for _ in range(4 if max(times) < 1 else 2 if max(times) < 5 else 0):
        times = [min(best, best_of(function, 1)) for best, function in zip(times, functions, strict=True)]
    return times


def beside(ours, bare):
    """Our time, the library's, and what we add."""
    if bare is None:
        return [*in_turns(ours), "", ""]
    mine, theirs = in_turns(ours, bare)
    return [mine, theirs, f"{mine / theirs - 1:+.0%}"]


def lines_of(path):
    with path.open(encoding="utf-8-sig") as file:
        return [line for line in file if line.strip()]


@cache
def large():
    data = corpus("zh/classics.txt").read_bytes()
    (OUT / "large.txt").write_bytes(data[: data.index(b"\n", 8_000_000) + 1])
    return OUT / "large.txt"


@cache
def model(kind):
    path = OUT / f"{kind}.model"
    return path if path.exists() else tokbench.train(kind, corpus("hongloumeng.txt"), SIZE).save(path)


def bare_training(tokenizer, path):
    """The library's own trainer, with the same settings on the same lines."""
    kind, options = tokenizer.kind, tokenizer.meta.options
    if kind.startswith("sp-"):
        shared = ("byte_fallback", "add_dummy_prefix", "remove_extra_whitespaces", "normalization_rule_name")
        return lambda: sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(lines_of(path)),
            model_writer=io.BytesIO(),
            model_type=kind[3:],
            vocab_size=SIZE,
            hard_vocab_limit=False,
            max_sentence_length=1 << 16,
            **{name: options[name] for name in shared},
        )
    if kind.startswith("hf-"):
        name = {"hf-bpe": "Bpe", "hf-unigram": "Unigram", "hf-wordpiece": "WordPiece"}[kind]
        settings = {key: options[key] for key in ("max_piece_length",) if key in options}
        trainer = partial(getattr(tokenizers.trainers, f"{name}Trainer"), show_progress=False, **settings)
        library = tokenizers.Tokenizer.from_buffer(tokenizer.model_bytes())
        return lambda: library.train_from_iterator(lines_of(path), trainer(vocab_size=SIZE))
    return None


def training_rows():
    novel = corpus("hongloumeng.txt")
    for kind in KINDS:
        whole = [
            command("train", kind, path, "--vocab-size", SIZE, "-o", kind) for path in (sample_path(), novel)
        ]
        small = best_of(partial(tokbench.train, kind, sample_path(), SIZE))
        bare = bare_training(tokbench.load(model(kind)), novel)
        yield kind, whole[0], small, whole[1], *beside(partial(tokbench.train, kind, novel, SIZE), bare)


def bare_coding(tokenizer, texts):
    """The library's quickest calls that give and take lists of ids, once its ids are known to be ours."""
    library = getattr(tokenizer, "library", None)
    if library is None:
        return None, None
    is_sp = tokenizer.kind.startswith("sp-")

    def encode():
        if is_sp:
            return library.encode(texts, num_threads=-1)
        return [row.ids for row in library.encode_batch_fast(texts, add_special_tokens=False)]

    rows = encode()
    if rows != tokenizer.encode_batch(texts).tolist():
        sys.exit(f"{tokenizer.kind} and its library gave different ids.")
    return encode, partial(library.decode if is_sp else library.decode_batch, rows)


def encoding_rows():
    texts = lines_of(large())
    for kind in KINDS:
        tokenizer = tokbench.load(model(kind))
        encode, decode = bare_coding(tokenizer, texts)
        batch, ids = tokenizer.encode_batch(texts), tokenizer.encode(SENTENCE)
        yield (
            kind,
            min(command("encode", model(kind), SENTENCE) for _ in range(3)),
            command("decode", model(kind), *ids),
            round(1e6 * best_of(partial(tokenizer.encode, SENTENCE), 200)),
            *beside(partial(tokenizer.encode_batch, texts), encode),
            *beside(partial(tokenizer.decode_batch, batch), decode),
        )


def both(arguments, call):
    return f"{command(*arguments):.2f} / {best_of(call, 1):.2f}"


def kind_rows():
    for kind in KINDS:
        path = model(kind)
        row = [kind, both(["segment", SENTENCE, "-t", path], partial(tokbench.segment, SENTENCE, [path]))]
        row.append(both(["vocab", path], partial(tokbench.audit, path)))
        for text in (sample_path(), large()):
            row.append(both(["compare", text, "-t", path], partial(tokbench.compare, [path], text)))
            row.append(both(["pack", path, text, "-o", "p"], partial(tokbench.pack, path, text, OUT / "p")))
            row.append(
                both(["bow", path, text, "-o", "b"], partial(tokbench.write_bow, path, text, OUT / "b"))
            )
        yield row


def reading_rows():
    text = corpus("zh/classics.txt").read_text("utf-8")
    records = "".join(json.dumps({"text": line}, ensure_ascii=False) + "\n" for line in text.split("\n"))
    forms = {
        "Chinese, UTF-8": ("a.txt", text.encode()),
        "English, UTF-8": ("a.txt", corpus("en/novels.txt").read_bytes()),
        "Chinese, UTF-8 with CRLF": ("a.txt", text.replace("\n", "\r\n").encode()),
        "Chinese, GB18030": ("a.txt", text.encode("gb18030")),
        "Chinese, JSON Lines": ("a.jsonl", records.encode()),
    }
    for label, (name, data) in forms.items():
        (path := OUT / name).write_bytes(data)
        yield label, round(len(data) / 1e6 / best_of(lambda path=path: tokbench.read_corpus(path).summary, 5))


def sweep_rows():
    """SentencePiece is the quickest peer at training on this text; see engines.py."""
    path, sizes = corpus("zh/classics.txt"), range(12_000, 41_000, 4000)
    split = hold_out(tokbench.read_corpus(path))
    train, test = list(split.train), list(split.test)

    def once_per_size():
        for size in sizes:
            written = io.BytesIO()
            sentencepiece.SentencePieceTrainer.train(
                sentence_iterator=iter(train), model_writer=written, model_type="bpe", vocab_size=size
            )
            sentencepiece.SentencePieceProcessor(model_proto=written.getvalue()).encode(test)

    ours, theirs = best_of(partial(tokbench.sweep, path, ["bpe"], sizes)), best_of(once_per_size, 1)
    yield len(sizes), ours, theirs, theirs / ours


TABLES = {
    "train": (
        ("Kind", "Small: command", "Python", "Large: command", "Python", "Library", "Added"),
        training_rows,
    ),
    "encode": (
        (
            *("Kind", "`encode`", "`decode`", "Python µs"),
            *("`encode_batch`", "Library", "Added", "`decode_batch`", "Library", "Added"),
        ),
        encoding_rows,
    ),
    "by-kind": (
        (
            "Kind",
            "`segment`",
            "`vocab`",
            "Small: `compare`",
            "`pack`",
            "`bow`",
            "Large: `compare`",
            "`pack`",
            "`bow`",
        ),
        kind_rows,
    ),
    "reading": (("File", "MB/s"), reading_rows),
    "sweep": (("Sizes", "tokbench s", "SentencePiece s", "Speed-up"), sweep_rows),
}

if __name__ == "__main__":
    if not set(sys.argv[1:]) <= set(TABLES):
        sys.exit(__doc__)
    OUT.mkdir(parents=True, exist_ok=True)
    sentencepiece.set_min_log_level(2)
    command("run", "-o", "run")  # Compiles the kernels.
    for table in sys.argv[1:] or TABLES:
        header, rows = TABLES[table]
        print_table(header, rows())
