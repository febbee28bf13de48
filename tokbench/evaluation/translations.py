"""What the same content costs in each language, from files that translate each other line by line."""

import operator
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from tokbench.arrays import Offsets, TextBlock
from tokbench.corpus import Corpus, CorpusLike, read_corpus, read_lines
from tokbench.display import counted
from tokbench.errors import TokbenchError
from tokbench.evaluation import ranking
from tokbench.evaluation.fidelity import flag_unknown
from tokbench.evaluation.ranking import Interval
from tokbench.evaluation.ratios import ratio
from tokbench.evaluation.statistics import gini
from tokbench.tokenizers import Tokenizer

# With a larger share of its characters unknown, a language's count of tokens is too low.
STARRED_UNKNOWN_RATE = 0.01
_ENGLISH = {"en", "eng", "english"}


@dataclass(frozen=True)
class Translations:
    texts: dict[str, Corpus]
    reference: str


@dataclass(frozen=True)
class LanguageCost:
    tokens: int
    unknown_rate: float | None
    # Its tokens as a multiple of the reference language's.
    cost: float | None
    cost_interval: Interval | None
    # Whether unknown characters distort it, here or in the reference language.
    starred: bool


@dataclass(frozen=True)
class TokenizerCosts:
    name: str
    gini: float
    gini_interval: Interval | None
    starred: bool
    languages: dict[str, LanguageCost]


@dataclass(frozen=True)
class ParallelCosts:
    reference: str
    lines: int
    tokenizers: list[TokenizerCosts]


def read_translations(places: CorpusLike, reference: str | None = None) -> Translations:
    """One file for each language, named after it. The reference is English if it is there, else the first."""
    sources = {source.path: source for source in read_corpus(places, format="text").sources}
    if len(sources) < 2:
        raise TokbenchError(
            "Parallel text needs a file for each of two or more languages. Name their folder, or put a glob "
            "in quotes so that the shell passes it on whole."
        )
    names = _name_languages(list(sources))
    lines = {
        name: [line.strip() for line in read_lines(source.path, source.encoding)]
        for name, source in zip(names, sources.values(), strict=True)
    }
    wanted = {reference.lower(), Path(reference).name.lower()} if reference else _ENGLISH
    found = [name for name, path in zip(names, sources, strict=True) if wanted & _list_aliases(name, path)]
    if reference and not found:
        raise TokbenchError(f'No parallel file is named "{reference}". Choose from: {", ".join(names)}.')
    base = min(found, key=len, default=names[0])
    for source, own in zip(sources.values(), lines.values(), strict=True):
        if fault := _find_misalignment(own, lines[base], base):
            raise TokbenchError(
                f"{source.name} {fault}. Parallel files must translate each other line by line."
            )
    return Translations({name: Corpus.from_texts(own, name) for name, own in lines.items()}, base)


def measure_languages(
    tokenizers: Mapping[str, Tokenizer], translations: Translations, seed: int = 0
) -> ParallelCosts:
    lines = translations.texts[translations.reference].summary.documents
    # Neighbouring lines share a topic, so they are resampled together, and alike in every language.
    firsts = np.unique(np.arange(ranking.BLOCKS) * lines // ranking.BLOCKS)
    draws = ranking.draw_blocks(len(firsts), np.random.default_rng(seed))
    rows = [
        _measure_tokenizer(name, tokenizer, translations, firsts, draws)
        for name, tokenizer in tokenizers.items()
    ]
    return ParallelCosts(translations.reference, lines, rows)


def _measure_tokenizer(
    name: str, tokenizer: Tokenizer, translations: Translations, firsts: Offsets, draws: Offsets
) -> TokenizerCosts:
    """`firsts` are the lines that begin a block, and each row of `draws` is a resample of the blocks."""
    tokens, drawn, unknown_rates = {}, {}, {}
    for language, text in translations.texts.items():
        lengths, unknown, characters = zip(*text.map(partial(_count, tokenizer), "Encoding"), strict=True)
        blocks = np.add.reduceat(np.concatenate(lengths), firsts)
        tokens[language], drawn[language] = int(blocks.sum()), blocks[draws].sum(axis=1)
        unknown_rates[language] = sum(unknown) / sum(characters)

    base, languages = translations.reference, {}
    for language, rate in unknown_rates.items():
        interval = ranking.find_interval(drawn[language] / drawn[base].clip(1), len(firsts))
        starred = max(rate, unknown_rates[base]) > STARRED_UNKNOWN_RATE
        cost = ratio(tokens[language], tokens[base])
        languages[language] = LanguageCost(tokens[language], rate, cost, interval, starred)
    interval = ranking.find_interval(gini(np.transpose(list(drawn.values()))), len(firsts))
    starred = any(each.starred for each in languages.values())
    return TokenizerCosts(name, float(gini(list(tokens.values()))), interval, starred, languages)


def _count(tokenizer: Tokenizer, block: TextBlock) -> tuple[Offsets, int, int]:
    """The tokens of each line, the unknown characters, and all characters."""
    aligned = tokenizer.align(block)
    is_unknown = flag_unknown(tokenizer, block, aligned)
    return aligned.lengths, int(is_unknown.sum()), len(is_unknown)


def _find_misalignment(lines: list[str], others: list[str], other_name: str) -> str | None:
    """Blank lines are skipped, unless they look like translations left out."""
    filled, others_filled = list(map(bool, lines)), list(map(bool, others))
    if len(lines) == len(others) and filled != others_filled:
        first = list(map(operator.eq, filled, others_filled)).index(False) + 1
        return f"and {other_name} differ at line {first:,}, which is blank in just one of them"
    if (count := sum(filled)) != sum(others_filled):
        return f"has {counted(count, 'line')} of text, but {other_name} has {sum(others_filled):,}"
    return None


def _list_aliases(language: str, path: Path) -> set[str]:
    """What `--reference` may call a file."""
    return {name.lower() for name in (language, path.name, path.stem, *re.split(r"[\W_]", language))}


def _name_languages(paths: list[Path]) -> list[str]:
    """The part that tells the files apart: in `eng.txt`, `test.en`, `news.ref.eng.txt` or `en/a.txt`."""
    parts = (re.split(r"[./\\]", os.fspath(path))[::-1] for path in paths)
    stems, folders = [path.name.partition(".")[0] for path in paths], [path.parent.name for path in paths]
    for names in (stems, *zip(*parts, strict=False), folders):
        if len(set(names)) == len(paths) and all(names):
            # A shared opening such as `udhr_` says nothing. One as short as `zh-` is the language itself.
            shared = re.sub("[^_-]*$", "", os.path.commonprefix(names))  # noqa: RUF071 (these are not paths)
            return [name.removeprefix(shared) if len(shared) > len("zho-") else name for name in names]
    return list(map(os.fspath, paths))
