"""The compiled pre-tokenizer against the regular expressions of tokenizers and of tiktoken."""

import random
from itertools import pairwise

import numpy as np
import pytest
import tiktoken
from hypothesis import example, given
from hypothesis import strategies as st
from tokenizers import Regex, pre_tokenizers

from tokbench.arrays import TextBlock, code_points
from tokbench.engine import automaton, patterns, unicode
from tokbench.engine.pre_tokenizer import pre_tokenize
from tokbench.tokenizers.ranks import to_tiktoken_pattern

SCALARS = "".join(map(chr, [*range(0xD800), *range(0xE000, 0x110000)]))
BYTES = [bytes([byte]) for byte in range(256)]

SPLITS = patterns.NAMED | {
    "deepseek in one": patterns.fuse(patterns.DEEPSEEK),
    "deepseek, single digits": patterns.with_digits(patterns.DEEPSEEK, "single"),
    "digits, gpt2": (r"\p{N}", patterns.GPT2),
    "tiktoken's gpt2": (r"'(?:[sdmt]|ll|ve|re)| ?\p{L}++| ?\p{N}++| ?[^\s\p{L}\p{N}]++|\s++$|\s+(?!\S)|\s",),
    "tiktoken's cl100k": (
        r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}+"
        r"| ?[^\s\p{L}\p{N}]++[\r\n]*+|\s++$|\s*[\r\n]|\s+(?!\S)|\s",
    ),
    "han apart": (r"[\p{Han}]+|[\p{L}&&[^\p{Han}]]+(?i:'s|'k)?|\d\d|[$^-]\$|\x{1F600}\u0301",),
}
PARTS = [
    *"aAbsStdmkſKǅʰéЯя宝玉あカ😀𠀀，。“./$-'' \n\r\t\x0b\x1c\x85\xa0\u3000\u2028\x00\x7f@[`{1٣½\u0301ि",
    *("word", " the", "HTTP", "'ll", "'VE", "'re", "  ", "\n\n", "2024", "हिन्दी", "\U000323b0"),
    *"\u3040\u3099゛・\u200d",  # Kana's block has unassigned characters, marks and signs too.
]
# Long stretches of ASCII take a path of their own.
ALPHABETS = st.sampled_from([PARTS, [part for part in PARTS if part.isascii()]])
TEXTS = st.lists(ALPHABETS.flatmap(lambda parts: st.lists(st.sampled_from(parts), max_size=40)).map("".join))


def ours(texts, split):
    block = TextBlock.of(texts)
    pre_tokens, firsts = pre_tokenize(block.array, block.offsets, split)
    found = [block.data[start:end].decode() for start, end in pairwise(pre_tokens.offsets.tolist())]
    return [found[first:last] for first, last in pairwise(firsts)]


def tiktokens(texts, pattern):
    """With every substring as a token, tiktoken's ids are its pre-tokens."""
    substrings = {text[a:b].encode() for text in texts for b in range(len(text) + 1) for a in range(b)}
    ranks = {token: id for id, token in enumerate(substrings.union(BYTES))}
    library = tiktoken.Encoding("all", pat_str=pattern, mergeable_ranks=ranks, special_tokens={})
    return [[library.decode([id]) for id in library.encode_ordinary(text)] for text in texts]


def assert_cuts_are_safe(texts, split):
    for text in texts:
        data, cut = text.encode(), 0
        while (cut := automaton.find_safe_cut(split, data, cut, len(data))) < len(data):
            head, tail = ours([data[:cut].decode(), data[cut:].decode()], split)
            assert head + tail == ours([text], split)[0], (split, text)


@pytest.mark.parametrize("name", SPLITS)
@given(TEXTS)
@example(["", "a\n  ", "'", "", "s", " \n " * 30 + "a", "it'l", "HTTPs'R", "ABC宝DEF"])
def test_well_known_splits_are_tokenizers(name, texts):
    assert automaton.is_compiled(SPLITS[name])
    assert ours(texts, SPLITS[name]) == [patterns.split_text(text, SPLITS[name]) for text in texts]
    assert_cuts_are_safe(texts, SPLITS[name])


