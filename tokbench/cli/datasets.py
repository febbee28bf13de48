"""`pack`, `windows`, `bow` and `skipgram`."""

from typing import Annotated

import typer

from tokbench.cli.common import (
    Alpha,
    AsJson,
    CorpusPlaces,
    Dropout,
    Model,
    Output,
    Pattern,
    Reading,
    Seed,
    print_json,
    reads_corpus,
    show,
)
from tokbench.display import counted, visible

Epochs = Annotated[int, typer.Option(metavar="N", help="Passes over the corpus.")]
Window = Annotated[int, typer.Option(metavar="N", help="The most tokens of context on either side.")]
Negatives = Annotated[int, typer.Option(metavar="N", help="Negative samples for each positive.")]
Subsample = Annotated[
    float, typer.Option(metavar="T", help="Thin out tokens that are more frequent than this; 0 keeps all.")
]


@reads_corpus
def pack(
    model: Model,
    corpus: CorpusPlaces,
    reading: Reading,
    output: Output,
    eot: Annotated[bool, typer.Option("--eot", help="End each document with the end-of-text token.")] = False,
    eot_token: Annotated[str | None, typer.Option(metavar="TOKEN", help="End them with this token.")] = None,
    validation: Annotated[
        float, typer.Option(metavar="SHARE", help="Put this share of the text in PREFIX.val.bin.")
    ] = 0,
    special: Annotated[
        bool, typer.Option("--special", help="Encode special tokens' names in the text as those tokens.")
    ] = False,
    chat: Annotated[
        bool,
        typer.Option("--chat", help="Render records through the chat template, and add PREFIX.mask.bin."),
    ] = False,
    repeat: Annotated[
        bool, typer.Option("--repeat", help="Meet a mixture's weights by repeating its smaller parts.")
    ] = False,
    to: Annotated[str, typer.Option(metavar="flat|megatron", help="The format of the files.")] = "flat",
    dropout: Dropout = None,
    alpha: Alpha = None,
    seed: Seed = 0,
    pattern: Pattern = None,
    as_json: AsJson = False,
) -> None:
    """Write a corpus's ids as a flat token file, PREFIX.bin."""
    from tokbench.datasets import packing
    from tokbench.datasets.token_file import LAYOUT, SPLITS
    from tokbench.tokenizers import load

    tokenizer = load(model, pattern=pattern)
    tokens = packing.pack(
        tokenizer,
        reading(corpus),
        output,
        eot=eot_token or eot,
        validation=validation,
        special=special,
        chat=chat,
        repeat=repeat,
        to=to,
        dropout=dropout,
        alpha=alpha,
        seed=seed,
    )
    if as_json:
        print_json(tokens.record)
        return
    for split, counts in tokens.record["splits"].items():
        path = visible(str(LAYOUT.paths(output)[SPLITS[split].ids]))
        documents = counted(counts["documents"], "chat" if chat else "document")
        print(f"Packed {documents} as {counts['tokens']:,} {tokens.ids.dtype} ids: {path}")
        if chat:
            print(f"The mask is 1 on {counts['learned_tokens']:,} of them: the assistant's turns.")
        if "parts" in counts:
            from tokbench.report.datasets import parts_table

            show(parts_table(counts["parts"]))
    if chat:
        return
    document = tokens.record["document"]
    is_cut = (validation or tokens.record["mixture"]) and "file" in document
    cut = ", or a passage of a long one" if is_cut else ""
    print(f"A document is a {document}{cut}. See --documents.")


