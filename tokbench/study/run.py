"""The main job: gather text, hold some out, train, compare and report."""

import logging
import os
from collections.abc import Iterable, Mapping, Sequence
from contextvars import Context
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tokbench.checks import as_list, match_choice
from tokbench.cleaning import CleaningReport
from tokbench.corpus import Corpus, CorpusLike, Mixture, balance, hold_out, mix
from tokbench.corpus.split import HeldOutSplit
from tokbench.errors import TokbenchError
from tokbench.evaluation.model_shape import ModelShape
from tokbench.evaluation.registry import list_goals
from tokbench.files import PathLike, check_outputs, expand_home
from tokbench.inspection.segments import Segmentation, segment
from tokbench.neural.settings import TrialSettings
from tokbench.ownership import HELD_OUT_TEXT, protecting_inputs, record_hashes
from tokbench.progress import log, without_repeats
from tokbench.study.compare import Comparison, compare
from tokbench.study.gathering import gather
from tokbench.study.outputs import (
    check_models_and_report,
    choose_held_out_path,
    note_leftovers,
    write_outputs,
)
from tokbench.study.plan import Study, plan_study
from tokbench.study.sweep import sweep_run
from tokbench.study.trials import with_trial
from tokbench.tokenizers import Tokenizer, TokenizerLike, load, load_named
from tokbench.trainers import get_kind
from tokbench.trainers.kind import check_size
from tokbench.trainers.training import Training, choose_size, resolve_memory_limit, run_all

SAMPLE_SENTENCE = "红楼梦是中国古典文学的瑰宝。"


@dataclass(frozen=True, repr=False)
class Run:
    """What `run` made. It prints, and shows itself in a notebook, as its comparison does."""

    comparison: Comparison
    tokenizers: dict[str, Tokenizer]
    cleanings: list[CleaningReport]
    sentence: Segmentation
    held_out: Path
    models: Path
    report: Path

    def __repr__(self) -> str:
        return repr(self.comparison)

    def _repr_html_(self) -> str:
        return self.comparison._repr_html_()


@protecting_inputs()
@without_repeats()
def run(
    source: CorpusLike | None = None,
    output: PathLike = ".",
    *,
    kinds: Sequence[str] | None = None,
    vocab_size: int | None = None,
    options: Mapping[str, Any] | None = None,
    tokenizers: Iterable[TokenizerLike] = (),
    clean: bool = False,
    goal: str | None = None,
    model: str | None = None,
    trial: bool = False,
    seed: int | None = None,
    url: str | None = None,
    delay: float | None = None,
    skip: Sequence[int] = (),
    max_memory: int | str | None = None,
    reading: Mapping[str, Any] | None = None,
    command: str | None = None,
) -> Run:
    """Train several kinds on `source`, compare them on held-out text, and write it all under `output`.

    `source` is a site, a URL, a corpus or a study's `.toml`; None is the bundled sample. The other arguments
    override a study's. `tokenizers` are ready-made ones to score too, `reading` holds keywords of
    `read_corpus`, and `command` is only quoted in the report. `model` is the user's, such as "512x8".
    With `trial`, small language models decide the ranks, as in `tokbench.trial`.
    """
    study = plan_study(source, reading or {})
    study.choose_kinds(as_list(kinds or ()), options or {})
    study.clean = clean or study.clean
    study.goal = match_choice("goal", goal or study.goal, list_goals())
    if vocab_size is not None:
        study.sizes = [check_size(vocab_size)]
    if seed is not None:
        study.seed = seed

    # All that can fail quickly comes before the crawl and the training.
    folder, limit = expand_home(output), resolve_memory_limit(max_memory)
    shape = None if model is None else ModelShape.parse(model)
    trial_settings = TrialSettings.parse(seed=study.seed) if trial else None
    given = load_named([*study.tokenizers, *tokenizers])
    names = [name for name, _, _ in study.trainings()]
    check_models_and_report(folder, names)

    gathered = gather(study, folder, {"url": url, "delay": delay, "skip": skip})
    corpus = mix([each.corpus for each in gathered], [each.weight for each in study.corpora])
    split = hold_out(corpus, study.seed)
    train, test = split.train, balance(split.test, study.seed, "scoring", logging.INFO)
    description = _describe(split, test)
    log.info("Corpus: %s. %s", train.name, description)
    held_out = choose_held_out_path(folder, gathered[0].stem if len(gathered) == 1 else "study", test)
    check_outputs(held_out, type=HELD_OUT_TEXT)
    check_models_and_report(folder, names)  # Again, now that the corpora count as inputs.

    study.sizes = study.sizes or [choose_size(train)]
    models = folder / "models"
    trained = _train_all(study, train, limit, models)
    scored = trained | {f"{name} (given)" if name in trained else name: each for name, each in given.items()}

    settings: dict[str, Any] = {"command": command, "vocab_sizes": list(study.sizes)}
    settings |= {f"{each.name} options": dict(each.options) for each in study.candidates}
    settings |= record_hashes(path for each in gathered for path in each.written)
    comparison = compare(
        scored,
        test,
        goal=study.goal,
        fit_on=train,
        model=model,
        seed=study.seed,
        title=Path(train.name).name if os.path.isfile(train.name) else train.name,  # noqa: PTH113 (never raises)
        description=description,
        settings={key: value for key, value in settings.items() if value},
    )
    comparison = _mark_held_out(comparison, trained)
    curve = sweep_run(study, trained, train, test, limit, shape)
    if curve.points:
        comparison = comparison.with_report(sweep=curve)

    if trial_settings:
        comparison = with_trial(comparison, train, test, trial_settings)

    write_outputs(folder, held_out, test, trained, comparison)
    note_leftovers(models, trained)
    cleanings = [each.cleaning for each in gathered if each.cleaning]
    sentence = segment(SAMPLE_SENTENCE, scored)
    return Run(comparison, trained, cleanings, sentence, held_out, models, folder / "report.html")


