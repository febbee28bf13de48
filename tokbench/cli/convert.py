"""`export`, `extend`, `prune` and `adapt`."""

from typing import TYPE_CHECKING, Annotated

import tokbench
from tokbench.cli import flags
from tokbench.cli.flags import argument, option, switch
from tokbench.cli.inputs import Keywords, Reading, reads_corpus
from tokbench.cli.terminal import print_json, say, show
from tokbench.display import counted, visible

if TYPE_CHECKING:
    from tokbench.conversion.derived import Derived

OptionalCorpus = Annotated[list[str] | None, argument("CORPUS", flags.PLACES)]
Test = Annotated[
    list[str] | None, option("CORPUS", "Measure the change on this.  [default: a held-out tenth]")
]
Control = Annotated[
    list[str] | None, option("CORPUS", "Text that the base suits.  [default: built-in English]")
]


@reads_corpus
def export(
    reading: Reading,
    model: flags.Model,
    to: Annotated[str, option("TARGET", "Such as hf, gguf, tiktoken or sentencepiece.")],
    output: Annotated[str, flags.output("PATH", "A folder for hf; else a file, prefix or folder.")],
    check: Annotated[
        list[str] | None, option("CORPUS", "Compare ids on this text too. Repeat it for more.")
    ] = None,
    allow_ties: Annotated[
        bool, switch("--allow-ties", "Accept other Unigram pieces that score the same.")
    ] = False,
    pattern: flags.Pattern = None,
    as_json: flags.Json = False,
) -> None:
    """Convert a tokenizer for another library, and verify it there."""
    done = tokbench.export(model, to, output, reading(check), pattern=pattern, allow_ties=allow_ties)
    if as_json:
        print_json(done.to_json())
        return
    documents = f" and {counted(done.documents, 'document')}" if check else ""
    ties = f", but for tied pieces in {done.ties:,}" if done.ties else ""
    say(f"Checked with {done.library}: the same ids on {done.awkward_texts:,} edge cases{documents}{ties}.")
    say(f"Wrote {' and '.join(map(str, reversed(done.files)))}")
    for note in done.notes:
        print(note)


@reads_corpus
def extend(
    reading: Reading,
    keywords: Keywords,
    model: flags.Model,
    corpus: OptionalCorpus = None,
    test: Test = None,
    control: Control = None,
    as_json: flags.Json = False,
    *,
    output: flags.Output,
    add: Annotated[int | None, option("N", "How many tokens to learn from CORPUS.")] = None,
    words: Annotated[
        str | None, option("FILE", "Your own terms, one a line. Each becomes one token.")
    ] = None,
    pattern: flags.Pattern = None,
    max_memory: flags.MaxMemory = None,
    seed: flags.Seed = 0,
) -> None:
    """Add tokens for a new language or domain to a tokenizer."""
    done = tokbench.extend(model, reading(corpus), test=reading(test), control=reading(control), **keywords)
    notes = []
    if terms := done.words:
        notes.append(
            f"Terms: {len(terms.added):,} added, {len(terms.known):,} known already, "
            f"{len(terms.refused):,} not allowed by the split"
        )
    _show_derived(done, output, as_json, "grown", notes)


@reads_corpus
def prune(
    reading: Reading,
    keywords: Keywords,
    model: flags.Model,
    corpus: flags.Corpus,
    test: Test = None,
    control: Control = None,
    as_json: flags.Json = False,
    *,
    output: flags.Output,
    vocab_size: Annotated[
        int | None, option("N", "How many tokens to keep.  [default: all that CORPUS needs]")
    ] = None,
    width: Annotated[
        int | None, option("N", "The embeddings' width, to count parameters.  [default: config.json's]")
    ] = None,
    pattern: flags.Pattern = None,
    seed: flags.Seed = 0,
) -> None:
    """Drop the tokens that a corpus needs least from a tokenizer."""
    done = tokbench.prune(model, reading(corpus), test=reading(test), control=reading(control), **keywords)
    if done.parameters_saved is None:
        saved = f"{done.dropped:,} rows of each embedding matrix. Give --width for their number."
    else:
        saved = f"{done.parameters_saved:,}"
    _show_derived(done, output, as_json, "cut", [f"Parameters saved: {saved}"])


@reads_corpus
def adapt(
    reading: Reading,
    keywords: Keywords,
    checkpoint: Annotated[str, argument("CHECKPOINT", "A transformers folder with safetensors, or hf:REPO.")],
    tokenizer: Annotated[str, flags.tokenizer("The tokenizer that it should fit.")],
    corpus: OptionalCorpus = None,
    test: Test = None,
    control: Control = None,
    as_json: flags.Json = False,
    *,
    output: Annotated[str, flags.output("FOLDER", "Where to write the model.")],
    budget: Annotated[
        str | None, option("TIME|SIZE", "Train the new rows on CORPUS for, say, 10min or 200kB.")
    ] = None,
    sample: Annotated[
        str, option("SIZE", "How much of each text to score. With 0, the model never runs.")
    ] = "8kB",
    device: Annotated[str, option("NAME", "PyTorch's device, such as cuda or mps.")] = "cpu",
    pattern: flags.Pattern = None,
    seed: flags.Seed = 0,
) -> None:
    """Fit a transformers model to another tokenizer."""
    from tokbench.report.conversion import draw_adaptation

    done = tokbench.adapt(
        checkpoint, tokenizer, reading(corpus), test=reading(test), control=reading(control), **keywords
    )
    if as_json:
        print_json(done.to_json())
    else:
        show(*draw_adaptation(done))


def _show_derived(done: "Derived", output: str, as_json: bool, verb: str, notes: list[str]) -> None:
    from tokbench.conversion.derived import new_tokens_path
    from tokbench.report.conversion import draw_changes
    from tokbench.tokenizers.base import model_path

    saved, listing = str(model_path(output)), str(new_tokens_path(output))
    if as_json:
        print_json(done.to_json() | {"model": saved, "new_tokens": listing})
        return
    show(
        f"Vocabulary {verb} from {done.base.vocab_size:,} to {done.tokenizer.vocab_size:,}: {visible(saved)}",
        f"The old ids of its tokens: {visible(listing)}",
        *notes,
        "",
        *draw_changes(done),
    )
