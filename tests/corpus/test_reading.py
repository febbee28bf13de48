import bz2
import csv
import gzip
import io
import json
import lzma
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tokbench
from tokbench import TokbenchError, read_corpus
from tokbench.corpus import decoding, read_entries, read_lines, read_text, records, shards
from tokbench.corpus.sources import zstd

SIMPLIFIED = ["天气很好，我们一起去花园里看书。\n", "　　她说：“这本书写得真好。”\n", "第三行 with English\n"]
TRADITIONAL = ["天氣很好，我們一起去花園裡看書。\n", "她說：「這本書寫得真好。」\n"]
JAPANESE = ["今日はとても良い天気ですね。\n", "私たちは庭で本を読みます。\n"]
WESTERN = ["It’s a naïve café, she said – “truly”.\n", "The price is 5 € for one crème brûlée.\n"]
ROWS = ["第一行，有逗号, and a comma", 'a "quoted" word', "two\nlines", "末行"]


@pytest.fixture
def write(tmp_path):
    def write(data, name="corpus.txt"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data if isinstance(data, bytes) else data.encode())
        return path

    return write


def refusal(*arguments, **options):
    with pytest.raises(TokbenchError) as error:
        list(read_corpus(*arguments, **options))
    return str(error.value)


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r", "\r\r\n", "\n\n \u3000\n\xa0\n"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gb18030"])
def test_every_form_of_a_text_gives_the_same_documents(write, encoding, line_end):
    path = write("".join(SIMPLIFIED).replace("\n", line_end).encode(encoding))
    assert list(read_corpus(path)) == SIMPLIFIED


@pytest.mark.parametrize(
    ("lines", "encoding"),
    [(TRADITIONAL, "big5"), (JAPANESE, "shift_jis"), (WESTERN, "cp1252"), (WESTERN, "utf-16-le")],
)
def test_other_encodings_are_detected(write, lines, encoding):
    assert list(read_corpus(write("".join(lines).encode(encoding)))) == lines


@pytest.mark.parametrize(("language", "encoding"), [("kor", "cp949"), ("rus", "cp1251"), ("deu", "cp1252")])
def test_other_languages_are_not_forced_into_a_likely_encoding(shared, write, language, encoding):
    data = shared(f"parallel/ntrex/{language}.txt").read_text("utf-8").encode(encoding, "ignore")
    assert read_text(write(data)) == data.decode(encoding)


def test_each_form_of_the_novel_trains_the_same_tokenizer(novel, write):
    other = write(
        gzip.compress(novel.read_text("utf-8-sig").replace("\n", "\r\n").encode("gb18030")), "a.txt.gz"
    )
    for kind in ("char", "bpe"):
        assert tokbench.train(kind, other, 6000).fingerprint == tokbench.train(kind, novel, 6000).fingerprint


@pytest.mark.parametrize(("ending", "packer"), [("gz", gzip), ("bz2", bz2), ("xz", lzma), ("zst", zstd)])
def test_packed_files(write, ending, packer):
    packed = packer.compress("".join(SIMPLIFIED).encode())
    assert list(read_corpus(write(packed * 2, f"a.txt.{ending}"))) == SIMPLIFIED * 2
    assert "cut short" in refusal(write(packed[:-9], f"short.txt.{ending}"))


@given(st.text("a天 \u3000\r\n\u2028\x85\f", max_size=40), st.sampled_from(["utf-8", "gb18030", "utf-16"]))
def test_where_shards_are_cut_changes_nothing(tmp_path_factory, text, encoding):
    path = tmp_path_factory.getbasetemp() / "cuts.txt"
    path.write_bytes(f"x{text}".encode(encoding))
    whole = f"x{text}".replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(decoding, "CHUNK_BYTES", 3)
        patch.setattr("tokbench.corpus.lines.CHUNK_BYTES", 3)
        patch.setattr(shards, "CHUNK_BYTES", 3)
        assert read_text(path, encoding) == whole
        assert list(read_corpus(path, encoding=encoding)) == [
            s for s in io.StringIO(whole, "\n") if s.strip()
        ]
        assert "".join(read_corpus(path, encoding=encoding, documents="paragraph")) == whole


def test_document_modes(write):
    path = write("\n一\n二\n\n\n三\n")
    assert list(read_corpus(path, documents="paragraph")) == ["一\n二\n\n\n", "三\n"]
    assert list(read_corpus(path, documents="file")) == ["\n一\n二\n\n\n三\n"]
    assert list(read_lines(path)) == ["", "一", "二", "", "", "三"]
    assert "line, paragraph, file" in refusal(path, documents="page")


