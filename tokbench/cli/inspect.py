"""`segment`, `vocab`, `serve` and `list`."""

from dataclasses import asdict
from typing import Annotated

import typer

import tokbench
from tokbench.cli import flags
from tokbench.cli.flags import argument, option, switch
from tokbench.cli.inputs import Reading, load_models, read_given_text, reads_corpus
from tokbench.cli.terminal import print_json, say, show


def segment(
    text: flags.Text = None,
    models: flags.Models = None,
    file: Annotated[str | None, option("FILE", "Segment this file's whole text.")] = None,
    explain: Annotated[bool, switch("--explain", "Replay BPE tokenizers merge by merge.")] = False,
    ids: Annotated[bool, switch("--ids", "Show each token's id under it.")] = False,
    decoded: Annotated[bool, switch("--decoded", "Show what each one decodes to.")] = False,
    encoding: flags.Encoding = None,
    pattern: flags.Pattern = None,
    as_json: flags.Json = False,
) -> None:
    """Show how tokenizers cut a text, aligned under each other."""
    from tokbench.inspection import segments
    from tokbench.report.segments import SegmentView, draw_merges

    tokenizers = load_models(models, pattern)
    text = read_given_text(text, file, encoding)
    segmentation = segments.segment(text, tokenizers)
    replays = segments.explain(text, tokenizers) if explain else {}
    if as_json:
        merges = {"merges": {name: replay.to_json() for name, replay in replays.items()}} if explain else {}
        print_json(segmentation.to_json() | merges)
    else:
        show(SegmentView(segmentation, decoded, ids), *(draw_merges(*each) for each in replays.items()))


@reads_corpus
def vocab(
    reading: Reading,
    model: flags.Model,
    search: Annotated[
        str | None, option("TEXT", "List the tokens that hold this text, or have this id.")
    ] = None,
    script: Annotated[str | None, option("NAME", "List the tokens of this script, such as Han.")] = None,
    corpus: Annotated[
        list[str] | None, option("CORPUS", "Find the tokens that this text never uses.", "--corpus")
    ] = None,
    against: Annotated[str | None, option("MODEL", "Measure the overlap with this vocabulary.")] = None,
    limit: Annotated[
        int | None, option("N", "The most tokens in a list.  [default: 10, or 50 in a search]", min=0)
    ] = None,
    pattern: flags.Pattern = None,
    as_json: flags.Json = False,
) -> None:
    """Describe, search and audit a vocabulary."""
    from tokbench.inspection.audit import VocabularyIndex
    from tokbench.report.vocabulary import draw_audit, draw_search

    tokenizer, bound = tokbench.load(model, pattern=pattern), {} if limit is None else {"limit": limit}
    searching = search is not None or script is not None
    result, views = {}, []
    if corpus or against or not searching:
        other = tokbench.load(against, pattern=pattern) if against else None
        audited = tokbench.audit(tokenizer, corpus=reading(corpus), against=other, **bound)
        result, views = audited.to_json(), list(draw_audit(model, audited, against))
    if searching:
        found = VocabularyIndex(tokenizer).search(search or "", script=script, order="id", **bound)
        result["search"] = asdict(found)
        views += draw_search(found)
    if as_json:
        print_json(result)
    else:
        show(*views)


def serve(
    models: flags.Models = None,
    port: Annotated[int, option("N", "0 takes any free port.", min=0, max=65535)] = 8765,
    host: Annotated[
        str, option("ADDRESS", "Where to listen. The default is this machine alone.")
    ] = "127.0.0.1",
    folder: Annotated[
        str, option("DIR", "Offer the tokenizers saved in this folder.", "--models")
    ] = "models",
    open_page: Annotated[bool, switch("--open", "Open the page in a browser.")] = False,
    pattern: flags.Pattern = None,
) -> None:
    """Start the playground: type, and see how tokenizers cut it."""

    def ready(address: str) -> None:
        say(f"The playground is at {address} (Ctrl-C stops it)")
        if open_page:
            typer.launch(address)

    tokbench.serve(models or (), folder=folder, host=host, port=port, pattern=pattern, ready=ready)


def list_(
    kind: Annotated[str | None, argument("KIND", "Show this kind's options instead.")] = None,
    as_json: flags.Json = False,
) -> None:
    """Show the kinds, sites, encodings and saved tokenizers on offer."""
    from tokbench.report.catalogue import draw_catalogue, draw_options
    from tokbench.study.catalogue import build_catalogue, describe_kind
    from tokbench.trainers import get_kind

    found = describe_kind(get_kind(kind)) if kind else build_catalogue()
    if as_json:
        print_json(found)
    elif kind:
        show(*draw_options(found))
    else:
        show(*draw_catalogue(found))
