"""Open a tokenizer: one of ours, or one that another tool made."""

import codecs
import hashlib
import json
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from fnmatch import fnmatch
from functools import partial
from pathlib import Path
from typing import Any

from tokbench.checks import as_list, check_version
from tokbench.display import excerpt
from tokbench.errors import TokbenchError, explaining
from tokbench.files import PathLike, expand_home, find_committed, with_ending
from tokbench.ownership import record_inputs
from tokbench.plugins import KINDS, load_plugin
from tokbench.tokenizers.base import Damaged, Tokenizer
from tokbench.tokenizers.hf import HuggingFaceTokenizer
from tokbench.tokenizers.json_tokenizer import JSON_MODEL_VERSION
from tokbench.tokenizers.metadata import Metadata, read_metadata
from tokbench.tokenizers.model import pausing_garbage_collection
from tokbench.tokenizers.readers import gguf_header
from tokbench.tokenizers.readers.vocab_files import read_vocab_and_merges, read_vocab_txt
from tokbench.tokenizers.side_files import configure

LARGEST_MODEL = 512 << 20
_ENDINGS = (".model", ".tiktoken", ".gguf")
# transformers reads these together with the settings beside them.
_CONFIGURED_NAMES = (
    *("tokenizer.json", "tokenizer.model", "spiece.model", "sentencepiece.bpe.model"),
    *("vocab.json", "vocab.txt"),
)
_STANDARD_NAMES = (*_CONFIGURED_NAMES, "tekken.json")
# What a folder's tokenizer may be called. The first row that matches any file decides.
_IN_FOLDER = (
    ("tokenizer.json",),
    ("*.model", "*.model.v[0-9]*", "*.tiktoken"),
    ("tekken*.json",),
    ("*vocab.json", "encoder.json"),
    ("*vocab.txt",),
    ("*.gguf",),
)
# A vision encoder, and the later parts of a model in several files, have no vocabulary.
_WEIGHTS_ALONE = re.compile(r"(.*mmproj.*|.*-(?!00001)\d{5}-of-\d{5})\.gguf")

TokenizerLike = Tokenizer | PathLike
TokenizersLike = Mapping[str, TokenizerLike] | Iterable[TokenizerLike]


def load(model: TokenizerLike, *, pattern: str | None = None, bulk: bool = True) -> Tokenizer:
    """Open a saved prefix, a model file, a folder that holds one, `hf:REPO` or `tiktoken:NAME`.

    `pattern` is the split of a vocabulary whose files hold none. A `Tokenizer` passes through.
    `bulk=False` is quicker if only a few short texts will be encoded.
    """
    if isinstance(model, Tokenizer):
        return model
    name = os.fspath(model)
    if name.startswith("tiktoken:"):
        from tokbench.tokenizers.ranks import TiktokenTokenizer

        return TiktokenTokenizer.named(name.removeprefix("tiktoken:"))
    try:
        if name.startswith("hf:"):
            return _load_from_hub(name, pattern, bulk)
        return _load_file(_find(name), pattern, bulk, named_itself=not expand_home(name).is_dir())
    except OSError as error:
        raise TokbenchError(f"Can't read {name}: {error.strerror}.") from error


def load_named(models: TokenizersLike, *, pattern: str | None = None) -> dict[str, Tokenizer]:
    """Several tokenizers under distinct labels. In a list, `NAME=MODEL` sets the label."""
    if isinstance(models, Mapping):
        return {str(name): load(model, pattern=pattern) for name, model in models.items()}
    labelled = [_label(model) for model in as_list(models)]
    uses = Counter(label for label, _ in labelled)
    named: dict[str, Tokenizer] = {}
    for label, model in labelled:
        if uses[label] > 1 and not isinstance(model, Tokenizer):
            label = os.fspath(model)
        if label in named:
            label = f"{label} #{len(named) + 1}"
        named[label] = load(model, pattern=pattern)
    return named


