"""Texts on which tokenizer libraries are known to disagree."""

import random

from tokbench.tokenizers import Tokenizer

EDGE_CASES = (
    *("", " ", "a", " a", "a ", "  two  spaces  ", "\n", "\n\n", " \n ", "a\n b\n", "a\r\nb\r\n", "\ta\t\tb"),
    "红楼梦是中国古典文学的瑰宝。",
    "天气，很好！“宝玉笑道：‘好。’”……\n",
    "\u3000\u3000天 a 天a 龘靐齉 𠮷𪚥 喆",
    "The quick brown Zoo, isn't it? I'LL say they've don't . , ! 's",
    "1 12 123 1234 1234567 3.14159 2024-01-02 １２３ ½ ² Ⅷ ٣٤٥",
    "def f(x):\n    return {'a': x[0] <= 1}  # https://example.com/a?b=c&d\n",
    "こんにちは ｶﾞｷﾞ か\u3099 한국어 \u1112\u1161\u11ab\u1100\u1173\u11af",
    "Привет ΟΔΟΣ ΣΟΦΟΣ. İstanbul Straße ǅ مرحبا שלום नमस्ते क़ สวัสดีน้ำ",
    "é e\u0301 ª\u0301 a\u0323\u0302 a\u0302\u0323 \u0301 ﬁ ㈱ Ａ～ ´ \u212b",
    "😀 👨\u200d👩\u200d👧 🇨🇳 ❤\ufe0f ™\ufe0f",
    "a\x00b\x01\x1b[0m\x1c\x7f \x0b\x0c\x85\xa0\xad\u2002\u2003\u200b\u2028\u2029\ufeff\ufffd\U0010ffff",
    *("\x01", "▁", "the▁cat ▁▁ ▅ ", "\ue000\ue001 \ue000▁\ue001 \ue000\ue000\ue001", "Ġa Ċ ##b"),
    *("<0x41>", "a<0xE9><0x0A>b", "a<s>b</s> <unk><pad>", "x <|endoftext|> [UNK][CLS]"),
    "龘" * 300,
    "abcdefghij" * 30,
)

_MOST_SPECIALS = 300
_MIXTURES = 1000
_MOST_REPEATED = 200


def make_edge_cases(tokenizer: Tokenizer) -> list[str]:
    """`EDGE_CASES`, and texts made of the tokenizer's own tokens, which exercise its language."""
    names = list(tokenizer.special_tokens)[:_MOST_SPECIALS]
    tokens = [token.decode(errors="ignore") for token in tokenizer.token_bytes]
    choices = random.Random(0).choices
    # Unigram can cut a run of one character in several ways that score the same.
    repeated = [token for token in tokens if len(token) > 1 and not token.strip(token[0])][:_MOST_REPEATED]
    return [
        *EDGE_CASES,
        *(text for name in names for text in (name, f"a{name}b {name}\n")),
        *("".join(choices(tokens, k=8)) for _ in range(_MIXTURES)),
        *(start + run * 2 + run[:extra] for run in repeated for start in ("", "Go ") for extra in (1, 2)),
    ]
