"""Patterns for chapter titles, navigation links and block messages, in Chinese and English."""

import re

_DIGITS = dict(zip("零〇○一二两兩三四五六七八九", (0, 0, 0, 1, 2, 2, 2, 3, 4, 5, 6, 7, 8, 9), strict=True))
_UNITS = {"十": 10, "百": 100, "千": 1000}
_NUMERAL = rf"[\d{''.join(_DIGITS | _UNITS)}]{{1,9}}"

# Most specific first: in 第二卷 第五章 it is the chapter that counts.
_NUMBERED = [
    re.compile(rf"第\s*({_NUMERAL})\s*[回章话話]"),
    re.compile(rf"第\s*({_NUMERAL})\s*[节節篇卷集折出幕]"),
    re.compile(r"(?i)\bch(?:apter|\.)\s*(\d{1,9})"),
    re.compile(rf"^卷\s*({_NUMERAL})"),
    re.compile(rf"^({_NUMERAL})[.、．:：\s]\s*[^\d\s]"),
]
_UNNUMBERED = re.compile(
    r"(?i)^([自代]?序[章言幕]?\b|楔子|引[子首言]|前言|凡例|尾[声聲]|[后後][记記]|番外|[终終]章"
    r"|(chapter|prologue|epilogue|preface|afterword)\b|\d+(\.\d+)+\.?\s)"
)
_NEXT = r"下一?[页頁章回节節篇]|[后後]一[页頁章回]|next(?: page| chapter)?"
_ALL = r"(?:[点點][击擊])?(?:查看)?(?:全部|完整|更多|所有)(?:章[节節]|目[录錄])+(?:列表)?|all chapters"
_OTHER_LINKS = (
    rf"{_ALL}|上一?[页頁章回节節篇]|前一[页頁章回]|prev(?:ious)?(?: page| chapter)?"
    r"|(?:返?回|章[节節])?(?:目[录錄]|[首尾末主书書][页頁]|列表|[顶頂]部)|加入[书書][签籤架]|投推[荐薦]票"
    r"|(?:[开開]始|立即|[点點][击擊])[阅閱][读讀]|start reading|(?:table of )?contents|home|index"
)
NEXT = re.compile(rf"(?i)\W*(?:{_NEXT})\b")
NEXT_PAGE = re.compile(r"(?i)\W*(?:下一?[页頁]|[后後]一[页頁]|next page)\W*$")
ALL_CHAPTERS = re.compile(rf"(?i)\W*(?:{_ALL})\W*$")
# Alone, or as a label before a title: 下一回：第二回…
NAVIGATION = re.compile(rf"(?i)\W*(?:{_NEXT}|{_OTHER_LINKS})(?:\W*$|\s*[:：|])")
NAVIGATION_WORDS = re.compile(rf"(?i){_NEXT}|{_OTHER_LINKS}|[没沒]有了")
# What a site says in place of a chapter.
BLOCK_MESSAGE = re.compile(
    r"(?i)([访訪][问問]|[请請]求|操作).{0,4}([频頻]繁|太快|[过過]快|受限|被拒)|稍[后後候].?[再重][试試]"
    r"|[验驗][证證][码碼]|正在(手打|更新|[转轉][码碼]|加[载載])|[请請].?登[录錄入]"
    r"|too many requests|access denied|try again later|captcha|enable javascript|rate limit"
)
TO_BE_CONTINUED = re.compile(r"\W*本小?[章节節]{1,2}[还還]?[未没沒]有?完.{0,12}下一[页頁].{0,24}$")


def parse_chapter_number(title: str) -> int | None:
    for pattern in _NUMBERED:
        if match := pattern.search(title):
            return _parse_numeral(match[1])
    return None


def is_chapter_title(title: str) -> bool:
    return parse_chapter_number(title) is not None or bool(_UNNUMBERED.match(title))


def keep_letters(text: str) -> str:
    """`text` without spaces and punctuation, in which two printings of a title often differ."""
    return re.sub(r"[\W_]+", "", text)


def _parse_numeral(numeral: str) -> int:
    """102, whether written 102, 一零二 or 一百零二."""
    total = digits = 0
    for character in numeral:
        if character in _UNITS:
            total, digits = total + (digits or 1) * _UNITS[character], 0
        else:
            digits = digits * 10 + (_DIGITS[character] if character in _DIGITS else int(character))
    return total + digits