def list_saved_models(folder: PathLike = "models") -> list[Path]:
    """The `.model` files in a folder."""
    return sorted(path for path in Path(folder).glob("*.model") if path.is_file())


def _label(model: TokenizerLike) -> tuple[str, TokenizerLike]:
    if isinstance(model, Tokenizer):
        return model.kind, model
    name = os.fspath(model)
    if (given := re.fullmatch(r"([^=/\\]+)=(.+)", name)) and not _list_candidates(name):
        return given[1], given[2]
    path = Path(re.sub("^(hf|tiktoken):", "", name))
    if path.name in _STANDARD_NAMES:
        return path.absolute().parent.resolve().name, model
    if not path.name:
        return path.resolve().name, model
    return path.stem if path.suffix in (*_ENDINGS, ".json") else path.name, model


def _list_candidates(name: str) -> list[Path]:
    path = expand_home(name)
    # A prefix may be a corpus's name as well, or an exported folder's.
    files = [with_ending(path, ".model"), with_ending(path, ".tiktoken"), path, with_ending(path, ".gguf")]
    first = next((file for file in files if file.is_file()), None)
    if first and not (name.endswith(("/", os.sep)) and path.is_dir()):
        return [first]
    return [path / name for name in _choose(file.name for file in path.glob("*") if file.is_file())]


def _choose(file_names: Iterable[str]) -> list[str]:
    """Those of a folder's files that are its tokenizer, if it has just one."""
    names = sorted(name for name in file_names if not _WEIGHTS_ALONE.fullmatch(name))
    rows = ([name for name in names if any(fnmatch(name, each) for each in row)] for row in _IN_FOLDER)
    return next(filter(None, rows), [])


def _find(name: str) -> Path:
    found = _list_candidates(name) if name else []
    if len(found) > 1:
        raise _several(name, map(str, found))
    if not found:
        nearby = ", ".join(str(path.with_suffix("")) for path in list_saved_models()[:12])
        hint = f"Saved here: {nearby}." if nearby else "Make one with `tokbench train` or `tokbench run`."
        raise TokbenchError(f'No tokenizer found at "{name}". {hint} For a Hub model, write hf:OWNER/NAME.')
    return found[0]


def _several(place: str, names: Iterable[str]) -> TokbenchError:
    return TokbenchError(f"{place} holds several tokenizers. Name one: {', '.join(names)}.")


def _load_from_hub(name: str, pattern: str | None, bulk: bool) -> Tokenizer:
    from tokbench.tokenizers.hub import HubFolder

    folder, file = HubFolder.parse(name, is_file=lambda last: bool(_choose([last])))
    if file is None:
        # Asking for these by name works offline too, where a listing doesn't.
        if path := folder.fetch(_STANDARD_NAMES):
            return _load_file(path, pattern, bulk, named_itself=False)
        file, *others = _choose(folder.list_files()) or [""]
        # A repository's GGUF files are one model at several precisions.
        if others and not file.endswith(".gguf"):
            raise _several(name, [file, *others])
    if file.endswith(".gguf"):
        with closing(folder.stream(file)) as chunks:
            return _load_gguf(chunks, name, pattern)
    if file and (path := folder.fetch([file])):
        return _load_file(path, pattern, bulk, named_itself=True)
    raise TokbenchError(f"No tokenizer found at {name}. One in a subfolder is hf:OWNER/NAME/FOLDER.")


