"""Match a new tokenizer's tokens with a checkpoint's own, and give it all that the model expects."""

from dataclasses import dataclass, replace

import regex

from tokbench.conversion.derived import strip_steps
from tokbench.errors import TokbenchError
from tokbench.progress import log
from tokbench.tokenizers import Config, Tokenizer
from tokbench.tokenizers.alphabet import to_alphabet
from tokbench.tokenizers.hf import HuggingFaceTokenizer
from tokbench.tokenizers.model import BPE, SPACE_MARK, Inexact, Model, Unigram, WordPiece
from tokbench.tokenizers.tokenizer_json import list_post_processor_ids, renumber_post_processor

# BERT's split makes a word of each Chinese character and punctuation mark, with or without a space.
_FOLLOWS_SPACE = regex.compile(r"[[\p{L}\p{N}]--\p{Han}]", regex.V1)


@dataclass(frozen=True)
class Matching:
    tokenizer: Tokenizer
    # By new id: the old id whose rows it keeps, or else the old ids that spell it, which may be none.
    kept: dict[int, int]
    parts: dict[int, list[int]]


def match(old: Tokenizer, new: Tokenizer, rows: int) -> Matching:
    """`rows` is the size of the model's matrix. A token of `old` that lies beyond it has nothing to keep."""
    try:
        new = _equip(old, new)
    except Inexact as reason:
        raise TokbenchError(f"transformers can't run this {new.kind} tokenizer, because {reason}.") from None
    same = _match_tokens(old, new)
    taken = set(same.values())
    for role in sorted(old.roles.keys() & new.roles.keys()):
        id, old_id = new.role_id(role), old.role_id(role)
        if id is not None and old_id is not None and old_id not in taken:
            same.setdefault(id, old_id)
    kept = {id: old_id for id, old_id in sorted(same.items()) if old_id < rows}
    texts, special = _list_texts(new), set(new.special_tokens.values())
    others = [id for id in range(new.vocab_size) if id not in kept]
    spelt = _spell(old, [b"" if id in special else texts[id] for id in others])
    parts = {id: [part for part in ids if part < rows] for id, ids in zip(others, spelt, strict=True)}
    return Matching(new, kept, parts)


def _equip(old: Tokenizer, new: Tokenizer) -> Tokenizer:
    """`new` with whatever it lacks of the old roles, chat templates, settings and tokens around a text."""
    has_own_chat = bool(new.config.chat_templates)
    templates = new.config.chat_templates or old.config.chat_templates
    chat = "" if has_own_chat else "".join(templates.values())
    surrounding = list_post_processor_ids(_require_model(old))
    lacks_surrounding = surrounding and not list_post_processor_ids(_require_model(new))
    missing = []
    for token in _require_model(old).added_tokens:
        is_in_chats = chat and (token.content in chat or token.content == old.roles.get("eos"))
        has_a_role = token.id in surrounding or token.id == old.role_id("mask")
        is_needed = is_in_chats or (has_a_role and not _find_counterpart(old, new, token.id))
        if is_needed and new.token_to_id(token.content) is None:
            missing.append(token)
    if missing or lacks_surrounding:
        new = HuggingFaceTokenizer(new.to_tokenizer_json()).with_config(replace(new.config, roles=new.roles))
        added = (replace(token, id=id) for id, token in enumerate(missing, new.vocab_size))
        new = new.with_model(
            replace(_require_model(new), added_tokens=(*_require_model(new).added_tokens, *added))
        )
        if lacks_surrounding:
            names = {id: _find_counterpart(old, new, id) or old.tokens[id] for id in surrounding}
            new_ids = {id: new.token_to_id(name) or 0 for id, name in names.items()}
            steps = renumber_post_processor(_require_model(old), new_ids.__getitem__)
            new = new.with_model(replace(_require_model(new), post_processor=steps))
    if missing:
        names_added = ", ".join(token.content for token in missing)
        log.warning("The model needs %s, which the tokenizer lacks. They were added at its end.", names_added)

    inherited = {role: name for role, name in old.roles.items() if new.token_to_id(name) is not None}
    roles = inherited | new.roles if has_own_chat else new.roles | inherited
    settings = {**old.config.settings, **new.config.settings}
    return new.with_config(Config(roles, templates, settings, new.config.tokenizer_class))


def _find_counterpart(old: Tokenizer, new: Tokenizer, id: int) -> str | None:
    """The token of `new` that has this old token's name, or else its role."""
    if new.token_to_id(old.tokens[id]) is not None:
        return old.tokens[id]
    return next((name for role, name in new.roles.items() if old.role_id(role) == id), None)


def _match_tokens(old: Tokenizer, new: Tokenizer) -> dict[int, int]:
    """By name where the two spell alike, since `A` and `<0x41>` stand for one text. Otherwise by text."""
    old_model, new_model = _require_model(old), _require_model(new)
    if _describe_spelling(old_model) == _describe_spelling(new_model):
        ids = {token: id for id, token in enumerate(old_model.tokens) if token}
        same = {id: ids[token] for id, token in enumerate(new_model.tokens) if token in ids}
    else:
        special = {*old.special_tokens.values()}
        fallback = {old_model.ids.get(token) for token in old_model.fallback_tokens}
        texts = sorted(enumerate(_list_texts(old)), key=lambda item: (item[0] not in fallback, -item[0]))
        by_text = {text: id for id, text in texts if text and id not in special}
        same = {id: by_text[text] for id, text in enumerate(_list_texts(new)) if text in by_text}
    added = {token.content: token.id for token in old_model.added_tokens}
    return same | {each.id: added[each.content] for each in new_model.added_tokens if each.content in added}


def _describe_spelling(model: Model) -> tuple[bool, str, str]:
    return model.is_byte_level, model.subword_prefix, model.word_suffix


def _list_texts(tokenizer: Tokenizer) -> list[bytes]:
    """What each token stands for in running text, where WordPiece's `cat` is " cat"."""
    model = _require_model(tokenizer)
    if not isinstance(model, WordPiece):
        return tokenizer.token_bytes
    pairs = zip(model.tokens, tokenizer.token_bytes, strict=True)
    return [b" " + text if _FOLLOWS_SPACE.match(token) else text for token, text in pairs]


def _spell(old: Tokenizer, texts: list[bytes]) -> list[list[int]]:
    """The old ids of each text, taken as part of a longer one: no space is put before it."""
    model = _require_model(old)
    readable = [text.decode(errors="ignore") for text in texts]
    whole = old.encode_batch(readable).tolist()
    if not texts or not isinstance(model, BPE | Unigram) or model.has_affixes:
        return whole
    marked = (text.replace(" ", SPACE_MARK) for text in readable)
    exact = (
        strip_steps(old, model)
        .encode_batch(map(to_alphabet, texts) if model.is_byte_level else marked)
        .tolist()
    )
    # What the model alone doesn't know, its normalizer may turn into something that it does.
    return [other if model.unk_id in ids else ids for ids, other in zip(exact, whole, strict=True)]


def _require_model(tokenizer: Tokenizer) -> Model:
    if tokenizer.model is None:
        raise Inexact("its kind offers no `model`")
    return tokenizer.model