def test_a_bom_does_not_cost_a_list_its_first_word(write):
    assert read_entries(write("的\r\n 了 \r\n\r\n".encode("utf-8-sig"))) == ["的", "了"]


def test_text_after_a_long_ascii_beginning(write):
    start = b"plain ascii line\n" * 100_000
    assert list(read_corpus(write(start + "天气\n".encode())))[-1] == "天气\n"
    path = write(start + "天气\n".encode("gb18030"))
    assert all(word in refusal(path) for word in ("corpus.txt", "line 100001", str(len(start)), "--encoding"))
    assert list(read_corpus(path, encoding="GB18030"))[-1] == "天气\n"


@pytest.mark.parametrize("repeats", [1, 500])
@pytest.mark.parametrize("damage", [b"\xff", b"\xe9", b"\xa1"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("lines", [SIMPLIFIED, WESTERN])
def test_a_damaged_byte_in_utf8_is_an_error_with_its_place(write, lines, pack, damage, repeats):
    first = lines[0].encode()
    message = refusal(write(pack(first + damage + "".join(lines * repeats).encode())))
    assert f"line 2 (byte offset {len(first)})" in message


def test_damaged_gb18030_is_never_garbled(write, sample):
    data = sample.read_text("utf-8").encode("gb18030")
    cut = data.index(b"\n", 3000) + 1
    path = write(data[:cut] + b"\xff" + data[cut:])
    assert f"byte offset {cut}): these bytes are not gb18030" in refusal(path)


def test_damage_at_the_start_is_never_garbled(write, sample):
    path = write(b"\xff" + sample.read_text("utf-8").encode("gb18030"))
    assert "--encoding" in refusal(path)


def test_the_euro_of_windows_code_pages(write):
    big5 = "".join(TRADITIONAL * 20) + "約翰‧史密斯付了€5～6。\n"
    assert read_text(write(big5.encode("cp950"))) == big5
    gbk = "".join(SIMPLIFIED * 20)
    assert read_text(write(gbk.encode("gbk") + b"5\x80")) == gbk + "5€"
    assert "--encoding" in refusal(write("".join(f"€{line}" for line in TRADITIONAL * 20).encode("cp950")))


@pytest.mark.parametrize(
    ("lines", "encoding", "name", "count"),
    [
        *[(SIMPLIFIED, "gbk", "gb18030", count) for count in (1, 2, 5, 30)],
        *[(TRADITIONAL, "big5", "cp950", count) for count in (1, 2, 5, 30)],
        *[(WESTERN, "cp1252", "cp1252", count) for count in (2, 30)],
    ],
)
def test_english_with_a_few_other_lines(write, caplog, lines, encoding, name, count):
    text = [f"This is line {number} of a long report on the weather.\n" for number in range(400)]
    for index in range(count):
        text.insert(399 - 13 * index, lines[index % len(lines)])
    assert read_text(write("".join(text).encode(encoding))) == "".join(text)
    assert f"corpus.txt as {name}" in caplog.text


def test_a_folder_gets_one_note_for_each_encoding_but_utf8(write, caplog):
    for number, encoding in enumerate(["utf-8", "gbk", "gbk", "gbk"]):
        path = write("".join(SIMPLIFIED).encode(encoding), f"book/{number}.txt")
    list(read_corpus(path.parent))
    (note,) = caplog.messages
    assert "1.txt and 2 more as gb18030" in note


@pytest.mark.parametrize("repeats", [5, 20_000])
@pytest.mark.parametrize("encoding", ["utf-8", "gb18030", "utf-16"])
def test_a_book_cut_in_its_last_character_is_read_up_to_there(write, caplog, encoding, repeats):
    text = "".join(SIMPLIFIED * repeats) + "全书"
    corpus = read_corpus(write(f"{text}完".encode(encoding)[:-1]))
    assert "".join(corpus) == "".join(corpus) == text
    assert caplog.text.count("ends in the middle of a character") == 1


def test_a_bad_last_byte_is_still_an_error(write):
    assert "line 4" in refusal(write("".join(SIMPLIFIED).encode() + b"\xff"))


def test_zstd_with_a_long_window(write):
    options = {zstd.CompressionParameter.window_log: 31}
    packer = zstd.ZstdCompressor(options=options)  # As a stream, so that the window isn't cut to the size.
    path = write(packer.compress("".join(SIMPLIFIED).encode()) + packer.flush(), "a.txt.zst")
    with pytest.raises(zstd.ZstdError):
        zstd.decompress(path.read_bytes())
    assert list(read_corpus(path)) == SIMPLIFIED


@pytest.mark.parametrize("format", ["gztar", "zip"])
def test_archives_are_refused(tmp_path, write, sample, format):
    folder = write(sample.read_bytes(), "book/a.txt").parent
    assert "Unpack it" in refusal(shutil.make_archive(tmp_path / "book", format, folder))


def test_a_table_saved_as_txt_is_known_by_its_field(write, caplog):
    path = write("编号\t内容\r\n1\t天气很好\r\n".encode("utf-16"))
    assert tokbench.train("char", path, field="内容").tokens[:-2] == sorted("天气很好")
    assert len(list(read_corpus(path, field="body"))) == 2
    assert "read as plain text" in caplog.text


@pytest.mark.parametrize(
    ("data", "words"),
    [(b"", "empty"), (b" \n\n", "empty"), (bytes(range(256)) * 9, "binary"), (bytes(99), "binary")],
)
def test_empty_and_binary_files(write, data, words):
    assert words in refusal(write(data))


def test_missing_file_and_unknown_encoding(tmp_path, write):
    assert "No file or folder" in refusal(tmp_path / "absent.txt")
    assert "gb18030" in refusal(write("a"), encoding="hex")


def test_folders_and_globs_are_read_in_natural_order(tmp_path, write):
    for name in ("第10回.txt", "第2回.txt", "第三回.txt", "sub/x.txt", ".hidden"):
        write(f"{name}\n", f"book [1]/{name}")
    write(bytes(range(256)), "book [1]/cover.jpg")
    assert list(read_corpus(tmp_path / "book [1]")) == [
        "sub/x.txt\n",
        "第2回.txt\n",
        "第三回.txt\n",
        "第10回.txt\n",
    ]
    assert list(read_corpus(tmp_path / "book [1]" / "第?回.txt")) == ["第2回.txt\n", "第三回.txt\n"]


@pytest.mark.parametrize("place", ["book", "book/*", "book/**", "book/**/*", "book/**/*.txt"])
def test_links_lead_to_each_file_once(tmp_path, write, place):
    for name in ("book/1.txt", "book/part/2.txt", "extra/3.txt", "outside.txt"):
        write(f"{name}\n", name)
    links = {"book/same": "book/part", "book/up": ".", "book/part/up": "book", "book/x": "extra"}
    for link, target in (links | {"book/again.txt": "book/1.txt", "extra/back": "book/part"}).items():
        (tmp_path / link).symlink_to(tmp_path / target)
    assert list(read_corpus(tmp_path / place)) == ["book/1.txt\n", "book/part/2.txt\n", "extra/3.txt\n"]


def test_json_lines_and_arrays(write):
    rows = [{"id": float("nan"), "Text": row} for row in [*ROWS, None, " "]]
    lines = "\r\n\r\n".join(json.dumps(row, ensure_ascii=False) for row in rows)
    assert list(read_corpus(write(lines.encode("utf-8-sig"), "a.JSONL"))) == ROWS
    assert list(read_corpus(write(json.dumps(rows, indent=1), "a.json"))) == ROWS
    assert list(read_corpus(write(json.dumps(rows), "b.json"))) == ROWS
    assert list(read_corpus(write(json.dumps(rows[0], indent=1), "c.json"))) == ROWS[:1]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ('{"text": "a', "malformed JSON"),
        ('{"title": "a", "body": "b"}', "--field: title, body"),
        ('{"text": 5}', "not text"),
        ('{"text": "\\ud800"}', "surrogate"),
        ("[" * 100_000, f"limit of {records.DEEPEST_NESTING}"),
    ],
    ids=["cut", "column", "number", "surrogate", "deep"],
)
def test_a_bad_json_line_is_named(write, line, words):
    message = refusal(write('{"text": "a good line"}\n' * 60_000 + line + "\n", "a.jsonl"))
    assert "line 60001" in message
    assert words in message


