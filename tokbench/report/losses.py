"""What a tokenizer lost, in words."""

from collections import Counter
from dataclasses import dataclass

from tokbench.display import counted, visible
from tokbench.evaluation.results import TokenizerResult

MOST_CAUSES = 8
_NAMES = {"\n": "a line end", " ": "a space", "\t": "a tab", "\u3000": "a full-width space"}


@dataclass(frozen=True)
class Loss:
    cause: str
    count: int
    text: str


def explain_losses(result: TokenizerResult) -> list[Loss]:
    """The causes of the damage in words, the commonest first."""
    tokenizer, damage = result.tokenizer, result.damage
    causes, added = [], damage.added.copy()
    if damage.unknown:
        examples = [character for character, _ in _sort_by_count(damage.unknown)[:3]]
        count = damage.unknown.total()
        if all(tokenizer.unk_id in tokenizer.encode(character) for character in examples):
            fate = f"became the unknown token, such as {', '.join(map(_name, examples))}"
        else:  # Naming a character that it knows would mislead.
            fate = "went with the words that became the unknown token"
        causes.append(Loss("unknown", count, f"{counted(count, 'character')} {fate}"))
    for character, count in _sort_by_count(damage.missing):
        # The counts say what went and what came; encoding the character alone says which became which.
        alone = "" if character.isspace() else tokenizer.decode(tokenizer.encode(character)).strip()
        if alone and character not in alone and all(added[other] > 0 for other in alone):
            added.subtract({other: n * count for other, n in Counter(alone).items()})
            words = f"{_name(character)} became {_name(alone)} {_format_times(count)}"
            causes.append(Loss("changed", count, words))
        else:
            causes.append(Loss("dropped", count, f"{_name(character)} was lost {_format_times(count)}"))
    for character, count in _sort_by_count(+added):
        causes.append(Loss("added", count, f"{_name(character)} was added {_format_times(count)}"))
    if damage.example and not causes:
        causes.append(Loss("moved", 0, "characters changed places"))

    causes.sort(key=lambda cause: (cause.cause == "added", -cause.count))
    if len(causes) > MOST_CAUSES:
        rest = causes[MOST_CAUSES - 1 :]
        count = sum(cause.count for cause in rest)
        causes[MOST_CAUSES - 1 :] = [
            Loss("other", count, f"{len(rest):,} other changes were made {_format_times(count)} in all")
        ]
    return causes


def _sort_by_count(counts: Counter[str]) -> list[tuple[str, int]]:
    """Unlike `most_common`, ties don't depend on which shard saw what first."""
    return sorted(counts.items(), key=lambda item: (-item[1], item[0]))


def _name(text: str) -> str:
    if text in _NAMES:
        return _NAMES[text]
    return f"U+{ord(text):04X}" if len(text) == 1 and not text.isprintable() else f"`{visible(text)}`"


def _format_times(count: int) -> str:
    return "once" if count == 1 else f"{count:,} times"
