import io
import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len
from rich.console import Console

import tokbench
from tokbench.report.columns import lay_out_columns, shorten_apart
from tokbench.report.segments import SegmentView
from tokbench.report.segments_html import lay_out_segments

KINDS = ["byte", "char", "word", "sp-bpe", "sp-word", "hf-bpe", "hf-wordpiece"]


def drawn(segmentation, width=80, **options):
    console = Console(file=io.StringIO(), width=width)
    console.print(SegmentView(segmentation, **options))
    return console.file.getvalue()


def marks(tokenizer, text):
    (row,) = tokbench.segment(text, [tokenizer]).rows
    return [(mark.kind, text[mark.start : mark.end], mark.becomes) for mark in row.marks]


@given(
    text=st.text(st.sampled_from("宝玉笑道的，a b\n▁\ue000龘😀") | st.characters(codec="utf-8"), max_size=30)
)
def test_any_text_is_shown_whole_and_fits(trained, text):
    segmentation = tokbench.segment(text, {kind: trained(kind) for kind in KINDS})
    assert "".join(text[column.start : column.end] for column in lay_out_columns(segmentation)) == text
    for row in segmentation.rows:
        assert row.ids == trained(row.name).encode(text)
        assert row.round_trip == (trained(row.name).decode(row.ids) == text)
        kinds = {mark.kind for mark in row.marks}
        assert not (row.round_trip and kinds & {"dropped", "altered"})
        assert row.round_trip or kinds & {"unknown", "dropped", "altered"}
    assert max(map(cell_len, drawn(segmentation, 140, ids=True).split("\n"))) <= 140


def test_disagreements_are_the_stretches_between_shared_cuts(trained):
    assert tokbench.segment("宝玉。", [trained("sp-bpe"), trained("char")]).disagreements == [(0, 2)]
    assert tokbench.segment("宝玉。", [trained("sp-bpe"), trained("sp-bpe")]).disagreements == []
    assert tokbench.segment("a宝b", [trained("byte"), trained("char")]).disagreements == [(1, 2)]


def test_rows_line_up_and_read_without_colour(trained):
    segmentation = tokbench.segment("宝玉 a龘", {"子词": trained("sp-bpe"), "char": trained("char")})
    assert drawn(segmentation).splitlines()[:5] == [
        "子词   |宝 玉|␣ a|龘      |",
        "                  E9|BE|98",
        "char   |宝|玉|␣|a|龘      |",
        "                  unknown",
        "differ  ^^ ^^ ^ ^ ^^^^^^^^",
    ]


def test_long_text_wraps_with_the_same_characters_in_every_row(trained, sample):
    text = sample.read_text("utf-8")[:600]
    lines = drawn(tokbench.segment(text, {"A": trained("sp-bpe"), "B": trained("char")}), 60).splitlines()
    first, second = (
        [line[7:].replace("|", " ").rstrip() for line in lines if line[:1] == name][:-1] for name in "AB"
    )
    assert first == second
    assert "".join(first).replace(" ", "") == text.replace("\n", "↵").replace(" ", "␣")
    assert max(map(cell_len, lines)) <= 60


def test_losses_are_named(trained, sample):
    normalising = tokbench.train("sp-bpe", sample, vocab_size=2500, normalization_rule_name="nfkc")
    assert marks(normalising, "宝玉，") == [("altered", "，", ",")]
    assert marks(trained("char"), "宝龘") == [("unknown", "龘", "<|unk|>")]
    assert marks(trained("word"), "the of  the\n") == [
        ("implied", " ", ""),
        ("dropped", "  ", ""),
        ("dropped", "\n", ""),
    ]
    assert marks(trained("hf-wordpiece"), "宝玉 的。") == [
        ("altered", "玉", " 玉"),
        ("implied", " ", ""),
        ("altered", "。", " 。"),
    ]
    assert marks(trained("sp-bpe"), "the▁cat 龘\ue000") == []


def test_other_libraries_tokenizers(hub):
    assert marks(hub("google-t5/t5-small"), "the cat") == []
    assert marks(hub("google-t5/t5-small"), " the cat") == [("altered", " the", "the")]
    assert marks(hub("google-t5/t5-small"), "红楼梦") == [("unknown", "红楼梦", "<unk>")]
    assert marks(hub("FacebookAI/xlm-roberta-base"), "红") == [("added", "红", "▁")]
    shown = drawn(tokbench.segment("红", [hub("openai-community/gpt2")]))
    assert shown.count("红") == 1 and "E7|BA|A2" in shown and "\ufffd" not in shown


def test_long_names_can_be_told_apart():
    names = ["hongloumeng-sp-bpe-8000-clean", "hongloumeng-char-8000-clean", "bert-base-multilingual", "bpe"]
    assert shorten_apart(names, 13) == ["…sp-bpe…", "…char…", "bert-b…ingual", "bpe"]
    assert shorten_apart(["a" * 20 + letter + "a" * 20 for letter in "xy"], 8) == ["1 aa…aa", "2 aa…aa"]


def test_text_stays_text(trained):
    text = "\x1b[31m[red]</span><script>\u202e"
    segmentation = tokbench.segment(text, {"<b>\x1b": trained("char"), "w": trained("word")})
    assert not re.search("[\x1b\u202e]", drawn(segmentation, decoded=True))
    html = lay_out_segments(tokbench.segment("<script>", {"<b>": trained("word")})).__html__()
    assert "<script" not in html and "<b>" not in html and "&lt;script&gt;" in html


@pytest.fixture
def models(trained, tmp_path):
    return [word for kind in ("sp-bpe", "char") for word in ("-t", trained(kind).save(tmp_path / kind))]


def test_text_comes_from_an_argument_a_file_or_a_pipe(cli, models, tmp_path):
    text = "宝玉笑道：林妹妹来了，快请进来坐！\n\n黛玉听了。\n"
    (tmp_path / "text.txt").write_bytes(text.replace("\n", "\r\n").encode("gb18030"))
    given = cli("segment", text, *models).out
    assert "|宝 玉" in given and "✓ round trip" in given
    assert cli("segment", "--file", "text.txt", *models).out == given
    assert cli("segment", *models, stdin=text.encode()).out == given


def test_json_and_explain(cli, models, trained):
    result = json.loads(cli("segment", "宝玉", *models, "--json", "--explain").out)
    assert (
        result["tokenizers"][0]["ids"]
        == result["merges"]["sp-bpe"]["ids"]
        == trained("sp-bpe").encode("宝玉")
    )
    assert result["disagreements"] == [{"start": 0, "end": 2}]
    explained = cli("segment", "宝玉", *models, "--explain")
    assert "宝 + 玉" in explained.out and "no merges to replay for char" in explained.err


def test_mistakes(cli, models):
    assert cli("segment", "宝玉").failed_with("-t")
    assert cli("segment", "宝玉", "--file", "x", *models).failed_with("not both")
    assert cli("segment", "宝玉", *models[2:], "--explain").failed_with("no merges", "sp-bpe")
    assert cli("segment", "a" * 1_000_001, *models).failed_with("1,000,000", "compare")
    assert cli("segment", "\udce9", *models).failed_with("surrogate")
