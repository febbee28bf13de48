"""What the default rules remove, and above all what they leave. The texts are model-written."""

import pytest

PROSE = [
    f"那一日{name}走到园中，只见落花满地，池水生寒，便在山石上坐了半晌，想起旧年的许多事来，不觉滴下泪。"
    for name in ("宝玉", "黛玉", "宝钗", "湘云", "探春")
]
WRAPPED = (
    "The ferry had not run since the flood, and so the two of them walked the\n"
    "long way round by the mill, talking of nothing in particular as they went.\n"
)
FULL_LINE = "she could not remember when the house had last been so entirely quiet.\n"
CHORUS = "Row, my brothers, row for home,\nThe night is on the water;\nRow, my brothers, through the foam.\n"
REFRAIN = "Will nobody come down to the river and tell me what the herons know?\n"
PYTHON = '''\
"""Pages.

Usage
----------------

Call <b>render</b> &amp; wait.
"""

import html

# ----------------------------------------
PAGE = """
<html>
<p>Hello&nbsp;there</p>


* * *
</html>
"""
BOLD = "<b>%s</b>"


def render(rows):
    if not rows:
        raise ValueError("There is nothing at all to render, so check the query first.")
    out = [
        "<td>&nbsp;</td>",
        "<td>&nbsp;</td>",
    ]

    return "<br>".join(out) + "\u200b"


def again(rows):
    if not rows:
        raise ValueError("There is nothing at all to render, so check the query first.")
    print("<p>完</p>")
'''
C = "int f(int a) {\n\tif (a<b && c>d) {\n\t\treturn 1;\n\t}\n}\n\n" * 2 + "int x;\n"


def chapters(*stamps):
    return "".join(
        f"第{n}章 风起\n" + "".join(stamp.format(n=n * 37) + "\n" for stamp in stamps) + f"{prose}\n"
        for n, prose in enumerate(PROSE, 1)
    )


INTACT = {
    "python": PYTHON,
    "c": C,
    "code fence": "Try:\n\n```html\n<p>a &amp; b</p>  \n\n\n\n* * *\n```\n",
    "inline code": "Write `<br>` or `&amp;` there, since the <br> tag ends a line.\n",
    "comparisons": "So a<b and c>d, and 1 < 2 > 0, and x<i>y.\n",
    "types": "Both List<String> and Vec<U> take a <table> name.\n",
    "tokens": "<s>天气</s> <|endoftext|> <unk>\n",
    "described character": "有一人姓<上雨下单>，名<喻世明言 卷七>。\n",
    "address": "See https://example.com/?a=1&copy=1&reg=2 or AT&T, R&D; &c.\n",
    "escaped tag": "Use &lt;b&gt; for bold.\n",
    "markdown": "Title\n=====\n\n---\n\n| a | b |\n|---|---|\n| 1<br>2 | 3 |\n\n* one\n  * two\n\n***\n",
    "overlined title": "=======\nTitle\n=======\n\nText.\n",
    "joiners": "👨\u200d👩\u200d👧 ❤️\u200d🔥 می\u200cخواهم क्\u200dष ภาษา\u200bไทย\n",
    "direction marks": "שלום abc\u200e!\n",
    "french": "Il dit\xa0: «\xa010\xa0000\xa0» !\n",
    "silence": "……\n\n“……”\n\n。。。\n\n...\n\n？？？\n\n□□□\n\n——\n",
    "speech": "".join(f"湘云忙联道：\n\n{prose}\n\n" for prose in PROSE) + "完。\n",
    "couplet": "渡口风来灯影乱，船头月落客心孤。\n\n" * 2 + "完。\n",
    "indented verse": "    The tide is out,\n      the boats lie still,\n\n    床前明月光，\n",
    "chorus": f"One.\n\n{CHORUS}\nTwo.\n\n{CHORUS}",
    "refrain": f"I asked the miller.\n{REFRAIN}\nI asked the priest.\n{REFRAIN}\nNow the wind.\n{REFRAIN}",
    "wrapped line": "".join(
        f"When {name} came back from the market late on that same wet afternoon\n{FULL_LINE}"
        for name in ("Ada", "Bea")
    ),
    "conversations": "\n".join(f"你去过{place}吗？\n去过。\n{PROSE[0]}\n真好。\n" for place in "东南西"),
    "chat log": "".join(f"客服：{PROSE[0]}\n用户：第{n}次问了。\n" for n in range(4)),
    "log": "".join(f"2024-01-{n:02} last updated cache, {n} views\n" for n in range(1, 9)),
    "table": "".join(f"本章\t{n}\t\n" for n in range(8)),
    "aligned": "姓名    年龄\nname    age.  Next\n",
    "numbered titles": "".join(f"Chapter {n}\n\nDay {n}\n\n{p}\n\n" for n, p in enumerate(PROSE)) + "End.\n",
    "diary": chapters("1921年3月{n}日"),
    "prices": "".join(f"{prose}\n门票价格：{n}元\n" for n, prose in enumerate(PROSE)),
    "numbered speech": chapters("他说：“本章有{n}个字。”"),
    "line separators": "a\u2028b\x85c\x0cd\n",
}


