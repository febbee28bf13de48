"""Read and write Hugging Face's `tokenizer.json`. No other module knows its keys."""

import re
from collections.abc import Callable, Iterable, Iterator
from copy import deepcopy
from dataclasses import fields
from itertools import count
from operator import itemgetter
from typing import Any

import jiter

from tokbench.tokenizers.model import (
    BPE,
    AddedToken,
    CharLevel,
    Inexact,
    Model,
    Unigram,
    WordLevel,
    WordPiece,
    list_by_id,
    pausing_garbage_collection,
)
from tokbench.tokenizers.steps import ByteLevel, Digits, Named, Prepend, Replace, Split, Step

Json = dict[str, Any]

# Each stage of the pipeline, and the key under which a Sequence lists its steps.
STAGES = {
    "normalizer": "normalizers",
    "pre_tokenizer": "pretokenizers",
    "post_processor": "processors",
    "decoder": "decoders",
}
_STEPS: dict[str, Any] = {step.__name__: step for step in (ByteLevel, Digits, Prepend, Replace, Split)}
_FLAGS = [field.name for field in fields(AddedToken)[2:]]
_SCORED_TOKEN = re.compile(rb'\[\s*"[^"\\]*(?:\\.[^"\\]*)*"\s*,([^\]]*)\]')


@pausing_garbage_collection()
def read(data: bytes, open_library: Callable[[], Any]) -> Model:
    """`open_library` opens the same file in `tokenizers`, which may give added tokens other ids."""
    file = _parse(data)
    model = file["model"]
    entries = model["vocab"]
    ids = entries if isinstance(entries, dict) else dict(zip(map(itemgetter(0), entries), count()))
    added = file.get("added_tokens") or []
    if len(ids) == len(entries) and _is_numbered_as_written(added, ids):
        added_tokens = tuple(read_added_token(token["id"], token) for token in added)
    else:
        added_tokens = list_added_tokens(open_library())
    shared: Json = {stage: _read_steps(file.get(stage), key) for stage, key in STAGES.items()}
    shared |= {
        "added_tokens": added_tokens,
        "byte_fallback": bool(model.get("byte_fallback")),
    }
    if isinstance(entries, list):
        vocab, scores = [token for token, _ in entries], [score for _, score in entries]
        return Unigram(vocab=vocab, scores=scores, unk_id=model.get("unk_id"), **shared)
    shared |= {
        "vocab": list_by_id(ids, ""),
        "unk_id": ids.get(model.get("unk_token")),
        "fuse_unk": bool(model.get("fuse_unk")),
        "subword_prefix": model.get("continuing_subword_prefix") or "",
        "word_suffix": model.get("end_of_word_suffix") or "",
    }
    # Older files name no type, and the library then goes by the keys.
    if model.get("type", "BPE") == "BPE" and "merges" in model:
        merges = _read_merges(model["merges"])
        return BPE(merges=merges, ignore_merges=bool(model.get("ignore_merges")), **shared)
    if "max_input_chars_per_word" in model:
        return WordPiece(max_word_length=model["max_input_chars_per_word"], **shared)
    return WordLevel(**shared)


def _read_merges(merges: list[Any]) -> list[Any]:
    """They are all pairs, or all strings of the form "left right"."""
    if not merges or not isinstance(merges[0], str):
        return merges
    halves = " ".join(merges).split(" ")
    if len(halves) != 2 * len(merges):
        return [merge.split(" ") for merge in merges if not merge.startswith("#version")]
    return list(zip(halves[::2], halves[1::2], strict=True))


def _is_numbered_as_written(added: list[Json], ids: dict[str, int]) -> bool:
    """The library ignores the ids that a file gives its added tokens. It numbers new ones on."""
    names = dict.fromkeys(token["content"] for token in added if token["content"])
    new_ids = count(len(ids))
    numbered = [ids[name] if name in ids else next(new_ids) for name in names]
    return numbered == [token["id"] for token in added] == sorted(set(numbered))


def open_steps(**stages: Any) -> Any:
    """A tokenizer of `tokenizers` that has only these steps, and so opens at once."""
    import tokenizers

    return tokenizers.Tokenizer.from_buffer(write(WordLevel(vocab=["a"], unk_id=0, **stages)))


@pausing_garbage_collection()
def read_exact_scores(data: bytes, size: int) -> list[float]:
    """A Unigram's scores as `tokenizers` reads them: some are a last bit off, and that decides ties.

    It is given the scores without their tokens, which would take it four times as long.
    """
    import tokenizers

    vocab = re.search(rb'"vocab"\s*:\s*\[', data)
    scores = _SCORED_TOKEN.findall(data, vocab.end() if vocab else 0)[:size]
    file = b'{"model": {"type": "Unigram", "vocab": [["a", %s]]}}' % b'], ["a", '.join(scores)
    state = tokenizers.Tokenizer.from_buffer(file).model.__getstate__()
    return [score for _, score in _parse(state)["vocab"]]


def list_added_tokens(library: Any) -> tuple[AddedToken, ...]:
    numbered = sorted(library.get_added_tokens_decoder().items())
    return tuple(read_added_token(id, token.__getstate__()) for id, token in numbered)


def read_added_token(id: int, token: Json) -> AddedToken:
    return AddedToken(id, str(token["content"]), **{flag: bool(token.get(flag)) for flag in _FLAGS})


def write(model: Model) -> bytes:
    """A file that tokenizers 0.23 and 1.x open with the same ids."""
    return _dump({"version": "1.0", "truncation": None, "padding": None} | _describe(model, STAGES))


