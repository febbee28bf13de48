"""Formats in and out, the command, and that workers and cuts change nothing."""

import json
import random

import pytest

import tokbench
from tokbench.cleaning import chunks
from tokbench.corpus import read_text

STORY = "那一日宝玉走到园中，只见落花满地，池水生寒，便在山石上坐了半晌，不觉滴下泪。"
DIRTY = f"\u3000\u3000{STORY}\n\n※ ※ ※\n\n\u3000\u3000{STORY}\n\n<b>完</b>\n"
CLEAN = f"{STORY}\n\n完\n"


@pytest.fixture
def dirty(tmp_path):
    (tmp_path / "dirty.txt").write_bytes(DIRTY.encode())
    return tmp_path / "dirty.txt"


def test_the_command_counts_shows_and_keeps_what_it_drops(cli, dirty, tmp_path):
    done = cli("clean", dirty, "-o", "out.txt", "--rejects", "rejects.tsv")
    assert done.code == 0
    assert all(word in done.out for word in ("separator", "※ ※ ※", "duplicate", "<b>完</b>"))
    assert read_text(tmp_path / "out.txt") == CLEAN
    assert read_text(tmp_path / "rejects.tsv") == f"markup\t<b>完</b>\nseparator\t※ ※ ※\nduplicate\t{STORY}\n"
    assert {path.name for path in tmp_path.iterdir()} == {"dirty.txt", "out.txt", "rejects.tsv"}


def test_json_report_from_standard_input(cli):
    report = json.loads(cli("clean", "-", "-o", "out.txt", "--json", stdin=DIRTY.encode()).out)
    assert report["counts"] == {"whitespace": 2, "markup": 1, "separator": 1, "duplicate": 1}
    assert (report["bytes_in"], report["bytes_out"]) == (len(DIRTY.encode()), len(CLEAN.encode()))


def test_examples_cant_steer_the_terminal(cli):
    assert "\x1b" not in cli("clean", "-", "-o", "out.txt", stdin=b"\x1b[2J[red]x  \n").out


@pytest.mark.parametrize(
    ("encoding", "line_end"), [("gb18030", "\r\n"), ("utf-16", "\r"), ("utf-8-sig", "\r\r\n")]
)
def test_any_form_of_a_text_cleans_alike(clean, tmp_path, encoding, line_end):
    (tmp_path / "saved.txt").write_bytes(DIRTY.replace("\n", line_end).encode(encoding))
    assert clean(tmp_path / "saved.txt").text == CLEAN


@pytest.mark.parametrize(
    ("ending", "magic"), [("gz", b"\x1f\x8b"), ("bz2", b"BZh"), ("xz", b"\xfd7z"), ("zst", b"\x28\xb5")]
)
def test_packed_output(dirty, tmp_path, ending, magic):
    first, second = tmp_path / f"a.txt.{ending}", tmp_path / f"b.txt.{ending}"
    tokbench.clean(dirty, first)
    tokbench.clean(dirty, second)
    assert first.read_bytes().startswith(magic)
    assert first.read_bytes() == second.read_bytes()
    assert read_text(first) == CLEAN


def test_rows_stay_rows(clean):
    cleaned = clean(
        [
            {"id": 1, "Text": f"\u3000\u3000{STORY}", "meta": {"tags": ["<b> "]}},
            {"id": 2, "Text": STORY},
            {"id": 3, "Text": None},
            {"id": 4, "Text": "好。\r\n\r\n\r\n好。"},
            {"id": 5, "Text": "好。\n\n好。"},
        ]
    )
    assert cleaned.records == [
        {"id": 1, "Text": STORY, "meta": {"tags": ["<b> "]}},
        {"id": 4, "Text": "好。\n\n好。"},
        {"id": 5, "Text": "好。\n\n好。"},
    ]
    dropped = [(reject["rule"], reject["record"]["id"]) for reject in cleaned.rejects]
    assert dropped == [("duplicate", 2), ("empty-record", 3)]


def test_a_chat_is_written_back_whole(clean):
    def chat(end):
        turns = [("user", STORY + end), ("assistant", f"<b>好</b>{end}\n\n\n{STORY}"), ("user", STORY)]
        return {"id": 1, "messages": [{"role": role, "content": text} for role, text in turns]}

    assert clean([chat("  "), chat("")]).records == [chat("")]


def test_a_repeated_record_goes_even_if_it_is_code(clean):
    code = "def greet(name):\n    return 'Hello there, ' + name + ', and welcome back again'\n"
    assert clean([{"text": code}, {"text": code}]).records == [{"text": code}]


def test_between_text_tables_and_records(cli, dirty, tmp_path):
    (tmp_path / "rows.csv").write_bytes('id,body\n1,"甲 \n乙"\n2,丙\n'.encode())
    cli("clean", "rows.csv", "--field", "body", "-o", "rows.jsonl")
    assert read_text(tmp_path / "rows.jsonl") == '{"body": "甲\\n乙"}\n{"body": "丙"}\n'
    cli("clean", "rows.jsonl", "--field", "body", "-o", "rows.txt")
    assert read_text(tmp_path / "rows.txt") == "甲\n乙\n\n丙\n"
    cli("clean", dirty, "-o", "text.jsonl")
    assert list(tokbench.read_corpus(tmp_path / "text.jsonl")) == [STORY + "\n\n", "完\n"]
    cli("clean", dirty, "--documents", "file", "-o", "file.jsonl")
    assert list(tokbench.read_corpus(tmp_path / "file.jsonl")) == [f"{STORY}\n\n{CLEAN}"]


