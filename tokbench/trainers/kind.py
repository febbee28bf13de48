"""A kind: a name, typed options, and a function from a corpus to a tokenizer."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from tokbench.checks import invalid, match_choice, unknown
from tokbench.errors import TokbenchError
from tokbench.tokenizers import Tokenizer
from tokbench.tokenizers.model import LARGEST_VOCABULARY

if TYPE_CHECKING:
    from tokbench.corpus import Corpus


class TooSmallError(TokbenchError):
    """The vocabulary has no room for the alphabet."""


@dataclass(frozen=True)
class Option:
    """`type` is bool, int, float, str, list (of strings), or a function that makes the value."""

    type: Callable[[Any], Any]
    default: Any = None
    help: str = ""
    choices: tuple[str, ...] = ()

    def parse(self, name: str, value: Any) -> Any:
        """The typed value of what came from Python or, as a string, from `--set`."""
        if self.choices:
            return match_choice(f"{name} value", value, self.choices)
        if self.type in (bool, int, float):
            from tokbench.validation import parse_option

            return parse_option(name, str(value).strip(), self.type)
        try:
            return _as_list(value) if self.type is list else self.type(value)
        except (KeyError, TypeError, ValueError) as error:
            raise invalid(name, value, str(error)) from None


@dataclass(frozen=True)
class Kind:
    """Register one under the entry-point group `tokbench.tokenizers`; docs/plugins.md has an example."""

    name: str
    summary: str
    # Called as train(corpus, vocab_size, **options), with every option present.
    train: Callable[..., Tokenizer]
    options: Mapping[str, Option] = field(default_factory=dict)
    # For a kind whose tokenizer is a JsonTokenizer: makes it again from its state.
    restore: Callable[[dict[str, Any]], Tokenizer] | None = None
    # Whether decode(encode(x)) == x for every string, with the default options.
    lossless: bool = False
    # If false, a size is only an upper limit, and `train` gets None when the user sets none.
    needs_size: bool = True
    # Peak memory in training for each byte of the least repetitive text. The corpus is sampled to fit.
    memory_per_byte: float = 0
    # For a kind that keeps only what is distinct: its peak memory on a sample, given the options.
    memory_for: Callable[["Corpus", Mapping[str, Any]], float] | None = None
    # Peak memory for each token of the vocabulary.
    memory_per_token: float = 0
    # If true, `train` also gets the keyword `seed`, which is then saved with the options.
    needs_seed: bool = False
    # If true, `train` gets a whole `Mixture` and weights its counts. If not, it gets a sample in the shares.
    weights_counts: bool = False
    # Like `train`, with several sizes from the largest down. It yields a tokenizer for each, for `sweep`.
    train_sizes: Callable[..., Iterator[Tokenizer]] | None = None
    # The native library that trains it, which leaves Python free to train other kinds meanwhile.
    library: str | None = None

    def resolve(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """Every option's value, given or default."""
        values = {name: option.default for name, option in self.options.items()}
        for key, value in given.items():
            name = key.replace("-", "_")
            if name not in self.options:
                raise unknown(f"{self.name} option", key, self.options)
            if value is not None:
                values[name] = self.options[name].parse(name, value)
        return values


def too_small(vocab_size: int, least: int) -> TooSmallError:
    return TooSmallError(
        f"A vocabulary of {vocab_size} is too small for this kind on this text. "
        f"The least size that works is {least}: ask for that or more."
    )


def check_size(vocab_size: Any) -> int:
    if not re.fullmatch("[0-9]{1,9}", str(vocab_size)) or not 0 < int(vocab_size) <= LARGEST_VOCABULARY:
        raise TokbenchError(
            f'A vocabulary size is a whole number from 1 to {LARGEST_VOCABULARY}, not "{vocab_size}".'
        )
    return int(vocab_size)


def share_out(options: Mapping[str, Any], kinds: Sequence[Kind]) -> dict[str, dict[str, Any]]:
    """Give each option to every kind that has it. The key `KIND.KEY` is for that kind alone."""
    shares: dict[str, dict[str, Any]] = {kind.name: {} for kind in kinds}
    for key, value in sorted(options.items(), key=lambda item: "." in item[0]):
        owner, _, name = key.rpartition(".")
        if owner and owner not in shares:
            raise unknown("kind in this run", owner, shares)
        named = [kind for kind in kinds if owner in ("", kind.name)]
        accepting = [kind for kind in named if name.replace("-", "_") in kind.options]
        if not accepting:
            raise unknown("option", name, dict.fromkeys(option for kind in named for option in kind.options))
        for kind in accepting:
            shares[kind.name][name] = value
    return shares


def _as_list(value: Any) -> list[str]:
    items = value.split(",") if isinstance(value, str) else map(str, value)
    return list(filter(None, items))
