"""What web pages and e-book sites leave in a text: markup, layout, and the site's own lines."""

import html
import re
from collections import Counter
from collections.abc import Iterator
from html.entities import html5

from tokbench.cleaning.rules import CHAPTER_TITLE, SENTENCE_ENDS, EachLine, Edit, Rule, drop
from tokbench.cleaning.rules.prose import SPACES
from tokbench.scripts import CJK

_BLOCK_TAGS = (
    "br|hr|p|div|h[1-6]|ul|ol|li|dl|dt|dd|table|thead|tbody|tfoot|tr|caption|blockquote|center"
    "|section|article|aside|header|footer|nav|main|figure|figcaption|form|html|head|body|title"
)
# Tags that change the meaning of their text (`sup`, `sub`, `del`, `code`) are not listed, and stay.
_INLINE_TAGS = "a|b|i|u|em|strong|span|font|small|big|mark|abbr|cite|img|wbr|meta|link|iframe|nobr|o:p"
_TAG_NAMES = f"{_BLOCK_TAGS}|td|th|{_INLINE_TAGS}"
_ATTRIBUTE = r"""\s+[\w:-]++\s*=\s*(?:"[^"<>]*+"|'[^'<>]*+'|[^\s"'<>]++)"""
_INLINE_CODE = "`[^`]{1,200}`"
_TAG = re.compile(
    rf"""{_INLINE_CODE}
      | (?P<hidden> <!--(?:(?!<!--).)*?--> | <!doctype\ html[^<>]*>
          | <(?P<holder>script|style)\b[^<>]*>(?:(?!<(?P=holder)).)*?</(?P=holder)> )
      | <(?P<closing>/)?(?:(?P<block>{_BLOCK_TAGS})|(?P<cell>td|th)|(?P<inline>{_INLINE_TAGS}))
          (?P<attributes>(?:{_ATTRIBUTE})*+)\s*/?>""",
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)
_CLOSING_TAG = re.compile(r"</([\w:]+)>")
_ENTITY = re.compile(
    # An escaped tag was meant to be seen. Once decoded, it would be taken for markup by the next cleaning.
    rf"{_INLINE_CODE}|&lt;/?(?i:{_TAG_NAMES}|script|style)(?=[ /]|&gt;).{{0,200}}?&gt;"
    r"|&(?:amp;)*(?P<name>[A-Za-z]\w{1,31};|#\d{1,7};|#[xX][\da-fA-F]{1,6};|)",
    re.ASCII,
)

# A line this long is a whole chapter. In a shorter one, a wide gap is the one between a song's stanzas.
_LONG_LINE = 200
_AFTER_SENTENCE = f"(?<=[{''.join(sorted(SENTENCE_ENDS))}：])"
_CRAWLED_BREAK = re.compile(f"{_AFTER_SENTENCE} ?\xa0{{4}}")
_TYPED_BREAK = re.compile(f"{_AFTER_SENTENCE} *+\u3000{{2,}}")
_INDENTS_IN_LINE = ("\xa0" * 4, "\u3000\u3000(?<!\n..)")
_CHINESE_INDENT = re.compile(f"\n(?:\t|[ \t]*+\xa0[ \t\xa0]*+)[^\t\n#/=(]{{0,8}}[{CJK}]")
# French punctuation and grouped digits need their no-break spaces.
_NO_BREAK_SPACE = re.compile(r"\xa0(?<!«.)(?![;:!?»%])(?!(?<=\d.)\d{3})")
_WRAP_GAP = re.compile("  (?<=[，。．！？；、]  ) *+")
_RULED_LINE = re.compile(r"\n *+(?:[-*=_~+·•－—─━═＝＿～] *+){3,}+(?=\n)")

_NUMBER = re.compile(r"\d+")
_SHORT_NUMBERED_LINE = re.compile(r'\n(?=.{1,120}+\n)([^\n“”「」"0-9]*+[0-9][^\n“”「」"]*+)(?=\n)')
_SITE_PHRASE = re.compile(
    r"""(?:更新|[发發][布表佈])(?:时间|時間|日期|于|於) | 字[数數] | 本章(?=字[数數]|未?完) | 本站
      | 小[说說][网網] | [电電]子[书書] | 最新章[节節]
      | (?:阅读|閱讀|浏览|瀏覽|点击|點擊)(?:[量数數:：]|次[数數])
      | ^\W*第\s?\d+\s?(?:/\s?\d+\s?)?[页頁](?:\W*共\s?\d+\s?[页頁])?\W*$ | ^\W*page\ \d+\ ?(?:of|/)\ ?\d+\W*$
      | \bposted\ (?:on|by)\b | \blast\ updated\b | \bword\ count\b | \d\ views\b""",
    re.VERBOSE | re.IGNORECASE,
)
_LEAST_RECURRENCES = 3


