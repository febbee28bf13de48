"""`tokenizer_config.json` and its side files, which transformers applies on top of a tokenizer's file.

They can list tokens that the file lacks, and name a class that numbers the file's own tokens in another way.
"""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tokbench.errors import TokbenchError, explaining
from tokbench.ownership import record_inputs
from tokbench.tokenizers.base import Tokenizer
from tokbench.tokenizers.classes import ADDED_ENDS, find_class, find_class_defaults
from tokbench.tokenizers.config import DEFAULT_TEMPLATE, ROLES, Config
from tokbench.tokenizers.model import LARGEST_VOCABULARY, AddedToken, Inexact, Model, Unigram, as_added_tokens
from tokbench.tokenizers.steps import Named, Prepend
from tokbench.tokenizers.tokenizer_json import read_added_token

TEMPLATE_FILE, TEMPLATE_FOLDER = "chat_template.jinja", "additional_chat_templates"
MODEL_CONFIG = "config.json"
_JSON_FILES = ("tokenizer_config.json", "special_tokens_map.json", "added_tokens.json", MODEL_CONFIG)
SIDE_FILES = (*_JSON_FILES, TEMPLATE_FILE)

# The classes that use these file names give ids of their own. Those that we can follow are listed.
_KNOWN_FAMILIES = {"spiece.model": ("t5", "mt5"), "sentencepiece.bpe.model": ("xlmroberta", "xlmrobertaxl")}
# Settings that `Config` holds in another form, or that describe the source's files and not the tokenizer.
_NOT_SETTINGS = re.compile(
    "added_tokens_decoder|chat_template|tokenizer_class|auto_map|exported_by|name_or_path|vocab_size"
    "|backend|is_local|local_files_only|model_specific_special_tokens|.*_files?"
)
_NEXT_ID = -1


@dataclass(frozen=True)
class SideFiles:
    # The tokenizer's class or else the model's type, in letters and digits: "xlmroberta". It may be empty.
    family: str
    # Those with an id of their own come first, in order. The others have `_NEXT_ID`.
    tokens: tuple[AddedToken, ...]
    # `tokenizer_config.json`, with `special_tokens_map.json` laid over it where transformers does that.
    settings: dict[str, Any]
    config: Config


def read_side_files(folder: Path) -> SideFiles:
    settings, roles, added, architecture = (read_settings(folder / name) for name in _JSON_FILES)
    with explaining(lambda why: TokbenchError(f"The tokenizer settings in {folder} are damaged ({why}).")):
        if "added_tokens_decoder" in settings:  # The newer form, which replaces the other two files.
            numbered = [
                read_added_token(int(id), each) for id, each in settings["added_tokens_decoder"].items()
            ]
            special = _find_special_tokens(settings)
        else:
            settings |= roles
            special = _find_special_tokens(settings)
            names = {token.content for token in special}
            numbered = [
                AddedToken(int(id), name, normalized=name not in names, special=name in names)
                for name, id in added.items()
            ]
        named = settings.get("tokenizer_class") or architecture.get("tokenizer_class")
        family = "".join(filter(str.isalnum, named or architecture.get("model_type", ""))).lower()
        family = family.removesuffix("fast").removesuffix("tokenizer")
        config = _read_config(folder, settings, named or find_class(architecture.get("model_type", "")))
    numbered.sort(key=lambda token: token.id)
    return SideFiles(family, (*numbered, *special), settings, config)


def _read_config(folder: Path, settings: dict[str, Any], class_name: str | None) -> Config:
    roles, rest = {}, {}
    for key, value in (find_class_defaults(class_name) | settings).items():
        if re.fullmatch("(?!add_).+_token", key) and isinstance(value, str | dict | None):
            roles[key.removesuffix("_token")] = _read_name(value)
        elif key in ("additional_special_tokens", "extra_special_tokens"):
            if isinstance(value, dict):
                roles |= {role.removesuffix("_token"): _read_name(token) for role, token in value.items()}
            elif value:
                rest["additional_special_tokens"] = list(map(_read_name, value))
        elif not _NOT_SETTINGS.fullmatch(key):
            rest[key] = value
    if settings.get("exported_by") == "tokbench":
        rest.pop("split_special_tokens", None)  # An older export's, which would spell a chat's markers out.
    # A class in the repository's own code doesn't come along.
    tokenizer_class = None if "auto_map" in settings else class_name
    return Config(roles, _read_templates(folder, settings.get("chat_template")), rest, tokenizer_class)


