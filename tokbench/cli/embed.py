"""`embed train`, `similar`, `analogy`, `evaluate` and `plot`."""

from dataclasses import asdict
from typing import Annotated

import typer

import tokbench
from tokbench.cli import flags
from tokbench.cli.datasets import Epochs, Negatives, Subsample, Window
from tokbench.cli.flags import argument, option, switch
from tokbench.cli.inputs import Keywords, Reading, reads_corpus
from tokbench.cli.terminal import print_json, say, show

embed = typer.Typer(no_args_is_help=True, help="Learn, search, score and draw token embeddings.")

Saved = Annotated[str, argument("EMBEDDINGS", "The prefix that `embed train` saved to.")]


@embed.command()
@reads_corpus
def train(
    reading: Reading,
    keywords: Keywords,
    model: flags.Model,
    corpus: flags.Corpus,
    output: flags.Output,
    pattern: flags.Pattern = None,
    as_json: flags.Json = False,
    *,
    dimensions: Annotated[int, option("N", "The length of a vector.")] = 100,
    window: Window = 5,
    negatives: Negatives = 5,
    subsample: Subsample = 1e-3,
    min_count: Annotated[int, option("N", "Rarer tokens get no vector.")] = 5,
    epochs: Epochs = 5,
    cbow: Annotated[bool, switch("--cbow", "Use CBOW rather than skip-gram.")] = False,
    threads: Annotated[int, option("N", "More learn faster, but give other vectors each time.")] = 1,
    seed: flags.Seed = 0,
) -> None:
    """Learn word2vec vectors for a tokenizer's tokens."""
    from tokbench.embeddings.vectors import LAYOUT

    tokenizer, text = tokbench.load(model, pattern=pattern), reading(corpus)
    LAYOUT.check_outputs(output)
    embeddings = tokbench.train_embeddings(tokenizer, text, **keywords)
    embeddings.save(output)
    count, files = len(embeddings.trained), LAYOUT.names(output, ".npy", ".vec")
    if as_json:
        print_json({"vectors": count, "dimensions": dimensions, "files": files})
    else:
        say(f"Learnt vectors for {count:,} of {tokenizer.vocab_size:,} tokens: {', '.join(files)}")


@embed.command()
def similar(
    embeddings: Saved,
    text: Annotated[str, argument("TEXT", "A token, or any text.")],
    top: Annotated[int, option("N", "How many neighbours.")] = 10,
    as_json: flags.Json = False,
) -> None:
    """List the tokens that are nearest to a token or a text."""
    from tokbench.report.datasets import draw_neighbours

    loaded = tokbench.load_embeddings(embeddings)
    neighbours = loaded.similar(text, top)
    tokens = [loaded.tokenizer.tokens[id] for id in loaded.ids_of(text)]
    if as_json:
        print_json({"tokens": tokens, "neighbours": [neighbour._asdict() for neighbour in neighbours]})
    else:
        show(*draw_neighbours(tokens, neighbours))


@embed.command()
def analogy(
    embeddings: Saved,
    texts: Annotated[tuple[str, str, str], argument("A B C", "Tokens, or any texts.")],
    top: Annotated[int, option("N", "How many answers.")] = 10,
    as_json: flags.Json = False,
) -> None:
    """A is to B as C is to what? List the tokens that are nearest to B - A + C."""
    from tokbench.report.datasets import draw_cosines

    answers = tokbench.load_embeddings(embeddings).analogy(*texts, top=top)
    if as_json:
        print_json({"neighbours": [answer._asdict() for answer in answers]})
    else:
        show(draw_cosines(answers))


@embed.command()
def evaluate(
    sets: Annotated[list[str], argument("SET", "Similarity and analogy files, or folders of them.")],
    embeddings: Annotated[list[str], option("PREFIX", "Repeat it to compare several.", "--embeddings", "-e")],
    encoding: flags.Encoding = None,
    as_json: flags.Json = False,
) -> None:
    """Score embeddings on similarity and analogy sets."""
    from tokbench.report.datasets import draw_evaluation

    results = tokbench.evaluate_embeddings(embeddings, sets, encoding=encoding)
    if as_json:
        print_json({"results": list(map(asdict, results))})
    else:
        show(*draw_evaluation(results))


@embed.command()
def plot(
    embeddings: Saved,
    output: Annotated[str, flags.output("FILE", "An .svg or .html file.")],
    texts: Annotated[
        list[str] | None, argument("TEXT", "Map these and their neighbours.  [default: common tokens]")
    ] = None,
    top: Annotated[int, option("N", "How many points.")] = 150,
) -> None:
    """Draw a labelled map of tokens."""
    tokbench.plot_embeddings(embeddings, output, texts or (), top=top)
    say(f"Drew {output}. Open it in a browser.")
