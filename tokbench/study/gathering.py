"""From what the user names to the text that a run trains and scores on."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from tokbench.cleaning import CleaningReport, clean
from tokbench.corpus import Corpus, read_corpus, sample_path
from tokbench.display import counted
from tokbench.errors import TokbenchError
from tokbench.ownership import CLEANED_TEXT, HELD_OUT_TEXT, REPORT, RUN_TOKENIZER, TOKENIZER
from tokbench.study.crawl import crawl, name_site
from tokbench.study.plan import CorpusSource, Study

SAMPLE_NAME = "the bundled sample (model-written)"


@dataclass(frozen=True)
class GatheredCorpus:
    corpus: Corpus
    # Its name in the files of data/.
    stem: str
    cleaning: CleaningReport | None
    # The files of data/ that hold it as it was crawled and cleaned.
    written: list[Path]


def gather(study: Study, folder: Path, crawling: Mapping[str, Any]) -> list[GatheredCorpus]:
    """Read, crawl and clean each corpus. What is crawled or cleaned is kept under `folder`."""
    if any(crawling.values()) and not any(source.type == "site" for source in study.corpora):
        raise TokbenchError(
            "--url, --delay and --skip go with a site, as in: tokbench run hongloumeng --url ADDRESS"
        )
    sources: dict[str, CorpusSource] = {}
    for number, source in enumerate(study.corpora, 1):
        stem = _choose_stem(source)
        while stem.casefold() in map(str.casefold, sources):
            stem += f"-{number}"
        sources[stem] = source
    # Files are opened first, so that they are protected as inputs before anything is written.
    opened = {stem: _open(source, folder, stem) for stem, source in sources.items() if source.type != "site"}
    gathered = []
    for stem, source in sources.items():
        corpus = opened[stem] if stem in opened else _crawl(source, folder, stem, crawling)
        cleaning, written = None, [] if stem in opened else [corpus.sources[0].path]
        if study.clean or source.type == "site":
            corpus, cleaning = _clean(corpus, source, folder, stem)
            written.append(corpus.sources[0].path)
        corpus.name = source.name or corpus.name
        gathered.append(GatheredCorpus(corpus, stem, cleaning, written))
    return gathered


def _open(source: CorpusSource, folder: Path, stem: str) -> Corpus:
    places = sample_path() if source.type == "sample" else source.places
    corpus = read_corpus(places, exclude=partial(_is_output, folder.resolve(), stem), **source.reading)
    if source.type == "sample":
        corpus.name = SAMPLE_NAME
    elif len(corpus.name) > 200:
        corpus.name = f"{corpus.sources[0].name} and {len(corpus.sources) - 1} more files"
    return corpus


def _crawl(source: CorpusSource, folder: Path, stem: str, crawling: Mapping[str, Any]) -> Corpus:
    book = crawl(source.places, folder / "data" / f"{stem}.raw.txt", **crawling)
    corpus = read_corpus(book.output, encoding="utf-8", documents=source.reading.get("documents"))
    extent = counted(book.chapters, "chapter") + ("" if book.whole else ", not the whole book")
    corpus.name = f"{name_site(source.places)} ({extent}, from {book.url})"
    return corpus


def _clean(corpus: Corpus, source: CorpusSource, folder: Path, stem: str) -> tuple[Corpus, CleaningReport]:
    has_records = any(file.format != "text" for file in corpus.sources)
    output = folder / "data" / f"{stem}.clean.{'jsonl' if has_records else 'txt'}"
    report = clean(corpus, output, web=True if source.type == "site" else None)
    # The copy is always UTF-8 text or JSON Lines, so the other reading flags no longer apply.
    reading = {key: source.reading.get(key) for key in ("documents", "field")}
    cleaned = read_corpus(output, encoding="utf-8", **reading)
    cleaned.name = f"{corpus.name}, cleaned"
    return cleaned, report


def _is_output(folder: Path, stem: str, file: Path) -> bool:
    """Whether an earlier run wrote this file, which then lies inside the corpus's own folder."""
    types = {
        r"report\.(html|json)": [REPORT],
        r"models/[^/]+": [RUN_TOKENIZER, TOKENIZER],
        r"data/[^/]+\.test\.(txt|jsonl)": [HELD_OUT_TEXT],
        rf"data/{stem}\.clean\.(txt|jsonl)": [CLEANED_TEXT],
    }
    if file.is_relative_to(folder):
        for pattern, candidates in types.items():
            if re.fullmatch(pattern, file.relative_to(folder).as_posix()):
                return any(type.made(file) for type in candidates)
    return False


def _choose_stem(source: CorpusSource) -> str:
    if source.type == "sample":
        return "sample"
    if source.type == "site":
        return name_site(source.places)
    name = Path(source.places).name if isinstance(source.places, str | os.PathLike) else ""
    return re.sub(r"[^\w-]+", "_", name.partition(".")[0]).strip("_-")[:50] or "corpus"