def _read_templates(folder: Path, listed: Any) -> dict[str, str]:
    """As in transformers, any template in a file of its own replaces all that the settings list."""
    paths = {path.stem: path for path in sorted(folder.glob(f"{TEMPLATE_FOLDER}/*.jinja"))}
    if (folder / TEMPLATE_FILE).is_file():
        paths = {DEFAULT_TEMPLATE: folder / TEMPLATE_FILE} | paths
    if paths:
        record_inputs(paths.values())
        return {name: path.read_text("utf-8-sig") for name, path in paths.items()}
    if isinstance(listed, list):
        return {str(each["name"]): str(each["template"]) for each in listed}
    if isinstance(listed, dict):
        return {name: str(source) for name, source in listed.items()}
    return {DEFAULT_TEMPLATE: str(listed)} if listed else {}


def _read_name(token: Any) -> str | None:
    name = token["content"] if isinstance(token, dict) else token
    return name if name and isinstance(name, str) else None


def configure(tokenizer: Tokenizer, path: Path, named_itself: bool) -> Tokenizer:
    """The tokenizer read from `path`, with the ids and the configuration that the files beside it give it.

    `named_itself` is false if the user named a folder or a repository, and so asked for that model's ids.
    """
    if tokenizer.library_name is None:
        return tokenizer
    side = read_side_files(path.parent)
    tokenizer = _with_listed_tokens(tokenizer, side, path, named_itself)
    # A class's default may name a token that this file lacks.
    names = [name for name in side.config.roles.values() if name and tokenizer.token_to_id(name) is not None]
    config = side.config.for_tokens(names)
    if path.name == "tokenizer.json":
        tokenizer.config = replace(config, tokenizer_class=side.config.tokenizer_class)
    else:
        tokenizer.config = replace(config, settings={**ADDED_ENDS.get(side.family, {}), **config.settings})
    return tokenizer


def _with_listed_tokens(tokenizer: Tokenizer, side: SideFiles, path: Path, named_itself: bool) -> Tokenizer:
    try:
        if tokenizer.library_name == "sentencepiece" and tokenizer.model:
            return _configure_sentencepiece(tokenizer, tokenizer.model, side, path.name, named_itself)
        # The file's own added tokens keep the ids that its library gives them, as in transformers.
        own = {token.content for token in tokenizer.list_added_tokens()} if side.tokens else set()
        others = [token for token in side.tokens if token.content not in own]
        if others and tokenizer.model:
            return tokenizer.with_model(_add_tokens(tokenizer.model, others))
        return tokenizer
    except Inexact as reason:
        raise TokbenchError(
            f"{path} can't be given its model's own ids, because {reason}. Load the model's tokenizer.json, "
            f"which transformers' save_pretrained writes. For this file's own ids, copy it to another name."
        ) from None


def _configure_sentencepiece(
    tokenizer: Tokenizer, model: Model, side: SideFiles, file_name: str, named_itself: bool
) -> Tokenizer:
    original = model
    if side.family in _KNOWN_FAMILIES.get(file_name, ()):
        model = (
            _add_t5_extra_ids(model, side) if file_name == "spiece.model" else _renumber_as_xlm_roberta(model)
        )
    elif file_name in _KNOWN_FAMILIES and side.family:
        raise Inexact(f'tokbench doesn\'t know how transformers numbers the tokens of "{side.family}"')
    elif file_name == "sentencepiece.bpe.model" and not named_itself:
        raise Inexact("models that use this file name shift its ids, and no config.json says which it is")
    rules = model.sentencepiece_rules
    if rules and side.settings.get("add_prefix_space") is False and side.family in ("llama", "xlmroberta"):
        model = replace(model, normalizer=(replace(rules, add_dummy_prefix=False),))

    listed = _add_tokens(model, side.tokens).added_tokens[len(model.added_tokens) :]
    # A piece keeps its type: SentencePiece would cut ordinary text differently if it became special.
    new = [
        token
        for token in listed
        if token.content not in model.symbols and not (token.special and token.content in model.ids)
    ]
    if new:
        model = replace(model, added_tokens=(*model.added_tokens, *new))
    if model.ordinary_added_tokens:
        model = _as_tokenizer_json(model, side)
    if model is not original:
        tokenizer = tokenizer.with_model(model)
    tokenizer.lists_all_ids = bool(side.family) or file_name not in _KNOWN_FAMILIES
    return tokenizer