@pytest.mark.parametrize("name", INTACT)
def test_real_text_is_left_alone(clean, name):
    assert clean(INTACT[name]).text == INTACT[name]


@pytest.mark.parametrize(
    ("given", "wanted", "rule"),
    [
        ("\u3000\u3000天气，很好。 \t", "天气，很好。", "whitespace"),
        ("\t“天气”\xa0很好", "“天气” 很好", "whitespace"),
        ("  \u3000天气，    很好", "天气，很好", "whitespace"),
        ("\xa0\xa0x = 1", "  x = 1", "whitespace"),
        ("\n\n甲\n\n\n\n乙\n\n", "甲\n\n乙", "blank-lines"),
        ("天\u200b气\ufeff很\u200d好\x00 co\xadop", "天气很好 coop", "invisible"),
        ("<p class='a'>天<B>气</B></p><p>好<br/>了</p>", "天气\n好\n了", "markup"),
        ('<div id=main>天<img src="a.png">气<!-- ad --><script>f(1<2)</script>。', "天气。", "markup"),
        ("<tr><td>甲</td><td>乙</td></tr>", "甲 乙", "markup"),
        ("Tom &amp; Jo&#39;s &ldquo;&#x4E2D;&rdquo;", "Tom & Jo's “中”", "markup"),
        ("1 &amp;amp;lt; 2 &lt;鱼恒&gt;", "1 < 2 <鱼恒>", "markup"),
        ("a &" + "amp;" * 100 + "b", "a &b", "markup"),
        ("&amp;lt;b&amp;gt;x", "&lt;b&gt;x", "markup"),
        ("\xa0\xa0\xa0\xa0甲。\xa0\xa0\xa0\xa0乙\xa0\xa0\xa0\xa0丙。", "甲。\n\n乙\n\n丙。", "paragraphs"),
        ("甲。&nbsp;&nbsp;&nbsp;&nbsp;乙。", "甲。\n\n乙。", "paragraphs"),
        ("\u3000\u3000".join(PROSE), "\n\n".join(PROSE), "paragraphs"),
        ("甲。\n\n※ ※ ※\n\n乙\n* * *\n丙。\n--------\n丁。", "甲。\n\n乙\n丙。\n丁。", "separator"),
    ],
)
def test_debris_goes(clean, given, wanted, rule):
    cleaned = clean(given + "\n")
    assert cleaned.text == wanted + "\n"
    assert cleaned.counts[rule] > 0


@pytest.mark.parametrize(
    "stamps",
    [
        ["    某某书屋 更新时间:2020-1-1 本章字数:{n}"],
        ["更新时间：2020-01-{n}", "字数：{n}"],
        ["本章共{n}字。"],
        ["青灯文库整理校对 第{n}批 2020-1-1"],
        ["Posted on 2020-01-01, {n} views"],
        ["Page {n} of 400"],
    ],
)
def test_a_sites_stamps_go_and_titles_stay(clean, stamps):
    cleaned = clean(chapters(*stamps))
    assert cleaned.text == chapters()
    assert cleaned.counts == {"boilerplate": len(PROSE) * len(stamps)}


@pytest.mark.parametrize("gap", ["\n", "\n\n"])
def test_the_first_of_equal_paragraphs_stays(clean, gap):
    cleaned = clean(gap.join([PROSE[0], "短句。", PROSE[1], "\u3000\u3000" + PROSE[0], "短句。"]) + "\n")
    assert cleaned.text == gap.join([PROSE[0], "短句。", PROSE[1], "短句。"]) + "\n"
    assert cleaned.dropped("duplicate") == [PROSE[0]]


def test_a_paragraph_repeated_in_another_chapter_goes(clean):
    assert clean(chapters().replace("\n第", "\n\n第") + PROSE[0] + "\n").counts == {"duplicate": 1}


def test_a_wrapped_paragraph_goes_whole(clean):
    cleaned = clean(f"{WRAPPED}\nThen rain.\n\n{WRAPPED}\nThen sun.\n")
    assert cleaned.text == f"{WRAPPED}\nThen rain.\n\nThen sun.\n"
    assert cleaned.counts == {"duplicate": 1}


def test_paragraphs_that_differed_only_by_a_stamp_are_duplicates(clean):
    assert clean("\n".join(f"{WRAPPED}Page {n}\n\nRain.\n" for n in range(3))).text.count(WRAPPED) == 1
