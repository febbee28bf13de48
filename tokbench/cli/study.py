"""`run`, `compare`, `trial` and `sweep`."""

import os
import re
import shlex
import subprocess
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import tokbench
from tokbench.checks import as_list
from tokbench.cli import flags
from tokbench.cli.flags import argument, option, switch
from tokbench.cli.inputs import Keywords, Reading, load_models, parse_settings, reads_corpus
from tokbench.cli.terminal import print_json, say, show
from tokbench.errors import TokbenchError
from tokbench.files import check_outputs, write_files
from tokbench.ownership import REPORT
from tokbench.progress import log

Kinds = Annotated[
    list[str] | None, option("KIND", "A kind to train. Repeat it, or separate with commas.", "--kind", "-k")
]
Test = Annotated[list[str] | None, option("CORPUS", "The text to score.  [default: a held-out tenth]")]


@reads_corpus
def run(
    reading: Reading,
    keywords: Keywords,
    source: Annotated[
        list[str] | None,
        argument("SOURCE", "A site, a URL, a corpus or a study's .toml.  [default: the bundled sample]"),
    ] = None,
    output: Annotated[Path, flags.output("DIR", "Where data/, models/ and the report go.")] = Path(),
    kinds: Kinds = None,
    settings: flags.Settings = None,
    models: flags.Models = None,
    delay: flags.Delay = None,
    skip: flags.Skip = None,
    as_json: flags.Json = False,
    *,
    vocab_size: flags.VocabSize = None,
    clean: Annotated[bool, switch("--clean", "Clean your files first. A crawl always is.")] = False,
    goal: Annotated[
        str | None, option("bits|tokens", "Rank for the best model, or by fewest tokens.  [default: bits]")
    ] = None,
    model: flags.UserModel = None,
    trial: Annotated[
        bool, switch("--trial", "Rank by training small models. Needs the neural extra.")
    ] = False,
    url: flags.SiteUrl = None,
    max_memory: flags.MaxMemory = None,
    seed: Annotated[int | None, option("N", "The seed of every random choice.  [default: 0]", min=0)] = None,
) -> None:
    """The main job: (crawl, clean,) split, train, compare and report."""
    from tokbench.report.cleaning import draw_cleaning
    from tokbench.report.segments import SegmentView

    done = tokbench.run(
        source,
        output,
        kinds=_split_commas(kinds),
        options=parse_settings(settings),
        tokenizers=models or (),
        delay=delay,
        skip=skip or (),
        reading=asdict(reading),
        command=_quote_command(
            "run", source, reading, kind=kinds, set=settings, t=models, skip=skip, **keywords
        ),
        **keywords,
    )
    if as_json:
        print_json(done.comparison.to_json())
        return
    for cleaning in done.cleanings:
        show(draw_cleaning(cleaning, examples=False), "")
    show("", SegmentView(done.sentence, decoded=True), "", *done.comparison.view(full=False), "")
    say(f"The tokenizers are in {done.models}, and the full report is {done.report}.")


@reads_corpus
def compare(
    reading: Reading,
    keywords: Keywords,
    corpus: Annotated[
        list[str] | None, argument("CORPUS", f"{flags.PLACES}  [default: the --parallel files]")
    ] = None,
    models: flags.Models = None,
    fit_on: Annotated[list[str] | None, option("CORPUS", "Other text to fit the n-gram model on.")] = None,
    html: Annotated[Path | None, option("FILE", "Write the report, one page that works offline.")] = None,
    csv: Annotated[Path | None, option("FILE", "Write the figures as CSV.")] = None,
    markdown: Annotated[Path | None, option("FILE", "Write the tables as Markdown.")] = None,
    latex: Annotated[Path | None, option("FILE", "Write the tables as LaTeX.")] = None,
    pattern: flags.Pattern = None,
    as_json: flags.Json = False,
    *,
    goal: Annotated[str, option("tokens|bits", "Rank by fewest tokens, or lowest bits per byte.")] = "tokens",
    parallel: Annotated[
        list[str] | None,
        option("FILES", "Translations, one file a language: a folder or a quoted glob."),
    ] = None,
    reference: Annotated[
        str | None, option("LANGUAGE", "The parallel file that costs 1.  [default: English]")
    ] = None,
    gold: Annotated[list[str] | None, option("FILE", "Gold words: CoNLL-U, or spaced words.")] = None,
    model: flags.UserModel = None,
    width: Annotated[int, option("N", "The embedding width, unless --model gives it.")] = 768,
    seed: flags.Seed = 0,
) -> None:
    """Score tokenizers on a text, rank them, and recommend one."""
    if not corpus and not parallel:
        raise TokbenchError("Name a corpus to compare on, or translations with --parallel.")
    whole, fit = reading(corpus), reading(fit_on)
    for places in filter(None, (parallel, gold)):
        tokbench.read_corpus(places, format="text")  # They are inputs too.
    tokenizers = load_models(models, pattern)
    outputs = _check_reports(html=html, csv=csv, markdown=markdown, latex=latex)
    command = _quote_command("compare", corpus, reading, t=models, pattern=pattern, fit_on=fit_on, **keywords)
    parts = whole if whole is None or isinstance(whole, tokbench.Mixture) else whole.parts
    comparison = tokbench.compare(tokenizers, parts, fit_on=fit, settings={"command": command}, **keywords)
    _write_reports(outputs, comparison.to_bytes)
    if as_json:
        print_json(comparison.to_json())
    else:
        show(*comparison.view())