@pytest.mark.parametrize("name", [name for name, split in SPLITS.items() if len(split) == 1])
def test_well_known_splits_are_tiktokens(name):
    choices = random.Random(name).choices
    texts = ["".join(choices(PARTS, k=8)) for _ in range(400)]
    assert ours(texts, SPLITS[name]) == tiktokens(texts, to_tiktoken_pattern(SPLITS[name]))


def random_pattern(draw, depth=0):
    def term():
        character = draw.choice(["a", "b", " ", "宝", "[ab]", "[^a]", r"\s", r"\S", r"\p{L}", r"\d", "."])
        count = draw.choice(["", "", "?", "*", "+", "{2}", "{1,3}", "{2,}"])
        kind = draw.random()
        if kind < 0.15:
            return draw.choice([f"(?!{character})", f"(?={character})", "$"])
        if kind < 0.3 and depth < 2:
            return f"(?:{random_pattern(draw, depth + 1)}){count}"
        return character + count + ("+" if count and kind < 0.45 else "")

    return "|".join("".join(term() for _ in range(draw.randint(1, 3))) for _ in range(draw.randint(1, 3)))


@given(st.integers(0, 2**32))
def test_random_patterns_split_as_in_both_libraries(seed):
    draw, split = random.Random(seed), ()
    texts = ["".join(draw.choices("aaabb   \n宝1", k=draw.randrange(20))) for _ in range(20)]
    while len(split) < 2:
        pattern = random_pattern(draw)
        if automaton.compile_pattern(pattern):
            split += (pattern,)
            assert ours(texts, split) == [patterns.split_text(text, split) for text in texts], split
            assert ours(texts, (pattern,)) == tiktokens(texts, to_tiktoken_pattern((pattern,))), pattern
            assert_cuts_are_safe(texts, split)


@pytest.mark.parametrize(
    "pattern",
    [
        r"\w+",
        r"\ba",
        "^a",
        "(?<=a)b",
        "a(?!bc)",
        "a*",
        "a+?",
        r"(?:a|\d){2}+",
        "(?i:ss)",
        r"\p{Greek}",
        ".{999}",
    ],
)
def test_other_patterns_go_to_the_library(pattern):
    texts, split = ["a 12345 \naab $$一二 ßα\n", "", "abc"], (r"\d{3}", pattern)
    assert not automaton.is_compiled(split)
    assert ours(texts, split) == [patterns.split_text(text, split) for text in texts]


def test_patterns_are_read_in_tiktokens_dialect():
    assert ours(["12345 \nab\n"], (r"\d{1,3}+|\s$|b$",)) == [["123", "45", " \nab", "\n"]]


@pytest.mark.parametrize("name", [*patterns.NAMED, "lines"])
@pytest.mark.parametrize("line", ["Some plain words.\n", "宝玉笑道：“好。”\n"])
def test_prose_can_be_cut_into_shards(name, line):
    data = line.encode() * 9
    assert automaton.find_safe_cut(SPLITS[name], data, 31, len(data)) < 31 + 2 * len(line.encode())


def test_every_scalar_has_the_properties_that_the_libraries_give_it():
    codes, ranks = code_points(SCALARS), {token: id for id, token in enumerate(BYTES)}
    for name in unicode._read_properties():
        members = codes[unicode.contains(unicode.with_property(name), codes)].tobytes().decode("utf-32-le")
        library = tiktoken.Encoding(name, pat_str=rf"\p{{{name}}}+", mergeable_ranks=ranks, special_tokens={})
        assert bytes(library.encode_ordinary(SCALARS)).decode() == members, name


def test_all_scalars_split_as_in_tokenizers():
    splitter = pre_tokenizers.Split(Regex(patterns.O200K), "isolated")
    expected = [len(pre_token) for pre_token, _ in splitter.pre_tokenize_str(SCALARS)]
    assert np.array_equal(list(map(len, ours([SCALARS], (patterns.O200K,))[0])), expected)