def _mark_held_out(comparison: Comparison, trained: dict[str, Tokenizer]) -> Comparison:
    """The split is exact, whereas the estimate of overlap takes the lines of a template for copies."""
    evaluation = comparison.report.evaluation
    results = [
        replace(each, training_overlap=0.0) if each.name in trained else each
        for each in evaluation.tokenizers
    ]
    return comparison.with_report(evaluation=replace(evaluation, tokenizers=results))


def _describe(split: HeldOutSplit, scored: Corpus) -> str:
    description = (
        f"{split.train.summary.bytes:,} bytes are trained on and {split.test.summary.bytes:,} held out"
    )
    if split.duplicates:
        unit = "line or record" if split.duplicates == 1 else "lines or records"
        description += f"; {split.duplicates:,} repeated {unit} left out"
    if isinstance(split.test, Mixture) and split.test.weights:
        pairs = zip(split.test.parts, split.test.weights, strict=True)
        shares = ", ".join(f"{part.name} {100 * weight:.3g}%" for part, weight in pairs)
        description += f". {scored.summary.bytes:,} bytes are scored, in the mixture's shares: {shares}"
    return description + "."


def _train_all(study: Study, text: Corpus, memory: int, models: Path) -> dict[str, Tokenizer]:
    trainings = {
        name: Training.plan(get_kind(candidate.kind), text, size, candidate.options, memory, study.seed)
        for name, candidate, size in study.trainings()
    }
    found = {}
    for name, training in trainings.items():
        if study.from_file and (saved := _load_reusable(training, models / f"{name}.model")):
            log.info("Reused %s: nothing that made it has changed.", name)
            found[name] = saved
    found |= run_all({name: each for name, each in trainings.items() if name not in found}, memory)
    if not found:
        raise TokbenchError("No kind can be trained at so small a size. Raise --vocab-size.")
    return {name: found[name] for name in trainings if name in found}


def _load_reusable(training: Training, path: Path) -> Tokenizer | None:
    """The saved tokenizer, if training again would only make it again."""
    try:
        saved = Context().run(load, path)  # In a new context, it doesn't become a protected input.
    except TokbenchError:
        return None
    return saved if training.would_reproduce(saved) else None