def strip_markup(line: str) -> str:
    if "<" in line:
        line = _strip_tags(line)
    return _ENTITY.sub(_decode_entity, line) if "&" in line else line


def _strip_tags(line: str) -> str:
    closed = set(_CLOSING_TAG.findall(line.lower()))

    def replace(tag: re.Match[str]) -> str:
        name = (tag["block"] or tag["cell"] or tag["inline"] or "").lower()
        if not name:
            return "" if tag["hidden"] else tag[0]
        # A bare `<b>` or `<table>` that nothing closes may be a comparison or a placeholder.
        certain = name in closed or name in ("br", "hr") or tag["closing"] or tag["attributes"]
        if tag["block"] and (certain or not tag.start() or line[tag.start() - 1] in {">", *SENTENCE_ENDS}):
            return "\n"
        if not certain:
            return tag[0]
        return " " if tag["cell"] and tag["closing"] else ""

    first, *others = _TAG.sub(replace, line).split("\n")
    return "\n".join(part for part in [first, *(part.lstrip(" \t") for part in others)] if part.strip())


def _decode_entity(match: re.Match[str]) -> str:
    name = match["name"]
    if name is None:
        return match[0]
    if name not in html5 and not name.startswith("#"):
        return f"&{name}"
    character = html.unescape(f"&{name}")
    return match[0] if character in ("", "\r", "\ufffd") else character


def split_paragraphs(line: str) -> str:
    """Break a chapter that was crawled as one line where the indents of its paragraphs still show."""
    if "\xa0" in line and _CRAWLED_BREAK.search(line):
        parts = line.split("\xa0" * 4)
    elif len(line) >= _LONG_LINE:
        parts = _TYPED_BREAK.split(line)
    else:
        return line
    paragraphs = [paragraph for part in parts if (paragraph := part.strip(SPACES))]
    return "\n\n".join(paragraphs) if len(paragraphs) > 1 else line


def strip_indent(line: str) -> str:
    return line if "=" in line else line.lstrip(SPACES)


def use_plain_spaces(line: str) -> str:
    return _NO_BREAK_SPACE.sub(" ", line)


def close_wrap_gaps(line: str) -> str:
    """Close the gaps that joining wrapped lines left after Chinese punctuation."""
    return _WRAP_GAP.sub("", line)


def find_site_lines(text: str) -> Iterator[tuple[re.Match[str], int]]:
    """Each short line that holds a number and is not speech or a title, with its count of site phrases."""
    for match in _SHORT_NUMBERED_LINE.finditer(text):
        line = match[1].rstrip()
        if line.endswith(("。", "！", "？", ".")) or CHAPTER_TITLE.match(line):
            continue
        if phrases := len(_SITE_PHRASE.findall(line)):
            yield match, phrases


def drop_boilerplate(text: str) -> Iterator[Edit]:
    """A line goes if it holds two site phrases, or holds one and recurs with only its numbers changed."""
    lines = [(match, phrases, _NUMBER.sub("0", match[1].strip())) for match, phrases in find_site_lines(text)]
    recurrences = Counter(template for _, _, template in lines)
    for match, phrases, template in lines:
        if phrases > 1 or recurrences[template] >= _LEAST_RECURRENCES:
            yield match.start(1), match.end(1), None


RULES = [
    Rule("markup", "lines mended", EachLine(strip_markup, "<", "&"), order=10, lossy=True),
    Rule("paragraphs", "lines split", EachLine(split_paragraphs, *_INDENTS_IN_LINE), order=30),
    Rule("whitespace", "lines tidied", EachLine(strip_indent, _CHINESE_INDENT), order=42),
    Rule("whitespace", "lines tidied", EachLine(use_plain_spaces, "\xa0"), order=43),
    Rule("whitespace", "lines tidied", EachLine(close_wrap_gaps, _WRAP_GAP), order=44),
    Rule("separator", "lines dropped", EachLine(drop, _RULED_LINE), drops_lines=True),
    Rule("boilerplate", "lines dropped", drop_boilerplate, drops_lines=True),
]