def windows(
    prefix: Annotated[str, typer.Argument(metavar="PREFIX", help="What `tokbench pack` wrote.")],
    length: Annotated[int, typer.Option(metavar="N", help="Tokens in a window.")],
    stride: Annotated[int, typer.Option(metavar="N", help="Tokens from one window's start to the next.")] = 1,
    across: Annotated[bool, typer.Option("--across", help="Let windows cross lines and documents.")] = False,
    split: Annotated[str, typer.Option(metavar="train|validation", help="Which part to read.")] = "train",
    model: Annotated[
        str | None,
        typer.Option(
            "--tokenizer", "-t", metavar="MODEL", help="Check that it made the file, and show text."
        ),
    ] = None,
    top: Annotated[int, typer.Option(metavar="N", min=0, help="How many windows to show.")] = 3,
    pattern: Pattern = None,
    as_json: AsJson = False,
) -> None:
    """Count a token file's (x, y) windows, and show the first."""
    from tokbench.datasets import load_tokens
    from tokbench.report.datasets import windows_table
    from tokbench.tokenizers import load

    tokenizer = load(model, pattern=pattern) if model else None
    found = load_tokens(prefix, tokenizer, split).windows(length, stride, across)
    first = [
        [column.astype(int).tolist() for column in found[index]] for index in range(min(top, len(found)))
    ]
    if as_json:
        named = [dict(zip(("x", "y", "mask"), columns, strict=False)) for columns in first]
        print_json({"windows": len(found), "first": named}, indent=None)
    else:
        show(
            f"{len(found):,} windows of {length:,} tokens.",
            windows_table([(x, y) for x, y, *_ in first], tokenizer),
        )


@reads_corpus
def bow(
    model: Model,
    corpus: CorpusPlaces,
    reading: Reading,
    output: Output,
    stop_words: Annotated[
        str | None, typer.Option(metavar="FILE", help="Words to leave out, one a line.")
    ] = None,
    min_df: Annotated[
        int, typer.Option(metavar="N", help="Keep tokens that are in at least N documents.")
    ] = 1,
    max_df: Annotated[
        float, typer.Option(metavar="SHARE", help="Keep tokens that are in at most this share of them.")
    ] = 1.0,
    max_terms: Annotated[
        int | None, typer.Option(metavar="N", help="Keep the N tokens that are in most documents.")
    ] = None,
    pattern: Pattern = None,
    as_json: AsJson = False,
) -> None:
    """Write a corpus's bags of words as Matrix Market, PREFIX.mm."""
    from tokbench.datasets.bags import LAYOUT, write_bow
    from tokbench.tokenizers import load

    dictionary = write_bow(
        load(model, pattern=pattern),
        reading(corpus),
        output,
        stop_words=stop_words or (),
        min_df=min_df,
        max_df=max_df,
        max_terms=max_terms,
    )
    matrix, words = (str(LAYOUT.paths(output)[ending]) for ending in (".mm", ".dict.txt"))
    if as_json:
        print_json(
            {
                "documents": dictionary.documents,
                "terms": len(dictionary),
                "matrix": matrix,
                "dictionary": words,
            }
        )
    else:
        print(
            visible(
                f"Counted {len(dictionary):,} terms in {dictionary.documents:,} documents: {matrix}, {words}"
            )
        )


@reads_corpus
def skipgram(
    model: Model,
    corpus: CorpusPlaces,
    reading: Reading,
    output: Annotated[
        str | None,
        typer.Option(
            "--output", "-o", metavar="PREFIX", help="Where to save.  [default: show a few examples]"
        ),
    ] = None,
    window: Window = 3,
    negatives: Negatives = 4,
    subsample: Subsample = 1e-4,
    power: Annotated[
        float, typer.Option(metavar="P", help="Negatives follow frequency to this power; 0 is uniform.")
    ] = 0.75,
    epochs: Epochs = 1,
    seed: Seed = 0,
    pattern: Pattern = None,
    as_json: AsJson = False,
) -> None:
    """Draw shuffled (center, target, label) examples for word2vec."""
    from tokbench.datasets.skipgrams import COLUMNS, LAYOUT, SkipGrams
    from tokbench.report.datasets import examples_table
    from tokbench.tokenizers import load

    tokenizer, text = load(model, pattern=pattern), reading(corpus)
    if output is not None:
        LAYOUT.check_outputs(output)
    examples = SkipGrams(
        tokenizer, text, window=window, negatives=negatives, subsample=subsample, power=power, seed=seed
    )
    if output is None:
        centres, targets, labels = (column.tolist() for column in next(examples.batches(20)))
        if as_json:
            print_json({"center": centres, "target": targets, "label": labels}, indent=None)
        else:
            show(
                examples_table(zip(centres, targets, labels, strict=True), tokenizer),
                "",
                "Save them all with -o PREFIX.",
            )
        return
    count, files = (
        examples.save(output, epochs=epochs),
        [str(LAYOUT.paths(output)[ending]) for ending in COLUMNS],
    )
    if as_json:
        print_json({"examples": count, "files": files})
    else:
        print(visible(f"Drew {count:,} examples: {', '.join(files)}"))