@pausing_garbage_collection()
def _load_file(path: Path, pattern: str | None, bulk: bool, named_itself: bool) -> Tokenizer:
    record_inputs([path])
    with path.open("rb") as file:
        if file.peek().startswith(gguf_header.MAGIC):
            return _load_gguf(iter(partial(file.read, gguf_header.CHUNK), b""), str(path), pattern)
        if path.stat().st_size > LARGEST_MODEL:
            raise TokbenchError(f"{path} is over {LARGEST_MODEL >> 20} MiB, so it is no tokenizer.")
        data = file.read()
    saved = read_metadata(
        find_committed(path.with_suffix(".meta.json"), path), hashlib.sha256(data).hexdigest()
    )
    with _as_damaged(str(path)):
        tokenizer = _parse(data, path, pattern)
        if not bulk:
            tokenizer.encode_text("")  # That opens its library, which checks the file.
        if saved:
            tokenizer.meta, tokenizer.config = saved
        elif path.name in _CONFIGURED_NAMES:
            tokenizer = configure(tokenizer, path, named_itself)
        if bulk:
            tokenizer.check()
    return tokenizer


def _load_gguf(chunks: Iterator[bytes], name: str, pattern: str | None) -> Tokenizer:
    from tokbench.tokenizers.readers.gguf_vocabulary import read_gguf

    with _as_damaged(name):
        tokenizer = read_gguf(chunks, name, pattern)
        tokenizer.check()
    tokenizer.meta = Metadata("gguf")
    return tokenizer


@contextmanager
def _as_damaged(name: str) -> Iterator[None]:
    try:
        with explaining(Damaged):
            yield
    except Damaged as error:
        raise Damaged(error.args[0], name) from error


def _parse(data: bytes, path: Path, pattern: str | None) -> Tokenizer:
    """The contents decide the format: a file called tokenizer.model may be any of three."""
    text = data.removeprefix(codecs.BOM_UTF8)
    if re.match(rb'\s*\{\s*"', text):
        return _parse_json(text, path, pattern)
    if text.startswith(b"version https://git-lfs"):
        raise TokbenchError(f"{path} is only Git LFS's pointer to the file. Fetch that with `git lfs pull`.")
    if re.match(rb"\s*[A-Za-z0-9+/]+=*[ \t]+\d+\s", text) or path.suffix == ".tiktoken":
        from tokbench.tokenizers.readers.rank_files import read_rank_file

        return read_rank_file(text, path, pattern)
    if path.name.endswith("merges.txt") or text.startswith(b"#version"):
        raise TokbenchError(f"{path} holds only merges. Name the vocab.json beside it, or their folder.")
    if path.suffix.lower() == ".txt":
        return HuggingFaceTokenizer.of(read_vocab_txt(path))
    from tokbench.tokenizers.sp import SentencePieceTokenizer

    return SentencePieceTokenizer(data)


def _parse_json(text: bytes, path: Path, pattern: str | None) -> Tokenizer:
    """Each format is told by a key, so that a large file is parsed only once."""
    if re.search(rb'"format": ?"tokbench"', text):
        return _restore(json.loads(text), path)
    if re.search(rb'"model"\s*:\s*\{', text):
        return HuggingFaceTokenizer(text)
    if b'"token_bytes"' in text:
        from tokbench.tokenizers.readers.rank_files import read_tekken

        return read_tekken(text)
    ids = json.loads(text)
    if others := [key for key, id in ids.items() if not isinstance(id, int)]:
        raise TokbenchError(
            f'{path} holds no vocabulary: "{excerpt(others[0])}" has no whole number for an id. '
            "Name the model's tokenizer.json, or its folder."
        )
    return HuggingFaceTokenizer.of(read_vocab_and_merges(ids, path, pattern))


def _restore(saved: dict[str, Any], path: Path) -> Tokenizer:
    check_version(saved["format_version"], JSON_MODEL_VERSION, path)
    try:
        kind = load_plugin(KINDS, "kind", str(saved["kind"]), lambda loaded: hasattr(loaded, "restore"))
    except TokbenchError as error:
        raise TokbenchError(f"{path} needs a plug-in that is not installed or is broken. {error}") from error
    if kind.restore is None:
        raise ValueError(f"the kind {kind.name} has no such format")
    tokenizer: Tokenizer = kind.restore(saved["state"])
    tokenizer.meta = Metadata(kind.name)
    return tokenizer
