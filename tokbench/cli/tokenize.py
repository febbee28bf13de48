"""`train`, `encode` and `decode`."""

import sys
from pathlib import Path
from typing import Annotated

import tokbench
from tokbench.cli import flags
from tokbench.cli.flags import argument, option, switch
from tokbench.cli.inputs import Reading, parse_settings, read_given_text, reads_corpus
from tokbench.cli.terminal import print_exactly, print_json, say
from tokbench.display import harmless, list_first
from tokbench.errors import TokbenchError
from tokbench.files import check_outputs
from tokbench.ownership import TOKENIZER

_SHOWN_SPECIAL = 16


@reads_corpus
def train(
    reading: Reading,
    kind: Annotated[str, argument("KIND", "Such as bpe; `tokbench list` shows all.")],
    corpus: flags.Corpus,
    output: Annotated[str | None, flags.output("PREFIX", "Where to save.  [default: models/KIND]")] = None,
    vocab_size: flags.VocabSize = None,
    settings: flags.Settings = None,
    chat: Annotated[
        str | None, option("chatml|FILE", "A chat template, whose markers become special tokens.")
    ] = None,
    roles: Annotated[
        list[str] | None, option("ROLE=TOKEN", "Such as eos=</s>. Repeat it for more.", "--role")
    ] = None,
    reserve: Annotated[int, option("N", "Spare special tokens, for later use.")] = 0,
    max_memory: flags.MaxMemory = None,
    seed: flags.Seed = 0,
    as_json: flags.Json = False,
) -> None:
    """Train a tokenizer and save it."""
    from tokbench.tokenizers.base import model_path, saved_paths
    from tokbench.trainers import get_kind
    from tokbench.trainers.markers import with_markers
    from tokbench.trainers.training import Training

    found = with_markers(get_kind(kind), chat, _parse_roles(roles or []), reserve)
    model = model_path(output or Path("models", found.name))
    options = parse_settings(settings)
    training = Training.plan(found, reading(corpus), vocab_size, options, max_memory, seed)
    check_outputs(*saved_paths(model), type=TOKENIZER)
    tokenizer = training.run()
    tokenizer.save(model)
    seconds = tokenizer.meta.training_seconds
    if as_json:
        print_json(
            {"kind": found.name, "vocab_size": tokenizer.vocab_size, "model": str(model), "seconds": seconds}
            | {"special_tokens": tokenizer.special_tokens, "roles": tokenizer.roles}
        )
    else:
        say(f"Trained {found.name}: {tokenizer.vocab_size:,} tokens in {seconds:.1f} s. Saved {model}.")
        if chat or roles or reserve:
            say(f"Special tokens: {_list_special_tokens(tokenizer)}")


def _parse_roles(roles: list[str]) -> dict[str, str]:
    for role in roles:
        if "=" not in role:
            raise TokbenchError(f'--role takes ROLE=TOKEN, as in --role "eos=<|end|>", not "{role}".')
    return dict(role.split("=", 1) for role in roles)


def _list_special_tokens(tokenizer: "tokbench.Tokenizer") -> str:
    listed = []
    for name in tokenizer.special_tokens:
        roles = ", ".join(role for role, token in tokenizer.roles.items() if token == name)
        listed.append(f"{name} ({roles})" if roles else name)
    return list_first(listed, _SHOWN_SPECIAL, " ")


def encode(
    model: flags.Model,
    text: flags.Text = None,
    file: Annotated[str | None, option("FILE", "Encode this file's whole text.")] = None,
    special: Annotated[bool, switch("--special", "Read special tokens' names as those tokens.")] = False,
    dropout: flags.Dropout = None,
    alpha: flags.Alpha = None,
    seed: flags.Seed = 0,
    encoding: flags.Encoding = None,
    pattern: flags.Pattern = None,
    as_json: flags.Json = False,
) -> None:
    """Turn text into ids."""
    from tokbench.tokenizers.ids import format_ids
    from tokbench.tokenizers.sampling import Sampling
    from tokbench.tokenizers.streaming import encode_whole

    tokenizer = tokbench.load(model, pattern=pattern, bulk=text is None)
    text, sampling = read_given_text(text, file, encoding), Sampling.parse(dropout, alpha, seed)
    parts = encode_whole(tokenizer, text, special, sampling)
    opening, separator, closing = ('{"ids": [', ", ", "]}\n") if as_json else ("", " ", "\n")
    print_exactly(opening)
    for written in format_ids(parts, separator):
        print_exactly(written)
    print_exactly(closing)


def decode(
    model: flags.Model,
    ids: Annotated[list[str] | None, argument("ID", "Without any, standard input.")] = None,
    pattern: flags.Pattern = None,
) -> None:
    """Turn ids into text."""
    from tokbench.tokenizers.ids import parse_ids

    tokenizer = tokbench.load(model, pattern=pattern)
    text = tokenizer.decode(parse_ids(read_given_text(" ".join(ids) if ids else None)))
    # A pipe gets the text exactly; a terminal gets no escape sequence, and its prompt on a new line.
    print_exactly(harmless(text).removesuffix("\n") + "\n" if sys.stdout.isatty() else text)