@pausing_garbage_collection()
def rewrite(data: bytes, old: Model, new: Model) -> bytes:
    """The file that `old` was read from, changed to hold `new`. All else in it stays as it was written."""
    changed = [stage for stage in STAGES if getattr(old, stage) != getattr(new, stage)]
    file = _parse(data) | _describe(new, changed)
    if (padding := file.get("padding")) and padding["pad_token"] in new.tokens:
        padding["pad_id"] = new.tokens.index(padding["pad_token"])
    return _dump(file)


def renumber_post_processor(model: Model, new_id: Callable[[int], int]) -> tuple[Step, ...]:
    """The post-processor, with `new_id` applied to the id of each token that it adds."""
    steps = deepcopy(model.post_processor)
    for holder, index in _locate_added_ids(steps):
        holder[index] = new_id(holder[index])
    return steps


def list_post_processor_ids(model: Model) -> list[int]:
    return [holder[index] for holder, index in _locate_added_ids(model.post_processor)]


def _locate_added_ids(post_processor: tuple[Step, ...]) -> Iterator[tuple[list[Any], int]]:
    """The list and the index of each id that a post-processor adds."""
    for options in (step.options for step in post_processor if isinstance(step, Named)):
        for token in options.get("special_tokens", {}).values():
            yield from ((token["ids"], index) for index in range(len(token["ids"])))
        yield from ((options[role], 1) for role in ("cls", "sep") if role in options)


def without_run_settings(data: bytes) -> bytes:
    """The file with no truncation, padding or dropout."""
    file = _parse(data)
    if not (file.get("truncation") or file.get("padding") or file["model"].get("dropout")):
        return data
    file["model"].pop("dropout", None)
    return _dump(file | {"truncation": None, "padding": None})


def _read_steps(step: Json | None, key: str) -> tuple[Step, ...]:
    if step is None:
        return ()
    options = dict(step)
    name = options.pop("type", "")
    if name == "Sequence":
        return tuple(inner for member in step[key] for inner in _read_steps(member, key))
    if name not in _STEPS:
        return (Named(name, options),)
    if "pattern" in options:
        ((syntax, pattern),) = options["pattern"].items()
        options |= {"pattern": pattern, "is_regex": syntax == "Regex"}
    known = [field.name for field in fields(_STEPS[name]) if field.name in options]
    return (_STEPS[name](**{option: options[option] for option in known}),)


def _describe(model: Model, stages: Iterable[str]) -> Json:
    file: Json = {"added_tokens": [vars(token) for token in sorted(model.added_tokens, key=lambda t: t.id)]}
    for stage in stages:
        steps = list(map(_describe_step, getattr(model, stage)))
        if len(steps) > 1:
            file[stage] = {"type": "Sequence", STAGES[stage]: steps}
        else:
            file[stage] = steps[0] if steps else None
    return file | {"model": _describe_model(model)}


def _describe_step(step: Step) -> Json:
    if isinstance(step, Named):
        return {"type": step.type, **step.options}
    if type(step).__name__ not in _STEPS:
        raise Inexact(f"a tokenizer.json has no step {type(step).__name__}")
    described = {"type": type(step).__name__, **vars(step)}
    if "pattern" in described:
        syntax = "Regex" if described.pop("is_regex") else "String"
        described["pattern"] = {syntax: described["pattern"]}
    return described


def _describe_model(model: Model) -> Json:
    options = {
        "unk_token": None if model.unk_id is None else model.tokens[model.unk_id],
        "fuse_unk": model.fuse_unk,
        "byte_fallback": model.byte_fallback,
        "continuing_subword_prefix": model.subword_prefix,
        "end_of_word_suffix": model.word_suffix,
    }
    options = {name: value for name, value in options.items() if value}
    ids = _number_vocab(model)
    match model:
        case Unigram():
            size = max(len(model.vocab), max(ids.values()) + 1)
            scored = list(zip(model.tokens, model.scores_with_added_tokens(), strict=True))[:size]
            fallback = {"byte_fallback": model.byte_fallback}
            return {"type": "Unigram", "unk_id": model.unk_id, "vocab": scored} | fallback
        case BPE(scores=None):
            bpe = {"type": "BPE", "ignore_merges": model.ignore_merges}
            return bpe | {"vocab": ids, "merges": _describe_merges(model)} | options
        case CharLevel():
            return {"type": "BPE", "vocab": ids, "merges": []} | options
        case WordPiece():
            word = {"continuing_subword_prefix": "", "max_input_chars_per_word": model.max_word_length}
            return {"type": "WordPiece", "vocab": ids} | word | options
        case WordLevel():
            return {"type": "WordLevel", "vocab": ids} | options
    raise Inexact("a tokenizer.json holds only BPE with a list of merges, Unigram, WordPiece and WordLevel")


def _number_vocab(model: Model) -> dict[str, int]:
    """The library numbers added tokens on from the vocabulary, unless that holds them too."""
    ids = dict(model.ids)
    outside = sorted(token.id for token in model.added_tokens if token.content not in ids)
    follow_on = outside == list(range(len(ids), len(ids) + len(outside)))
    for token in model.added_tokens:
        if token.content in ids or not follow_on:
            # Added tokens are written last. Fingerprints of rank files depend on this order.
            ids.pop(token.content, None)
            ids[token.content] = token.id
    return ids


def _describe_merges(model: BPE) -> list[Any]:
    """As "left right" where that is unambiguous, since it is quicker to write and to read."""
    lines = list(map(" ".join, model.merges))
    text = "\n".join(["", *lines])
    # The library skips such a line if it starts with #version.
    return list(model.merges) if text.count(" ") > len(lines) or "\n#version" in text else lines


def _parse(data: bytes) -> Json:
    file: Json = jiter.from_json(data, cache_mode="none")  # Hardly a string comes twice.
    return file


def _dump(file: Json) -> bytes:
    from pydantic_core import to_json  # It is five times as quick as json, and a vocabulary is large.

    return to_json(file)
