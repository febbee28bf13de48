import csv
import json

import pyarrow
import pyarrow.parquet
import pytest

import tokbench
from tokbench import TokbenchError, read_corpus
from tokbench.corpus.records import Record
from tokbench.corpus.shards import split_source

MESSAGES = [{"role": "user", "content": "你好"}, {"role": "assistant", "content": "Hello"}]
ALPACA = {"instruction": "翻译", "input": "", "output": "Translate"}


@pytest.fixture
def save(tmp_path):
    def save(*rows, ending="jsonl"):
        path = tmp_path / f"rows.{ending}"
        if ending == "parquet":
            pyarrow.parquet.write_table(pyarrow.Table.from_pylist(list(rows)), path)
        elif ending == "csv":
            with path.open("w", encoding="utf-8", newline="") as file:
                csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])
        else:
            path.write_text("".join(json.dumps(row) + "\n" for row in rows))
        return path

    return save


@pytest.mark.parametrize("ending", ["jsonl", "parquet"])
@pytest.mark.parametrize(
    ("row", "field", "text"),
    [
        ({"q": "问", "id": 1, "a": "答"}, ["a", "Q"], "答\n问"),
        ({"paragraphs": ["床前明月光，", "疑是地上霜。"]}, "paragraphs", "床前明月光，\n疑是地上霜。"),
        ({"data": {"text": "正文", "id": 1}}, "data.text", "正文"),
        ({"data.text": "正文"}, "data.text", "正文"),
        ({"a": [{"b": {"c": ["一", "二"]}}, {"b": None}, {"b": {"c": ["三"]}}]}, "a.b.c", "一\n二\n三"),
        ({"messages": MESSAGES}, "messages.content", "你好\nHello"),
        ({"messages": MESSAGES}, None, "你好\nHello"),
        ({"system": "简答", "conversations": [{"from": "human", "value": "你好"}]}, None, "简答\n你好"),
        (ALPACA, None, "翻译\nTranslate"),
        (ALPACA | {"text": "whole"}, None, "whole"),
    ],
)
def test_fields(save, row, field, text, ending):
    assert list(read_corpus(save(row, ending=ending), field=field)) == [text]


def test_several_columns_of_a_table(save):
    path = save(ALPACA, ending="csv")
    assert list(read_corpus(path)) == ["翻译\nTranslate"]
    assert list(read_corpus(path, field=["output", "instruction"])) == ["Translate\n翻译"]


def test_the_flag_is_repeatable(cli, save, tmp_path):
    path = save({"q": "问", "a": "答", "id": "x"})
    assert cli("train", "char", path, "--field", "q", "--field", "a", "-o", "m").code == 0
    assert tokbench.load(tmp_path / "m").tokens[:-2] == sorted("问\n答")


def test_a_study_takes_a_list_of_fields(cli, save, tmp_path):
    save(*[{"q": f"第{n}问", "data": {"a": [f"答{n}"]}, "id": "x"} for n in range(50)])
    study = 'kinds = ["char"]\nclean = true\n[[corpora]]\npath = "rows.jsonl"\nfield = ["q", "data.a"]\n'
    (tmp_path / "study.toml").write_text(study)
    assert cli("run", "study.toml", "-o", "out").code == 0
    tokens = set(tokbench.load(next(tmp_path.rglob("char.model"))).tokens)
    assert tokens & set("问答x") == set("问答")


def test_tool_calls_and_images_hold_no_text(save):
    parts = [{"type": "image_url", "image_url": {"url": "a.png"}}, {"type": "text", "text": "这是什么"}]
    messages = [{"role": "user", "content": parts}, {"role": "assistant", "tool_calls": []}, MESSAGES[1]]
    assert list(read_corpus(save({"messages": messages}))) == ["这是什么\nHello"]


def test_a_record_may_lack_a_field_that_others_have(save):
    path = save({"q": "一"}, {"q": "二", "a": "三"}, {"a": []})
    assert list(read_corpus(path, field=["q", "a"])) == ["一", "二\n三"]


@pytest.mark.parametrize(
    ("row", "field", "message"),
    [
        (ALPACA, ["instruction", "ouput"], 'no record has the field "ouput"'),
        ({"data": {"body": "a"}, "id": 1}, "data.text", "line 1: .* --field: data.body, id"),
        ({"data": {"body": "a"}}, "data", "not text"),
        ({"instruction": "a", "response": "b"}, None, "--field: instruction, response"),
        ({"conversations": [{"human": "a", "bot": "b"}]}, None, "not text"),
        (ALPACA, 5, "a name or a list of names"),
    ],
)
def test_text_is_never_passed_over_silently(save, row, field, message):
    with pytest.raises(TokbenchError, match=message):
        list(read_corpus(save(row), field=field))


def test_a_lone_surrogate_in_another_field_does_no_harm(save):
    row = {"title": "cut \ud83d", "text": "😀 好"}
    corpus = read_corpus(save(row))
    assert list(corpus) == ["😀 好"]
    assert json.loads(Record(row).to_json().decode()) == row


def test_with_texts_changes_only_the_texts():
    record = Record({"id": 1, "messages": MESSAGES})
    changed = record.with_texts(["一", "二"])
    assert changed.value == {
        "id": 1,
        "messages": [{"role": "user", "content": "一"}, {"role": "assistant", "content": "二"}],
    }
    assert (changed.text, MESSAGES[0]["content"]) == ("一\n二", "你好")


@pytest.mark.parametrize(
    ("ending", "place"), [("jsonl", "line 3000"), ("csv", "line 3001"), ("parquet", "row 3000")]
)
def test_a_record_knows_its_place(save, ending, place):
    corpus = read_corpus(save(*[{"text": "a" * 500}] * 3000, ending=ending))
    *earlier, part = split_source(corpus.sources[0])
    *_, record = part.records()
    assert earlier
    assert part.place(record.line).endswith(f"rows.{ending}, {place}")


@pytest.mark.parametrize(
    ("row", "text"),
    [
        ({"text": None, "messages": MESSAGES}, "你好\nHello"),
        ({"messages": [{"role": "assistant", "content": "答", "reasoning_content": "想"}]}, "想\n答"),
        ({"messages": [{"role": "model", "parts": [{"text": "答"}]}]}, "答"),
        (ALPACA | {"history": [["问", "答"]]}, "问\n答\n翻译\nTranslate"),
        ({"prompt": "问", "completion": "答"}, "问\n答"),
    ],
)
def test_no_part_of_a_chat_is_passed_over(save, row, text):
    assert list(read_corpus(save(row))) == [text]


def test_joined_files_may_each_bring_a_bom(tmp_path):
    (tmp_path / "a.jsonl").write_bytes('{"text": "a"}\n'.encode("utf-8-sig") * 2)
    assert list(read_corpus(tmp_path / "a.jsonl")) == ["a", "a"]


def test_a_merged_table_gives_each_row_its_own_layout(save):
    path = save({"text": "文", "messages": None}, {"text": None, "messages": MESSAGES}, ending="parquet")
    assert list(read_corpus(path)) == ["文", "你好\nHello"]


def test_settings_in_a_folder_of_code_are_text(tmp_path):
    (tmp_path / "a.js").write_bytes(b"run();\n")
    (tmp_path / "package.json").write_bytes(b'{"name": "a"}\n')
    (tmp_path / "record.json").write_bytes(b'{"text": "b"}\n')
    assert list(read_corpus(tmp_path)) == ["run();\n", '{"name": "a"}\n', "b"]
