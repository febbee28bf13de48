"""`pack`, `windows`, `bow` and `skipgram`."""

from typing import Annotated

import tokbench
from tokbench.cli import flags
from tokbench.cli.flags import argument, option, switch
from tokbench.cli.inputs import Keywords, Reading, reads_corpus
from tokbench.cli.terminal import print_json, say, show
from tokbench.display import counted

Epochs = Annotated[int, option("N", "Passes over the corpus.")]
Window = Annotated[int, option("N", "The most tokens of context on either side.")]
Negatives = Annotated[int, option("N", "Negative samples for each positive.")]
Subsample = Annotated[float, option("T", "Thin out tokens that are more frequent than this; 0 keeps all.")]


@reads_corpus
def pack(
    reading: Reading,
    keywords: Keywords,
    model: flags.Model,
    corpus: flags.Corpus,
    output: flags.Output,
    eot: Annotated[bool, switch("--eot", "End each document with the end-of-text token.")] = False,
    eot_token: Annotated[str | None, option("TOKEN", "End them with this token.")] = None,
    pattern: flags.Pattern = None,
    as_json: flags.Json = False,
    *,
    validation: Annotated[float, option("SHARE", "Put this share of the text in PREFIX.val.bin.")] = 0,
    special: Annotated[
        bool, switch("--special", "Encode special tokens' names in the text as those tokens.")
    ] = False,
    chat: Annotated[
        bool, switch("--chat", "Render records through the chat template, and add PREFIX.mask.bin.")
    ] = False,
    repeat: Annotated[
        bool, switch("--repeat", "Meet a mixture's weights by repeating its smaller parts.")
    ] = False,
    to: Annotated[str, option("flat|megatron", "The format of the files.")] = "flat",
    dropout: flags.Dropout = None,
    alpha: flags.Alpha = None,
    seed: flags.Seed = 0,
) -> None:
    """Write a corpus's ids as a flat token file, PREFIX.bin."""
    from tokbench.datasets.token_file import LAYOUT, SPLITS

    tokenizer = tokbench.load(model, pattern=pattern)
    record = tokbench.pack(tokenizer, reading(corpus), output, eot=eot_token or eot, **keywords).record
    if as_json:
        print_json(record)
        return
    for split, counts in record["splits"].items():
        path = LAYOUT.paths(output)[SPLITS[split].ids]
        documents = counted(counts["documents"], "chat" if chat else "document")
        say(f"Packed {documents} as {counts['tokens']:,} {record['dtype']} ids: {path}")
        if chat:
            say(f"The mask is 1 on {counts['learned_tokens']:,} of them: the assistant's turns.")
        if "parts" in counts:
            from tokbench.report.datasets import draw_parts

            show(draw_parts(counts["parts"]))
    if not chat:
        is_cut = (validation or record["mixture"]) and "file" in record["document"]
        cut = ", or a passage of a long file" if is_cut else ""
        say(f"A document is a {record['document']}{cut}. See --documents.")


def windows(
    prefix: Annotated[str, argument("PREFIX", "What `tokbench pack` wrote.")],
    length: Annotated[int, option("N", "Tokens in a window.")],
    stride: Annotated[int, option("N", "Tokens from one window's start to the next.")] = 1,
    across: Annotated[bool, switch("--across", "Let windows cross lines and documents.")] = False,
    split: Annotated[str, option("train|validation", "Which part to read.")] = "train",
    model: Annotated[str | None, flags.tokenizer("Check that it made the file, and show text.")] = None,
    top: Annotated[int, option("N", "How many windows to show.", min=0)] = 3,
    pattern: flags.Pattern = None,
    as_json: flags.Json = False,
) -> None:
    """Count a token file's (x, y) windows, and show the first."""
    from tokbench.report.datasets import draw_windows

    tokenizer = tokbench.load(model, pattern=pattern) if model else None
    found = tokbench.load_tokens(prefix, tokenizer, split).windows(length, stride, across)
    first = []
    for index in range(min(top, len(found))):
        columns = (column.astype(int).tolist() for column in found[index])
        first.append(dict(zip(("x", "y", "mask"), columns, strict=False)))
    if as_json:
        print_json({"windows": len(found), "first": first}, indent=None)
    else:
        show(f"{len(found):,} windows of {length:,} tokens.", draw_windows(first, tokenizer))


@reads_corpus
def bow(
    reading: Reading,
    keywords: Keywords,
    model: flags.Model,
    corpus: flags.Corpus,
    output: flags.Output,
    stop_words: Annotated[str | None, option("FILE", "Words to leave out, one a line.")] = None,
    pattern: flags.Pattern = None,
    as_json: flags.Json = False,
    *,
    min_df: Annotated[int, option("N", "Keep tokens that are in at least N documents.")] = 1,
    max_df: Annotated[float, option("SHARE", "Keep tokens that are in at most this share of them.")] = 1.0,
    max_terms: Annotated[int | None, option("N", "Keep the N tokens that are in most documents.")] = None,
) -> None:
    """Write a corpus's bags of words as Matrix Market, PREFIX.mm."""
    from tokbench.datasets.bags import LAYOUT

    tokenizer = tokbench.load(model, pattern=pattern)
    terms = tokbench.write_bow(tokenizer, reading(corpus), output, stop_words=stop_words or (), **keywords)
    matrix, words = LAYOUT.names(output, ".mm", ".dict.txt")
    if as_json:
        print_json({"documents": terms.documents, "terms": len(terms), "matrix": matrix, "dictionary": words})
    else:
        say(f"Counted {len(terms):,} terms in {terms.documents:,} documents: {matrix}, {words}")


@reads_corpus
def skipgram(
    reading: Reading,
    keywords: Keywords,
    model: flags.Model,
    corpus: flags.Corpus,
    output: Annotated[
        str | None, flags.output("PREFIX", "Where to save.  [default: show a few examples]")
    ] = None,
    epochs: Epochs = 1,
    pattern: flags.Pattern = None,
    as_json: flags.Json = False,
    *,
    window: Window = 3,
    negatives: Negatives = 4,
    subsample: Subsample = 1e-4,
    power: Annotated[float, option("P", "Negatives follow frequency to this power; 0 is uniform.")] = 0.75,
    seed: flags.Seed = 0,
) -> None:
    """Draw shuffled (center, target, label) examples for word2vec."""
    from tokbench.datasets.skipgrams import COLUMNS, LAYOUT

    tokenizer, text = tokbench.load(model, pattern=pattern), reading(corpus)
    if output is None:
        batch = next(tokbench.SkipGrams(tokenizer, text, **keywords).batches(20))
        centres, targets, labels = (column.tolist() for column in batch)
        if as_json:
            print_json({"center": centres, "target": targets, "label": labels}, indent=None)
        else:
            from tokbench.report.datasets import draw_examples

            show(draw_examples(centres, targets, labels, tokenizer), "", "Save them all with -o PREFIX.")
        return
    LAYOUT.check_outputs(output)
    count = tokbench.SkipGrams(tokenizer, text, **keywords).save(output, epochs=epochs)
    files = LAYOUT.names(output, *COLUMNS)
    if as_json:
        print_json({"examples": count, "files": files})
    else:
        say(f"Drew {count:,} examples: {', '.join(files)}")
