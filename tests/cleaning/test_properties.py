"""Any mixture of troublesome fragments."""

import re

from hypothesis import given
from hypothesis import strategies as st

from tokbench.cleaning.changes import Changes
from tokbench.cleaning.rules import apply_rules, find_affected, load_default_rules

SENTENCE = "那一日他走到园中，只见落花满地，池水生寒，便在山石上坐了半晌，不觉滴下泪。"
FRAGMENTS = [
    *["\n"] * 8,
    *["\n\n"] * 4,
    *" \t\r\xa0\u3000\u200b\u200d\ufeff\x00<>&;`。，天a1…|#{İ",
    *[
        "    ",
        "\xa0" * 4,
        "\u3000\u3000",
        "<b>",
        "</b>",
        "<br>",
        "<p>",
        "<!--",
        "-->",
        "&amp;",
        "amp;",
        "&lt;",
    ],
    *["&gt;", "&nbsp;", "&#10;", "&#13;", "lt;", "b", "```\n", '"""', "x = ", "※ ※ ※", "-----", "* * *"],
    *["第1章 风起\n", "本章字数:12\n", "本章字数:345\n", "Page 3\n", "鄰里", "后", "e\u0301"],
    *[SENTENCE, SENTENCE + "\n", SENTENCE * 3],
    "the two of them walked the long way round by the mill, and talked of\n",
]
texts = st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=2), max_size=40).map("".join)
dense_texts = st.lists(st.sampled_from(FRAGMENTS), min_size=15, max_size=60).map("".join)
options = st.fixed_dictionaries(
    {},
    optional={
        "normalize": st.sampled_from(["NFKC", "NFD"]),
        "convert": st.sampled_from(["simplified", "traditional"]),
        "min_length": st.just(3),
        **dict.fromkeys(["lowercase", "letters_only", "no_punctuation", "near_duplicates"], st.booleans()),
    },
)
LAST = "\n\nthe end\n"


def han(text):
    return len(re.findall("[\u4e00-\u9fff]", text))


@given(texts | dense_texts, st.sampled_from([None, True]))
def test_every_han_character_is_kept_or_among_the_rejects(clean, text, web):
    cleaned = clean(text + LAST, settles=False, web=web)
    dropped = sum(han(reject["text"]) - han(reject.get("became", "")) for reject in cleaned.rejects)
    assert han(cleaned.text) + dropped == han(text)


@given(st.lists(texts | dense_texts, max_size=4))
def test_records_keep_their_order_and_fields(clean, documents):
    records = [{"id": number, "text": text} for number, text in enumerate([*documents, LAST])]
    cleaned = clean(records, settles=False)
    kept = [record["id"] for record in cleaned.records]
    dropped = [reject["record"]["id"] for reject in cleaned.rejects if "record" in reject]
    assert kept == [number for number in range(len(documents) + 1) if number not in dropped]


@given(st.lists(texts, max_size=5))
def test_searching_texts_together_misses_no_change(documents):
    rules = load_default_rules()
    changed = {n for n, text in enumerate(documents) if text and apply_rules(rules, text, Changes()) != text}
    assert changed <= find_affected(rules, documents)


@given(texts | dense_texts, options)
def test_optional_rules_leave_plain_words_alone(clean, text, rules):
    assert clean(text + LAST, settles=False, **rules).text.endswith("the end\n")


@given(texts | dense_texts)
def test_a_file_with_code_loses_only_trailing_spaces(clean, text):
    text = "```\n" + text.replace("\r", "")
    kept = clean(text).text
    assert [line.rstrip(" \t") for line in kept.split("\n")] == [
        line.rstrip(" \t") for line in text.split("\n")
    ]