def _add_tokens(model: Model, tokens: Iterable[AddedToken]) -> Model:
    """Number new tokens on from the last id, as transformers does, and refuse if a file says otherwise."""
    added = {token.content: token for token in model.added_tokens}
    next_id = len(model.tokens)
    for token in tokens:
        id = added[token.content].id if token.content in added else model.ids.get(token.content)
        if id is None:
            id, next_id = next_id, next_id + 1
        if token.id not in (id, _NEXT_ID):
            raise Inexact(f'its settings give "{token.content}" the id {token.id}, where it would get {id}')
        added.setdefault(token.content, replace(token, id=id))
    return replace(model, added_tokens=tuple(added.values()))


def _add_t5_extra_ids(model: Model, side: SideFiles) -> Model:
    count = side.settings.get("extra_ids", 100)
    if not isinstance(count, int) or count >= LARGEST_VOCABULARY:
        raise Inexact(f"its settings ask for {count!r} extra ids")
    numbers = reversed(range(count))
    return _add_tokens(model, [AddedToken(_NEXT_ID, f"<extra_id_{number}>") for number in numbers])


def _renumber_as_xlm_roberta(model: Model) -> Model:
    """fairseq's four special tokens replace SentencePiece's three, and `<mask>` comes last."""
    if not isinstance(model, Unigram) or model.vocab[:3] != ["<unk>", "<s>", "</s>"]:
        raise Inexact("it is not laid out as XLM-R's is")
    first = ["<s>", "<pad>", "</s>", "<unk>"]
    vocab = first + model.vocab[3:]
    special = {name: id for id, name in enumerate(first)}
    special |= {name: id + 1 for name, id in model.special_tokens.items() if name not in special}
    scores = [0.0] * len(first) + model.scores[3:]
    renumbered = replace(model, vocab=vocab, scores=scores, added_tokens=as_added_tokens(special), unk_id=3)
    return _add_tokens(renumbered, [AddedToken(_NEXT_ID, "<mask>")])


def _as_tokenizer_json(model: Model, side: SideFiles) -> Model:
    """SentencePiece has no tokens that are matched before normalization, so Hugging Face must run these."""
    from tokbench.tokenizers.sp_portable import make_portable

    added = tuple(replace(token, normalized=False) for token in model.added_tokens)
    model = make_portable(replace(model, added_tokens=added))
    if side.family != "llama" or Prepend("▁") not in model.normalizer:
        return model
    # Llama's class puts a space after an added token only in its legacy mode.
    scheme = "always" if side.settings.get("legacy") else "first"
    prefix = Named("Metaspace", {"replacement": "▁", "prepend_scheme": scheme, "split": False})
    normalizer = tuple(step for step in model.normalizer if step != Prepend("▁"))
    return replace(model, normalizer=normalizer, pre_tokenizer=(prefix, *model.pre_tokenizer))


def _find_special_tokens(settings: dict[str, Any]) -> list[AddedToken]:
    keys = [f"{role}_token" for role in ROLES]
    keys += [key for key in settings if key.endswith("_token") and key not in keys]
    entries = [settings.get(key) for key in keys]
    extra = settings.get("extra_special_tokens") or []
    entries += extra.values() if isinstance(extra, dict) else extra
    entries += settings.get("additional_special_tokens") or []
    # Other values, such as that of add_bos_token, are no tokens.
    described = [{"content": entry} if isinstance(entry, str) else entry for entry in entries]
    tokens = [each for each in described if isinstance(each, dict) and each.get("content")]
    return [read_added_token(_NEXT_ID, token | {"special": True}) for token in tokens]


def read_settings(path: Path) -> dict[str, Any]:
    """One of a transformers folder's JSON files. It is empty if the file is absent."""
    if not path.is_file():
        return {}
    record_inputs([path])
    with explaining(
        lambda why: TokbenchError(f"{path} is damaged ({why}). Fetch it again, or move it away.")
    ):
        return dict(json.loads(path.read_bytes()))


def read_parameters_per_token(path: Path) -> int | None:
    """The embeddings' parameters for one token, by a model's config. An untied model has two rows for it."""
    config = read_settings(path)
    widths = [config.get(key) for key in ("embedding_size", "hidden_size", "n_embd", "d_model", "dim")]
    rows = 1 if config.get("tie_word_embeddings", True) else 2
    return next((rows * width for width in widths if isinstance(width, int)), None)
