"""The files that a run writes."""

import hashlib
import json
from collections.abc import Iterable
from contextlib import suppress
from itertools import chain
from pathlib import Path

from tokbench.corpus import Corpus
from tokbench.errors import TokbenchError
from tokbench.files import Output, check_outputs, replacing_outputs
from tokbench.ownership import HELD_OUT_TEXT, REPORT, RUN_TOKENIZER
from tokbench.progress import log
from tokbench.study.compare import Comparison
from tokbench.tokenizers import Tokenizer, list_saved_models
from tokbench.tokenizers.base import saved_paths
from tokbench.tokenizers.metadata import read_metadata


def check_models_and_report(folder: Path, names: Iterable[str]) -> None:
    check_outputs(folder / "report.json", folder / "report.html", type=REPORT)
    for name in names:
        check_outputs(*saved_paths(folder / "models" / f"{name}.model"), type=RUN_TOKENIZER)


def choose_held_out_path(folder: Path, stem: str, test: Corpus) -> Path:
    as_lines = all(text.find("\n") in (-1, len(text) - 1) for text in test)
    return folder / "data" / f"{stem}.test.{'txt' if as_lines else 'jsonl'}"


def write_outputs(
    folder: Path, held_out: Path, test: Corpus, trained: dict[str, Tokenizer], result: Comparison
) -> None:
    """Write everything at once, so that a failure leaves the last run's files together."""
    outputs = [Output(HELD_OUT_TEXT, [held_out])]
    contents: dict[Path, bytes] = {}
    for name, tokenizer in trained.items():
        files = tokenizer.saved_files(folder / "models" / f"{name}.model")
        outputs.append(Output(RUN_TOKENIZER, list(files)))
        contents |= files
    reports = {folder / f"report.{format}": result.to_bytes(format) for format in ("json", "html")}
    outputs.append(Output(REPORT, list(reports)))
    replaced = [output.paths[-1] for output in outputs if output.paths[-1].exists()]
    with replacing_outputs(*outputs) as drafts:
        _write_held_out(test, drafts[held_out], as_lines=held_out.suffix == ".txt")
        for path, data in (contents | reports).items():
            drafts[path].write_bytes(data)
    if replaced:
        log.info("Replaced an earlier run's %s.", ", ".join(map(str, replaced)))


def _write_held_out(test: Corpus, path: Path, as_lines: bool) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        # Iterating over running text would leave out its blank lines.
        for text in chain.from_iterable(test.blocks()) if as_lines else test:
            line = text.removesuffix("\n") if as_lines else json.dumps({"text": text}, ensure_ascii=False)
            file.write(line + "\n")


def note_leftovers(models: Path, trained: dict[str, Tokenizer]) -> None:
    """Name the saved tokenizers that could be mistaken for this run's."""
    texts = [tokenizer.meta.corpus.hash for tokenizer in trained.values() if tokenizer.meta.corpus]
    leftovers = []
    for path in list_saved_models(models):
        with suppress(TokbenchError, OSError):
            fingerprint = hashlib.sha256(path.read_bytes()).hexdigest()
            saved = read_metadata(path.with_suffix(".meta.json"), fingerprint)
            corpus = saved[0].corpus if saved else None
            if corpus and corpus.hash not in texts:
                leftovers.append(path.stem)
    if leftovers:
        log.warning("Left over in %s from another corpus or split: %s.", models, ", ".join(leftovers))
