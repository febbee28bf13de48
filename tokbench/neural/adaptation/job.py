"""The steps of an adaptation, from the source's files to the output's."""

import gc
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from tokbench.conversion.exporting import export
from tokbench.conversion.exporting.auto_tokenizer import ImposedClass
from tokbench.conversion.measuring import Change
from tokbench.errors import TokbenchError
from tokbench.files import Output, PathLike, check_outputs, json_bytes, replacing_outputs
from tokbench.neural.adaptation.architecture import Architecture
from tokbench.neural.adaptation.checkpoint import GENERATION_CONFIG, INDEX, Checkpoint
from tokbench.neural.adaptation.matching import Matching, match
from tokbench.neural.adaptation.result import Adaptation, Quality
from tokbench.neural.adaptation.rows import build_tensors, shift_positions
from tokbench.neural.adaptation.scoring import score
from tokbench.neural.adaptation.settings import Renumbering
from tokbench.neural.adaptation.texts import Budget, Texts
from tokbench.neural.adaptation.training import train_rows
from tokbench.ownership import OutputType
from tokbench.progress import log, task
from tokbench.tokenizers import Tokenizer, load
from tokbench.tokenizers.side_files import MODEL_CONFIG, SIDE_FILES

CHECKPOINT = OutputType("checkpoint", "part of a checkpoint that tokbench adapted")


def run(
    place: PathLike, new: Tokenizer, texts: Texts, budget: Budget | None, output: Path, device: torch.device
) -> Adaptation:
    source = Architecture(Checkpoint.open(place), device)
    if output.exists() and output.samefile(source.checkpoint.folder):
        raise TokbenchError(f"{output} is the source, which is never changed. Choose another output.")
    # The separator says that the folder is meant, and not a saved prefix of the same name.
    old = load(place if str(place).startswith("hf:") else f"{source.checkpoint.folder}{os.sep}")
    matching = match(old, _with_input_names(new, source), source.rows)
    if budget and not source.objective:
        raise TokbenchError(
            f"{source.model_class.__name__} is no causal or masked language model, so its new rows can't be "
            "trained here. Leave out --budget."
        )
    if budget and not matching.parts:
        log.warning("The tokenizer has no new tokens, so there is nothing to train.")
    samples = texts.scored(source.context) if source.objective else {}

    renumbering = Renumbering(matching, source.rows)
    settings = {
        name: renumbering.apply(values, source.config.to_dict() if name == MODEL_CONFIG else {})
        for name, values in source.checkpoint.settings.items()
    }
    tensors = build_tensors(source, matching) | shift_positions(source, settings[MODEL_CONFIG])
    files = {name: json_bytes(values) for name, values in settings.items()}
    files |= _export_tokenizer(matching, files[MODEL_CONFIG])

    with _staging(output, [*source.checkpoint.weight_files, *files]) as folder:
        for name, data in files.items():
            (folder / name).write_bytes(data)
        with task("Writing the weights"):
            source.checkpoint.copy_weights(folder, tensors)
        adapted = Architecture(Checkpoint(folder), device)
        before = score(source, old, samples)
        after = score(adapted, matching.tokenizer, samples)
        untrained, effort = {}, None
        if budget and matching.parts:
            trained, effort = train_rows(adapted, matching, texts, budget)
            gc.collect()  # The model may have mapped the files, which Windows then can't replace.
            source.checkpoint.copy_weights(folder, tensors | trained)
            untrained, after = after, score(adapted, matching.tokenizer, samples)
            if not after.get("held_out", 0) <= untrained.get("held_out", 0):
                log.warning("Training made the held-out text worse, so the new rows stay as they started.")
                source.checkpoint.copy_weights(folder, tensors)
                after = untrained

    qualities = {}
    for role, sample in samples.items():
        change = Change.measure(sample, old, matching.tokenizer, texts.seed)
        qualities[role] = Quality(
            **vars(change),
            bits_per_byte_before=before[role],
            bits_per_byte_after=after[role],
            bits_per_byte_untrained=untrained.get(role),
        )
    return Adaptation(
        output,
        source.objective,
        old.vocab_size,
        matching.tokenizer.vocab_size,
        len(matching.kept),
        len(matching.parts),
        sum(each.numel() for each in source.outline.parameters()),
        sum(each.numel() for each in adapted.outline.parameters()),
        effort,
        qualities.get("held_out"),
        qualities.get("control"),
    )


def _with_input_names(tokenizer: Tokenizer, source: Architecture) -> Tokenizer:
    """BERT's own tokenizer class marks the second text of a pair. The generic one must be told to."""
    if getattr(source.config, "type_vocab_size", 0) < 2:
        return tokenizer
    names = {"model_input_names": ["input_ids", "token_type_ids", "attention_mask"]}
    return tokenizer.with_config(replace(tokenizer.config, settings={**names, **tokenizer.config.settings}))


def _export_tokenizer(matching: Matching, config: bytes) -> dict[str, bytes]:
    """The export checks them through AutoTokenizer, beside the model's configuration."""
    with TemporaryDirectory() as folder:
        Path(folder, MODEL_CONFIG).write_bytes(config)
        try:
            written = export(matching.tokenizer, "hf", folder, allow_ties=True).files
        except ImposedClass as error:
            raise TokbenchError(
                "For this type of model transformers always uses its own tokenizer class, which gives this "
                "tokenizer other ids. Prune and extend the model's own tokenizer instead."
            ) from error
        return {path.name: path.read_bytes() for path in written}


@contextmanager
def _staging(output: Path, names: list[str]) -> Iterator[Path]:
    """A folder in which to build and try these files. They replace the output's only if all goes well."""
    written = [output / name for name in sorted(names, key=MODEL_CONFIG.__eq__)]
    # transformers would read these too, so an earlier adaptation's must go.
    patterns = ("*.safetensors", *SIDE_FILES, GENERATION_CONFIG, INDEX)
    stale = sorted({path for pattern in patterns for path in output.glob(pattern)} - set(written))
    check_outputs(*stale, *written, type=CHECKPOINT)
    folder = output / ".adapting"
    with replacing_outputs(Output(CHECKPOINT, [*stale, *written], stale)) as drafts:
        shutil.rmtree(folder, ignore_errors=True)  # A killed run's.
        folder.mkdir()
        try:
            yield folder
            gc.collect()
            for path in written:
                (folder / path.name).replace(drafts[path])
        finally:
            shutil.rmtree(folder, ignore_errors=True)