def test_limits_are_refused(write, monkeypatch):
    monkeypatch.setattr(records, "LONGEST_RECORD", 1 << 20)
    assert "limit of 1 MiB" in refusal(write(json.dumps({"text": "a" * 2**21}), "a.jsonl"))
    assert "line 2" in refusal(write("text\n" + "a" * 2**21, "a.csv"))


@pytest.mark.parametrize("above", ["", "My export\r\n\r\n", "sep=;\r\n"])
@pytest.mark.parametrize(("separator", "ending"), [(",", "csv"), (";", "csv"), ("\t", "csv"), ("\t", "tsv")])
def test_tables(write, separator, ending, above):
    table = io.StringIO()
    csv.writer(table, delimiter=separator).writerows([["id", " TEXT"], *enumerate(ROWS), [], ["", ""]])
    path = write((above + table.getvalue()).encode("gb18030"), f"a.{ending}")
    assert list(read_corpus(path)) == ROWS
    assert list(read_corpus(path, field="id")) == ["0", "1", "2", "3"]


def test_quotes_in_an_unquoted_tsv_are_text(write):
    assert list(read_corpus(write('text\tn\n"Go," he said.\t1\n"Open\t2\n', "a.tsv"))) == [
        '"Go," he said.',
        '"Open',
    ]


