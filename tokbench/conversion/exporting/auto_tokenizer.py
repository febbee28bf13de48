"""Try an export as its users will: through `AutoTokenizer`, beside their model's `config.json`."""

import json
import shutil
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from tokbench.conversion.exporting.target import Opened
from tokbench.conversion.exporting.verify import Mismatch, Verifier, library_faults
from tokbench.display import excerpt
from tokbench.errors import TokbenchError
from tokbench.progress import log
from tokbench.tokenizers import Tokenizer
from tokbench.tokenizers.side_files import MODEL_CONFIG

FILES = ("tokenizer_config.json", "tokenizer.json")
# It runs tokenizer.json as it is written. transformers 5 calls it TokenizersBackend, and knows both names.
GENERIC_CLASS = "PreTrainedTokenizerFast"

_PROSE = ["红楼梦是中国古典文学的瑰宝。", "The quick brown fox isn't 1234 years old."]
_CHAT = [{"role": "user", "content": _PROSE[0]}, {"role": "assistant", "content": _PROSE[1]}]


class ImposedClass(TokbenchError):
    """The model's type makes transformers use a tokenizer class that gives other ids."""


def check_in_transformers(tokenizer: Tokenizer, contents: Sequence[bytes], folder: Path) -> bool:
    """Refuse files that would misbehave in `folder`. False if the source's own class changes some ids."""
    imposed_class, is_forgiven = None, False
    try:
        opened = _open_beside(contents, folder)
        found, named = type(opened).__name__, json.loads(contents[0])["tokenizer_class"]
        is_generic = found in (GENERIC_CLASS, "TokenizersBackend")
        if not is_generic and found != named.removesuffix("Fast"):
            imposed_class = found
        verifier = Verifier(tokenizer, _as_opened(opened), allow_ties=True)  # The file was checked for ties.
        verifier.check_ids(_PROSE)
        if len(opened) > tokenizer.vocab_size:
            raise Mismatch(f"has {len(opened):,} tokens, not {tokenizer.vocab_size:,}.")
        _check_roles(tokenizer, opened)
        _check_chat(tokenizer, opened)
        # From here on, a difference is forgiven if the source's own class makes it.
        is_forgiven = not (is_generic or imposed_class)
        verifier.check_edge_cases()
        return True
    except Mismatch as difference:
        if not is_forgiven:
            raise _explain_refusal(difference, folder, imposed_class) from None
        log.warning("As with the source, transformers' %s %s", found, difference)
        return False


def _open_beside(contents: Sequence[bytes], folder: Path) -> Any:
    """What AutoTokenizer would make of these files once they were in `folder`."""
    from transformers import AutoTokenizer

    with TemporaryDirectory() as draft, library_faults():
        for name, data in zip(FILES, contents, strict=True):
            Path(draft, name).write_bytes(data)
        if (folder / MODEL_CONFIG).is_file():
            shutil.copyfile(folder / MODEL_CONFIG, Path(draft, MODEL_CONFIG))
        return AutoTokenizer.from_pretrained(draft, trust_remote_code=False)


def _check_roles(tokenizer: Tokenizer, opened: Any) -> None:
    for role, name in tokenizer.config.roles.items():
        if name and (found := opened.special_tokens_map.get(f"{role}_token")) != name:
            raise Mismatch(f'takes "{found}" for {role}, not "{excerpt(name)}".')
    if opened.pad_token is not None:
        with library_faults():
            opened(_PROSE, padding=True)


def _check_chat(tokenizer: Tokenizer, opened: Any) -> None:
    if tokenizer.chat_template is None:
        return
    try:
        text = opened.apply_chat_template(_CHAT, tokenize=False)
    except Exception as error:  # A template may insist on another shape of chat.
        log.warning("The chat template was exported untried: on a plain chat it says %s", excerpt(str(error)))
        return
    markers = set(tokenizer.special_tokens.values())
    ours, theirs = tokenizer.encode(text, special=True), opened.apply_chat_template(_CHAT, return_dict=False)
    if [id for id in theirs if id in markers] != [id for id in ours if id in markers]:
        raise Mismatch("doesn't give a chat's markers their own ids.")


def _as_opened(opened: Any) -> Opened:
    options = {"add_special_tokens": False, "split_special_tokens": True, "verbose": False}
    return Opened(
        lambda texts: list(opened(texts, **options).input_ids),
        lambda ids: opened.decode(ids, clean_up_tokenization_spaces=False),
        opened.convert_tokens_to_ids,
    )


def _explain_refusal(difference: Mismatch, folder: Path, imposed_class: str | None) -> TokbenchError:
    if imposed_class is None:
        beside = f" beside {folder / MODEL_CONFIG}" if (folder / MODEL_CONFIG).is_file() else ""
        return TokbenchError(f"Nothing was written, because transformers{beside} {difference}")
    return ImposedClass(
        f"Nothing was written. The model_type in {folder / MODEL_CONFIG} makes transformers ignore the class "
        f"that the export names, and use {imposed_class}, which {difference} "
        f"Export to a folder of its own, such as {folder / 'tokenizer'}, and load the tokenizer from there."
    )
