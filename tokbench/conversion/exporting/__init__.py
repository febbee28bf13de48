"""Convert a tokenizer for another library, and write it only if that library gives the same ids."""

import os
from contextlib import nullcontext, suppress
from dataclasses import asdict, dataclass
from importlib import import_module
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from pkgutil import iter_modules
from typing import Any

from tokbench.arrays import LONGEST_WHOLE
from tokbench.checks import match_choice
from tokbench.conversion.exporting.target import Target, Ties
from tokbench.conversion.exporting.verify import Mismatch, Verifier, library_faults
from tokbench.corpus import Corpus, CorpusLike, read_corpus
from tokbench.errors import TokbenchError
from tokbench.files import PathLike, check_outputs, expand_home, write_files
from tokbench.ownership import EXPORT, protecting_inputs
from tokbench.progress import log
from tokbench.tokenizers import Tokenizer, TokenizerLike, load
from tokbench.tokenizers.metadata import forget_outdated
from tokbench.tokenizers.model import Inexact


@dataclass(frozen=True)
class Export:
    target: str
    # The file that `tokbench.load` opens comes last.
    files: list[Path]
    # The library and version that verified it, and on how many edge cases and users' documents.
    library: str
    awkward_texts: int
    documents: int
    # With `allow_ties`, how many of those got other tokens that score the same.
    ties: int
    notes: list[str]

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"files": list(map(str, self.files))}


def list_targets() -> list[str]:
    """Each module `to_NAME` of this package is the target NAME."""
    names = (module.name for module in iter_modules(__path__))
    return [name.removeprefix("to_") for name in names if name.startswith("to_")]


@protecting_inputs()
def export(
    model: TokenizerLike,
    to: str,
    output: PathLike,
    check: CorpusLike | None = None,
    *,
    pattern: str | None = None,
    allow_ties: bool = False,
) -> Export:
    """Write `model` for `to`, one of `list_targets()`. `check` is more text to compare ids on."""
    to = match_choice("export target", to, list_targets())
    if not os.fspath(output):
        raise TokbenchError("The output's name is empty. Give a path, such as -o exported/mine.")
    target = _load_target(to)
    tokenizer, corpus = load(model, pattern=pattern), None if check is None else read_corpus(check)
    try:
        with suppress(Ties) if allow_ties else nullcontext():
            if target.check:
                target.check(tokenizer)
        contents, remarks = target.convert(tokenizer), target.remark(tokenizer)
        places = target.place(os.fspath(output))
        paths = [path for path, data in zip(places, contents, strict=True) if data]
        check_outputs(*paths, type=EXPORT)
        with library_faults():
            opened = target.open(contents)
        counts = _verify(Verifier(tokenizer, opened, allow_ties, remarks.make_comparable), corpus)
        library = target.library
        if target.try_in_place:
            contents, library = target.try_in_place(tokenizer, contents, expand_home(paths[-1]).parent)
    except Inexact as reason:
        raise TokbenchError(
            f"This {tokenizer.kind} tokenizer can't be exported to {to} with the same ids, because {reason}."
        ) from None
    except Mismatch as difference:
        raise TokbenchError(f"Nothing was written, because {target.library} {difference}") from None
    write_files(dict(zip(paths, filter(None, contents), strict=True)), EXPORT)
    if paths[-1].suffix == ".model":
        forget_outdated(paths[-1].with_suffix(".meta.json"), contents[-1])
    return Export(to, paths, _with_version(library), *counts, list(remarks.notes))


def list_runtimes(tokenizer: Tokenizer) -> list[str]:
    """Where an export would run with the same ids, as far as can be told without making one."""
    able = [each for each in map(_load_target, list_targets()) if not _find_refusal(each, tokenizer)]
    return list(dict.fromkeys(each.runtime or each.library for each in able))


def explain_missing_runtime(tokenizer: Tokenizer) -> str | None:
    """The reason, if no target can export a tokenizer for the library that its own file belongs to."""
    own = [each for each in map(_load_target, list_targets()) if each.library == tokenizer.library_name]
    refusals = [_find_refusal(each, tokenizer) for each in own]
    return ", and ".join(map(str, refusals)) if own and all(refusals) else None


def _find_refusal(target: Target, tokenizer: Tokenizer) -> Inexact | None:
    check = target.check or target.convert
    try:
        check(tokenizer)
    except Inexact as reason:
        return reason
    return None


def _load_target(name: str) -> Target:
    target: Target = import_module(f"{__name__}.to_{name}").TARGET
    return target


def _with_version(library: str) -> str:
    try:
        return f"{library} {version(library)}"
    except PackageNotFoundError:
        return library


def _verify(verifier: Verifier, corpus: Corpus | None) -> tuple[int, int, int]:
    """The numbers of edge cases, of documents, and of texts of either sort that had a tie."""
    compared = [verifier.check_edge_cases()]
    if corpus:
        compared += corpus.cut(LONGEST_WHOLE).map(verifier.check_ids, "Comparing ids", local=True)
    texts, ties = sum(each.texts for each in compared), sum(each.ties for each in compared)
    if ties:
        log.warning("%d of %d texts are cut in another way that scores the same.", ties, texts)
    return compared[0].texts, texts - compared[0].texts, ties