def test_a_tsv_that_is_saved_again_is_judged_again(write):
    assert list(read_corpus(write('text\tn\n"Go," he said.\t1\n', "a.tsv"))) == ['"Go," he said.']
    assert list(read_corpus(write('text\tn\n"""Go,"" he said."\t1\n', "a.tsv"))) == ['"Go," he said.']


@pytest.mark.parametrize("row", ["{}\t1", "1\t{}", "{}"])
def test_quotes_that_would_join_whole_rows_of_a_tsv_are_text_with_a_note(write, row, caplog):
    texts = ['"I shall go,', "and not come back.", 'Farewell!"']
    path = write("".join(row.format(text) + "\n" for text in ["text", *texts]), "a.tsv")
    corpus = read_corpus(path)
    assert list(corpus) == list(corpus) == texts
    assert caplog.text.count("a.tsv is a whole row") == 1


@pytest.mark.parametrize(
    "rows",
    [
        [["text"], ["First line\nsecond line"], ['He said "hi"']],
        [["id", "text"], ["1", 'if x:\n\treturn "a"']],
    ],
)
def test_a_doubled_quote_shows_that_a_tsv_is_quoted(write, rows):
    table = io.StringIO()
    csv.writer(table, dialect="excel-tab").writerows(rows)
    assert list(read_corpus(write(table.getvalue(), "a.tsv"))) == [row[-1] for row in rows[1:]]


def test_spaces_after_separators_are_text_unless_the_header_has_them(write):
    assert list(read_corpus(write('id, text\n1, "a, b"\n2, c\n', "a.csv"))) == ["a, b", "c"]
    assert list(read_corpus(write("id,text\n1,  indented\n", "a.csv"))) == ["  indented"]


def test_bad_tables(write):
    assert "--field: title, body" in refusal(write("title;body\na;b\n", "a.csv"))
    assert "line 3" in refusal(write("id,text\n1,a\n2,b,c\n", "a.csv"))
    assert "line 2" in refusal(write('id,text\n1,"never closed\n2,b\n', "a.csv"))


def test_parquet(tmp_path, write):
    pyarrow.parquet.write_table(pyarrow.table({"n": range(5), "TEXT": [*ROWS, None]}), tmp_path / "a.parquet")
    assert list(read_corpus(tmp_path / "a.parquet")) == ROWS
    assert "n, TEXT" in refusal(tmp_path / "a.parquet", field="body")
    assert "not a readable Parquet" in refusal(write("PAR1 and no more", "b.parquet"))


@pytest.mark.parametrize(
    "data",
    ["天气很好\n".encode("gb18030"), gzip.compress('{"text": "天气很好\\n"}'.encode())],
    ids=["text", "jsonl"],
)
def test_standard_input(cli, tmp_path, data):
    assert cli("train", "char", "-", "-o", "m", stdin=data).code == 0
    assert tokbench.load(tmp_path / "m").tokens[:-2] == sorted("天气很好\n")


def test_a_url_is_downloaded_once(tmp_path, write, monkeypatch):
    write(lzma.compress("".join(SIMPLIFIED).encode()), "site/书.txt.xz")
    monkeypatch.chdir(tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory="site")) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/%E4%B9%A6.txt.xz"
        assert "404" in refusal(url + ".gz")
        assert list(read_corpus(url)) == SIMPLIFIED
        server.shutdown()
    assert list(read_corpus(url)) == SIMPLIFIED
    assert len(list((tmp_path / "data" / "downloads").iterdir())) == 1


def test_a_file_of_one_long_line_is_cut_for_training(write):
    corpus = read_corpus(write("天地玄黄" * 300_000))
    parts = list(corpus.cut(1 << 20))
    assert (len(list(corpus)), len(parts)) == (1, 4)
    assert "".join(parts) == "天地玄黄" * 300_000