@reads_corpus
def trial(
    reading: Reading,
    keywords: Keywords,
    corpus: flags.Corpus,
    models: flags.Models = None,
    test: Test = None,
    html: Annotated[Path | None, option("FILE", "Write the report, with the learning curves.")] = None,
    pattern: flags.Pattern = None,
    as_json: flags.Json = False,
    *,
    equal: Annotated[
        str, option("compute|text", "Give every model the same FLOPs, or the same bytes.")
    ] = "compute",
    model: Annotated[
        list[str] | None,
        option("WxL", "Width x layers. Repeat it to see how the gaps change.  [default: 64x2]"),
    ] = None,
    seeds: Annotated[int, option("N", "Models for each tokenizer and size.")] = 2,
    budget: Annotated[
        str | None, option("SIZE", "Text to train on, such as 20MB.  [default: all, up to 3MB]")
    ] = None,
    context: Annotated[int, option("BYTES", "The text that a context spans.")] = 256,
    device: Annotated[str, option("NAME", "A PyTorch device, such as cuda.")] = "cpu",
    seed: flags.Seed = 0,
) -> None:
    """Train a small language model with each tokenizer, and rank them by it. Needs the neural extra."""
    train, scored = reading(corpus), reading(test)
    tokenizers = load_models(models, pattern)
    outputs = _check_reports(html=html)
    command = _quote_command("trial", corpus, reading, t=models, pattern=pattern, test=test, **keywords)
    result = tokbench.trial(tokenizers, train, test=scored, settings={"command": command}, **keywords)
    _write_reports(outputs, result.to_bytes)
    if as_json:
        print_json(result.to_json())
    else:
        show(*result.view(full=False))


@reads_corpus
def sweep(
    reading: Reading,
    keywords: Keywords,
    corpus: flags.Corpus,
    test: Test = None,
    kinds: Kinds = None,
    sizes: Annotated[
        list[str] | None, option("N,N,...", "Vocabulary sizes.  [default: 2000,4000,8000,16000,32000]")
    ] = None,
    settings: flags.Settings = None,
    html: Annotated[Path | None, option("FILE", "Write the curve as a page.")] = None,
    as_json: flags.Json = False,
    *,
    model: flags.UserModel = None,
    max_memory: flags.MaxMemory = None,
    seed: flags.Seed = 0,
) -> None:
    """Draw tokens against vocabulary size, and find the size for a --model. The default kind is bpe."""
    from tokbench.report.comparison import draw_sweep
    from tokbench.study.sweep import DEFAULT_SIZES

    train, scored = reading(corpus), reading(test)
    outputs = _check_reports(html=html)
    kinds, options = _split_commas(kinds) or ["bpe"], parse_settings(settings)
    steps = DEFAULT_SIZES if sizes is None else _split_commas(sizes)
    curve = tokbench.sweep(train, kinds, steps, test=scored, options=options, **keywords)
    _write_reports(outputs, lambda _: curve.to_html().encode())
    if as_json:
        print_json(curve.to_json())
    else:
        show(*draw_sweep(curve))


def _split_commas(values: list[str] | None) -> list[str]:
    return re.findall(r"[^,，\s]+", ",".join(values or ()))


def _check_reports(**paths: Path | None) -> dict[str, Path]:
    """The paths that were given, by format, once it is known that they can be written."""
    outputs = {format: path for format, path in paths.items() if path}
    check_outputs(*outputs.values(), type=REPORT)
    return outputs


def _write_reports(outputs: dict[str, Path], to_bytes: Callable[[str], bytes]) -> None:
    write_files({path: to_bytes(format) for format, path in outputs.items()}, REPORT)
    for path in outputs.values():
        log.info("Wrote %s.", path)


def _quote_command(command: str, places: list[str] | None, reading: Reading, **values: Any) -> str:
    """The command that gives a result again, for its report. Flags that aren't set are left out."""
    words = ["tokbench", command, *(places or ())]
    for name, value in (values | asdict(reading)).items():
        flag = "-t" if name == "t" else f"--{name.replace('_', '-')}"
        if value is True:
            words.append(flag)
        elif value is not False and value is not None:
            for each in as_list(value):
                words += [flag, str(each)]
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)
