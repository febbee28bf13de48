"""A folder that `tokenizers` and `transformers.AutoTokenizer` open."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from tokbench.conversion.exporting.auto_tokenizer import FILES, GENERIC_CLASS, check_in_transformers
from tokbench.conversion.exporting.target import Opened, Target
from tokbench.errors import TokbenchError
from tokbench.files import json_bytes
from tokbench.tokenizers import Config, Tokenizer
from tokbench.tokenizers.config import DEFAULT_TEMPLATE
from tokbench.tokenizers.hf import HuggingFaceTokenizer
from tokbench.tokenizers.side_files import MODEL_CONFIG, TEMPLATE_FILE, TEMPLATE_FOLDER
from tokbench.tokenizers.steps import Named

# transformers lays these over our files, so another tokenizer's would change the ids or the template.
_SIDE_FILES = ("special_tokens_map.json", "added_tokens.json", TEMPLATE_FILE, TEMPLATE_FOLDER)


def _check(tokenizer: Tokenizer) -> None:
    if tokenizer.model is None:
        tokenizer.to_tokenizer_json()  # It raises with its kind's own reason.
    elif tokenizer.library_name == "sentencepiece":
        from tokbench.tokenizers.sp_portable import check_portable

        check_portable(tokenizer.model)


def _convert(tokenizer: Tokenizer) -> list[bytes]:
    if tokenizer.config.tokenizer_class:
        return [_write_settings(tokenizer, tokenizer.config), tokenizer.to_tokenizer_json()]
    return _convert_for_generic_class(tokenizer)


def _convert_for_generic_class(tokenizer: Tokenizer) -> list[bytes]:
    """The generic class has no defaults, so every role and setting is written out."""
    roles, settings = dict(tokenizer.roles), dict(tokenizer.config.settings)
    names: dict[int | None, str] = {id: name for name, id in tokenizer.special_tokens.items()}
    if pad := roles.get("pad") or names.get(tokenizer.pad_id) or roles.get("eos"):
        roles["pad"] = pad
    settings.setdefault("clean_up_tokenization_spaces", False)
    others = [name for name in tokenizer.special_tokens if name not in roles.values()]
    settings.setdefault("additional_special_tokens", others)
    config = Config(roles, tokenizer.config.chat_templates, settings, GENERIC_CLASS)
    return [_write_settings(tokenizer, config), _with_ends(tokenizer, tokenizer.to_tokenizer_json())]


def _write_settings(tokenizer: Tokenizer, config: Config) -> bytes:
    settings = {"exported_by": "tokbench", "tokenizer_class": config.tokenizer_class, **config.settings}
    settings |= {f"{role}_token": name for role, name in config.roles.items()}
    if listed := settings.get("additional_special_tokens"):
        # transformers would give a new id to one that the tokenizer no longer has.
        kept = [name for name in listed if tokenizer.token_to_id(name) is not None]
        settings["additional_special_tokens"] = kept
    if list(config.chat_templates) == [DEFAULT_TEMPLATE]:
        settings["chat_template"] = config.chat_templates[DEFAULT_TEMPLATE]
    elif config.chat_templates:
        named = config.chat_templates.items()
        settings["chat_template"] = [{"name": name, "template": source} for name, source in named]
    return json_bytes(settings)


def _with_ends(tokenizer: Tokenizer, data: bytes) -> bytes:
    """Beside a tokenizer.json, transformers ignores `add_bos_token`. Only a post-processor does that job."""
    roles, settings = tokenizer.roles, tokenizer.config.settings
    before, after = (
        [roles[role]] if role in roles and settings.get(f"add_{role}_token") else []
        for role in ("bos", "eos")
    )
    exported = HuggingFaceTokenizer(data)
    if not (before or after) or exported.model.post_processor:
        return data

    def describe(text: str, type_id: int, opening: list[str]) -> list[dict[str, Any]]:
        parts = [("SpecialToken", name) for name in opening]
        parts += [("Sequence", text), *(("SpecialToken", name) for name in after)]
        return [{part: {"id": name, "type_id": type_id}} for part, name in parts]

    between = [roles["sep"]] if "sep" in roles else before
    options = {
        "single": describe("A", 0, before),
        "pair": describe("A", 0, before) + describe("B", 1, between),
        "special_tokens": {
            name: {"id": name, "ids": [tokenizer.token_to_id(name)], "tokens": [name]}
            for name in before + between + after
        },
    }
    model = replace(exported.model, post_processor=(Named("TemplateProcessing", options),))
    return exported.with_model(model).model_bytes()


def _place(output: str) -> list[Path]:
    folder = Path(output).parent if Path(output).name == FILES[-1] else Path(output)
    for name in _SIDE_FILES:
        if (folder / name).exists():
            raise TokbenchError(
                f"{folder / name} belongs to a tokenizer that tokbench didn't export. "
                "Move it away, or choose another folder."
            )
    return [folder / name for name in FILES]


def _open(contents: Sequence[bytes]) -> Opened:
    import tokenizers

    library = tokenizers.Tokenizer.from_buffer(contents[-1])
    library.encode_special_tokens = True
    return Opened(
        lambda texts: [row.ids for row in library.encode_batch_fast(texts, add_special_tokens=False)],
        lambda ids: library.decode(ids, skip_special_tokens=False),
        library.token_to_id,
    )


def _try_in_place(tokenizer: Tokenizer, contents: list[bytes], folder: Path) -> tuple[list[bytes], str]:
    has_model = (folder / MODEL_CONFIG).is_file()
    # transformers takes seconds to import, and with no settings it only hands the file to `tokenizers`.
    if not has_model and tokenizer.config == Config():
        return contents, "tokenizers"
    if not find_spec("transformers"):
        if has_model:
            raise TokbenchError(
                f"{folder / MODEL_CONFIG} can make transformers give other ids, and checking that takes "
                "transformers. Run `pip install transformers`, or choose another folder."
            )
        return _convert_for_generic_class(tokenizer), "tokenizers"
    if tokenizer.config.tokenizer_class:
        # A source's class may need files that we don't write, or be wrong for its own tokenizer.json.
        with suppress(TokbenchError):
            is_exact = check_in_transformers(tokenizer, contents, folder)
            return contents, "transformers" if is_exact else "tokenizers"
        contents = _convert_for_generic_class(tokenizer)
    check_in_transformers(tokenizer, contents, folder)
    return contents, "transformers"


TARGET = Target("tokenizers", _convert, _place, _open, _try_in_place, runtime="transformers", check=_check)