def test_files_and_texts_in_memory_make_one_corpus(clean, dirty):
    corpus = tokbench.read_corpus([dirty, tokbench.Corpus.from_texts([STORY, "续 "]), dirty])
    assert clean(corpus).text == f"{CLEAN}\n续\n\n完\n"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["-o", "dirty.txt"], "never overwritten"),
        (["-o", "old.txt", "--rejects", "dirty.txt"], "never overwritten"),
        (["-o", "old.txt", "--rejects", "old.txt"], "one file"),
        (["-o", "out.csv"], ".jsonl"),
        (["-o", "out.parquet"], ".jsonl"),
        (["-o", "out.json.gz"], ".jsonl"),
        (["-o", "-"], ".jsonl"),
        (["-o", "new.txt", "--rejects", "rejects.txt", "--min-length", "999"], "Nothing is left"),
    ],
)
def test_a_refusal_leaves_everything_as_it_was(cli, dirty, tmp_path, arguments, words):
    (tmp_path / "old.txt").write_bytes(b"old")
    assert cli("clean", "dirty.txt", *arguments).failed_with(words)
    after = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    assert after == {"dirty.txt": DIRTY.encode(), "old.txt": b"old"}


def test_a_damaged_byte_far_into_a_text_names_its_line(cli, tmp_path):
    (tmp_path / "bad.txt").write_bytes(f"{STORY}\n".encode() * 12_000 + b"\xff\n")
    assert cli("clean", "bad.txt", "-o", "out.txt").failed_with("bad.txt, line 12001")


def test_a_malformed_record_names_its_line(cli, tmp_path):
    (tmp_path / "bad.jsonl").write_bytes(b'{"text": "a"}\n{"text": \n')
    assert cli("clean", "bad.jsonl", "-o", "out.jsonl").failed_with("bad.jsonl", "line 2")


@pytest.fixture(scope="module")
def long_text(tmp_path_factory):
    """Site lines, tags, notes and far-apart duplicates, enough for a few dozen small chunks."""
    chance = random.Random(0)
    parts = []
    for n in range(600):
        parts += [f"第{n}章 风起\n本章字数:{n}", f"\u3000{chance.randrange(400)}{STORY * 3}\n\n"]
        parts += chance.choices(["<b>x</b>\n\n\n\n<b>y</b> ", "注：\n\n甲\n\n乙", "※※※\n"], k=2)
    path = tmp_path_factory.mktemp("long") / "long.txt"
    path.write_bytes("\n\n".join(parts).encode())
    return path


@pytest.mark.parametrize("rules", [{}, {"drop_from": "^注", "drop_until": "^第"}])
def test_cuts_and_workers_change_nothing(clean, long_text, monkeypatch, rules):
    whole = clean(long_text, **rules)
    assert whole.counts["duplicate"] > 200
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 8000)
    with tokbench.using(workers=1):
        paged = clean(long_text, **rules)
    with tokbench.using(workers=2):
        assert clean(long_text, **rules) == paged
    assert paged.text == whole.text


@pytest.mark.parametrize("documents", [None, "paragraph"])
def test_prose_keeps_its_blank_lines_in_records(tmp_path, monkeypatch, documents):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 2000)
    book = "\n".join(f"{n}{STORY}\n" + "好。\n" * (n % 2) for n in range(100))
    (tmp_path / "book.txt").write_bytes(book.encode())
    report = tokbench.clean(tmp_path / "book.txt", tmp_path / "out.jsonl", documents=documents)
    records = list(tokbench.read_corpus(tmp_path / "out.jsonl"))
    assert (len(records), "".join(records), report.origins) == (100, book, {"prose": 1})
    assert tokbench.clean(tmp_path / "out.jsonl", tmp_path / "back.txt").counts == {}
    assert read_text(tmp_path / "back.txt") == book


def test_a_run_keeps_the_blank_lines_of_text_beside_records(cli, tmp_path):
    book = "\n".join(f"{n}{STORY}\n" for n in range(100))
    (tmp_path / "mixed").mkdir()
    (tmp_path / "mixed" / "a.txt").write_bytes(book.encode())
    (tmp_path / "mixed" / "b.jsonl").write_bytes(b'{"text": "a record"}\n')
    assert cli("run", "mixed", "--clean", "--kind", "char").code == 0
    assert "".join(tokbench.read_corpus(tmp_path / "data" / "mixed.clean.jsonl")) == book + "a record"


def test_a_cluster_gives_the_local_result(clean, long_text, monkeypatch):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 30_000)
    with tokbench.using(workers=1):
        local = clean(long_text)
    settings = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
    }
    with (
        distributed.LocalCluster(**settings, processes=False, protocol="tcp://") as cluster,
        tokbench.using(scheduler=cluster.scheduler_address),
    ):
        assert clean(long_text) == local


def test_code_stays_whole_in_a_record(tmp_path):
    code = "def first():\n    a = 1\n\n    return a\n\n\ndef second():\n    pass\n"
    (tmp_path / "a.py").write_bytes(code.encode())
    tokbench.clean(tmp_path / "a.py", tmp_path / "out.jsonl")
    assert list(tokbench.read_corpus(tmp_path / "out.jsonl")) == [code]


def test_chats_that_differ_only_in_a_tool_call_are_not_duplicates(clean):
    asked = {"role": "user", "content": "What will the weather be like tomorrow, where I live? Look it up."}
    chats = [{"messages": [asked, {"role": "assistant", "tool_calls": [{"city": city}]}]} for city in "AB"]
    assert clean([*chats, chats[0] | {"id": 3}]).records == chats
