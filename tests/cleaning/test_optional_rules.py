import random
import re

import pytest

from tokbench import TokbenchError

STORY = (
    "那一日宝玉走到园中，只见落花满地，池水生寒，便在山石上坐了半晌，想起旧年的许多事来，不觉滴下泪。"
    "忽听背后有人叫他，回头看时，却是袭人拿着斗篷寻来了。"
)


@pytest.mark.parametrize(
    ("rules", "given", "wanted"),
    [
        ({"normalize": "nfkc"}, "ＡＢ，①e\u0301", "AB,1é"),
        ({"convert": "simplified"}, "紅樓夢裡的乾隆", "红楼梦里的乾隆"),
        ({"convert": "traditional"}, "邻里说头发很干净", "鄰里說頭髮很乾淨"),
        ({"lowercase": True}, "The ÉTÉ", "the été"),
        ({"letters_only": True, "lowercase": True}, "“It's 1895,” 他说。", "it s 他说"),
        ({"no_punctuation": True}, "天气，很好。 Don't--go, 1+1", "天气很好 Dont go 1+1"),
        ({"no_punctuation": True}, "コーヒー、2杯", "コーヒー2杯"),
        ({"min_length": 4}, "三个字\n四个字了\nabc", "四个字了"),
    ],
)
def test_each_rule(clean, rules, given, wanted):
    cleaned = clean(given + "\n", **rules)
    assert cleaned.text == wanted + "\n"
    assert {name.replace("_", "-") for name in rules} <= cleaned.counts.keys()


def test_least_length_spares_the_end_of_a_wrapped_paragraph(clean):
    text = "The ferry had not run since the flood, and so the two of them walked\nhome.\n"
    assert clean(text + "\nNo.\n", min_length=10).text == text


def test_duplicates_are_found_before_punctuation_goes(clean):
    assert clean(f"{STORY}\n短句。\n{STORY}\n", no_punctuation=True).dropped("duplicate") == [STORY]


def test_near_duplicates(clean):
    variant, other = STORY.replace("袭人", "麝月"), STORY[:20] + STORY[::-1][:50] + "。"
    text = f"{STORY}\n{variant}\n{other}\n"
    assert clean(text).text == text
    cleaned = clean(text, near_duplicates=True)
    assert (cleaned.text, cleaned.dropped("near-duplicate")) == (f"{STORY}\n{other}\n", [variant])
    assert len(clean([{"text": t} for t in (STORY, variant, other)], near_duplicates=True).records) == 2


def test_near_duplicates_are_found_among_records_that_share_a_template(clean):
    chance = random.Random(0)
    answers = ["".join(chr(chance.randrange(0x4E00, 0x9000)) for _ in range(60)) for _ in range(1000)]
    records = [{"text": STORY + answer} for answer in answers]
    variants = [{"text": record["text"] + "完"} for record in records]
    assert clean(records + variants, near_duplicates=True).records == records


def test_a_paragraph_of_a_dropped_record_stays_elsewhere(clean):
    body = "".join(map(chr, range(0x4E00, 0x5200))) + "。"
    texts = [body, f"{body}\n{STORY}", STORY]
    cleaned = clean([{"text": text} for text in texts], near_duplicates=True)
    assert cleaned.records == [{"text": body}, {"text": STORY}]


def test_notes_go_up_to_the_next_heading(clean, caplog):
    text = "第一回 甲\n\n正文。\n\n\u3000※ ※ ※\n\n注一。\n\n第二回 乙\n\n正文。\n\n※ ※ ※\n注二。\n"
    cleaned = clean(text, drop_from="^※ ※ ※", drop_until="^第.+回")
    assert cleaned.text == "第一回 甲\n\n正文。\n\n第二回 乙\n\n正文。\n"
    assert cleaned.dropped("drop-block") == ["\u3000※ ※ ※\n\n注一。", "※ ※ ※\n注二。"]
    assert "ran to the end" in caplog.text


def test_a_block_ends_with_its_record(clean):
    cleaned = clean([{"text": "甲\n注：\n乙"}, {"text": "丙"}], drop_from="^注", drop_until="^第")
    assert cleaned.records == [{"text": "甲"}, {"text": "丙"}]


def test_one_pattern_can_open_and_close_a_block(clean):
    assert clean("甲\n[注]\n乙\n[注]\n丙\n", drop_from="注", drop_until="注").text == "甲\n"


@pytest.mark.parametrize(
    ("rules", "words"),
    [
        ({"lower": True}, "lowercase"),
        ({"normalize": "NFX"}, "NFKC"),
        ({"convert": "pinyin"}, "simplified"),
        ({"min_length": -1}, "--min-length"),
        ({"drop_from": "※"}, "--drop-until is missing"),
        ({"drop_from": "* * *", "drop_until": "x"}, "backslash"),
        ({"min_length": 99}, "Nothing is left"),
    ],
)
def test_mistakes_are_named(clean, rules, words):
    with pytest.raises(TokbenchError, match=re.escape(words)):
        clean("天气很好。\n", **rules)


def test_a_value_is_checked_against_its_type(clean):
    assert clean("Ab\n", lowercase="no").text == "Ab\n"
    with pytest.raises(TokbenchError, match="true or false"):
        clean("Ab\n", lowercase="perhaps")
